"""FederatedResourceQuotas, and the one piece of arithmetic that says what a binding uses."""

from __future__ import annotations

from collections.abc import Iterable

import attrs

from karmada_sched.model.binding import Binding, qualified
from karmada_sched.model.fields import Manifest
from karmada_sched.model.quantity import Quantity
from karmada_sched.model.resources import PODS, ResourceList, add_resources, positive


def usage_of(binding: Binding | None) -> dict[str, Quantity]:
    """What a binding's current placement uses on all its clusters, ``pods`` included."""
    if binding is None or not binding.targets:
        return {}
    workload = binding.workload
    if workload.components:
        copies = len(binding.targets)
        groups = [(each.request.quantities, each.replicas * copies) for each in workload.components]
    else:
        request = workload.request.quantities if workload.request else {}
        groups = [(request, sum(target.replicas for target in binding.targets))]
    total: dict[str, Quantity] = {}
    for request, pods in groups:
        if pods:
            total = add_resources(total, {**request, PODS: Quantity.of(1)}, pods)
    return total


def _resource_limited_by(key: str) -> str | None:
    if key == "count/pods":
        return PODS
    resource = key.removeprefix("requests.")
    unseen = key.startswith(("limits.", "count/"))
    return None if unseen else resource


@attrs.frozen
class FederatedQuota:
    """The limits on a namespace across all clusters."""

    namespace: str
    name: str
    limits: ResourceList = attrs.field(factory=dict)
    """``spec.overall``."""
    used: ResourceList = attrs.field(factory=dict)
    """What counts against `limits` now, under the same keys."""

    @classmethod
    def read(cls, manifest: Manifest) -> FederatedQuota:
        """Read a FederatedResourceQuota."""
        return cls(
            manifest.namespace,
            manifest.name,
            manifest.child("spec").quantities("overall"),
            manifest.child("status").quantities("overallUsed"),
        )

    @property
    def unenforceable(self) -> Iterable[str]:
        """The keys of `limits` that no binding can show, such as ``limits.cpu``."""
        return [key for key in self.limits if _resource_limited_by(key) is None]

    def share_of(self, usage: ResourceList) -> dict[str, Quantity]:
        """The part of `usage` that this quota limits, under the quota's own keys."""
        resources = {key: _resource_limited_by(key) or "" for key in self.limits}
        return {key: usage[name] for key, name in resources.items() if usage.get(name)}

    def change(self, previous: Binding | None, binding: Binding) -> dict[str, Quantity]:
        """By how much `used` moves when `previous` becomes `binding`."""
        return self.share_of(add_resources(usage_of(binding), usage_of(previous), -1))

    def charged(self, change: ResourceList) -> FederatedQuota:
        """This quota after `change`. A total never goes below zero."""
        return attrs.evolve(self, used=positive(add_resources(self.used, change)))

    def is_roomier_than(self, other: FederatedQuota) -> bool:
        """Whether it may admit something that `other` refuses."""
        left, before = (add_resources(each.limits, each.used, -1) for each in (self, other))
        return any(key not in self.limits or left[key] > before[key] for key in other.limits)

    def __str__(self) -> str:
        return qualified(self.namespace, self.name)
