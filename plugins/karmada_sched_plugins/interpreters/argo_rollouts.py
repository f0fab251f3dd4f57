"""Argo's Rollouts.

A ``workloadRef`` may name a Deployment, ReplicaSet or PodTemplate. Without that object, it is not
sized.
"""

from itertools import pairwise

from karmada_sched import (
    Binding,
    Fields,
    LabelSelector,
    Manifest,
    ObjectKind,
    Objects,
    Requirement,
    Rollout,
    Warn,
    Workload,
    hookimpl,
)
from karmada_sched_plugins.interpreters.kubernetes import (
    BY_QUARTERS,
    SIDE_BY_SIDE,
    replicated,
    selector_of,
    template_of,
)

_ROLLOUT = ("argoproj.io", "Rollout")
_SOURCES = {
    "Deployment": ObjectKind("apps/v1", "Deployment", ("spec.selector", "spec.template")),
    "ReplicaSet": ObjectKind("apps/v1", "ReplicaSet", ("spec.selector", "spec.template")),
    "PodTemplate": ObjectKind("v1", "PodTemplate", ("template",)),
}
_MADE_BY_A_ROLLOUT = Requirement("rollouts-pod-template-hash", "Exists")


class ArgoRollouts:
    """Reads Argo Rollouts, whose template may be that of another object."""

    @hookimpl
    def declare_kinds(self, templates: bool) -> list[ObjectKind]:
        return list(_SOURCES.values()) if templates else []

    @hookimpl
    def interpret_workload(
        self, manifest: Manifest, objects: Objects, warn: Warn
    ) -> Workload | None:
        if (manifest.group, manifest.kind) != _ROLLOUT:
            return None
        spec = manifest.child("spec")
        if not (reference := spec.child("workloadRef")):
            return replicated(manifest, _rollout(spec))
        kind, name = reference.choice("kind", _SOURCES), reference.required_text("name")
        source = objects.get(_SOURCES[kind], name, manifest.namespace)
        if source is None:
            warn(f"its pod template is in {kind} {manifest.namespace}/{name}, which is not given")
            return None
        owner = source if kind == "PodTemplate" else source.child("spec")
        selector = selector_of(spec) or selector_of(owner)
        if selector:
            # The source's own pods have the same labels.
            selector = LabelSelector((*selector.requirements, _MADE_BY_A_ROLLOUT))
        request = template_of(owner).request()
        return Workload(
            spec.count("replicas", 1),
            request,
            pod_selector=selector,
            rollout=_rollout(spec),
            is_scalable=True,
        )

    @hookimpl
    def count_running_pods(self, binding: Binding, status: Fields, placed: int) -> int | None:
        if (binding.resource.group, binding.resource.kind) != _ROLLOUT:
            return None
        return status.count("readyReplicas", 0)


def _rollout(spec: Fields) -> Rollout:
    strategy = spec.child("strategy")
    canary = strategy.child("canary")
    is_routed = "trafficRouting" in canary
    # The stable pods then all stay until the new ones have taken over.
    if "blueGreen" in strategy or (is_routed and not canary.flag("dynamicStableScale")):
        return SIDE_BY_SIDE
    if not is_routed:
        return Rollout.read(canary, BY_QUARTERS)
    # Stable pods go only once the traffic of a step has moved to new ones.
    steps = (each for each in canary.children("steps") if "setWeight" in each)
    weights = [0, *(each.count("setWeight", 0) for each in steps), 100]
    return Rollout(
        f"{max(after - before for before, after in pairwise(weights))}%", 0, in_batches=True
    )
