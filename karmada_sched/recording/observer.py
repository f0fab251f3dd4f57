"""Reads a live binding as the scheduler does: its true sizes, and whether its pods run."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor

import attrs

from karmada_sched.engine.annotations import StoredStranding
from karmada_sched.engine.effects import ReadTemplate
from karmada_sched.engine.events import TemplateRead
from karmada_sched.engine.options import EngineOptions
from karmada_sched.engine.state.finishes import follow_finish, with_finish
from karmada_sched.engine.state.record import Record
from karmada_sched.engine.state.running import counts_every_pod, status_entry
from karmada_sched.engine.state.state import State
from karmada_sched.engine.state.templates import may_have_pods
from karmada_sched.engine.stored import StoredBinding
from karmada_sched.errors import InputError, PluginError
from karmada_sched.manifests.interpreting import interpret
from karmada_sched.manifests.unsized import asks_for_resources
from karmada_sched.model.binding import Binding, Target
from karmada_sched.model.cluster import Cluster
from karmada_sched.model.cluster_columns import ClusterColumns
from karmada_sched.model.fields import Fields, Manifest
from karmada_sched.model.object_store import ObjectStore
from karmada_sched.model.sized import known_labels, with_resource
from karmada_sched.pipeline.pipeline import Pipeline
from karmada_sched.recording.gaps import Gaps

_READS_AT_ONCE = 8


@attrs.frozen
class Observation:
    """One version of a binding."""

    binding: Binding
    """With its resource's sizes and labels, and whether it has finished."""
    alive: dict[str, int]
    """By cluster, its pods that have been created and have not ended."""
    all_exist: bool
    """Whether all its pods have been created, with or without nodes."""
    all_run: bool
    lacks_pods: bool
    """Whether a status shows that some do not run. Of some kinds, no status tells either way."""
    wanted: dict[str, int]
    """By cluster, the pods that it still wants at one time."""
    stranded: Mapping[str, StoredStranding]


class Observer:
    """The caller keeps `objects` and `clusters` up to date, for interpreters and overrides."""

    def __init__(
        self, pipeline: Pipeline, read: Callable[[ReadTemplate], TemplateRead], gaps: Gaps
    ) -> None:
        self._pipeline, self._read, self._gaps = pipeline, read, gaps
        self.objects = ObjectStore(pipeline.registry.control_plane_kinds)
        self.clusters: dict[str, Cluster] = {}
        self._running = State(pipeline, {}, EngineOptions()).running
        self._sized: dict[str, Binding] = {}
        """By key, the last version whose resource was read."""
        self._records: dict[str, Record] = {}

    def size_all(self, bindings: Iterable[Binding]) -> None:
        """Read several resources at once, which `observe` would read one by one."""
        listed = [each for each in bindings if may_have_pods(each)]
        with ThreadPoolExecutor(_READS_AT_ONCE) as pool:
            for binding, read in zip(listed, pool.map(self._read_resource, listed), strict=True):
                self._size(binding, read)

    def observe(self, stored: StoredBinding) -> Observation | None:
        """``None`` if it has no pods to place."""
        binding = stored.binding
        if not may_have_pods(binding):
            return None
        last = self._sized.get(binding.key)
        if last is None or _version(last) != _version(binding):
            last = self._size(binding, self._read_resource(binding))
        binding = with_resource(binding, last.interpreted, known_labels(last))
        if not (binding.interpreted or binding.demand):
            return None
        record, running = Record.of(attrs.evolve(stored, binding=binding)), self._running
        if before := self._records.get(binding.key):  # an eviction hides the status of its end
            record.finish, record.has_restarted = before.finish, before.has_restarted
        follow_finish(record, before.stored if before else None, running)
        self._records[binding.key] = record
        targets = binding.targets
        short = [each for each in targets if not self._all_run(record, each)]
        return Observation(
            with_finish(record, binding),
            {t.name: min(running.alive(record, t)[0], record.placed_pods(t)) for t in targets},
            all_exist=bool(targets) and all(self._all_exist(record, each) for each in targets),
            all_run=bool(targets) and not short,
            lacks_pods=any(self._counts_pods(record, each) for each in short),
            wanted={each.name: running.wanted(record, each).total() for each in targets},
            stranded=stored.stranded,
        )

    def forget(self, key: str) -> None:
        """The binding is deleted."""
        self._sized.pop(key, None)
        self._records.pop(key, None)

    def _all_exist(self, record: Record, target: Target) -> bool:
        return (self._running.alive(record, target)[1] or 0) >= record.placed_pods(target)

    def _all_run(self, record: Record, target: Target) -> bool:
        """Karmada passes on no Job's ``ready``. Its ``active`` is then all that there is."""
        resource, entry = record.binding.resource, status_entry(record, target.name)
        is_job = (resource.group, resource.kind) == ("batch", "Job")
        or_pending = is_job and not (entry and "ready" in entry.child("status"))
        count = self._running.count(record, target, or_pending=or_pending)
        return count >= record.placed_pods(target)

    def _counts_pods(self, record: Record, target: Target) -> bool:
        if status_entry(record, target.name) and counts_every_pod(record.binding):
            return True
        return self._running.count(record, target, or_pending=True) > 0

    def _read_resource(self, binding: Binding) -> TemplateRead:
        return self._read(ReadTemplate(binding.key, binding.resource))

    def _size(self, binding: Binding, read: TemplateRead) -> Binding:
        resource, uid, last = read.manifest, binding.resource.uid, self._sized.get(binding.key)
        if resource and uid in ("", resource.child("metadata").text("uid")):
            sized = self._interpreted(binding, resource)
        elif last and last.resource == binding.resource:  # it is deleted before its binding is
            sized = with_resource(binding, last.interpreted, known_labels(last))
        else:
            sized, kind = binding, binding.resource.kind
            why = "is gone" if resource or read.is_absent else "cannot be read"
            self._gaps.note(binding.key, f"its {kind} {why}, so the binding's sizes are recorded")
        self._sized[binding.key] = sized
        return sized

    def _interpreted(self, binding: Binding, resource: Manifest) -> Binding:
        run = self._pipeline.run_for(binding.scheduler_name, self.objects.snapshot())
        clusters = ClusterColumns(self.clusters.values())
        try:
            workload = interpret(run, resource, clusters, for_estimate=False)
        except (InputError, PluginError):  # its message may quote the resource
            problem = "its interpreter has failed, so the binding's sizes are recorded"
            self._gaps.note(binding.key, problem)
            return with_resource(binding, None, resource.labels)
        if not (workload.demand("") or binding.demand) and asks_for_resources(resource):
            self._gaps.note(binding.key, "no interpreter counts its pods, so it is left out")
        return with_resource(binding, workload if workload.demand("") else None, resource.labels)


def _version(binding: Binding) -> object:
    recorded = Fields(binding.manifest).at("spec.resource").raw.get("resourceVersion")
    return binding.resource, recorded, binding.workload
