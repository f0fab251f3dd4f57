"""One cluster's free room as a table, to try out quickly who would have to go."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from karmada_sched import Share, TrialNodes

Room = NDArray[np.float64]
"""By node and resource. It is negative where a node is overbooked."""


class Board:
    """It knows resources and node filters, but no rule between pods."""

    def __init__(self, view: TrialNodes) -> None:
        requests = [each.request.resources for each in view.components]
        requested = {name for each in requests for name in each}
        # Nodes count native resources and extended ones, and pass over any other name.
        self.resources = sorted(
            name for name in (*requested, "pods") if name in view.nodes.resources or "/" in name
        )
        self.size: Room = self._table(view.nodes.allocatable(name) for name in self.resources)
        self.free = self.size - self._table(view.nodes.requested(n) for n in self.resources)
        needs = np.array(
            [[each.get(name, name == "pods") for name in self.resources] for each in requests],
            float,
        )
        largest_first = np.argsort(-(needs / self.size.max(axis=0).clip(min=1)).sum(axis=1))
        self.kinds = [
            (needs[index], view.components[index].replicas, view.eligible[index])
            for index in largest_first.tolist()
        ]
        """For each kind of pod: its needs, how many there are, and its eligible nodes."""
        self._view = view
        self._freed: dict[Share, dict[int, list[int]]] = {}

    def freed_by(self, share: Share) -> dict[int, list[int]]:
        """What a share takes on each of its nodes."""
        if share not in self._freed:
            self._freed[share] = {
                row: [amounts.get(name, 0) for name in self.resources]
                for row, amounts in self._view.freed_by(share).items()
            }
        return self._freed[share]

    def without(self, shares: Iterable[Share]) -> Room:
        """The free room once these have gone."""
        parts = [each for share in shares for each in self.freed_by(share).items()]
        free = self.free.copy()
        if parts:
            np.add.at(free, [row for row, _ in parts], [amounts for _, amounts in parts])
        return free

    def fits(self, free: Room) -> bool:
        """Whether all the pods find a node, the largest first."""
        free = free.copy()
        for need, count, eligible in self.kinds:
            if take(free, need, count, eligible) < count:
                return False
        return True

    def is_large_enough(self) -> bool:
        """Whether each kind of pod, taken alone, would fit if all the nodes were empty."""
        return all(
            take(self.size.copy(), need, count, eligible) == count
            for need, count, eligible in self.kinds
        )

    def closeness(self) -> float:
        """How much of the room for the scarcest kind of pod is free already, from 0 to 1."""
        found: list[float] = []
        for need, count, eligible in self.kinds:
            most = np.floor(pods_held(self.size, need)) * eligible
            held = np.minimum(pods_held(self.free, need), most)
            whole = min(int(np.floor(held).sum()), count)
            begun = np.sort(held % 1)[::-1][: count - whole]
            found.append((whole + float(begun.sum())) / count)
        return min(found)

    def _table(self, columns: Iterable[NDArray[np.int64]]) -> Room:
        return np.array(list(columns), dtype=float).T.copy()


def pods_held(free: Room, need: Room) -> Room:
    """How many such pods each node has room for, fractions included."""
    used = need > 0
    held: Room = (free[:, used] / need[used]).min(axis=1, initial=2**31).clip(min=0)
    return held


def take(free: Room, need: Room, count: int, eligible: NDArray[np.bool_]) -> int:
    """Put up to `count` pods into `free`, and say how many that was."""
    room = np.floor(pods_held(free, need)) * eligible
    placed = np.clip(count - (np.cumsum(room) - room), 0, room)
    free -= placed[:, None] * need
    return int(placed.sum())
