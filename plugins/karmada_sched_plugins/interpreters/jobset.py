"""JobSets."""

from karmada_sched import Component, Manifest, ReplicaRequest, Workload, hookimpl
from karmada_sched_plugins.interpreters.kubernetes import job_pods


class JobSet:
    """Reads JobSets: each replicated job is a component."""

    @hookimpl
    def interpret_workload(self, manifest: Manifest) -> Workload | None:
        if (manifest.group, manifest.kind) != ("jobset.x-k8s.io", "JobSet"):
            return None
        return Workload(
            components=[
                Component(
                    job.required_text("name"),
                    job.count("replicas", 1) * job_pods(job.at("template.spec")),
                    ReplicaRequest.from_template(job.at("template.spec.template")),
                )
                for job in manifest.child("spec").children("replicatedJobs")
            ]
        )
