"""`Outcomes`: writes what the scheduling loop has decided, and deals with how those writes end."""

from __future__ import annotations

import functools

import attrs

from karmada_sched.engine.annotations import CLAIM, StoredClaim, record_text
from karmada_sched.engine.effects import MarkObserved, Place, ReportFailure, Write
from karmada_sched.engine.events import Failure, WriteEnded
from karmada_sched.engine.outbox import Outbox
from karmada_sched.engine.preemption.make_room import MakeRoomResult, RoomMaker
from karmada_sched.engine.scheduling.explanation import (
    explain_failure,
    gist_of,
    is_explained_by,
    remarks_on,
)
from karmada_sched.engine.scheduling.intake import Intake
from karmada_sched.engine.scheduling.priority import clusters_taken
from karmada_sched.engine.scheduling.queue import Queue
from karmada_sched.engine.scheduling.waiting import Waiting
from karmada_sched.engine.state.hold import Purpose
from karmada_sched.engine.state.record import Record, Stage
from karmada_sched.engine.state.state import State
from karmada_sched.engine.triggers import Occasion, needs_placing
from karmada_sched.model.binding import Target
from karmada_sched.pipeline.decision import Decision, Reason, failed_decision, faulty_decision
from karmada_sched.pipeline.obstacle import Cause, Obstacle
from karmada_sched.pipeline.pipeline import Pipeline

_TRIES_THAT_KEEP_ROOM = 3


class Outcomes:
    """Each method moves a binding on to its next stage."""

    def __init__(
        self,
        pipeline: Pipeline,
        state: State,
        outbox: Outbox,
        queue: Queue,
        intake: Intake,
        waiting: Waiting,
        room: RoomMaker,
    ) -> None:
        self._pipeline, self._state, self._outbox, self._queue = pipeline, state, outbox, queue
        self._intake, self._waiting, self._room = intake, waiting, room
        self.settled: list[Record] = []
        """Those that have settled without a write. The loop empties it."""

    def leave_as_it_is(self, record: Record) -> None:
        """For a binding whose placement stands."""
        if record.stored.move:  # whatever it was queued for counts again once the move is over
            self._queue.move(record, Stage.SETTLED)
            return
        record.turn.occasion = Occasion.NONE
        if record.stored.is_current:
            self._settle(record)
        else:
            self._write(record, MarkObserved(record.stored))
            self._queue.move(record, Stage.WRITING)

    def place(self, record: Record, decision: Decision, now: float) -> Place | None:
        """For a decision that has succeeded. Gives its write, unless it is stored already."""
        is_news, record.turn.occasion = self._is_news(record, decision), Occasion.NONE
        if not is_news:
            record.turn.failures = 0
            self._settle(record)
            return None
        record.nodes_within = decision.nodes_within
        self._state.assume(record, decision.targets, now)
        place = Place(record.stored, decision, annotations=self._assume_claim(record, None, now))
        self._write(record, place)
        self._queue.move(record, Stage.WRITING)
        return place

    def ask_for_room(self, record: Record, decision: Decision, now: float) -> MakeRoomResult | None:
        """What the plugins that make room offer after a decision that has failed, if it has."""
        if decision.scheduled or not record.turn.is_ours:
            return None
        return self._room.ask(record, decision.obstacle, now)

    def fail(
        self, record: Record, decision: Decision, now: float, made: MakeRoomResult | None
    ) -> Decision:
        """For one that has failed: take the claim `made`, say why if that is news, and let it wait.

        Gives the decision with what the plugins that make room have to say.
        """
        turn, stored = record.turn, record.stored
        claim = made.claim if made else None
        if made and made.remarks:
            message = "; ".join([decision.message.removesuffix("."), *made.remarks])
            decision = attrs.evolve(decision, message=message)
        annotations = self._assume_claim(record, claim, now)
        if annotations or self._is_new_failure(record, decision):
            if decision.changes_placement and (stored.binding.targets or decision.targets):
                self._state.assume(record, decision.targets, now)
            clusters, remarks = len(self._state.cache.clusters), remarks_on(stored, claim)
            explain = functools.partial(
                explain_failure, self._pipeline, decision, clusters, remarks
            )
            write = ReportFailure(
                stored, decision, functools.cache(explain), annotations=annotations
            )
            self._write(record, write, urgent=bool(annotations) or record.assumed is not None)
        turn.reported, turn.occasion = gist_of(decision), Occasion.DECISION_DUE
        self._intake.incoming["ScheduleAttemptFailure"] += 1
        self._waiting.park(record, decision.obstacle, now, made)
        return decision

    def back_off(self, record: Record, now: float) -> None:
        """For a binding whose turn or write has broken."""
        self._intake.incoming["ScheduleAttemptFailure"] += 1
        self._waiting.park(record, Obstacle.of_fault(None), now)

    def end_write(self, record: Record, event: WriteEnded, now: float) -> None:
        """Settle a binding whose write has ended, or have it try again."""
        turn, write = record.turn, event.write
        if turn.write is not write:
            return  # it is not the loop's, or the binding has been decided again since
        turn.write = None
        if isinstance(write, ReportFailure):
            if event.failure:  # only a decision can tell whether the failure still holds
                turn.reported = ""
                self._waiting.shorten(record, now)
        elif event.failure is None:
            turn.failures, turn.failed_placements, turn.reported = 0, 0, None
            self._intake.requeue_if_changed(record, now)
        elif isinstance(write, Place):
            self._place_again(record, write, event, now)
        else:
            turn.occasion = max(turn.occasion, Occasion.CHANGE)
            self._try_again(record, event, now)
        if event.failure and turn.wait:
            turn.wait.follows_failed_write = True
            self._queue.resubscribe(record, turn.wait)

    def release_unwritten(
        self, record: Record, now: float, *, from_lower_ranks: bool = True
    ) -> None:
        """Give up the room of a placement that could not be written.

        :param from_lower_ranks: If false, it is still kept from those.
        """
        if holds := [each for each in record.holds if each.purpose is Purpose.UNWRITTEN]:
            kept: list[Target] = [] if from_lower_ranks else [h.share for h in holds if h.share]
            self._waiting.wake_for_released(record, self._state.hold_unwritten(record, kept), now)

    def _settle(self, record: Record) -> None:
        self._queue.move(record, Stage.SETTLED)
        self.settled.append(record)

    def _write(self, record: Record, write: Write, *, urgent: bool = True) -> None:
        record.turn.write = write
        self._outbox.add(write, urgent=urgent)

    def _assume_claim(
        self, record: Record, claim: StoredClaim | None, now: float
    ) -> dict[str, str | None]:
        """The annotations to write, so that a binding has this claim or none."""
        if claim == record.stored.claim == record.claim:
            return {}
        record.note(now, "claims room" if claim else "its claim ends")
        self._state.assume_claim(record, claim, now)
        record.turn.claimed_at = now
        return {CLAIM: record_text(claim)}

    def _is_news(self, record: Record, decision: Decision) -> bool:
        """Whether a successful decision is to be written."""
        stored, binding = record.stored, record.binding
        return (
            record.turn.occasion >= Occasion.RESCHEDULE
            or record.key in self._outbox
            or (stored.reason, stored.message) != (decision.reason, decision.message)
            or not stored.is_current
            or binding.fresh
            or stored.claim is not None
            or decision.affinity_name != binding.observed_affinity
            or needs_placing(binding, decision)
        )

    def _is_new_failure(self, record: Record, decision: Decision) -> bool:
        """Whether a failed decision is to be written."""
        stored, reported = record.stored, record.turn.reported
        if record.key not in self._outbox:
            if stored.reason != decision.reason or needs_placing(stored.binding, decision):
                return True
            if reported is None:
                return not is_explained_by(stored.message, decision)
        return gist_of(decision) != reported

    def _place_again(self, record: Record, place: Place, event: WriteEnded, now: float) -> None:
        turn, binding = record.turn, record.binding
        turn.occasion = Occasion.DECISION_DUE
        turn.failed_placements += 1
        may_be_stored = event.failure is Failure.UNANSWERED
        is_hiccup = (
            event.failure in (Failure.SERVER_ERROR, Failure.THROTTLED)
            and turn.failed_placements <= _TRIES_THAT_KEEP_ROOM
        )
        if (may_be_stored or is_hiccup) and clusters_taken(record, place.decision):
            self._state.hold_unwritten(record, place.decision.targets, may_be_stored=may_be_stored)
        is_refusal = event.failure in (Failure.OVER_QUOTA, Failure.DENIED, Failure.SERVER_ERROR)
        if not is_refusal or event.in_status or record.stored.generation != place.stored.generation:
            self._try_again(record, event, now)
        elif event.failure is Failure.OVER_QUOTA:
            obstacle = Obstacle(Cause.QUOTA, may_pass_unseen=True)
            refusal = failed_decision(binding, Reason.QUOTA_EXCEEDED, event.problem, obstacle)
            self.fail(record, refusal, now, self.ask_for_room(record, refusal, now))
        else:
            fault = faulty_decision(binding, event.problem)
            self.fail(record, fault, now, self.ask_for_room(record, fault, now))

    def _try_again(self, record: Record, event: WriteEnded, now: float) -> None:
        """At once if the binding has a newer spec, and otherwise after a while."""
        if record.stored.generation != event.write.stored.generation:
            self._intake.enqueue(record, Occasion.CHANGE, "BindingUpdate", now)
        else:
            self.back_off(record, now)
