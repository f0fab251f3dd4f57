"""What a playback starts from: the input, made into what an API server would hold.

A playback runs the real engine, which trusts what is stored. Input that was written by hand lacks
what Karmada would have left on it: the owner's label, the applied placement, a Scheduled condition.
Without those a binding would be passed over, or taken as changed. So they are filled in here.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from functools import partial

import attrs

from karmada_sched.engine.engine import Engine
from karmada_sched.engine.events import ObjectsGiven
from karmada_sched.engine.options import EngineOptions
from karmada_sched.engine.state.finishes import follow_finish, with_finish
from karmada_sched.engine.state.record import Record
from karmada_sched.engine.stored import OWNER_LABELS, StoredBinding
from karmada_sched.framework.profile import Run
from karmada_sched.manifests.detector import Subject
from karmada_sched.manifests.history import History
from karmada_sched.manifests.inventory import is_binding
from karmada_sched.manifests.recorded import Recorded
from karmada_sched.manifests.scaling import Minimum
from karmada_sched.member.interface import Member
from karmada_sched.member.table.table import MemberTable
from karmada_sched.model.binding import Binding
from karmada_sched.model.cluster import Cluster
from karmada_sched.model.cluster_columns import ClusterColumns
from karmada_sched.model.federated_quota import FederatedQuota, usage_of
from karmada_sched.model.fields import Fields, Json, Manifest, Warn
from karmada_sched.model.objects import MemberObjects
from karmada_sched.model.resources import ResourceList, add_resources
from karmada_sched.model.workload import Workload
from karmada_sched.pipeline.bindings import Bindings
from karmada_sched.pipeline.patches import APPLIED_PLACEMENT, SUCCESS_MESSAGE, merge, status_patch
from karmada_sched.pipeline.pipeline import Pipeline
from karmada_sched.pipeline.world import World
from karmada_sched.simulation.world.fleet import Fleet
from karmada_sched.simulation.world.hosts import GroupsByProfile, Host, NodeHost
from karmada_sched.simulation.world.template_edit import TemplateEdit

_EARLIEST_START = datetime(2001, 1, 1, tzinfo=UTC)


@attrs.frozen
class Entry:
    """One workload of the input."""

    binding: Binding
    """As it is to be, with its real sizes as `interpreted`, and the placement that it has."""
    present: StoredBinding | None
    """As it is stored now; ``None`` if it is new."""
    shown: Mapping[str, int]
    """For each of its clusters, how many pods its status shows there."""
    edit: TemplateEdit
    source: Manifest
    warnings: tuple[str, ...] = ()
    minimum: Minimum | None = None
    has_new_template: bool | None = None
    unchanged_on: frozenset[str] = frozenset()
    """Both are as for `Subject`."""
    is_deleted: bool = False
    faults: Sequence[str] = ()
    """Those of the plugins that have read its status."""

    @property
    def key(self) -> str:
        """That of its binding."""
        return self.binding.key

    @property
    def workload(self) -> Workload:
        """What the interpreters have made of it, or else its binding's sizes."""
        return self.binding.interpreted or self.binding.workload

    @property
    def leaves_pods(self) -> bool:
        """Whether it is deleted from the control plane only."""
        spec = Fields(self.binding.manifest).child("spec")
        return self.is_deleted and spec.flag("preserveResourcesOnDeletion")

    @property
    def as_it_runs(self) -> Binding:
        """With the sizes of the pods that it has now."""
        new = self.binding
        if self.present and self.edit.seen:
            old = self.present.binding
            return attrs.evolve(old, finished_on=new.finished_on, has_finished=new.has_finished)
        return new


@attrs.frozen(kw_only=True)
class Scene:
    """The immutable input of a plan or simulation."""

    entries: Sequence[Entry]
    clusters: Sequence[Cluster]
    members: Mapping[str, Member]
    quotas: Sequence[FederatedQuota]
    """Their `used` is only what the entries do not account for."""
    others: Sequence[Manifest]
    scheduler_names: Collection[str]
    start: float
    """In seconds of the epoch: the latest time in the input, so that no clock is read."""
    rules: Callable[[], Run]
    """As for `Fleet`."""
    groups_of: Callable[[MemberTable], GroupsByProfile]
    """Asks the user's plugins and the configuration what a member's autoscaler may add."""
    warn: Warn
    present: World = attrs.field(init=False)
    """The real world, which is all that an outside limit knows of."""

    def __attrs_post_init__(self) -> None:
        placed = Bindings().as_if(each.as_it_runs for each in self.entries if each.present)
        world = World(ClusterColumns(self.clusters), self.members, placed)
        object.__setattr__(self, "present", world)

    def rules_on(self, table: MemberTable) -> Run:
        """A run of `rules` that reads the objects of one member."""
        run = self.rules()
        return run.reading(MemberObjects(table.objects.snapshot(), run.objects))

    def new_fleet(self, *, is_followed: bool = False) -> Fleet:
        """The members as they are given."""
        hosts: dict[str, Host] = {}
        servers = {}
        for cluster in self.clusters:
            member = self.members.get(name := cluster.name)
            if member and (table := member.table):
                hosts[name] = NodeHost(cluster, table.copy(), self.groups_of(table))
                continue
            hosts[name] = Host(cluster)
            if member and member.problem:
                self.warn(f"member {name} is taken by its summary, since {member.problem}")
            elif member:
                servers[name] = member
        return Fleet(hosts, servers, self.rules, self.warn, is_followed=is_followed)


def entries_of(
    subjects: Iterable[Subject], pipeline: Pipeline, others: Sequence[Manifest]
) -> list[Entry]:
    """The interpreters of `pipeline` read the statuses."""
    engine = Engine(pipeline, EngineOptions())
    engine.apply(ObjectsGiven(others=others), 0)
    return list(map(partial(_entry, engine), subjects))


def latest_time(entries: Sequence[Entry]) -> float:
    """When the last of them was scheduled, or their recording began."""
    times = [each.present.scheduled_at for each in entries if each.present]
    times += (past.recording_began for each in entries if (past := History.read(each.source)))
    return max([_EARLIEST_START, *filter(None, times)]).timestamp()


def beyond(quotas: Iterable[FederatedQuota], entries: Iterable[Entry]) -> list[FederatedQuota]:
    """The quotas, without what the entries use of them."""
    listed, released = list(quotas), dict[str, ResourceList]()
    for present in (each.present.binding for each in entries if listed and each.present):
        so_far = released.get(present.namespace, {})
        released[present.namespace] = add_resources(so_far, usage_of(present), -1)
    return [each.charged(each.share_of(released.get(each.namespace, {}))) for each in listed]


def _entry(engine: Engine, subject: Subject) -> Entry:
    wanted, given = subject.binding, subject.stored
    is_sized_here = wanted.demand is not None and not is_binding(subject.source)
    workload = wanted.workload if is_sized_here else wanted.interpreted
    present = StoredBinding.read(Manifest(_as_scheduled(given))) if given else None
    manifest = _as_created(wanted, present.binding.manifest if present else {})
    binding = attrs.evolve(wanted, manifest=manifest, interpreted=workload)
    record = Record.of(StoredBinding.given(binding))
    running = engine.state.running
    follow_finish(record, None, running)
    binding, shown = with_finish(record, binding), {}
    recorded = Recorded.read(subject.source) if present and binding.targets else None
    for target in (*binding.evicted, *binding.targets) if present else ():
        count = running.count(record, target, or_pending=True)
        count = recorded.running.get(target.name, 0) if recorded else count
        shown[target.name] = min(count, max(record.placed_pods(target), _floor(subject)))
    edit = TemplateEdit()
    if given and is_sized_here:
        edit = TemplateEdit.between(given.workload, wanted.workload)
        edit = edit.knowing(has_new_template=subject.has_new_template)
    return Entry(
        binding,
        present,
        shown,
        edit,
        subject.source,
        subject.warnings,
        subject.minimum,
        subject.has_new_template,
        subject.unchanged_on,
        subject.is_deleted,
        engine.take_faults(),
    )


def _floor(subject: Subject) -> int:
    return subject.minimum.on_each_cluster if subject.minimum else 0


def _as_scheduled(given: Binding) -> Json:
    """A binding that was written by hand lacks what a scheduler would have left beside clusters."""
    manifest = given.manifest
    stored = Fields(manifest)
    if given.targets and APPLIED_PLACEMENT not in stored.at("metadata.annotations"):
        applied = json.dumps(dict(stored.at("spec.placement").raw), default=str)
        manifest = merge(manifest, {"metadata": {"annotations": {APPLIED_PLACEMENT: applied}}})
    conditions = stored.child("status").children("conditions")
    if given.targets and not any(each.text("type") == "Scheduled" for each in conditions):
        status = status_patch(manifest, "Success", SUCCESS_MESSAGE, "", _EARLIEST_START)["status"]
        manifest = merge(manifest, {"status": {"conditions": status["conditions"]}})
    return manifest


def _as_created(wanted: Binding, present: Json) -> Json:
    """It is claimed, and no scheduler has observed it, so that it gets a full look."""
    stored = Fields(present)
    applied = stored.at("metadata.annotations").text(APPLIED_PLACEMENT) or None
    metadata = {
        "namespace": wanted.namespace or None,
        "labels": {OWNER_LABELS[-1]: "karmada-sched"},
        "annotations": {APPLIED_PLACEMENT: applied},
    }
    status = {**stored.child("status").raw, "schedulerObservedGeneration": None}
    spec = {
        "resource": {"uid": wanted.tie_breaker or None},
        "clusters": [each.to_manifest() for each in wanted.targets] or None,
        "placement": {},
    }
    return merge(wanted.manifest, {"metadata": metadata, "spec": spec, "status": status})
