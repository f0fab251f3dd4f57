"""Objects of the `kubernetes` client, as the manifests that they stand for."""

import re
from typing import Any

_GROUPS = {
    "apps": ("DaemonSet", "Deployment", "ReplicaSet", "StatefulSet"),
    "batch": ("CronJob", "Job"),
    "scheduling.k8s.io": ("PriorityClass",),
}


def is_client_object(value: object) -> bool:
    """Whether it comes from the client. This needs no import of the client, which is slow."""
    return any(cls.__module__.startswith("kubernetes.") for cls in type(value).__mro__)


def to_manifest(value: Any) -> dict[str, Any]:
    """The manifest of a typed model, or of the dynamic client's result."""
    typed = re.fullmatch(r"(V\d+(?:(?:alpha|beta)\d+)?)([A-Z]\w+)", type(value).__name__)
    if typed is None:
        return dict(value.to_dict())
    from kubernetes.client import ApiClient

    with ApiClient() as client:
        manifest: dict[str, Any] = client.sanitize_for_serialization(value)
    # The items of a list come without their kind, but their class has it.
    version, kind = typed[1].lower(), typed[2]
    group = next(
        (name for name, kinds in _GROUPS.items() if kind.removesuffix("List") in kinds), ""
    )
    return {"apiVersion": f"{group}/{version}" if group else version, "kind": kind} | manifest
