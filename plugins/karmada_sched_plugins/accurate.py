"""The estimator that looks at nodes."""

from collections.abc import Mapping

from karmada_sched import ClusterColumns, Deadline, Demand, Estimate, Members, hookimpl


class Accurate:
    """Counts node by node, for the clusters whose nodes are known."""

    @hookimpl
    def estimate_capacity(
        self, demand: Demand, clusters: ClusterColumns, members: Members, deadline: Deadline
    ) -> Mapping[str, Estimate | Exception | None]:
        return members.estimate(demand, clusters, deadline)
