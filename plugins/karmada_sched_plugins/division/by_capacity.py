"""Division by the clusters' free room.

Moving a replica restarts it, so a division starts from what each cluster holds. More replicas are
shared out by idle room, and fewer in proportion to what is held; only a fresh division starts from
nothing. Room that a cluster would have to grow for is used last, and an overflow tier only once the
tiers before it are full.
"""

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
from karmada_sched_plugins.division.floors import lift, spare_suspended_clusters
from karmada_sched_plugins.division.rows import by_name, tie_order


@attrs.frozen(eq=False)
class DynamicWeight:
    """Divides replicas in proportion to each cluster's free room."""

    min_replicas_per_cluster: int = attrs.field(
        default=0, validator=[attrs.validators.ge(0), attrs.validators.lt(2**31)]
    )
    """Give each selected cluster at least this many, as far as its room and the replicas go."""
    follow_scores: bool = False
    """Weigh each cluster's room by its score. One that scores 0 gets only what fits on no other."""

    @hookimpl
    def assign_replicas(
        self, binding: Binding, candidates: Candidates, warn: Warn
    ) -> Mapping[str, int] | Rejection | None:
        if not binding.is_divided or binding.placement.strategy is not Strategy.DYNAMIC:
            return None
        floors = np.minimum(candidates.room, self.min_replicas_per_cluster) * (candidates.tier == 0)
        if 0 < binding.replicas < floors.sum():
            replicas = counted(binding.replicas, "replica")
            warn(f"with only {replicas}, not every cluster gets its minimum")
        return _assign(
            binding, candidates, np.maximum(floors, candidates.minimum), self.follow_scores
        )


@attrs.frozen(eq=False)
class Aggregated:
    """Divides replicas among as few clusters as can hold them."""

    follow_scores: bool = False
    """Fill the clusters in the order of their scores."""

    @hookimpl
    def assign_replicas(
        self, binding: Binding, candidates: Candidates
    ) -> Mapping[str, int] | Rejection | None:
        if not binding.is_divided or binding.placement.strategy is not Strategy.AGGREGATED:
            return None
        return _assign(binding, candidates, candidates.minimum, self.follow_scores)


def _assign(
    binding: Binding, candidates: Candidates, floors: IntArray, follows_scores: bool
) -> Mapping[str, int] | Rejection:
    if (room := int(candidates.room.sum())) < binding.replicas:
        return Rejection(
            f"it needs {counted(binding.replicas, 'replica')}, "
            f"but the selected clusters have room for {room:,}",
            lacking=binding.replicas - room,
        )
    if not candidates.tier.any():
        shares = _divide(binding, candidates, binding.replicas, follows_scores)
    else:
        shares = np.zeros(len(candidates), dtype=np.int64)
        for tier in np.unique(candidates.tier):
            rows = np.flatnonzero(candidates.tier == tier)
            amount = min(binding.replicas - shares.sum(), candidates.room[rows].sum())
            shares[rows] = _divide(binding, candidates.take(rows), int(amount), follows_scores)
    lift(shares, candidates.minimum, candidates)
    lift(shares, floors, candidates)
    spare_suspended_clusters(binding, shares, candidates)
    return by_name(candidates, shares)


def _divide(
    binding: Binding, candidates: Candidates, wanted: int, follows_scores: bool
) -> IntArray:
    """Shares of `wanted`, which the candidates have room for."""
    held, growth = candidates.held, candidates.growth
    idle, order = candidates.free - growth, np.arange(len(candidates))
    kept = held
    if binding.fresh:
        kept, weights = held * 0, idle + held
    elif held.sum() > wanted:
        kept, weights = held * 0, held
        order = candidates.clusters.spread({name: i for i, name in enumerate(binding.held)})
    else:
        returning = _returning(binding, candidates, wanted - int(held.sum()))
        kept, weights = held + returning, idle - returning
    if kept.sum() + weights.sum() < wanted:  # use all idle room before any cluster grows
        kept, weights = kept + weights, growth
    amount, ties = wanted - int(kept.sum()), tie_order(binding, candidates)
    is_aggregated = binding.placement.strategy is Strategy.AGGREGATED
    if follows_scores and is_aggregated:
        weights, filled = _fill_best_first(amount, weights, candidates.score)
        kept, amount = kept + filled, amount - int(filled.sum())
    elif follows_scores:
        steered = min(amount, int(weights[candidates.score > 0].sum()))
        shares = apportion(steered, weights * candidates.score, ties, caps=weights)
        kept, amount, weights = kept + shares, amount - steered, weights - shares
    if is_aggregated:
        ranking = np.lexsort((order, -weights, kept == 0))
        needed = int(np.searchsorted(np.cumsum(weights[ranking]), amount)) + 1
        weights = weights.copy()
        weights[ranking[needed:]] = 0
    return kept + apportion(amount, weights, ties)


def _returning(binding: Binding, candidates: Candidates, added: int) -> IntArray:
    """The added replicas that go back to the volumes which they had before a scale-down."""
    if not candidates.with_data.any():
        return candidates.with_data
    waiting = np.clip(
        candidates.with_data - candidates.held, 0, candidates.free - candidates.growth
    )
    amount = min(added, int(waiting.sum()))
    return apportion(amount, waiting, tie_order(binding, candidates), caps=waiting)


def _fill_best_first(amount: int, room: IntArray, scores: IntArray) -> tuple[IntArray, IntArray]:
    """The room at the score where `amount` runs out, and all the room at better scores."""
    for score in np.unique(scores)[::-1]:
        if room[scores >= score].sum() >= amount:
            return room * (scores == score), room * (scores > score)
    return room, room * 0
