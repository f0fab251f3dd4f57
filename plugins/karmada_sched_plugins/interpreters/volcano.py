"""Volcano Jobs."""

from karmada_sched import Binding, Component, Fields, Manifest, ReplicaRequest, Workload, hookimpl


class Volcano:
    """Reads Volcano Jobs: each task counts the pods that it cannot start without."""

    @hookimpl
    def interpret_workload(self, manifest: Manifest) -> Workload | None:
        if (manifest.group, manifest.kind) != ("batch.volcano.sh", "Job"):
            return None
        return Workload(
            components=[
                Component(
                    task.text("name", f"task-{index}"),
                    task.count("minAvailable", task.count("replicas", 0)),
                    ReplicaRequest.from_template(task.child("template")),
                )
                for index, task in enumerate(manifest.child("spec").children("tasks"))
            ]
        )

    @hookimpl
    def count_running_pods(self, binding: Binding, status: Fields, placed: int) -> int | None:
        if (binding.resource.group, binding.resource.kind) != ("batch.volcano.sh", "Job"):
            return None
        if status.child("state").text("phase") in ("Completed", "Failed", "Terminated", "Aborted"):
            return placed
        return status.count("running", 0) + status.count("succeeded", 0)
