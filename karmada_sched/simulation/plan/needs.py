"""The fewest nodes to add for a binding that lacks room, each count tried on the real pipeline.

Dividing what is lacking by a node's size would ignore selectors, spread constraints, quotas and
every plugin. So new nodes are added to a copy of the member, and the binding is decided again. More
nodes are taken never to hurt, which lets the count be found by halving. Decisions are slow, so
bindings that differ only in their names share one answer.
"""

from __future__ import annotations

import bisect
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple, cast

import attrs

from karmada_sched.errors import first_few
from karmada_sched.member.growth.new_nodes import NewNode
from karmada_sched.member.local import LocalMember
from karmada_sched.model.binding import Binding
from karmada_sched.model.node_group import MOST_NODES
from karmada_sched.model.sized import as_sized
from karmada_sched.model.workload import Demand
from karmada_sched.pipeline.decision import Decision
from karmada_sched.pipeline.obstacle import Cause
from karmada_sched.pipeline.pipeline import Pipeline
from karmada_sched.pipeline.world import World
from karmada_sched.simulation.plan.likeness import Likeness
from karmada_sched.simulation.plan.node_kinds import (
    Need,
    NodeKind,
    NodeKinds,
    describe_needs_together,
)
from karmada_sched.simulation.plan.remembering import remembering_estimates
from karmada_sched.simulation.world.playback import Playback

Remedy = tuple[tuple[Need, ...], str]
"""The needs, fewest nodes first. Where there is none: what to add together, or why not to."""
Counts = Mapping[NodeKind, int]
_LetsIn = Callable[[Counts], bool]
# After so many decisions, a search ends at the first cluster where nodes help.
_MOST_TRIALS_OF_EVERY_WAY = 2000


class Shortfall(NamedTuple):
    """The ways to let some pods in that take the fewest nodes."""

    ways: Sequence[Counts]
    demand: Demand
    units: int


class NeedFinder:
    """Answers for each binding alone, on the fleet as a playback has left it.

    :param kinds: Those to choose from; by default that fleet's own.
    """

    def __init__(
        self, pipeline: Pipeline, playback: Playback, kinds: NodeKinds | None = None
    ) -> None:
        self._pipeline, self._playback = attrs.evolve(pipeline, results_are_kept=False), playback
        self.kinds = kinds or NodeKinds(playback.fleet.hosts)
        self.shortfalls: dict[str, list[Shortfall]] = {}
        """For each binding that it was asked about and that nodes would help."""
        self._likeness = Likeness(pipeline.registry, playback.fleet)
        self._known: dict[Hashable, tuple[Remedy, list[Counts]]] = {}
        self._is_over_quota = False
        self._ceilings: dict[str, str] = {}
        """By cluster, the limit that the decisions of one search have met there, in words."""
        self._trials = 0

    def for_failure(self, decision: Decision) -> Remedy:
        """For a binding that has no placement."""
        obstacle, demand = decision.obstacle, as_sized(decision.binding).demand
        if obstacle.cause is Cause.QUOTA:
            return (), "more nodes would not help, since its quota is used up"
        if not obstacle.shortages or demand is None:
            is_clusters = obstacle.cause is Cause.CLUSTER
            why = "too few clusters are eligible" if is_clusters else "it does not lack room"
            return (), f"more nodes would not help, since {why}"
        state = self._playback.engine.state
        record = state.records[decision.binding.key]
        binding, world = state.question(record)
        eligible = dict.fromkeys(name for each in obstacle.shortages for name in each.clusters)
        units = max(as_sized(binding).replicas, 1)
        if (key := (self._likeness.of(record, world), *eligible)) not in self._known:
            self._is_over_quota, self._ceilings = False, {}
            self._note_ceilings(decision)
            lets_in = partial(self._is_placed, binding, remembering_estimates(world))
            self._known[key] = self._search(eligible, demand, demand.pods * units, lets_in)
        remedy, fewest = self._known[key]
        if fewest:
            self.shortfalls[binding.key] = [Shortfall(fewest, demand, units)]
        return remedy

    def for_stranded(self, key: str) -> Remedy:
        """For one that is placed where some of its pods find no node, on any of its clusters."""
        found: list[Shortfall] = []
        unhelped: dict[str, Demand] = {}
        self._is_over_quota, self._ceilings = False, {}
        for name in self._playback.fleet.pending(key):
            missing = self._playback.fleet.tenancies[key][name].missing
            _, fewest = self._search([name], missing, missing.pods, partial(self._fits, missing))
            if fewest:
                found.append(Shortfall(fewest, missing, 1))
            else:
                unhelped[name] = missing
        needs = [need for each in found for need in needs_of(each.ways[0])]
        if found and not unhelped:
            self.shortfalls[key] = found
        if len(needs) == 1 and not unhelped:
            return tuple(needs), ""
        parts = [describe_needs_together(needs)] if needs else []
        if unhelped:
            most = max(unhelped.values(), key=lambda each: each.pods)
            parts.append(self._why_none(unhelped, most, most.pods))
        return (), "; ".join(parts)

    def _search(
        self, clusters: Collection[str], demand: Demand, pods: int, lets_in: _LetsIn
    ) -> tuple[Remedy, list[Counts]]:
        """The remedy, and its ways with the fewest nodes."""
        if self._ceilings.keys() >= set(clusters):  # each decision may ask a slow service
            return ((), self._why_none(clusters, demand, pods)), []
        ways = filter(None, (self._fewest(name, demand, pods, lets_in) for name in clusters))
        most = None if self._trials < _MOST_TRIALS_OF_EVERY_WAY else 1
        if found := sorted(islice(ways, most), key=lambda way: (way[1], way[0].cluster)):
            needs = tuple(kind.need(count) for kind, count in found)
            return (needs, ""), [{kind: n} for kind, n in found if n == needs[0].nodes]
        if together := self._fewest_together(clusters, demand, pods, lets_in):
            return ((), describe_needs_together(needs_of(together))), [together]
        return ((), self._why_none(clusters, demand, pods)), []

    def _why_none(self, clusters: Collection[str], demand: Demand, pods: int) -> str:
        if self._is_over_quota:
            return "more nodes alone would not help, since its quota would refuse it then"
        hosts, capped = self._playback.fleet.hosts, dict[str, list[str]]()
        for name in filter(self._ceilings.__contains__, clusters):
            capped.setdefault(self._ceilings[name], []).append(name)
        others = [name for name in clusters if name not in self._ceilings]
        known = [name for name in others if hosts[name].table]
        unknown = [name for name in others if not hosts[name].table]
        parts = [
            f"more nodes would not help on {first_few(names)}, since {why}"
            for why, names in capped.items()
        ]
        if pods * len(self._kinds_of(known, demand)) > MOST_NODES:
            parts.append(
                f"no way was found with up to {MOST_NODES:,} more nodes like those of "
                f"{first_few(known)}"
            )
        elif known:
            parts.append(
                f"more nodes like those of {first_few(known)}{' alone' if unknown else ''} would "
                "not help: see what its pods select, tolerate and request, and the members' quotas"
            )
        if unknown:
            parts.append(f"give the nodes of {first_few(unknown)} to learn how many to add")
        return "; ".join(parts)

    def _kinds_of(self, clusters: Iterable[str], demand: Demand) -> list[NodeKind]:
        return [kind for name in clusters for kind in self.kinds.for_pods(name, demand)]

    def _fewest(
        self, cluster: str, demand: Demand, pods: int, lets_in: _LetsIn
    ) -> tuple[NodeKind, int] | None:
        """Of one kind, on one cluster. Other nodes are named only if no group's would help."""

        def is_enough_of(kind: NodeKind, count: int) -> bool:
            return lets_in({kind: count})

        best, most = None, min(pods, MOST_NODES)
        for kind in self.kinds.for_pods(cluster, demand):
            if best and best.group and not kind.group:
                break
            is_enough = partial(is_enough_of, kind)
            if most and is_enough(most):
                best, most = kind, bisect.bisect_left(range(most), True, lo=1, key=is_enough) - 1
        return (best, most + 1) if best else None

    def _fewest_together(
        self, clusters: Iterable[str], demand: Demand, pods: int, lets_in: _LetsIn
    ) -> Counts:
        """Adds plenty of every kind everywhere, and then takes away all that can be spared."""
        kinds = self._kinds_of(clusters, demand)
        if len(kinds) <= 1:
            return {}
        plenty = dict.fromkeys(kinds, min(pods, MOST_NODES // len(kinds)))
        return without_spares(plenty, lets_in) if lets_in(plenty) else {}

    def _is_placed(self, binding: Binding, world: World, counts: Counts) -> bool:
        self._trials += 1
        decision = self._pipeline.decide(binding, world.with_nodes(_new_nodes(counts)))
        self._is_over_quota |= decision.cause is Cause.QUOTA
        self._note_ceilings(decision)
        return decision.scheduled

    def _note_ceilings(self, decision: Decision) -> None:
        profile = self._pipeline.registry.profile_for(decision.binding.scheduler_name)
        limits = {link.plugin for link in profile.links["limit_capacity"]} if profile else set()
        for report in decision.reports if limits and not decision.scheduled else ():
            found = report.estimate
            if found and found.estimator in limits and found.count + found.growth < found.wanted:
                self._ceilings[report.name] = f"{found.limited_by} ({found.estimator})"

    def _fits(self, missing: Demand, counts: Counts) -> bool:
        ((cluster, nodes),) = _new_nodes(counts).items()
        grown = cast("LocalMember", self._playback.fleet.members[cluster]).with_nodes(nodes)
        estimate = grown.estimate(self._playback.fleet.rules(), missing, ())
        return bool(estimate and estimate.count + estimate.growth)


def without_spares(enough: Counts, lets_in: _LetsIn) -> Counts:
    """Takes away what can be spared of each kind in turn, the last first."""
    counts = dict(enough)

    def is_enough(kind: NodeKind, count: int) -> bool:
        return lets_in(counts | {kind: count})

    for kind, most in reversed(list(enough.items())):
        if is_enough(kind, 0):
            del counts[kind]
        else:
            counts[kind] = bisect.bisect_left(range(most), True, lo=1, key=partial(is_enough, kind))
    return counts


def needs_of(counts: Counts) -> list[Need]:
    """In order of cluster."""
    needs = (kind.need(count) for kind, count in counts.items())
    return sorted(needs, key=lambda each: (each.cluster, each.like))


def _new_nodes(counts: Counts) -> dict[str, Sequence[NewNode]]:
    added: dict[str, Sequence[NewNode]] = {}
    for kind, count in counts.items():
        added[kind.cluster] = [*added.get(kind.cluster, ()), *kind.nodes(count)]
    return added
