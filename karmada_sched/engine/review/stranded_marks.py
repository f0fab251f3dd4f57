"""The marks on a binding that say where it is stranded, and tell the next leader what is known."""

from __future__ import annotations

import math
from collections.abc import Mapping

import msgspec

from karmada_sched.engine.annotations import STRANDED, StoredStranding, moment, record_text
from karmada_sched.engine.state.avoidance import FIRST_SECONDS_AVOIDED, shape_of
from karmada_sched.engine.state.record import Record
from karmada_sched.model.answers import Stranded

_MOST_DOUBLINGS = 6


def rests(record: Record, cluster: str, now: float) -> bool:
    """Whether a rescue from that cluster has been undone, and it is too early for another."""
    mark = record.stored.stranded.get(cluster)
    if not mark or not mark.is_rescued or mark.shape != shape_of(record.sized):
        return False
    return record.binding.held[cluster] > mark.kept and now < mark.until.timestamp()


def is_news(record: Record, cluster: str) -> bool:
    """Whether no mark says yet that its present pods are stranded there."""
    mark = record.stored.stranded.get(cluster)
    if mark is None or mark.is_rescued or mark.shape != shape_of(record.sized):
        return True
    return mark.since.timestamp() < record.stays[cluster].grew_at


def marks_by_now(record: Record) -> dict[str, StoredStranding]:
    """Its marks with what a new leader must know, but for those whose pods have all started."""
    marks = dict(record.stored.stranded)
    for name, mark in record.stored.stranded.items():
        if (stay := record.stays.get(name)) is None:
            continue
        has_started = stay.unsure_since is None and stay.progressed_at > mark.since.timestamp()
        if has_started and not mark.is_rescued:
            del marks[name]
        else:
            marks[name] = msgspec.structs.replace(
                mark,
                had_begun=mark.had_begun or (stay.has_begun and not mark.is_rescued),
                is_rollout=stay.rollout_since is not None,
            )
    return marks


def new_mark(record: Record, cluster: str, found: Stranded, now: float) -> StoredStranding:
    """The mark for what has just been found."""
    shape, old = shape_of(record.sized), record.stored.stranded.get(cluster)
    times = old.times + 1 if old and old.shape == shape else 1
    until = moment(now + _seconds_avoided(times))
    is_rollout = record.stays[cluster].rollout_since is not None
    return StoredStranding(
        moment(now), until, shape, found.reason, times, found.has_begun, is_rollout=is_rollout
    )


def as_rescued(mark: StoredStranding, kept: int, now: float) -> StoredStranding:
    """That mark once all but `kept` replicas leave."""
    until = moment(now + _seconds_avoided(mark.times))
    return msgspec.structs.replace(mark, until=until, is_rescued=True, kept=kept)


def _seconds_avoided(times: int) -> float:
    return FIRST_SECONDS_AVOIDED * math.pow(2, min(times - 1, _MOST_DOUBLINGS))


def as_annotations(marks: Mapping[str, StoredStranding]) -> dict[str, str | None]:
    """What to patch, so that a binding has these marks."""
    return {STRANDED: record_text(dict(marks) or None)}
