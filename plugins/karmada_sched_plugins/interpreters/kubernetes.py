"""Kubernetes' own workloads."""

import attrs

from karmada_sched import Binding, Fields, Manifest, ReplicaRequest, Workload, hookimpl


def job_pods(spec: Fields) -> int:
    """How many pods of a Job run at once."""
    parallelism = spec.count("parallelism", 1)
    return min(parallelism, spec.count("completions", parallelism))


def has_condition(status: Fields, *types: str) -> bool:
    """Whether a condition of one of these types is true."""
    conditions = status.children("conditions")
    return any(each.text("type") in types and each.text("status") == "True" for each in conditions)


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
        request = ReplicaRequest.from_template(template)
        if manifest.child("spec").children("volumeClaimTemplates"):
            request = attrs.evolve(request, constraints=request.constraints | {"volumes"})
        return Workload(replicas, request)

    @hookimpl
    def count_running_pods(self, binding: Binding, status: Fields, placed: int) -> int | None:
        match binding.resource.group, binding.resource.kind:
            case "apps", "Deployment" | "StatefulSet" | "ReplicaSet":
                return status.count("readyReplicas", 0)
            case "batch", "Job":
                # `active` would not do: it includes pods that wait for a node.
                started = status.count("ready", 0) + status.count("succeeded", 0)
                return placed if has_condition(status, "Complete", "Failed") else started
            case "", "Pod":
                return placed if status.text("phase") in ("Running", "Succeeded", "Failed") else 0
        return None
