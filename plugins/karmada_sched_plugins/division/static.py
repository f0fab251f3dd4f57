"""Division by the policy's own weights."""

from collections.abc import Mapping

import attrs
import numpy as np

from karmada_sched import (
    Binding,
    Candidates,
    IntArray,
    Rejection,
    Strategy,
    Warn,
    apportion,
    counted,
    hookimpl,
)
from karmada_sched_plugins.division.floors import spare_suspended_clusters
from karmada_sched_plugins.division.rows import by_name, tie_order


def static_weights(binding: Binding, candidates: Candidates) -> IntArray:
    """Each cluster's largest weight among the rules that it matches; all 1 if none matches."""
    weights = np.zeros(len(candidates), dtype=np.int64)
    for affinity, weight in binding.placement.static_weights or ():
        np.maximum(weights, candidates.clusters.satisfying(affinity) * weight, out=weights)
    return weights if weights.any() else weights + 1


@attrs.frozen(eq=False)
class StaticWeight:
    """Divides replicas in proportion to the policy's static weights."""

    respect_capacity: bool = False
    """Give no cluster more than it has room for, and share the rest among the others."""
    min_replicas_per_cluster: int = attrs.field(
        default=0, validator=[attrs.validators.ge(0), attrs.validators.lt(2**31)]
    )
    """Give each cluster that has a weight this many first, as far as the replicas go."""

    @hookimpl
    def assign_replicas(
        self, binding: Binding, candidates: Candidates, warn: Warn
    ) -> Mapping[str, int] | Rejection | None:
        if not binding.is_divided or binding.placement.strategy is not Strategy.STATIC:
            return None
        wanted, weights = binding.replicas, static_weights(binding, candidates)
        floors = np.maximum(candidates.minimum, (weights > 0) * self.min_replicas_per_cluster)
        caps = None
        if self.respect_capacity:
            caps = candidates.room * (weights > 0)
            if caps.sum() < wanted:
                return Rejection(
                    f"it needs {counted(wanted, 'replica')}, "
                    f"but the weighted clusters have room for {caps.sum():,}",
                    lacking=wanted - int(caps.sum()),
                )
            floors = np.minimum(floors, caps)
        ties = tie_order(binding, candidates)
        if floors.sum() <= wanted:
            shares = apportion(wanted, weights, ties, floors, caps)
            spare_suspended_clusters(binding, shares, candidates)
            return by_name(candidates, shares)
        if wanted:
            warn(f"with only {counted(wanted, 'replica')}, not every cluster gets its minimum")
        return by_name(candidates, apportion(wanted, np.maximum(weights, 1), ties, caps=floors))
