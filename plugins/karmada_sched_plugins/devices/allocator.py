"""Finds devices for one pod's claims on one node.

The count depends on which devices each pod gets, so this finds the allocation that kube-scheduler
finds: requests in order, each with the first devices that leave the later ones a way.

A set of devices is an integer, with one bit for each device that the node reaches. No names or
values are left at this level. So nodes that are built alike pose the very same puzzle, and each
is solved once. Counters and capacities are numbered too, as `meters` says.

Only a pool's newest generation counts, and an incomplete pool does not. Allocated claims hold their
devices, except with ``adminAccess``. A partition needs its counters, and a shared device its
capacity, rounded up by the ``requestPolicy``.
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
_DRAWS_IN_A_STEP = 4


Levels = tuple[int, ...]
"""What is left of each of a node's meters."""
Draws = tuple[tuple[int, int], ...]
"""Meters of one pool, each with an amount."""


class Draw(NamedTuple):
    """What a request takes from the meters when it gets one device."""

    first_meter: int
    """Where those of the device's pool begin."""
    always: Draws
    """Of the device's own capacity. Only a device that has this can be shared."""
    at_first: Draws
    """Of counters, which a device consumes once however many share it."""

    def taken_from(self, left: Levels, is_in_use: bool) -> Levels | None:
        """What is then left; ``None`` if there is too little."""
        after = list(left)
        for meter, amount in self.always if is_in_use else self.always + self.at_first:
            after[self.first_meter + meter] -= amount
            if after[self.first_meter + meter] < 0:
                return None
        return tuple(after)


class Choice(NamedTuple):
    """One way to meet a request."""

    usable: int
    number: int
    is_admin: bool = False
    ties: tuple[int, ...] = ()
    draws: tuple[tuple[int, Draw], ...] = ()
    """The usable devices that draw on meters."""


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
    left: Levels = ()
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
    left: Levels


class _TooLongError(Exception):
    pass


class _Search:
    def __init__(self, puzzles: tuple[Puzzle, ...]) -> None:
        self._puzzles, self._steps = puzzles, 0
        self._traits = {
            *(choice.usable for each in puzzles for choices in each.requests for choice in choices),
            *(group for each in puzzles for tie in each.ties for group in tie.groups),
        }
        self._metered = sum({device for device, _ in _all_draws(puzzles)})

    def from_claim(
        self, earlier: tuple[int, ...], busy: int, occupied: int, left: Levels
    ) -> Allocation | None:
        if len(earlier) == len(self._puzzles):
            return Allocation(earlier, occupied, left)
        allowed = tuple(sum(tie.groups) for tie in self._puzzles[len(earlier)].ties)
        return self._from_request(0, _State(earlier, 0, busy, occupied, allowed, left))

    def _from_request(self, index: int, state: _State) -> Allocation | None:
        requests = self._puzzles[len(state.earlier)].requests
        if index == len(requests):
            return self.from_claim(
                (*state.earlier, state.own), state.busy, state.occupied, state.left
            )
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
        for tie in choice.ties:
            among &= state.allowed[tie]
        among, left_after = _available(choice, among, state)
        untried = among
        while untried and among.bit_count() >= count:
            self._steps += 1 + len(left_after) // _DRAWS_IN_A_STEP
            if self._steps > _MOST_STEPS:
                raise _TooLongError
            device = untried & -untried
            among &= -(device << 1)
            after = self._taking(device, choice, state, left_after.get(device, state.left))
            yield from self._picks(choice, among, count - 1, after)
            # A device that no rule tells from this one would fail in the same way.
            untried &= ~self._alike(device, state)

    def _taking(self, device: int, choice: Choice, state: _State, left: Levels) -> _State:
        allowed = list(state.allowed)
        for index in choice.ties:
            tie = self._puzzles[len(state.earlier)].ties[index]
            group = next(each for each in tie.groups if each & device)
            allowed[index] &= group if tie.same else ~group
        occupied = state.occupied if choice.is_admin else state.occupied | device
        own, busy = state.own | device, state.busy | device
        return _State(state.earlier, own, busy, occupied, tuple(allowed), left)

    def _alike(self, device: int, state: _State) -> int:
        if device & self._metered:
            return device
        alike = ~self._metered
        for trait in (*self._traits, state.busy, state.own):
            alike &= trait if trait & device else ~trait
        return alike


def _all_draws(puzzles: tuple[Puzzle, ...]) -> Iterator[tuple[int, Draw]]:
    for each in puzzles:
        for choices in each.requests:
            for choice in choices:
                yield from choice.draws


def _available(choice: Choice, among: int, state: _State) -> tuple[int, dict[int, Levels]]:
    """Those of these devices that can be taken now, and what the metered ones would leave."""
    available, left_after = among & ~(state.own if choice.is_admin else state.busy), {}
    for device, draw in choice.draws:
        if device & (among if draw.always else available):
            left = draw.taken_from(state.left, bool(draw.always and device & state.busy))
            if left is None:
                available &= ~device
            else:
                available |= device
                left_after[device] = state.left if choice.is_admin else left
    return available, left_after


@functools.lru_cache(maxsize=16384)
def allocate(puzzles: tuple[Puzzle, ...], taken: int, left: Levels = ()) -> Allocation:
    """Devices for all of one pod's claims, beside those that are `taken` whole or in part."""
    try:
        return _Search(puzzles).from_claim((), taken, 0, left) or Allocation(None)
    except _TooLongError:
        return Allocation(None, gave_up=True)


def everything(puzzles: tuple[Puzzle, ...], left: Levels) -> Allocation:
    """All that these claims could possibly take."""
    occupied, drained = 0, list(left)
    for each in puzzles:
        occupied |= each.usable
    for _, draw in _all_draws(puzzles):
        for meter, _ in draw.always + draw.at_first:
            drained[draw.first_meter + meter] = -1
    return Allocation(tuple(each.usable for each in puzzles), occupied, tuple(drained))


class Room(NamedTuple):
    """How many pods fit one after another."""

    pods: int
    gave_up: bool


@functools.lru_cache(maxsize=65536)
def room(puzzles: tuple[Puzzle, ...], taken: int, left: Levels = ()) -> Room:
    """Allocate until there is no way. Pods that use nothing up have `NO_LIMIT`."""
    pods = 0
    while (found := allocate(puzzles, taken, left)).devices is not None:
        times, drawn = 1, [old - new for old, new in zip(left, found.left, strict=True)]
        if not found.occupied & ~taken:
            # Only shares were taken, and the next pods take the same for as long as those last.
            lasts = (level // each for level, each in zip(left, drawn, strict=True) if each)
            times = min(lasts, default=NO_LIMIT)
        pods, taken = pods + times, taken | found.occupied
        if pods >= NO_LIMIT:
            return Room(NO_LIMIT, False)
        left = tuple(level - times * each for level, each in zip(left, drawn, strict=True))
    return Room(pods, found.gave_up)
