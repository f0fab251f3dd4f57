"""`Waiting`: parks the bindings that have failed, and wakes them when trying again may help."""

from __future__ import annotations

import math
from collections.abc import Sequence

from karmada_sched.engine import waits
from karmada_sched.engine.options import EngineOptions, Timings
from karmada_sched.engine.preemption.make_room import MakeRoomResult, RoomMaker
from karmada_sched.engine.scheduling.precheck import RetryPrecheck
from karmada_sched.engine.scheduling.queue import Queue
from karmada_sched.engine.scheduling.relays import Relays
from karmada_sched.engine.state.changes import Changes
from karmada_sched.engine.state.hold import Hold
from karmada_sched.engine.state.record import Record, Stage
from karmada_sched.engine.waits import Topic, Wait
from karmada_sched.errors import StuckCallError
from karmada_sched.pipeline.bindings import peer_groups
from karmada_sched.pipeline.obstacle import Obstacle

_SHORTEST_WAIT = 1.0
_LONGEST_FIRST_PAUSE, _LONGEST_PAUSE, _PAIRS_A_SECOND = 1, 20, 2000


class Waiting:
    """The scheduling loop's part between a failed decision and the next one."""

    def __init__(
        self,
        queue: Queue,
        precheck: RetryPrecheck,
        relays: Relays,
        room: RoomMaker,
        options: EngineOptions,
    ) -> None:
        self._queue, self._precheck, self._relays, self._room = queue, precheck, relays, room
        self._timings = options.timings
        self._swept_gains, self._rest_until = 0, -math.inf

    def park(
        self, record: Record, obstacle: Obstacle, now: float, made: MakeRoomResult | None = None
    ) -> None:
        """Let a binding wait for its obstacle to pass. `made` is what the room plugins offer."""
        turn, kind = record.turn, (obstacle.cause, obstacle.may_pass_unseen, type(obstacle.fault))
        if kind != turn.failure_kind:
            turn.failure_kind, turn.failures = kind, 0
        until = now + _seconds_to_wait(self._timings, obstacle, turn.failures)
        turn.failures += 1
        has_backoff = self._timings.longest_backoff < math.inf
        wait = Wait(obstacle, until, looked_at=self._precheck.gains, has_backoff=has_backoff)
        if made:
            wait.until, wait.behind_claims = min(until, made.ask_at), made.behind_claims
            wait.no_claim = made.no_claim
            if made.may_improve:
                wait.retry_preemption_from = now + min(self._preemption_pause, _LONGEST_FIRST_PAUSE)
        self._queue.park(record, wait)

    def shorten(self, record: Record, now: float) -> None:
        """Have a waiting binding decided again soon, whatever happens."""
        if record.turn.stage is Stage.WOKEN:
            self._queue.wake(record, waits.DECIDE_AGAIN, now)  # or the precheck might dismiss it
        elif wait := record.turn.wait:
            soon = _seconds_to_wait(Timings(), Obstacle.of_fault(None), record.turn.failures - 1)
            wait.until = min(wait.until, now + soon)
            self._queue.park(record, wait)

    def wake(self, changes: Changes, now: float) -> None:
        """Wake the bindings that these changes might help."""
        self._precheck.note_gain(changes.room_gained)
        self._relays.go_on(now)
        self._queue.publish(changes.topics, now)
        has_more = changes.room_gained or any(each.kind == waits.QUOTA for each in changes.topics)
        if has_more or changes.clusters:
            self._queue.publish((waits.ANY_CHANGE, waits.ANY_QUOTA), now)
        has_read = bool(changes.sized and self._timings.reads_retry_preemption)
        if has_more or has_read:
            # What is too little by itself may be enough together with the room of victims.
            self._relays.offer_preemption(now, anywhere=has_read)
        if self.next_sweep <= now:
            self._sweep(now)

    def wake_for_released(self, owner: Record, holds: Sequence[Hold], now: float) -> None:
        """Wake at once those whom a binding's holds may have kept waiting."""
        if holds:
            self._precheck.note_gain([each.cluster for each in holds])
            groups = (Topic(waits.GROUP, each) for each in peer_groups(owner.binding))
            self._queue.publish([Topic(waits.QUOTA, owner.binding.namespace), *groups], now)

    @property
    def next_sweep(self) -> float:
        """When the waiting bindings are next held against the room that was gained."""
        return self._rest_until if self._precheck.gains > self._swept_gains else math.inf

    def is_worth_a_decision(self, record: Record, now: float) -> bool:
        """For the head of the line. One that was woken in vain is parked again."""
        wait = record.turn.wait
        if (
            wait is None
            or waits.DECIDE_AGAIN in wait.woken_by
            or self._precheck.may_succeed(record, wait)
        ):
            return True
        is_offered = not wait.woken_by.isdisjoint((waits.RETRY_PREEMPTION, waits.CLAIM_ENDED))
        if is_offered and self._ask_for_room_again(record, wait, now):
            return True
        wait.woken_by.clear()
        self._queue.park(record, wait)
        return False

    def _ask_for_room_again(self, record: Record, wait: Wait, now: float) -> bool:
        """Ask only the plugins that make room. Gives whether a decision is to confirm a claim."""
        asks_all = waits.RETRY_PREEMPTION in wait.woken_by
        made = self._room.ask(record, wait.obstacle, now, () if asks_all else wait.behind_claims)
        wait.until, wait.behind_claims = min(wait.until, made.ask_at), made.behind_claims
        wait.no_claim = {**wait.no_claim, **made.no_claim}
        if asks_all:
            wait.retry_preemption_from = now + self._preemption_pause
        return made.claim != record.claim

    @property
    def _preemption_pause(self) -> float:
        """Seconds before the plugins that make room are asked about the same binding again.

        Asking about all that wait costs a look at each pair of one of them and a possible victim.
        """
        queue = self._queue
        return min(queue.waiting_count * len(queue.records) // _PAIRS_A_SECOND, _LONGEST_PAUSE)

    def _sweep(self, now: float) -> None:
        parked = sum(n for (stage, _), n in self._queue.sizes.items() if stage is Stage.WAITING)
        self._swept_gains = self._precheck.gains
        self._rest_until = now + parked // 100 * self._timings.rest_for_a_hundred_waiting
        self._relays.offer_room(now)


def _seconds_to_wait(timings: Timings, obstacle: Obstacle, failures: int) -> float:
    doublings = min(failures, 8)
    if obstacle.retry_in is not None:
        return max(obstacle.retry_in, _SHORTEST_WAIT)
    if isinstance(obstacle.fault, StuckCallError):
        # Each try holds up all other bindings, and may leave one more thread behind.
        return timings.first_backoff_if_stuck * math.pow(4, min(doublings, 4))
    if obstacle.follows_clock and timings.longest_backoff == math.inf:
        return Timings().longest_wait
    if obstacle.may_pass_unseen:
        return min(timings.first_backoff * math.pow(2, doublings), timings.longest_backoff)
    return timings.longest_wait
