"""Takes the changes of a control plane, each with its time, and keeps the recording up to date."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from datetime import datetime
from typing import NamedTuple

from karmada_sched.engine.stored import StoredBinding
from karmada_sched.errors import InputError
from karmada_sched.kube import resources
from karmada_sched.model.cluster import Cluster
from karmada_sched.model.fields import Manifest
from karmada_sched.model.objects import GroupKind
from karmada_sched.recording.allowed import Allowed
from karmada_sched.recording.clusters import Clusters
from karmada_sched.recording.folder import Folder
from karmada_sched.recording.gaps import Gaps
from karmada_sched.recording.observer import Observer
from karmada_sched.recording.others import Others
from karmada_sched.recording.workloads import Workloads

CLUSTER = resources.CLUSTERS.group_kind
_BINDINGS = (resources.BINDINGS.group_kind, resources.CLUSTER_BINDINGS.group_kind)


class Change(NamedTuple):
    """An object's new version; ``None`` once it is deleted."""

    kind: GroupKind
    key: str
    manifest: Manifest | None
    member: str = ""
    """For a pod; any other is the control plane's."""


class Journal:
    """`on_join` gets the name of each cluster that is up for the first time, after the start."""

    def __init__(
        self,
        folder: Folder,
        allowed: Allowed,
        observer: Observer,
        gaps: Gaps,
        on_join: Callable[[str], None],
    ) -> None:
        self._observer, self._gaps, self._on_join = observer, gaps, on_join
        self.workloads = Workloads(folder, allowed.of_templates, gaps)
        self._clusters = Clusters(folder, gaps)
        self._others = Others(folder, allowed.control_plane_kinds, gaps)
        self._uids: dict[str, str] = {}

    def begin(self, present: Iterable[Change], clock: datetime) -> None:
        """Take what is there at the start. The oldest binding is first in the replay's queue."""
        self.workloads.began, bindings = clock, []
        for change in present:
            if change.kind not in _BINDINGS:
                self.apply(change, 0, is_first=True)
            elif change.manifest:
                bindings.append(StoredBinding.read(change.manifest))
        bindings.sort(
            key=lambda each: each.binding.manifest["metadata"].get("creationTimestamp", "")
        )
        self._observer.size_all(each.binding for each in bindings if _is_to_be_placed(each))
        for each in bindings:
            self._binding_changed(each.key, each, 0, is_first=True)

    def apply(self, change: Change, now: float, *, is_first: bool = False) -> None:
        """Take one change, so many seconds from the start."""
        kind, key, manifest, member = change
        try:
            if member:
                self.workloads.update_pod(member, key, manifest, now)
            elif kind in _BINDINGS:
                stored = StoredBinding.read(manifest) if manifest else None
                self._binding_changed(key, stored, now, is_first=is_first)
            elif kind == CLUSTER:
                self._cluster_changed(key, manifest, now, is_first=is_first)
            else:
                self._others.update(kind, key, manifest, is_first=is_first)
                if kind in self._observer.objects.kinds:
                    self._observer.objects.put(kind, key, manifest)
        except InputError:
            self._gaps.note(f"{kind[1]} {key}", "is malformed, and is passed over")

    def _cluster_changed(
        self, name: str, manifest: Manifest | None, now: float, *, is_first: bool
    ) -> None:
        had_been_up = self._clusters.has_been_up(name)
        self._clusters.update(name, manifest, now)
        if manifest:
            self._observer.clusters[name] = Cluster.read(manifest)
        if not is_first and not had_been_up and self._clusters.has_been_up(name):
            self._on_join(name)

    def _binding_changed(
        self, key: str, stored: StoredBinding | None, now: float, *, is_first: bool
    ) -> None:
        if stored and stored.is_malformed:
            self._gaps.note(key, "is malformed, and is passed over")
            return
        if stored and not _is_to_be_placed(stored):
            stored = None
        # After a gap in the watch, a namesake may come with no deletion before it.
        if key in self._uids and (stored is None or stored.uid != self._uids[key]):
            del self._uids[key]
            self._observer.forget(key)
            self.workloads.update(key, None, now, is_first=False)
        if stored:
            self._uids[key] = stored.uid
            self.workloads.update(key, self._observer.observe(stored), now, is_first=is_first)


def _is_to_be_placed(stored: StoredBinding) -> bool:
    """One that no policy claims any more keeps the room that it has."""
    is_wanted = stored.claimed or bool(stored.binding.targets)
    return is_wanted and not stored.problem and not stored.deleting
