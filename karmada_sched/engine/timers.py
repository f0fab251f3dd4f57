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
        self._heap: list[tuple[float, int, _Key]] = []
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
            self._live[key] = entry = (due, next(self._serials))
            heapq.heappush(self._heap, (*entry, key))

    def cancel(self, key: _Key) -> None:
        """Take away a key's time, if it has one."""
        self._live.pop(key, None)

    @property
    def next_due(self) -> float:
        """The earliest time; infinite if there is none."""
        while self._heap and self._live.get(self._heap[0][2]) != self._heap[0][:2]:
            heapq.heappop(self._heap)
        return self._heap[0][0] if self._heap else math.inf

    def pop_due(self, now: float) -> Iterator[_Key]:
        """The keys whose time has come, earliest first."""
        while self.next_due <= now:
            key = heapq.heappop(self._heap)[2]
            del self._live[key]
            yield key
