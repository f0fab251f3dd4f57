"""The replicas that a manifest really gets: those that run, and no fewer than an autoscaler's."""

from __future__ import annotations

from collections.abc import Iterable

import attrs

from karmada_sched.errors import brief
from karmada_sched.model.binding import ObjectReference
from karmada_sched.model.fields import Manifest
from karmada_sched.model.workload import Workload

_HPA = ("autoscaling", "HorizontalPodAutoscaler")
_FEDERATED_HPA = ("autoscaling.karmada.io", "FederatedHPA")
_KEDA = ("keda.sh", "ScaledObject")
_PAUSED, _PAUSED_AT = "autoscaling.keda.sh/paused", "autoscaling.keda.sh/paused-replicas"


@attrs.frozen
class Minimum:
    """The fewest replicas that an autoscaler leaves a workload."""

    replicas: int
    source: str
    """For example ``minReplicas of FederatedHPA web``."""
    is_for_each_cluster: bool
    """Whether the autoscaler runs in the members, where each sees only its own share."""
    starts_from_zero: bool

    @property
    def on_each_cluster(self) -> int:
        """The fewest pods on a cluster that has any."""
        return self.replicas if self.is_for_each_cluster else 0

    def raises(self, replicas: int) -> bool:
        """Whether the autoscaler adds to so many."""
        return replicas < self.replicas and (replicas > 0 or self.starts_from_zero)

    def __str__(self) -> str:
        where = " on each of its clusters" if self.is_for_each_cluster else ""
        return f"the {self.source} keeps its replicas at {self.replicas} or more{where}"


class Minimums:
    """The autoscalers among some objects, by the workloads that they scale."""

    def __init__(self, manifests: Iterable[Manifest]) -> None:
        self._minimums: dict[tuple[str, str, str], Minimum] = {}
        for each in manifests:
            if (each.group, each.kind) in (_HPA, _FEDERATED_HPA, _KEDA):
                target = each.at("spec.scaleTargetRef")
                kind = target.text("kind", "Deployment").lower()
                key = (each.namespace, kind, target.required_text("name"))
                minimum, rival = _minimum(each), self._minimums.get(key)
                if rival is None or minimum.replicas > rival.replicas:
                    self._minimums[key] = minimum

    def minimum_of(self, workload: ObjectReference) -> Minimum | None:
        """``None`` if nothing scales it."""
        return self._minimums.get((workload.namespace, workload.kind.lower(), workload.name))


def scale_of(workload: Workload) -> int:
    """The ``spec.replicas`` that a scalable workload was sized from."""
    return workload.components[0].replicas if workload.components else workload.replicas


def with_replicas(manifest: Manifest, replicas: int) -> Manifest:
    """The manifest with another ``spec.replicas``."""
    spec = {**manifest.child("spec").raw, "replicas": replicas}
    return manifest.replace({**manifest.raw, "spec": spec})


def _minimum(autoscaler: Manifest) -> Minimum:
    kind = (autoscaler.group, autoscaler.kind)
    if kind == _KEDA:
        field, replicas = _keda_minimum(autoscaler)
    else:
        field, replicas = "minReplicas", autoscaler.child("spec").count("minReplicas", 1)
    return Minimum(
        replicas,
        f"{field} of {autoscaler.kind} {autoscaler.name}",
        is_for_each_cluster=kind != _FEDERATED_HPA,
        starts_from_zero=kind == _KEDA,  # to the others, no replicas means switched off
    )


def _keda_minimum(scaled_object: Manifest) -> tuple[str, int]:
    annotations = scaled_object.at("metadata.annotations")
    if fixed := annotations.text(_PAUSED_AT):
        if not (fixed.isdecimal() and len(fixed) < 10):
            raise annotations.error(_PAUSED_AT, f"must be a number, not {brief(fixed)}")
        return "paused-replicas", int(fixed)
    is_paused = annotations.text(_PAUSED).lower() == "true"
    least = scaled_object.child("spec").count("minReplicaCount", 0)
    return "minReplicaCount", 0 if is_paused else least
