"""A pod that takes room on a node."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple, TypeVar

import attrs

from karmada_sched.model.fields import EMPTY, Fields, Json, Manifest
from karmada_sched.model.outlined_pod import OutlinedPod
from karmada_sched.model.pod_resources import container_requests, pod_requests, size_inputs
from karmada_sched.model.projection import FieldTree, Sharing, field_tree, fingerprint, project
from karmada_sched.model.resources import CPU, MEMORY, PODS, amounts
from karmada_sched.model.selectors import NodeSelectorTerm

_SIZE_PATHS = (
    "spec.overhead",
    "spec.resources",
    "status.phase",
    *(
        f"spec.{kind}.{key}"
        for kind in ("containers", "initContainers")
        for key in ("name", "resources", "restartPolicy")
    ),
    *(
        f"status.{kind}.{key}"
        for kind in ("containerStatuses", "initContainerStatuses")
        for key in ("name", "resources", "allocatedResources")
    ),
)
_NODE_AFFINITY = "affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution"
_NODE_RULES = ("nodeSelector", "tolerations", _NODE_AFFINITY)
_NODE_RULES_TREE = field_tree(_NODE_RULES)
SHAPE_PATHS = (*_SIZE_PATHS, "spec.priority", "metadata.ownerReferences.kind")
"""Pods that agree on these and on their kept fields differ only in their names and nodes,
unless a resize is under way."""
POD_PATHS = (
    *SHAPE_PATHS,
    *("spec.nodeName", "spec.schedulingGates", "status.nominatedNodeName"),
    *("status.resize", "status.conditions.type", "status.conditions.reason"),
    *(f"spec.{path}" for path in _NODE_RULES),
)
"""What `PodReader` looks at, beside the name."""
FINISHED = ("Succeeded", "Failed")
SCORING_DEFAULTS: Mapping[str, int] = MappingProxyType({CPU: 100, MEMORY: 200 * 2**20})
"""What kube-scheduler assumes, when it ranks nodes, for a container that requests nothing."""


@attrs.frozen(weakref_slot=False)
class Pod:
    """The part of a bound, unfinished Pod that decides what else fits beside it."""

    namespace: str
    name: str
    node_name: str
    resources: Mapping[str, int]
    """What it takes, including one of ``pods``; cpu is in millicores."""
    unrequested: Mapping[str, int] = EMPTY
    """The cpu and memory that kube-scheduler's ranking adds for containers without requests."""
    fields: Json = EMPTY
    """The fields that plugins declared, in the manifest's own shape. Pods share them.

    A reserved pod has its whole template here, or nothing if that is not known.
    """
    is_simulated: bool = attrs.field(default=False, kw_only=True, repr=False)
    """Like a reserved pod, it then shows in none of the member's other objects."""
    owner_kind: str = attrs.field(default="", kw_only=True, repr=False)
    priority: int = attrs.field(default=0, kw_only=True, repr=False)

    @property
    def is_daemon(self) -> bool:
        """Whether it comes with its node, as a DaemonSet's pod or a static one does."""
        return self.owner_kind in ("DaemonSet", "Node")

    @property
    def is_placeholder(self) -> bool:
        """Whether it only keeps a node warm. A Job of low priority has work to lose."""
        return self.priority < 0 and self.owner_kind in ("", "ReplicaSet")


class FoundPods(NamedTuple):
    """Pods of a member that are taken to be one workload's."""

    pods: Sequence[Pod]
    is_guess: bool = False
    """Whether other pods of the same size could be meant. They then free their room on the nodes,
    but not their devices or their quota."""


class WaitingPod(NamedTuple):
    """A pod that has no node yet."""

    pod: Pod
    """Its `node_name` is where kube-scheduler is making room for it, or to which it is pinned."""
    rules: Json = EMPTY
    """The part of its spec that selects and tolerates nodes."""


class _Size(NamedTuple):
    resources: Mapping[str, int]
    unrequested: Mapping[str, int]
    if_resize_refused: Mapping[str, int] | None
    """``None`` if that would make no difference."""


_Value = TypeVar("_Value")
_MOST_REMEMBERED = 512
"""Like pods come together: a list is sorted by name, and a workload rolls out at one time."""


class PodReader:
    """Reads Pods. A large cluster has few shapes of pod, so each is worked out and stored once."""

    def __init__(self, keep: FieldTree) -> None:
        self._keep, self._sharing = keep, Sharing()
        self._sizes: dict[bytes | None, _Size] = {}
        self._examples: dict[bytes | None, Pod] = {}
        """A pod of each shape."""
        shaped = field_tree(SHAPE_PATHS)
        self._shape_fields = [
            (key, () if keep.get(key) == {} else tuple(shaped.get(key, {}) | keep.get(key, {})))
            for key in shaped | keep
        ]
        """The top two levels of all that a pod's shape comes from."""

    def read(self, manifest: Manifest) -> Pod | None:
        """The pod; ``None`` if it takes no room, being finished or not yet bound."""
        if type(manifest) is OutlinedPod:
            namespace, name, node_name, shape = manifest.outline
            if namespace and name and node_name and (example := self._examples.get(shape)):
                return _like(example, namespace, name, node_name)
        spec, status = manifest.child("spec"), manifest.child("status")
        node_name = spec.text("nodeName")
        if not node_name or status.text("phase") in FINISHED:
            return None
        return self._on_node(node_name, manifest, spec, status)

    def read_waiting(self, manifest: Manifest) -> WaitingPod | None:
        """The pod, if kube-scheduler is looking for a node for it."""
        spec, status = manifest.child("spec"), manifest.child("status")
        is_passed_over = manifest.deleting or spec.raw.get("schedulingGates")
        if spec.text("nodeName") or status.text("phase") in FINISHED or is_passed_over:
            return None
        node_name = status.text("nominatedNodeName") or _pinned_to(spec)
        rules = self._sharing.share(project(spec.raw, _NODE_RULES_TREE))
        return WaitingPod(self._on_node(node_name, manifest, spec, status), rules)

    def _on_node(self, node_name: str, manifest: Manifest, spec: Fields, status: Fields) -> Pod:
        metadata, shape = manifest.child("metadata"), self._shape_of(manifest)
        namespace, name = metadata.text("namespace", "default"), metadata.required_text("name")
        if example := self._examples.get(shape):
            return _like(example, namespace, name, node_name)
        resources, unrequested, if_refused = self._size(spec, status)
        pod = Pod(
            sys.intern(namespace),
            name,
            sys.intern(node_name),
            if_refused if if_refused and _is_resize_refused(status) else resources,
            unrequested,
            self._sharing.share(project(manifest.raw, self._keep)) if self._keep else EMPTY,
            owner_kind=_owner_kind(metadata),
            priority=spec.integer("priority", 0),
        )
        return pod if if_refused else _remember(self._examples, shape, pod)

    def _shape_of(self, manifest: Manifest) -> bytes | None:
        """Looking this up is quicker than measuring and projecting."""
        if type(manifest) is OutlinedPod:
            return manifest.outline.shape
        if not self._keep:  # the look-up of its size is then enough
            return None
        parts = [
            list(map(part.get, below)) if below and type(part) is dict else (part,)
            for key, below in self._shape_fields
            for part in (manifest.raw.get(key),)
        ]
        return fingerprint(parts)

    def _size(self, spec: Fields, status: Fields) -> _Size:
        try:
            key = fingerprint(size_inputs(spec.raw, status.raw))
        except (AttributeError, TypeError):  # malformed: measuring it says how
            key = None
        return self._sizes.get(key) or _remember(self._sizes, key, _measure(spec, status))


def _remember(cache: dict[bytes | None, _Value], key: bytes | None, value: _Value) -> _Value:
    if len(cache) >= _MOST_REMEMBERED:
        cache.clear()
    if key is not None:
        cache[key] = value
    return value


def _like(example: Pod, namespace: str, name: str, node_name: str) -> Pod:
    return Pod(
        sys.intern(namespace),
        name,
        sys.intern(node_name),
        example.resources,
        example.unrequested,
        example.fields,
        owner_kind=example.owner_kind,
        priority=example.priority,
    )


def _owner_kind(metadata: Fields) -> str:
    match metadata.raw.get("ownerReferences"):
        case [{"kind": str(kind)}, *_]:
            return sys.intern(kind)
    return ""


def _pinned_to(spec: Fields) -> str:
    """The one node that the pod's affinity names, as a DaemonSet's does; else empty."""
    named = {
        next((each.values for each in term.fields if each.operator == "In"), ())
        for term in NodeSelectorTerm.read_all(spec.at(_NODE_AFFINITY))
    }
    names = named.pop() if len(named) == 1 else ()
    return names[0] if len(names) == 1 else ""


def _measure(spec: Fields, status: Fields) -> _Size:
    resources = amounts(pod_requests(spec, status)) | {PODS: 1}
    pod_level = container_requests(spec)
    requests = [container_requests(container) for container in spec.children("containers")]
    unrequested = {
        name: default * lacking
        for name, default in SCORING_DEFAULTS.items()
        if name not in pod_level and (lacking := sum(name not in each for each in requests))
    }
    if_refused = amounts(pod_requests(spec, status, resize_refused=True)) | {PODS: 1}
    return _Size(
        MappingProxyType(resources),
        MappingProxyType(unrequested) if unrequested else EMPTY,
        None if if_refused == resources else MappingProxyType(if_refused),
    )


def _is_resize_refused(status: Fields) -> bool:
    conditions = (
        (each.text("type"), each.text("reason")) for each in status.children("conditions")
    )
    return status.text("resize") == "Infeasible" or ("PodResizePending", "Infeasible") in conditions
