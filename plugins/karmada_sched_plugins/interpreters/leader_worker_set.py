"""LeaderWorkerSets."""

from karmada_sched import Binding, Component, Fields, Manifest, ReplicaRequest, Workload, hookimpl


class LeaderWorkerSet:
    """Reads LeaderWorkerSets: all the leaders are one component, and all the workers another."""

    @hookimpl
    def interpret_workload(self, manifest: Manifest) -> Workload | None:
        if (manifest.group, manifest.kind) != ("leaderworkerset.x-k8s.io", "LeaderWorkerSet"):
            return None
        groups, group = (
            manifest.child("spec").count("replicas", 1),
            manifest.at("spec.leaderWorkerTemplate"),
        )
        worker = group.child("workerTemplate")
        leader = group.child("leaderTemplate") or worker
        workers = groups * max(group.count("size", 1) - 1, 0)
        return Workload(
            components=[
                Component("leader", groups, ReplicaRequest.from_template(leader)),
                Component("worker", workers, ReplicaRequest.from_template(worker)),
            ]
        )

    @hookimpl
    def count_running_pods(self, binding: Binding, status: Fields, placed: int) -> int | None:
        if (binding.resource.group, binding.resource.kind) != (
            "leaderworkerset.x-k8s.io",
            "LeaderWorkerSet",
        ):
            return None
        groups = sum(c.replicas for c in binding.workload.components if c.name == "leader")
        return status.count("readyReplicas", 0) * placed // max(groups, 1)
