"""The holds of a claim, and those of a placement whose write has failed."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence

import attrs

from karmada_sched.engine.annotations import StoredClaim, Victim, checksum, from_stored
from karmada_sched.engine.state.awaited_pods import room_added
from karmada_sched.engine.state.finishes import has_finished_on
from karmada_sched.engine.state.hold import Hold, Precedence, Purpose
from karmada_sched.engine.state.record import Record
from karmada_sched.model.binding import Binding, Target, clusters_gaining

_ASKED = ("replicas", "replicaRequirements", "components", "placement", "schedulePriority")
_SECONDS_TO_RENEW = 30.0
"""For how long a claim outlasts its expiry, so that there is no gap before its renewal."""


def basis_of(binding: Binding) -> int:
    """A checksum of all that a claim is made for. It holds only while that stays the same."""
    spec = binding.manifest["spec"]
    return checksum([spec.get(name) for name in _ASKED])


def claim_in_force(record: Record, now: float) -> StoredClaim | None:
    """A binding's stored or assumed claim, unless it has expired or is wanted no more."""
    stored, binding = record.stored, record.binding
    claim = record.assumed_claim.claim if record.assumed_claim else stored.claim
    if claim is None or now >= _end_of(claim) or stored.deleting or binding.suspended:
        return None
    if any(map(binding.is_paused_on, clusters_gaining(binding, from_stored(claim.clusters)))):
        return None
    return claim if claim.basis == basis_of(binding) else None


def holds_for_claim(
    record: Record, claim: StoredClaim, records: Mapping[str, Record]
) -> Iterator[Hold]:
    """A claim holds against equal and lower priorities. `records` has those of its victims."""
    against = Precedence(-record.binding.priority, claim.since.timestamp(), record.key)
    start_by = _start_by(claim, records)
    for hold in _holds_for(record, Purpose.CLAIM, from_stored(claim.clusters), against):
        leaving = tuple(
            records[victim.binding].departure(
                from_stored([victim.share])[0], victim.staying, wanted=victim.wanted
            )
            for victim in (*claim.victims, *claim.behind)
            if victim.share.name == hold.cluster and victim.binding in records
        )
        pods = hold.pods and attrs.evolve(
            hold.pods, is_claim=True, once_gone=leaving, may_move=claim.may_move
        )
        yield attrs.evolve(
            hold,
            pods=pods,
            until=_end_of(claim),
            unneeded_until=start_by,
            evicts=bool(claim.victims),
        )


def is_in_the_way(awaited: Victim, records: Mapping[str, Record]) -> bool:
    """Whether a share that a claim waits for has yet to end."""
    record, cluster = records.get(awaited.binding), awaited.share.name
    if not record or record.stored.uid != awaited.uid or cluster not in record.binding.held:
        return False
    workload = record.binding.interpreted or record.binding.workload
    return not workload.is_suspended and not has_finished_on(record, cluster)


def holds_for_unwritten(
    record: Record, targets: Sequence[Target], *, may_be_stored: bool
) -> Iterator[Hold]:
    """Such a placement holds against lower ranks, or against all if it may have been stored."""
    against = Precedence(-math.inf if may_be_stored else -record.turn.rank, key=record.key)
    return _holds_for(record, Purpose.UNWRITTEN, targets, against)


def still_unwritten(record: Record) -> Iterator[Hold]:
    """Those that it has. The watch may have shown by now that they were stored after all."""
    for hold in record.holds:
        if hold.purpose is Purpose.UNWRITTEN and hold.share:
            stored = next((t for t in record.binding.targets if t.name == hold.cluster), None)
            yield attrs.evolve(hold, pods=room_added(record, stored, hold.share))


def _holds_for(
    record: Record, purpose: Purpose, targets: Sequence[Target], against: Precedence
) -> Iterator[Hold]:
    before = {each.name: each for each in record.binding.targets}
    for share in targets:
        pods = room_added(record, before.get(share.name), share)
        yield Hold(record.key, share.name, purpose, pods, against=against, share=share)


def _start_by(claim: StoredClaim, records: Mapping[str, Record]) -> float:
    """When deadlines will have ended all that is still in a claim's way, if they will."""
    left = (each for each in claim.behind if is_in_the_way(each, records))
    last = max((records[each.binding].ends_by(each.share.name) for each in left), default=math.inf)
    return last if last < math.inf else -math.inf


def _end_of(claim: StoredClaim) -> float:
    return claim.expires.timestamp() + _SECONDS_TO_RENEW
