"""Says what a binding waits for, when no known end lets it start."""

from __future__ import annotations

import functools
from collections.abc import Iterable

from karmada_sched.engine.state.record import Record
from karmada_sched.errors import first_few
from karmada_sched.model.cluster import Cluster
from karmada_sched.model.resources import amounts
from karmada_sched.pipeline.obstacle import Cause, Obstacle
from karmada_sched.simulation.forecast.run_times import is_at_work


class Holders:
    """The placed workloads among some records, none of which has a known end."""

    def __init__(self, records: Iterable[Record], clusters: Iterable[Cluster]) -> None:
        self._sizes = {
            each.name: amounts(each.summary.allocatable) for each in clusters if each.summary
        }
        self._placed = [
            (each.binding, frozenset(demand.resources))
            for each in records
            if each.binding.targets and (demand := each.sized.demand) and is_at_work(each)
        ]
        self._rivals = functools.cache(self._find_rivals)

    def describe_wait(self, record: Record, obstacle: Obstacle) -> str:
        """In one or two sentences."""
        demand = record.sized.demand
        resources = frozenset(demand.resources if demand else ())
        if obstacle.cause is Cause.ROOM:
            clusters = frozenset(name for each in obstacle.shortages for name in each.clusters)
            if lacking := self._short_when_empty(record, obstacle, clusters):
                return f"It waits for more nodes, since its clusters have too little {lacking}."
            what, rivals = "room", self._rivals(resources, clusters, None)
        elif obstacle.cause is Cause.QUOTA:
            what, rivals = "quota", self._rivals(resources, None, record.binding.namespace)
        else:
            why = record.outcome.message.removesuffix(".") if record.outcome else "it has failed"
            return f"It does not wait for other work to end: {why}."
        rivals = [key for key in rivals if key != record.key]
        if not rivals:
            return f"It waits for {what}, and no workload's end would leave it enough."
        verb = "has" if len(rivals) == 1 else "have"
        return f"It waits for {what}, and {first_few(rivals)} {verb} no known end."

    def _short_when_empty(
        self, record: Record, obstacle: Obstacle, clusters: frozenset[str]
    ) -> str:
        """A resource of which it needs more than they have. Some only plugins can count."""
        sized, demand = record.sized, record.sized.demand
        if demand is None or not clusters or not clusters <= self._sizes.keys():
            return ""
        units = 1 if sized.workload.components else sized.replicas
        together = max if all(each.most_clusters == 1 for each in obstacle.shortages) else sum
        for name, need in demand.resources.items():
            if 0 < together(self._sizes[each].get(name, 0) for each in clusters) < need * units:
                return name
        return ""

    def _find_rivals(
        self, resources: frozenset[str], clusters: frozenset[str] | None, namespace: str | None
    ) -> list[str]:
        """Those that use the most of these kinds of resource: for a GPU job, those with GPUs."""
        in_common = {
            binding.key: len(resources & theirs)
            for binding, theirs in self._placed
            if namespace in (None, binding.namespace)
            and (not clusters or not clusters.isdisjoint(binding.held))
        }
        most = max(in_common.values(), default=0)
        return sorted(key for key, count in in_common.items() if count == most)
