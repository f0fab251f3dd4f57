"""`Cohorts`: the bindings that wait, grouped by what they lack.

Each pod that ends may help thousands, of which one then takes the room. To wake and dismiss them
all each time would take the square of their number. So a cohort is judged as one, by the bounds of
its smallest pods, and while those leave hope it is woken in a `Relay`, one member after another.
"""

from __future__ import annotations

import bisect
import heapq
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import NamedTuple

from karmada_sched.engine.scheduling.bounds import Bounds
from karmada_sched.engine.state.record import Record
from karmada_sched.engine.waits import Topic, Wait
from karmada_sched.pipeline.obstacle import Cause, PodSize, Shortage

_LEADING_BITS = 3
"""Requests that agree in so many are alike. They differ by a quarter at most."""


class Lack:
    """One shortage of a whole cohort, and the clusters where more may fit than when it arose."""

    def __init__(self, shortage: Shortage) -> None:
        self._shortage, self._pods = shortage, shortage.pods
        self._in_doubt = dict.fromkeys(shortage.clusters)

    def take_in(self, shortage: Shortage) -> None:
        """That of another member, whose pods may be a little smaller."""
        pairs = zip(self._pods, shortage.pods, strict=True)
        least = [(tuple(map(min, ours, theirs)), count) for (ours, count), (theirs, _) in pairs]
        if least != self._pods:
            self._pods = least
            self.doubt_all()

    def doubt(self, clusters: Iterable[str]) -> None:
        """These may have gained room."""
        self._in_doubt.update(dict.fromkeys(filter(self._shortage.count_on.__contains__, clusters)))

    def doubt_all(self) -> None:
        """Any may have."""
        self._in_doubt = dict.fromkeys(self._shortage.clusters)

    def gain_on(self, cluster: str, bounds: Bounds) -> float:
        """No more units than this fit there, beyond those that did."""
        before = self._shortage.count_on.get(cluster)
        return 0 if before is None else bounds.most_units(cluster, self._pods) - before

    def may_be_made_up(self, bounds_on: Callable[[str], Bounds]) -> bool:
        """Whether the bounds of the clusters add up to enough."""
        shortage, gains = self._shortage, list[float]()
        for cluster in list(self._in_doubt):
            if (gain := self.gain_on(cluster, bounds_on(cluster))) <= 0:
                del self._in_doubt[cluster]
                continue
            gains = heapq.nlargest(shortage.most_clusters or len(gains) + 1, [*gains, gain])
            if sum(gains) >= shortage.lacking:
                return True
        return shortage.lacking <= 0


class Cohort:
    """Bindings of one queue and priority, that lack as many pods of about the same size."""

    def __init__(self, first: Record, wait: Wait) -> None:
        self.key = _key(first, wait)
        self.scheduler_name, self.priority = first.binding.scheduler_name, first.binding.priority
        self.rank, self.has_claims = first.turn.rank, first.claim is not None
        self.is_bounded = not first.sized.workload.variants  # bounds know only one size of a pod
        self.stands_back = wait.obstacle.cause is Cause.PRIORITY
        self.members: list[Record] = []
        """By arrival."""
        self.woken: dict[Record, None] = {}
        self.lacks = [Lack(each) for each in wait.obstacle.shortages]
        self.lacks_after_evictions = [Lack(each) for each in wait.obstacle.shortages]
        """The same, for a world without the lower priorities."""
        self.looked_at = wait.looked_at
        """How many gains of room its lacks have been told of."""

    def after(self, arrival: int) -> Iterator[Record]:
        """The members that have come later."""
        start = bisect.bisect_right(self.members, arrival, key=_arrival)
        return (self.members[index] for index in range(start, len(self.members)))


class Relay(NamedTuple):
    """News on its way through a cohort, whose members take turns as if all were woken at once."""

    cohort: Cohort
    topic: Topic
    wave: int
    """As for a `Ticket`."""
    reached: int = -1
    """The arrival of the last member that it has woken."""


class Cohorts:
    """An index of the records that have a `Wait`."""

    def __init__(self) -> None:
        self.of: dict[Record, Cohort] = {}
        self._by_key: dict[Hashable, Cohort] = {}

    def __iter__(self) -> Iterator[Cohort]:
        return iter(self._by_key.values())

    def add(self, record: Record, wait: Wait) -> None:
        """It has failed."""
        if (cohort := self._by_key.get(_key(record, wait))) is None:
            cohort = Cohort(record, wait)
            self._by_key[cohort.key] = cohort
        for lacks in (cohort.lacks, cohort.lacks_after_evictions):
            for lack, shortage in zip(lacks, wait.obstacle.shortages, strict=True):
                lack.take_in(shortage)
        bisect.insort(cohort.members, record, key=_arrival)
        self.of[record] = cohort

    def remove(self, record: Record) -> None:
        """Its wait is over."""
        cohort = self.of.pop(record)
        del cohort.members[bisect.bisect_left(cohort.members, _arrival(record), key=_arrival)]
        if not cohort.members:
            del self._by_key[cohort.key]


def _arrival(record: Record) -> int:
    return record.turn.arrival


def _key(record: Record, wait: Wait) -> Hashable:
    binding, turn = record.binding, record.turn
    return (
        (binding.scheduler_name, binding.priority, turn.rank, turn.queue),
        (record.claim is not None, bool(record.sized.workload.variants)),
        wait.obstacle.cause is Cause.PRIORITY,
        *map(_roughly, wait.obstacle.shortages),
    )


def _roughly(shortage: Shortage) -> Hashable:
    pods = tuple((_rounded(size), count) for size, count in shortage.pods)
    counts = shortage.counts.tobytes()
    return pods, shortage.clusters, counts, shortage.lacking, shortage.most_clusters


def _rounded(size: PodSize) -> PodSize:
    shifts = (max(need.bit_length() - _LEADING_BITS, 0) for _, need in size)
    return tuple((name, need >> by << by) for (name, need), by in zip(size, shifts, strict=True))
