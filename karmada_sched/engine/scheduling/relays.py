"""`Relays`: wakes each cohort one member at a time, for as long as it has hope."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Set

from karmada_sched.engine import waits
from karmada_sched.engine.scheduling.cohorts import Cohort, Relay
from karmada_sched.engine.scheduling.hopes import Hopes
from karmada_sched.engine.scheduling.precheck import RetryPrecheck
from karmada_sched.engine.scheduling.priority import clusters_claimed
from karmada_sched.engine.scheduling.queue import Choose, Queue, first_among_equals
from karmada_sched.engine.state.record import Record


class Relays:
    """The queue hands a relay back when the member that it has woken has had its turn."""

    def __init__(self, queue: Queue, precheck: RetryPrecheck, hopes: Hopes) -> None:
        self._queue, self._precheck, self._hopes = queue, precheck, hopes

    def offer_room(self, now: float) -> None:
        """Wake those whom the room that was gained may help."""
        queue = self._queue
        for cohort in queue.cohorts:
            if not self._are_all_asked(cohort):
                self._pass_on(Relay(cohort, waits.ROOM, queue.wave), now)
                continue
            for record in (each for each in cohort.members if each not in cohort.woken):
                if (wait := record.turn.wait) and self._precheck.bounds_allow(record, wait):
                    queue.wake(record, waits.ROOM, now)

    def offer_preemption(self, now: float, *, anywhere: bool) -> None:
        """Have the plugins that make room asked again.

        That is in one wave with the offer of the room itself. So the queue's order alone tells
        who gets it, and not whom a precheck has spared a turn.

        :param anywhere: Evictions may now free more, even where no room has been gained.
        """
        queue = self._queue
        for cohort in queue.cohorts if queue.has_subscribers(waits.RETRY_PREEMPTION) else ():
            if self._are_all_asked(cohort):
                for record in cohort.members:
                    if self._may_be_asked(record, now):
                        queue.wake(record, waits.RETRY_PREEMPTION, now)
                continue
            for lack in cohort.lacks_after_evictions if anywhere else ():
                lack.doubt_all()
            self._pass_on(Relay(cohort, waits.RETRY_PREEMPTION, queue.wave), now)

    def go_on(self, now: float) -> None:
        """Have each relay that is due wake its next member."""
        if self._hopes.has_more_victims:
            self._hopes.has_more_victims = False
            self._offer_more_victims()
        while self._queue.relays_due:
            self._pass_on(self._queue.relays_due.popleft(), now)

    def rivals(self, taker: Record, contested: Collection[str]) -> list[Record]:
        """Those above its rank that may succeed, or are woken in any case; the highest first.

        Those that stand back count if it has done so too. Any other taker wants other room.
        """
        found: list[Record] = []
        for cohort in (each for each in self._queue.cohorts if each.rank > taker.turn.rank):
            is_passed = cohort.stands_back and taker.turn.has_stood_back
            has_hope = is_passed or self._hopes.of_room(cohort, contested)
            found += cohort.members if has_hope else cohort.woken
        return sorted(found, key=lambda each: (-each.turn.rank, each.turn.arrival))

    def claimants(self, taker: Record, contested: Set[str]) -> list[Record]:
        """Those of its rank with a stronger claim on one of these clusters; the oldest first."""
        rank, own = taker.turn.rank, _strength_of_claim(taker)
        cohorts = (each for each in self._queue.cohorts if each.has_claims and each.rank == rank)
        members = (record for cohort in cohorts for record in cohort.members)
        stronger = (each for each in members if _strength_of_claim(each) > own)
        found = (e for e in stronger if not contested.isdisjoint(clusters_claimed(e)))
        return sorted(found, key=lambda each: each.turn.arrival)

    def equals_before(
        self, taker: Record, contested: Collection[str], choose: Choose
    ) -> Iterator[Record]:
        """Those of its rank that may succeed, and that the queue would serve before it."""
        queue = self._queue
        if not queue.is_short:  # a look at all for each that starts would take quadratic time
            return
        cohorts = (each for each in queue.cohorts if each.rank == taker.turn.rank)
        hopeful = (each for each in cohorts if self._hopes.of_room(each, contested))
        left = {taker, *(record for each in hopeful for record in each.members)}
        while (first := first_among_equals(left, choose)) is not taker:
            left.remove(first)
            yield first

    def _are_all_asked(self, cohort: Cohort) -> bool:
        """Whether any gain may give each member a claim. A relay would then save nothing."""
        may_claim = self._queue.has_subscribers(waits.RETRY_PREEMPTION)
        return may_claim and not self._hopes.knows_victims_of(cohort)

    def _offer_more_victims(self) -> None:
        """Had the plugins been asked, they would have named this time for a new decision."""
        queue = self._queue
        for cohort in filter(self._hopes.knows_victims_of, queue.cohorts):
            for lack in cohort.lacks_after_evictions:
                lack.doubt_all()
            queue.relays_due.append(Relay(cohort, waits.DECIDE_AGAIN, queue.wave))

    def _pass_on(self, relay: Relay, now: float) -> None:
        if relay.topic == waits.ROOM:
            record = self._next_for_room(relay)
        else:
            record = self._next_for_claim(relay, now)
        if record:
            self._queue.wake_in_relay(record, relay, now)

    def _next_for_room(self, relay: Relay) -> Record | None:
        if self._hopes.of_room(relay.cohort):
            for record in relay.cohort.after(relay.reached):
                if (wait := record.turn.wait) and self._precheck.bounds_allow(record, wait):
                    return record
        return None

    def _next_for_claim(self, relay: Relay, now: float) -> Record | None:
        if self._hopes.of_claim(relay.cohort):
            for record in relay.cohort.after(relay.reached):
                if relay.topic == waits.DECIDE_AGAIN or self._may_be_asked(record, now):
                    return record
        return None

    def _may_be_asked(self, record: Record, now: float) -> bool:
        """One that was asked only lately is left to an alarm."""
        if (wait := record.turn.wait) and wait.retry_preemption_from <= now:
            return True
        self._queue.offer_preemption_later(record)
        return False


def _strength_of_claim(record: Record) -> tuple[bool, bool]:
    """One that has cost victims their work is stronger than one that only waits."""
    return bool(record.claim), bool(record.claim and record.claim.victims)
