"""Simulated hosts as the scheduler's estimators see them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from karmada_sched.framework.profile import Run
from karmada_sched.member.growth.grown import NewNodeTables
from karmada_sched.member.growth.member_growth import MemberGrowth
from karmada_sched.member.holds.index import Reservations
from karmada_sched.member.interface import Answers, Member
from karmada_sched.member.local import LocalMember, LocalPool
from karmada_sched.member.table.node_columns import NodeColumns
from karmada_sched.member.table.table import MemberTable
from karmada_sched.model.binding import ObjectReference
from karmada_sched.model.deadline import Deadline
from karmada_sched.model.pod import FoundPods
from karmada_sched.model.reservation import EVERY_POD, Departure
from karmada_sched.model.workload import Demand
from karmada_sched.simulation.world.hosts import Host, NodeHost


class _SimulatedGrowth(MemberGrowth):
    """Counts on the groups as the host's autoscaler has left them. Its objects do not show that."""

    def __init__(self, host: NodeHost) -> None:
        super().__init__()
        self._host = host
        self._last: tuple[object, NewNodeTables] | None = None

    @property
    def had_groups(self) -> bool:
        return bool(self._host.groups)

    def _tables(self, run: Run, table: MemberTable, nodes: NodeColumns) -> NewNodeTables:
        every = self._host.groups
        groups = [every[name] for name in self._host.groups_known_to.get(run.profile, every)]
        inputs = id(nodes.names), groups  # the tables keep those names alive
        if self._last is None or self._last[0] != inputs:
            self._last = inputs, NewNodeTables(groups, nodes)
        return self._last[1]


class SimulatedMember(LocalMember):
    """The nodes of a host.

    :param count_stuck: Gives how many pods of a resource have waited there for so many seconds.
    """

    def __init__(
        self,
        host: NodeHost,
        pool: LocalPool,
        count_stuck: Callable[[ObjectReference, float], int],
        *,
        is_followed: bool,
    ) -> None:
        super().__init__(host.table, pool, is_followed=is_followed)
        self.is_down, self.growth = False, _SimulatedGrowth(host)
        self._host, self._count_stuck = host, count_stuck

    @property
    def problem(self) -> str:
        return "the member is down" if self.is_down else ""

    def find_pods(self, departure: Departure) -> FoundPods:
        is_all = departure == EVERY_POD
        return super().find_pods(departure) if is_all else self._host.find_pods(departure)

    def ask_stuck(
        self, resource: ObjectReference, threshold: float, deadline: Deadline
    ) -> Callable[[], int | None]:
        return lambda: self._count_stuck(resource, threshold)


class BehindAServer:
    """A real estimator server, which is told of a host's simulated pods as reservations."""

    def __init__(self, member: Member, host: Host, gone: Collection[str] = ()) -> None:
        self._member, self._host, self._gone = member, host, gone
        self.pool = self

    def __getattr__(self, name: str) -> Any:
        return getattr(self._member, name)

    def without(self, departures: Sequence[Departure]) -> BehindAServer:
        """As for `Member`."""
        gone = self._host.simulated if EVERY_POD in departures else {d.owner for d in departures}
        return BehindAServer(self._member.without(departures), self._host, {*self._gone, *gone})

    def ask_capacity(
        self, run: Run, demand: Demand, reservations: Reservations, members: Mapping[str, Any]
    ) -> Callable[[], Answers]:
        """As for `Pool`."""
        name = self._host.as_given.name
        simulated = self._host.simulated.items()
        running = ((key, name, each) for key, each in simulated if key not in self._gone)
        reserved = reservations.as_if(running)
        return self._member.pool.ask_capacity(run, demand, reserved, {name: self._member})
