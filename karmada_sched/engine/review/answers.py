"""What the review hooks are given to try placements with, and the checks on what they answer."""

from __future__ import annotations

from collections.abc import Collection, Mapping

import attrs

from karmada_sched.engine.state.record import Record
from karmada_sched.engine.state.state import State
from karmada_sched.errors import brief, counted
from karmada_sched.framework.checks import check_count, check_type, unexpected
from karmada_sched.framework.profile import BadAnswerError
from karmada_sched.model.answers import Later, Move
from karmada_sched.model.binding import Binding, Target, component_sizes
from karmada_sched.model.cluster_columns import ClusterColumns
from karmada_sched.model.fields import EMPTY
from karmada_sched.pipeline.decision import Decision
from karmada_sched.pipeline.pipeline import Pipeline


def decide_again(
    pipeline: Pipeline,
    state: State,
    record: Record,
    *,
    avoiding: Collection[str] = (),
    from_scratch: bool = False,
    keeping: Mapping[str, int] = EMPTY,
) -> Decision:
    """The ``trial`` of the review hooks: the decision that would be made on a binding now."""
    binding, world = state.question(record)
    profile = pipeline.run_for(binding.scheduler_name, world.objects).profile.name
    avoiding = {*avoiding, *(name for name, count in keeping.items() if not count)}
    staying = tuple(
        attrs.evolve(each, replicas=min(each.replicas, keeping.get(each.name, each.replicas)))
        for each in binding.targets
        if each.name not in avoiding
    )
    closed = dict.fromkeys(keeping, "its pods do not start there")
    world = attrs.evolve(world, closed={**closed, **world.closed})
    binding = attrs.evolve(binding, targets=staying, fresh=from_scratch, scheduler_name=profile)
    return pipeline.for_trials().decide(binding, world.without_clusters(avoiding))


def check_review(binding: Binding, clusters: ClusterColumns, answer: object) -> Move | Later:
    """A review plugin's answer."""
    if isinstance(answer, Later):
        return answer
    if not isinstance(answer, Move):
        raise unexpected(answer, "a Move or Later")
    for key, value in answer.annotations.items():
        check_type(key, str)
        check_type(value or "", str)
    for name in answer.clusters or ():
        if name not in binding.held and clusters.row_of(name) is None:
            raise BadAnswerError(f"would move it to {brief(name)}, which is no cluster")
    total = sum(map(check_count, (answer.clusters or {}).values()))
    if binding.is_divided and total > max(binding.replicas, sum(binding.held.values())):
        raise BadAnswerError(
            f"would give it {counted(total, 'replica')}, but it has {binding.replicas}"
        )
    if answer.affinity_name not in ("", *(t.name for t in binding.placement.ordered_affinities)):
        raise BadAnswerError(f"named the affinity {brief(answer.affinity_name)}, which it lacks")
    return answer


def targets_of(binding: Binding, move: Move) -> tuple[Target, ...]:
    """The placement that a move asks for."""
    if move.clusters is None:
        return binding.targets
    sizes = component_sizes(binding) if binding.is_set else {}
    return tuple(
        Target(name, int(count) if binding.is_divided else binding.replicas, sizes)
        for name, count in sorted(move.clusters.items())
    )
