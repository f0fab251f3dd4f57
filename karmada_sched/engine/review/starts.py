"""`StartCheck`: sees to it that the pods of each placement start.

A share whose pods have not started in time is stranded. That is said once, in an event and in a
mark on the binding, which has the member avoided. The review chain may rescue it, then or when room
comes free elsewhere. If its pods start after all, the mark goes.

After an edit of the template, the old pods may all run while no new one can. So such a share is
checked again and again, for as long as its new pods do not fit or are stuck.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import partial

import attrs

from karmada_sched.engine import waits
from karmada_sched.engine.annotations import STRANDED
from karmada_sched.engine.effects import Checked, Revise
from karmada_sched.engine.outbox import Outbox
from karmada_sched.engine.review.answers import check_review, decide_again
from karmada_sched.engine.review.evidence import (
    are_pods_seen,
    can_be_checked,
    find_misfits,
    find_stranded,
    find_stuck_rollout,
    rolling_out,
    seconds_for_new_nodes,
)
from karmada_sched.engine.review.moves import Moves
from karmada_sched.engine.review.stranded_marks import (
    as_annotations,
    as_rescued,
    is_news,
    marks_by_now,
    new_mark,
    rests,
)
from karmada_sched.engine.state.changes import Changes
from karmada_sched.engine.state.record import Record, Stage
from karmada_sched.engine.state.state import State
from karmada_sched.errors import PluginError, counted
from karmada_sched.framework.profile import Run
from karmada_sched.model.answers import Later, Move, Stranded
from karmada_sched.pipeline.pipeline import Pipeline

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

    def follow(self, changes: Changes, now: float) -> None:
        """Take in whose pods have changed, and note who is due."""
        for record in changes.removed:
            self.due.pop(record, None)
            self._forget(record)
        for change in (each for each in changes.clusters if each.old and each.unsettles):
            self._restart_clocks(change.name, now)
        for record in (*changes.counted, *(each for each, _ in changes.writes_ended)):
            if record.turn.is_ours and self._patience:
                self._count_starts(record, now)
                self._plan(record, now)
        for record, event in changes.writes_ended:
            if isinstance(write := event.write, Revise) and STRANDED in write.annotations:
                if event.failure:
                    self._try_again_at(record, now + _SECONDS_BETWEEN_TRIES)
                else:
                    self.outcomes += (Checked(each) for each in write.outcomes)
        for record in self._may_be_helped(changes):
            self._try_again_at(record, self._awaiting_room.pop(record))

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
        self._state.alarms.cancel(record, self._try_again)

    def _may_be_helped(self, changes: Changes) -> list[Record]:
        """Those that await room, and whose rescue these changes may allow."""
        if not self._awaiting_room:
            return []
        has_more = changes.room_gained or any(each.kind == waits.QUOTA for each in changes.topics)
        if has_more or changes.clusters:
            return list(self._awaiting_room)
        edited = (
            record
            for record, old in changes.bindings.items()
            if old and old.generation != record.stored.generation
        )
        changed = dict.fromkeys((*changes.sized, *edited))
        return [each for each in changed if each in self._awaiting_room]

    def _restart_clocks(self, cluster: str, now: float) -> None:
        """A cluster that comes back gets the full time."""
        for binding in self._state.cache.bindings.on(cluster):
            record = self._state.records[binding.key]
            if stay := record.stays.get(cluster):
                stay.restart_clocks(now)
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
        stays = record.stays
        unsure = [since for each in stays.values() if (since := each.unsure_since) is not None]
        is_new = any(stays[name].has_new_template for name in rolling_out(self._state, record))
        if is_new or marks_by_now(record) != record.stored.stranded:
            self._look_at(record, max(now, record.rests_until))
        elif not unsure:
            self._state.alarms.cancel(record, self._make_due)
            self._forget(record)
        else:
            ends = (each + self._patience for each in unsure)
            is_known = record in self._unrescued
            if ends_ahead := [each for each in ends if each > now or not is_known]:
                self._look_at(record, max(min(ends_ahead), record.rests_until))

    def _look_at(self, record: Record, at: float) -> None:
        self._state.alarms.set(record, self._make_due, at)

    def _make_due(self, record: Record, now: float) -> None:
        self.due[record] = None

    def _try_again_at(self, record: Record, at: float) -> None:
        """It is an alarm of its own, so that a new count of its pods does not put it off."""
        self._state.alarms.set(record, self._try_again, at)

    def _try_again(self, record: Record, now: float) -> None:
        self._make_due(record, now)

    def _find(self, run: Run, record: Record, now: float) -> dict[str, Stranded]:
        state = self._state
        found = find_misfits(state, run, record)
        for name, stay in record.stays.items():
            is_late = stay.short_since is not None and now >= stay.short_since + self._patience
            if not is_late or name in found or not can_be_checked(state, record, name):
                continue
            if stranded := find_stranded(state, run, record, name, self._patience / 2):
                found[name] = stranded
        for name in rolling_out(state, record):
            record.stays[name].has_new_template = False
            if name not in found and (stuck := self._follow_rollout(run, record, name, now)):
                found[name] = stuck
        return {name: each for name, each in found.items() if not rests(record, name, now)}

    def _follow_rollout(self, run: Run, record: Record, name: str, now: float) -> Stranded | None:
        """Where no estimate speaks against a new template: its stuck pods, or the check's end."""
        state, stay = self._state, record.stays[name]
        if not are_pods_seen(record, stay):
            member, since = state.members.get(name), stay.rollout_since
            if (member and member.problem) or (since is not None and now < since + self._patience):
                return None
            if stuck := find_stuck_rollout(state, run, record, name, self._patience / 2):
                return stuck
        stay.rollout_since = None
        if stay.short_since is None:
            stay.progressed_at = now
        return None

    def _nodes_to_come(
        self, run: Run, record: Record, found: Mapping[str, Stranded], now: float
    ) -> dict[str, float]:
        """The clusters whose new nodes are still worth waiting for, and until when."""
        ends = {
            name: since + seconds
            for name, seconds in seconds_for_new_nodes(self._state, run, record, found).items()
            if (since := record.stays[name].unsure_since) is not None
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
        old, marks = record.stored.stranded, marks_by_now(record)
        news = {name: each for name, each in found.items() if is_news(record, name)}
        marks |= {name: new_mark(record, name, each, now) for name, each in news.items()}
        warning = "; ".join(
            f"{counted(each.pods, 'of its pods has', 'of its pods have')} not started on {name}: "
            f"{each.reason}"
            for name, each in news.items()
        )
        outcomes = ("stranded",) * len(news)
        if isinstance(answer, Move) and answer.clusters is not None:
            held, new = record.binding.held, answer.clusters
            left = [name for name in found if new.get(name, -1) < held[name]]
            rescued = marks | {
                name: as_rescued(marks[name], new.get(name, 0), now) for name in left
            }
            move = attrs.evolve(
                answer, annotations={**answer.annotations, **as_annotations(rescued)}
            )
            write = partial(
                Revise, warning=warning, outcomes=(*outcomes, *("rescued",) * len(left))
            )
            if left and self._moves.begin(record, move, now, revise=write):
                return
        if marks != old:
            if warning and isinstance(answer, Later):
                warning += f". It stays, since {answer.message}"
            if warning or len(marks) < len(old):
                record.note(now, warning or "its pods have started after all")
            self._outbox.add(
                Revise(
                    record.stored,
                    annotations=as_annotations(marks),
                    warning=warning,
                    outcomes=outcomes,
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
        if any(stay.unsure_since is not None for stay in record.stays.values()):
            times += (each for each in ends if each > now)
        for name, stay in record.stays.items():
            if (since := stay.unsure_since) is not None and name not in found:
                if (waited := now - since) < self._patience:
                    times.append(since + self._patience)
                elif record.counted is None:
                    times.append(now + waited)
        return min(times)
