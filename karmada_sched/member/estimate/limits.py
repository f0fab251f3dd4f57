"""What limits an estimate: in words, and as the count on empty nodes.

A survey can cover several members. `starts` then has the first row of each.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from karmada_sched.member.estimate.bins import Bins
from karmada_sched.member.estimate.packing import Packing
from karmada_sched.member.estimate.survey import Survey
from karmada_sched.model.columns import BoolArray, IntArray
from karmada_sched.model.gist import gist_of, with_gist
from karmada_sched.model.quantity import INT32_MAX
from karmada_sched.model.resources import amount_in_words

_SINGULAR = {"have": "has", "run": "runs", "are": "is"}


class _Fragments(NamedTuple):
    """Free room in pieces that are too small for the pod."""

    resource: str
    need: int
    free: Sequence[float]
    """For each member."""

    def in_words(self, member: int) -> str:
        name, free = self.resource, int(self.free[member])
        if not free:
            return f"have no {name} free"
        need, in_all = amount_in_words(name, self.need, exact=True), amount_in_words(name, free)
        words = f"have less than {need} {name} free ({in_all} free in all)"
        return with_gist(words, f"have too little {name} free")


class Causes:
    """How many nodes take no more for each reason, once the pods of a packing are placed.

    It holds only a few numbers for each member, so it is cheap to keep.
    """

    def __init__(self, survey: Survey, packing: Packing, starts: Sequence[int] = (0,)) -> None:
        problem, bins = survey.problem, _replay(survey, packing.pods)
        component, self._prefix = 0, ""
        if len(problem.components) > 1:
            room = [
                int((bins.fits(index) * bins.allowed(index)).sum()) / each.replicas
                for index, each in enumerate(problem.components)
            ]
            component = room.index(min(room))
            self._prefix = f"{problem.components[component].name}: "
        self._counts = _tally(survey, bins, component, packing.reason, np.array(starts))

    def in_words(self, member: int = 0) -> str:
        """For example: ``12 nodes have no nvidia.com/gpu, 6 have an untolerated taint``."""
        tally: Counter[str] = Counter()
        for cause, counts in self._counts:
            tally[cause if isinstance(cause, str) else cause.in_words(member)] += counts[member]
        causes, phrases = +tally, list[str]()
        for phrase, count in causes.most_common():
            verb, _, rest = phrase.partition(" ")
            noun = "" if phrases else " node" if count == 1 else " nodes"
            phrases.append(f"{count}{noun} {_SINGULAR[verb] if count == 1 else verb} {rest}")
        gist = f"{self._prefix}nodes {', or '.join(sorted(map(gist_of, causes)))}"
        return with_gist(self._prefix + ", ".join(phrases), gist)


def _replay(survey: Survey, pods: IntArray) -> Bins:
    bins = survey.problem.start()
    for component, counts in enumerate(pods):
        if bins.constraints:
            for node in np.repeat(np.arange(len(counts)), counts).tolist():
                bins.place(component, node)
        else:
            bins.place_many(component, counts)
    return bins


def _tally(
    survey: Survey, bins: Bins, component: int, last_reason: str, starts: IntArray
) -> list[tuple[str | _Fragments, list[int]]]:
    """Each node under the first thing that stops it."""
    problem, nodes = survey.problem, survey.problem.nodes
    tally: list[tuple[str | _Fragments, list[int]]] = []
    uncounted = np.ones(len(nodes), dtype=bool)

    def count(rows: BoolArray, cause: str | _Fragments) -> None:
        if (new := rows & uncounted).any():
            tally.append((cause, np.add.reduceat(new, starts, dtype=np.int32).tolist()))
            np.logical_xor(uncounted, new, out=uncounted)

    for refusal in survey.refusals[component]:
        count(refusal.rows, f"have {refusal.reason}")
    used = [(index, survey.dimensions[index]) for index in problem.dimensions[component]]
    for index, dimension in used:
        short = (problem.free[index] < problem.needs[component, index]) & uncounted
        if not (name := dimension.resource):
            count(short, f"have {dimension.reasons[component]}")
        elif short.any():
            free, need = dimension.free, int(problem.needs[component, index, 0])
            count(short & (free + nodes.allocatable(name) == 0), f"have no {name}")
            count(short & (free >= need - nodes.set_aside(name)), f"have the free {name} reserved")
            pieces = np.add.reduceat(free * (short & uncounted), starts, dtype=float)
            count(short, _Fragments(name, need, pieces.tolist()))
    for index, dimension in used:
        short = bins.free[index] < problem.needs[component, index]
        reason = dimension.resource and f"run out of {dimension.resource}"
        count(short, reason or f"have {dimension.reasons[component]}")
    for constraint in bins.constraints:
        count(~constraint.allowed(component), f"have {constraint.reason}")
    count(uncounted, f"have {last_reason or 'room for only part of a set'}")
    return tally


def counts_when_empty(survey: Survey, starts: Sequence[int] = (0,)) -> list[int]:
    """No more units than this fit, even with no other pod on the nodes that the filters allow."""
    problem, counts = survey.problem, np.full(len(starts), INT32_MAX)
    for component, replicas in enumerate(problem.replicas):
        room = np.where(survey.could_run_on(component), INT32_MAX, 0)
        room = np.minimum.reduce([room, *survey.when_empty[component]])
        for index in problem.dimensions[component]:
            if name := survey.dimensions[index].resource:
                # A plugin that counts a resource itself may allow more than the node has.
                whole = problem.free[index] + problem.nodes.requested(name).clip(max=2**62)
                size = np.maximum(problem.nodes.allocatable(name), whole)
                if name in problem.nodes.resources or not size.any():
                    room = np.minimum(room, size // problem.needs[component, index, 0])
        counts = np.minimum(counts, np.add.reduceat(room, starts) // replicas)
    totals: list[int] = counts.tolist()
    return totals
