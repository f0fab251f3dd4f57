"""Follows each workload from its arrival to its end, and keeps its file up to date."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

import attrs
import msgspec

from karmada_sched.engine.annotations import STRANDED, StoredStranding, record_text
from karmada_sched.manifests.history import HISTORY, History
from karmada_sched.manifests.recorded import RECORDED, Recorded
from karmada_sched.model.binding import Binding, clusters_losing
from karmada_sched.model.fields import Fields, Manifest
from karmada_sched.model.projection import FieldTree, project
from karmada_sched.model.selectors import LabelSelector
from karmada_sched.model.sized import known_labels
from karmada_sched.pipeline.patches import merge
from karmada_sched.recording import allowed
from karmada_sched.recording.folder import Folder
from karmada_sched.recording.gaps import Gaps
from karmada_sched.recording.observer import Observation
from karmada_sched.recording.placements import Placements
from karmada_sched.simulation.simulate.timeline import Lifetime


@attrs.define
class _Life:
    file: Path
    manifest: dict[str, Any]
    """As it arrived."""
    times: Lifetime
    last: Observation
    was_there: bool
    """Whether it was placed when the recording began."""
    history: History
    """As it was last written."""
    placements: Placements = attrs.field(factory=Placements)
    placed: float | None = None
    created: float | None = None
    """When its pods were."""
    bound: float | None = None
    """When they all had nodes, if the members were watched."""
    dispatched: float | None = None
    """The same, if that is in its history, so that a replay waits for it."""
    started: float | None = None
    """All five are since its last eviction, since a simulated workload starts over."""
    was_evicted: bool = False
    has_changed: bool = False
    was_partly_stranded: bool = False

    @property
    def delay(self) -> float:
        """From its room in a replay to its start. A replay has its own wait for nodes."""
        if self.dispatched is not None and self.started is not None:
            return max(self.started - self.dispatched, 0)
        if self.placed is None or self.created is None or self.started is None:
            return 0.0
        return self.created - self.placed

    def running_since(self, *, has_finished: bool) -> float | None:
        """For one that has ended; ``None`` if it had not started."""
        began = self.started
        if began is None and (has_finished or not self.last.lacks_pods):
            began = self.placed  # it was too quick for its status, or that does not tell
        # A Job's status also counts the pods that have no node.
        if began is None or (self.placements.is_stranded and not has_finished):
            return None
        is_adopted = self.was_there and not self.was_evicted
        return began if self.bound is None or is_adopted else max(began, self.bound)


class Workloads:
    """Times are seconds from the start. Only those that wait or run are in memory."""

    def __init__(self, folder: Folder, of_templates: FieldTree, gaps: Gaps) -> None:
        self._folder, self._of_templates, self._gaps = folder, of_templates, gaps
        self._lives: dict[str, _Life] = {}
        self._placed: dict[tuple[str, str], dict[str, _Life]] = {}
        """By cluster, namespace and key, those that have been placed there."""
        self._owners: dict[tuple[str, str], _Life] = {}
        """By cluster and key of a pod."""
        self.began: datetime | None = None
        """The start, by the real clock."""
        self.arrived = self.ended = 0

    def update(self, key: str, seen: Observation | None, now: float, *, is_first: bool) -> None:
        """Take a binding's new version; ``None`` once it is deleted.

        :param is_first: It was there when the recording began.
        """
        life = self._lives.get(key)
        if seen is None or not _wants_room(seen.binding):
            if life:
                self._end(self._lives.pop(key), seen, now)
                for cluster in {name for each in life.placements.past for name in each.clusters}:
                    del self._placed[cluster, life.last.binding.resource.namespace][key]
            return
        if life is None:
            self._lives[key] = life = self._arrive(seen, now, is_first=is_first)
        self._follow_spec(life, seen.binding, now)
        if any(each.had_begun for each in seen.stranded.values()) and not life.was_partly_stranded:
            self._gaps.note(key, "some of its pods were stranded, and may start in the replay")
            life.was_partly_stranded = True
        for cluster in seen.binding.held:
            self._placed.setdefault((cluster, seen.binding.resource.namespace), {})[key] = life
        life.placements.take(seen, now)
        if _is_evicted(life.last.binding, seen.binding):
            life.placed = life.created = life.bound = life.dispatched = life.started = None
            life.was_evicted = True
        if life.placed is None and seen.binding.targets:
            life.placed = now
        if life.created is None and (seen.all_exist or seen.all_run):
            life.created = now
        if life.started is None and seen.all_run:
            life.started = now
        life.last = seen
        self._follow_placements(life)

    def update_pod(self, cluster: str, key: str, pod: Manifest | None, now: float) -> None:
        """Take the new version of a member's pod; ``None`` once it has ended."""
        life = self._owners.pop((cluster, key), None) or (pod and self._owner_of(cluster, pod))
        if life and self._lives.get(life.last.binding.key) is life:
            if pod:
                self._owners[cluster, key] = life
            node = pod.child("spec").text("nodeName") if pod else ""
            life.placements.take_pod(cluster, key, node, now)
            self._follow_placements(life)

    def started_in_replay(self, cluster: str) -> Iterator[tuple[str, LabelSelector]]:
        """The namespaces and selectors of the pods that a replay starts itself, if at all."""
        for life in self._lives.values():
            binding = life.last.binding
            is_adopted = life.was_there and cluster in life.manifest[RECORDED]["running"]
            if not is_adopted and binding.interpreted and binding.interpreted.pod_selector:
                yield binding.resource.namespace, binding.interpreted.pod_selector

    def _owner_of(self, cluster: str, pod: Manifest) -> _Life | None:
        labels = pod.labels
        for life in self._placed.get((cluster, pod.namespace), {}).values():
            workload = life.last.binding.interpreted
            if workload and workload.pod_selector and workload.pod_selector.matches(labels):
                return life
        return None

    def _follow_placements(self, life: _Life) -> None:
        past = life.placements.past
        if life.bound is None and life.placements.filled_at is not None:
            life.bound, life.dispatched = life.placements.filled_at, past[-1].followed_at
        if past != life.history.placements:
            life.history = attrs.evolve(life.history, placements=list(past))
            self._write(life)

    def _arrive(self, seen: Observation, now: float, *, is_first: bool) -> _Life:
        binding = seen.binding
        was_there = is_first and bool(binding.targets)
        kept = allowed.PLACED_BINDING if was_there else allowed.NEW_BINDING
        recorded = Recorded(
            binding.interpreted, known_labels(binding), seen.alive if was_there else {}
        )
        manifest = project(binding.manifest, kept)
        manifest[RECORDED] = recorded.to_json(self._of_templates)
        if (times := self._folder.count_use(f"binding {binding.key}")) > 1:
            manifest["metadata"]["name"] += f".{times}"
        if seen.stranded:
            marks = {STRANDED: record_text(_without_messages(seen.stranded))}
            manifest = dict(merge(manifest, {"metadata": {"annotations": marks}}))
        file = self._folder.new_file("workload")
        history = History(recording_began=self.began if is_first else None)
        life = _Life(file, manifest, Lifetime(now), seen, was_there, history)
        self.arrived += 1
        self._write(life)
        return life

    def _follow_spec(self, life: _Life, new: Binding, now: float) -> None:
        old = life.last.binding
        if _all_but_replicas(old) != _all_but_replicas(new):
            if not life.has_changed:
                problem = "its pods or its rules have changed, and the replay keeps the first ones"
                self._gaps.note(new.key, problem)
            life.has_changed = True
        if old.replicas != new.replicas and not (new.interpreted or new.workload).components:
            rescales = (*life.times.rescales, (now, new.replicas))
            life.times = attrs.evolve(life.times, rescales=rescales)
            self._write(life)

    def _end(self, life: _Life, seen: Observation | None, now: float) -> None:
        binding, has_finished = life.last.binding, bool(seen and seen.binding.has_finished)
        spec = Fields(binding.manifest).child("spec")
        if seen is None and binding.targets and spec.flag("preserveResourcesOnDeletion"):
            return  # its pods run on
        began = life.running_since(has_finished=has_finished)
        is_service = binding.is_stateless or (binding.interpreted or binding.workload).is_scalable
        if began is None or (is_service and life.was_evicted and not has_finished):
            # It was wanted until now, however long it had run.
            life.times = attrs.evolve(life.times, deleted_at=now)
        else:
            life.times = attrs.evolve(life.times, starts_in=life.delay, runs_for=now - began)
        if has_finished:
            pod_ends = life.placements.pod_ends(now)
            life.history = attrs.evolve(life.history, has_finished=True, pod_ends=pod_ends)
        self.ended += 1
        self._write(life)

    def _write(self, life: _Life) -> None:
        metadata = life.manifest["metadata"]
        annotations = metadata.get("annotations", {}) | life.times.to_annotations()
        metadata = metadata | {"annotations": annotations}
        self._folder.write(
            life.file, life.manifest | {"metadata": metadata, HISTORY: life.history.to_json()}
        )


def _without_messages(marks: Mapping[str, StoredStranding]) -> dict[str, StoredStranding]:
    """After the colon come a member's own words, which may quote the pod."""
    return {
        cluster: msgspec.structs.replace(mark, reason=mark.reason.partition(":")[0])
        for cluster, mark in marks.items()
    }


def _wants_room(binding: Binding) -> bool:
    return binding.wants_pods and (bool(binding.targets) or not binding.suspended)


def _is_evicted(old: Binding, new: Binding) -> bool:
    """Whether it has lost pods that it still wants."""
    shares = old.held.values()
    held = sum(shares) if new.is_divided else max(shares, default=0)
    is_scaled_down = new.has_replicas and held > new.replicas
    return bool(clusters_losing(old.targets, new.targets)) and not is_scaled_down


def _all_but_replicas(binding: Binding) -> object:
    workload, spec = binding.interpreted or binding.workload, binding.manifest["spec"]
    rules = ("placement", "schedulePriority", "suspension", "rescheduleTriggeredAt")
    return workload.to_manifest("") | {"replicas": 0}, [spec.get(each) for each in rules]
