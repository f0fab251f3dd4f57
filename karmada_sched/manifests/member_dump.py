"""A dump of one member's Nodes, Pods and ResourceQuotas."""

import contextlib
import gc
import itertools
from collections.abc import Iterable, Iterator

import attrs

from karmada_sched.errors import InputError
from karmada_sched.formats.skimming import Skimmer
from karmada_sched.manifests.reader import FileOrObject, Reader
from karmada_sched.manifests.spelling import check_type_names, meant_as
from karmada_sched.member.table.feed import NODE, POD, MemberFeed
from karmada_sched.member.table.stuck import Kind
from karmada_sched.member.table.table import MemberTable
from karmada_sched.model.fields import Manifest

RECORDED_MEMBER = Manifest({"apiVersion": "karmada-sched/v1", "kind": "RecordedMember"})
"""It ends a dump that ``record`` has taken from an API server, which lacks no pod."""


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    """Reading makes no cycles, and looking for them takes a fifth of its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@collector_paused()
def load_member(
    name: str, sources: Iterable[FileOrObject], feed: MemberFeed, reader: Reader
) -> MemberTable:
    """Fill a member's table. Objects of kinds that `feed` does not take are passed over."""
    kinds: dict[tuple[str, str], Kind] = {}
    unnamed = itertools.count()
    for manifest in attrs.evolve(reader, skimmer=_skimmer_for(feed), subfolders=True).read(sources):
        names = manifest.api_version, manifest.kind
        if (kind := kinds.get(names)) is None:
            kind = kinds[names] = _kind_of(manifest, feed)
        if kind not in feed.paths:
            continue
        metadata = manifest.child("metadata")
        key = metadata.text("name") or f"unnamed-{next(unnamed)}"  # as configurations are
        declared = feed.table.objects.kinds.get(kind)
        if declared.namespaced if declared else kind != NODE:
            key = f"{metadata.text('namespace', 'default')}/{key}"
        if feed.apply(kind, key, manifest):
            manifest.warn("", "is given twice with different content; the later one counts")
        if kind == NODE:
            status = manifest.child("status")
            if not status.child("allocatable" if "allocatable" in status else "capacity"):
                manifest.warn("status.allocatable", "is missing, so nothing fits on this node")
    seen = set(kinds.values())
    if NODE not in seen:
        if any(group.endswith("karmada.io") for group, _ in seen):
            raise InputError(f"member {name}: expected Nodes and Pods, but got Karmada objects")
        if not feed.table.configured_groups:
            reader.warn(f"member {name} has no nodes, so nothing fits there")
    elif POD not in seen and RECORDED_MEMBER.kind not in (kind for _, kind in seen):
        reader.warn(
            f"member {name} has nodes but no pods, so its nodes count as empty; dump pods with -A"
        )
    feed.table.snapshot()
    return feed.table


def _skimmer_for(feed: MemberFeed) -> Skimmer:
    by_kind: dict[str, list[str]] = {}
    for (_, kind), paths in feed.paths.items():
        by_kind.setdefault(kind, ["items"]).extend(paths)
    return Skimmer(list(itertools.chain(*by_kind.values())), by_kind)


def _kind_of(manifest: Manifest, feed: MemberFeed) -> Kind:
    check_type_names(manifest)
    kinds = [kind for group, kind in feed.paths if group == manifest.group]
    if meant := meant_as(manifest.kind, kinds):
        raise manifest.error("kind", f"unknown kind; did you mean {meant!r}?")
    if manifest.group in ("core", "apps") and ("", manifest.kind) in feed.paths:
        raise manifest.error("apiVersion", "must be v1")
    return manifest.group, manifest.kind
