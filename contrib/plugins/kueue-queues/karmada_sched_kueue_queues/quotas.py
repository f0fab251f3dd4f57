"""What a ClusterQueue can still admit, from its own quota and from its cohort's."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence

import attrs

from karmada_sched import Fields, LabelSelector, Manifest

Slot = tuple[str, str]
"""A flavor and a resource."""


@attrs.frozen
class Quota:
    """One resource of one flavor. Cpu is in millicores."""

    nominal: int
    used: int
    borrowing_limit: int | None
    kept: int
    """The part of `nominal` that is never lent."""

    @property
    def left_for_cohort(self) -> int:
        """Negative while it borrows."""
        return self.nominal - max(self.used, self.kept)


@attrs.frozen
class ClusterQueue:
    """The parts of one that decide how much it admits."""

    name: str
    cohort: str
    is_active: bool
    namespaces: LabelSelector | None
    """Without a selector, it admits from no namespace."""
    groups: Sequence[tuple[Sequence[str], Sequence[str]]]
    """The resources and the flavors of each resource group."""
    quotas: Mapping[Slot, Quota]

    @classmethod
    def read(cls, manifest: Manifest) -> ClusterQueue:
        """Read one of v1beta2 or v1beta1."""
        spec, status = manifest.child("spec"), manifest.child("status")
        # Unlike flavorsUsage, this includes workloads that still wait for an admission check.
        used = {
            slot: _amount(entry, "total") or 0
            for slot, entry in _by_slot(status.children("flavorsReservation"))
        }
        groups, quotas = [], {}
        for group in spec.children("resourceGroups"):
            flavors = group.children("flavors")
            groups.append((group.texts("coveredResources"), [f.text("name") for f in flavors]))
            for slot, entry in _by_slot(flavors):
                nominal, lent = _amount(entry, "nominalQuota") or 0, _amount(entry, "lendingLimit")
                kept = 0 if lent is None else max(nominal - lent, 0)
                limit = _amount(entry, "borrowingLimit")
                quotas[slot] = Quota(nominal, used.get(slot, 0), limit, kept)
        has_selector = spec.raw.get("namespaceSelector") is not None
        return cls(
            name=manifest.name,
            cohort=spec.text("cohortName") or spec.text("cohort"),
            is_active=is_active(manifest),
            namespaces=LabelSelector.read(spec.child("namespaceSelector"))
            if has_selector
            else None,
            groups=groups,
            quotas=quotas,
        )

    def free(self, slot: Slot, queues: Iterable[ClusterQueue]) -> int:
        """How much more it can take without preempting. `queues` are all of its cluster's."""
        if (own := self.quotas.get(slot)) is None:
            return 0
        if not self.cohort:
            return max(own.nominal - own.used, 0)
        shared = sum(
            each.quotas[slot].left_for_cohort
            for each in queues
            if each.cohort == self.cohort and each.is_active and slot in each.quotas
        )
        if own.borrowing_limit is not None:
            shared = min(shared, own.left_for_cohort + own.borrowing_limit)
        return max(own.kept - own.used, 0) + max(shared, 0)

    def room(self, needs: Mapping[str, int], queues: Collection[ClusterQueue]) -> int | None:
        """How many times `needs` fits; ``None`` if no quota concerns it."""
        covered = {name for resources, _ in self.groups for name in resources}
        if needs.keys() - covered - {"pods"}:
            return 0
        counts = (
            sum(self._fits(flavor, part, queues) for flavor in flavors)
            for part, flavors in self._by_group(needs)
        )
        return min(counts, default=None)

    def after(
        self, needs: Mapping[str, int], count: int, queues: Collection[ClusterQueue]
    ) -> ClusterQueue:
        """The queue once it has admitted `needs` so many times, trying its flavors in order."""
        quotas = dict(self.quotas)
        for part, flavors in self._by_group(needs):
            left = count
            for flavor in flavors:
                # What fits nowhere waits in the queue, ahead of the workload in question.
                is_last = flavor == flavors[-1]
                admitted = left if is_last else min(left, self._fits(flavor, part, queues))
                left -= admitted
                for name, need in part.items():
                    if quota := quotas.get((flavor, name)):
                        used = quota.used + admitted * need
                        quotas[flavor, name] = attrs.evolve(quota, used=used)
        return attrs.evolve(self, quotas=quotas)

    def _by_group(self, needs: Mapping[str, int]) -> list[tuple[dict[str, int], Sequence[str]]]:
        """A pod takes all the resources of a group from one of its flavors."""
        return [
            (part, flavors)
            for resources, flavors in self.groups
            if (part := {name: needs[name] for name in resources if needs.get(name)})
        ]

    def _fits(self, flavor: str, needs: Mapping[str, int], queues: Collection[ClusterQueue]) -> int:
        return min(self.free((flavor, name), queues) // need for name, need in needs.items())


def is_active(queue: Manifest) -> bool:
    """For a LocalQueue too. One that has no status yet is taken to be."""
    return queue.child("spec").text("stopPolicy", "None") == "None" and not any(
        each.text("type") == "Active" and each.text("status") == "False"
        for each in queue.child("status").children("conditions")
    )


def _by_slot(flavors: Iterable[Fields]) -> list[tuple[Slot, Fields]]:
    return [
        ((flavor.text("name"), entry.text("name")), entry)
        for flavor in flavors
        for entry in flavor.children("resources")
    ]


def _amount(entry: Fields, key: str) -> int | None:
    if (quantity := entry.quantity(key)) is None:
        return None
    return quantity.millis if entry.text("name") == "cpu" else quantity.units
