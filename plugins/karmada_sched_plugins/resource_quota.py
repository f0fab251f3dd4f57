"""A member's own ResourceQuotas."""

from collections.abc import Iterable, Sequence

from karmada_sched import (
    Component,
    Demand,
    MemberCap,
    Quantity,
    ReplicaRequest,
    Requirement,
    Reservation,
    ResourceQuota,
    hookimpl,
)

_NOTHING = Quantity()
_ONE = Quantity.of(1)


class ResourceQuotaEstimator:
    """Caps a member's count by the room left in the namespace's ResourceQuotas."""

    @hookimpl
    def cap_member(
        self, demand: Demand, quotas: Sequence[ResourceQuota], reserved: Sequence[Reservation]
    ) -> MemberCap | None:
        if not quotas:
            return None
        here = [each for each in reserved if each.demand.namespace == demand.namespace]
        caps = [
            MemberCap(count, f"quota {quota.namespace}/{quota.name}")
            for quota in quotas
            for count in _counts(quota, demand, here)
        ]
        return min(caps, key=lambda cap: cap.count, default=None)


def _counts(quota: ResourceQuota, demand: Demand, reserved: list[Reservation]) -> Iterable[int]:
    """How many units each of the quota's entries allows."""
    wanted = _covered(quota, demand.components)
    if not wanted:
        return
    charged = [(_covered(quota, each.demand.components), each.count) for each in reserved]
    for key in quota.hard.keys() & quota.used.keys():
        taken = sum((_charge(key, components) * count for components, count in charged), _NOTHING)
        left = quota.hard[key] - quota.used[key] - taken
        if need := _charge(key, wanted):
            yield max(left // need, 0)
        elif taken and left < _NOTHING:
            yield 0  # pods on their way already overdraw it, so its figures cannot be trusted


def _charge(key: str, components: Iterable[Component]) -> Quantity:
    return sum((_per_pod(key, each.request) * each.replicas for each in components), _NOTHING)


def _per_pod(key: str, request: ReplicaRequest) -> Quantity:
    if key in ("pods", "count/pods"):
        return _ONE
    # A limit is never below its request, so the request is the least that `limits.*` is charged.
    resource = key.removeprefix("requests.").removeprefix("limits.")
    if resource == "storage":  # counts volume claims, not pods
        return _NOTHING
    return request.quantities.get(resource, _NOTHING)


def _covered(quota: ResourceQuota, components: Iterable[Component]) -> list[Component]:
    """The components whose pods the quota's scopes select."""
    covered = []
    for component in components:
        verdicts = {_in_scope(scope, component.request) for scope in quota.scopes}
        if not verdicts or verdicts - {None} == {True}:
            covered.append(component)
    return covered


def _in_scope(scope: Requirement, request: ReplicaRequest) -> bool | None:
    """Whether a pod is in a scope; ``None`` if a request does not tell."""
    if scope.key == "PriorityClass":
        return scope.matches(request.priority_class or None)
    if scope.key in ("BestEffort", "NotBestEffort"):
        best_effort = "cpu" not in request.resources and "memory" not in request.resources
        return best_effort == (scope.key == "BestEffort")
    return None
