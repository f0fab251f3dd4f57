"""`Usage`: what each tenant's pods take of the fleet, at one moment."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

from karmada_sched import Binding, Bindings, ClusterColumns, Component, Members, Objects
from karmada_sched_plugins.devices.claims import Reference
from karmada_sched_plugins.sharing import device_use
from karmada_sched_plugins.sharing.fleet_sizes import FleetSizes
from karmada_sched_plugins.sharing.tenants import Tenant

_SPARE_FOOTPRINTS = 1000


class _Footprint(NamedTuple):
    resources: Counter[str]
    claims: Counter[Reference]

    @classmethod
    def of(cls, namespace: str, pods: Iterable[Component]) -> _Footprint:
        listed, resources = list(pods), Counter[str]()
        for each in listed:
            resources["pods"] += each.replicas
            resources.update({k: v * each.replicas for k, v in each.request.resources.items()})
        return cls(resources, device_use.claims_of(namespace, listed))


class Footprints(dict[str, tuple[Binding, _Footprint]]):
    """By key, so that a binding is sized only once for each of its versions."""

    def of(self, binding: Binding) -> _Footprint:
        """What its pods at work ask for."""
        if (known := self.get(binding.key)) is None or known[0] is not binding:
            pods = Bindings.pods_at_work(binding)
            self[binding.key] = known = binding, _Footprint.of(binding.resource.namespace, pods)
        return known[1]


class Usage:
    """For the length of one hook call. Amounts are as on nodes; devices count by their class."""

    def __init__(
        self,
        tenant_of: Callable[[str], Tenant],
        footprints: Footprints,
        bindings: Bindings,
        clusters: ClusterColumns,
        members: Members,
        objects: Objects,
    ) -> None:
        self._tenant_of, self._footprints, self._bindings = tenant_of, footprints, bindings
        self._clusters, self._members, self._objects = clusters, members, objects
        self._sizes = FleetSizes(clusters)

    def of_tenant(self, tenant: Tenant) -> Counter[str]:
        """All that runs or is held for it."""
        return self._by_tenant.get(tenant.name, Counter()).copy()

    def of_pods(self, namespace: str, pods: Iterable[Component]) -> Counter[str]:
        """What these would take."""
        return self._resolved(_Footprint.of(namespace, pods))

    def share(self, tenant: Tenant) -> Fraction:
        """Its dominant share beyond its nominal, over its weight. Exact, so that equals tie."""
        use = self.of_tenant(tenant)
        # Where its entitlement is stated, it is only that which counts.
        counted = (name for name in tenant.nominal or use if name != "pods" and self.size(name))
        parts = (Fraction(tenant.borrowed(use, name), self.size(name)) for name in counted)
        return max([Fraction(), *parts]) / Fraction(tenant.weight)

    def size(self, resource: str) -> int:
        """What the fleet has. Of devices that no member shows, it has at least those in use."""
        if resource.endswith(device_use.SUFFIX) and resource not in self._sizes:
            shown = sum(device_use.devices_in(each, resource) for each in self._member_objects)
            in_use = sum(each[resource] for each in self._by_tenant.values())
            self._sizes[resource] = max(shown, in_use)
        return self._sizes[resource]

    @cached_property
    def _member_objects(self) -> list[Objects]:
        return list(filter(None, map(self._members.objects, self._clusters.names)))

    @cached_property
    def _by_tenant(self) -> dict[str, Counter[str]]:
        placed = {
            id(each): each for name in self._clusters.names for each in self._bindings.on(name)
        }
        if len(self._footprints) > 2 * len(placed) + _SPARE_FOOTPRINTS:
            self._footprints.clear()
        totals: dict[str, _Footprint] = {}
        for binding in placed.values():
            if (name := self._tenant_of(binding.namespace).name) not in totals:
                totals[name] = _Footprint(Counter(), Counter())
            total, own = totals[name], self._footprints.of(binding)
            for resource, amount in own.resources.items():
                total.resources[resource] += amount
            for claim, count in own.claims.items():
                total.claims[claim] = total.claims[claim] + count if claim.is_template else 1
        return {name: self._resolved(total) for name, total in totals.items()}

    def _resolved(self, footprint: _Footprint) -> Counter[str]:
        use = footprint.resources.copy()
        for claim, count in footprint.claims.items():
            devices = device_use.devices_of(claim, self._objects, self._member_objects)
            use.update({name: each * count for name, each in devices.items()})
        return use
