"""A dump of one member's Nodes, Pods and ResourceQuotas."""

import contextlib
import gc
from collections import Counter
from collections.abc import Iterable, Iterator

import attrs

from karmada_sched.errors import InputError
from karmada_sched.estimation.table import MemberTable
from karmada_sched.manifests.reader import FileOrObject, Reader
from karmada_sched.model.fields import Manifest
from karmada_sched.model.node import NODE_PATHS, Node
from karmada_sched.model.pod import POD_PATHS, PodReader
from karmada_sched.model.projection import IDENTITY_PATHS, FieldNeeds, field_tree
from karmada_sched.model.resource_quota import QUOTA_PATHS, ResourceQuota


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """Reading makes no cycles, and looking for them takes a fifth of its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_collector_paused()
def load_member(
    name: str, sources: Iterable[FileOrObject], needs: FieldNeeds, reader: Reader
) -> MemberTable:
    """Build a member's table. Objects of other kinds are passed over."""
    table, node_fields, pods = (
        MemberTable(),
        field_tree(needs.node),
        PodReader(field_tree(needs.pod)),
    )
    paths = (
        *IDENTITY_PATHS,
        "items",
        *NODE_PATHS,
        *POD_PATHS,
        *QUOTA_PATHS,
        *needs.node,
        *needs.pod,
    )
    warn, manifests = reader.warn, attrs.evolve(reader, wanted=field_tree(paths)).read(sources)
    seen: Counter[str] = Counter()
    old: object
    new: object
    for manifest in manifests:
        kind = manifest.kind
        seen[kind] += 1
        if manifest.raw.get("apiVersion") not in ("v1", None):
            continue
        if kind == "Pod":
            new = pod = pods.read(manifest)
            old = table.set_pod(f"{pod.namespace}/{pod.name}" if pod else _key(manifest), pod)
        elif kind == "Node":
            new = node = Node.read(manifest, node_fields)
            old = table.set_node(node.name, node)
            if not node.allocatable:
                manifest.warn("status.allocatable", "is missing, so nothing fits on this node")
        elif kind == "ResourceQuota":
            new = quota = ResourceQuota.read(manifest)
            old = table.set_quota(_key(manifest), quota)
        else:
            continue
        if old is not None and old != new:
            manifest.warn("", "is given twice with different content; the later one counts")
    if not seen["Node"]:
        if seen["Cluster"] or seen["PropagationPolicy"]:
            raise InputError(f"member {name}: expected Nodes and Pods, but got Karmada objects")
        warn(f"member {name} has no nodes, so nothing fits there")
    elif not seen["Pod"]:
        warn(f"member {name} has nodes but no pods, so its nodes count as empty; dump pods with -A")
    table.snapshot()
    return table


def _key(manifest: Manifest) -> str:
    return f"{manifest.namespace}/{manifest.child('metadata').text('name')}"
