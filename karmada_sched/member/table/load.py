"""What runs on one node."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import attrs

from karmada_sched.model.fields import EMPTY
from karmada_sched.model.pod import Pod

_Entry = TypeVar("_Entry")


@attrs.frozen(eq=False)
class Load:
    """The pods on one node, and their totals."""

    bound: tuple[Pod, ...] = ()
    reserved: tuple[tuple[Pod, int], ...] = ()
    """Each with how many there are of it, which can be a billion."""
    requested: Mapping[str, int] = attrs.field(factory=dict)
    unrequested: Mapping[str, int] = attrs.field(factory=dict)
    set_aside: Mapping[str, int] = EMPTY
    """The part of `requested` that is for reserved pods."""

    @property
    def pods(self) -> Sequence[Pod]:
        """All of them, one by one."""
        return _Repeated(list(self.counted())) if self.reserved else self.bound

    def counted(self) -> Iterator[tuple[Pod, int]]:
        """All of them, each with how many there are of it."""
        return itertools.chain(zip(self.bound, itertools.repeat(1)), self.reserved)

    def changes_to(self, other: Load) -> tuple[list[tuple[Pod, int]], list[tuple[Pod, int]]]:
        """The pods that only this load has, and those that only the other has, as in `counted`."""
        gone, come = _differences(self.reserved, other.reserved)
        if self.bound is not other.bound:
            left, joined = _differences(self.bound, other.bound)
            gone += ((pod, 1) for pod in left)
            come += ((pod, 1) for pod in joined)
        return gone, come

    def plus(self, pods: Iterable[Pod]) -> Load:
        """This load with more bound pods."""
        more = tuple(pods)
        return Load(
            self.bound + more,
            self.reserved,
            _sum(self.requested, ((pod.resources, 1) for pod in more)),
            _sum(self.unrequested, ((pod.unrequested, 1) for pod in more)),
            self.set_aside,
        )

    def without(self, pods: Iterable[Pod]) -> tuple[Load, list[Pod]]:
        """This load less some bound pods, and those of them that it had."""
        leaving = set(map(id, pods))
        gone = [pod for pod in self.bound if id(pod) in leaving]
        rest = Load(
            tuple(pod for pod in self.bound if id(pod) not in leaving),
            self.reserved,
            _sum(self.requested, ((pod.resources, -1) for pod in gone)),
            _sum(self.unrequested, ((pod.unrequested, -1) for pod in gone)),
            self.set_aside,
        )
        return rest, gone

    def plus_reserved(self, pods: Sequence[tuple[Pod, int]]) -> Load:
        """This load with more reserved pods."""
        resources = [(pod.resources, count) for pod, count in pods]
        unrequested = [(pod.unrequested, count) for pod, count in pods if pod.unrequested]
        return Load(
            self.bound,
            (*self.reserved, *pods),
            _sum(self.requested, resources),
            _sum(self.unrequested, unrequested) if unrequested else self.unrequested,
            _sum(self.set_aside, resources),
        )


def _differences(old: Sequence[_Entry], new: Sequence[_Entry]) -> tuple[list[_Entry], list[_Entry]]:
    """What lies between the start and the end that both have in common."""
    if old is new:
        return [], []
    start = _in_common(old, new)
    old, new = old[start:], new[start:]
    end = _in_common(reversed(old), reversed(new))
    return list(old[: len(old) - end]), list(new[: len(new) - end])


def _in_common(old: Iterable[object], new: Iterable[object]) -> int:
    return sum(itertools.takewhile(bool, map(operator.is_, old, new)))


def _sum(start: Mapping[str, int], more: Iterable[tuple[Mapping[str, int], int]]) -> dict[str, int]:
    total = dict(start)
    for amounts, times in more:
        for name, value in amounts.items():
            total[name] = total.get(name, 0) + value * times
    return total


class _Repeated(Sequence[Pod]):
    def __init__(self, counted: list[tuple[Pod, int]]) -> None:
        self._counted = counted

    def __len__(self) -> int:
        return sum(count for _, count in self._counted)

    def __iter__(self) -> Iterator[Pod]:
        return itertools.chain.from_iterable(itertools.starmap(itertools.repeat, self._counted))

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        return next(itertools.islice(self, range(len(self))[index], None))
