"""A playback of a recording, in which the control plane and the members are as slow as they were.

A fleet is chaotic: a pod that lands on another node, or an end that comes a second early, changes
all that follows. So where the scheduler makes a placement that the real one made at about the same
time, it is stored, dispatched and given nodes as it was then. Any other takes no time. The engine
follows the members' pods, and so waits for them wherever a live one does.
"""

from __future__ import annotations

import bisect
import math
from collections.abc import Callable, Iterable, Mapping
from functools import partial

import attrs

from karmada_sched.engine.effects import Write
from karmada_sched.engine.events import ResourceGiven
from karmada_sched.engine.options import Timings
from karmada_sched.manifests.history import LONGEST_LATENCY, History, PastPlacement
from karmada_sched.model.binding import Target, read_targets
from karmada_sched.model.fields import Fields
from karmada_sched.model.sized import known_labels
from karmada_sched.model.workload import Workload
from karmada_sched.pipeline.pipeline import Pipeline
from karmada_sched.simulation.world.playback import Playback
from karmada_sched.simulation.world.scene import Entry, Scene
from karmada_sched.simulation.world.store import Store

_AS_LIVE = Timings(longest_wait=math.inf, summary_lag=0, rest_for_a_hundred_waiting=0)
"""Pods take time to end, but summaries are current and no event is missed."""


class Replay(Playback):
    """`histories` are by binding."""

    def __init__(self, pipeline: Pipeline, scene: Scene, histories: Mapping[str, History]) -> None:
        fleet = scene.new_fleet(is_followed=True)
        super().__init__(pipeline, scene, fleet, Store(), scene.start, _AS_LIVE)
        self._histories = histories
        self._dispatches: dict[str, Callable[[], object]] = {}
        """By binding, the action on the agenda by which its members catch up with it."""
        self._admissions: dict[str, Callable[[], object]] = {}
        """The same for the end of a stranding."""
        self._pod_ends: dict[str, list[Callable[[], object]]] = {}
        self._repeated: dict[str, PastPlacement | None] = {}
        """By binding, the real placement that its present one repeats."""

    def add(self, entries: Iterable[Entry]) -> None:
        listed = list(entries)
        for entry in listed:
            if entry.binding.targets:
                self._bind_as_in(self._past(entry.key, entry.binding.targets), entry.key)
        super().add(listed)

    def create(self, entry: Entry) -> None:
        workload = entry.binding.interpreted
        if workload and not _selects_its_templates(workload):
            # Simulated pods have only their templates' labels, so the engine would wait for them.
            unselected = attrs.evolve(workload, pod_selector=None)
            entry = attrs.evolve(entry, binding=attrs.evolve(entry.binding, interpreted=unselected))
        super().create(entry)

    def remove(self, key: str, *, leaves_pods: bool = False) -> None:
        self._call_off(self._dispatches, key)
        self._bind_as_in(None, key)
        self.expect_end(key, math.inf)
        binding = self.bindings[key]
        if self._history(key).has_finished:
            # Or the scheduler would wait for its pods to end, as after a deletion.
            finished = attrs.evolve(binding.interpreted or binding.workload, has_finished=True)
            self.store.changes.append(ResourceGiven(key, finished, known_labels(binding)))
        super().remove(key, leaves_pods=leaves_pods)

    def least_run_time(self, key: str) -> float:
        """Its run time is that of its last run, which may have gone on from a checkpoint."""
        if past := self._repeated.get(key):
            later = (each for each in self._history(key).placements if each.at > past.at)
            if (then := next(later, None)) and past.clusters.keys().isdisjoint(then.clusters):
                return self.scene.start + then.at + LONGEST_LATENCY - self.now
        return 0

    def expect_end(self, key: str, seconds: float) -> None:
        for action in self._pod_ends.pop(key, ()):
            self.agenda.cancel(action)
        for cluster, node, ahead in self._history(key).pod_ends if seconds < math.inf else ():
            action = partial(self.fleet.end_pod, key, cluster, node)
            self._pod_ends.setdefault(key, []).append(action)
            self.agenda.set(action, self.now + max(seconds - ahead, 0))

    def is_scheduled(self, key: str) -> bool:
        return key not in self._dispatches and super().is_scheduled(key)

    def end_of(self, write: Write) -> float:
        patch = Fields(write.object_patch() or {})
        if "clusters" in patch.child("spec").raw and (
            past := self._past(write.stored.key, read_targets(patch))
        ):
            return max(self.now, self.scene.start + past.at)
        return self.now

    def dispatch(self, key: str) -> None:
        self._call_off(self._dispatches, key)
        past = self._past(key, self.targets(key))
        self._bind_as_in(past, key)
        due = self._followed_at(past) if past and not past.stranded_on else math.inf
        if self.now < due < math.inf:
            self._dispatches[key] = partial(self._catch_up, key)
            self.agenda.set(self._dispatches[key], due)
        else:
            super().dispatch(key)

    def _catch_up(self, key: str) -> None:
        del self._dispatches[key]
        super().dispatch(key)

    def _bind_as_in(self, past: PastPlacement | None, key: str) -> None:
        self._call_off(self._admissions, key)
        self._repeated[key] = past
        self.fleet.favoured_nodes[key] = past.nodes if past else {}
        self.fleet.refused_on[key] = past.stranded_on if past else ()
        if past and past.stranded_on:
            self._admissions[key] = partial(self._admit, key)
            self.agenda.set(self._admissions[key], max(self.now, self._followed_at(past)))

    def _admit(self, key: str) -> None:
        for cluster in self.fleet.hosts.keys() & self.fleet.refused_on.pop(key):
            self.fleet.start_pending(cluster)

    def _call_off(self, actions: dict[str, Callable[[], object]], key: str) -> None:
        if action := actions.pop(key, None):
            self.agenda.cancel(action)

    def _followed_at(self, past: PastPlacement) -> float:
        return math.inf if past.followed_at is None else self.scene.start + past.followed_at

    def _history(self, key: str) -> History:
        return self._histories.get(key) or History()

    def _past(self, key: str, targets: Iterable[Target]) -> PastPlacement | None:
        """The real placement on these clusters that was made at about this time."""
        placements = self._history(key).placements
        clusters, now = {each.name: each.replicas for each in targets}, self.now - self.scene.start
        first, last = (
            bisect.bisect(placements, now + offset, key=lambda each: each.at)
            for offset in (-LONGEST_LATENCY, LONGEST_LATENCY)
        )
        alike = (each for each in placements[first:last] if each.clusters == clusters)
        return min(alike, key=lambda each: abs(each.at - now), default=None)


def _selects_its_templates(workload: Workload) -> bool:
    selector, demand = workload.pod_selector, workload.demand("")
    templates = (each.request.template for each in (demand.components if demand else ()))
    return all(
        selector and each and selector.matches(each.child("metadata").text_map("labels"))
        for each in templates
    )
