"""`WantedRoom`: works out all the holds that one binding should have now."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import attrs

from karmada_sched.engine.options import EngineOptions
from karmada_sched.engine.state.awaited_pods import await_added_pods, holds_for_pods
from karmada_sched.engine.state.claims import claim_in_force, holds_for_claim, still_unwritten
from karmada_sched.engine.state.gaps import Gaps
from karmada_sched.engine.state.hold import Hold, Purpose
from karmada_sched.engine.state.presence import Presence
from karmada_sched.engine.state.record import Record
from karmada_sched.engine.state.running import RunningPods
from karmada_sched.engine.stored import StoredBinding
from karmada_sched.member.interface import Member
from karmada_sched.model.binding import Binding, Target
from karmada_sched.model.reservation import Slot
from karmada_sched.pipeline.world import ReservationEdit

_FOR_PODS = (Purpose.PLACEMENT, Purpose.GROWTH, Purpose.GAP, Purpose.UNSHOWN)


def has_grown(record: Record, binding: Binding) -> bool:
    """Whether a version of a record's binding is a set with more pods than it was given."""
    return bool(record.sized.workload.components) and any(
        record.sized.missing_on(record.sized_share(each)) for each in binding.targets
    )


class WantedRoom:
    """Keeps each record's `awaited`, `stays` and `claim`, from which its holds follow.

    :param reserves: Whether room is held for pods at all. Claims hold it in any case.
    """

    def __init__(
        self,
        records: Mapping[str, Record],
        members: Mapping[str, Member],
        running: RunningPods,
        options: EngineOptions,
        *,
        reserves: bool,
    ) -> None:
        self._records, self._running = records, running
        self._seconds = options.reservation_seconds if reserves else None
        lag, go_missing = options.timings.summary_lag, options.timings.pods_go_missing
        self._follows_pods = go_missing or bool(options.scheduler_names and options.stranded_after)
        self.presence = Presence(members, running, (self._seconds or 0) if go_missing else 0)
        self.gaps = Gaps(members, lag if reserves else 0)

    def follow(self, record: Record, old: StoredBinding | None, now: float) -> None:
        """Take in a binding's new version."""
        await_added_pods(record, old, self._seconds or 0, now)
        if self._follows_pods:
            self.presence.follow(record, old, now)

    def holds_of(self, record: Record, now: float) -> list[Hold]:
        """Count its pods afresh. The record still has its old holds."""
        if record.awaited:
            record.awaited = {k: each for k, each in record.awaited.items() if now < each.until}
        holds = list(self._holds_for_pods(record, record.binding))
        if record.stays:
            is_new = not record.holds and any(s.present is None for s in record.stays.values())
            self.presence.look(record, now)
            holds += self.gaps.holds_for(record, holds, now, is_first_look=is_new)
        if record.awaited and (record.binding.interpreted or record.sized.demand):
            # For good, since pods that crash keep their nodes.
            still = {each.cluster for each in holds if each.purpose is Purpose.PLACEMENT}
            record.awaited = {k: each for k, each in record.awaited.items() if k in still}
        record.claim = claim = claim_in_force(record, now)
        if claim:
            holds += holds_for_claim(record, claim, self._records)
        return [*holds, *still_unwritten(record)]

    def edits_for(self, record: Record, instead: Binding) -> list[ReservationEdit]:
        """How its reservations would change if it had another placement."""
        return [
            *((h.slot, h.cluster, None) for h in record.holds if h.purpose in _FOR_PODS),
            *((h.slot, h.cluster, h.pods) for h in self._holds_for_pods(record, instead)),
        ]

    def without_growth(
        self, record: Record, binding: Binding
    ) -> tuple[Binding, list[ReservationEdit]]:
        """For a decision on a grown set, whose added pods must not stand in their own way.

        Those that a member has started without a placement are in its figures, and need no room.
        """
        targets = tuple(
            Target(each.name, binding.replicas) if self._running.all_run(record, each) else each
            for each in binding.targets
        )
        slot = Slot(record.key, Purpose.GROWTH)
        return attrs.evolve(binding, targets=targets), [(slot, t.name, None) for t in targets]

    def _holds_for_pods(self, record: Record, binding: Binding) -> Iterable[Hold]:
        is_on = self._seconds is not None
        return holds_for_pods(record, binding.targets, self._running) if is_on else ()
