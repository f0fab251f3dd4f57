"""What the pods on a member's nodes have mounted, and how many more volumes each node attaches.

That comes from the pods and from four kinds of object, and takes far longer to work out than an
estimate. So the last result is kept, and only the nodes whose pods have changed are done again.
"""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from karmada_sched import Fields, IntArray, Manifest, Node, NodeColumns, Objects, Pod
from karmada_sched_plugins.counts import NO_LIMIT
from karmada_sched_plugins.volumes.claims import (
    Claim,
    ClaimIndex,
    Key,
    Mounts,
    Series,
    index_claims,
    read_mounts,
)
from karmada_sched_plugins.volumes.disks import Handle
from karmada_sched_plugins.volumes.interning import shared
from karmada_sched_plugins.volumes.kinds import ATTACHMENTS, CLAIMS, CSI_NODES, VOLUMES
from karmada_sched_plugins.volumes.supply import VolumeIndex, index_volumes


class _Mounted(NamedTuple):
    """What one bound pod names."""

    pod: Pod
    claims: tuple[Key, ...]
    handles: tuple[Handle, ...]

    @classmethod
    def read(cls, pod: Pod) -> _Mounted:
        mounts = read_mounts(pod.namespace, Fields(pod.fields))
        return cls(pod, tuple(key for key, _ in mounts.named), mounts.handles)


class _OnNode(NamedTuple):
    bound: tuple[_Mounted, ...]
    reserved: tuple[Mounts, ...]
    """Of the pods whose claims no object shows yet."""


def _has_volumes(pod: Pod) -> bool:
    return "volumes" in (pod.fields.get("spec") or ())


def _on_node(_node: Node, pods: Sequence[Pod]) -> _OnNode | None:
    bound, reserved = [], []
    for pod in filter(_has_volumes, pods):
        if pod.node_name and not pod.is_simulated:
            bound.append(_Mounted.read(pod))
        elif any(mounts := read_mounts(pod.namespace, Fields(pod.fields))):
            reserved.append(mounts)
    return _OnNode(tuple(bound), tuple(reserved)) if bound or reserved else None


class _Driver(NamedTuple):
    """A CSI driver on one node."""

    name: str
    most: int
    topology_keys: tuple[str, ...]


def _read_csi_node(manifest: Manifest) -> tuple[str, tuple[_Driver, ...]]:
    drivers = (
        _Driver(
            each.text("name"),
            each.child("allocatable").count("count", NO_LIMIT),
            each.texts("topologyKeys"),
        )
        for each in manifest.child("spec").children("drivers")
    )
    return manifest.name, shared(tuple(drivers))


def _attachments_by_node(objects: Objects) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for node, volume in objects.each(ATTACHMENTS, _read_attachment):
        found.setdefault(node, []).append(volume)
    return found


def _read_attachment(manifest: Manifest) -> tuple[str, str]:
    spec = manifest.child("spec")
    return spec.text("nodeName"), spec.child("source").text("persistentVolumeName")


class _Sources(NamedTuple):
    """Each is the very same value until it changes."""

    claims: ClaimIndex
    volumes: VolumeIndex
    attachments: Mapping[str, list[str]]
    names: Sequence[str]
    gone: Mapping[str, Mapping[str, Pod]]


class _Row(NamedTuple):
    claims: tuple[Key, ...]
    handles: tuple[Handle, ...]


_UNUSED = _Row((), ())


class InUse:
    """One member at one moment."""

    def __init__(
        self,
        drivers: Mapping[str, Sequence[_Driver]],
        sources: _Sources,
        pods: Sequence[_OnNode | None],
        before: InUse | None,
    ) -> None:
        self._drivers, self.sources, self.pods = drivers, sources, pods
        self._slots: dict[str, IntArray] = {}
        self._rows: list[_Row]
        if before is None:
            self._rows = [self._read_row(row) for row in range(len(pods))]
            return
        self._rows = list(before._rows)
        self._slots = {driver: each.copy() for driver, each in list(before._slots.items())}
        for row in itertools.compress(range(len(pods)), map(operator.is_not, pods, before.pods)):
            self._rows[row] = self._read_row(row)
            for driver, slots in self._slots.items():
                slots[row] = self._slots_on(driver, row)

    @functools.cached_property
    def claims(self) -> frozenset[Key]:
        """Those that bound pods use."""
        return frozenset[Key]().union(*(each.claims for each in self._rows))

    @functools.cached_property
    def reserved(self) -> list[tuple[int, Mounts]]:
        """Each reserved pod that has volumes, after its row."""
        return [(row, m) for row, each in enumerate(self.pods) if each for m in each.reserved]

    @functools.cached_property
    def deleted_claims(self) -> list[tuple[Claim, Pod]]:
        """The claims that go with the pods which a trial has ended."""
        by_owner = self.sources.claims.by_owner
        return [
            (c, pod) for pod in self._gone() for c in by_owner.get((pod.namespace, pod.name), ())
        ]

    def slots(self, driver: str) -> IntArray:
        """How many more of a driver's volumes each node attaches. Do not change the array."""
        if driver not in self._slots:
            slots = [self._slots_on(driver, row) for row in range(len(self._rows))]
            self._slots[driver] = np.array(slots, dtype=np.int64)
        return self._slots[driver]

    def rows_with(self, handle: Handle) -> list[int]:
        """Where a volume is attached."""
        return [row for row, each in enumerate(self._rows) if handle in each.handles]

    def topology_keys(self, driver: str, row: int) -> tuple[str, ...]:
        """The labels by which a driver ties the volumes that it makes to a node's domain."""
        found = self._driver(driver, row)
        return found.topology_keys if found else ()

    def free_ordinals(self, series: Series) -> Iterator[int]:
        """Those of the replicas that do not run, in the order in which they would start."""
        existing = self.sources.claims.ordinals.get(series.stem, ())
        for ordinal in itertools.count(series.first):
            if ordinal not in existing or series.key(ordinal) not in self.claims:
                yield ordinal

    def _driver(self, name: str, row: int) -> _Driver | None:
        installed = self._drivers.get(self.sources.names[row], ())
        return next((each for each in installed if each.name == name), None)

    def _slots_on(self, driver: str, row: int) -> int:
        found = self._driver(driver, row)
        if found is None or found.most >= NO_LIMIT:
            return NO_LIMIT
        return found.most - sum(each == driver for each, _ in self._rows[row].handles)

    def _gone(self) -> Iterator[Pod]:
        return (pod for pods in self.sources.gone.values() for pod in pods.values())

    @functools.cached_property
    def _detached(self) -> set[tuple[str, Handle]]:
        """What the pods that have gone had on their nodes. VolumeAttachments still show it."""
        pods = filter(_has_volumes, self._gone())
        return {
            (pod.node_name, each)
            for pod in pods
            for each in self._used_by([_Mounted.read(pod)]).handles
        }

    def _read_row(self, row: int) -> _Row:
        name, here = self.sources.names[row], self.pods[row]
        used = self._used_by(here.bound) if here else _UNUSED
        if not (attached := self.sources.attachments.get(name)):
            return used
        handles = (self._handle(volume) for volume in attached)
        staying = {each for each in handles if each and (name, each) not in self._detached}
        return used._replace(handles=tuple(staying.union(used.handles)))

    def _used_by(self, pods: Sequence[_Mounted]) -> _Row:
        index, keys, handles = self.sources.claims, set[Key](), set[Handle | None]()
        for pod, named, direct in pods:
            keys.update(named)
            keys.update(c.key for c in index.by_owner.get((pod.namespace, pod.name), ()) if c.key)
            handles.update(direct)
        handles.update(self._handle(index.by_key[k].volume_name) for k in keys if k in index.by_key)
        return _Row(tuple(keys), tuple(filter(None, handles)))

    def _handle(self, volume_name: str) -> Handle | None:
        volume = self.sources.volumes.by_name.get(volume_name)
        return volume.handle if volume else None


class _Memory:
    """The last `InUse` of one member. Threads that race do the same work twice."""

    def __init__(self, objects: Objects) -> None:
        self.drivers = dict(objects.each(CSI_NODES, _read_csi_node))
        self.last: InUse | None = None


def in_use(nodes: NodeColumns, objects: Objects) -> InUse:
    """What is in use on these nodes."""
    memory, pods = objects.derived(CSI_NODES, _Memory), nodes.derived(_on_node)
    sources = _Sources(
        objects.derived(CLAIMS, index_claims),
        objects.derived(VOLUMES, index_volumes),
        objects.derived(ATTACHMENTS, _attachments_by_node),
        nodes.names,
        nodes.gone_pods,
    )
    last = memory.last
    if last and not all(map(operator.is_, last.sources, sources)):
        last = None
    if last is None or last.pods is not pods:
        memory.last = last = InUse(memory.drivers, sources, pods, last)
    return last
