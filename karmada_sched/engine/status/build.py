"""Makes the status report from the engine's state, which it does not change.

All bindings are counted, but only those that are listed are put into words. Of the configuration,
nothing but names goes in: plugins' arguments may be secrets.
"""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime

from karmada_sched.engine.annotations import StoredStranding, moment
from karmada_sched.engine.scheduling.explanation import split_explanation
from karmada_sched.engine.state.hold import Hold, Purpose
from karmada_sched.engine.state.record import Record
from karmada_sched.engine.state.state import State
from karmada_sched.engine.state.unfilled import unfilled_holds
from karmada_sched.engine.status.members import member_rooms
from karmada_sched.engine.status.report import (
    HeldRoom,
    NamespaceTotals,
    Starts,
    StatusReport,
    Stranding,
    Tenant,
    Waiter,
)
from karmada_sched.engine.status.sizes import in_report_units, size_of
from karmada_sched.engine.stored import StoredBinding
from karmada_sched.engine.tenants import TenantUse
from karmada_sched.member.interface import Member
from karmada_sched.model.fields import Fields
from karmada_sched.pipeline.decision import Reason
from karmada_sched.pipeline.obstacle import Cause

QUEUED, NEW_NODES = "queued", "newNodes"
"""The cause of a binding that is yet to be decided on, and a purpose of reserved room."""
MOST_LISTED = 200
_FIRST_OF_EACH_NAMESPACE = 5
_LONGEST_TEXT, _MOST_NAMED = 400, 5
_Held = tuple[Record, Hold]


def build_report(
    state: State,
    in_order: Sequence[Record],
    tenants: Mapping[str, TenantUse],
    checks: Mapping[str, int],
    state_of: Callable[[Member], str],
) -> StatusReport:
    """`checks` counts the outcomes of `Checked`, and `state_of` gives a member's in a word."""
    waiting = [each for each in in_order if _lacks_a_placement(each)]
    records = state.records.values()
    stranded = [
        (record, cluster, mark)
        for record in records
        if record.stored.stranded and record.turn.is_ours
        for cluster, mark in still_stranded(record.stored).items()
    ]
    held = list(unfilled_holds(state))
    claims = [each for each in held if each[1].purpose is Purpose.CLAIM]
    reserved = [each for each in held if each[1].purpose is not Purpose.CLAIM]
    members = list(member_rooms(state, (hold for _, hold in held), state_of))
    namespaces = _count_by_namespace(
        waiting=waiting,
        stranded=(each[0] for each in stranded),
        claims=(each[0] for each in claims),
        reserved=(each[0] for each in reserved),
    )
    causes = Counter(map(_cause_of, waiting))
    return StatusReport(
        _to_the_second(state.now),
        totals={
            "waiting": len(waiting),
            "stranded": len(stranded),
            "claims": len(claims),
            "reserved": len(reserved),
            "tenants": len(tenants),
            "members": len(members),
            "namespaces": len(namespaces),
        },
        causes={_name_of(cause): count for cause, count in causes.most_common()},
        waiting=[_waiter(state, record, position) for position, record in _worth_listing(waiting)],
        stranded=[
            Stranding(record.key, cluster, mark.since, _clipped(mark.reason))
            for record, cluster, mark in heapq.nsmallest(
                MOST_LISTED, stranded, key=lambda each: each[2].since
            )
        ],
        claims=_held_rooms(claims),
        reserved=_held_rooms(reserved),
        tenants=[Tenant(name, each.usage, each.nominal) for name, each in tenants.items()],
        members=members,
        namespaces=namespaces,
        placements=_starts(checks),
    )


def still_stranded(stored: StoredBinding) -> dict[str, StoredStranding]:
    """A binding's marks by cluster, but for the clusters that it has been rescued from or left."""
    held, marks = stored.binding.held, stored.stranded.items()
    return {name: mark for name, mark in marks if name in held and not mark.is_rescued}


def _lacks_a_placement(record: Record) -> bool:
    """Placements that stand are in line too, for a check, as all are when a leader begins."""
    return bool(record.turn.wait) or record.stored.failed or not record.stored.is_current


def _worth_listing(waiting: Sequence[Record]) -> Iterator[tuple[int, Record]]:
    """The first of all, and of each namespace, with their positions."""
    seen: dict[str, int] = {}
    extra = 0
    for position, record in enumerate(waiting, 1):
        namespace = record.sized.namespace
        seen[namespace] = count = seen.get(namespace, 0) + 1
        if position <= MOST_LISTED:
            yield position, record
        elif count <= _FIRST_OF_EACH_NAMESPACE and extra < MOST_LISTED:
            extra += 1
            yield position, record


def _waiter(state: State, record: Record, position: int) -> Waiter:
    wait, forecast = record.turn.wait, record.forecast
    start = forecast.start if forecast else None
    return Waiter(
        record.key,
        position,
        _name_of(_cause_of(record)),
        _waits_since(record),
        None if start is None else _to_the_second(start),
        _clipped(_message(record)),
        _clipped(forecast.waits_for) if forecast else "",
        record.binding.priority,
        size_of(record.sized),
        {plugin: _clipped(why) for plugin, why in wait.no_claim.items()} if wait else {},
        state.avoidance.avoided_for_like_pods(record),
    )


def _waits_since(record: Record) -> datetime:
    stored = record.stored
    if stored.failed_since:
        return stored.failed_since
    is_new = not stored.reason
    created = Fields(stored.binding.manifest).child("metadata").time("creationTimestamp")
    return created if is_new and created else _to_the_second(record.turn.queued_at)


def _message(record: Record) -> str:
    """That of its condition if that is up to date, since the figures there do not drift."""
    stored, outcome, wait = record.stored, record.outcome, record.turn.wait
    if wait is None:
        return "it is in line for a decision"
    if wait.obstacle.cause is Cause.PRIORITY:
        return "it stands back for a higher priority, while room comes free"
    has_failed = outcome is not None and outcome.reason is not Reason.SUCCESS
    if outcome and has_failed and (record.turn.write or stored.reason != outcome.reason):
        return outcome.message
    if stored.failed:
        return split_explanation(stored.message)[0]
    return "its decision could not be made or stored, and is tried again"


def _cause_of(record: Record) -> Cause | None:
    return record.turn.wait.obstacle.cause if record.turn.wait else None


def _name_of(cause: Cause | None) -> str:
    return cause[0].lower() + cause[1:] if cause else QUEUED


def _held_rooms(held: Sequence[_Held]) -> list[HeldRoom]:
    """Those with the most pods first."""
    largest = heapq.nlargest(MOST_LISTED, held, key=lambda each: _pods_in(each[1]))
    return [_held_room(*each) for each in largest]


def _pods_in(hold: Hold) -> int:
    return hold.pods.count * hold.pods.demand.pods if hold.pods else 0


def _held_room(record: Record, hold: Hold) -> HeldRoom:
    claim = record.claim if hold.purpose is Purpose.CLAIM else None
    awaits_nodes = hold.purpose is Purpose.PLACEMENT and hold.cluster in record.nodes_within
    return HeldRoom(
        record.key,
        hold.cluster,
        NEW_NODES if awaits_nodes else hold.purpose.value,
        in_report_units(hold.pods.resources if hold.pods else {}),
        record.binding.priority,
        [each.binding for each in claim.victims[:_MOST_NAMED]] if claim else [],
        [each.binding for each in claim.behind[:_MOST_NAMED]] if claim else [],
    )


def _count_by_namespace(**lists: Iterable[Record]) -> list[NamespaceTotals]:
    counts = {name: Counter(each.sized.namespace for each in lists[name]) for name in lists}
    return [
        NamespaceTotals(namespace, **{name: counts[name][namespace] for name in counts})
        for namespace in sorted(set[str]().union(*counts.values()))
    ]


def _starts(checks: Mapping[str, int]) -> Starts:
    started, stranded, rescued = (checks.get(n, 0) for n in ("started", "stranded", "rescued"))
    share = started / (started + stranded) if started or stranded else None
    return Starts(started, stranded, rescued, share)


def _to_the_second(seconds: float) -> datetime:
    return moment(int(seconds))


def _clipped(text: str) -> str:
    """JSON cannot hold the lone surrogates that a plugin's text may have."""
    text = text.encode(errors="backslashreplace").decode()
    return text if len(text) <= _LONGEST_TEXT else f"{text[: _LONGEST_TEXT - 3]}..."
