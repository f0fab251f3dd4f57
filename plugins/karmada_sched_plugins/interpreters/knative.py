"""Knative's Services.

A revision counts the largest of ``min-scale``, ``initial-scale`` and 1. Its queue proxy takes 25m
of CPU, or what its annotations say. Older revisions that still get traffic are unmodelled.
"""

from karmada_sched import (
    Binding,
    Component,
    Fields,
    LabelSelector,
    Manifest,
    Quantity,
    Workload,
    hookimpl,
)
from karmada_sched_plugins.interpreters.ended import has_condition
from karmada_sched_plugins.interpreters.kubernetes import SIDE_BY_SIDE, template_of
from karmada_sched_plugins.interpreters.pods import PodDraft, resources
from karmada_sched_plugins.interpreters.settings import Settings, scaled

_SERVICE = ("serving.knative.dev", "Service")
_SCALING = "autoscaling.knative.dev/"
_PROXY = "queue.sidecar.serving.knative.dev/"
_BOUNDS_OF_A_SHARE = {
    "requests": {"cpu": ("25m", "100m"), "memory": ("50Mi", "200Mi")},
    "limits": {"cpu": ("40m", "500m"), "memory": ("200Mi", "500Mi")},
}


def starting_scale(pod: PodDraft) -> int:
    """The pods that a revision needs to become ready. One at least, or it could serve nothing."""
    notes = _annotations(pod)
    least = notes.count(notes.first(f"{_SCALING}min-scale", f"{_SCALING}minScale"), 0)
    most = notes.count(notes.first(f"{_SCALING}max-scale", f"{_SCALING}maxScale"), 0)
    initial = notes.count(notes.first(f"{_SCALING}initial-scale", f"{_SCALING}initialScale"), 1)
    return max(1, least, min(initial, most or initial))


def add_queue_proxy(pod: PodDraft) -> None:
    """Add the container that Knative puts in front of the one that serves."""
    notes = _annotations(pod)
    containers = pod.spec.children("containers")
    serving = [each for each in containers if each.children("ports")] or containers
    percent = notes.first(f"{_PROXY}resource-percentage", f"{_PROXY}resourcePercentage")
    share = notes.number(percent, 0) / 100
    sizes = {"requests": {"cpu": Quantity.parse("25m")}, "limits": {}}
    for kind, bounds in _BOUNDS_OF_A_SHARE.items():
        served = serving[0].child("resources").quantities(kind) if serving and share else {}
        for name in served.keys() & bounds.keys():
            least, most = map(Quantity.parse, bounds[name])
            sizes[kind][name] = min(max(scaled(served[name], share), least), most)
        for name in ("cpu", "memory", "ephemeral-storage"):
            if size := notes.quantity(f"{_PROXY}{name}-resource-{kind.removesuffix('s')}"):
                sizes[kind][name] = size
    proxy = {"name": "queue-proxy"} | resources(sizes["requests"], sizes["limits"])
    pod.append("containers", [proxy])


def _annotations(pod: PodDraft) -> Settings:
    return Settings(pod.template.child("metadata"), "annotations")


class Knative:
    """Reads Knative Services, at the scale that they start with."""

    @hookimpl
    def interpret_workload(self, manifest: Manifest) -> Workload | None:
        if (manifest.group, manifest.kind) != _SERVICE:
            return None
        spec, own = manifest.child("spec"), {"serving.knative.dev/service": manifest.name}
        pod = template_of(spec)
        pod.label(own | {"serving.knative.dev/configuration": manifest.name})
        add_queue_proxy(pod)
        routed = {target.text("revisionName") for target in spec.children("traffic")}
        if routed - {"", spec.at("template.metadata").text("name")}:
            pod.constrain("older revisions")
        # A component, because Karmada cannot give a cluster a share of the scale.
        revision = Component("revision", starting_scale(pod), pod.request())
        # The old revision serves until the new one has all its pods.
        return Workload(
            components=[revision], pod_selector=LabelSelector.of(own), rollout=SIDE_BY_SIDE
        )

    @hookimpl
    def count_running_pods(self, binding: Binding, status: Fields, placed: int) -> int | None:
        if (binding.resource.group, binding.resource.kind) != _SERVICE:
            return None
        # A revision becomes ready when it reaches its starting scale.
        is_latest = status.text("latestReadyRevisionName") == status.text(
            "latestCreatedRevisionName"
        )
        return placed if is_latest and has_condition(status, "Ready") else 0
