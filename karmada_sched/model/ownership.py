"""Workloads in a member cluster, and their pods that find no node."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from datetime import datetime

import attrs
import msgspec

from karmada_sched.model.fields import Fields, Manifest
from karmada_sched.model.pod import FINISHED
from karmada_sched.model.selectors import LabelSelector

_OWNED_PATHS = (
    "metadata.labels",
    *(f"metadata.ownerReferences.{key}" for key in ("uid", "controller")),
)
OWNER_PATHS = (*_OWNED_PATHS, "metadata.uid", "metadata.creationTimestamp")
"""What `Owner.read` looks at in any kind, beside the name."""
REVISION_PATHS = ("spec.selector", "spec.template")
"""What it also looks at in Deployments and ReplicaSets."""
STUCK_POD_PATHS = (
    *_OWNED_PATHS,
    *(f"status.conditions.{key}" for key in ("type", "status", "reason", "lastTransitionTime")),
)
DEPLOYMENT = ("apps", "Deployment")
REPLICA_SET = ("apps", "ReplicaSet")


def _controller(manifest: Manifest) -> str:
    references = manifest.child("metadata").children("ownerReferences")
    return next((each.text("uid") for each in references if each.flag("controller")), "")


def _fingerprint(template: Fields) -> bytes:
    """The same for a Deployment's template and for that of its current ReplicaSet."""
    metadata = template.child("metadata")
    labels = metadata.text_map("labels")
    labels.pop("pod-template-hash", None)
    others = {key: value for key, value in metadata.raw.items() if value and key != "labels"}
    parts = [labels, others, dict(template.child("spec").raw)]
    return hashlib.sha256(msgspec.json.encode(parts, order="sorted")).digest()


@attrs.frozen
class Owner:
    """An object that pods, or their owners, belong to."""

    uid: str
    name: str
    controller: str
    """The uid of its own controller, if it has one."""
    labels: Mapping[str, str]
    created: datetime | None
    selector: LabelSelector | None = None
    template: bytes = b""

    @classmethod
    def read(cls, manifest: Manifest) -> Owner:
        """Read an object of any kind."""
        metadata, kind = manifest.child("metadata"), (manifest.group, manifest.kind)
        return cls(
            metadata.text("uid"),
            manifest.name,
            _controller(manifest),
            manifest.labels if kind == REPLICA_SET else {},
            metadata.time("creationTimestamp"),
            LabelSelector.read(manifest.at("spec.selector")) if kind == DEPLOYMENT else None,
            _fingerprint(manifest.at("spec.template"))
            if kind in (DEPLOYMENT, REPLICA_SET)
            else b"",
        )


@attrs.frozen
class StuckPod:
    """A pod that the member's scheduler has marked as unschedulable."""

    controller: str
    labels: Mapping[str, str]
    since: float
    """In seconds of the epoch."""

    @classmethod
    def read(cls, manifest: Manifest) -> StuckPod | None:
        """The pod, if it is one."""
        status = manifest.child("status")
        if status.text("phase") in FINISHED:
            return None
        for condition in status.children("conditions"):
            state = condition.text("type"), condition.text("status"), condition.text("reason")
            if state == ("PodScheduled", "False", "Unschedulable"):
                since = condition.time("lastTransitionTime")
                return cls(
                    _controller(manifest), manifest.labels, since.timestamp() if since else 0
                )
        return None
