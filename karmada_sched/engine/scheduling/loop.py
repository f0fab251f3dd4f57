"""`SchedulingLoop`: gives one binding its turn in each step.

Priority holds by one rule. No binding takes room before each waiting one of higher priority that
could use it has been tried on a state at least as new. The order of the queue is not enough for
that: room can appear between two turns, and an estimator may see it with no event at all. So the
higher priorities are looked at after a decision is made, and before it takes effect.

A lower priority waits briefly where it could slip ahead: while a higher one's template is being
read, while a new leader reads the templates of those that have room reserved, and just after a
workload has left a member where a higher one lacks room, since its pods end one by one.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection

import attrs

from karmada_sched.engine import waits
from karmada_sched.engine.effects import Decided
from karmada_sched.engine.options import EngineOptions
from karmada_sched.engine.outbox import Outbox
from karmada_sched.engine.preemption.evictions import Evictor, makes_way_on
from karmada_sched.engine.preemption.make_room import MakeRoomResult, RoomMaker
from karmada_sched.engine.preemption.protection import may_have_fixed_split
from karmada_sched.engine.preemption.shares import Shares
from karmada_sched.engine.scheduling.hopes import Hopes
from karmada_sched.engine.scheduling.intake import Intake
from karmada_sched.engine.scheduling.memories import Memories
from karmada_sched.engine.scheduling.observers import observe
from karmada_sched.engine.scheduling.order import Order
from karmada_sched.engine.scheduling.outcomes import Outcomes
from karmada_sched.engine.scheduling.precheck import RetryPrecheck
from karmada_sched.engine.scheduling.priority import (
    clusters_claimed,
    clusters_taken,
    earliest_twin,
    has_rival_on,
    want_the_same,
)
from karmada_sched.engine.scheduling.queue import Queue
from karmada_sched.engine.scheduling.relays import Relays
from karmada_sched.engine.scheduling.standstill import Standstill
from karmada_sched.engine.scheduling.waiting import Waiting
from karmada_sched.engine.state.changes import Changes
from karmada_sched.engine.state.record import Outcome, Record, Stage
from karmada_sched.engine.state.state import State
from karmada_sched.engine.state.template import Sizing
from karmada_sched.engine.state.template_reads import Urgency
from karmada_sched.engine.triggers import Trigger, moves_needlessly, why_schedule
from karmada_sched.engine.waits import Wait
from karmada_sched.errors import first_few
from karmada_sched.pipeline.decision import Decision, Reason, failed_decision, faulty_decision
from karmada_sched.pipeline.obstacle import Cause, Obstacle
from karmada_sched.pipeline.pipeline import Pipeline

_SECONDS_TO_STAND_BACK = 1.5


class SchedulingLoop:
    """Places the bindings that name one of the options' schedulers."""

    def __init__(
        self, pipeline: Pipeline, state: State, outbox: Outbox, options: EngineOptions
    ) -> None:
        self._pipeline, self._state, self._outbox = pipeline, state, outbox
        self.queue = queue = Queue(state.alarms)
        self.memories = Memories(pipeline, state, options.scheduler_names)
        self._order = Order(pipeline, state, self.memories, queue)
        self._precheck = RetryPrecheck(pipeline, state)
        self.intake = Intake(self._order, queue, options.scheduler_names)
        shares = Shares(state, options.scheduler_names)
        self._evictor = Evictor(state, outbox, shares)
        room = RoomMaker(pipeline, state, shares, self._evictor)
        hopes = Hopes(state, self._precheck, shares, options.timings)
        self._relays = Relays(queue, self._precheck, hopes)
        self.standstill = Standstill(pipeline, state, queue, hopes, shares)
        self._waiting = Waiting(queue, self._precheck, self._relays, room, options)
        self._outcomes = Outcomes(pipeline, state, outbox, queue, self.intake, self._waiting, room)
        self._decided: list[Decided] = []
        self._paused_until = -math.inf

    def step(self, changes: Changes, now: float) -> tuple[list[Decided], list[Record]]:
        """Give one binding its turn. Writes go into the outbox.

        Gives the decisions, and the bindings that have settled without a write.
        """
        # 1. Queue the bindings that are new or changed, and forget those that are gone.
        for record in self.intake.queue_changed(changes, now):
            self._outbox.cancel(record.key)
            self._outcomes.release_unwritten(record, now)
        # 2. Settle those whose write has ended, or have them try again.
        for record, event in changes.writes_ended:
            self._outcomes.end_write(record, event, now)
        # 3. Wake those whose wait may be over.
        self._waiting.wake(changes, now)
        for record in self.queue.subscribers(waits.OLD_PODS) if changes.room_gained else ():
            if not self._state.old_pods.still_on(record, now):
                self.queue.wake(record, waits.OLD_PODS, now)
        # 4. Evict the victims of the claims that are stored. The next turn is to see their room.
        is_evicting = self._evict(now)
        # 5. Take the next one, unless the writes are behind, a higher priority's resource is just
        #    being read, or the precheck shows it no hope.
        head = None if is_evicting or self._outbox.is_full else self._next_in_line(now)
        if head and self._waiting.is_worth_a_decision(head, now):
            # 6. Decide, let higher priorities go first, and then write, or claim room and wait.
            self._take_turn(head, now, is_head=True)
        if head:
            self._evict(now)  # it may be a claimant, which the next step may wake again
        done = self._decided, self._outcomes.settled
        self._decided, self._outcomes.settled = [], []
        return done

    def reconfigure(self, chains: Collection[str], now: float) -> None:
        """These chains have changed. Those that wait are tried again, and placements stand."""
        self._precheck.read_profiles()
        for record in self.queue.records.values():
            turn = record.turn
            is_reordered = "order" in chains and turn.stage is not Stage.SETTLED
            place = self._order.place_of(record.binding) if is_reordered else None
            if turn.wait and record.key in self._outbox:
                turn.reported = ""  # or the old plugins would be asked for that failure's words
            self.queue.reconsider(record, now, place)

    def next_due(self, now: float) -> float:
        """When there is more to do, unless an event or an alarm comes first."""
        if self.queue.has_head and not self._outbox.is_full:
            return max(now, self._paused_until)
        return self._waiting.next_sweep

    def _evict(self, now: float) -> bool:
        """Gives whether any victim goes. A claim that has become void is made anew."""
        victims, void = self._evictor.evict(now)
        for record in void:
            self.queue.wake(record, waits.DECIDE_AGAIN, now)
        return bool(victims)

    def _next_in_line(self, now: float) -> Record | None:
        reads, self._paused_until = self._state.templates.reads, -math.inf
        head = self.queue.head(now, self._order.choose, or_being_read=True)
        if head and head.turn.stage is Stage.READING:
            # It is its queue's turn. The others wait for that read as lower priorities would.
            self._state.sizing(head, Urgency(head.turn.rank, is_hurried=True), now)
            self._paused_until = reads.goes_first_until(head.turn.rank - 1, now)
            head = self.queue.head(now, self._order.choose, or_being_read=False)
        if head:
            until = reads.goes_first_until(head.turn.rank, now)
            self._paused_until = max(self._paused_until, until)
        return head if self._paused_until <= now else None

    def _take_turn(self, record: Record, now: float, *, is_head: bool = False) -> bool:
        """Gives whether the binding, or another in its stead, has taken room or is about to."""
        turn, clusters = record.turn, self._state.cache.clusters
        try:
            if not (trigger := why_schedule(record.stored, clusters, turn.occasion)):
                self._outcomes.leave_as_it_is(record)
                return False
            urgency = Urgency(turn.rank, turn.is_hurried, is_untried=not record.stored.failed)
            if (sizing := self._state.sizing(record, urgency, now)) is None:
                self.queue.move(record, Stage.READING)
                return False
            decision = self._decide(record, sizing, now)
            if moves_needlessly(record.stored, clusters, turn.occasion, decision):
                self._outcomes.leave_as_it_is(record)
                return False
            taken = clusters_taken(record, decision)
            if taken and not taken.isdisjoint(self._state.catch_up(now)):
                return True  # a pod has just ended there, and that room is its successor's
            if self._stands_back(record, taken, now):
                return True
            if taken and self._yields(record, taken, now, is_head=is_head):
                return True  # it is still in its line, and is decided again on what is left
            made = self._outcomes.ask_for_room(record, decision, now)
            if made and made.claim and not record.claim and self._yields_its_claim(record, now):
                return True
            self._conclude(record, decision, trigger, made, now)
            return bool(taken)
        except Exception:  # the driver reports it; this binding must not hold up its line
            self._outcomes.back_off(record, now)
            raise

    def _decide(self, record: Record, sizing: Sizing, now: float) -> Decision:
        if fault := record.stored.problem or sizing.fault:
            return faulty_decision(record.binding, fault)
        # By now the watch would show a placement whose write went unanswered, if it was stored.
        self._outcomes.release_unwritten(record, now, from_lower_ranks=False)
        decision = self._pipeline.decide(*self._state.question(record))
        if decision.scheduled and (wait := self._too_early(record, decision, sizing)):
            return wait
        if not sizing.warnings:
            return decision
        return attrs.evolve(decision, warnings=(*sizing.warnings, *decision.warnings))

    def _too_early(self, record: Record, decision: Decision, sizing: Sizing) -> Decision | None:
        """A failure in place of a decision that could make work run twice if it were stored now."""
        binding, now = record.binding, self._state.now
        is_split = len({*decision.clusters, *binding.held}) > 1
        alters_split = is_split and decision.clusters != binding.held
        if clusters_taken(record, decision) and (
            left := self._state.old_pods.still_on(record, now)
        ):
            message = f"its old pods on {first_few(left)} may still run, and must end first"
            cause = Cause.OLD_PODS
        elif (left_on := makes_way_on(self._state, record)) in clusters_taken(record, decision):
            message = f"its preemptor's pods must get their nodes on {left_on} first"
            cause = Cause.OLD_PODS
        elif sizing.is_provisional and alters_split and may_have_fixed_split(binding):
            message = "its Job cannot be read just now, and only that tells how it may be divided"
            cause = Cause.PLUGIN
        else:
            return None
        obstacle = Obstacle(cause, may_pass_unseen=True)
        return failed_decision(binding, Reason.WAITING, message, obstacle)

    def _yields(self, record: Record, taken: set[str], now: float, *, is_head: bool) -> bool:
        """Try those that could use the room. If none takes or claims any, the decision stands.

        A claim counts as a higher priority. Its nodes need not be the first to come free, and the
        member would spread these pods over them too, so that its victims had died in vain.

        Room also comes in the middle of a round of retries, since pods end one by one. So a retry
        yields to the equals before it too, who may have had their turn a moment too soon.
        """
        self._precheck.forget_estimates()
        claimants = self._relays.claimants(record, taken)
        is_retry = is_head and record.turn.stage is Stage.WOKEN and not record.claim
        equals = self._relays.equals_before(record, taken, self._order.choose) if is_retry else ()
        for rival in itertools.chain(self._relays.rivals(record, taken), claimants, equals):
            contested, wait = taken if want_the_same(record, rival) else (), rival.turn.wait
            if wait and self._precheck.may_succeed(rival, wait, contested):
                unclaimed = taken - clusters_claimed(rival)
                if self._take_turn(rival, now) or unclaimed & clusters_claimed(rival):
                    return True
        return False

    def _yields_its_claim(self, record: Record, now: float) -> bool:
        """Try the first of its kind that came earlier, since those that wait are seldom asked."""
        earlier = earliest_twin(record, self.queue.waiting(above=record.turn.rank - 1))
        return earlier is not None and (self._take_turn(earlier, now) or bool(earlier.claim))

    def _stands_back(self, record: Record, taken: set[str], now: float) -> bool:
        """Wait a moment, once, while pods are ending where a higher priority lacks room.

        Even those that end at once are seen to go one by one, and it may need all their room.
        """
        emptying = [name for name in taken if self._state.emptying.goes_on(name, now)]
        rivals = self.queue.waiting(above=record.turn.rank)
        if record.turn.has_stood_back or not emptying or not has_rival_on(record, emptying, rivals):
            return False
        record.turn.has_stood_back = True
        record.note(now, "stands back for a higher priority")
        # No precheck may dismiss it, so that no lower priority passes it meanwhile.
        until = now + _SECONDS_TO_STAND_BACK
        self.queue.park(record, Wait(Obstacle(Cause.PRIORITY), until, woken_by={waits.PASSED_OVER}))
        return True

    def _conclude(
        self,
        record: Record,
        decision: Decision,
        trigger: Trigger,
        made: MakeRoomResult | None,
        now: float,
    ) -> None:
        turn = record.turn
        record.outcome = Outcome(decision.reason, decision.message, decision.targets)
        record.note(now, record.outcome)
        self._outcomes.release_unwritten(record, now)
        self.queue.note_decision(record, now, failed=not decision.scheduled)
        turn.has_stood_back, place = False, None
        if decision.scheduled:
            place = self._outcomes.place(record, decision, now)
        else:
            turn.failed_placements = 0
            decision = self._outcomes.fail(record, decision, now, made)
        observe(self._pipeline, self._state, decision)
        self._decided.append(Decided(decision, trigger, place, max(now - turn.queued_at, 0)))
        if not turn.is_ours:
            self.queue.remove(record)
