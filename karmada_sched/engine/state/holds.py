"""`Holds`: all promised room, indexed for decisions.

Room that is held against everybody is part of the world that all decisions share. A claim, or a
placement that could not be written, holds only against some bindings. It is laid over that world
for each binding that it holds against.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence

import attrs

from karmada_sched.engine.state.hold import Hold, Precedence, Purpose
from karmada_sched.engine.state.record import Record
from karmada_sched.member.holds.index import ReservationIndex
from karmada_sched.model.binding import Target
from karmada_sched.model.reservation import Reservation
from karmada_sched.pipeline.world import World


class Holds:
    """Keeps each record's `holds`, and the indexes over them."""

    def __init__(self) -> None:
        self.shared = ReservationIndex()
        """The room that is held against everybody."""
        self.selective: dict[str, Record] = {}
        """The records that hold room against only some, by key."""
        self.given = 0
        """How many of the shared reservations are the driver's, and no record's."""

    def give(self, cluster: str, reserved: Reservation) -> None:
        """Hold room for good that the driver has promised."""
        self.shared.put(self.given, cluster, reserved)
        self.given += 1

    def replace(
        self, record: Record, purposes: Collection[Purpose], new: Sequence[Hold]
    ) -> list[Hold]:
        """Replace a record's holds for `purposes`. Gives the old ones that have shrunk."""
        old = [each for each in record.holds if each.purpose in purposes]
        if not old and not new:
            return []
        record.holds = (*(each for each in record.holds if each.purpose not in purposes), *new)
        after = {(each.cluster, each.purpose): each for each in new}
        for each in old:
            if each.against is None and (each.cluster, each.purpose) not in after:
                self.shared.put(each.slot, each.cluster, None)
        for each in new:
            if each.against is None:
                self.shared.put(each.slot, each.cluster, each.pods)
        if any(each.against for each in record.holds):
            self.selective[record.key] = record
        else:
            self.selective.pop(record.key, None)
        return [each for each in old if _is_less(after.get((each.cluster, each.purpose)), each)]

    def against(self, record: Record, starting: float) -> list[Hold]:
        """The selective holds that count against a binding that starts then, strongest first."""
        if not self.selective:
            return []
        claimed = {e.cluster: e.against for e in record.holds if e.purpose is Purpose.CLAIM}
        newcomer = Precedence(-record.binding.priority)
        own = {
            Purpose.CLAIM: next(iter(claimed.values()), None) or newcomer,
            Purpose.UNWRITTEN: Precedence(-record.turn.rank),
        }

        def precedence_at(hold: Hold) -> Precedence:
            """The age of a claim elsewhere gives no right to what another's victims leave."""
            return newcomer if hold.evicts and hold.cluster not in claimed else own[hold.purpose]

        others = (each for each in self.selective.values() if each is not record)
        ends_by = starting + record.deadline_seconds
        holding = [
            (hold.against, hold)
            for other in others
            for hold in other.holds
            if hold.against and hold.against < precedence_at(hold) and ends_by > hold.unneeded_until
        ]
        return [hold for _, hold in sorted(holding, key=lambda each: each[0])]

    def laid_over(self, world: World, holds: Sequence[Hold]) -> World:
        """A world in which these selective holds count as placements."""
        shares: dict[tuple[str, Purpose], list[Target]] = {}
        for each in holds:
            if each.share:
                shares.setdefault((each.owner, each.purpose), []).append(each.share)
        placed = [
            attrs.evolve(self.selective[key].binding, targets=tuple(targets))
            for (key, _), targets in shares.items()
        ]
        return world.with_placement(placed, [(h.slot, h.cluster, h.pods) for h in holds if h.pods])


def _is_less(new: Hold | None, old: Hold) -> bool:
    """Whether some room or quota may have come free."""
    if new is None or new.against != old.against or new.unneeded_until > old.unneeded_until:
        return True
    if new.pods is None or old.pods is None:
        return old.pods is not None
    if new.pods.once_gone != old.pods.once_gone:  # a claim may have moved to other nodes
        return True
    return new.pods.count < old.pods.count or new.pods.demand != old.pods.demand
