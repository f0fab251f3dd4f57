"""`Bins`: the room on nodes while pods are put on them.

Packers place whole components on thousands of nodes at once, which needs NumPy, or one pod at a
time, where plain Python is several times quicker. So a node that gets single pods has its room in
a list, and the arrays are brought up to date only when somebody reads them.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from karmada_sched.model.answers import Constraint
from karmada_sched.model.columns import BoolArray, IntArray
from karmada_sched.model.quantity import INT32_MAX
from karmada_sched.model.resources import PODS
from karmada_sched.model.workload import Component

_Needs = list[tuple[int, int]]
"""The dimensions that a pod uses, each with how much."""
_MOST_NODES_COUNTED_SINGLY = 32


class Bins:
    """The nodes during one packing attempt. The arrays are shaped as in a `PackingProblem`.

    :param dimensions: `PackingProblem.dimensions`, where that is known already.
    """

    def __init__(
        self,
        free: IntArray,
        needs: IntArray,
        eligible: BoolArray,
        constraints: Sequence[Constraint] = (),
        dimensions: Sequence[Sequence[int]] | None = None,
    ) -> None:
        self.needs, self.eligible, self.constraints = needs, eligible, constraints
        self.pods = np.zeros(eligible.shape, dtype=np.int64)
        """What has been placed, by component and node."""
        self.steps: list[tuple[int, int, int]] = []
        """The component, the node and the number of pods of each `place`, in order."""
        self._free, self._dimensions = free.copy(), dimensions or dimensions_used(needs)
        self._free_on: dict[int, list[int]] = {}
        """For some nodes, newer figures than `_free` has."""
        self._needs_on: dict[int, list[_Needs]] = {}
        self._are_nodes_alike = needs.shape[2] == 1
        self._changed: list[int] = []
        """The node of each pod that has come or gone."""
        self._room: dict[int, tuple[IntArray, int]] = {}
        """By component: its `room`, and how many of `_changed` that allows for."""

    @classmethod
    def of_resources(
        cls, free: Mapping[str, IntArray], components: Sequence[Component], eligible: BoolArray
    ) -> Bins:
        """Bins that count only the resources of `free`, which has a column for each."""
        sizes = [{**each.request.resources, PODS: 1} for each in components]
        needs = np.array([[size.get(name, 0) for name in free] for size in sizes], dtype=np.int64)
        columns = np.array(list(free.values()), dtype=np.int64)
        return cls(columns.reshape(len(free), eligible.shape[1]), needs[:, :, None], eligible)

    @property
    def free(self) -> IntArray:
        """What is left just now, by dimension and node."""
        while self._free_on:
            node, free = self._free_on.popitem()
            self._free[:, node] = free
        return self._free

    def fits(self, component: int) -> IntArray:
        """How many more pods of a component each node has room for, constraints aside."""
        needs, dimensions = self.needs[component], self._dimensions[component]
        return pods_that_fit(self.free, needs, dimensions, self.eligible[component])

    def fits_on(self, component: int, node: int) -> int:
        """`fits` for one node."""
        if not self.eligible[component, node]:
            return 0
        free, most = self._free_on.get(node) or self._lift(node), INT32_MAX
        for dimension, need in self._needs(node)[component]:
            if free[dimension] < need * most:
                most = free[dimension] // need
        return most

    def room(self, component: int) -> IntArray:
        """`fits`, but quick to ask for after each pod. The array is reused, so do not change it."""
        room, seen = self._room.get(component, (None, 0))
        if room is None or len(self._changed) - seen > _MOST_NODES_COUNTED_SINGLY:
            room = self.fits(component)
        else:
            for node in self._changed[seen:]:
                room[node] = self.fits_on(component, node)
        self._room[component] = room, len(self._changed)
        return room

    def allowed(self, component: int) -> BoolArray:
        """The nodes that can take one more pod of a component, constraints included."""
        mask = self.room(component) > 0
        for constraint in self.constraints:
            mask &= constraint.allowed(component)
        return mask

    def place(self, component: int, node: int, number: int = 1) -> None:
        """Put pods on a node that has room for them. Under constraints, one at a time."""
        if number != 1:
            self._refuse_constraints()
        self.steps.append((component, node, number))
        self._use(component, node, number)
        for constraint in self.constraints:
            constraint.place(component, node)

    def checkpoint(self) -> int:
        """The present point in `steps`, for `rollback` and `repeat`."""
        return len(self.steps)

    def rollback(self, checkpoint: int) -> None:
        """Take back each `place` since a checkpoint.

        A `Constraint` cannot take a pod back, and goes on counting it. So if you then place more,
        check your `steps` at the end on fresh bins.
        """
        while len(self.steps) > checkpoint:
            component, node, number = self.steps.pop()
            self._use(component, node, -number)

    def repeat(self, checkpoint: int, most: int) -> int:
        """Make the steps since a checkpoint again, as often as they fit. Gives how often."""
        steps = self.steps[checkpoint:]
        totals: dict[tuple[int, int], int] = {}
        for component, node, number in steps:
            for dimension, need in self._needs(node)[component]:
                totals[node, dimension] = totals.get((node, dimension), 0) + need * number
        for (node, dimension), total in totals.items():
            most = min(most, (self._free_on.get(node) or self._lift(node))[dimension] // total)
        for component, node, number in steps if most else ():
            self.place(component, node, number * most)
        return most

    def place_many(self, component: int, counts: IntArray) -> None:
        """Put up to `fits` pods on each node at once, for good. Not under constraints."""
        self._refuse_constraints()
        free = self.free
        for dimension in self._dimensions[component]:
            free[dimension] -= self.needs[component, dimension] * counts
        self.pods[component] += counts
        self._room.clear()

    def fill(self, component: int, most: int) -> int:
        """`place_many` on the first nodes with room, up to `most` pods. Gives how many that was."""
        room = np.maximum(self.fits(component), 0)
        counts = np.maximum(np.minimum(room, most - room.cumsum() + room), 0)
        self.place_many(component, counts)
        return int(counts.sum())

    def _use(self, component: int, node: int, number: int) -> None:
        free = self._free_on.get(node) or self._lift(node)
        for dimension, need in self._needs(node)[component]:
            free[dimension] -= need * number
        self.pods[component, node] += number
        self._changed.append(node)

    def _lift(self, node: int) -> list[int]:
        free: list[int] = self._free[:, node].tolist()
        self._free_on[node] = free
        return free

    def _needs(self, node: int) -> list[_Needs]:
        column = 0 if self._are_nodes_alike else node
        if (needs := self._needs_on.get(column)) is None:
            rows = self.needs[:, :, column].tolist()
            needs = self._needs_on[column] = [[e for e in enumerate(row) if e[1]] for row in rows]
        return needs

    def _refuse_constraints(self) -> None:
        if self.constraints:
            raise ValueError("with constraints, pods must be placed one at a time")


def dimensions_used(needs: IntArray) -> list[list[int]]:
    """For each component, the dimensions that it needs some of."""
    most = needs.max(axis=2, initial=0).tolist()
    return [[dimension for dimension, need in enumerate(each) if need] for each in most]


def pods_that_fit(
    free: IntArray, needs: IntArray, dimensions: Sequence[int], eligible: BoolArray
) -> IntArray:
    """How many pods of one component each node takes, by its `needs` in these dimensions."""
    counts: IntArray = eligible.astype(np.int64)
    counts *= INT32_MAX
    # NumPy divides by a scalar several times faster than by an array.
    alike = needs.shape[1] == 1
    divisors = needs[:, 0].tolist() if alike else needs
    for dimension in dimensions:
        need, left = divisors[dimension], free[dimension]
        np.minimum(counts, left if alike and need == 1 else left // need, out=counts)
    return counts
