"""Warns of what a count of devices leaves out."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from karmada_sched import (
    Deadline,
    NodeColumns,
    Objects,
    Warn,
    counted,
)
from karmada_sched_plugins.devices.claims import (
    Use,
)
from karmada_sched_plugins.devices.inventory import Inventory
from karmada_sched_plugins.devices.kinds import CLAIMS, SLICES
from karmada_sched_plugins.devices.matching import match
from karmada_sched_plugins.devices.reserved import hides_holdings
from karmada_sched_plugins.devices.slices import Bank, read_slice


def _unusual_banks(objects: Objects) -> list[Bank]:
    slices = objects.each(SLICES, read_slice)
    return [bank for each in slices if each.has_left_out for bank in each.banks]


def warn_of_unknown_kinds(
    uses: Sequence[Use], nodes: NodeColumns, objects: Objects, warn: Warn
) -> bool:
    """Of the kinds that the claims need and the member does not show. Says whether there is any."""
    unknown = {use.unknown_kind for use in uses if use.unknown_kind}
    if any(use.claim.requests for use in uses):
        if not objects.knows(SLICES):
            unknown.add(SLICES.kind)
        elif hides_holdings(nodes, objects):
            unknown.add(CLAIMS.kind)
    if unknown:
        warn(f"a member does not show its {', '.join(sorted(unknown))} objects, so fewer may fit")
    return bool(unknown)


def warn_of_left_out(uses: Sequence[Use], objects: Objects, deadline: Deadline, warn: Warn) -> bool:
    """Of selectors and features that are not modelled. Says whether there is any."""
    skipped = {why for use in uses for option in use.claim.options for why in option.skipped}
    for why in sorted(skipped):
        warn(f"a device selector is taken to match every device, because here it {why}")
    if features := sorted(set(_left_out(uses, objects, deadline))):
        warn(f"devices are counted as plain ones, with no regard to {', '.join(features)}")
    return bool(skipped or features)


def _left_out(uses: Sequence[Use], objects: Objects, deadline: Deadline) -> Iterator[str]:
    """The features of the devices that the claims select, which are not modelled."""
    for option in {option for use in uses for option in use.claim.options}:
        for bank in objects.derived(SLICES, _unusual_banks):
            selected = match(bank, option.selection, deadline).selected
            for index, device in enumerate(bank.devices):
                if selected >> index & 1:
                    yield from device.left_out


def warn_of_bad_pools(inventory: Inventory, warn: Warn) -> None:
    """Of the pools whose devices cannot be allocated."""
    if bad := inventory.bad_pools:
        first = min(bad)
        more = counted(len(bad) - 1, "more such pool")
        others = f", nor are those of {more}" if len(bad) > 1 else ""
        problem = inventory.pools[first].problem
        warn(f"device pool {first} {problem}, so its devices are not counted{others}")
