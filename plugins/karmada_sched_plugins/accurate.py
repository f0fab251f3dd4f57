"""The estimator that looks at nodes."""

from collections.abc import Mapping

from karmada_sched import (
    ClusterColumns,
    Deadline,
    Demand,
    Estimate,
    Members,
    ObjectReference,
    hookimpl,
)


class Accurate:
    """Counts node by node, for the clusters whose nodes or estimator server are known."""

    @hookimpl
    def estimate_capacity(
        self, demand: Demand, clusters: ClusterColumns, members: Members, deadline: Deadline
    ) -> Mapping[str, Estimate | Exception | None]:
        return members.estimate(demand, clusters, deadline)

    @hookimpl
    def count_stuck_replicas(
        self,
        resource: ObjectReference,
        threshold: float,
        clusters: ClusterColumns,
        members: Members,
        deadline: Deadline,
    ) -> Mapping[str, int | Exception | None]:
        return members.count_stuck(resource, threshold, clusters, deadline)
