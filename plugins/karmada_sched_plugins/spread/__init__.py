"""Spread constraints: which clusters can count towards them, and which to select.

Karmada selects clusters before it divides the replicas, and does not look back. A selected cluster
may then get nothing, so that the result spans fewer groups than the policy demands. Here Karmada's
selection goes first, so that placements agree wherever it is sound. The replicas are then divided
on trial, and only if that breaks a constraint are other selections tried.
"""

from collections.abc import Callable, Iterator, Mapping

import attrs
import numpy as np

from karmada_sched import (
    Binding,
    Candidates,
    ClusterColumns,
    Refusal,
    Rejection,
    Strategy,
    Warn,
    counted,
    hookimpl,
)
from karmada_sched_plugins.division.static import static_weights
from karmada_sched_plugins.spread.bounds import Tally, broken_constraints
from karmada_sched_plugins.spread.by_cluster import no_enough_resource, select_by_cluster
from karmada_sched_plugins.spread.by_group import select_by_group
from karmada_sched_plugins.spread.repair import other_selections, with_minimum

_Assign = Callable[[Candidates], Mapping[str, int] | Rejection]


class SpreadConstraint:
    """Refuses clusters that lack the region, zone or provider that a constraint spreads by."""

    @hookimpl
    def filter_clusters(self, binding: Binding, clusters: ClusterColumns) -> Iterator[Refusal]:
        for field in ("region", "zone", "provider"):
            if binding.placement.spread_by(field):
                yield Refusal(clusters.field(field).among([()]), f"has no {field}")


@attrs.frozen(eq=False)
class SpreadSelection:
    """Selects as Karmada does, and otherwise only where that would break a spread constraint."""

    move_grown_sets: bool = False
    """Move a set that has outgrown its cluster. Its pods then start again, without their state."""

    @hookimpl
    def select_clusters(
        self, binding: Binding, candidates: Candidates, assign: _Assign, warn: Warn
    ) -> Candidates | Rejection:
        placement = binding.placement
        if not placement.spread:
            return candidates
        if not self.move_grown_sets and (refusal := _if_outgrown(binding, candidates)):
            return refusal
        if placement.strategy is Strategy.STATIC and placement.static_weights != ():
            if not binding.is_set and binding.workload.is_divisible:
                warn("spread constraints are ignored under static weights, as in Karmada")
                return candidates
            candidates = _by_static_weight(binding, candidates)
        binding = _with_a_cluster_for_each_region(binding, warn)
        selected = _select_as_karmada(binding, candidates)
        if isinstance(selected, Rejection):
            return selected
        shares = assign(selected)
        if binding.is_divided:
            if isinstance(shares, Rejection) or not binding.replicas:
                return selected
            usable = (
                candidates.take(candidates.room > 0) if placement.follows_capacity else candidates
            )
        else:
            usable = _that_take_a_copy(binding, candidates, selected, shares, assign)
            if not len(usable):
                return _no_room_for_a_set() if binding.is_set else selected
            if usable is not candidates:
                if isinstance(selected := _select_as_karmada(binding, usable), Rejection):
                    return Rejection(f"among the clusters with room, {selected.message}", lacking=1)
                shares = assign(selected)
        if isinstance(shares, Rejection):
            return selected
        return _within_bounds(binding, usable, selected, shares, assign)


def _if_outgrown(binding: Binding, candidates: Candidates) -> Rejection | None:
    """Refuses a set whose cluster is still eligible, but has no room for what it has become."""
    if not binding.is_set or binding.fresh:
        return None
    current = candidates.clusters.named(binding.held)
    if not current.any() or candidates.room[current].any():
        return None
    return Rejection(
        f"{no_enough_resource(1)}: the set has outgrown {candidates.take(current).names[0]} and "
        "stays there, since moving would lose its state; see SpreadSelection's moveGrownSets",
        lacking=1,
        keeps_placement=True,
    )


def _with_a_cluster_for_each_region(binding: Binding, warn: Warn) -> Binding:
    """Where more regions are wanted than clusters are allowed, regions win, as in Karmada."""
    placement = binding.placement
    by_region, by_cluster = placement.spread_by("region"), placement.spread_by("cluster")
    if not by_region or not by_cluster or not by_cluster.max_groups:
        return binding
    if by_region.min_groups <= by_cluster.max_groups:
        return binding
    warn(f"{by_region} contradicts {by_cluster}; each region gets one cluster, as in Karmada")
    spread = tuple(
        attrs.evolve(each, max_groups=by_region.min_groups) if each is by_cluster else each
        for each in placement.spread
    )
    return attrs.evolve(binding, placement=attrs.evolve(placement, spread=spread))


def _by_static_weight(binding: Binding, candidates: Candidates) -> Candidates:
    """For what goes to one cluster, weights say which to prefer, after room and score."""
    weights = static_weights(binding, candidates)
    is_short = candidates.room < (1 if binding.is_set else binding.replicas)
    order = np.lexsort((-weights, -candidates.score, is_short))
    return candidates.take(order if binding.is_set else order[weights[order] > 0])


def _select_as_karmada(binding: Binding, candidates: Candidates) -> Candidates | Rejection:
    by_region, by_cluster = map(binding.placement.spread_by, ("region", "cluster"))
    if by_region:
        rows = select_by_group(binding, candidates, by_region)
        most = by_cluster.max_groups if by_cluster else None
        return rows if isinstance(rows, Rejection) else candidates.take(rows[:most])
    if by_cluster is None:
        return candidates
    selected = select_by_cluster(binding, candidates, by_cluster)
    return _no_room_for_a_set() if binding.is_set and isinstance(selected, Rejection) else selected


def _no_room_for_a_set() -> Rejection:
    return Rejection(
        f"{no_enough_resource(1)}: no eligible cluster has room for all its pods together",
        lacking=1,
    )


def _that_take_a_copy(
    binding: Binding,
    candidates: Candidates,
    selected: Candidates,
    shares: Mapping[str, int] | Rejection,
    assign: _Assign,
) -> Candidates:
    """`candidates` itself if each selected cluster got its copy, or else those that would."""
    if binding.is_set and not selected.room.all():
        return candidates.take(candidates.room > 0)
    if not isinstance(shares, Rejection) and len(shares) == len(selected):
        return candidates
    everywhere = assign(candidates)
    return candidates.take(
        candidates.clusters.named(() if isinstance(everywhere, Rejection) else everywhere)
    )


def _within_bounds(
    binding: Binding,
    usable: Candidates,
    selected: Candidates,
    shares: Mapping[str, int],
    assign: _Assign,
) -> Candidates | Rejection:
    broken = broken_constraints(binding, selected, shares)
    if not broken:
        return selected
    for rows in other_selections(binding, usable, selected, broken):
        trial = usable.take(rows)
        if not len(trial) or Tally(binding, trial, range(len(trial))).broken():
            continue
        outcome = assign(trial)
        if (
            binding.is_divided
            and not isinstance(outcome, Rejection)
            and broken_constraints(binding, trial, outcome)
        ):
            trial = attrs.evolve(trial, minimum=with_minimum(binding, trial, outcome))
            outcome = assign(trial)
        if not isinstance(outcome, Rejection) and not broken_constraints(binding, trial, outcome):
            return trial
    constraint, reached = broken[0]
    if binding.is_divided and binding.replicas < constraint.min_groups:
        return Rejection(
            f"{constraint} needs a replica in each group, but it has only {binding.replicas}",
            lacking=0,
        )
    return Rejection(
        "no choice of clusters meets the spread constraints and has room for the workload; "
        f"the best-ranked choice spans {counted(reached, 'group')} under {constraint}",
        lacking=1,
    )
