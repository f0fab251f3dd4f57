"""A result in one sentence, for terminals and pages alike."""

from collections.abc import Sequence

from karmada_sched.errors import counted, first_few
from karmada_sched.model.duration import describe_duration
from karmada_sched.pipeline.decision import Decision, Reason
from karmada_sched.pipeline.obstacle import Cause
from karmada_sched.pipeline.totals import Total
from karmada_sched.simulation.plan.changes import Change, Plan
from karmada_sched.simulation.plan.node_kinds import Need, describe_need, describe_needs_together
from karmada_sched.simulation.simulate.results import Simulation
from karmada_sched.simulation.world.autoscaler import Scaling

_MOST_LOSSES_NAMED = 4
_WAITS_FOR = {
    Cause.ROOM: "No room",
    Cause.CLUSTER: "Too few clusters",
    Cause.QUOTA: "Over quota",
    Cause.PLUGIN: "Rejected",
    Cause.FAULT: "Fault",
}


def plan_verdict(plan: Plan) -> str:
    """What changes, what waits, and which losses are not survived."""
    changes, waiting = len(plan.changes), len(plan.waiting)
    verb = "changes" if changes == 1 else "change"
    parts = [f"{changes:,} of {counted(plan.bindings, 'binding')} {verb}"]
    if not changes:
        parts = ["Nothing changes"]
    if waiting:
        parts.append(f"{counted(waiting, 'binding is', 'bindings are')} left waiting")
        if no_worse := sum(each.is_no_worse for each in plan.waiting):
            parts[-1] += (
                f" ({f'{no_worse:,} of them ' if no_worse < waiting else ''}as in the base)"
            )
    elif changes:
        parts.append("none is left waiting")
    sentence = ", and ".join(parts)
    if plan.doubts:
        sentence += f"; --strict fails it for {counted(len(plan.doubts), 'warning')}"
    if lost := [each.name for each in plan.capacity if each.is_lost]:
        sentence = f"Without {first_few(lost)}: {sentence[0].lower()}{sentence[1:]}"
    if plan.losses is None:
        return f"{sentence}."
    if not plan.losses:
        return f"{sentence}; no cluster is left to lose."
    if fatal := [name for name, survives in plan.survives.items() if not survives]:
        as_before = " (as in the base)" if len(fatal) == len(plan.losses_no_worse) else ""
        return f"{sentence}; the fleet does not survive the loss of {_any_of(fatal)}{as_before}."
    return f"{sentence}; the fleet survives the loss of any one cluster."


def simulation_verdict(run: Simulation) -> str:
    """How many have started, and for how long they waited."""
    waits, waiting = run.waits, len(run.waiting)
    started = sum(each.started is not None for each in run.workloads)
    if not waits.count:
        return f"In {describe_duration(run.end)}, no workload arrived."
    stranded = sum(each.stranded for each in run.workloads)
    sentence = (
        f"In {describe_duration(run.end)}, {started:,} of "
        f"{counted(waits.count, 'workload')} started; the median wait was "
        f"{describe_duration(waits.median)}, and the longest {describe_duration(waits.longest)}"
    )
    if waiting:
        sentence += f"; {counted(waiting, 'still waits', 'still wait')}"
    if stranded:
        sentence += f"; {counted(stranded, 'was', 'were')} sent where pods found no node"
    return f"{sentence}."


def schedule_verdict(decisions: Sequence[Decision]) -> str:
    """How many are scheduled; for just one, where."""
    failed = sum(not each.scheduled for each in decisions)
    if not decisions:
        return "There is nothing to schedule."
    if stranded := [each.binding.key for each in decisions if each.stranded]:
        others = f" {counted(failed, 'other')} cannot be scheduled." if failed else ""
        return f"Pods of {first_few(stranded)} will find no node where they must go.{others}"
    if len(decisions) == 1:
        (only,) = decisions
        where = first_few([each.name for each in only.targets]) or "no cluster"
        return f"{only.binding.key} {'cannot be scheduled' if failed else f'goes to {where}'}."
    if failed:
        return f"{failed:,} of {len(decisions):,} bindings cannot be scheduled."
    return f"All {len(decisions):,} bindings are scheduled."


def estimate_verdict(totals: Sequence[Total]) -> str:
    """How many have room, each taken alone."""
    short = sum(not each.fits for each in totals)
    if not totals:
        return "Nothing is estimated: no object of the input is known to have pods."
    if len(totals) == 1:
        return f"{totals[0]}, so it {'does not fit' if short else 'fits'}."
    if short:
        verb = "does" if short == 1 else "do"
        return f"{short:,} of {len(totals):,} workloads {verb} not fit, even taken alone."
    return f"Each of the {len(totals):,} workloads fits when it is taken alone."


def describe_result(decision: Decision) -> str:
    """Its cause says more than its reason: a set that lacks room is a ``SchedulerError``."""
    if decision.stranded:
        return "Stranded"
    if decision.reason is Reason.WAITING:
        return "Held back"
    return _WAITS_FOR.get(decision.cause, "Held back") if decision.cause else "Scheduled"


def describe_change(change: Change) -> str:
    """The same for a binding of a plan."""
    if change.is_deleted:
        return "Deleted"
    if change.reason is Reason.SUCCESS:
        return "Stranded" if change.stranded else "Hangs" if change.hangs_on else "Scheduled"
    if change.reason is Reason.WAITING:
        return "Held back"
    return describe_result(change.decision) if change.decision else str(change.reason)


def describe_remedy(change: Change) -> str:
    """What would let a waiting binding in."""
    return _describe_needs(change.needs) if change.needs else change.advice


def sentences_on_nodes(plan: Plan) -> list[str]:
    """What autoscalers do, and what would let several waiting bindings in at once."""
    sentences = list(map(_describe_scaling, plan.scalings))
    if plan.together and len(plan.waiting) > 1:
        left = plan.together.still_waiting
        whom = f"all but {first_few(left)}" if left else "them all"
        advice = describe_needs_together(plan.together.needs)
        sentences.append(f"To let {whom} in together, {advice}.")
    return sentences


def _describe_scaling(scaling: Scaling) -> str:
    parts = [f"gains {counted(scaling.added, 'node')}"] if scaling.added else []
    parts += [f"loses {counted(scaling.removed, 'idle node')}"] if scaling.removed else []
    return f"On {scaling.cluster}, the node group {scaling.group} {' and '.join(parts)}."


def _describe_needs(needs: Sequence[Need]) -> str:
    more = f"; or more on {counted(len(needs) - 3, 'other cluster')}" if len(needs) > 3 else ""
    return f"add {', or '.join(map(describe_need, needs[:3]))}{more}"


def _any_of(clusters: Sequence[str]) -> str:
    named = list(clusters)
    if len(named) > _MOST_LOSSES_NAMED:
        named[_MOST_LOSSES_NAMED - 1 :] = [f"any of {len(named) - _MOST_LOSSES_NAMED + 1:,} others"]
    *others, last = named
    return f"{', '.join(others)} or {last}" if others else last
