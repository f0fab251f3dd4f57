"""The descheduler's two rules."""

import json
from collections.abc import Callable, Mapping

from karmada_sched import Binding, Decision, Fields, InputError, Move, Placement, hookimpl

_APPLIED_PLACEMENT = "policy.karmada.io/applied-placement"
_Stuck = Callable[[], Mapping[str, int]]


class StuckReplicas:
    """Takes back the replicas that a member cannot start, for the scheduler to place again."""

    @hookimpl
    def review_stuck_pods(
        self, binding: Binding, running: Mapping[str, int], stuck: _Stuck
    ) -> Move | None:
        if binding.is_set or not binding.has_replicas or not _was_divided_by_room(binding):
            return None
        staying, changes = binding.held, []
        for name, count in stuck().items():
            had = staying[name]
            if count <= had and (stays := max(had - count, running[name])) < had:
                staying[name] = stays
                changes.append(f"from {had} to {stays} in cluster {name}")
        return Move(staying, f"replicas go {', '.join(changes)}") if changes else None


class StuckSets:
    """Moves a set of components that a member cannot start to a cluster where all of it fits."""

    @hookimpl
    def review_stuck_pods(
        self, binding: Binding, stuck: _Stuck, trial: Callable[..., Decision]
    ) -> Move | None:
        if not binding.is_set or not stuck():
            return None
        decision = trial(avoiding=stuck())
        if not decision.scheduled:
            return None
        chosen = next(each for each in decision.iter_reports() if each.target)
        if chosen.estimate is None or chosen.estimate.count + chosen.estimate.growth == 0:
            return None
        message = f"the set moves from {', '.join(stuck())} to {chosen.name}"
        return Move(decision.clusters, message, affinity_name=decision.affinity_name)


def _was_divided_by_room(binding: Binding) -> bool:
    """By the rules that it was placed under. Under others, they would come straight back."""
    stored = Fields(binding.manifest)
    if not (text := stored.at("metadata.annotations").text(_APPLIED_PLACEMENT)):
        return False
    try:
        applied = json.loads(text)
    except (ValueError, RecursionError):
        applied = None
    try:
        placement = (
            Placement.read(Fields(applied)) if isinstance(applied, dict) else binding.placement
        )
    except InputError:
        return False
    return placement.follows_capacity
