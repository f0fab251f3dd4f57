"""The reasons to doubt a verdict, which a page shows right below it."""

from __future__ import annotations

from collections.abc import Sequence

import attrs

from karmada_sched.errors import counted, first_few
from karmada_sched.report.background import Background
from karmada_sched.simulation.world.capacity import ClusterCapacity

_MOST_OF_A_KIND = 100  # the commands keep no more warnings than this, either


@attrs.frozen
class Cautions:
    """Some of one kind."""

    title: str
    lines: Sequence[str]
    left_out: str = ""


def cautions_of(background: Background, capacity: Sequence[ClusterCapacity]) -> list[Cautions]:
    """The gravest kind first."""
    kinds = (
        _doubts(background),
        _not_sized(background),
        _warnings(background),
        _without_nodes(capacity),
    )
    return [each for each in kinds if each.lines]


def _doubts(background: Background) -> Cautions:
    found = background.doubts
    more = len(found) - _MOST_OF_A_KIND
    return Cautions(
        f"{counted(len(found), 'warning that fails', 'warnings that fail')} the plan",
        found[:_MOST_OF_A_KIND],
        f"Left out: {counted(more, 'more warning')}. -o json lists them all." if more > 0 else "",
    )


def _not_sized(background: Background) -> Cautions:
    found = background.not_sized
    more = len(found) - _MOST_OF_A_KIND
    return Cautions(
        f"{counted(len(found), 'workload')} not sized: more room may be needed than is counted",
        [
            f"{each.workload.kind} {each.workload}: {each.reason}"
            for each in found[:_MOST_OF_A_KIND]
        ],
        f"Left out: {counted(more, 'more workload')}. -o json lists them all." if more > 0 else "",
    )


def _warnings(background: Background) -> Cautions:
    # Each workload that is not sized has drawn a warning too, which would only repeat it.
    repeats = {each.reason for each in background.not_sized}
    kept = background.warnings[:_MOST_OF_A_KIND]
    lines = [each for each in kept if each.partition("is not sized: ")[2] not in repeats]
    lines = [each for each in lines if each not in background.doubts]
    if len(kept) < _MOST_OF_A_KIND:
        return Cautions(counted(len(lines), "warning"), lines)
    return Cautions(
        f"{_MOST_OF_A_KIND} warnings or more",
        lines or [f"The first {_MOST_OF_A_KIND} are all about workloads that are not sized."],
        f"Any after the first {_MOST_OF_A_KIND} are left out. Mend these, and run it again.",
    )


def _without_nodes(capacity: Sequence[ClusterCapacity]) -> Cautions:
    names = [each.name for each in capacity if each.nodes is None and not each.is_lost]
    line = (
        f"{first_few(names, 5)}: pods that fit a cluster's totals may fit on none of its nodes. "
        "Unless an estimator server has answered for it, no node was checked. "
        "Give the nodes with --member or --all-members."
    )
    return Cautions(
        f"{counted(len(names), 'cluster')} whose nodes are not known", [line] * bool(names)
    )
