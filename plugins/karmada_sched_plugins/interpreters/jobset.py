"""JobSets."""

from karmada_sched import Binding, Component, Fields, Manifest, ReplicaRequest, Workload, hookimpl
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

    @hookimpl
    def count_running_pods(self, binding: Binding, status: Fields, placed: int) -> int | None:
        if (binding.resource.group, binding.resource.kind) != ("jobset.x-k8s.io", "JobSet"):
            return None
        # Its status counts jobs and not pods, so all that shows is whether any job still waits.
        jobs = [
            (job.count("ready", 0) + job.count("succeeded", 0), job.count("active", 0))
            for job in status.children("replicatedJobsStatus")
        ]
        started = bool(jobs) and all(ready >= max(active, 1) for ready, active in jobs)
        return placed if started or status.text("terminalState") else 0
