"""A namespace's quota across all clusters."""

from collections.abc import Sequence

from karmada_sched import Binding, FederatedQuota, Quantity, Rejection, Warn, hookimpl

_NOTHING = Quantity()


class FederatedResourceQuota:
    """Refuses a placement that would take a resource past its FederatedResourceQuota."""

    @hookimpl
    def check_quota(
        self,
        binding: Binding,
        previous: Binding | None,
        quotas: Sequence[FederatedQuota],
        warn: Warn,
    ) -> Rejection | None:
        for quota in quotas:
            for key in quota.unenforceable:
                warn(f"FederatedResourceQuota({quota}): {key} is not enforced: no binding shows it")
        for quota in quotas:
            for key, change in sorted(quota.change(previous, binding).items()):
                total, limit = quota.used.get(key, _NOTHING) + change, quota.limits[key]
                if change > _NOTHING and total > limit:
                    return Rejection(
                        f"FederatedResourceQuota({quota}) exceeded for resource {key}: "
                        f"requested sum {total}, limit {limit}."
                    )
        return None
