"""The devices that pods take during one estimate, on top of those that claims hold.

A `Layout` is shared by all estimates, so what one of them hands out is noted here. A set of devices
is an integer with a bit for each. On each node its own devices have the low bits, and the banks
that it shares with other nodes follow. One shared device thus has different bits on different
nodes, so those are kept by bank and shifted into place. Meters are numbered likewise.
"""

from __future__ import annotations

import functools
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from karmada_sched import BoolArray, Deadline, IntArray, NodeColumns, Warn
from karmada_sched_plugins.devices.allocator import (
    Levels,
    Puzzle,
    allocate,
    everything,
    puzzle,
    room,
)
from karmada_sched_plugins.devices.claims import Claim, Use
from karmada_sched_plugins.devices.layout import Layout
from karmada_sched_plugins.devices.matching import match
from karmada_sched_plugins.devices.meters import MeteredBank, Meters, meters_of
from karmada_sched_plugins.devices.slices import Bank, Device

_GAVE_UP = "the search for devices took too long on some nodes, so more pods may fit there"


class OwnUse(NamedTuple):
    """For each node, which of its own devices are taken, and what is left of their meters."""

    taken: Sequence[int]
    left: Sequence[Levels]


class Ledger:
    """Each method takes the claims of one kind of pod.

    :param start: What an earlier ledger on the same layout had come to.
    """

    def __init__(
        self,
        layout: Layout,
        nodes: NodeColumns,
        deadline: Deadline,
        warn: Warn,
        start: OwnUse | None = None,
    ) -> None:
        self._layout, self._nodes, self._deadline, self._warn = layout, nodes, deadline, warn
        self._column = functools.cache(lambda claim: layout.column(claim, deadline))
        self._puzzles_of = functools.cache(self._pose)
        own = start or OwnUse(layout.taken, layout.left)
        self._own, self._own_left = list(own.taken), list(own.left)
        pools = layout.inventory.pools
        self._shared = {bank: pools[bank.pool].taken(bank) for bank in layout.spans.reached_by}
        self._shared_left = {
            each: pools[pool].left for each, pool in meters_of(self._shared).items()
        }
        self._shared_at_first = dict(self._shared), dict(self._shared_left)
        self._settled: dict[str, BoolArray] = {}
        """The shared claims that have been given devices here, and the nodes that reach those."""

    def is_node_by_node(self, uses: Sequence[Use]) -> bool:
        """Whether a pod on one node leaves all the other nodes as they were."""
        return not any(
            use.shared_as
            or any(
                match(bank, option.selection, self._deadline).selected
                for option in use.claim.options
                for bank in self._shared
            )
            for use in self._pending(uses)
        )

    def reachable(self, uses: Sequence[Use]) -> BoolArray:
        """The nodes that reach the devices which its shared claims have already."""
        mask = np.ones(len(self._own), dtype=bool)
        for use in uses:
            if use.allocated is not None:
                mask &= use.allocated.among(self._nodes, self._deadline)
            if use.shared_as in self._settled:
                mask &= self._settled[use.shared_as]
        return mask

    def counts(self, uses: Sequence[Use]) -> IntArray:
        """How many pods each node takes. Only where `is_node_by_node`."""
        cases = list(zip(self._puzzles_by_row(uses), self._own, self._own_left, strict=True))
        pods = dict.fromkeys(cases, 0)
        for case in pods:
            self._deadline.check()
            pods[case], gave_up = room(*case)
            if gave_up:
                self._warn(_GAVE_UP)
        return np.fromiter(map(pods.__getitem__, cases), np.int64) * self.reachable(uses)

    def ill_equipped(self, uses: Sequence[Use]) -> BoolArray:
        """The nodes that could not take the pod even if no device were taken."""
        full = [stock.full for stock in self._layout.stocks]
        for row, banks in enumerate(self._layout.spans.by_row if self._shared_left else ()):
            full[row] += tuple(level for each in meters_of(banks) for level in each.full)
        cases = list(zip(self._puzzles_by_row(uses), full, strict=True))
        hopeless = dict.fromkeys(cases, False)
        for puzzles, levels in hopeless:
            self._deadline.check()
            found = allocate(puzzles, 0, levels)
            hopeless[puzzles, levels] = found.devices is None and not found.gave_up
        rows = np.fromiter(map(hopeless.__getitem__, cases), bool)
        if self._layout.inventory.bad_pools:  # such a pool may be in the middle of an update
            rows &= ~self._layout.spans.has_bad_pool
            rows &= [not stock.has_bad_pool for stock in self._layout.stocks]
        mask: BoolArray = rows | ~self.reachable(uses)
        return mask

    def has_devices(self, uses: Sequence[Use], row: int) -> bool:
        """Whether the node has devices for the claims that still need some."""
        found = allocate(self._puzzles(uses, row), self._taken(row), self._left(row))
        if found.gave_up:
            self._warn(_GAVE_UP)
        return found.devices is not None

    def take(self, uses: Sequence[Use], row: int) -> BoolArray | None:
        """Give a pod its devices. Returns the nodes that this bears on, if not only its own."""
        pending, puzzles = self._pending(uses), self._puzzles(uses, row)
        found = allocate(puzzles, self._taken(row), self._left(row))
        if found.devices is None:
            # A reserved pod, replayed in another order than it was placed in. Which devices it
            # has is unknown, so none that it could have is promised to another.
            found = everything(puzzles, self._left(row))
        devices, occupied = found.devices or (), found.occupied
        self._set_left(row, found.left)
        self._own[row] |= occupied & self._own_devices(row)
        affected = None
        for bank, bits in self._by_shared_bank(occupied, row):
            self._shared[bank] |= bits
            reached = self._borne_on_by(bank)
            affected = reached if affected is None else affected | reached
        for use, its_devices in zip(pending, devices, strict=True):
            if use.shared_as:
                self._settled[use.shared_as] = self._reaching(its_devices, row)
                affected = np.ones(len(self._own), dtype=bool)
        return affected

    def clear(self, row: int) -> None:
        """Take back what was handed out of a node's own devices."""
        self._own[row], self._own_left[row] = self._layout.taken[row], self._layout.left[row]

    def own_use_alone(self) -> OwnUse | None:
        """All that has been handed out; ``None`` if some of it bears on several nodes."""
        if self._settled or (self._shared, self._shared_left) != self._shared_at_first:
            return None
        return OwnUse(tuple(self._own), tuple(self._own_left))

    def selector_error(self, uses: Sequence[Use], nodes: Iterable[BoolArray]) -> str:
        """An error that a selector ends in, on a node that all masks allow."""
        failures = [
            failure
            for use in self._pending(uses)
            for failure in self._column(use.claim).failures.items()
            if not use.resource or not self._nodes.allocatable(use.resource)[failure[0]]
        ]
        masks = list(nodes) if failures else []
        for row, posed in failures:
            is_met = posed.tries_taken or posed.failed & ~self._taken(row)
            if is_met and all(mask[row] for mask in masks):
                return posed.error
        return ""

    def situations(self, uses: Sequence[Use]) -> Iterator[Hashable]:
        """For each node, a value that it shares with the nodes that must answer as it does."""
        sizes = (stock.size for stock in self._layout.stocks)
        shared, columns = self._layout.spans.by_row, self._columns(uses)
        return zip(self._own, self._own_left, sizes, shared, *columns, strict=True)

    def own_use(self, row: int) -> Hashable:
        """What is taken of a node's own devices."""
        return self._own[row], self._own_left[row]

    def devices(self) -> Iterator[tuple[Bank, Device, bool]]:
        """Each device that some node reaches, and whether it can still be had whole."""
        for row, stock in enumerate(self._layout.stocks):
            taken, levels, left = self._own[row], self._own_left[row], {}
            for meters in meters_of(stock.banks):
                left[meters], levels = levels[: len(meters.full)], levels[len(meters.full) :]
            for bank in stock.banks:
                yield from _devices_of(bank, taken, left)
                taken >>= len(bank.devices)
        for bank, taken in self._shared.items():
            yield from _devices_of(bank, taken, self._shared_left)

    def _pending(self, uses: Sequence[Use]) -> list[Use]:
        return [u for u in uses if not u.has_devices and u.shared_as not in self._settled]

    def _columns(self, uses: Sequence[Use]) -> list[list[Puzzle]]:
        return [self._puzzles_of(use.claim, use.resource) for use in self._pending(uses)]

    def _pose(self, claim: Claim, resource: str) -> list[Puzzle]:
        puzzles, nothing = self._column(claim).puzzles, puzzle(())
        if not resource:
            return puzzles
        listed = self._nodes.allocatable(resource).tolist()
        return [nothing if has else each for each, has in zip(puzzles, listed, strict=True)]

    def _puzzles(self, uses: Sequence[Use], row: int) -> tuple[Puzzle, ...]:
        return tuple(column[row] for column in self._columns(uses))

    def _puzzles_by_row(self, uses: Sequence[Use]) -> list[tuple[Puzzle, ...]]:
        return list(zip(*self._columns(uses), strict=True)) or [()] * len(self._own)

    def _own_devices(self, row: int) -> int:
        return (1 << self._layout.stocks[row].size) - 1

    def _taken(self, row: int) -> int:
        taken, offset = self._own[row], self._layout.stocks[row].size
        for bank in self._layout.spans.by_row[row]:
            taken |= self._shared[bank] << offset
            offset += len(bank.devices)
        return taken

    def _left(self, row: int) -> Levels:
        left = self._own_left[row]
        for meters in meters_of(self._layout.spans.by_row[row]):
            left += self._shared_left[meters]
        return left

    def _set_left(self, row: int, left: Levels) -> None:
        start = len(self._own_left[row])
        self._own_left[row] = left[:start]
        for meters in meters_of(self._layout.spans.by_row[row]):
            self._shared_left[meters] = left[start : start + len(meters.full)]
            start += len(meters.full)

    def _borne_on_by(self, bank: Bank) -> BoolArray:
        """The nodes whose room can change when one of a shared bank's devices is taken."""
        is_metered = isinstance(bank, MeteredBank)
        banks = self._layout.inventory.pools[bank.pool].banks if is_metered else (bank,)
        mask: BoolArray = np.logical_or.reduce([self._layout.spans.reached_by[b] for b in banks])
        return mask

    def _by_shared_bank(self, devices: int, row: int) -> Iterator[tuple[Bank, int]]:
        devices >>= self._layout.stocks[row].size
        for bank in self._layout.spans.by_row[row]:
            if bits := devices & (1 << len(bank.devices)) - 1:
                yield bank, bits
            devices >>= len(bank.devices)

    def _reaching(self, devices: int, row: int) -> BoolArray:
        """The nodes that can use all of these, which are numbered as on `row`."""
        mask, is_bound = np.ones(len(self._own), dtype=bool), devices & self._own_devices(row)
        for bank, bits in self._by_shared_bank(devices, row):
            mask &= self._layout.spans.reached_by[bank]
            chosen = (device for index, device in enumerate(bank.devices) if bits >> index & 1)
            is_bound = is_bound or any(device.fields.flag("bindsToNode") for device in chosen)
        return self._nodes.named([self._nodes.names[row]]) if is_bound else mask


def _devices_of(
    bank: Bank, taken: int, left: Mapping[Meters, Levels]
) -> Iterator[tuple[Bank, Device, bool]]:
    for index, device in enumerate(bank.devices):
        is_whole = all(each.is_whole(device, left[each]) for each in meters_of([bank]))
        yield bank, device, is_whole and not taken >> index & 1
