"""What each tenant uses of the fleet, and what it is entitled to."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable

import attrs

from karmada_sched.engine.state.record import Record
from karmada_sched.engine.state.state import State
from karmada_sched.model.answers import Measure
from karmada_sched.model.binding import Binding
from karmada_sched.model.resources import CPU, PODS, amount
from karmada_sched.pipeline.bindings import Bindings

USAGE, NOMINAL = "tenant_usage", "tenant_nominal"
"""The measures by which a plugin, such as FairShare, says who the tenants are."""


@attrs.frozen
class TenantUse:
    """By resource: cpu in cores, memory in bytes, and the rest, ``pods`` too, in units."""

    usage: dict[str, float] = attrs.field(factory=dict)
    """What runs, or is placed and about to. It has every resource that `nominal` has."""
    nominal: dict[str, float] = attrs.field(factory=dict)


def tenant_uses(state: State, measures: Iterable[Measure]) -> dict[str, TenantUse]:
    """By name. `measures` are the engine's. If they name no tenant, each namespace is one.

    A namespace's nominal is the lowest limit of its federated quotas. The namespace of
    cluster-scoped bindings is empty.
    """
    tenants = _as_measured(measures) or _by_namespace(state)
    for tenant in tenants.values():
        for resource in tenant.nominal:
            tenant.usage.setdefault(resource, 0.0)
    return dict(sorted(tenants.items()))


def _as_measured(measures: Iterable[Measure]) -> dict[str, TenantUse]:
    tenants: dict[str, TenantUse] = defaultdict(TenantUse)
    for each in measures:
        if each.name in (USAGE, NOMINAL) and each.labels.keys() == {"tenant", "resource"}:
            tenant = tenants[each.labels["tenant"]]
            amounts = tenant.usage if each.name == USAGE else tenant.nominal
            amounts[each.labels["resource"]] = each.value
    return tenants


def _by_namespace(state: State) -> dict[str, TenantUse]:
    bindings = state.cache.bindings
    tenants: dict[str, TenantUse] = defaultdict(TenantUse)
    placed = {id(each): each for name in state.cache.clusters.names for each in bindings.on(name)}
    alike = Counter(
        (each.namespace, _footprint(state.records[each.key], each)) for each in placed.values()
    )
    totals = Counter[tuple[str, str]]()
    for (namespace, footprint), count in alike.items():
        for resource, size in footprint:
            totals[namespace, resource] += size * count
    for (namespace, resource), total in totals.items():
        tenants[namespace].usage[resource] = in_base_units(resource, total)
    for namespace, quotas in state.cache.quotas.items():
        for quota in quotas.values():
            for resource, limit in quota.resource_limits():
                nominal = tenants[namespace].nominal
                most = in_base_units(resource, amount(resource, limit))
                nominal[resource] = min(most, nominal.get(resource, most))
    return tenants


def _footprint(record: Record, binding: Binding) -> tuple[tuple[str, int], ...]:
    if record.footprint is None or record.footprint[0] is not binding:
        total = Counter[str]()
        for each in Bindings.pods_at_work(binding):
            total[PODS] += each.replicas
            for resource, size in each.request.resources.items():
                total[resource] += size * each.replicas
        record.footprint = binding, tuple((+total).items())
    return record.footprint[1]


def in_base_units(resource: str, size: float) -> float:
    """An amount as nodes count it, with cpu in cores instead of millicores."""
    return size / 1000 if resource == CPU else float(size)
