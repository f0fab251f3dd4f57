"""Counts replicas and simple sets, and reserves replicas, on many members at once.

Asking a dozen plugins about each of a hundred small members costs far more than the arithmetic.
So where every node-level plugin accepts it, they are asked once, about all the nodes as one table.
That is only a short cut. Whatever might make a member's answer differ from its own (a rule between
pods, other objects, a warning, a fault) leaves that member out, to be counted on its own.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import attrs
import numpy as np

from karmada_sched.errors import PluginError
from karmada_sched.framework.profile import Run
from karmada_sched.member.counting import capped, count_on_nodes
from karmada_sched.member.estimate.admission import admit
from karmada_sched.member.estimate.joined_nodes import JoinedNodes
from karmada_sched.member.estimate.limits import Causes, counts_when_empty
from karmada_sched.member.estimate.packing import Packing
from karmada_sched.member.estimate.survey import Survey, survey
from karmada_sched.member.holds.placing import Placed, Placing
from karmada_sched.member.holds.spots import Asked, find_spots_on_each, is_simple
from karmada_sched.member.table.node_columns import NodeColumns
from karmada_sched.member.table.table import MemberSnapshot
from karmada_sched.model.answers import Estimate
from karmada_sched.model.deadline import Deadline
from karmada_sched.model.objects import MemberObjects, Objects
from karmada_sched.model.quantity import INT32_MAX
from karmada_sched.model.workload import Demand

_HOOKS = ("admit_pod", "filter_nodes", "limit_nodes", "constrain_pods", "cap_member")
_FEWEST_MEMBERS = 3
_MOST_PASSES = 3
"""Each pass serves the members whose other objects, such as LimitRanges, are the same."""
_MOST_NODES_FOR_EACH_MEMBER = 4000  # asking about one more member costs as much as so many rows
_MOST_REPLICAS_PLACED_TOGETHER = 30  # on each member; more are quicker to place in bulk


class Present(NamedTuple):
    """A member as a question finds it."""

    snapshot: MemberSnapshot
    objects: Objects
    placed: Placed


def can_batch(run: Run, members: int) -> bool:
    """Whether the short cut is worth trying."""
    links = run.profile.links
    return members >= _FEWEST_MEMBERS and all(
        link.accepts_many_members for hook in _HOOKS for link in links[hook]
    )


def is_plain(demand: Demand) -> bool:
    """Whether its pods' nodes depend on nothing but each node's own room."""
    return demand.unit == "replicas" and not demand.constraints


def can_be_counted(run: Run, demand: Demand) -> bool:
    """Whether `BatchedCounter.count` takes it.

    Pods of one kind make as many sets in any order, so the default packer need not be asked. Only
    the words for what is left over need it, and results that are kept need their words at once.
    """
    if demand.unit == "replicas" or demand.constraints:
        return is_plain(demand)
    is_default = run.profile.estimates_by_defaults and bool(run.profile.links["pack_sets"])
    return len(demand.components) == 1 and is_default and not run.results_are_kept


class BatchedCounter:
    """Keeps one table of all the members that were ever asked, since a new one is slow to make."""

    def __init__(self) -> None:
        self._joined = JoinedNodes({})
        self._last: Asked | None = None

    def forget(self, cluster: str) -> None:
        """Drop the nodes of a member that has left."""
        parts = self._joined.parts
        self._joined = JoinedNodes({name: parts[name] for name in parts if name != cluster})
        self._last = None

    def count(
        self, run: Run, demand: Demand, members: Mapping[str, Present]
    ) -> dict[str, Estimate | None]:
        """The answers for as many of `members` as the short cut serves. Each must have nodes."""
        nodes = self._join({name: each.placed.nodes for name, each in members.items()})
        answers: dict[str, Estimate | None] = {}
        left = dict(members)
        for _ in range(_MOST_PASSES):
            if not _is_worth_it(len(left), nodes):
                break
            objects = MemberObjects(next(iter(left.values())).objects, run.objects)
            if (asked := _ask(run, objects, demand, nodes)) is None:
                break
            self._last, found = asked, _count(run, asked, nodes)
            caps = _Caps(run, asked.admitted)
            for name, member in list(left.items()):
                if objects.holds_for(member.objects, run.objects):
                    with contextlib.suppress(PluginError):
                        on_nodes = found.of(run, left.pop(name), nodes.positions[name])
                        answers[name] = caps.applied_to(on_nodes, member)
        return answers

    def place(self, run: Run, members: Mapping[str, Placing]) -> None:
        """Place what is next on several members at once, as long as that is the same demand."""
        packers = run.profile.links["pack_sets"]
        while packers and packers[0].accepts_many_members and run.deadline.remaining():
            alike: dict[Demand, dict[str, Placing]] = {}
            for name, each in members.items():
                if (next_one := each.next) and 0 < next_one.count <= _MOST_REPLICAS_PLACED_TOGETHER:
                    alike.setdefault(next_one.demand, {})[name] = each
            groups = (each for each in alike.items() if is_plain(each[0]))
            demand, group = max(groups, key=lambda each: len(each[1]), default=(None, {}))
            if demand is None or not self._place(run, demand, group):
                return

    def _place(self, run: Run, demand: Demand, members: Mapping[str, Placing]) -> bool:
        if not _is_worth_it(len(members), self._joined):
            return False
        nodes, asked = self._join({name: each.nodes for name, each in members.items()}), self._last
        if not (asked and asked.is_about(run, demand, nodes)):
            asked = _ask(run, next(iter(members.values())).objects, demand, nodes)
        if asked is None:
            return False
        counts = {nodes.rows(name): each.next.count for name, each in members.items() if each.next}
        try:
            found = find_spots_on_each(
                run.reading(asked.objects), asked.admitted, asked.found.problem, counts
            )
        except PluginError:
            return False
        alike = [
            each
            for each in zip(members.values(), found, strict=True)
            if each[0].objects.has_same_as(asked.objects)
        ]
        for member, spots in alike:
            member.take(spots)
        return len(alike) >= _FEWEST_MEMBERS

    def _join(self, changed: Mapping[str, NodeColumns]) -> JoinedNodes:
        joined = self._joined
        if any(joined.parts.get(name) is not each for name, each in changed.items()):
            self._joined = joined = JoinedNodes({**joined.parts, **changed}, joined)
        return joined


def _is_worth_it(members: int, nodes: JoinedNodes) -> bool:
    return members >= max(_FEWEST_MEMBERS, len(nodes) / _MOST_NODES_FOR_EACH_MEMBER)


class _Explanation:
    """Works out the causes for all members when the first is asked for, and drops the survey."""

    def __init__(self, found: Survey, starts: Sequence[int]) -> None:
        self._known: Survey | Causes = found
        self._starts = starts

    def settle(self) -> Causes:
        if isinstance(known := self._known, Survey):
            pods, (of_a_unit,) = known.problem.room, known.problem.replicas
            if of_a_unit > 1:  # a member without room for a whole set gets none
                has_room = np.add.reduceat(pods[0], self._starts) >= of_a_unit
                pods = pods * np.repeat(has_room, np.diff([*self._starts, pods.shape[1]]))
            self._known = known = Causes(known, Packing(0, pods), self._starts)
        return known

    def in_words(self, member: int) -> str:
        return self.settle().in_words(member)


class _Counts(NamedTuple):
    admitted: Demand
    pods: list[int]
    totals: list[int] | None
    causes: _Explanation

    def of(self, run: Run, member: Present, position: int) -> Estimate:
        demand, are_sets = self.admitted, self.admitted.unit == "sets"
        count, left_over = divmod(self.pods[position], demand.pods)
        count, why = min(count, INT32_MAX), functools.partial(self.causes.in_words, position)
        if count and left_over:
            why = functools.partial(_explain_alone, run, demand, member)
        return Estimate(
            count,
            f"counting stops at {count}" if count == INT32_MAX else why,
            honours_reservations=True,
            upper_bound=0 if are_sets and not count else None,
            total=self.totals[position] if self.totals else None,
        )


class _Caps:
    """Asks for members' caps on one demand, but not where it is known that there is none.

    Without a ResourceQuota, replicas have none. Sets come here only with the default plugins, whose
    other caps stem from objects such as queues. So members with the same objects all lack one.
    """

    def __init__(self, run: Run, demand: Demand) -> None:
        self._run, self._demand = run, demand
        self._without_caps: MemberObjects | None = None

    def applied_to(self, on_nodes: Estimate, member: Present) -> Estimate | None:
        run, demand, known = self._run, self._demand, self._without_caps
        has_quota = demand.namespace in member.snapshot.quotas
        if not has_quota and (
            demand.unit == "replicas" or (known and known.holds_for(member.objects, run.objects))
        ):
            return on_nodes
        objects = MemberObjects(member.objects, run.objects)
        estimate = capped(run.reading(objects), demand, on_nodes, member.placed, member.snapshot)
        if estimate is on_nodes and not has_quota:
            self._without_caps = objects
        return estimate


def _explain_alone(run: Run, demand: Demand, member: Present) -> str:
    """Only the packer knows on which nodes part of a set is left. The run may long be over."""
    objects = MemberObjects(member.objects, run.objects)
    run = attrs.evolve(run, objects=objects, deadline=Deadline(), timings=[])
    found = count_on_nodes(run, demand, member.placed.nodes)
    return found.limited_by if found else ""


def _ask(run: Run, objects: MemberObjects, demand: Demand, nodes: JoinedNodes) -> Asked | None:
    run = attrs.evolve(run, objects=objects, warnings=[])
    try:
        admitted = admit(run, demand)
        if not isinstance(admitted, Demand) or admitted.constraints:
            return None
        found = survey(run, admitted, nodes)
    except PluginError:
        return None
    if not is_simple(run, found):
        return None
    if nodes.claimed_resources & admitted.resources.keys():  # each member must note that itself
        return None
    return Asked(demand, run.profile, objects, admitted, found)


def _count(run: Run, asked: Asked, nodes: JoinedNodes) -> _Counts:
    pods = np.add.reduceat(asked.found.problem.room[0], nodes.starts).tolist()
    totals = counts_when_empty(asked.found, nodes.starts) if run.wants_totals else None
    causes = _Explanation(asked.found, nodes.starts)
    if run.results_are_kept:  # the survey takes far more memory than its causes
        causes.settle()
    return _Counts(asked.admitted, pods, totals, causes)
