"""A result in one sentence, for terminals and pages alike."""

from collections.abc import Sequence

from karmada_sched.errors import first_few
from karmada_sched.model.duration import describe_duration
from karmada_sched.simulation.needs import Need
from karmada_sched.simulation.plan import Change, Plan
from karmada_sched.simulation.results import Simulation


def counted(number: int, noun: str) -> str:
    """For example ``1 node`` or ``1,200 nodes``."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def plan_verdict(plan: Plan) -> str:
    """What changes, what waits, and which losses are not survived."""
    changes, waiting = len(plan.changes), len(plan.waiting)
    verb = "changes" if changes == 1 else "change"
    parts = [f"{changes:,} of {counted(plan.bindings, 'binding')} {verb}"]
    if not changes:
        parts = ["Nothing changes"]
    if waiting:
        parts.append(
            f"{counted(waiting, 'binding')} {'is' if waiting == 1 else 'are'} left waiting"
        )
    elif changes:
        parts.append("none is left waiting")
    sentence = ", and ".join(parts)
    if plan.losses is None:
        return f"{sentence}."
    if fatal := [name for name, survives in plan.survives.items() if not survives]:
        which = fatal[0] if len(fatal) == 1 else f"any one of {first_few(fatal, 5)}"
        return f"{sentence}; the fleet does not survive the loss of {which}."
    return f"{sentence}; the fleet survives the loss of any one cluster."


def simulation_verdict(run: Simulation) -> str:
    """How many have started, and for how long they waited."""
    waits, waiting = run.waits, len(run.waiting)
    stranded = sum(each.stranded for each in run.workloads)
    sentence = (
        f"In {describe_duration(run.end)}, {waits.count - waiting:,} of "
        f"{counted(waits.count, 'workload')} started; the median wait was "
        f"{describe_duration(waits.median)}, and the longest {describe_duration(waits.longest)}"
    )
    if stranded:
        sentence += (
            f"; {stranded:,} {'was' if stranded == 1 else 'were'} sent where pods found no node"
        )
    return f"{sentence}."


def describe_remedy(change: Change) -> str:
    """What would let a waiting binding in."""
    return _describe_needs(change.needs) if change.needs else change.advice


def _describe_needs(needs: Sequence[Need]) -> str:
    options = [
        f"{counted(each.nodes, 'node')} like {each.like} to {each.cluster}" for each in needs
    ]
    more = f"; or more on {counted(len(needs) - 3, 'other cluster')}" if len(needs) > 3 else ""
    return f"add {', or '.join(options[:3])}{more}"
