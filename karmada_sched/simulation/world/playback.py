"""A whole Karmada in memory: the engine, an API server, the controllers and the members.

`plan` and `simulate` both play on this. It differs from the real one in that nothing takes time:
pods start and end at once, and summaries and statuses show that at once.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterable, Set
from functools import partial

import attrs

from karmada_sched.engine.effects import Decided, Effect, Revise, Write
from karmada_sched.engine.engine import Engine
from karmada_sched.engine.events import (
    ObjectChanged,
    ObjectsGiven,
    PodsCounted,
    ResourceGiven,
    RoomGained,
    WriteEnded,
)
from karmada_sched.engine.options import INSTANT, DeschedulingRules, EngineOptions, Timings
from karmada_sched.engine.timers import Timers
from karmada_sched.model.binding import Binding, Target, read_targets
from karmada_sched.model.cluster_columns import ClusterColumns
from karmada_sched.model.fields import Fields, Json
from karmada_sched.model.sized import known_labels
from karmada_sched.pipeline.decision import Decision, raise_if_bad_input
from karmada_sched.pipeline.patches import merge
from karmada_sched.pipeline.pipeline import Pipeline
from karmada_sched.pipeline.returning import needless_evictions, with_pods_left_behind
from karmada_sched.simulation.world import controllers
from karmada_sched.simulation.world.autoscaler import Autoscalers
from karmada_sched.simulation.world.driver import SimulatedDriver
from karmada_sched.simulation.world.fleet import Fleet
from karmada_sched.simulation.world.idle_time import IdleTime
from karmada_sched.simulation.world.listener import Listener
from karmada_sched.simulation.world.scene import Entry, Scene
from karmada_sched.simulation.world.store import Store

# Plugins may ask to be called again for ever. After so many such calls in vain, a run is over.
_CALLS_IN_VAIN, _CALLS_IN_VAIN_FOR_EACH_BINDING = 200, 20
# A profile may send a binding back to the cluster whose taint has evicted it, for ever.
_MOST_EVICTIONS_BY_A_TAINT = 3
# An estimator may promise room again and again where pods find no node.
_MOST_RESCUES = 8
_A_YEAR = 365 * 24 * 3600
_DESCHEDULING = DeschedulingRules()


class Playback(SimulatedDriver):
    """The caller adds bindings, puts actions on the `agenda`, and calls `play`."""

    def __init__(
        self,
        pipeline: Pipeline,
        scene: Scene,
        fleet: Fleet,
        store: Store,
        now: float,
        timings: Timings = INSTANT,
    ) -> None:
        options = EngineOptions(
            scheduler_names=scene.scheduler_names,
            descheduling=_DESCHEDULING,
            timings=timings,
            present=scene.present,
        )
        pipeline = attrs.evolve(pipeline, on_fault=self._warn_once)
        super().__init__(store, lambda: Engine(pipeline, options, fleet.members), now)
        self.scene, self.fleet, self.listener = scene, fleet, Listener()
        self.agenda = Timers[Callable[[], object]]()
        self.bindings: dict[str, Binding] = {}
        """As they arrived, with their real sizes."""
        self.decisions: dict[str, Decision] = {}
        """The latest on each."""
        self.not_descheduled: set[str] = set()
        self.last_change = fleet.now = now
        self.autoscalers = Autoscalers(fleet, self.agenda)
        self._counts: dict[str, PodsCounted] = {}
        """What the engine was last told."""
        self.never_at_rest: dict[str, str] = {}
        """The bindings whose evictions would not end and are no longer played, each with why."""
        self._evictions_due: dict[tuple[str, str], tuple[float, Callable[[], object]]] = {}
        """By binding and cluster, the time and the action on the agenda."""
        self._evictions_by_taints: Counter[tuple[str, str]] = Counter()
        self._rescues: Counter[str] = Counter()
        self._warned: set[str] = set()
        self.pending_warnings: set[str] = set()
        """The warnings that pods will find no room. Whether they do is then played."""
        self._touched_namespaces: set[str] = set()
        clusters = [fleet.cluster(name) for name in fleet.hosts]
        given = ObjectsGiven(clusters=clusters, quotas=scene.quotas, others=scene.others)
        store.changes.clear()
        store.changes.append(given)

    def fork(self, pipeline: Pipeline) -> Playback:
        """A copy that goes its own way."""
        twin = Playback(pipeline, self.scene, self.fleet.copy(), self.store.copy(), self.now)
        twin.bindings, twin.not_descheduled = dict(self.bindings), self.not_descheduled
        versions = (each.stored for each in self.engine.state.records.values())
        # Unclaimed, so that the new engine looks only at those that change from now on.
        stored = [attrs.evolve(each, claimed=False) for each in versions]
        twin.never_at_rest = dict(self.never_at_rest)
        twin._counts, twin._warned = dict(self._counts), self._warned
        twin.pending_warnings = self.pending_warnings
        twin.store.changes.append(ObjectsGiven(bindings=stored, counts=dict(self._counts)))
        twin._touched_namespaces = {each.namespace for each in self.scene.quotas}
        return twin

    def add(self, entries: Iterable[Entry]) -> None:
        """Create bindings. Those that are placed already take their room before any other."""
        listed = list(entries)
        for entry in listed:
            self.bindings[entry.key] = entry.binding
            for fault in entry.faults:
                self._warn_once(fault)
            self.create(entry)
            self._touched_namespaces.add(entry.binding.namespace)
            self.fleet.floors[entry.key] = entry.minimum.on_each_cluster if entry.minimum else 0
            if entry.key in self.fleet.tenancies:  # its pods are from an earlier playback
                self.fleet.touched_bindings[entry.key] = None
                continue
            running = entry.as_it_runs
            if running.evictions:
                needless = needless_evictions(running, ClusterColumns(self.scene.clusters))
                running = with_pods_left_behind(running, needless)
            self.fleet.adopt(running, entry.shown, selector_of=entry.binding)
        for entry in listed:
            self.fleet.fill(entry.key)
            if entry.binding.targets:
                self.listener.placed(entry.key, entry.binding.targets)

    def create(self, entry: Entry) -> None:
        """Make a binding known to the store and the engine."""
        self.store.put(entry.binding.manifest)
        self.store.changes.append(
            ResourceGiven(entry.key, entry.binding.interpreted, known_labels(entry.binding))
        )

    def replace_pods(self, key: str, unchanged_on: Set[str]) -> None:
        """Roll out a binding's new template, on all its other clusters."""
        anew = self.fleet.tenancies[key].keys() - unchanged_on
        self.fleet.follow(self.bindings[key], self.targets(key), anew=anew)

    def reschedule(self, key: str) -> None:
        """Have a binding placed from scratch."""
        self.now = max(self.now, self.scene.start + 1)  # later than any decision of the input
        self._patch(key, controllers.reschedule_patch(self.now))

    def rescale(self, key: str, replicas: int) -> None:
        """Change a binding's replicas, unless it is gone."""
        if binding := self.bindings.get(key):
            workload = attrs.evolve(binding.workload, replicas=replicas)
            self.bindings[key] = attrs.evolve(binding, workload=workload)
            self._patch(key, {"spec": {"replicas": replicas}})

    def remove(self, key: str, *, leaves_pods: bool = False) -> None:
        """Delete a binding."""
        for cluster in self.fleet.tenancies[key]:
            self._call_off_eviction(key, cluster)
        binding = self.bindings.pop(key)
        self.store.delete(binding.manifest)
        self.fleet.remove(binding, leaves_pods=leaves_pods)
        self.decisions.pop(key, None)
        self._counts.pop(key, None)
        self._touched_namespaces.add(binding.namespace)

    def dispatch(self, key: str) -> None:
        """Have the members follow a binding's placement."""
        before = self.fleet.tenancies[key]
        self.fleet.follow(self.bindings[key], self.targets(key))
        after = self.fleet.tenancies[key]
        for name in before.keys() - after.keys():
            self._call_off_eviction(key, name)
        for name in after:
            if name not in before and self.fleet.has_evicting_taint(name):
                self._evict_after(self._seconds_tolerated(key, name), key, name)

    def least_run_time(self, key: str) -> float:
        """For how many more seconds a binding is known to run where it is."""
        return 0

    def expect_end(self, key: str, seconds: float) -> None:
        """Is told in how long a binding will be removed. Here its pods run until then."""

    def manifest(self, key: str) -> Json:
        """A binding as it is stored."""
        return self.store.get(self.bindings[key].manifest) or {}

    def targets(self, key: str) -> tuple[Target, ...]:
        """Where it is placed."""
        return read_targets(Fields(self.manifest(key)))

    def is_scheduled(self, key: str) -> bool:
        """Whether the scheduler has found a placement for its present spec."""
        manifest = self.manifest(key)
        status = Fields(manifest).child("status")
        scheduled = (
            each for each in status.children("conditions") if each.text("type") == "Scheduled"
        )
        observed = status.raw.get("schedulerObservedGeneration")
        return observed == manifest["metadata"]["generation"] and any(
            each.text("status") == "True" for each in scheduled
        )

    def lose(self, cluster: str) -> None:
        """Remove a cluster for good, and take it out of every placement."""
        self.fleet.lose(cluster)
        self.store.changes.append(ObjectChanged("Cluster", cluster, None))
        for key in self._placed_on(cluster):
            self._evict(key, cluster, f"cluster {cluster} is lost")

    def evict_from_absent_clusters(self, key: str) -> None:
        """Take the clusters that the input does not have out of a placement."""
        for name in self.bindings[key].held:
            if name not in self.fleet.hosts:
                self._evict(key, name, f"cluster {name} is not in the input, so it counts as lost")

    def evict_by_taints(self, cluster: str, keys: Iterable[str] | None = None) -> None:
        """Evict those that do not tolerate a cluster's taints, now or when their time is up."""
        if self.fleet.has_evicting_taint(cluster):
            for key in self._placed_on(cluster) if keys is None else keys:
                if seconds := self._seconds_tolerated(key, cluster):
                    self._evict_after(seconds, key, cluster)
                else:
                    self._evict_by_taint(key, cluster)

    def take_down(self, cluster: str) -> None:
        """Begin an outage."""
        for key in self.fleet.take_down(cluster):
            self.listener.interrupted(key)
        self.evict_by_taints(cluster)

    def bring_up(self, cluster: str) -> None:
        """End it."""
        self.fleet.bring_up(cluster)
        for key in self._placed_on(cluster):
            self._call_off_eviction(key, cluster)
        self.evict_by_taints(cluster)  # by those that it had before the outage
        self._report_on_fleet()
        for key in self.bindings:
            self._patch(key, controllers.end_of_eviction_patch(self.manifest(key), cluster))

    def play(self, until: float = math.inf) -> None:
        """Run until then, or until nothing more can happen."""
        in_vain, idle_time = 0, IdleTime(self.engine, _DESCHEDULING)
        while True:
            self.fleet.now = self.now
            for action in self.agenda.pop_due(self.now):
                self.last_change = self.now
                action()
            self._report_on_fleet()
            self.run(0)
            if self.autoscalers.scan():
                continue
            self.listener.settled()
            in_vain = 0 if self.agenda or self.last_change == self.now else in_vain + 1
            patience = _CALLS_IN_VAIN + _CALLS_IN_VAIN_FOR_EACH_BINDING * len(self.bindings)
            next_event = min(self.agenda.next_due, self._under_way.next_due, until)
            step_at = idle_time.next_step(self.next_due, next_event, self.last_change)
            due = min(self.agenda.next_due, step_at)
            is_far_off = not self.agenda and due > self.last_change + _A_YEAR
            if due > until or is_far_off or in_vain > patience:
                return
            self.now = due

    def carry_out(self, effect: Effect) -> None:
        if isinstance(effect, Decided):
            raise_if_bad_input(effect.decision.obstacle.fault)
            self.decisions[effect.decision.binding.key] = effect.decision
            self._pass_on_warnings(effect.decision)
        super().carry_out(effect)

    def perform(self, write: Write) -> WriteEnded:
        key = write.stored.key
        if key not in self.bindings:
            return super().perform(write)
        before = self.manifest(key)["spec"].get("clusters")
        ended = super().perform(write)
        if self.manifest(key)["spec"].get("clusters") != before:
            self._follow(key, write.evicts_because())
            self._rescues[key] += isinstance(write, Revise) and "rescued" in write.outcomes
            if self._rescues[key] >= _MOST_RESCUES:
                self.not_descheduled = {*self.not_descheduled, key}
        self.fleet.touched_bindings[key] = None
        self._report_on_fleet()
        return ended

    def before_step(self) -> None:
        """Do what the quota controller does, where usage beyond these bindings' was given."""
        cache, recounted = self.engine.state.cache, []
        for quota in self.scene.quotas if self._touched_namespaces else ():
            if quota.used and quota.namespace in self._touched_namespaces:
                ours = quota.share_of(cache.bindings.usage(quota.namespace))
                recounted.append(quota.charged(ours))
        self._touched_namespaces.clear()
        if recounted:
            self.engine.apply(ObjectsGiven(quotas=recounted), self.now)

    def _pass_on_warnings(self, decision: Decision) -> None:
        key = decision.binding.key
        for warning in decision.warnings:
            self._warn_once(f"{key}: {warning}")
        self.pending_warnings.update(
            f"{key}: {each}" for each in decision.evidence.pending_warnings
        )

    def _warn_once(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self.scene.warn(text)

    def _count_pods(self, key: str) -> PodsCounted:
        has_pending = key not in self.not_descheduled and bool(self.fleet.pending(key))
        return PodsCounted(key, self.fleet.running(key), has_pending)

    def _placed_on(self, cluster: str) -> list[str]:
        return [key for key, tenancies in self.fleet.tenancies.items() if cluster in tenancies]

    def _seconds_tolerated(self, key: str, cluster: str) -> float:
        return controllers.seconds_tolerated(self.bindings[key], self.fleet.cluster(cluster))

    def _evict_after(self, seconds: float, key: str, cluster: str) -> None:
        """An eviction that is due earlier stands."""
        due, planned = self.now + seconds, self._evictions_due.get((key, cluster))
        if due < (planned[0] if planned else math.inf):
            self._call_off_eviction(key, cluster)
            action = partial(self._evict_by_taint, key, cluster)
            self._evictions_due[key, cluster] = due, action
            self.agenda.set(action, due)

    def _call_off_eviction(self, key: str, cluster: str) -> None:
        if planned := self._evictions_due.pop((key, cluster), None):
            self.agenda.cancel(planned[1])

    def _evict_by_taint(self, key: str, cluster: str) -> None:
        taints = (each for each in self.fleet.cluster(cluster).taints if each.effect == "NoExecute")
        why = f"cluster {cluster} has the taint {', '.join(map(str, taints))}"
        self._evictions_by_taints[key, cluster] += 1
        if self._evictions_by_taints[key, cluster] <= _MOST_EVICTIONS_BY_A_TAINT:
            self._evict(key, cluster, why)
            return
        self.never_at_rest[key] = text = f"it is placed and evicted again and again, since {why}"
        self._warn_once(f"{key}: {text}; its further evictions are left out")

    def _evict(self, key: str, cluster: str, why: str) -> None:
        if self._patch(key, controllers.eviction_patch(self.manifest(key), cluster, self.now)):
            self._follow(key, why)

    def _patch(self, key: str, patch: Json | None) -> bool:
        if patch:
            self.store.put(merge(self.manifest(key), patch))
        return bool(patch)

    def _follow(self, key: str, evicted_because: str) -> None:
        binding, targets = self.bindings[key], self.targets(key)
        self.last_change = self.now
        self.dispatch(key)
        self._touched_namespaces.add(binding.namespace)
        if evicted_because:
            self.listener.evicted(key, evicted_because)
        self.listener.placed(key, targets)

    def _report_on_fleet(self) -> None:
        """Let waiting pods take the room that has come free, and tell the engine of it all."""
        fleet, changes = self.fleet, self.store.changes
        for name in fleet.freed_clusters:
            fleet.start_pending(name)
        for key in fleet.touched_bindings:
            if (count := self._count_pods(key)) != self._counts.get(key):
                self._counts[key] = count
                changes.append(count)
            self.listener.counted(key)
        if fleet.touched_clusters:
            changes.append(ObjectsGiven(clusters=list(map(fleet.cluster, fleet.touched_clusters))))
        if fleet.freed_clusters:
            changes.append(RoomGained(list(fleet.freed_clusters)))
        for each in (fleet.touched_bindings, fleet.touched_clusters, fleet.freed_clusters):
            each.clear()
