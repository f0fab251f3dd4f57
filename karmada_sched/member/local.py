"""Members whose nodes are in this process."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import attrs

from karmada_sched.errors import KarmadaSchedError, PluginError
from karmada_sched.framework.profile import Profile, Run
from karmada_sched.member.batched import (
    BatchedCounter,
    Present,
    can_batch,
    can_be_counted,
    is_plain,
)
from karmada_sched.member.counting import capped, count_on_nodes, count_surveyed
from karmada_sched.member.estimate.admission import admit
from karmada_sched.member.estimate.survey import survey
from karmada_sched.member.growth.member_growth import MemberGrowth, with_unknown_growth
from karmada_sched.member.growth.new_nodes import NewNode
from karmada_sched.member.holds.claims import Held, count_that_keeps_off, hold
from karmada_sched.member.holds.index import Reservations
from karmada_sched.member.holds.placing import Placed, ReservedRoom
from karmada_sched.member.holds.spots import Asked, is_simple
from karmada_sched.member.interface import Answers, Member, answer_or_failure
from karmada_sched.member.table.node_columns import NodeColumns
from karmada_sched.member.table.table import FrozenTable, MemberSnapshot, MemberTable
from karmada_sched.model.answers import Estimate, Rejection
from karmada_sched.model.binding import ObjectReference
from karmada_sched.model.deadline import Deadline
from karmada_sched.model.node import Node
from karmada_sched.model.objects import MemberObjects, Objects
from karmada_sched.model.pod import FoundPods, Pod
from karmada_sched.model.quantity import INT32_MAX
from karmada_sched.model.reservation import Departure, Reservation
from karmada_sched.model.workload import Demand


class UnavailableError(KarmadaSchedError):
    """A live member's table is not filled yet, or is out of date."""


class LocalPool:
    """The members of one process."""

    def __init__(self) -> None:
        self.batched = BatchedCounter()

    def ask_capacity(
        self,
        run: Run,
        demand: Demand,
        reservations: Reservations,
        members: Mapping[str, LocalMember],
    ) -> Callable[[], Answers]:
        """The counts are made only when they are awaited, so that servers are asked first."""
        return partial(self._count, run, demand, reservations, members)

    def _count(
        self,
        run: Run,
        demand: Demand,
        reservations: Reservations,
        members: Mapping[str, LocalMember],
    ) -> Answers:
        answers: dict[str, Estimate | Exception | None] = {}
        if can_batch(run, len(members)):
            present = self._present(run, reservations, members)
            if present and can_be_counted(run, demand):
                answers |= self.batched.count(run, demand, present)
        for name, member in members.items():
            if name not in answers:
                estimate = partial(member.estimate, run, demand, reservations.on(name))
                answers[name] = answer_or_failure(estimate)
        return answers

    def _present(
        self, run: Run, reservations: Reservations, members: Mapping[str, LocalMember]
    ) -> dict[str, Present]:
        """The members whose nodes any pod finds the same, with their reservations on them."""
        present, unfinished = {}, {}
        for name, member in members.items():
            if (table := member.table) is None or reservations.has_claim_on(name):
                continue
            if answer_or_failure(partial(member.may_grow, run)):
                continue
            snapshot, objects = table.snapshot(), table.objects.snapshot()
            if not snapshot.nominated and len(snapshot.nodes):
                begun = member.reserved.begin(
                    run, snapshot.nodes, objects, tuple(reservations.on(name))
                )
                if isinstance(begun, Placed):
                    present[name] = Present(snapshot, objects, begun)
                else:
                    unfinished[name] = snapshot, objects, begun
        self.batched.place(run, {name: placing for name, (_, _, placing) in unfinished.items()})
        for name, (snapshot, objects, placing) in unfinished.items():
            if isinstance(placed := answer_or_failure(partial(placing.finish, run)), Placed):
                present[name] = Present(snapshot, objects, placed)
        return present


class _ClaimsInPlace(NamedTuple):
    """Some claims on a member's nodes, with what they were worked out from."""

    inputs: tuple[MemberSnapshot, Objects, NodeColumns, tuple[Reservation, ...]]
    held: Held
    without_victims: MemberSnapshot
    """The member once the pods have gone whose room the claims are to get."""


class LocalMember:
    """A member whose table is here.

    :param is_followed: Whether that is kept current, and was not just read once.
    """

    def __init__(
        self, table: MemberTable, pool: LocalPool | None = None, *, is_followed: bool = False
    ) -> None:
        self.pool = pool or LocalPool()
        self._table, self._is_followed = table, is_followed
        self.reserved = ReservedRoom(table if is_followed else None)
        self.growth = MemberGrowth()
        self._last_claims: _ClaimsInPlace | None = None

    @property
    def sees_new_pods(self) -> bool:
        """Whether its answers take a workload's pods off its reservation as they come."""
        return self._is_followed and not self.problem

    @property
    def problem(self) -> str:
        """Why the member's table cannot be trusted just now; empty if it can."""
        return ""

    @property
    def is_in_sight(self) -> bool:
        """Whether the member has no `problem`."""
        return not self.problem

    @property
    def gains(self) -> int:
        """Changes whenever there may be more room, or other answers, than before."""
        table = self._table
        to_grow = table.growth_gains if self.growth.had_groups else 0
        return -1 if self.problem else table.gains + table.objects.changes + to_grow

    @property
    def table(self) -> MemberTable | None:
        """The member's nodes and pods; ``None`` while it has a `problem`."""
        return None if self.problem else self._table

    def ask_stuck(
        self, resource: ObjectReference, threshold: float, deadline: Deadline
    ) -> Callable[[], int | None]:
        """Count the pods of `resource` that have found no node for `threshold` seconds."""
        return lambda: self._trusted_table().stuck.count(resource, threshold)

    def close(self) -> None:
        """Do nothing: a local member has no connection."""

    def estimate(
        self, run: Run, demand: Demand, reserved: Sequence[Reservation]
    ) -> Estimate | None:
        """How many units of `demand` fit beside `reserved`; ``None`` if all plugins abstain."""
        snapshot = self._trusted_table().snapshot()
        try:
            return self._estimate_on(snapshot, run, demand, tuple(reserved), self.may_grow(run))
        except PluginError as error:
            if error.hook != "node_groups":
                raise
            run.warn(f"growth is left out, since {error}")
        if isinstance(self._table, FrozenTable):  # or a trial would evict for what growth can give
            return Estimate(0, "its growth is not known", honours_reservations=True)
        idle = self._estimate_on(snapshot, run, demand, tuple(reserved), may_grow=False)
        return idle and with_unknown_growth(idle)

    def may_grow(self, run: Run) -> bool:
        """Whether it has a node group or a placeholder."""
        return self.growth.is_possible(run, self._table)

    def seconds_for_new_nodes(self, run: Run) -> float:
        """After how long the nodes that its waiting pods need are overdue."""
        return self.growth.seconds_for_waiting_pods(run, self._table) if self.table else 0

    def admitted(self, run: Run, demands: Sequence[Demand]) -> list[Demand] | None:
        """Each as the member would store its pods. One that it refuses now may run already."""
        if (table := self.table) is None:
            return None
        here = run.reading(MemberObjects(table.objects.snapshot(), run.objects))
        return [new if isinstance(new := admit(here, each), Demand) else each for each in demands]

    def find_pods(self, departure: Departure) -> FoundPods:
        """The pods that would go."""
        return self._table.find_pods(departure)

    def pods_of(self, departure: Departure) -> Sequence[Pod]:
        """`find_pods`, for a caller that counts only their room on the nodes."""
        return self.find_pods(departure).pods

    def without(self, departures: Sequence[Departure]) -> LocalMember:
        """The member as it would be once these pods have gone, and given back all they took."""
        snapshot = self._table.snapshot()
        return self._showing(snapshot.without(departures, map(self.find_pods, departures)))

    def with_nodes(self, added: Sequence[NewNode]) -> LocalMember:
        """The member as it would be with these nodes too, and all that comes on them."""
        snapshot = self._table.snapshot()
        nodes = snapshot.nodes.with_nodes(each.node for each in added)
        pods = {each.node.name: each.pods for each in added if each.pods}
        rows = {row: pods[name] for row, name in enumerate(nodes.names) if name in pods}
        trial = self._showing(attrs.evolve(snapshot, nodes=nodes.with_pods(rows)))
        if manifests := [manifest for each in added for manifest in each.objects]:
            trial._table.objects = self._table.objects.copy()
            for each in manifests:
                trial._table.objects.add(each)
        return trial

    def room_left(
        self, run: Run, nodes: NodeColumns, reserved: Sequence[Reservation]
    ) -> tuple[Placed, NodeColumns]:
        """The nodes with the ordinary reservations on them, and with the claims too."""
        placed, claims = self._place(run, self._table.snapshot(), nodes, reserved)
        return placed, claims.held.nodes if claims else placed.nodes

    def _showing(self, snapshot: MemberSnapshot) -> LocalMember:
        """A copy of this member for a what-if, with a made-up snapshot."""
        trial = copy.copy(self)
        trial.pool, trial._table = LocalPool(), FrozenTable(self._table, snapshot)
        trial.reserved = copy.copy(self.reserved)  # so that reservations keep their nodes
        trial.growth = copy.copy(self.growth)
        return trial

    def _place(
        self,
        run: Run,
        snapshot: MemberSnapshot,
        nodes: NodeColumns,
        reserved: Sequence[Reservation],
    ) -> tuple[Placed, _ClaimsInPlace | None]:
        objects = self._table.objects.snapshot()
        claims = tuple(each for each in reserved if each.is_claim)
        ordinary = tuple(each for each in reserved if not each.is_claim) if claims else reserved
        placed = self.reserved.place(run, nodes, objects, tuple(ordinary))
        if not claims:
            return placed, None
        inputs = snapshot, objects, placed.nodes, claims
        if (last := self._last_claims) is None or last.inputs != inputs:
            here, held = run.reading(MemberObjects(objects, run.objects)), Held(placed.nodes)
            victims = {each: self.find_pods(each) for claim in claims for each in claim.once_gone}
            for claim in claims:
                held = hold(here, claim, held, (victims[each] for each in claim.once_gone))
            later = attrs.evolve(snapshot, nodes=placed.nodes).without(victims, victims.values())
            self._last_claims = last = _ClaimsInPlace(inputs, held, later)
        return placed, last

    def _trusted_table(self) -> MemberTable:
        if problem := self.problem:
            raise UnavailableError(problem)
        return self._table

    def _estimate_on(
        self,
        snapshot: MemberSnapshot,
        run: Run,
        demand: Demand,
        reserved: tuple[Reservation, ...],
        may_grow: bool,
    ) -> Estimate | None:
        if not len(snapshot.nodes) and not (may_grow and demand.components):
            return _without_nodes(demand)
        if not demand.components:
            return Estimate(INT32_MAX, "nothing: it has no pods", honours_reservations=True)
        objects = self._table.objects.snapshot()
        here = run.reading(seen := MemberObjects(objects, run.objects))
        admitted = admit(here, demand)
        if isinstance(admitted, Rejection):
            why, every = admitted.message, demand.constraints
            return Estimate(
                0, why, honours_reservations=True, upper_bound=0, modelled=every, total=0
            )
        nodes = snapshot.nodes_for(_priority(admitted)) if snapshot.nominated else snapshot.nodes
        placed, claims = self._place(run, snapshot, nodes, reserved)
        if not len(nodes):
            on_nodes: Estimate | None = _without_nodes(admitted)
        elif claims:
            on_nodes = _count_beside(here, admitted, claims, placed)
        else:
            found = survey(here, admitted, placed.nodes)
            if run.profile.estimates_by_defaults and is_plain(admitted) and is_simple(here, found):
                so_far = seen.continued(objects, run.objects)  # the caps will look at more
                self.reserved.last_asked = Asked(demand, run.profile, so_far, admitted, found)
            on_nodes = count_surveyed(here, admitted, found)
        estimate = capped(here, admitted, on_nodes, placed, snapshot)
        if estimate and may_grow:
            held = claims.held if claims else Held(placed.nodes)
            taken = placed._replace(nodes=held.nodes)
            estimate = self.growth.added_to(
                estimate, run, self._table, snapshot, admitted, taken, held.admitted
            )
        if estimate and admitted is not demand:
            resolved = demand.constraints - admitted.constraints
            return attrs.evolve(estimate, modelled=estimate.modelled | resolved)
        return estimate


def is_bound_by_its_nodes(member: Member, profile: Profile, objects: Objects) -> bool:
    """Whether it is certain to offer no growth. Only the default plugins are asked."""
    return (
        isinstance(member, LocalMember)
        and all(link.is_default for link in profile.links["node_groups"])
        and not member.may_grow(Run(profile, objects=objects))
    )


def estimate_gain(
    member: Member | None,
    run: Run,
    demand: Demand,
    reserved: Sequence[Reservation],
    added: Sequence[Node],
) -> Estimate | None:
    """How many more units fit on a cluster once it has the nodes `added` too."""
    if not isinstance(member, LocalMember) or member.problem:
        # The estimator protocol cannot add nodes, so the new ones are counted on their own.
        gain = estimate_gain(LocalMember(MemberTable()), run, demand, reserved, added)
        # Rules between pods reach across nodes, and the cluster's running pods were not seen.
        return gain and attrs.evolve(gain, modelled=frozenset())
    grown, now = (
        member.with_nodes(list(map(NewNode, added))),
        member.estimate(run, demand, reserved),
    )
    if now is None or not added:
        return now and attrs.evolve(now, count=0, why="no new nodes", upper_bound=None)
    if (then := grown.estimate(run, demand, reserved)) is None:
        return None
    return attrs.evolve(then, count=max(then.count - now.count, 0), upper_bound=None, total=None)


def _without_nodes(demand: Demand) -> Estimate:
    why = "the member has no nodes"
    return Estimate(0, why, honours_reservations=True, modelled=demand.constraints)


def _count_beside(
    run: Run, demand: Demand, claims: _ClaimsInPlace, placed: Placed
) -> Estimate | None:
    """How many units leave claims their nodes, and the quota that they need once victims end."""
    held, later = claims.held, claims.without_victims
    on_nodes = count_on_nodes(run, demand, held.nodes)
    if on_nodes and held.fixed:
        count = count_that_keeps_off(run, demand, on_nodes.count, placed.nodes, held.fixed)
        if count < on_nodes.count:
            why = "more pods would go to nodes that a waiting workload has claimed"
            on_nodes = attrs.evolve(on_nodes, count=count, why=why)
    return capped(run, demand, on_nodes, placed._replace(nodes=later.nodes), later, held.admitted)


def _priority(demand: Demand) -> int:
    """The lowest priority of a demand's pods, as far as templates tell."""
    templates = (each.request.template for each in demand.components)
    return min(each.child("spec").integer("priority", 0) if each else 0 for each in templates)
