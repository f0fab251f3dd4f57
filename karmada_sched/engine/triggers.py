"""When a binding needs a new decision."""

from __future__ import annotations

import enum
import json
from collections.abc import Iterable

import attrs
import numpy as np

from karmada_sched.engine.stored import StoredBinding
from karmada_sched.errors import InputError
from karmada_sched.model.binding import Binding, component_sizes, read_targets
from karmada_sched.model.cluster_columns import ClusterColumns
from karmada_sched.model.columns import BoolArray
from karmada_sched.model.fields import Fields
from karmada_sched.model.placement import ClusterAffinity, Placement, Strategy
from karmada_sched.pipeline.decision import Decision
from karmada_sched.pipeline.patches import APPLIED_PLACEMENT


class Occasion(enum.IntEnum):
    """Why a binding is queued. Of several, the highest counts."""

    NONE = 0
    CHECK = 1
    """It is seen for the first time, or a cluster has joined. What is right is left alone."""
    CHANGE = 2
    """Its spec has changed, or that of a cluster which it might use."""
    RESCHEDULE = 3
    """A cluster that it is on was reconfigured. Any decision is written, as in Karmada."""
    DECISION_DUE = 4
    """The last decision failed or was not stored, or the user has asked for one."""


class Trigger(enum.StrEnum):
    """Why a binding is scheduled, in the words of Karmada's ``schedule_type`` label."""

    RECONCILE = "ReconcileSchedule"
    SCALE = "ScaleSchedule"


def why_schedule(
    stored: StoredBinding, clusters: ClusterColumns, occasion: Occasion
) -> Trigger | None:
    """The reason to decide on a queued binding; ``None`` if its placement stands."""
    binding = stored.binding
    if stored.move and not stored.problem:
        return None  # it is looked at again once the move has ended, or been undone
    is_due = occasion is Occasion.DECISION_DUE or stored.problem or stored.claim
    if is_due or placement_changed(binding):
        return Trigger.RECONCILE
    is_check = occasion is Occasion.CHECK
    if is_check and _is_in_order(stored, clusters):
        strays = is_copied(binding) and _strays_from_its_affinity(binding, clusters)
        return Trigger.RECONCILE if strays else None
    if _size_changed(binding):
        return Trigger.SCALE
    # These two are what a kill between the object patch and the status patch leaves.
    unreported = stored.failed or not (stored.reason or stored.is_current)
    misreported = is_check and not stored.is_current and _left_its_term(binding, clusters)
    if _is_displaced(binding, clusters) or is_copied(binding) or unreported or misreported:
        return Trigger.RECONCILE
    return None


def moves_needlessly(
    stored: StoredBinding, clusters: ClusterColumns, occasion: Occasion, decision: Decision
) -> bool:
    """Whether a check for more clusters to copy to would take away a copy that is right."""
    binding = stored.binding
    if occasion is not Occasion.CHECK or binding.held.keys() <= decision.clusters.keys():
        return False
    if not _is_in_order(stored, clusters) or placement_changed(binding):
        return False
    matching = matching_any(clusters, _present_affinities(binding))
    return bool(matching[clusters.named(binding.held)].all())


def is_copied(binding: Binding) -> bool:
    """Whether each selected cluster gets all of it, so that it follows its selector."""
    is_workload = binding.has_replicas or bool(binding.workload.components)
    return binding.placement.strategy is Strategy.DUPLICATED or not is_workload


def watched_affinities(stored: StoredBinding) -> tuple[ClusterAffinity, ...]:
    """The clusters whose changes concern a placed binding; empty for all."""
    binding = stored.binding
    if binding.placement.ordered_affinities and not stored.is_current:
        return ()
    return _present_affinities(binding)


def possible_affinities(binding: Binding) -> tuple[ClusterAffinity, ...]:
    """The clusters whose changes concern a binding that has failed; empty for all."""
    return _with_overflow(binding.placement.ordered_affinities) or _present_affinities(binding)


def matching_any(clusters: ClusterColumns, affinities: tuple[ClusterAffinity, ...]) -> BoolArray:
    """The clusters that match one of `affinities`; all of them if there is none."""
    mask = np.full(len(clusters), not affinities)
    for affinity in affinities:
        mask |= clusters.satisfying(affinity)
    return mask


def applied_placement(binding: Binding) -> Fields | None:
    """The placement that its clusters came from; ``None`` if it has never been scheduled.

    An annotation that cannot be parsed counts as equal to the spec.
    """
    stored = Fields(binding.manifest)
    if not (text := stored.at("metadata.annotations").text(APPLIED_PLACEMENT)):
        return None
    try:
        applied = json.loads(text)
    except (ValueError, RecursionError):
        applied = None
    return Fields(applied) if isinstance(applied, dict) else stored.at("spec.placement")


def needs_placing(binding: Binding, decision: Decision) -> bool:
    """Whether a decision changes the object itself. The order of its clusters does not count."""
    if not decision.changes_placement:
        return False
    stored, applied = Fields(binding.manifest), applied_placement(binding)
    return (
        applied is None
        or applied.raw != stored.at("spec.placement").raw
        or sorted(read_targets(stored), key=lambda target: target.name) != list(decision.targets)
    )


def placement_changed(binding: Binding) -> bool:
    """Whether the rules have changed since its clusters were chosen."""
    applied, wanted = applied_placement(binding), Fields(binding.manifest).at("spec.placement")
    if applied is None:
        return True
    if applied.raw == wanted.raw:
        return False
    try:
        before, now = Placement.read(applied), binding.placement
    except InputError:
        return True
    if not (term := binding.observed_affinity) or not now.ordered_affinities:
        regrouped = applied.raw.get("workloadAffinity") != wanted.raw.get("workloadAffinity")
        return before != now or regrouped
    before, now = (
        attrs.evolve(each, ordered_affinities=_named(each, term)) for each in (before, now)
    )
    return before != now or not now.ordered_affinities


def _named(placement: Placement, name: str) -> tuple[ClusterAffinity, ...]:
    return tuple(term for term in placement.ordered_affinities if term.name == name)


def _with_overflow(terms: Iterable[ClusterAffinity]) -> tuple[ClusterAffinity, ...]:
    return tuple(each for term in terms for each in (term, *term.overflow))


def _present_affinities(binding: Binding) -> tuple[ClusterAffinity, ...]:
    """Those that its placement came from; empty for all clusters."""
    placement = binding.placement
    if placement.affinity:
        return (placement.affinity,)
    return _with_overflow(_named(placement, binding.observed_affinity))


def _size_changed(binding: Binding) -> bool:
    if sizes := component_sizes(binding):
        resized = any(each.components and each.components != sizes for each in binding.targets)
        return resized or not binding.targets
    if binding.placement.strategy is Strategy.DUPLICATED:
        return any(target.replicas != binding.replicas for target in binding.targets)
    return sum(binding.held.values()) != binding.replicas


def _is_in_order(stored: StoredBinding, clusters: ClusterColumns) -> bool:
    """Whether it is placed for its present spec, on clusters that stay."""
    is_placed = bool(stored.binding.targets) and stored.is_current and not stored.failed
    return is_placed and not _is_displaced(stored.binding, clusters)


def _is_displaced(binding: Binding, clusters: ClusterColumns) -> bool:
    rows = (clusters.row_of(target.name) for target in binding.targets)
    return binding.fresh or any(row is None or clusters[row].deleting for row in rows)


def _strays_from_its_affinity(binding: Binding, clusters: ClusterColumns) -> bool:
    """Whether a copy is on a cluster that does not match, or could go to one more that does."""
    matching = matching_any(clusters, _present_affinities(binding))
    current, spread = clusters.named(binding.held), binding.placement.spread_by("cluster")
    is_full = spread and spread.max_groups and len(binding.targets) >= spread.max_groups
    return bool((current & ~matching).any() or (not is_full and (matching & ~current).any()))


def _left_its_term(binding: Binding, clusters: ClusterColumns) -> bool:
    """Whether it is on a cluster outside the ordered affinity that its status names."""
    if not binding.placement.ordered_affinities:
        return False
    terms = _present_affinities(binding)
    return not terms or bool((clusters.named(binding.held) & ~matching_any(clusters, terms)).any())
