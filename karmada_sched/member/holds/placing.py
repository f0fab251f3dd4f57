"""Puts reserved pods on a member's nodes, where its scheduler is likely to bind them.

Placing one reservation costs as much as an estimate, a member may have hundreds, and its pods
change many times a second. So each reservation keeps the nodes that it was given, for as long as
those are unchanged and still have the room. Only new and changed reservations are packed.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import attrs

from karmada_sched.framework.profile import Profile, Run
from karmada_sched.member.holds.spots import (
    Asked,
    Spots,
    find_spots,
    find_spots_as_asked,
    with_spots,
)
from karmada_sched.member.table.node_columns import NodeColumns
from karmada_sched.member.table.own_pods import is_selected, match_pods
from karmada_sched.member.table.table import MemberTable
from karmada_sched.model.objects import MemberObjects, Objects
from karmada_sched.model.pod import Pod
from karmada_sched.model.reservation import OwnPods, Reservation


class _Laid(NamedTuple):
    """One reservation on the nodes."""

    given: Reservation
    outstanding: Reservation
    """Without its pods that have come."""
    spots: Spots


class Placed(NamedTuple):
    """A member's nodes with reservations on them."""

    nodes: NodeColumns
    laid: Sequence[_Laid] = ()

    @property
    def admitted(self) -> list[Reservation]:
        """What is still to come, as the member will take it."""
        return [each.spots.admitted for each in self.laid if each.spots.admitted]


class _Memory(NamedTuple):
    """The last result, and all that it came from."""

    unreserved: NodeColumns
    profile: Profile
    objects: MemberObjects
    reserved: tuple[Reservation, ...] | None
    """``None`` if not all of them were placed in time."""
    placed: Placed


class ReservedRoom:
    """The reservations on one member. Threads that race do the same work twice.

    :param followed: The member's table, if new pods appear in it.
    """

    def __init__(self, followed: MemberTable | None) -> None:
        self._table = followed
        self.memory: _Memory | None = None
        self.last_asked: Asked | None = None

    def place(
        self, run: Run, nodes: NodeColumns, objects: Objects, reserved: tuple[Reservation, ...]
    ) -> Placed:
        """`nodes` with `reserved` on them. `objects` are the member's, and the run's the others."""
        begun = self.begin(run, nodes, objects, reserved)
        return begun.finish(run) if isinstance(begun, Placing) else begun

    def begin(
        self, run: Run, nodes: NodeColumns, objects: Objects, reserved: tuple[Reservation, ...]
    ) -> Placed | Placing:
        """As `place`, but it leaves the packing of new reservations to the caller."""
        if not reserved:
            return Placed(nodes)
        last = self.memory
        if (
            not last
            or last.profile is not run.profile
            or not last.objects.holds_for(objects, run.objects)
        ):
            start = _Memory(
                nodes, run.profile, MemberObjects(objects, run.objects), reserved, Placed(nodes)
            )
            return Placing(self, start, reserved)
        is_unchanged = last.unreserved is nodes
        if is_unchanged and last.reserved is reserved:
            return last.placed
        if is_unchanged and last.reserved and reserved[: len(last.reserved)] == last.reserved:
            placed, rest = last.placed, reserved[len(last.reserved) :]
        else:
            placed = self._staying(last, reserved, nodes)
            done = {id(each.given) for each in placed.laid}
            rest = tuple(each for each in reserved if id(each) not in done)
        seen = last.objects.continued(objects, run.objects)
        return Placing(self, _Memory(nodes, run.profile, seen, reserved, placed), rest)

    def outstanding(self, given: Reservation, nodes: NodeColumns) -> Reservation:
        """The part of a reservation whose pods are not on the nodes yet."""
        if self._table is None or (own := given.own_pods) is None:
            return given
        present = self._table.selected_pods(given.demand.namespace, own.selector, nodes)
        return not_yet_come(given, own, present) if present else given

    def _staying(
        self, last: _Memory, reserved: Sequence[Reservation], nodes: NodeColumns
    ) -> Placed:
        """Those that keep their nodes. Only the rows where something has changed are redone."""
        rows = last.unreserved.changed_rows(nodes)
        moved = None if rows is None else _moved_pods(last.unreserved, nodes, rows)
        # By identity, so that a caller who sends its reservations anew always gets the same answer.
        wanted = set(map(id, reserved))
        staying: list[_Laid] = []
        touched = {nodes.names[row] for row in rows} if rows is not None else set(nodes.names)
        for each in last.placed.laid:
            if each.spots.can_stay and id(each.given) in wanted and self._holds(each, nodes, moved):
                staying.append(each)
            else:
                touched.update(node.name for node, _, _ in each.spots.taken)
        before = nodes if rows is None else last.placed.nodes
        taken = _redone(before, nodes, touched, staying)
        if overfull := _overfull(taken, touched):
            displaced = [each for each in staying if _is_on(each, overfull)]
            staying = [each for each in staying if not _is_on(each, overfull)]
            touched = {node.name for each in displaced for node, _, _ in each.spots.taken}
            taken = _redone(taken, nodes, touched, staying)
        return Placed(taken, staying)

    def _holds(self, laid: _Laid, nodes: NodeColumns, moved: Sequence[Pod] | None) -> bool:
        """Whether its nodes and its own pods are as they were.

        :param moved: The pods that have come or gone; ``None`` if the nodes have changed too.
        """
        if moved is not None and not _is_among(laid.given, moved):
            return True
        for node, _, _ in laid.spots.taken:
            if (row := nodes.row_of(node.name)) is None or nodes[row] is not node:
                return False
        return laid.outstanding == self.outstanding(laid.given, nodes)


class Placing:
    """Reservations that are being put on one member's nodes, oldest first."""

    def __init__(self, room: ReservedRoom, start: _Memory, rest: Sequence[Reservation]) -> None:
        self._room, self._start = room, start
        self.objects, self.nodes = start.objects, start.placed.nodes
        self._laid = list(start.placed.laid)
        self._rest = deque((each, room.outstanding(each, start.unreserved)) for each in rest)

    @property
    def next(self) -> Reservation | None:
        """The one to find nodes for."""
        return self._rest[0][1] if self._rest else None

    def take(self, spots: Spots) -> None:
        """Put `next` there."""
        self._laid.append(_Laid(*self._rest.popleft(), spots))
        self.nodes = with_spots(self.nodes, spots.taken)

    def place_next(self, run: Run) -> None:
        """Find nodes for `next`, and put it there."""
        run.deadline.check()
        run, asked, reserved = run.reading(self.objects), self._room.last_asked, self._rest[0][1]
        if (
            asked
            and reserved.count
            and asked.is_about(run, reserved.demand, self.nodes)
            and self.objects.has_same_as(asked.objects)
        ):
            self.take(find_spots_as_asked(run, asked, reserved.count))
        else:
            self.take(find_spots(run, reserved, self.nodes))

    def finish(self, run: Run) -> Placed:
        """Place all that are left. After a time-out, the next call goes on from there."""
        try:
            while self._rest:
                self.place_next(run)
        finally:
            placed = Placed(self.nodes, self._laid)
            reserved = None if self._rest else self._start.reserved
            self._room.memory = self._start._replace(reserved=reserved, placed=placed)
        return placed


def not_yet_come(reservation: Reservation, own: OwnPods, present: Sequence[Pod]) -> Reservation:
    """The part of a reservation whose pods are not `present`. A smaller pod releases nothing."""
    demand, expected = reservation.demand, own.expected.components
    if demand.unit == "replicas":
        expected = (attrs.evolve(demand.components[0], replicas=own.expected.pods),)
    come = match_pods(expected, present).full_size
    awaited = {each.name: each.replicas - len(come[each.name]) for each in expected}
    if demand.unit == "replicas":
        count = min(reservation.count, *awaited.values())
        return reservation if count == reservation.count else Reservation(demand, count)
    components = [
        attrs.evolve(each, replicas=min(each.replicas, awaited.get(each.name, each.replicas)))
        for each in demand.components
    ]
    return Reservation(attrs.evolve(demand, components=components), reservation.count)


def _is_among(reservation: Reservation, pods: Sequence[Pod]) -> bool:
    """Whether one of these pods may be the reservation's own."""
    own, namespace = reservation.own_pods, reservation.demand.namespace
    return own is not None and any(is_selected(pod, namespace, own.selector) for pod in pods)


def _moved_pods(before: NodeColumns, after: NodeColumns, rows: Sequence[int]) -> list[Pod]:
    old, new = (
        {id(pod): pod for row in rows for pod in each.pods_on(row)} for each in (before, after)
    )
    return [old.get(key) or new[key] for key in old.keys() ^ new.keys()]


def _is_on(laid: _Laid, names: set[str]) -> bool:
    return any(node.name in names for node, _, _ in laid.spots.taken)


def _redone(
    taken: NodeColumns, unreserved: NodeColumns, names: set[str], laid: Sequence[_Laid]
) -> NodeColumns:
    """`taken`, where the nodes of these names have their present pods and those of `laid`."""
    rows = [row for name in names if (row := unreserved.row_of(name)) is not None]
    spots = (spot for each in laid for spot in each.spots.taken if spot[0].name in names)
    return with_spots(taken.with_rows_of(unreserved, rows), spots)


def _overfull(nodes: NodeColumns, names: set[str]) -> set[str]:
    """Those of these nodes whose pods ask for more than there is, of a reserved resource."""
    rows = (row for name in names if (row := nodes.row_of(name)) is not None)
    return {nodes.names[row] for row in rows if nodes.is_overfull(row)}
