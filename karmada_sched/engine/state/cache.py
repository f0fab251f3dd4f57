"""`Cache`: a control plane's objects. The webhook and the recount use it too.

A placement counts from the moment that it is decided, long before a watch shows it. So it is
assumed: laid over the stored binding, which stays as it is. When its write ends, the layer goes,
and leaves either the version that the write made or the one that was there before.

A write sees the versions that it makes sooner than the watch does. Those that the watch then
delivers would take us back in time, so they are dropped as echoes.
"""

from __future__ import annotations

import logging
import math
import operator
from collections.abc import Iterable, Mapping

import attrs

from karmada_sched.engine.alarms import Alarms
from karmada_sched.engine.events import ObjectChanged
from karmada_sched.engine.state.finishes import with_finish
from karmada_sched.engine.state.record import Record
from karmada_sched.engine.stored import StoredBinding, error_in_sizes
from karmada_sched.errors import InputError
from karmada_sched.formats.salvage import cautious_quota
from karmada_sched.model.binding import Binding, Target, component_sizes
from karmada_sched.model.cluster import Cluster
from karmada_sched.model.cluster_columns import ClusterColumns
from karmada_sched.model.federated_quota import (
    FederatedQuota,
    as_quota_counts_it,
    evicted_quota_expiry,
)
from karmada_sched.model.fields import Manifest
from karmada_sched.model.object_store import ObjectStore
from karmada_sched.model.objects import ObjectKind
from karmada_sched.model.sized import known_labels, with_resource
from karmada_sched.model.versions import is_newer
from karmada_sched.model.workload import Workload
from karmada_sched.pipeline.bindings import BindingIndex

_log = logging.getLogger(__name__)
_all_but_summary = operator.attrgetter(*attrs.fields_dict(Cluster).keys() - {"summary"})


@attrs.frozen
class ClusterChange:
    """A cluster before and after; ``None`` where it does not exist."""

    name: str
    old: Cluster | None
    new: Cluster | None
    reconfigured: bool
    """Whether its labels or its spec changed, or it began or finished leaving."""

    @property
    def may_change_eligibility(self) -> bool:
        """Whether anything has changed but its summary."""
        old, new = self.old, self.new
        if not old or not new or self.reconfigured:
            return True
        return _all_but_summary(old) != _all_but_summary(new)

    @property
    def unsettles(self) -> bool:
        """Whether it has joined, or its readiness or its taints have changed."""
        old, new = self.old, self.new
        return not old or not new or (old.ready, old.taints) != (new.ready, new.taints)

    @property
    def gained_room(self) -> bool:
        """Whether its summary may show more room for something."""
        old, new = self.old and self.old.summary, self.new and self.new.summary
        if not old or not new:
            return new is not None
        grew = any(left > old.spare.get(name, 0) for name, left in new.spare.items())
        return grew or old.grades != new.grades


class Cache:
    """Clusters, bindings, quotas and what plugins declare. One thread at a time may change it."""

    def __init__(self, other_kinds: Iterable[ObjectKind] = ()) -> None:
        self.others = ObjectStore(other_kinds)
        self.records: dict[str, Record] = {}
        """By ``namespace/name``."""
        self.bindings = BindingIndex()
        """As plugins see them: with their assumed placements."""
        self.alarms = Alarms()
        self.quotas: dict[str, dict[str, FederatedQuota]] = {}
        """By namespace and name."""
        self.quota_manifests: dict[str, dict[str, Manifest]] = {}
        self._clusters: dict[str, tuple[Cluster, object]] = {}
        """Each with its generation."""
        self._columns: ClusterColumns | None = None
        self._quota_freed: set[str] = set()

    @property
    def clusters(self) -> ClusterColumns:
        """All of them. A burst of changes costs one rebuild."""
        if self._columns is None:
            self._columns = ClusterColumns(cluster for cluster, _ in self._clusters.values())
        return self._columns

    def cluster(self, name: str) -> Cluster | None:
        """The cluster of that name."""
        return self._clusters[name][0] if name in self._clusters else None

    def apply(self, event: ObjectChanged, now: float) -> ClusterChange | None:
        """Take in what a watch has seen. If that changes a cluster, say how."""
        if event.kind == "Cluster":
            return self._read_cluster(event.key, event.manifest)
        if event.kind == "FederatedResourceQuota":
            self._read_quota(event.key, event.manifest)
        else:
            self._apply_binding(event.key, event.manifest, now)
        return None

    def apply_written(self, record: Record, manifest: Manifest, now: float) -> None:
        """Take in a version that one of our writes has seen, unless the watch was first."""
        if _is_version_of(record, manifest) and _is_newest(record, manifest):
            record.is_ahead_of_watch = True
            self._read_binding(record, manifest, now)

    def assume(self, record: Record, targets: tuple[Target, ...]) -> None:
        """Count a binding as having these targets, until `drop_assumption`."""
        record.assumed = targets
        self.index(record)

    def drop_assumption(self, record: Record, now: float) -> None:
        """Go by the stored binding again."""
        if record.assumed is None:
            return
        manifest, record.assumed, record.postponed = record.postponed, None, None
        if manifest:
            self._read_binding(record, manifest, now)
        else:
            self.index(record)

    def store_assumption(self, record: Record, targets: tuple[Target, ...], now: float) -> None:
        """Do what an API server and its webhook would, where there are only files."""
        stored = record.stored
        placed = attrs.evolve(stored.binding, targets=targets)
        for quota in list(self.quotas.get(placed.namespace, {}).values()):
            self.put_quota(quota.charged(quota.change(stored.admitted or stored.binding, placed)))
        admitted = placed if stored.admitted else None
        self.put_binding(attrs.evolve(stored, binding=placed, admitted=admitted), now)

    def put_binding(self, stored: StoredBinding, now: float) -> Record:
        """Add a binding that has been read already, or replace its older version."""
        binding, record = as_quota_counts_it(stored.binding, now), self.records.get(stored.key)
        if record:
            binding = _with_sizes_of(old := record.binding, binding)
            if old.interpreted is not binding.interpreted or old.labels_are_known:
                binding = with_resource(binding, old.interpreted, known_labels(old))
        if binding is not stored.binding:
            stored = attrs.evolve(stored, binding=binding)
        if record:
            record.store(stored)
        else:
            self.records[stored.key] = record = Record.of(stored)
        expiry = evicted_quota_expiry(binding) if binding.evicted else math.inf
        self.alarms.set(record, self._end_evicted_quota, expiry)
        self.index(record)
        return record

    def set_resource(
        self, record: Record, workload: Workload | None, labels: Mapping[str, str] | None
    ) -> None:
        """Give a binding what its resource says, in this version and those that follow."""
        binding = record.binding
        if binding.interpreted is not workload or known_labels(binding) != labels:
            record.store(
                attrs.evolve(record.stored, binding=with_resource(binding, workload, labels))
            )
            self.index(record)

    def put_cluster(self, new: Cluster, generation: object) -> ClusterChange | None:
        """Add a cluster that has been read already, or replace its older version.

        :param generation: Differs whenever its spec does.
        """
        old, old_generation = self._clusters.get(new.name, (None, None))
        if (old, old_generation) == (new, generation):
            return None
        self._clusters[new.name], self._columns = (new, generation), None
        if old is None:
            return ClusterChange(new.name, None, new, reconfigured=False)
        same = (old.labels, old.deleting, old_generation) == (new.labels, new.deleting, generation)
        return ClusterChange(new.name, old, new, reconfigured=not same)

    def put_quota(self, quota: FederatedQuota) -> None:
        """Add a quota that has been read already, or replace its older version."""
        self.quotas.setdefault(quota.namespace, {})[quota.name] = quota

    def expire(self, now: float) -> set[str]:
        """Ring the alarms that are due. Gives the namespaces where evicted quota has ended."""
        self.alarms.ring_due(now)
        freed, self._quota_freed = self._quota_freed, set()
        return freed

    def _end_evicted_quota(self, record: Record, now: float) -> None:
        self.put_binding(record.stored, now)
        self._quota_freed.add(record.binding.namespace)

    def _apply_binding(self, key: str, manifest: Manifest | None, now: float) -> None:
        record = self.records.get(key)
        if record and not (manifest and _is_version_of(record, manifest)):
            del self.records[key]
            self.bindings.remove(record.binding.namespace, record.binding.name)
            self.alarms.cancel_all(record)
            record = None
        if manifest is None:
            return
        if record and record.is_ahead_of_watch:
            if not _is_newest(record, manifest):
                return  # an echo
            record.is_ahead_of_watch = False
        self._read_binding(record, manifest, now)

    def _read_binding(self, record: Record | None, manifest: Manifest, now: float) -> None:
        if record and record.assumed is not None:  # most of these show our write half done
            record.postponed = manifest
            return
        try:
            stored = StoredBinding.read(manifest, record.stored if record else None)
        except InputError as error:
            _log.warning("passing over %s", error)
            return
        if stored.is_malformed and not (record and record.stored.problem == stored.problem):
            _log.warning("keeping what it holds, but not scheduling %s", stored.problem)
        if stored.is_malformed and record and error_in_sizes(manifest):
            stored = attrs.evolve(
                stored, binding=_holding_as_before(record.binding, stored.binding)
            )
        self.put_binding(stored, now)

    def index(self, record: Record) -> None:
        """Show plugins a binding as it is now, with what of it has finished."""
        if record.assumed is None:
            binding = record.stored.admitted or record.binding
        else:
            binding = attrs.evolve(record.binding, targets=record.assumed)
        self.bindings.put(with_finish(record, binding, record.stored.finish))

    def _read_cluster(self, name: str, manifest: Manifest | None) -> ClusterChange | None:
        old = self.cluster(name)
        if manifest is None:
            self._clusters.pop(name, None)
            self._columns = None
            return ClusterChange(name, old, None, reconfigured=True) if old else None
        generation = manifest.raw["metadata"].get("generation")
        return self.put_cluster(_read_cluster(manifest, old), generation)

    def _read_quota(self, key: str, manifest: Manifest | None) -> None:
        namespace, _, name = key.partition("/")
        for table in (self.quotas, self.quota_manifests):
            if table.get(namespace, {}).pop(name, None) and not table[namespace]:
                del table[namespace]
        if manifest:
            manifest, problem = cautious_quota(manifest)
            if problem:
                _log.warning("counting nothing as left of %s", problem)
            self.put_quota(FederatedQuota.read(manifest))
            self.quota_manifests.setdefault(namespace, {})[name] = manifest


def _is_version_of(record: Record, manifest: Manifest) -> bool:
    """Whether it is a version of that binding, and not a namesake."""
    return bool(record.stored.uid == manifest.raw["metadata"].get("uid", ""))


def _is_newest(record: Record, manifest: Manifest) -> bool:
    known = _version(record.postponed) if record.postponed else record.stored.version
    return is_newer(_version(manifest), known)


def _version(manifest: Manifest) -> str:
    return str(manifest.raw["metadata"]["resourceVersion"])


def _read_cluster(manifest: Manifest, old: Cluster | None) -> Cluster:
    try:
        return Cluster.read(manifest)
    except InputError as error:
        # Dropping it would evict its workloads. One that serves no API just takes no more.
        _log.warning("using what is known of a malformed cluster: %s", error)
        return old or Cluster(manifest.name, manifest.labels, apis=frozenset())


def _holding_as_before(old: Binding, new: Binding) -> Binding:
    """A binding whose sizes or clusters cannot be read, with those that last could."""
    if not old.targets:
        return new
    targets = {each.name: each for each in (*new.targets, *old.targets)}
    return attrs.evolve(new, workload=old.workload, targets=tuple(targets.values()))


def _with_sizes_of(old: Binding, new: Binding) -> Binding:
    """Where a set's sizes were never recorded, they are those that its spec first showed."""
    if not new.is_set or all(target.components for target in new.targets):
        return new
    known = {target.name: target.components or component_sizes(old) for target in old.targets}
    targets = tuple(
        attrs.evolve(each, components=each.components or known.get(each.name, {}))
        for each in new.targets
    )
    return attrs.evolve(new, targets=targets)
