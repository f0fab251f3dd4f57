"""What a ClusterQueue can still admit, from its own quota and from its cohorts'."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import attrs

from karmada_sched import Fields, LabelSelector, Manifest
from karmada_sched_plugins.counts import amount

Slot = tuple[str, str]
"""A flavor and a resource."""


class Quota(NamedTuple):
    """One resource of one flavor. Cpu is in millicores."""

    nominal: int = 0
    borrowing_limit: int | None = None
    lending_limit: int | None = None


class ResourceGroup(NamedTuple):
    """A pod set takes all these resources from one of these flavors."""

    resources: Sequence[str]
    flavors: Sequence[str]


@attrs.frozen(eq=False)
class Holder:
    """A ClusterQueue or a Cohort."""

    name: str
    cohort: str = ""
    groups: Sequence[ResourceGroup] = ()
    quotas: Mapping[Slot, Quota] = attrs.field(factory=dict)
    used: Mapping[Slot, int] = attrs.field(factory=dict)
    is_active: bool = True
    namespaces: LabelSelector | None = None
    """Without a selector, a ClusterQueue admits from no namespace."""
    has_a_line: bool = False
    """Whether workloads wait in it that no later one may pass."""
    borrows_last: bool = False
    """Whether it tries its own quota of every flavor before it borrows any."""

    @classmethod
    def read(cls, manifest: Manifest) -> Holder:
        """Read either kind, of v1beta2 or v1beta1."""
        spec, status = manifest.child("spec"), manifest.child("status")
        groups, quotas = [], {}
        for group in spec.children("resourceGroups"):
            flavors = group.children("flavors")
            names = [each.text("name") for each in flavors]
            groups.append(ResourceGroup(group.texts("coveredResources"), names))
            for slot, entry in _by_slot(flavors):
                limits = (_amount(entry, key) for key in ("borrowingLimit", "lendingLimit"))
                quotas[slot] = Quota(_amount(entry, "nominalQuota") or 0, *limits)
        # Unlike flavorsUsage, this includes workloads that still wait for an admission check.
        reserved = _by_slot(status.children("flavorsReservation"))
        is_inactive = any(
            each.text("type") == "Active" and each.text("status") == "False"
            for each in status.children("conditions")
        )
        selector = spec.child("namespaceSelector") if "namespaceSelector" in spec else None
        return cls(
            manifest.name,
            spec.text("cohortName") or spec.text("cohort") or spec.text("parentName"),
            groups,
            quotas,
            {slot: _amount(entry, "total") or 0 for slot, entry in reserved},
            is_active=not is_inactive and not is_stopped(manifest),
            namespaces=None if selector is None else LabelSelector.read(selector),
            has_a_line=spec.text("queueingStrategy") == "StrictFIFO"
            and status.count("pendingWorkloads", 0) > 0,
            borrows_last=spec.child("flavorFungibility").text("whenCanBorrow") == "TryNextFlavor",
        )


class Ledger:
    """A member's quotas, while more workloads are charged to them."""

    def __init__(self, queues: Iterable[Holder], cohorts: Iterable[Holder]) -> None:
        self._cohorts = {each.name: each for each in cohorts}
        self._members: dict[str, list[Holder]] = {}
        for each in (*queues, *self._cohorts.values()):
            if each.cohort and each.is_active:
                self._cohorts.setdefault(each.cohort, Holder(each.cohort))  # it needs no object
                self._members.setdefault(each.cohort, []).append(each)
        self._charged: Counter[tuple[Holder, Slot]] = Counter()

    def charge(self, queue: Holder, usage: Mapping[Slot, int], times: int = 1) -> None:
        """Count more as admitted."""
        for slot, size in usage.items():
            self._charged[queue, slot] += size * times

    def refund(self, queue: Holder, usage: Mapping[Slot, int]) -> None:
        """Count less, but never less than nothing."""
        for slot, size in usage.items():
            lowest = -queue.used.get(slot, 0)
            self._charged[queue, slot] = max(self._charged[queue, slot] - size, lowest)

    def times(self, queue: Holder, usage: Mapping[Slot, int]) -> int:
        """How often a queue can admit `usage` without preempting."""
        if not usage.keys() <= queue.quotas.keys() or not (line := self._line_of(queue)):
            return 0
        return max(min(self._free(line, slot) // size for slot, size in usage.items()), 0)

    def own_times(self, queue: Holder, usage: Mapping[Slot, int]) -> int:
        """The same without borrowing."""
        own = (self._unused(queue, slot) // size for slot, size in usage.items())
        return max(min(self.times(queue, usage), *own), 0)

    def _line_of(self, queue: Holder) -> list[Holder]:
        """Its cohorts from the top down, and then itself. Empty if they form a circle."""
        line = [queue]
        while above := self._cohorts.get(line[0].cohort):
            if above in line:
                return []
            line.insert(0, above)
        return line

    def _free(self, line: Sequence[Holder], slot: Slot) -> int:
        free = self._unused(line[0], slot)
        for holder in line[1:]:
            lent, limit = self._lent(holder, slot), holder.quotas.get(slot, Quota()).borrowing_limit
            from_above = free if limit is None else min(free, lent + limit)
            free = self._unused(holder, slot) - lent + from_above
        return free

    def _unused(self, holder: Holder, slot: Slot) -> int:
        """Its own quota that is not in use, and what its members lend. Negative if it borrows."""
        own = holder.quotas.get(slot, Quota()).nominal - holder.used.get(slot, 0)
        is_cohort = self._cohorts.get(holder.name) is holder
        members = self._members.get(holder.name, ()) if is_cohort else ()
        return own - self._charged[holder, slot] + sum(self._lent(each, slot) for each in members)

    def _lent(self, holder: Holder, slot: Slot) -> int:
        unused, limit = self._unused(holder, slot), holder.quotas.get(slot, Quota()).lending_limit
        return unused if limit is None else min(unused, limit)


def is_stopped(queue: Manifest) -> bool:
    """For a LocalQueue or a ClusterQueue."""
    return queue.child("spec").text("stopPolicy", "None") != "None"


def _by_slot(flavors: Iterable[Fields]) -> list[tuple[Slot, Fields]]:
    return [
        ((flavor.text("name"), entry.text("name")), entry)
        for flavor in flavors
        for entry in flavor.children("resources")
    ]


def _amount(entry: Fields, key: str) -> int | None:
    quantity = entry.quantity(key)
    return None if quantity is None else amount(entry.text("name"), quantity)
