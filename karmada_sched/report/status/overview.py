"""The verdict and the tables of ``status``, for terminals and the page alike."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from datetime import datetime

from karmada_sched.engine.status.report import HeldRoom, MemberRoom, StatusReport, Waiter
from karmada_sched.errors import counted
from karmada_sched.live.status.reader import Status
from karmada_sched.report.amounts import by_importance
from karmada_sched.report.status.words import (
    describe_amounts,
    describe_purpose,
    describe_start,
    describe_wait,
    figure,
    time_between,
)
from karmada_sched.report.tables import Mark, Row, Table

TITLES = {
    "waiting": "Waiting",
    "stranded": "Stranded",
    "claims": "Claims",
    "reserved": "Reserved room",
    "tenants": "Tenants",
    "members": "Members",
}


def status_verdict(report: StatusReport) -> str:
    """What waits and what is stranded, with true totals."""
    waiting, stranded = report.totals.get("waiting", 0), report.totals.get("stranded", 0)
    text = counted(waiting, "binding waits", "bindings wait")
    if not waiting:
        text = "Nothing waits"
    elif report.causes:
        text += f" ({', '.join(f'{cause}: {n:,}' for cause, n in report.causes.items())})"
    if stranded:
        text += f", and {counted(stranded, 'placement is', 'placements are')} stranded"
    return f"{text}."


def describe_starts(report: StatusReport) -> str:
    """The share of placements whose pods started."""
    starts = report.placements
    if starts.share is None:
        return "No placement's pods have been checked since this leader began."
    return (
        f"Since this leader began, the pods of {int(starts.share * 100)}% of placements have "
        f"started: {starts.started:,} started, {starts.stranded:,} stranded, "
        f"{starts.rescued:,} rescued."
    )


def describe_left_out(report: StatusReport) -> list[str]:
    """A sentence for each list that is cut short."""
    notes = [
        f"{title}: the report lists {len(getattr(report, name)):,} of {report.totals[name]:,}."
        + " `karmada-sched why NAME` answers for any binding." * (name in ("waiting", "stranded"))
        for name, title in TITLES.items()
        if report.left_out(name)
    ]
    if report.left_out("namespaces") and not report.namespaces:
        notes.append("The report has no totals for this namespace, so there may be more.")
    return notes


def tables_of(status: Status) -> dict[str, Table]:
    """By the keys of `TITLES`. They have all that the report lists."""
    report, now = status.report, status.read_at
    return {
        "waiting": _table(
            ("#", "Binding", "Priority", "Cause", "Waited", "Expected start", "Message"),
            (_waiter_row(each, now) for each in report.waiting),
        ),
        "stranded": _table(
            ("Binding", "Cluster", "For", "Message"),
            (
                (s.binding, s.cluster, time_between(s.since, now), s.message)
                for s in report.stranded
            ),
        ),
        "claims": _held_table(report.claims),
        "reserved": _held_table(report.reserved),
        "tenants": _table(("Tenant", "Resource", "Uses", "Nominal"), _tenant_rows(report)),
        "members": _table(
            ("Cluster", "State", "Free", "Most on one node", "Reserved", "Message"),
            map(_member_row, report.members),
        ),
    }


def is_well(member: MemberRoom) -> bool:
    """Whether it is ready, and its figures can be trusted."""
    return member.ready and member.state in ("synced", "estimator", "summary")


def _table(headers: Sequence[str], rows: Iterable[Row]) -> Table:
    listed = list(rows)
    return Table.of(headers, listed, len(listed), len(listed))


def _waiter_row(waiter: Waiter, now: datetime) -> Row:
    return (
        str(waiter.position),
        waiter.binding,
        str(waiter.priority),
        waiter.cause,
        time_between(waiter.since, now),
        describe_start(waiter.expected_start, now) if waiter.expected_start else "",
        describe_wait(waiter),
    )


def _held_table(rooms: Iterable[HeldRoom]) -> Table:
    rows = ((r.binding, r.cluster, describe_amounts(r.amounts), describe_purpose(r)) for r in rooms)
    return _table(("Binding", "Cluster", "Holds", "Because"), rows)


def _tenant_rows(report: StatusReport) -> Iterable[Row]:
    for tenant in report.tenants:
        for name in by_importance(tenant.usage) + ["pods"] * ("pods" in tenant.nominal):
            used, nominal = tenant.usage.get(name, 0), tenant.nominal.get(name)
            text = figure(name, used)
            yield (
                tenant.tenant or "(cluster-scoped)",
                name,
                Mark(f"{text} (over)", "doubt") if nominal is not None and used > nominal else text,
                "" if nominal is None else figure(name, nominal),
            )


def _member_row(member: MemberRoom) -> Row:
    free = (
        f"{figure(name, member.free.get(name, 0))} of {figure(name, size)} {name}"
        for name in by_importance(member.allocatable)
        for size in [member.allocatable[name]]
    )
    return (
        member.cluster,
        Mark(
            member.state + ", not ready" * (not member.ready), "good" if is_well(member) else "bad"
        ),
        ", ".join(free),
        describe_amounts(member.most_on_a_node or {}),
        describe_amounts(member.reserved),
        member.message,
    )
