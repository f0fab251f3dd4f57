"""Where claims get their volumes from: PersistentVolumes, StorageClasses and their capacity."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import attrs

from karmada_sched import (
    InputError,
    LabelSelector,
    Manifest,
    NodeSelectorTerm,
    Objects,
    Quantity,
    Requirement,
)
from karmada_sched_plugins.volumes.claims import Key, Needs, class_name_of
from karmada_sched_plugins.volumes.disks import Handle, driver_of, migrated_handle
from karmada_sched_plugins.volumes.interning import shared
from karmada_sched_plugins.volumes.kinds import (
    CAPACITIES,
    CLASSES,
    DEFAULT_MARKS,
    TRAVELLING_VOLUMES,
    VOLUMES,
)

Topology = tuple[tuple[Requirement, ...], ...] | None
"""Alternatives, each of conditions on a node's labels. ``None`` is every node."""
ZONE_LABELS = {
    f"{prefix}.kubernetes.io/{level}": f"topology.kubernetes.io/{level}"
    for prefix in ("topology", "failure-domain.beta")
    for level in ("zone", "region")
}
"""Each with the label that stands in for it on a node."""
_NO_LABELS: Mapping[str, str] = {}


@attrs.frozen(eq=False)
class Volume:
    """A PersistentVolume."""

    name: str
    offers: Needs
    labels: Mapping[str, str]
    topology: Topology
    handle: Handle | None
    kept_for: Key | None
    is_available: bool

    def suits(self, needs: Needs) -> bool:
        """Whether it is large enough and can be used in that way, whatever its class."""
        own = self.offers
        return (
            own.size >= needs.size
            and own.access_modes >= needs.access_modes
            and (own.volume_mode, own.attributes_class)
            == (needs.volume_mode, needs.attributes_class)
        )


def read_volume(manifest: Manifest) -> Volume | None:
    """``None`` if it is malformed."""
    try:
        spec = manifest.child("spec")
        csi, reference = spec.child("csi"), spec.child("claimRef")
        size = spec.quantities("capacity").get("storage", Quantity()).units
        required = spec.at("nodeAffinity.required")
        # Only a node's labels are looked at, so a term of nothing but fields matches every node.
        terms = [
            each.labels
            for each in NodeSelectorTerm.read_all(required)
            if each.labels or each.fields
        ]
        return Volume(
            manifest.name,
            shared(
                Needs.read(manifest)._replace(class_name=class_name_of(manifest) or "", size=size)
            ),
            manifest.labels or _NO_LABELS,
            shared(tuple(terms)) if required else None,
            (shared(csi.text("driver")), csi.text("volumeHandle"))
            if csi
            else migrated_handle(spec),
            (shared(reference.text("namespace")), reference.text("name")) if reference else None,
            not manifest.deleting
            and manifest.child("status").text("phase", "Available") in ("Available", "Pending"),
        )
    except InputError as error:
        manifest.pass_over(error)
        return None


class VolumeIndex:
    """The volumes of a member, or of the control plane."""

    def __init__(self, volumes: Iterable[Volume | None]) -> None:
        self.by_name = {each.name: each for each in volumes if each}
        self.kept: dict[Key, Volume] = {}
        """Those that wait for the claim which they name."""
        self.free: dict[str | None, list[Volume]] = {}
        """By class."""
        for each in self.by_name.values():
            if each.is_available and each.kept_for:
                self.kept[each.kept_for] = each
            elif each.is_available:
                self.free.setdefault(each.offers.class_name, []).append(each)


def index_volumes(objects: Objects) -> VolumeIndex:
    """For `Objects.derived`."""
    return VolumeIndex(objects.each(VOLUMES, read_volume))


def index_travelling_volumes(objects: Objects) -> VolumeIndex:
    """Likewise, for those of the control plane."""
    return VolumeIndex(objects.each(TRAVELLING_VOLUMES, read_volume))


class StorageClass(NamedTuple):
    """How a class makes volumes."""

    driver: str
    """Empty if it makes none."""
    waits_for_a_pod: bool
    topology: Topology
    deletes_volumes: bool


def read_class(manifest: Manifest) -> StorageClass:
    """Read a StorageClass."""
    provisioner = manifest.text("provisioner")
    terms = [
        tuple(Requirement(each.text("key"), "In", each.texts("values")) for each in expressions)
        for term in manifest.children("allowedTopologies")
        if (expressions := term.children("matchLabelExpressions"))
    ]
    return StorageClass(
        "" if provisioner == "kubernetes.io/no-provisioner" else driver_of(provisioner),
        manifest.text("volumeBindingMode") == "WaitForFirstConsumer",
        tuple(terms) if manifest.children("allowedTopologies") else None,
        manifest.text("reclaimPolicy", "Delete") == "Delete",
    )


def default_class_name(objects: Objects) -> str:
    """The newest default, and of equals the first by name. Empty if there is none."""

    def created(each: Manifest) -> float:
        moment = each.child("metadata").time("creationTimestamp")
        return moment.timestamp() if moment else 0

    defaults = [
        each
        for each in objects.all(CLASSES)
        if any(each.at("metadata.annotations").text(mark) == "true" for mark in DEFAULT_MARKS)
    ]
    return max(defaults, key=created).name if defaults else ""


class Capacity(NamedTuple):
    """A CSIStorageCapacity: what a driver can still make for some nodes."""

    topology: Topology
    largest: int | None
    total: int | None


def capacities_by_class(objects: Objects) -> dict[str, list[Capacity]]:
    """For `Objects.derived`."""
    found: dict[str, list[Capacity]] = {}
    for name, capacity in objects.each(CAPACITIES, _read_capacity):
        found.setdefault(name, []).append(capacity)
    return found


def _read_capacity(manifest: Manifest) -> tuple[str, Capacity]:
    total, largest = manifest.quantity("capacity"), manifest.quantity("maximumVolumeSize")
    selector = LabelSelector.read(manifest.child("nodeTopology"))
    if total is None and largest is None:
        total = Quantity()
    return manifest.text("storageClassName"), Capacity(
        (selector.requirements,) if "nodeTopology" in manifest else (),
        None if largest is None else largest.units,
        None if total is None else total.units,
    )
