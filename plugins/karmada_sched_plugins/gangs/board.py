"""Puts gangs into domains, one after another.

A gang is tried in one domain after another, and a failed try is taken back. The domain with the
least room goes first, as in Kueue, which keeps the large ones for large gangs. Room only shrinks,
so a domain that has failed a gang is not tried for it again.

A `Constraint` cannot take a pod back, and goes on believing in the pods of failed tries. So
whoever uses the board checks its moves afresh at the end, with `valid_moves`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from karmada_sched import Deadline, IntArray, PackingProblem
from karmada_sched_plugins.counts import NO_LIMIT
from karmada_sched_plugins.gangs.domains import NOWHERE
from karmada_sched_plugins.gangs.rules import Gang, Level, Pods


class Move(NamedTuple):
    """Pods of one component that go to one node."""

    component: int
    node: int
    number: int


class Area(NamedTuple):
    """The nodes of a domain, or of several nested ones."""

    path: tuple[int, ...]
    rows: IntArray


class Board:
    """The nodes while gangs are put on them."""

    def __init__(
        self, problem: PackingProblem, domains: Callable[[Level], IntArray], deadline: Deadline
    ) -> None:
        self.moves: list[Move] = []
        self.everywhere = Area((), np.flatnonzero(problem.room.any(axis=0)))
        self._problem, self._domains, self._deadline = problem, domains, deadline
        self._free = problem.free.T.tolist()
        self._room = problem.room.copy()
        self._constraints = problem.constraints() if problem.constraints else ()
        self._untried: dict[tuple[Gang, tuple[int, ...]], list[Area]] = {}
        self._owned: set[tuple[Level, int]] = set()
        self._needs = problem.needs.transpose(2, 0, 1).tolist()

    def place(self, members: Sequence[Gang | Pods], area: Area) -> bool:
        """Put all of them in the area, or else none."""
        before = len(self.moves)
        for member in members:
            if isinstance(member, Pods):
                fits = self.fill(member, area) == member.number
            else:
                fits = all(self._place_gang(member, area) for _ in range(member.copies))
            if not fits:
                self.take_back(before)
                return False
        return True

    def fill(self, pods: Pods, area: Area) -> int:
        """Place as many of them as fit, on the emptiest nodes first."""
        component, left = pods
        while left and len(area.rows):
            self._deadline.check()
            room = self._room[component].take(area.rows)
            for constraint in self._constraints:
                room *= constraint.allowed(component).take(area.rows)
            best = room.argmax()
            if not (number := min(int(room[best]), 1 if self._constraints else left)):
                break
            self.moves.append(move := Move(component, int(area.rows[best]), number))
            self._use(move, 1)
            for constraint in self._constraints:
                constraint.place(component, move.node)
            left -= number
        return pods.number - left

    def take_back(self, keep: int) -> None:
        """Undo all but the first `keep` moves."""
        while len(self.moves) > keep:
            self._use(self.moves.pop(), -1)

    def areas(self, level: Level, pods: dict[int, int], within: Area) -> list[Area]:
        """The domains that may have room for these pods, the one with the most room first."""
        codes = self._domains(level)[within.rows]
        rows, codes = within.rows[codes != NOWHERE], codes[codes != NOWHERE]
        order = np.argsort(codes, kind="stable")
        rows = rows[order]
        found, starts = np.unique(codes[order], return_index=True)
        ends = [*starts[1:].tolist(), len(rows)]
        if not len(rows):
            return []
        times = np.min(
            [np.add.reduceat(self._room[c, rows], starts) / n for c, n in pods.items()], axis=0
        )
        return [
            Area((*within.path, int(found[i])), rows[starts[i] : ends[i]])
            for i in np.argsort(times, kind="stable")[::-1].tolist()
            if times[i] >= 1
        ]

    def room(self, component: int, area: Area) -> int:
        """How many pods of a component the area takes, constraints aside."""
        return int(self._room[component].take(area.rows).sum())

    def _place_gang(self, gang: Gang, within: Area) -> bool:
        if (level := gang.level) is None:
            return self.place(gang.members, within)
        key = gang, within.path
        if key in self._untried and self._try(gang, level, self._untried[key]):
            return True
        # Under a topology spread, a domain that failed can open again.
        if key in self._untried and not self._constraints:
            return False
        self._untried[key] = self.areas(level, gang.pods(), within)
        return self._try(gang, level, self._untried[key])

    def _try(self, gang: Gang, level: Level, untried: list[Area]) -> bool:
        while untried:
            domain = level, untried[-1].path[-1]
            if domain not in self._owned and self.place(gang.members, untried[-1]):
                if level.exclusive_among:
                    self._owned.add(domain)
                return True
            untried.pop()
        return False

    def _use(self, move: Move, sign: int) -> None:
        """Plain Python, which for one node is several times quicker than NumPy."""
        free, problem = self._free[move.node], self._problem
        needs = self._needs[move.node if len(self._needs) > 1 else 0]
        for dimension in problem.dimensions[move.component]:
            free[dimension] -= sign * move.number * needs[move.component][dimension]
        for component, dimensions in enumerate(problem.dimensions):
            if dimensions and problem.eligible[component, move.node]:
                fits = min([free[each] // needs[component][each] for each in dimensions])
                self._room[component, move.node] = min(fits, NO_LIMIT)


def valid_moves(problem: PackingProblem, moves: Sequence[Move], deadline: Deadline) -> int:
    """How many of the moves, from the first on, the constraints really allow."""
    constraints = problem.constraints() if problem.constraints else ()
    for index, move in enumerate(moves if constraints else ()):
        deadline.check()
        if not all(each.allowed(move.component)[move.node] for each in constraints):
            return index
        for each in constraints:
            each.place(move.component, move.node)
    return len(moves)


def as_pods(problem: PackingProblem, moves: Sequence[Move]) -> IntArray:
    """The pods of some moves, by component and node."""
    pods = np.zeros(problem.eligible.shape, dtype=np.int64)
    if moves:
        components, nodes, numbers = zip(*moves, strict=True)
        np.add.at(pods, (components, nodes), numbers)
    return pods
