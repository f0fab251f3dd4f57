"""Other selections to try when Karmada's would break a spread constraint."""

import itertools
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from karmada_sched import Binding, Candidates, IntArray, Rejection
from karmada_sched_plugins.spread.bounds import Broken, Tally
from karmada_sched_plugins.spread.by_group import select_by_group

_MOST_SEARCH_STEPS = 5_000
_MOST_SEARCH_RESULTS = 30


def other_selections(
    binding: Binding, usable: Candidates, selected: Candidates, broken: Broken
) -> Iterator[Sequence[int]]:
    """Rows of `usable`, starting with the choices that are closest to Karmada's."""
    for constraint, _ in broken:
        if constraint.field not in ("cluster", "region"):
            rows = select_by_group(binding, usable, constraint)
            if not isinstance(rows, Rejection):
                yield Tally(binding, usable).fill(rows)
    same = [row for name in selected.names if (row := usable.clusters.row_of(name)) is not None]
    yield same
    for order in (list(range(len(usable))), np.argsort(-usable.room, kind="stable").tolist()):
        for core in itertools.islice(_cores(binding, usable, order), _MOST_SEARCH_RESULTS):
            yield Tally(binding, usable, core).fill(order)


def _cores(binding: Binding, usable: Candidates, order: list[int]) -> Iterator[list[int]]:
    """Sets of clusters that just meet every lower bound, by a bounded depth-first search.

    Clusters that are in the same groups are interchangeable, so each level tries one of them.
    """
    others = [each for each in binding.placement.spread if each.field != "cluster"]
    kinds = [tuple(each.groups_of(cluster) for each in others) for cluster in usable.clusters]
    tally = Tally(binding, usable)
    levels: list[tuple[Iterator[int], set[object]]] = [(iter(range(len(order))), set())]
    for _ in range(_MOST_SEARCH_STEPS):
        positions, tried = levels[-1]
        position = next((each for each in positions if kinds[order[each]] not in tried), None)
        if position is None:
            if len(levels) == 1:
                return
            levels.pop()
            tally = Tally(binding, usable, tally.rows[:-1])
            continue
        row = order[position]
        tried.add(kinds[row])
        if not tally.gain(row) or not tally.admits(row):
            continue
        tally.add(row)
        if tally.broken():
            levels.append((iter(range(position + 1, len(order))), set()))
        else:
            yield tally.rows
            tally = Tally(binding, usable, tally.rows[:-1])


def with_minimum(binding: Binding, selected: Candidates, shares: Mapping[str, int]) -> IntArray:
    """One replica on each of a few clusters that together meet the lower bounds."""
    tally = Tally(binding, selected)
    left: list[int] = np.argsort(-selected.clusters.spread(shares), kind="stable").tolist()
    while left and tally.broken():
        row = max(left, key=tally.gain)
        left.remove(row)
        tally.add(row)
    minimum = np.zeros(len(selected), dtype=np.int64)
    minimum[tally.rows] = 1
    return minimum
