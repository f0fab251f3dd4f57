"""`Trial`: asks what would become of a waiting binding if some others were gone."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

import attrs
import numpy as np

from karmada_sched.engine.preemption.protection import is_in_sight
from karmada_sched.engine.preemption.shares import Shares
from karmada_sched.engine.state.hold import Purpose
from karmada_sched.engine.state.record import Record
from karmada_sched.engine.state.state import State
from karmada_sched.member.estimate.admission import admit
from karmada_sched.member.estimate.survey import survey
from karmada_sched.member.local import LocalMember
from karmada_sched.member.table.load import Load
from karmada_sched.member.table.node_columns import Layout, NodeColumns
from karmada_sched.member.table.table import MemberTable
from karmada_sched.model.binding import Binding
from karmada_sched.model.columns import BoolArray
from karmada_sched.model.lazy import lazy
from karmada_sched.model.node import Node
from karmada_sched.model.objects import MemberObjects
from karmada_sched.model.resources import amounts
from karmada_sched.model.workload import Component, Demand
from karmada_sched.pipeline.decision import Decision
from karmada_sched.pipeline.job_split import split_of
from karmada_sched.pipeline.obstacle import Cause, Obstacle, Shortage
from karmada_sched.pipeline.pipeline import Pipeline
from karmada_sched.pipeline.share import Share
from karmada_sched.pipeline.world import World

Freed = Mapping[int, Mapping[str, int]]
"""By node and resource."""


@attrs.frozen(eq=False)
class Claim:
    """A plugin's wish to hold the placement of a trial that has succeeded."""

    decision: Decision
    victims: Sequence[Share] = ()
    """These are evicted, once the claim is stored."""
    seconds: float = attrs.field(default=300, validator=attrs.validators.ge(1))
    """For how long it holds, unless the binding is placed first."""
    behind: Sequence[Share] = attrs.field(default=(), kw_only=True)
    """The shares whose room it is to get when they end by themselves. If all have deadlines, work
    whose own deadline comes no later may use the claimed room meanwhile."""
    may_move: bool = attrs.field(default=False, kw_only=True)
    """If so, only the claimed room is closed. Otherwise so is room beside it, to those whose pods
    the member might put on the claimed nodes."""


@attrs.frozen(eq=False)
class PresentClaim:
    """The claim without victims that a binding has, or whose time has just run out."""

    clusters: Sequence[str]
    behind: Sequence[Share]
    """Those that have yet to end."""
    progressed_at: float
    """When one of the others ended, or else when the binding began to hold room."""
    may_move: bool


@attrs.frozen(eq=False)
class TrialNodes:
    """One cluster, for quick arithmetic. Only a trial can confirm what that finds."""

    nodes: NodeColumns
    """With reserved and claimed room as requested. Where they are not known, the cluster's summary
    stands in as one node."""
    components: Sequence[Component]
    """The pods that the binding must add there."""
    eligible: BoolArray
    """By component and node."""
    freed_by: Callable[[Share], Freed]
    """What a share's pods take on each node, by its row."""
    is_complete: bool
    """Whether nothing can be freed that `freed_by` does not show."""
    may_grow: bool = False
    """Whether new nodes may take some of the pods, so that arithmetic asks for too much."""


class Trial:
    """For the length of one hook call. Call it for a decision on the waiting binding.

    Those that are being evicted already count as gone.
    """

    def __init__(
        self,
        pipeline: Pipeline,
        state: State,
        shares: Shares,
        record: Record,
        obstacle: Obstacle,
        leaving: Sequence[Share],
        present: PresentClaim | None = None,
    ) -> None:
        self._pipeline = attrs.evolve(pipeline.for_trials(), results_are_kept=False)
        self._state, self._shares = state, shares
        self._record, self._obstacle, self._leaving = record, obstacle, leaving
        self.cause, self.present_claim = obstacle.cause, present
        self._listed: dict[str, Sequence[Share]] = {}

    def __call__(self, without: Iterable[Share] = (), *, emptied: Collection[str] = ()) -> Decision:
        """The decision once the shares `without` have ended.

        :param emptied: Clusters on which all pods end, also those that no binding has placed.
        """
        gone = [*without, *(each for name in emptied for each in self.shares(name))]
        return self._pipeline.decide(
            self._question[0], self._question[1].without([*self._leaving, *gone], emptied)
        )

    @lazy
    def world(self) -> World:
        """The world once the evictions that are under way are over."""
        return self._question[1].without(self._leaving)

    @lazy
    def _question(self) -> tuple[Binding, World]:
        return self._state.question(self._record)

    @lazy
    def clusters(self) -> Sequence[str]:
        """Those where more room would help; all of them if it lacks only quota.

        Left out are those that are out of sight, and those where its dispatch is suspended.
        """
        short = (name for each in self._obstacle.shortages for name in each.clusters)
        every, binding = self._state.cache.clusters, self._record.binding
        names = [name for name in dict.fromkeys(short) if every.row_of(name) is not None]
        return [
            name
            for name in names or every.names
            if is_in_sight(self._state, name) and not binding.is_paused_on(name)
        ]

    @lazy
    def claimed(self) -> Collection[str]:
        """The clusters where a claim for the same kinds of resource holds against this binding."""
        demand = self._record.sized.demand
        return {
            each.cluster
            for each in self._state.holds.against(self._record, starting=math.inf)
            if each.purpose is Purpose.CLAIM and each.pods and demand
            if each.pods.resources.keys() == demand.resources.keys()
        }

    def shares(self, cluster: str) -> Sequence[Share]:
        """What other bindings have on a cluster; nothing if it is out of sight, so pods stay."""
        if cluster not in self._listed:  # shares are told apart by their identity
            is_seen = is_in_sight(self._state, cluster)
            shares = self._shares.on(cluster, self._record) if is_seen else ()
            if self.cause is not Cause.QUOTA:  # which is all that a share without pods takes
                shares = [each for each in shares if each.pods.components]
            self._listed[cluster] = tuple(
                each for each in shares if each.binding is not self._record.binding
            )
        return self._listed[cluster]

    def preempted(self, cluster: str) -> Sequence[Share]:
        """What victims are about to lose on a cluster, or have lost there and still lack."""
        return self._shares.preempted_from(cluster, self._record)

    def nodes(self, cluster: str) -> TrialNodes | None:
        """``None`` if it lacks no room there, or if nothing there could hold its pods."""
        if (wanted := self._wanted(cluster)) is None:
            return None
        member = self.world.members.get(cluster)
        if isinstance(member, LocalMember) and (table := member.table):
            return self._real_nodes(cluster, member, table, wanted)
        return self._summary_as_node(cluster, wanted)

    @lazy
    def _shortages(self) -> Sequence[Shortage]:
        """What divided replicas lack on one cluster changes with the others' room as they wait."""
        known, wait = self._obstacle.shortages, self._record.turn.wait
        is_old = wait is not None and wait.obstacle is self._obstacle
        if is_old and any(e.demand.unit == "replicas" and e.most_clusters != 1 for e in known):
            return self().obstacle.shortages or known
        return known

    def _wanted(self, cluster: str) -> Demand | None:
        # A set that has grown needs only its added pods where it is, and that shortage is last.
        shortages = (each for each in reversed(self._shortages) if cluster in each.count_on)
        if (shortage := next(shortages, None)) is None:
            return None
        demand, binding = shortage.demand, self._record.sized
        if demand.unit == "sets":
            return demand
        count = shortage.count_on[cluster] + shortage.lacking
        if shortage.most_clusters == 1:
            lost = [size for name, size in split_of(binding).items() if name not in binding.held]
            count = binding.replicas - binding.held.get(cluster, 0)
            count = max(lost) if lost and binding.targets else count
        pods = Component(
            "replica", min(max(count, 1), binding.replicas), demand.components[0].request
        )
        return Demand([pods], "sets", demand.namespace)

    def _real_nodes(
        self, cluster: str, member: LocalMember, table: MemberTable, wanted: Demand
    ) -> TrialNodes | None:
        binding, world = self._question[0], self.world
        run = self._pipeline.run_for(binding.scheduler_name, world.objects)
        here = run.reading(MemberObjects(table.objects.snapshot(), world.objects))
        admitted, reserved = admit(here, wanted), world.reservations.on(cluster)
        if not isinstance(admitted, Demand) or not len(table.snapshot().nodes):
            return None
        placed, nodes = member.room_left(run, table.snapshot().nodes, reserved)
        found = survey(here, admitted, nodes)

        def freed_by(share: Share) -> Freed:
            freed: dict[int, dict[str, int]] = {}
            for pod in member.pods_of(share.departure):
                if (row := nodes.row_of(pod.node_name)) is not None:
                    total = freed.setdefault(row, {})
                    for name, amount in pod.resources.items():
                        total[name] = total.get(name, 0) + amount
            return freed

        eligible = np.array(
            [found.passes_filters(each) for each in range(len(admitted.components))]
        )
        may_grow = member.may_grow(run)
        is_complete = not placed.laid and nodes is placed.nodes and not may_grow
        return TrialNodes(nodes, admitted.components, eligible, freed_by, is_complete, may_grow)

    def _summary_as_node(self, cluster: str, wanted: Demand) -> TrialNodes | None:
        world = self.world
        row = world.clusters.row_of(cluster)
        if row is None or (summary := world.clusters[row].summary) is None:
            return None
        size = amounts(summary.allocatable)
        used = Counter({name: size[name] - summary.spare[name] for name in size})
        for each in world.reservations.on(cluster):
            used.update(each.resources)
        nodes = NodeColumns(Layout([Node(cluster, size)]), [Load(requested=used)])
        eligible = np.ones((len(wanted.components), 1), dtype=bool)
        return TrialNodes(
            nodes, wanted.components, eligible, lambda share: {0: share.pods.resources}, False
        )
