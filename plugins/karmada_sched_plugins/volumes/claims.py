"""PersistentVolumeClaims, and what a pod's volumes ask for."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import attrs

from karmada_sched import Fields, InputError, LabelSelector, Manifest, Objects, Quantity
from karmada_sched_plugins.volumes.disks import (
    DISK_PATHS,
    EXCLUSIVE_PATHS,
    Disk,
    Handle,
    exclusive_disks,
    migrated_handle,
)
from karmada_sched_plugins.volumes.interning import shared
from karmada_sched_plugins.volumes.kinds import (
    CLAIMS,
    CLASS_ANNOTATION,
    SELECTED_NODE,
    TRAVELLING_CLAIMS,
)

POD_PATHS = tuple(
    f"spec.volumes.{path}"
    for path in ("persistentVolumeClaim.claimName", "ephemeral", *DISK_PATHS, *EXCLUSIVE_PATHS)
)
AS_SENT = "karmada-sched/storage-as-sent"
TEMPLATE_PATHS = (*POD_PATHS, "spec.volumes.claimTemplate", f"spec.{AS_SENT}")
Key = tuple[str, str]
"""A namespace and a name."""
_NUMBERED = re.compile(r"(.+)-(0|[1-9][0-9]{0,9})")


class Needs(NamedTuple):
    """What a claim asks of a volume."""

    class_name: str | None
    """``None`` stands for the default class, and the empty name for none."""
    size: int
    access_modes: frozenset[str]
    volume_mode: str
    attributes_class: str
    selector: LabelSelector | None

    @classmethod
    def read(cls, claim: Fields) -> Needs:
        """Read a claim, or the template of one."""
        spec = claim.child("spec")
        return cls(
            class_name_of(claim),
            spec.child("resources").quantities("requests").get("storage", Quantity()).units,
            frozenset(spec.texts("accessModes")),
            spec.text("volumeMode", "Filesystem"),
            spec.text("volumeAttributesClassName"),
            LabelSelector.read(spec.child("selector")) if "selector" in spec else None,
        )


def class_name_of(owner: Fields) -> str | None:
    """That of a claim or a volume. The old annotation comes before the field."""
    annotations, spec = owner.at("metadata.annotations"), owner.child("spec")
    if CLASS_ANNOTATION in annotations:
        return annotations.text(CLASS_ANNOTATION)
    return spec.text("storageClassName") if "storageClassName" in spec else None


@attrs.frozen
class Claim:
    """One that exists, or that will."""

    key: Key | None
    """``None`` for one that is made for a single pod, under a name that is not known yet."""
    needs: Needs
    volume_name: str = ""
    selected_node: str = ""
    phase: str = ""
    is_deleted: bool = False
    owner: str = ""
    """The pod that it is deleted with."""

    @property
    def is_for_one_pod(self) -> bool:
        """Whether a second pod cannot use it, on any node."""
        return "ReadWriteOncePod" in self.needs.access_modes


def read_claim(manifest: Manifest) -> Claim | None:
    """``None`` if it is malformed."""
    try:
        metadata = manifest.child("metadata")
        owners = metadata.children("ownerReferences")
        return Claim(
            (shared(manifest.namespace), manifest.name),
            shared(Needs.read(manifest)),
            manifest.child("spec").text("volumeName"),
            metadata.child("annotations").text(SELECTED_NODE),
            shared(manifest.child("status").text("phase")),
            manifest.deleting,
            next((each.text("name") for each in owners if each.text("kind") == "Pod"), ""),
        )
    except InputError as error:
        manifest.pass_over(error)
        return None


def split_ordinal(key: Key) -> tuple[Key, int] | None:
    """For ``data-db-2``: the key of ``data-db``, and 2."""
    found = _NUMBERED.fullmatch(key[1])
    return ((key[0], found[1]), int(found[2])) if found else None


@attrs.frozen(eq=False)
class ClaimIndex:
    """A member's claims."""

    by_key: Mapping[Key, Claim]
    by_owner: Mapping[Key, list[Claim]]
    ordinals: Mapping[Key, set[int]]
    """The numbers that end claims' names, by the rest of the name."""


def index_claims(objects: Objects) -> ClaimIndex:
    """For `Objects.derived`."""
    by_key = {each.key: each for each in objects.each(CLAIMS, read_claim) if each and each.key}
    by_owner: dict[Key, list[Claim]] = {}
    ordinals: dict[Key, set[int]] = {}
    for key, claim in by_key.items():
        if claim.owner:
            by_owner.setdefault((key[0], claim.owner), []).append(claim)
        elif numbered := split_ordinal(key):
            ordinals.setdefault(numbered[0], set()).add(numbered[1])
    return ClaimIndex(by_key, by_owner, ordinals)


class Series(NamedTuple):
    """A claim for each replica, whose name ends in the replica's ordinal."""

    stem: Key
    first: int
    needs: Needs

    def key(self, ordinal: int) -> Key:
        """That of one replica's claim."""
        return self.stem[0], f"{self.stem[1]}-{ordinal}"


class Mounts(NamedTuple):
    """The volumes of a pod that decide where it can run."""

    named: tuple[tuple[Key, Needs | None], ...] = ()
    """Claims that all replicas share, each with what a controller creates if it is missing."""
    series: tuple[Series, ...] = ()
    ephemeral: tuple[Needs, ...] = ()
    handles: tuple[Handle, ...] = ()
    disks: tuple[Disk, ...] = ()
    as_sent: tuple[Manifest, ...] = ()
    """The claims and volumes that travel with it, as overrides leave them."""


def travelling_claim(key: Key, as_sent: Iterable[Manifest], objects: Objects) -> Claim | None:
    """The claim of that name which arrives with the workload, if any does."""
    claims = (each for each in as_sent if each.kind == CLAIMS.kind)
    found = next((each for each in claims if (each.namespace, each.name) == key), None)
    found = found or objects.get(TRAVELLING_CLAIMS, key[1], key[0])
    claim = read_claim(found) if found else None
    return claim and attrs.evolve(claim, phase="", selected_node="")  # those are other members'


def read_mounts(namespace: str, pod: Fields) -> Mounts:
    """Those of a pod, or of a template."""
    named: dict[Key, Needs | None] = {}
    series, ephemeral, handles = [], [], []
    disks: list[Disk] = []
    for volume in pod.child("spec").children("volumes"):
        if source := volume.child("persistentVolumeClaim"):
            named.setdefault((namespace, source.text("claimName")), None)
        elif template := volume.child("claimTemplate"):
            key = (namespace, template.child("metadata").text("name"))
            if "firstOrdinal" in template:
                series.append(Series(key, template.count("firstOrdinal", 0), Needs.read(template)))
            else:
                named[key] = Needs.read(template)
        elif source := volume.child("ephemeral"):
            ephemeral.append(Needs.read(source.child("volumeClaimTemplate")))
        else:
            handles.append(migrated_handle(volume))
            disks += exclusive_disks(volume)
    return Mounts(
        tuple(named.items()),
        tuple(series),
        tuple(ephemeral),
        tuple(filter(None, handles)),
        tuple(disks),
        tuple(Manifest(each.raw) for each in pod.child("spec").children(AS_SENT)),
    )
