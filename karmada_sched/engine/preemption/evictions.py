"""`Evictor`: evicts the victims of the claims that are stored. `make_room` has the whole story."""

from __future__ import annotations

from karmada_sched.engine.annotations import Preempted, StoredClaim
from karmada_sched.engine.effects import Preempt
from karmada_sched.engine.outbox import Outbox
from karmada_sched.engine.preemption.protection import is_in_sight
from karmada_sched.engine.preemption.shares import Shares
from karmada_sched.engine.state.hold import Purpose
from karmada_sched.engine.state.record import Record, Stage
from karmada_sched.engine.state.state import State
from karmada_sched.engine.state.unfilled import unfilled_holds_of
from karmada_sched.pipeline.share import Share


class Evictor:
    """It keeps nothing itself: the claim names the victims, and each is marked once evicted."""

    def __init__(self, state: State, outbox: Outbox, shares: Shares) -> None:
        self._state, self._outbox, self._shares = state, outbox, shares

    def evict(self, now: float) -> tuple[list[Record], list[Record]]:
        """Gives the victims whose writes it has queued, and the claimants whose claims are void."""
        victims, void = [], []
        for claimant, claim in self._state.claimants():
            # A claimant that was woken, or that a new leader has not tried, may need no victim.
            if claim != claimant.stored.claim or claimant.turn.stage is not Stage.WAITING:
                continue
            left = self._still_to_evict(claimant, claim)
            if any(self._must_wait(victim, share, now) for victim, share in left):
                continue
            if left and self._awaits_a_status(claimant, claim):
                continue
            if not all(self._may_go(claim, share) for _, share in left):
                void.append(claimant)
                continue
            for victim, share in left:
                mark = Preempted(
                    claimant.key,
                    claim.expires,
                    share.cluster,
                    victim.stored.generation,
                    share.staying,
                )
                victim.note(now, f"preempted from {share.cluster} by {claimant.key}")
                self._outbox.add(Preempt(victim.stored, mark))
                victims.append(victim)
        return victims, void

    def can_evict_all(self, claimant: Record, claim: StoredClaim, now: float) -> bool:
        """Whether the victims that are left may still go, as far as can be told yet."""
        left = self._still_to_evict(claimant, claim)
        return all(
            self._must_wait(each, share, now) or self._may_go(claim, share) for each, share in left
        )

    def _still_to_evict(self, claimant: Record, claim: StoredClaim) -> list[tuple[Record, Share]]:
        left = []
        for victim in claim.victims:
            if record := self._shares.record_of(victim):
                mark = record.stored.preempted
                is_done = mark and (mark.by, mark.claim) == (claimant.key, claim.expires)
                if not is_done and (share := self._shares.left_of(victim)):
                    left.append((record, share))
        return left

    def _must_wait(self, victim: Record, share: Share, now: float) -> bool:
        """Whether a victim is busy, or another claim has yet to take the replicas that go first."""
        return self._is_busy(victim, now) or any(
            record is victim and first.cluster == share.cluster and first.staying > share.staying
            for claimant, claim in self._state.claimants()
            if any(each.staying and each.binding == victim.key for each in claim.victims)
            for record, first in self._still_to_evict(claimant, claim)
        )

    def _is_busy(self, victim: Record, now: float) -> bool:
        """Whether a victim is being read or written, or rests after a write that has failed."""
        is_unread = self._state.templates.is_pending(victim)
        return is_unread or victim.key in self._outbox or now < victim.rests_until

    def _awaits_a_status(self, claimant: Record, claim: StoredClaim) -> bool:
        """Whether a job may have just finished. A victim would rerun, and another's room may do.

        Others that end after the claim do not count, since in a large fleet some always do.
        """
        victims = {each.binding for each in claim.victims}
        for each in self._state.endings():
            if each.key in victims or each.at <= claimant.turn.claimed_at:
                self._state.alarms.set(claimant, _take_a_step, each.status_due)
                return True
        return False

    def _may_go(self, claim: StoredClaim, share: Share) -> bool:
        """Whether what held when a victim was chosen still does."""
        has_changed = any(
            each.priority < share.binding.priority
            or (share.can_shrink and each.share.replicas < share.target.replicas)
            for each in claim.victims
            if each.binding == share.binding.key
        )
        return is_in_sight(self._state, share.cluster) and not has_changed and share.can_be_evicted


def _take_a_step(_claimant: Record, _now: float) -> None:
    """An alarm that needs no work of its own, since each step looks at all the claims."""


def makes_way_on(state: State, victim: Record) -> str | None:
    """The cluster that a victim may not return to yet, since its preemptor has no nodes there.

    Its own pods could come first, and the member would give them the room that they have left.
    """
    mark = victim.stored.preempted
    if not mark or victim.stored.observed_generation > mark.generation:
        return None
    if (preemptor := state.records.get(mark.by)) is None:
        return None
    # A later claim without victims may last for hours.
    is_claiming = preemptor.claim and preemptor.claim.victims
    purposes = {Purpose.CLAIM} if is_claiming else set()
    stay = preemptor.stays.get(mark.cluster)
    if not (stay and stay.has_had_all_its_nodes):  # a Job's hold outlasts its pods
        purposes.add(Purpose.PLACEMENT)
    holds = (each for each in unfilled_holds_of(state, preemptor) if each.purpose in purposes)
    is_coming = any(each.cluster == mark.cluster for each in holds)
    return mark.cluster if is_coming and mark.cluster in state.members else None
