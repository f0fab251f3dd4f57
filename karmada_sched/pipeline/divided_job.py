"""Places a divided Job that has started: its shares keep their sizes, and a lost one moves whole.

`job_split` says why.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence

from karmada_sched.errors import counted, first_few
from karmada_sched.model.binding import Binding, Target
from karmada_sched.pipeline.decision import Reason
from karmada_sched.pipeline.job_split import completions_of, in_proportion
from karmada_sched.pipeline.no_placement import FinalRefusalError, NoPlacementError
from karmada_sched.pipeline.obstacle import Cause, Obstacle

SPLIT_FOR_GOOD = "its work is split among its clusters for good"
PlaceWhole = Callable[[int, Mapping[str, Collection[str]]], Target]
"""Finds one cluster for so many replicas. It is also given those that are barred, by the reason."""


def scaled_shares(job: Binding, split: Mapping[str, int]) -> dict[str, int]:
    """The shares for the Job's present parallelism.

    :raises FinalRefusalError: If it cannot have that.
    """
    shares = in_proportion(split, job.replicas)
    if job.finished_on and shares != split:
        why = "and cannot be scaled now that a share has finished"
    elif shares is None:
        parts = ":".join(map(str, split.values()))
        why = f"as {parts}, and {counted(job.replicas, 'replica')} would change that"
    else:
        return shares
    message = f"{SPLIT_FOR_GOOD}, {why}"
    raise FinalRefusalError(Reason.UNSCHEDULABLE, message, Obstacle(Cause.PLUGIN))


def replace_lost_shares(
    job: Binding,
    shares: Mapping[str, int],
    kept: Sequence[Target],
    eligible: Sequence[str],
    place_whole: PlaceWhole,
) -> list[Target]:
    """New clusters for the shares that are neither `kept` nor finished.

    :raises FinalRefusalError: If one finds none. Another affinity would end those that are well.
    """
    finished, staying = {each.name for each in job.finished_on}, {each.name for each in kept}
    lost = [
        Target(n, count) for n, count in shares.items() if count and n not in staying | finished
    ]
    if lost and (left := finished - staying):
        message = (
            f"its share on {first_few(sorted(left))} has finished and left, so Karmada would "
            "give a new cluster that work to do again"
        )
        raise FinalRefusalError(Reason.UNSCHEDULABLE, message, Obstacle(Cause.CLUSTER))
    lost.sort(key=lambda each: -each.replicas)
    for position, share in enumerate(lost):
        taken = {each.name for each in (*kept, *lost[:position])}
        others = [name for name in eligible if name not in taken]
        parts = {
            name: _parts_kept(job, kept, lost, position, name) for name in (share.name, *others)
        }
        upsetting = [name for name in others if parts[name] != parts[share.name]]
        barred = {
            "it has its part of the work already": taken,
            "Karmada would change the other clusters' parts": upsetting,
        }
        try:
            lost[position] = place_whole(share.replicas, barred)
        except NoPlacementError as error:
            raise FinalRefusalError(error.reason, str(error), error.obstacle) from None
    return lost


def _parts_kept(
    job: Binding, kept: Sequence[Target], lost: Sequence[Target], position: int, cluster: str
) -> list[int]:
    """The completions of the kept shares, if one of the lost ones goes to that cluster."""
    moved = Target(cluster, lost[position].replicas)
    return completions_of(job, (*kept, *lost[:position], moved, *lost[position + 1 :]))[: len(kept)]
