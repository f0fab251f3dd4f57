"""The best packing that a bounded search finds.

To find the very best is bin packing, which is too slow in general. So quick packings go first, and
one that reaches the upper bound ends the search. Otherwise a small member is solved exactly, and a
middling one a few nodes at a time. The search is bounded by work and its choices have a fixed seed,
so that the same question gets the same answer.
"""

import itertools
from collections.abc import Iterator

import attrs
import numpy as np

from karmada_sched import BoolArray, Deadline, IntArray, Packing, PackingProblem
from karmada_sched_plugins.packing.exact import Budget, repack
from karmada_sched_plugins.packing.first_fit import pack_first_fit
from karmada_sched_plugins.packing.greedy import least_harm_first, pack_greedily, scarcest_first
from karmada_sched_plugins.packing.pod_by_pod import place_sets

_WORK = 150_000_000  # table cells: a tenth of a second or two
_ORDERS_TRIED = 6
_MOST_NODES_SOLVED_EXACTLY = 200
_MOST_NODES_REPACKED = 400
_NODES_PER_ROUND = 10
_ROUNDS_WITHOUT_GAIN = 12


def pack_tightly(problem: PackingProblem, deadline: Deadline) -> Packing:
    """Take the best of several quick packings, then improve it if the member is small enough."""
    best = Packing(0, np.zeros(problem.eligible.shape, dtype=np.int64))
    for packing in _quick_packings(problem, deadline):
        if packing.count > best.count:
            best = packing
        if best.count == problem.upper_bound:
            return best
        deadline.check()
    if problem.constraints:
        return best
    nodes, budget = _nodes_that_matter(problem, best), Budget(_WORK)
    if len(nodes) <= _MOST_NODES_SOLVED_EXACTLY:
        if optimum := repack(
            problem, best, nodes, problem.upper_bound - best.count, budget, deadline
        ):
            return attrs.evolve(optimum, upper_bound=optimum.count)
        while better := repack(problem, best, nodes, 1, budget, deadline):
            if better.count in (best.count, problem.upper_bound):
                return attrs.evolve(better, upper_bound=better.count)
            best = better
    if len(nodes) <= _MOST_NODES_REPACKED:
        best = _repack_in_rounds(problem, best, nodes, budget, deadline)
    return best


def _quick_packings(problem: PackingProblem, deadline: Deadline) -> Iterator[Packing]:
    order = scarcest_first(problem)
    if problem.constraints:
        yield _pack_under_constraints(problem, order, deadline)
    else:
        yield pack_greedily(problem, order)
        yield pack_greedily(problem, order, spread=True)
        for other in itertools.islice(itertools.permutations(order), 1, _ORDERS_TRIED):
            yield pack_greedily(problem, other)
    yield pack_first_fit(problem, deadline)


def _pack_under_constraints(
    problem: PackingProblem, order: list[int], deadline: Deadline
) -> Packing:
    preferred = {c: least_harm_first(problem, c, [o for o in order if o != c]) for c in order}

    def choose(component: int, allowed: BoolArray) -> int:
        return int(preferred[component][allowed[preferred[component]].argmax()])

    return place_sets(problem, problem.start(), choose, problem.upper_bound, deadline, order)


def _nodes_that_matter(problem: PackingProblem, packing: Packing) -> IntArray:
    """With as many nodes for each component as there are pods, more nodes cannot help."""
    pods = problem.upper_bound * sum(problem.replicas)
    keep = packing.pods.sum(axis=0) > 0
    for room in problem.room:
        keep[np.flatnonzero(room)[:pods]] = True
    return np.flatnonzero(keep)


def _repack_in_rounds(
    problem: PackingProblem, best: Packing, nodes: IntArray, budget: Budget, deadline: Deadline
) -> Packing:
    """Repack a few nodes at a time, preferring those with the most left over."""
    random = np.random.default_rng(0)
    scale = np.maximum(problem.free[:, nodes].mean(axis=1, keepdims=True), 1)
    size, idle_rounds = min(_NODES_PER_ROUND, len(nodes)), 0
    while idle_rounds < _ROUNDS_WITHOUT_GAIN and best.count < problem.upper_bound and size > 1:
        left = problem.free - (problem.needs * best.pods[:, None, :]).sum(axis=0)
        weight = (left[:, nodes] / scale).prod(axis=0) + 1e-9
        chosen = random.choice(nodes, size, replace=False, p=weight / weight.sum())
        better = repack(
            problem, best, chosen, min(problem.upper_bound - best.count, 2), budget, deadline
        )
        if better is None:
            size -= 2
        else:
            idle_rounds = 0 if better.count > best.count else idle_rounds + 1
            best = better
    return best
