"""A workload's line: its name, its size, its result and its reason."""

from __future__ import annotations

from collections.abc import Sequence

import attrs

from karmada_sched.errors import counted
from karmada_sched.model.binding import Binding, Target
from karmada_sched.model.sized import as_sized
from karmada_sched.model.workload import Component
from karmada_sched.pipeline.decision import Decision
from karmada_sched.pipeline.wording import describe_targets
from karmada_sched.report.amounts import by_importance, describe_amount
from karmada_sched.report.background import Background
from karmada_sched.report.reasons import ByCluster, placement_by_cluster
from karmada_sched.report.tables import Mark
from karmada_sched.report.verdicts import describe_result

_LONGEST_PLACEMENT = 70


@attrs.frozen
class Result:
    """What has become of a workload in one run."""

    mark: Mark
    reason: str
    remarks: Sequence[str] = ()
    """A page with very many workloads has these only for the first."""
    by_cluster: Sequence[ByCluster] = ()
    run: str = ""
    """Its name, where two are compared."""
    remedy: str = ""
    """What would help, in short, for when there is no room for its remarks."""


@attrs.frozen
class Line:
    """One workload."""

    name: str
    size: str
    requests: str
    results: Sequence[Result]

    @classmethod
    def of(cls, name: str, binding: Binding | None, *results: Result) -> Line:
        """Without a binding, its size is not shown."""
        if binding is None:
            return cls(name, "", "", results)
        workload = as_sized(binding).workload
        parts = workload.components or (
            [Component("", workload.replicas, workload.request)] if workload.request else []
        )
        pods = sum(each.replicas for each in workload.components) or workload.replicas
        requests = "; ".join(filter(None, map(_describe_requests, parts)))
        size = counted(pods, "pod") if pods or parts else "no pods counted"
        return cls(name, size, requests and f"Requests: {requests}", results)


def result_of(decision: Decision) -> Mark:
    """Whether it has succeeded, or what it waits for."""
    return Mark(
        describe_result(decision), "good" if decision.scheduled and not decision.stranded else "bad"
    )


def doubt_about(decision: Decision, background: Background) -> Mark | None:
    """What to show for a success that may be none."""
    if decision.stranded:
        return result_of(decision)
    if not background.is_sized(decision.binding.resource):
        return Mark("Scheduled, not sized", "doubt")
    return Mark("Scheduled, with a warning", "doubt") if decision.warnings else None


def remarks_on(decision: Decision) -> list[str]:
    """What its message does not say."""
    remarks = [f"Affinity {name} failed: {why}" for name, why in decision.failed_affinities]
    if decision.affinity_name:
        remarks.append(f"Affinity: {decision.affinity_name}")
    return remarks + [f"Warning: {each}" for each in decision.warnings]


def describe_placement(targets: Sequence[Target]) -> str:
    """A long one is only counted, and `long_placement` has its clusters."""
    if not targets:
        return "nowhere"
    return counted(len(targets), "cluster") if _is_long(targets) else describe_targets(targets)


def describe_move(before: Sequence[Target], after: Sequence[Target]) -> str:
    """For example ``to east (3)``, or ``from east (3) to 40 clusters``."""
    old, new = describe_placement(before), describe_placement(after)
    if set(map(_comparable, before)) == set(map(_comparable, after)):
        return f"stays on {new}" if after else "placed nowhere"
    return f"from {old} to {new}" if before else f"to {new}"


def long_placement(title: str, targets: Sequence[Target]) -> list[ByCluster]:
    """Nothing, if `describe_placement` has it whole."""
    return [placement_by_cluster(targets, title)] if _is_long(targets) else []


def _is_long(targets: Sequence[Target]) -> bool:
    return len(targets) > 1 and len(describe_targets(targets)) > _LONGEST_PLACEMENT


def _comparable(target: Target) -> tuple[str, int, frozenset[tuple[str, int]]]:
    return target.name, target.replicas, frozenset(target.components.items())


def _describe_requests(part: Component) -> str:
    resources = part.request.resources
    amounts = [
        f"{describe_amount(each, resources[each])} {each}" for each in by_importance(resources)
    ]
    who = f"each {part.name} pod" if part.name else "each pod"
    return f"{', '.join(amounts)} for {who}" if amounts else ""
