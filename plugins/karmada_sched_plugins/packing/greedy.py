"""Whole components at a time, the scarcest first, searching on the number of sets."""

from collections.abc import Sequence

import numpy as np

from karmada_sched import IntArray, Packing, PackingProblem


def scarcest_first(problem: PackingProblem) -> list[int]:
    """The components, starting with the one that alone allows the fewest sets."""
    order: list[int] = np.argsort(
        problem.room.sum(axis=1) / problem.replicas, kind="stable"
    ).tolist()
    return order


def least_harm_first(problem: PackingProblem, component: int, others: Sequence[int]) -> IntArray:
    """The nodes with room for a component, starting where its pods cost `others` least."""
    room = problem.room
    usable = np.flatnonzero(room[component])
    if not others:
        return usable
    filled = problem.free - problem.needs[component] * room[component]
    harm, replicas = np.zeros(room.shape[1]), problem.replicas
    for other in others:
        total = max(float(room[other].sum()), 1)
        harm += (room[other] - problem.fits(other, filled)) * (replicas[other] / total**2)
    return usable[np.argsort(harm[usable] / room[component, usable], kind="stable")]


class _Filler:
    def __init__(self, problem: PackingProblem, order: Sequence[int], spread: bool) -> None:
        self._problem, self._order, self._spread = problem, order, spread
        self._nodes = [least_harm_first(problem, c, order[i + 1 :]) for i, c in enumerate(order)]

    def attempt(self, sets: int) -> tuple[IntArray, float]:
        """The placement, and by how many sets its tightest component could grow or falls short."""
        bins, slack = self._problem.start(), 0.0
        for component, nodes in zip(self._order, self._nodes, strict=True):
            replicas = self._problem.components[component].replicas
            room = (
                self._problem.room[component]
                if component == self._order[0]
                else bins.fits(component)
            )
            fits, wanted = room[nodes], sets * replicas
            total = int(fits.sum())
            slack = (total - wanted) / replicas
            if total < wanted:
                break
            counts = np.zeros(len(room), dtype=np.int64)
            counts[nodes] = self._share(fits, wanted, total)
            bins.place_many(component, counts)
        return bins.pods, slack

    def _share(self, fits: IntArray, wanted: int, total: int) -> IntArray:
        if not self._spread:
            return _first(fits, wanted)
        even = (fits * (wanted / total * (1 - 1e-12))).astype(np.int64)
        even += _first(np.minimum(fits - even, 1), wanted - int(even.sum()))
        return even + _first(fits - even, wanted - int(even.sum()))


def _first(fits: IntArray, wanted: int) -> IntArray:
    """Fill nodes in order until `wanted` pods are placed."""
    return np.maximum(fits - np.maximum(np.cumsum(fits) - wanted, 0), 0)


def pack_greedily(
    problem: PackingProblem, order: Sequence[int] | None = None, *, spread: bool = False
) -> Packing:
    """The most sets for which one greedy pass succeeds. Not for problems with constraints.

    :param spread: Fill all nodes in proportion, which suits components that complement each
        other, instead of filling the best nodes completely.
    """
    filler = _Filler(problem, order or scarcest_first(problem), spread)
    best = Packing(0, np.zeros(problem.eligible.shape, dtype=np.int64))
    too_many = problem.upper_bound + 1
    sets, tried = problem.upper_bound, []
    while best.count + 1 < too_many:
        pods, slack = filler.attempt(sets)
        if slack >= 0:
            best = Packing(sets, pods)
        else:
            too_many = sets
        tried.append((sets, slack))
        sets = min(max(_next_guess(tried, best.count, too_many), best.count + 1), too_many - 1)
    return best


def _next_guess(tried: list[tuple[int, float]], fits: int, too_many: int) -> int:
    """Slack falls almost linearly, so a secant finds its zero in few steps; else bisect."""
    last, slack = tried[-1]
    if len(tried) == 1:
        return int(last + max(slack, -last / 2))
    before, slack_before = tried[-2]
    if len(tried) <= 6 and slack != slack_before:
        guess = last - slack * (last - before) / (slack - slack_before)
        if fits <= guess <= too_many:
            return int(guess)
    return (fits + too_many) // 2
