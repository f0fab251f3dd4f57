"""Things that fall due."""

from __future__ import annotations

import heapq
import itertools
import math
from collections.abc import Hashable, Iterator
from typing import Generic, TypeVar

_Key = TypeVar("_Key", bound=Hashable)


class Timers(Generic[_Key]):
    """At most one time for each key."""

    def __init__(self) -> None:
        self._live: dict[_Key, tuple[float, int]] = {}
        """Each key's time, and the serial number of that entry."""
        self._keys: dict[int, _Key] = {}
        self._heap: list[tuple[float, int]] = []
        """Entries that were cancelled or replaced stay until they reach the top."""
        self._serials = itertools.count()

    def __len__(self) -> int:
        return len(self._live)

    def __contains__(self, key: _Key) -> bool:
        return key in self._live

    def set(self, key: _Key, due: float) -> None:
        """Set a key's time, in place of any that it had."""
        if due == math.inf:
            self.cancel(key)
        elif key not in self._live or self._live[key][0] != due:
            self.cancel(key)
            self._live[key] = entry = (due, next(self._serials))
            self._keys[entry[1]] = key
            heapq.heappush(self._heap, entry)

    def cancel(self, key: _Key) -> None:
        """Take away a key's time, if it has one."""
        if entry := self._live.pop(key, None):
            del self._keys[entry[1]]

    def items(self) -> Iterator[tuple[_Key, float]]:
        """Each key with its time, in no order."""
        return ((key, due) for key, (due, _) in self._live.items())

    @property
    def next_due(self) -> float:
        """The earliest time; infinite if there is none."""
        while self._heap and self._heap[0][1] not in self._keys:
            heapq.heappop(self._heap)
        return self._heap[0][0] if self._heap else math.inf

    def pop_due(self, now: float) -> Iterator[_Key]:
        """The keys whose time has come, earliest first."""
        while self.next_due <= now:
            key = self._keys.pop(heapq.heappop(self._heap)[1])
            del self._live[key]
            yield key
