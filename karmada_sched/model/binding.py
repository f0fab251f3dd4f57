"""ResourceBindings and ClusterResourceBindings, which are one type here."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Annotated, Any

import attrs
import msgspec

from karmada_sched.model.fields import EMPTY, Fields, Json, Manifest
from karmada_sched.model.placement import Placement, Strategy
from karmada_sched.model.quantity import INT32_MAX
from karmada_sched.model.workload import Component, Demand, Workload, without_empty

BINDING_API_VERSION = "work.karmada.io/v1alpha2"
BINDING_KINDS = ("ResourceBinding", "ClusterResourceBinding")
DEFAULT_SCHEDULER = "default-scheduler"
PRODUCER = "karmada-sched"
"""Marks the eviction tasks that we write."""
HELD_COMPONENTS = "karmada-sched/held-components"
"""An annotation: JSON with, for each cluster of a set, each component's replicas."""
TAINT_MANAGER = "TaintManager"
"""Marks those that Karmada writes for a cluster's NoExecute taint."""
_STATELESS_KINDS = (
    ("apps", "Deployment"),
    ("apps", "ReplicaSet"),
    ("apps.kruise.io", "CloneSet"),
    ("argoproj.io", "Rollout"),
)
_Size = Annotated[int, msgspec.Meta(ge=0, le=INT32_MAX)]
_decode_sizes = msgspec.json.Decoder(dict[str, dict[str, _Size]]).decode


@attrs.frozen
class ObjectReference:
    """Names a Kubernetes object."""

    api_version: str
    kind: str
    name: str
    namespace: str = ""
    uid: str = ""

    @property
    def group(self) -> str:
        """For example ``apps``; empty for the core group."""
        return self.api_version.rpartition("/")[0]

    def __str__(self) -> str:
        return qualified(self.namespace, self.name)


def qualified(namespace: str, name: str) -> str:
    """``namespace/name``, or the bare name of a cluster-scoped object."""
    return f"{namespace}/{name}" if namespace else name


@attrs.frozen
class Target:
    """One cluster of a placement."""

    name: str
    replicas: int = 0
    """0 for objects that are copied whole."""
    components: Mapping[str, int] = attrs.field(default=EMPTY, hash=False)
    """Each component's replicas, for a one-cluster set."""

    def to_manifest(self) -> dict[str, Any]:
        """An entry of ``spec.clusters``."""
        components = [{"name": name, "replicas": size} for name, size in self.components.items()]
        return without_empty(name=self.name, replicas=self.replicas, components=components)


@attrs.frozen
class Eviction:
    """A share that one of Karmada's controllers is taking from a binding."""

    share: Target
    is_for_taint: bool
    """Whether it is for the cluster's taint."""
    is_for_application: bool
    """Whether it is an application failover: the workload was unhealthy there."""
    keeps_pods: bool
    """Whether its pods run on until the eviction ends."""
    began: datetime | None
    """``None`` until Karmada has stamped it, just after it appears."""

    @property
    def cluster(self) -> str:
        """The name of the cluster that is left."""
        return self.share.name


@attrs.frozen
class Binding:
    """A workload, the rules for placing it, and where it is now."""

    name: str
    namespace: str
    """Empty for a ClusterResourceBinding."""
    resource: ObjectReference
    workload: Workload = attrs.field(factory=Workload)
    placement: Placement = attrs.field(factory=Placement)
    targets: tuple[Target, ...] = ()
    """Its current clusters: ``spec.clusters``."""
    evictions: tuple[Eviction, ...] = ()
    """Those that are under way. Ours are left out, since they bar no cluster."""
    affinity_group: str = ""
    anti_affinity_group: str = ""
    observed_affinity: str = ""
    """The ordered affinity that its current placement came from."""
    fresh: bool = False
    """Whether a reschedule from scratch has been asked for."""
    priority: int = 0
    scheduler_name: str = DEFAULT_SCHEDULER
    suspended: bool = False
    manifest: Json = attrs.field(default=EMPTY, eq=False, repr=False)
    """The object that it was read from."""
    is_set: bool = attrs.field()
    """Whether it has components that must fit together on exactly one cluster."""
    evicted: tuple[Target, ...] = attrs.field(default=(), kw_only=True)
    """The shares that evictions have taken from it, while they still count against its quota."""
    dispatch_suspended_on: tuple[str, ...] = attrs.field(default=(), kw_only=True)
    """The clusters that Karmada sends no updates to."""
    dispatch_suspended: bool = attrs.field(default=False, kw_only=True)
    """Whether it sends them to no cluster at all."""
    finished_on: tuple[Target, ...] = attrs.field(default=(), kw_only=True)
    """The shares that have run to their end, also on clusters that it has left since."""
    has_finished: bool = attrs.field(default=False, kw_only=True)
    """Whether all of it has."""
    tie_breaker: str = attrs.field(kw_only=True)
    """Differs from workload to workload, so that ties do not all go one way: as a rule, its uid."""

    interpreted: Workload | None = attrs.field(default=None, eq=False, repr=False, kw_only=True)
    """What the interpreters have made of its resource, where a server has read that. Plugins that
    place a binding are given one whose `workload` is already sized by this."""
    labels: Mapping[str, str] = attrs.field(default=EMPTY, eq=False, repr=False, kw_only=True)
    """Those of its resource, where that was given or has been read."""
    labels_are_known: bool = attrs.field(default=False, eq=False, repr=False, kw_only=True)
    """If not, `labels` is empty whatever its resource has."""

    @tie_breaker.default
    def _uid_of_the_resource(self) -> str:
        return self.resource.uid

    @is_set.default
    def _has_components_for_one_cluster(self) -> bool:
        spread = self.placement.spread_by("cluster")
        return bool(self.workload.components and spread and spread.max_groups == 1)

    @classmethod
    def read(
        cls,
        manifest: Manifest,
        workload: Workload | None = None,
        placement: Placement | None = None,
    ) -> Binding:
        """Read a binding. `workload` and `placement`, if given, stand in for those in its spec."""
        spec, status = manifest.child("spec"), manifest.child("status")
        namespace = "" if manifest.kind == "ClusterResourceBinding" else manifest.namespace
        resource, groups = spec.child("resource"), spec.child("workloadAffinityGroups")
        triggered, scheduled = spec.time("rescheduleTriggeredAt"), status.time("lastScheduledTime")
        evictions = _read_evictions(manifest)
        return cls(
            name=manifest.name,
            namespace=namespace,
            resource=ObjectReference(
                resource.text("apiVersion"),
                resource.text("kind"),
                resource.text("name", manifest.name),
                resource.text("namespace", namespace),
                resource.text("uid"),
            ),
            workload=workload or Workload.read(spec),
            placement=placement or Placement.read(spec.child("placement")),
            targets=read_targets(manifest),
            evictions=evictions,
            evicted=tuple(each.share for each in evictions),
            affinity_group=groups.text("affinityGroup"),
            anti_affinity_group=groups.text("antiAffinityGroup"),
            observed_affinity=status.text("schedulerObservingAffinityName"),
            fresh=bool(triggered and scheduled and triggered > scheduled),
            priority=spec.child("schedulePriority").integer(
                "priority", 0, low=-INT32_MAX - 1, high=INT32_MAX
            ),
            scheduler_name=spec.text("schedulerName", DEFAULT_SCHEDULER),
            suspended=spec.child("suspension").flag("scheduling"),
            dispatch_suspended_on=spec.at("suspension.dispatchingOnClusters").texts("clusterNames"),
            dispatch_suspended=spec.child("suspension").flag("dispatching"),
            manifest=manifest.raw,
        )

    @property
    def key(self) -> str:
        """``namespace/name``, or the bare name if it is cluster-scoped."""
        return qualified(self.namespace, self.name)

    @property
    def replicas(self) -> int:
        """``spec.replicas``; 0 when it has components."""
        return self.workload.replicas

    @property
    def has_replicas(self) -> bool:
        """Whether its clusters get replica counts, and not just a copy of the object."""
        return self.workload.replicas > 0 or self.workload.request is not None

    @property
    def is_divided(self) -> bool:
        """Whether its clusters' replica counts add up to `replicas`."""
        return self.has_replicas and self.placement.strategy is not Strategy.DUPLICATED

    @property
    def held(self) -> dict[str, int]:
        """The replica count on each current cluster."""
        return {target.name: target.replicas for target in self.targets}

    @property
    def demand(self) -> Demand | None:
        """What estimators count for it; ``None`` if it has no pods to size."""
        return self.workload.demand(self.resource.namespace)

    @property
    def is_stateless(self) -> bool:
        """Whether it is of a kind whose old and new pods may run side by side."""
        return (self.resource.group, self.resource.kind) in _STATELESS_KINDS

    @property
    def wants_pods(self) -> bool:
        """False once it has finished, and while its workload is suspended."""
        return not (self.has_finished or (self.interpreted or self.workload).is_suspended)

    @property
    def tie_direction(self) -> int:
        """1 if ties between clusters go up by name, and -1 if down. No cluster wins them all."""
        # The lowest bit of an FNV-1a hash is 1, flipped by each byte whose own lowest bit is set.
        uid = self.tie_breaker.encode(errors="replace")
        return -1 if uid and sum(uid) % 2 == 0 else 1

    def is_paused_on(self, cluster: str) -> bool:
        """Whether Karmada creates and updates nothing there. It does still delete."""
        return self.dispatch_suspended or cluster in self.dispatch_suspended_on

    def missing_on(self, target: Target) -> tuple[Component, ...]:
        """The pods that a current cluster lacks now that components have grown."""
        lacking = pods_lacking(target, self.workload.components)
        if not lacking or not self.workload.variants:
            return lacking
        sent = {each.name: each.request for each in self.workload.on(target.name).components}
        return tuple(attrs.evolve(c, request=sent.get(c.name, c.request)) for c in lacking)


def component_sizes(binding: Binding) -> dict[str, int]:
    """The replicas that its spec gives each component."""
    return {each.name: each.replicas for each in binding.workload.components}


def adds_pods(before: Target | None, after: Target) -> bool:
    """Whether a cluster is to run pods that it did not have."""
    if before is None or after.replicas > before.replicas:
        return True
    sizes = before.components
    return bool(sizes) and any(size > sizes.get(name, 0) for name, size in after.components.items())


def clusters_gaining(binding: Binding, targets: Iterable[Target]) -> list[str]:
    """The clusters that get more pods, if a binding is given these targets."""
    before = {each.name: each for each in binding.targets}
    return [each.name for each in targets if adds_pods(before.get(each.name), each)]


def clusters_losing(old: Iterable[Target], new: Iterable[Target]) -> list[str]:
    """The clusters that are left, or that get fewer replicas."""
    after = {each.name: each.replicas for each in new}
    return [each.name for each in old if after.get(each.name, -1) < each.replicas]


def reduced(targets: Iterable[Target], cluster: str, staying: int) -> tuple[Target, ...]:
    """A placement with at most so many replicas on a cluster; with none, without that cluster."""
    return tuple(
        Target(cluster, min(each.replicas, staying)) if each.name == cluster else each
        for each in targets
        if staying or each.name != cluster
    )


def pods_held(target: Target, components: Iterable[Component]) -> tuple[Component, ...]:
    """The components, none with more replicas than the cluster was given."""
    if not target.components:
        return tuple(components)
    return tuple(
        each
        if (given := target.components.get(each.name, 0)) >= each.replicas
        else attrs.evolve(each, replicas=given)
        for each in components
    )


def pods_lacking(target: Target, components: Iterable[Component]) -> tuple[Component, ...]:
    """The pods of the components beyond those that the cluster was given."""
    if not target.components:  # sizes were not recorded, or were pruned: take as unchanged
        return ()
    return tuple(
        attrs.evolve(each, replicas=extra)
        for each in components
        if (extra := each.replicas - target.components.get(each.name, 0)) > 0
    )


def read_targets(binding: Fields) -> tuple[Target, ...]:
    """Read a binding's ``spec.clusters``, with the sizes that an older CRD has pruned from it."""
    entries = binding.child("spec").children("clusters")
    annotated = _annotated_sizes(binding) if entries else {}
    return tuple(
        Target(
            name := entry.required_text("name"),
            entry.count("replicas", 0),
            {each.text("name"): each.count("replicas", 0) for each in entry.children("components")}
            or annotated.get(name, EMPTY),
        )
        for entry in entries
    )


def _read_evictions(binding: Fields) -> tuple[Eviction, ...]:
    tasks = binding.child("spec").children("gracefulEvictionTasks")
    sizes = _annotated_sizes(binding) if tasks else {}
    return tuple(
        Eviction(
            Target(
                name := task.text("fromCluster"), task.count("replicas", 0), sizes.get(name, EMPTY)
            ),
            is_for_taint=task.text("producer") == TAINT_MANAGER,
            is_for_application=task.text("producer").endswith("application-failover-controller")
            or task.text("reason") == "ApplicationFailure",
            keeps_pods=task.text("purgeMode") not in ("Directly", "Immediately"),
            began=task.time("creationTimestamp"),
        )
        for task in tasks
        if task.text("producer") != PRODUCER
    )


def _annotated_sizes(binding: Fields) -> dict[str, dict[str, int]]:
    if text := binding.at("metadata.annotations").text(HELD_COMPONENTS):
        with contextlib.suppress(msgspec.DecodeError):  # missing sizes mean unchanged ones
            return _decode_sizes(text)
    return {}
