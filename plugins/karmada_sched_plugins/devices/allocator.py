"""Finds devices for one pod's claims on one node.

The count depends on which devices each pod gets, so this finds the allocation that kube-scheduler
finds: requests in order, each with the first devices that leave the later ones a way.

A set of devices is an integer, with one bit for each device that the node reaches. No names or
values are left at this level. So nodes that are built alike pose the very same puzzle, and each
is solved once.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import NamedTuple

import attrs

from karmada_sched_plugins.counts import NO_LIMIT

MOST_DEVICES = 32
"""Of one claim."""
_MOST_STEPS = 20_000


class Choice(NamedTuple):
    """One way to meet a request."""

    usable: int
    number: int
    is_admin: bool = False
    ties: tuple[int, ...] = ()


class Partition(NamedTuple):
    """The devices that have an attribute, by its value."""

    groups: tuple[int, ...]
    same: bool
    """Whether the devices must come from one group, or else each from another."""


@attrs.frozen(eq=False)
class Puzzle:
    """One claim on one node. Make it with `puzzle`."""

    requests: tuple[tuple[Choice, ...], ...]
    ties: tuple[Partition, ...]
    usable: int
    """The devices that it might take."""


@functools.lru_cache(maxsize=8192)
def puzzle(requests: tuple[tuple[Choice, ...], ...], ties: tuple[Partition, ...] = ()) -> Puzzle:
    """The one object for these rules, which is quick to look answers up by."""
    usable = 0
    for choices in requests:
        for choice in choices:
            usable |= choice.usable
    return Puzzle(requests, ties, usable)


class Allocation(NamedTuple):
    """The outcome of a search."""

    devices: tuple[int, ...] | None
    """For each claim; ``None`` if there is no way."""
    occupied: int = 0
    """Those of them that later pods cannot have."""
    gave_up: bool = False


class _State(NamedTuple):
    earlier: tuple[int, ...]
    """The devices of the claims that are met."""
    own: int
    """Those of the claim in hand."""
    busy: int
    occupied: int
    allowed: tuple[int, ...]
    """What each tie of the claim in hand still allows."""


class _TooLongError(Exception):
    pass


class _Search:
    def __init__(self, puzzles: tuple[Puzzle, ...]) -> None:
        self._puzzles, self._steps = puzzles, 0
        self._traits = {
            *(choice.usable for each in puzzles for choices in each.requests for choice in choices),
            *(group for each in puzzles for tie in each.ties for group in tie.groups),
        }

    def from_claim(self, earlier: tuple[int, ...], busy: int, occupied: int) -> Allocation | None:
        if len(earlier) == len(self._puzzles):
            return Allocation(earlier, occupied)
        allowed = tuple(sum(tie.groups) for tie in self._puzzles[len(earlier)].ties)
        return self._from_request(0, _State(earlier, 0, busy, occupied, allowed))

    def _from_request(self, index: int, state: _State) -> Allocation | None:
        requests = self._puzzles[len(state.earlier)].requests
        if index == len(requests):
            return self.from_claim((*state.earlier, state.own), state.busy, state.occupied)
        for choice in requests[index]:
            if state.own.bit_count() + choice.number <= MOST_DEVICES:
                for after in self._picks(choice, choice.usable, choice.number, state):
                    if found := self._from_request(index + 1, after):
                        return found
        return None

    def _picks(self, choice: Choice, among: int, count: int, state: _State) -> Iterator[_State]:
        """The ways to take `count` more devices, earliest first."""
        if not count:
            yield state
            return
        among &= ~(state.own if choice.is_admin else state.busy)
        for tie in choice.ties:
            among &= state.allowed[tie]
        untried = among
        while untried and among.bit_count() >= count:
            self._steps += 1
            if self._steps > _MOST_STEPS:
                raise _TooLongError
            device = untried & -untried
            among &= -(device << 1)
            yield from self._picks(choice, among, count - 1, self._taking(device, choice, state))
            # A device that no rule tells from this one would fail in the same way.
            untried &= ~self._alike(device, state)

    def _taking(self, device: int, choice: Choice, state: _State) -> _State:
        allowed = list(state.allowed)
        for index in choice.ties:
            tie = self._puzzles[len(state.earlier)].ties[index]
            group = next(each for each in tie.groups if each & device)
            allowed[index] &= group if tie.same else ~group
        occupied = state.occupied if choice.is_admin else state.occupied | device
        own, busy = state.own | device, state.busy | device
        return _State(state.earlier, own, busy, occupied, tuple(allowed))

    def _alike(self, device: int, state: _State) -> int:
        alike = -1
        for trait in (*self._traits, state.busy, state.own):
            alike &= trait if trait & device else ~trait
        return alike


@functools.lru_cache(maxsize=65536)
def allocate(puzzles: tuple[Puzzle, ...], taken: int) -> Allocation:
    """Devices for all of one pod's claims, beside those that are `taken`."""
    try:
        return _Search(puzzles).from_claim((), taken, 0) or Allocation(None)
    except _TooLongError:
        return Allocation(None, gave_up=True)


class Room(NamedTuple):
    """How many pods fit one after another."""

    pods: int
    gave_up: bool


@functools.lru_cache(maxsize=65536)
def room(puzzles: tuple[Puzzle, ...], taken: int) -> Room:
    """Allocate until there is no way. Pods that occupy nothing have `NO_LIMIT`."""
    pods = 0
    while (found := allocate(puzzles, taken)).devices is not None:
        if not found.occupied:
            return Room(NO_LIMIT, False)
        pods, taken = pods + 1, taken | found.occupied
    return Room(pods, found.gave_up)
