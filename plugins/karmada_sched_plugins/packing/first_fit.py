"""First-fit: set after set, components in order, each poured into the first nodes with room."""

from collections.abc import Sequence

import numpy as np

from karmada_sched import BoolArray, Deadline, IntArray, Packing, PackingProblem
from karmada_sched_plugins.packing.pod_by_pod import place_sets


def pack_first_fit(problem: PackingProblem, deadline: Deadline) -> Packing:
    """Pack first-fit, in node order."""
    most = problem.upper_bound
    if problem.constraints:
        return place_sets(
            problem, problem.start(), lambda _, allowed: int(allowed.argmax()), most, deadline
        )
    return pour_first_fit(
        problem.free, problem.needs, problem.room > 0, problem.replicas, most, deadline
    )


class _Pourer:
    """Room only shrinks, so each component walks its nodes once and never turns back."""

    def __init__(self, free: IntArray, needs: IntArray, usable: BoolArray) -> None:
        self._free: list[list[int]] = free.T.tolist()
        self._needs: list[list[list[int]]] = needs.transpose(0, 2, 1).tolist()
        self._queues = [np.flatnonzero(row)[::-1].tolist() for row in usable]

    def need(self, component: int, node: int) -> list[int]:
        needs = self._needs[component]
        return needs[node if len(needs) > 1 else 0]

    def times(self, node: int, need: Sequence[int], most: int) -> int:
        for free, amount in zip(self._free[node], need, strict=True):
            if free < amount * most:
                most = free // amount
        return most

    def take(self, node: int, need: Sequence[int], times: int) -> None:
        self._free[node] = [
            free - amount * times for free, amount in zip(self._free[node], need, strict=True)
        ]

    def pour(self, component: int, pods: int) -> list[tuple[int, int, int]] | None:
        """Where the pods went, as (component, node, pods); ``None`` if not all of them fit."""
        queue, steps = self._queues[component], []
        while queue:
            need = self.need(component, queue[-1])
            if placed := self.times(queue[-1], need, pods):
                self.take(queue[-1], need, placed)
                steps.append((component, queue[-1], placed))
                if not (pods := pods - placed):
                    return steps
            queue.pop()
        return None

    def repeat(self, steps: list[tuple[int, int, int]], most: int) -> int:
        """Place the same set again as often as it fits on the same nodes."""
        totals: dict[int, list[int]] = {}
        for component, node, pods in steps:
            need = self.need(component, node)
            before = totals.get(node) or [0] * len(need)
            totals[node] = [
                total + amount * pods for total, amount in zip(before, need, strict=True)
            ]
        for node, total in totals.items():
            most = self.times(node, total, most)
        if most:
            for node, total in totals.items():
                self.take(node, total, most)
        return most


def pour_first_fit(
    free: IntArray,
    needs: IntArray,
    usable: BoolArray,
    replicas: Sequence[int],
    most: int,
    deadline: Deadline,
) -> Packing:
    """First-fit without constraints, on arrays shaped as in a `PackingProblem`."""
    pourer, pods = _Pourer(free, needs, usable), np.zeros(usable.shape, dtype=np.int64)
    count = 0
    while count < most:
        deadline.check()
        steps = []
        for component, wanted in enumerate(replicas):
            if (poured := pourer.pour(component, wanted)) is None:
                return Packing(count, pods)
            steps += poured
        sets = 1 + (pourer.repeat(steps, most - count - 1) if len(steps) == len(replicas) else 0)
        for component, node, placed in steps:
            pods[component, node] += placed * sets
        count += sets
    return Packing(count, pods)
