"""Kubernetes' own workloads."""

from karmada_sched import Fields, Manifest, ReplicaRequest, Workload, hookimpl


def job_pods(spec: Fields) -> int:
    """How many pods of a Job run at once."""
    parallelism = spec.count("parallelism", 1)
    return min(parallelism, spec.count("completions", parallelism))


class Kubernetes:
    """Reads Deployments, StatefulSets, ReplicaSets, Jobs and Pods."""

    @hookimpl
    def interpret_workload(self, manifest: Manifest) -> Workload | None:
        match manifest.group, manifest.kind:
            case "apps", "Deployment" | "StatefulSet" | "ReplicaSet":
                replicas = manifest.child("spec").count("replicas", 1)
            case "batch", "Job":
                replicas = job_pods(manifest.child("spec"))
            case "", "Pod":
                return Workload(1, ReplicaRequest.from_template(manifest))
            case ("apps", "DaemonSet") | ("batch", "CronJob"):
                return Workload()
            case _:
                return None
        template = manifest.at("spec.template")
        if not template.child("spec").children("containers"):
            template.warn("spec.containers", "is missing, so the pods count as requesting nothing")
        return Workload(replicas, ReplicaRequest.from_template(template))
