"""`StartCheck`: sees to it that the pods of each placement start.

A share whose pods have not started in time is stranded. That is said once, in an event and in a
mark on the binding, which has the member avoided. The review chain may rescue it, then or when room
comes free elsewhere. If its pods start after all, the mark goes.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import partial

import attrs
import msgspec

from karmada_sched.engine.annotations import STRANDED, StoredStranding, moment, record_text
from karmada_sched.engine.effects import Checked, Revise
from karmada_sched.engine.outbox import Outbox
from karmada_sched.engine.review.answers import check_review, decide_again
from karmada_sched.engine.review.evidence import (
    can_be_checked,
    find_misfits,
    find_stranded,
    seconds_for_new_nodes,
    with_new_template,
)
from karmada_sched.engine.review.moves import Moves
from karmada_sched.engine.state.avoidance import FIRST_SECONDS_AVOIDED, shape_of
from karmada_sched.engine.state.changes import Changes
from karmada_sched.engine.state.record import Record, Stage
from karmada_sched.engine.state.state import State
from karmada_sched.engine.state.stay import Stay
from karmada_sched.errors import PluginError, counted
from karmada_sched.framework.profile import Run
from karmada_sched.model.answers import Later, Move, Stranded
from karmada_sched.pipeline.pipeline import Pipeline

_MOST_DOUBLINGS = 6
_SECONDS_BETWEEN_TRIES, _MOST_SECONDS_BETWEEN_TRIES = 15.0, 300.0
_SECONDS_BETWEEN_LOOKS_FOR_NODES = 30.0


class StartCheck:
    """For the bindings that this scheduler places.

    :param patience: For how many seconds pods may fail to start.
    """

    def __init__(
        self, pipeline: Pipeline, state: State, outbox: Outbox, moves: Moves, patience: float
    ) -> None:
        self._pipeline, self._state, self._outbox, self._moves = pipeline, state, outbox, moves
        self._patience = patience
        self.due: dict[Record, None] = {}
        self.outcomes: list[Checked] = []
        """The engine empties it."""
        self._unrescued: set[Record] = set()
        self._awaiting_room: dict[Record, float] = {}
        """Those of them for which no room has come yet, each with its earliest next try."""
        self._misfits_being_written: dict[Record, list[Stay]] = {}

    def follow(self, changes: Changes, now: float) -> None:
        """Take in whose pods have changed, and note who is due."""
        for record in changes.removed:
            self.due.pop(record, None)
            self._misfits_being_written.pop(record, None)
            self._forget(record)
        for record, event in changes.writes_ended:
            for stay in self._misfits_being_written.pop(record, ()):
                stay.has_new_template |= bool(event.failure)
        for change in (each for each in changes.clusters if each.old and each.unsettles):
            self._restart_clocks(change.name, now)
        for record in (*changes.counted, *(each for each, _ in changes.writes_ended)):
            if record.turn.is_ours and self._patience:
                self._count_starts(record, now)
                self._plan(record, now)
        for record, event in changes.writes_ended:
            if isinstance(write := event.write, Revise) and STRANDED in write.annotations:
                if event.failure:
                    self._look_at(record, now + _SECONDS_BETWEEN_TRIES)
                else:
                    self.outcomes += (Checked(each) for each in write.outcomes)
        if changes.room_gained or changes.clusters:
            for record, earliest in self._awaiting_room.items():
                self._look_at(record, earliest)
            self._awaiting_room.clear()

    def check_next(self, now: float) -> None:
        """Look at the first that is due."""
        del self.due[record := next(iter(self.due))]
        self._forget(record)
        state, stored = self._state, record.stored
        if not record.turn.is_ours or stored.problem:
            return
        if record.key in self._outbox or state.templates.is_pending(record):
            return  # the end of either has its pods counted again
        run = self._pipeline.run_for(record.binding.scheduler_name, state.cache.others.snapshot())
        try:
            found = self._pipeline.ask(partial(self._find, run.about(record.binding), record, now))
            overdue_at = self._pipeline.ask(partial(self._nodes_to_come, run, record, found, now))
            found = {name: each for name, each in found.items() if name not in overdue_at}
            answer = self._ask(run, record, found) if found else None
            self._conclude(record, found, answer, now, min(overdue_at.values(), default=math.inf))
        except PluginError as error:
            self._pipeline.on_fault(f"{record.key}: cannot tell whether its pods start: {error}")
            self._look_at(record, now + self._patience)

    def _forget(self, record: Record) -> None:
        self._unrescued.discard(record)
        self._awaiting_room.pop(record, None)

    def _restart_clocks(self, cluster: str, now: float) -> None:
        """A cluster that comes back gets the full time."""
        for binding in self._state.cache.bindings.on(cluster):
            record = self._state.records[binding.key]
            if (stay := record.stays.get(cluster)) and stay.short_since is not None:
                stay.short_since = now
            if stay:
                self._plan(record, now)

    def _count_starts(self, record: Record, now: float) -> None:
        for stay in record.stays.values():
            if stay.is_timed and stay.short_since is None:
                stay.is_timed = False
                if stay.wanted:
                    self.outcomes.append(Checked("started", now - stay.grew_at))

    def _plan(self, record: Record, now: float) -> None:
        if not record.turn.is_ours or not self._patience:
            return
        short = [s.short_since for s in record.stays.values() if s.short_since is not None]
        if with_new_template(self._state, record) or _have_started_after_all(record):
            self._look_at(record, max(now, record.rests_until))
        elif not short:
            self._state.alarms.cancel(record, self._make_due)
            self._forget(record)
        else:
            ends = (each + self._patience for each in short)
            is_known = record in self._unrescued
            if ends_ahead := [each for each in ends if each > now or not is_known]:
                self._look_at(record, max(min(ends_ahead), record.rests_until))

    def _look_at(self, record: Record, at: float) -> None:
        self._state.alarms.set(record, self._make_due, at)

    def _make_due(self, record: Record, now: float) -> None:
        self.due[record] = None

    def _find(self, run: Run, record: Record, now: float) -> dict[str, Stranded]:
        state = self._state
        found = find_misfits(state, run, record)
        for name, stay in record.stays.items():
            is_late = stay.short_since is not None and now >= stay.short_since + self._patience
            if not is_late or name in found or not can_be_checked(state, record, name):
                continue
            if stranded := find_stranded(state, run, record, name, self._patience / 2):
                found[name] = stranded
        return {name: each for name, each in found.items() if not _rests(record, name, now)}

    def _nodes_to_come(
        self, run: Run, record: Record, found: Mapping[str, Stranded], now: float
    ) -> dict[str, float]:
        """The clusters whose new nodes are still worth waiting for, and until when."""
        ends = {
            name: since + seconds
            for name, seconds in seconds_for_new_nodes(self._state, run, record, found).items()
            if (since := record.stays[name].short_since) is not None
        }
        return {name: end for name, end in ends.items() if end > now}

    def _ask(self, run: Run, record: Record, found: Mapping[str, Stranded]) -> Move | Later | None:
        """The first plugin's move, or else the first reason why it stays."""
        state, excuse = self._state, None
        if record.stored.move or record.turn.stage is not Stage.SETTLED:
            return None
        check = partial(check_review, record.binding, state.cache.clusters)
        # Where it has been stranded before is a last resort, even once that is avoided no more.
        tried = record.stored.stranded.keys() - record.binding.held.keys()
        for shunned in (tried, ()) if tried else ((),):
            trial = partial(decide_again, self._pipeline, state, record, avoiding=shunned)
            facts = {"binding": record.sized, "stranded": found, "trial": trial}
            for link in run.profile.links["review_stranded"]:
                answer = self._pipeline.ask(partial(run.call, link, check, **facts))
                if isinstance(answer, Move):
                    return answer
                excuse = excuse or answer
        return excuse

    def _conclude(
        self,
        record: Record,
        found: Mapping[str, Stranded],
        answer: Move | Later | None,
        now: float,
        nodes_overdue_at: float,
    ) -> None:
        checked = {name: record.stays[name] for name in with_new_template(self._state, record)}
        for stay in checked.values():
            stay.has_new_template = False
        if misfits := [stay for name, stay in checked.items() if name in found]:
            self._misfits_being_written[record] = misfits
        old = record.stored.stranded
        news = {name: each for name, each in found.items() if _is_news(record, name)}
        gone = _have_started_after_all(record)
        marks = {name: each for name, each in old.items() if name not in gone}
        marks |= {name: _new_mark(record, name, each, now) for name, each in news.items()}
        warning = "; ".join(
            f"{counted(each.pods, 'of its pods has', 'of its pods have')} not started on {name}: "
            f"{each.reason}"
            for name, each in news.items()
        )
        outcomes = ("stranded",) * len(news)
        if isinstance(answer, Move) and answer.clusters is not None:
            held, new = record.binding.held, answer.clusters
            left = [name for name in found if new.get(name, -1) < held[name]]
            rescued = marks | {name: _rescued(marks[name], new.get(name, 0), now) for name in left}
            move = attrs.evolve(answer, annotations={**answer.annotations, **_stored(rescued)})
            write = partial(
                Revise, warning=warning, outcomes=(*outcomes, *("rescued",) * len(left))
            )
            if left and self._moves.begin(record, move, now, revise=write):
                return
        if marks != old:
            if warning and isinstance(answer, Later):
                warning += f". It stays, since {answer.message}"
            record.note(now, warning or "its pods have started after all")
            self._outbox.add(
                Revise(
                    record.stored, annotations=_stored(marks), warning=warning, outcomes=outcomes
                )
            )
        if found:
            waited = now - max(marks[name].since.timestamp() for name in found)
            pause = min(max(waited / 10, _SECONDS_BETWEEN_TRIES), _MOST_SECONDS_BETWEEN_TRIES)
            self._unrescued.add(record)
            self._awaiting_room[record] = now + pause
        next_look = self._next_look(record, found, answer, now)
        if nodes_overdue_at < math.inf:  # the autoscaler may give up sooner
            next_look = min(next_look, nodes_overdue_at, now + _SECONDS_BETWEEN_LOOKS_FOR_NODES)
        self._look_at(record, next_look)

    def _next_look(
        self, record: Record, found: Mapping[str, Stranded], answer: object, now: float
    ) -> float:
        """A share that is short and not known to be stranded is looked at less and less often."""
        asked = answer.seconds if isinstance(answer, Later) else None
        times = [math.inf if asked is None else now + max(asked, 1)]
        ends = (each.until.timestamp() for each in record.stored.stranded.values())
        if any(stay.short_since is not None for stay in record.stays.values()):
            times += (each for each in ends if each > now)
        for name, stay in record.stays.items():
            if stay.short_since is not None and name not in found:
                if (waited := now - stay.short_since) < self._patience:
                    times.append(stay.short_since + self._patience)
                elif record.counted is None:
                    times.append(now + waited)
        return min(times)


def _rests(record: Record, cluster: str, now: float) -> bool:
    """Whether a rescue from that cluster has been undone, and it is too early for another."""
    mark = record.stored.stranded.get(cluster)
    is_undone = mark and mark.is_rescued and record.binding.held[cluster] > mark.kept
    return bool(mark and is_undone and now < mark.until.timestamp())


def _is_news(record: Record, cluster: str) -> bool:
    mark = record.stored.stranded.get(cluster)
    if mark is None or mark.is_rescued or mark.shape != shape_of(record.sized):
        return True
    return mark.since.timestamp() < record.stays[cluster].grew_at


def _have_started_after_all(record: Record) -> list[str]:
    return [
        name
        for name, mark in record.stored.stranded.items()
        if not mark.is_rescued
        and (stay := record.stays.get(name))
        and stay.short_since is None
        and stay.progressed_at > mark.since.timestamp()
    ]


def _new_mark(record: Record, cluster: str, found: Stranded, now: float) -> StoredStranding:
    shape, old = shape_of(record.sized), record.stored.stranded.get(cluster)
    times = old.times + 1 if old and old.shape == shape else 1
    until = moment(now + _seconds_avoided(times))
    return StoredStranding(moment(now), until, shape, found.reason, times, found.has_begun)


def _rescued(mark: StoredStranding, kept: int, now: float) -> StoredStranding:
    until = moment(now + _seconds_avoided(mark.times))
    return msgspec.structs.replace(mark, until=until, is_rescued=True, kept=kept)


def _seconds_avoided(times: int) -> float:
    return FIRST_SECONDS_AVOIDED * math.pow(2, min(times - 1, _MOST_DOUBLINGS))


def _stored(marks: Mapping[str, StoredStranding]) -> dict[str, str | None]:
    return {STRANDED: record_text(dict(marks) or None)}
