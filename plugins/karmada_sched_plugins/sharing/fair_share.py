"""Shares a fleet among tenants, by weighted dominant shares."""

from __future__ import annotations

import difflib
import functools
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from fractions import Fraction

import attrs

from karmada_sched import (
    Binding,
    Bindings,
    ClusterColumns,
    Measure,
    Members,
    Objects,
    Quantity,
    Rejection,
    Share,
    TrialNodes,
    Warn,
    hookimpl,
)
from karmada_sched_plugins.counts import amount, quantity_of
from karmada_sched_plugins.sharing import device_use
from karmada_sched_plugins.sharing.cluster_room import ClusterRoom
from karmada_sched_plugins.sharing.past_shares import PastShares
from karmada_sched_plugins.sharing.tenants import Tenant, are_distinct, find_tenant
from karmada_sched_plugins.sharing.usage import Footprints, Usage
from karmada_sched_plugins.sharing.victims import Ranking, by_arithmetic

_MOST_NAMESPACES_KEPT = 10_000


@attrs.frozen(eq=False, slots=False)
class FairShare:
    """Within a priority, lets the tenant with the lowest weighted dominant share go next."""

    joins_all_chains = True

    tenants: tuple[Tenant, ...] = attrs.field(default=(), validator=are_distinct)
    """Any other namespace is a tenant of weight 1."""
    half_life_seconds: int = attrs.field(default=0, validator=attrs.validators.ge(0))
    """If given, past use counts too, and half as much after this long."""

    @hookimpl
    def name_queue(self, binding: Binding) -> str:
        return self._tenant_of(binding.namespace).name

    @hookimpl
    def choose_queue(
        self,
        heads: Mapping[str, Binding],
        bindings: Bindings,
        clusters: ClusterColumns,
        members: Members,
        objects: Objects,
        memory: str,
        now: float,
    ) -> str:
        usage, past = self._usage(bindings, clusters, members, objects), PastShares.read(memory)

        def share(queue: str) -> Fraction | float:
            present = usage.share(self._tenant_of(heads[queue].namespace))
            if not self.half_life_seconds:
                return present
            return present + past.average(queue, now, self.half_life_seconds)

        return min(heads, key=share)

    @hookimpl
    def keep_memory(
        self,
        memory: str,
        bindings: Bindings,
        clusters: ClusterColumns,
        members: Members,
        objects: Objects,
        now: float,
    ) -> str | None:
        if not self.half_life_seconds:
            return None
        shares = self._shares(bindings, self._usage(bindings, clusters, members, objects))
        return str(PastShares.read(memory).continued(shares, now, self.half_life_seconds))

    @hookimpl
    def check_quota(
        self,
        binding: Binding,
        previous: Binding | None,
        bindings: Bindings,
        clusters: ClusterColumns,
        members: Members,
        objects: Objects,
        warn: Warn,
    ) -> Rejection | None:
        tenant = self._tenant_of(binding.namespace)
        usage = self._usage(bindings, clusters, members, objects)
        _warn_of_unknown_resources(tenant, clusters, members, usage, warn)
        if not tenant.borrowing_limit:
            return None
        namespace = binding.resource.namespace
        change = usage.of_pods(namespace, bindings.pods_at_work(binding))
        change.subtract(
            usage.of_pods(namespace, bindings.pods_at_work(previous) if previous else ())
        )
        for name, more in sorted(tenant.borrowing_limit.items()):
            most = tenant.nominal.get(name, Quantity()) + more
            total = usage.of_tenant(tenant)[name] + change[name]
            if change[name] > 0 and total > amount(name, most):
                use = attrs.evolve(quantity_of(name, total), binary=most.binary)
                return Rejection(
                    f"tenant {tenant.name} would use {use} of {name}, "
                    f"but its nominal and its borrowing limit allow {most}"
                )
        return None

    @hookimpl
    def offer_victims(
        self,
        binding: Binding,
        shares: Callable[[], Sequence[Share]],
        nodes: Callable[[], TrialNodes | None],
        bindings: Bindings,
        clusters: ClusterColumns,
        members: Members,
        objects: Objects,
        now: float,
    ) -> Iterator[Share]:
        """As much as others have borrowed, for a tenant that stays within its nominal.

        That tenant is then no borrower itself, so the victims cannot take it back.
        """
        usage = self._usage(bindings, clusters, members, objects)
        if not (entitled := self._entitlement_of(binding, usage)):
            return
        left = functools.cache(usage.of_tenant)

        def is_borrowed(share: Share) -> bool:
            owner = self._tenant_of(share.binding.namespace)
            return owner.is_borrowing(left(owner), entitled & _use_of(share, usage).keys())

        ranking = Ranking.of_lost_work(clusters, now)
        no_higher = (each for each in shares() if each.binding.priority <= binding.priority)
        borrowed = sorted(
            (each for each in no_higher if is_borrowed(each) and each.can_be_evicted),
            key=ranking.importance,
        )
        # Those that together clear a node come first: the latest alone may be scattered.
        view = nodes() if borrowed else None
        together = by_arithmetic(ClusterRoom(view), borrowed, ranking) if view else None
        for share in filter(is_borrowed, dict.fromkeys([*(together or ()), *borrowed])):
            left(self._tenant_of(share.binding.namespace)).subtract(_use_of(share, usage))
            yield share

    @hookimpl
    def protect_victims(
        self,
        binding: Binding,
        bindings: Bindings,
        clusters: ClusterColumns,
        members: Members,
        objects: Objects,
    ) -> Callable[[Sequence[Share]], str | None] | None:
        """Only a higher priority that is within its own nominal takes what another is due."""
        if not self._entitled:
            return None
        usage = self._usage(bindings, clusters, members, objects)
        own, is_within = self._tenant_of(binding.namespace), self._entitlement_of(binding, usage)
        would_borrow = not is_within and not self._entitled.isdisjoint(_lacking(binding, usage))

        def objection(victims: Sequence[Share]) -> str | None:
            by_owner: dict[Tenant, list[Share]] = {}
            for share in victims:
                owner = self._tenant_of(share.binding.namespace)
                outranks = is_within and share.binding.priority < binding.priority
                if owner.name != own.name and not outranks:
                    by_owner.setdefault(owner, []).append(share)
            for owner, shares in by_owner.items():
                is_spared = would_borrow and not owner.is_borrowing(
                    usage.of_tenant(owner), self._entitled
                )
                if is_spared or not self._are_borrowed(owner, shares, usage):
                    return "their tenant's nominal"
            return None

        return objection

    @hookimpl
    def measure(
        self, bindings: Bindings, clusters: ClusterColumns, members: Members, objects: Objects
    ) -> Iterator[Measure]:
        usage = self._usage(bindings, clusters, members, objects)
        for name, share in self._shares(bindings, usage).items():
            text = "A tenant's dominant share of the fleet beyond its nominal, over its weight."
            yield Measure("tenant_share", share, {"tenant": name}, text)
        for tenant in self._present_tenants(bindings):
            nominal = {name: amount(name, size) for name, size in tenant.nominal.items()}
            use = {"pods": 0, **usage.of_tenant(tenant)}
            for gauge, amounts in (("tenant_usage", use), ("tenant_nominal", nominal)):
                for name, size in amounts.items():
                    value = size / 1000 if name == "cpu" else size
                    yield Measure(gauge, value, {"tenant": tenant.name, "resource": name})

    @functools.cached_property
    def _tenant_of(self) -> Callable[[str], Tenant]:
        find = functools.partial(find_tenant, self.tenants)
        return functools.lru_cache(_MOST_NAMESPACES_KEPT)(find)

    @functools.cached_property
    def _footprints(self) -> Footprints:
        return Footprints()

    @functools.cached_property
    def _entitled(self) -> set[str]:
        """All tenants are held to the same resources, or two could evict each other in turn."""
        return {name for each in self.tenants for name in each.nominal}

    def _usage(
        self, bindings: Bindings, clusters: ClusterColumns, members: Members, objects: Objects
    ) -> Usage:
        return Usage(self._tenant_of, self._footprints, bindings, clusters, members, objects)

    def _shares(self, bindings: Bindings, usage: Usage) -> dict[str, float]:
        return {each.name: float(usage.share(each)) for each in self._present_tenants(bindings)}

    def _present_tenants(self, bindings: Bindings) -> list[Tenant]:
        """Those that are configured, and those of the other namespaces that have a binding."""
        return list(dict.fromkeys((*self.tenants, *map(self._tenant_of, bindings.namespaces()))))

    def _entitlement_of(self, binding: Binding, usage: Usage) -> set[str]:
        """The resources that it lacks and its tenant is entitled to; none if it would borrow."""
        wanted = _lacking(binding, usage)
        tenant, entitled = self._tenant_of(binding.namespace), wanted.keys() & self._entitled
        if not entitled or tenant.is_borrowing(usage.of_tenant(tenant) + wanted, entitled):
            return set()
        return entitled

    def _are_borrowed(self, owner: Tenant, shares: Sequence[Share], usage: Usage) -> bool:
        """Whether a tenant is still a borrower when the last of these, or their replicas, goes."""
        left = usage.of_tenant(owner)
        for share in shares:
            left.subtract(_use_of(share, usage))
        units = (
            each.part(min(each.target.replicas, 1)) if each.can_shrink else each for each in shares
        )
        lasts = [use for each in units if (use := _use_of(each, usage)).keys() & self._entitled]
        return not lasts or any(
            owner.borrowed(left, name) + use[name] > 0
            for use in lasts
            for name in use.keys() & self._entitled
        )


def _lacking(binding: Binding, usage: Usage) -> Counter[str]:
    demand, copies = binding.demand, max(binding.replicas - sum(binding.held.values()), 1)
    grown = [each for target in binding.targets for each in binding.missing_on(target)]
    unit = grown or (demand.components if demand else ())
    lacking = (attrs.evolve(each, replicas=each.replicas * copies) for each in unit)
    return usage.of_pods(binding.resource.namespace, lacking)


def _use_of(share: Share, usage: Usage) -> Counter[str]:
    """As its tenant is charged for it, which near the end of a Job is for more than its pods."""
    alone = attrs.evolve(share.binding, targets=(share.target,))
    return usage.of_pods(share.pods.namespace, Bindings.pods_at_work(alone))


def _warn_of_unknown_resources(
    tenant: Tenant, clusters: ClusterColumns, members: Members, usage: Usage, warn: Warn
) -> None:
    for name in tenant.nominal | tenant.borrowing_limit:
        if name.endswith(device_use.SUFFIX):
            is_known = not all(map(members.objects, clusters.names)) or usage.size(name)
        else:
            is_known = usage.size(name) or not any(each.summary for each in clusters)
        if not is_known:
            present = {key for each in clusters if each.summary for key in each.summary.allocatable}
            close = difflib.get_close_matches(name, sorted(present), 1)
            hint = f"; did you mean {close[0]}?" if close else ""
            warn(f"FairShare: tenant {tenant.name} names {name}, which no cluster has{hint}")
