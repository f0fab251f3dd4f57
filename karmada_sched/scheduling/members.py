"""The clusters whose nodes are known, as estimator plugins see them."""

from __future__ import annotations

from collections.abc import Mapping

from karmada_sched.errors import DeadlineExceededError, PluginError
from karmada_sched.estimation.member import LocalMember
from karmada_sched.estimation.node_columns import NodeColumns
from karmada_sched.framework.profile import Run
from karmada_sched.model.answers import Estimate
from karmada_sched.model.cluster_columns import ClusterColumns
from karmada_sched.model.deadline import Deadline
from karmada_sched.model.workload import Demand
from karmada_sched.scheduling.reservations import Reservations


class Members:
    """Node-level knowledge of clusters, for the length of one hook call."""

    def __init__(
        self, members: Mapping[str, LocalMember], run: Run, reservations: Reservations
    ) -> None:
        self._members = members
        self._run = run
        self._reservations = reservations

    def nodes(self, cluster: str) -> NodeColumns | None:
        """A cluster's nodes, without reservations; ``None`` unless they are in this process."""
        member = self._members.get(cluster)
        return member.table.snapshot().nodes if member else None

    def estimate(
        self, demand: Demand, clusters: ClusterColumns, deadline: Deadline
    ) -> dict[str, Estimate | Exception | None]:
        """Run the node-level pipeline on each of `clusters` that has one."""
        run = self._run.until(deadline)
        return {
            name: self._estimate(run, name, demand)
            for name in self._members
            if clusters.row_of(name) is not None
        }

    def _estimate(self, run: Run, name: str, demand: Demand) -> Estimate | Exception | None:
        try:
            return self._members[name].estimate(run, demand, self._reservations.on(name))
        except DeadlineExceededError as error:
            return error
        except PluginError as error:
            if isinstance(error.__cause__, DeadlineExceededError):
                return error
            raise
