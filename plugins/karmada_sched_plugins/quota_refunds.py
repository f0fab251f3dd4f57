"""What a member's ResourceQuotas get back from pods that end.

A quota shows only its total, so each pod's part is worked out from the pod. Too much would promise
room that never comes. Wherever Kubernetes' versions differ, or the pod does not tell, it is
therefore the least that the pod can have been charged.
"""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

import attrs

from karmada_sched import (
    Fields,
    InputError,
    Pod,
    Quantity,
    ReplicaRequest,
    Requirement,
    ResourceQuota,
)
from karmada_sched_plugins.admission.templates import SIZE_PATHS
from karmada_sched_plugins.counts import quantity_of

POD_PATHS = (
    *(path for path in SIZE_PATHS if not path.endswith(".name")),
    *("spec.activeDeadlineSeconds", "spec.priorityClassName", "metadata.deletionTimestamp"),
)
_NOTHING, _ONE = Quantity(), Quantity.of(1)


class _Refund(NamedTuple):
    """What some pods that are alike give back."""

    spec: Fields
    is_best_effort: bool
    amounts: Mapping[str, Quantity]
    """By the key of a quota's entry."""

    def is_in(self, scope: Requirement) -> bool:
        """Whether it is sure that a scope selects them."""
        if scope.key == "PriorityClass":
            return scope.matches(self.spec.text("priorityClassName") or None)
        is_terminating = "activeDeadlineSeconds" in self.spec
        return scope.key in (
            "BestEffort" if self.is_best_effort else "NotBestEffort",
            "Terminating" if is_terminating else "NotTerminating",
        )


def without_pods(quotas: Iterable[ResourceQuota], gone: Collection[Pod]) -> list[ResourceQuota]:
    """The quotas of a namespace, once these pods of it have ended."""
    # The pods of a workload share their fields, so each workload is looked at once.
    kinds = [(id(pod.fields), id(pod.resources)) for pod in gone]
    counts, refunds = Counter(kinds), []
    for kind, pod in dict(zip(kinds, gone, strict=True)).items():
        with contextlib.suppress(InputError):
            refunds.append(_refund(pod, counts[kind]))
    return [_refunded(quota, refunds) for quota in quotas]


def _refunded(quota: ResourceQuota, refunds: Iterable[_Refund]) -> ResourceQuota:
    used = dict(quota.used)
    for refund in refunds:
        if all(map(refund.is_in, quota.scopes)):
            for key in used.keys() & refund.amounts.keys():
                used[key] = max(used[key] - refund.amounts[key], _NOTHING)
    return attrs.evolve(quota, used=used)


def _refund(pod: Pod, count: int) -> _Refund:
    fields = Fields(pod.fields)
    amounts = {"count/pods": _ONE}
    # A pod that has outlived its grace period is charged for nothing else any more.
    if "deletionTimestamp" not in fields.child("metadata"):
        amounts |= {"pods": _ONE, **_sizes(ReplicaRequest.from_template(fields), pod)}
    spec = fields.child("spec")
    return _Refund(spec, is_best_effort(spec), {k: each * count for k, each in amounts.items()})


def _sizes(stated: ReplicaRequest, pod: Pod) -> dict[str, Quantity]:
    sizes = {f"limits.{name}": limit for name, limit in stated.limits.items()}
    for name, request in stated.quantities.items():
        # If its node has refused to enlarge it, it is charged only for what it has.
        if (has := pod.resources.get(name, 0)) < stated.resources.get(name, 0):
            request = quantity_of(name, has)
            if name in stated.limits:
                sizes[f"limits.{name}"] = request
        sizes[name] = sizes[f"requests.{name}"] = request
    return sizes


def is_best_effort(spec: Fields) -> bool:
    """Whether the pod states no cpu or memory. A limit counts, and overhead does not."""
    return not any(
        owner.child("resources").quantities(kind).get(name)
        for owner in (spec, *spec.children("containers"), *spec.children("initContainers"))
        for kind in ("requests", "limits")
        for name in ("cpu", "memory")
    )
