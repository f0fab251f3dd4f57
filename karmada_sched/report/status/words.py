"""Phrases that ``status`` and ``why`` share."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import UTC, datetime

from karmada_sched.engine.status.report import Amounts, HeldRoom, Size, Waiter
from karmada_sched.errors import counted, first_few
from karmada_sched.live.status.reader import Leadership, Status
from karmada_sched.model.duration import describe_duration
from karmada_sched.model.resources import CPU
from karmada_sched.report.amounts import by_importance, describe_amount

_PURPOSES = {
    "placement": "its pods have not come yet",
    "newNodes": "it waits for new nodes",
    "growth": "it has grown",
    "gap": "it is replacing pods",
    "unshown": "the summary may not show its pods yet",
    "unwritten": "its placement is being stored",
}
_LEADERSHIP = {
    Leadership.LEADS: "A scheduler leads, and its report last changed {age} ago.",
    Leadership.NOBODY: "No scheduler leads, so nothing is being placed. The report is {age} old.",
    Leadership.ANOTHER: (
        "The report is a former leader's, and {age} old. The present leader has published none."
    ),
    Leadership.NO_ELECTION: (
        "The report last changed {age} ago. Its scheduler holds no Lease, so it may have stopped."
    ),
    Leadership.UNKNOWN: (
        "The report last changed {age} ago. You may not read the Lease, which says who leads."
    ),
}


def describe_freshness(status: Status) -> str:
    """How old a report is, and whether anybody leads."""
    return _LEADERSHIP[status.leadership].format(age=describe_duration(round(status.age)))


def figure(resource: str, amount: float) -> str:
    """An amount in the report's units."""
    return describe_amount(resource, round(amount * 1000 if resource == CPU else amount))


def describe_amounts(amounts: Amounts, names: Iterable[str] | None = None) -> str:
    """For example ``8 nvidia.com/gpu, 4 cpu``."""
    shown = by_importance(amounts if names is None else names)
    return ", ".join(f"{figure(name, amounts.get(name, 0))} {name}" for name in shown)


def describe_size(size: Size) -> str:
    """For example ``2 pods with 16 nvidia.com/gpu in all``."""
    pods, amounts = counted(size.pods, "pod"), describe_amounts(size.in_all)
    return f"{pods} with {amounts}{' in all' * (size.pods > 1)}" if amounts else pods


def describe_wait(waiter: Waiter) -> str:
    """For a lack of room, its size says more than its message."""
    if waiter.cause == "room" and waiter.size.pods:
        return f"no room for {describe_size(waiter.size)}"
    return waiter.message


def describe_purpose(room: HeldRoom) -> str:
    """Why it is held."""
    if room.evicts:
        return f"it evicts {first_few(room.evicts)}"
    if room.behind:
        return f"it waits for {first_few(room.behind)} to end"
    return _PURPOSES.get(room.purpose, "it waits for that room to come free")


def time_between(then: datetime, now: datetime) -> str:
    """For example ``5m3s``. Another machine's clock may be ahead."""
    return describe_duration(max(round((now - then).total_seconds()), 0))


def describe_start(start: datetime, now: datetime) -> str:
    """For example ``in 12m, at 10:30 UTC``."""
    day = "" if start.astimezone(UTC).date() == now.date() else "%Y-%m-%d "
    clock = start.astimezone(UTC).strftime(f"{day}%H:%M UTC")
    return f"in {time_between(now, start)}, at {clock}" if start > now else f"since {clock}"


def sentence(text: str) -> str:
    """With a full stop. Its first word may be a name, and stays as it is."""
    return text if text.endswith(".") else f"{text}."
