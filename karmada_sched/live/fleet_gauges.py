"""The gauges of the fleet's state: tenants, waits and held room. Only the leader shows them.

The engine's thread works them out now and then, and a scrape only reads the latest result.
"""

from __future__ import annotations

import math
import time
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence

from prometheus_client import CollectorRegistry
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from karmada_sched.engine.engine import Engine
from karmada_sched.engine.state.hold import Purpose
from karmada_sched.engine.state.record import Stage
from karmada_sched.engine.state.state import State
from karmada_sched.engine.state.unfilled import unfilled_holds
from karmada_sched.engine.tenants import NOMINAL, USAGE, TenantUse, in_base_units, tenant_uses
from karmada_sched.model.answers import Measure
from karmada_sched.model.resources import CPU, MEMORY, PODS
from karmada_sched.pipeline.obstacle import Cause

_LEAST_REST, _REST_FOR_A_SECOND_OF_WORK, _LONGEST_REST = 2.0, 100, 30.0
MOST_TENANTS, MOST_RESOURCES = 500, 16
_OTHERS = "(others)"
_UNTRIED = "Turn"
"""The cause of those that only wait for a decision."""


class FleetGauges(Collector):
    """With those of plugins."""

    def __init__(self, registry: CollectorRegistry) -> None:
        self.resources: Sequence[str] = ()
        """Those that are shown."""
        self._latest: Sequence[Measure] = ()
        self._due_at = -math.inf
        registry.register(self)

    def refresh_if_due(self, engine: Engine) -> bool:
        """Says whether it was. It takes about a hundredth of the time at most."""
        if time.monotonic() < self._due_at:
            return False
        started, of_plugins = time.monotonic(), engine.measures()
        tenants = tenant_uses(engine.state, of_plugins)
        longest, waiting = _waits(engine, tenants)
        self.resources, shown = _main_resources(tenants), _main_tenants(tenants, waiting)
        left_out = (tenants.keys() | waiting.keys()) - shown
        self._latest = [
            *(m for m in of_plugins if _is_shown(m, left_out)),
            *_of_tenants(tenants, waiting, shown, self.resources),
            *longest,
            *_held_room(engine.state, self.resources),
        ]
        rest = (time.monotonic() - started) * _REST_FOR_A_SECOND_OF_WORK
        self._due_at = time.monotonic() + min(max(rest, _LEAST_REST), _LONGEST_REST)
        return True

    def clear(self) -> None:
        """Show nothing, until the next refresh."""
        self._latest, self._due_at = (), -math.inf

    def collect(self) -> Iterator[GaugeMetricFamily]:
        families: dict[str, GaugeMetricFamily] = {}
        for each in {(m.name, *m.labels.items()): m for m in self._latest}.values():
            if (name := f"karmada_sched_{each.name}") not in families:
                families[name] = GaugeMetricFamily(name, each.help)
            families[name].add_sample(name, dict(each.labels), each.value)
        yield from families.values()


def _is_shown(measure: Measure, left_out: Collection[str]) -> bool:
    return measure.name not in (USAGE, NOMINAL) and measure.labels.get("tenant") not in left_out


def _main_resources(tenants: Mapping[str, TenantUse]) -> list[str]:
    """Anybody can make up a resource's name. Those that the most tenants have come first."""
    common = Counter(name for each in tenants.values() for name in (*each.usage, *each.nominal))
    names = dict.fromkeys((CPU, MEMORY, PODS, *(name for name, _ in common.most_common())))
    return list(names)[:MOST_RESOURCES]


def _main_tenants(tenants: Mapping[str, TenantUse], waiting: Counter[str]) -> set[str]:
    """Those with a nominal, and then the largest."""

    def importance(name: str) -> tuple[bool, float]:
        tenant = tenants.get(name) or TenantUse()
        return bool(tenant.nominal), tenant.usage.get(PODS, 0) + waiting[name]

    return set(sorted({**tenants, **waiting}, key=importance, reverse=True)[:MOST_TENANTS])


def _of_tenants(
    tenants: Mapping[str, TenantUse],
    waiting: Counter[str],
    shown: Collection[str],
    resources: Collection[str],
) -> Iterator[Measure]:
    def label(name: str) -> str:
        return name if name in shown else _OTHERS

    texts = {
        USAGE: "What a tenant's placed workloads request; cpu in cores, memory in bytes.",
        NOMINAL: "What a tenant is entitled to; cpu in cores, memory in bytes.",
    }
    totals: dict[tuple[str, str, str], float] = {}
    for name, tenant in tenants.items():
        for gauge, amounts in ((USAGE, tenant.usage), (NOMINAL, tenant.nominal)):
            for resource in amounts.keys() & resources:
                key = gauge, label(name), resource
                totals[key] = totals.get(key, 0) + amounts[resource]
    for (gauge, name, resource), total in totals.items():
        yield Measure(gauge, total, {"tenant": name, "resource": resource}, texts[gauge])
    counts = Counter[str]()
    for name in {**tenants, **waiting}:
        counts[label(name)] += waiting[name]
    for name, count in counts.items():
        text = "A tenant's bindings that wait."
        yield Measure("tenant_waiting_bindings", count, {"tenant": name}, text)


def _waits(engine: Engine, tenants: Collection[str]) -> tuple[list[Measure], Counter[str]]:
    """The gauges by cause, and how many wait of each tenant."""
    now, causes = engine.state.now, (*Cause, _UNTRIED)
    counts, oldest = dict.fromkeys(causes, 0), dict.fromkeys(causes, now)
    by_tenant = Counter[str]()
    for record in engine.scheduling.queue.records.values():
        turn, wait = record.turn, record.turn.wait
        if turn.stage is Stage.SETTLED or turn.stage is Stage.WRITING:
            continue
        cause = wait.obstacle.cause if wait else _UNTRIED
        since = record.failing_since if wait else None
        counts[cause] += 1
        oldest[cause] = min(oldest[cause], turn.queued_at if since is None else since)
        is_named = turn.queue and turn.queue in tenants  # as FairShare names its queues
        by_tenant[turn.queue if is_named else record.binding.namespace] += 1
    measures = []
    for cause in causes:
        labels, seconds = {"cause": cause}, now - oldest[cause]
        measures += [
            Measure("waiting_bindings", counts[cause], labels, "Bindings, by what they wait for."),
            Measure("longest_wait_seconds", seconds, labels, "The longest wait that goes on."),
        ]
    return measures, by_tenant


def _held_room(state: State, resources: Collection[str]) -> Iterator[Measure]:
    held = {purpose: Counter[str]() for purpose in Purpose}
    for _, hold in unfilled_holds(state):
        if hold.pods:
            held[hold.purpose].update(hold.pods.resources)
    text = "Room that is promised and not used yet; cpu in cores, memory in bytes."
    for purpose, amounts in held.items():
        for name in resources:
            labels = {"purpose": purpose, "resource": name}
            yield Measure("held_room", in_base_units(name, amounts[name]), labels, text)
