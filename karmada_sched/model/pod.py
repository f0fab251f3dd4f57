"""A pod that takes room on a node."""

from __future__ import annotations

import marshal
import sys
from collections.abc import Mapping
from types import MappingProxyType

import attrs

from karmada_sched.model.fields import EMPTY, Fields, Json, Manifest
from karmada_sched.model.pod_resources import container_requests, pod_requests, size_inputs
from karmada_sched.model.projection import FieldTree, Sharing, field_tree, project
from karmada_sched.model.resources import CPU, MEMORY, PODS, amounts

POD_PATHS = (
    "spec.nodeName",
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
"""What `PodReader` looks at, beside the name."""
FINISHED = ("Succeeded", "Failed")
SCORING_DEFAULTS: Mapping[str, int] = MappingProxyType({CPU: 100, MEMORY: 200 * 2**20})
"""What kube-scheduler assumes, when it ranks nodes, for a container that requests nothing."""


@attrs.frozen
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


_Size = tuple[Mapping[str, int], Mapping[str, int]]
_Shape = tuple[Mapping[str, int], Mapping[str, int], Json]


class PodReader:
    """Reads Pods. A large cluster has few sizes of pod, so each is worked out and stored once."""

    _MOST_SIZES = 4096

    def __init__(self, keep: FieldTree) -> None:
        self._keep, self._sharing = keep, Sharing()
        self._sizes: dict[bytes, _Size] = {}
        self._shapes: dict[bytes, _Shape] = {}
        sized = field_tree(path for path in POD_PATHS if path != "spec.nodeName")
        self._outline = [
            (key, () if keep.get(key) == {} else tuple(sized.get(key, {}) | keep.get(key, {})))
            for key in sized | keep
        ]
        """The top two levels of all that a pod's size and kept fields come from."""

    def read(self, manifest: Manifest) -> Pod | None:
        """The pod; ``None`` if it takes no room, being finished or not yet bound."""
        spec, status = manifest.child("spec"), manifest.child("status")
        node_name = spec.text("nodeName")
        if not node_name or status.text("phase") in FINISHED:
            return None
        metadata = manifest.child("metadata")
        return Pod(
            sys.intern(metadata.text("namespace", "default")),
            metadata.required_text("name"),
            sys.intern(node_name),
            *self._shape(manifest.raw, spec, status),
        )

    def _shape(self, raw: Json, spec: Fields, status: Fields) -> _Shape:
        """The pod's size and kept fields. One look-up for both is quicker than projecting."""
        if not self._keep:
            return *self._size(spec, status), EMPTY
        outline = [
            list(map(part.get, below)) if below and type(part) is dict else (part,)
            for key, below in self._outline
            for part in (raw.get(key),)
        ]
        try:
            key = marshal.dumps(outline, 2)
        except ValueError:  # holds a type that no file gives
            return *self._size(spec, status), project(raw, self._keep)
        if (shape := self._shapes.get(key)) is None:
            if len(self._shapes) >= self._MOST_SIZES:
                self._shapes.clear()
            shape = *self._size(spec, status), self._sharing.share(project(raw, self._keep))
            self._shapes[key] = shape
        return shape

    def _size(self, spec: Fields, status: Fields) -> _Size:
        try:
            key = marshal.dumps(size_inputs(spec.raw, status.raw), 2)
        except (AttributeError, TypeError, ValueError):  # malformed: measuring it says how
            return _measure(spec, status)
        if key not in self._sizes:
            if len(self._sizes) >= self._MOST_SIZES:
                self._sizes.clear()
            self._sizes[key] = _measure(spec, status)
        return self._sizes[key]


def _measure(spec: Fields, status: Fields) -> _Size:
    resources = amounts(pod_requests(spec, status)) | {PODS: 1}
    pod_level = container_requests(spec)
    requests = [container_requests(container) for container in spec.children("containers")]
    unrequested = {
        name: default * lacking
        for name, default in SCORING_DEFAULTS.items()
        if name not in pod_level and (lacking := sum(name not in each for each in requests))
    }
    return MappingProxyType(resources), MappingProxyType(unrequested) if unrequested else EMPTY
