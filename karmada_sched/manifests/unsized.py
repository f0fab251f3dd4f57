"""Finds what would make a "fits" untrue: pods that nobody has sized."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

import attrs

from karmada_sched.model.binding import ObjectReference
from karmada_sched.model.fields import Manifest

# These state amounts as limits, targets or defaults for other objects, and run no pod.
_KINDS_WITHOUT_PODS = frozenset(
    (
        ("", "LimitRange"),
        ("", "PodTemplate"),
        ("", "ResourceQuota"),
        ("apiextensions.k8s.io", "CustomResourceDefinition"),
        ("autoscaling", "HorizontalPodAutoscaler"),
        ("autoscaling.karmada.io", "FederatedHPA"),
        ("autoscaling.k8s.io", "VerticalPodAutoscaler"),
        ("keda.sh", "ScaledObject"),
        ("kueue.x-k8s.io", "ClusterQueue"),
        ("scheduling.run.ai", "Queue"),
        ("scheduling.volcano.sh", "Queue"),
    )
)
# These run pods whose sizes are written in another object.
_KINDS_SIZED_ELSEWHERE = frozenset(
    (
        ("argoproj.io", "Rollout"),
        ("flink.apache.org", "FlinkSessionJob"),
        ("flow.volcano.sh", "JobFlow"),
        ("serving.kserve.io", "InferenceGraph"),
        ("serving.kserve.io", "InferenceService"),
        ("serving.kserve.io", "LLMInferenceService"),
        ("trainer.kubeflow.org", "TrainJob"),
    )
)
# These install whatever a chart or a repository holds.
_KINDS_THAT_INSTALL = frozenset(
    (
        ("argoproj.io", "Application"),
        ("argoproj.io", "ApplicationSet"),
        ("core.oam.dev", "Application"),
        ("fleet.cattle.io", "Bundle"),
        ("fleet.cattle.io", "GitRepo"),
        ("fleet.cattle.io", "HelmOp"),
        ("fluxcd.controlplane.io", "ResourceSet"),
        ("helm.cattle.io", "HelmChart"),
        ("helm.crossplane.io", "Release"),
        ("helm.fluxcd.io", "HelmRelease"),
        ("helm.k0sproject.io", "Chart"),
        ("helm.toolkit.fluxcd.io", "HelmRelease"),
        ("kappctrl.k14s.io", "App"),
        ("kustomize.toolkit.fluxcd.io", "Kustomization"),
        ("operators.coreos.com", "Subscription"),
        ("packaging.carvel.dev", "PackageInstall"),
    )
)
# Karmada copies these whole on purpose, so containers alone are no news.
_KINDS_COPIED_WHOLE = frozenset((("apps", "DaemonSet"), ("batch", "CronJob")))
_START_OF_A_WORD = re.compile(r"(?<=[a-z])(?=[A-Z])")
_AMOUNT = re.compile(
    r"(?i)(^|[._/-])(cpus?|cores?|memory|gpus?|tpus?|ephemeral-storage)"
    r"([._-](requests?|limits?|count|per[._-].*))?$|^hugepages-"
)
SAYS_NOTHING_OF_SIZE = frozenset(
    ("metadata", "env", "envFrom", "args", "command", "volumes", "volumeMounts", "image")
)


@attrs.frozen
class NotSized:
    """A workload whose pods may need more room, or other nodes, than the result allows for."""

    workload: ObjectReference
    reason: str

    def to_json(self) -> dict[str, object]:
        """An entry of ``notSized``."""
        return {"workload": str(self.workload), "kind": self.workload.kind, "reason": self.reason}


def installs_others(manifest: Manifest) -> bool:
    """Whether it stands for manifests that only its controller renders, such as a chart's."""
    return (manifest.group, manifest.kind) in _KINDS_THAT_INSTALL


def asks_for_resources(manifest: Manifest) -> bool:
    """Whether its spec has containers, or an amount of cpu, memory or accelerators anywhere."""
    if (manifest.group, manifest.kind) in _KINDS_WITHOUT_PODS:
        return False
    if (manifest.group, manifest.kind) in _KINDS_SIZED_ELSEWHERE:
        return True
    containers_count = (manifest.group, manifest.kind) not in _KINDS_COPIED_WHOLE
    for key, value in entries_in(manifest.raw.get("spec")):
        if key == "containers" and isinstance(value, list) and containers_count:
            return True
        if _states_an_amount(key, value):
            return True
    return False


def _states_an_amount(key: str, value: Any) -> bool:
    if key in ("cpu", "memory") and isinstance(value, dict):  # as a virtual machine has them
        return any(str(each)[:1].isdigit() for each in value.values())
    if key == "podSpecPatch":  # text, in either YAML or JSON
        return isinstance(value, str) and "resources" in value
    if key in ("requests", "limits", "resources") and isinstance(value, dict):
        # A name with a slash is an extended resource. The amount itself may be a placeholder.
        return any("/" in name or _AMOUNT.search(name) for name in value)
    if key == "resourceClaims":
        return bool(value)
    is_number = isinstance(value, str | int | float) and str(value).lstrip(".")[:1].isdigit()
    return is_number and bool(_AMOUNT.search(_START_OF_A_WORD.sub("_", key)))


def entries_in(value: Any) -> Iterator[tuple[str, Any]]:
    """Each key at any depth, with its value."""
    pending = [value]
    while pending:
        value = pending.pop()
        if isinstance(value, dict):
            yield from value.items()
            pending += (each for key, each in value.items() if key not in SAYS_NOTHING_OF_SIZE)
        elif isinstance(value, list):
            pending += value
