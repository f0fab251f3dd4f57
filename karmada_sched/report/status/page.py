"""The page of ``status``."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime

from karmada_sched.engine.status.report import Stranding, Waiter
from karmada_sched.live.status.reader import Leadership, Status
from karmada_sched.report.background import Background
from karmada_sched.report.lines import Line, Result
from karmada_sched.report.listing import listing_of
from karmada_sched.report.page import Tile, Verdict, render_page
from karmada_sched.report.status import overview
from karmada_sched.report.status.words import (
    describe_freshness,
    describe_size,
    describe_start,
    describe_wait,
    time_between,
)
from karmada_sched.report.tables import Mark


def status_page(
    status: Status, arguments: Sequence[str] = (), *, is_served: bool = False, lost: str = ""
) -> str:
    """As HTML. A page that `is_served` refreshes itself.

    :param lost: Why there is no newer status than this one.
    """
    report, now, freshness = status.report, status.read_at, describe_freshness(status)
    waiting, stranded = (report.totals.get(name, 0) for name in ("waiting", "stranded"))
    is_stale = status.leadership in (Leadership.NOBODY, Leadership.ANOTHER)
    has_faults = "fault" in {*report.causes, *(each.cause for each in report.waiting)}
    unwell = sum(not overview.is_well(each) for each in report.members)
    is_well = not (stranded or is_stale or has_faults or unwell)  # a full fleet is no fault
    share = report.placements.share
    return render_page(
        "status",
        [Verdict(overview.status_verdict(report), is_well)],
        [()],
        Background(warnings=[freshness] * is_stale, arguments=arguments, made_at=now),
        is_served=is_served,
        lost=lost,
        notes=[freshness] * (not is_stale) + overview.describe_left_out(report),
        starts=overview.describe_starts(report),
        tables=overview.tables_of(status),
        titles=overview.TITLES,
        tiles=[
            Tile(f"{waiting:,}", "Waiting", "waiting", is_bad=has_faults),
            Tile(f"{stranded:,}", "Stranded", "stranded", is_bad=bool(stranded)),
            Tile(f"{report.totals.get('claims', 0):,}", "Claims", "claims"),
            Tile(f"{report.totals.get('members', 0):,}", "Members", "members", bool(unwell)),
            Tile("-" if share is None else f"{int(share * 100)}%", "Started", "stranded"),
        ],
        listing=listing_of(
            {
                "waiting": [_waiter_line(each, now) for each in report.waiting],
                "stranded": [_stranded_line(each, now) for each in report.stranded],
            }
        ),
    )


def _waiter_line(waiter: Waiter, now: datetime) -> Line:
    remarks = [f"Priority {waiter.priority}; it has waited {time_between(waiter.since, now)}"]
    if (reason := describe_wait(waiter)) != waiter.message:
        remarks.append(f"Its condition says: {waiter.message}")
    if waiter.expected_start:
        reason += f"; expected {describe_start(waiter.expected_start, now)}"
    elif waiter.waits_for:
        remarks.append(f"No start can be given. {waiter.waits_for}")
    remarks += (f"{plugin}: {why}" for plugin, why in waiter.no_claim.items() if why)
    result = Result(
        Mark(waiter.cause, "bad" if waiter.cause == "fault" else "doubt"), reason, remarks
    )
    needs = f"Needs {describe_size(waiter.size)}" if waiter.size.pods else ""
    return Line(waiter.binding, f"place {waiter.position:,}", needs, [result])


def _stranded_line(found: Stranding, now: datetime) -> Line:
    result = Result(
        Mark("stranded", "bad"), found.message, [f"For {time_between(found.since, now)}"]
    )
    return Line(found.binding, f"on {found.cluster}", "", [result])
