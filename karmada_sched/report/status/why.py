"""One workload's story: where it stands, what has happened to it, and what would help."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import attrs
import msgspec

from karmada_sched.engine.annotations import from_stored
from karmada_sched.engine.state.hold import Purpose
from karmada_sched.engine.status.build import NEW_NODES, still_stranded
from karmada_sched.engine.status.report import HeldRoom, Waiter
from karmada_sched.engine.stored import StoredBinding
from karmada_sched.live.status.inquiry import Inquiry
from karmada_sched.model.binding import PRODUCER
from karmada_sched.model.fields import Fields
from karmada_sched.pipeline.decision import Reason
from karmada_sched.pipeline.wording import describe_targets
from karmada_sched.report.status.why_running import reported_by, runs
from karmada_sched.report.status.why_waiting import WaitingStory
from karmada_sched.report.status.words import (
    describe_amounts,
    describe_freshness,
    describe_purpose,
    sentence,
    time_between,
)

_HEADLINES = {
    "finished": "has finished",
    "suspended": "is held: its scheduling is suspended",
    "unscheduled": "is not for a scheduler to place",
    "evicted": "was evicted, and waits",
    "held": "is held back",
    "growing": "is growing",
    "waiting": "waits",
    "stranded": "is stranded",
    "moving": "is moving",
    "rescued": "was rescued",
    "running": "runs",
    "placed": "is placed",
}


@attrs.frozen
class Story:
    """Plain sentences, by heading."""

    binding: str
    state: str
    headline: str
    sections: Mapping[str, Sequence[str]]
    waiter: Waiter | None

    def to_json(self) -> dict[str, Any]:
        """The output of ``why -o json``."""
        queued = msgspec.to_builtins(self.waiter) if self.waiter else {}
        return {
            "binding": self.binding,
            "state": self.state,
            **{key: queued.get(key) for key in ("position", "cause", "since", "expectedStart")},
            "message": self.headline,
            "sections": dict(self.sections),
        }


def story_of(inquiry: Inquiry) -> Story:
    """From whatever could be read."""
    stored, waiting = inquiry.stored, WaitingStory(inquiry)
    binding, state = stored.binding, _state_of(inquiry, waiting.waiter)
    waits = _waits(stored, waiting.waiter) and state not in ("finished", "suspended", "unscheduled")
    sections = {
        "Now": [*_now(inquiry, state), *(waiting.now() if waits else ())],
        "What happened": list(_past(inquiry)),
        **(waiting.sections() if waits else {}),
        "What would help": [*_help(stored, state), *(waiting.help() if waits else ())],
        "Latest events": [
            f"{time_between(each.at, inquiry.now)} ago, {each.reason}: {each.message}"
            for each in inquiry.events
            if each.message != stored.message
        ],
        "About this answer": [
            *([describe_freshness(inquiry.status)] if inquiry.status else []),
            *inquiry.missing,
        ],
    }
    resource = binding.resource
    headline = f"The {resource.kind} {resource} (binding {binding.name}) {_HEADLINES[state]}."
    kept = {title: lines for title, lines in sections.items() if lines}
    return Story(stored.key, state, headline, kept, waiting.waiter if waits else None)


def _waits(stored: StoredBinding, waiter: Waiter | None) -> bool:
    """The binding is newer than the report, so it goes first."""
    has_changed = waiter is not None or _has_grown(stored) or not stored.binding.targets
    return stored.failed or not stored.reason or (has_changed and not stored.is_current)


def _state_of(inquiry: Inquiry, waiter: Waiter | None) -> str:
    stored, binding = inquiry.stored, inquiry.stored.binding
    if stored.finish and stored.finish.whole:
        return "finished"
    if binding.suspended:
        return "suspended"
    if stored.deleting or not stored.claimed:
        return "unscheduled"
    if stored.move:
        return "moving"
    if _waits(stored, waiter):
        is_preempted = (
            stored.preempted and stored.observed_generation <= stored.preempted.generation
        )
        if is_preempted or binding.evictions:
            return "evicted"
        if _has_grown(stored):
            return "growing"
        return "held" if stored.reason == Reason.WAITING else "waiting"
    if still_stranded(stored):
        return "stranded"
    if any(each.purpose == NEW_NODES for each in _own_room(inquiry)):
        return "growing"
    if any(m.is_rescued and m.until > inquiry.now for m in stored.stranded.values()):
        return "rescued"
    awaited_on = [each.cluster for each in _own_room(inquiry) if each.purpose == Purpose.PLACEMENT]
    return "running" if runs(stored, awaited_on) else "placed"


def _has_grown(stored: StoredBinding) -> bool:
    binding = stored.binding
    is_short = binding.is_divided and 0 < sum(binding.held.values()) < binding.replicas
    return is_short or any(map(binding.missing_on, binding.targets))


def _own_room(inquiry: Inquiry) -> list[HeldRoom]:
    reserved = inquiry.status.report.reserved if inquiry.status else ()
    return [each for each in reserved if each.binding == inquiry.stored.key]


def _now(inquiry: Inquiry, state: str) -> Iterator[str]:
    stored, binding, now = inquiry.stored, inquiry.stored.binding, inquiry.now
    if stored.is_malformed:
        yield sentence(f"A part of its binding cannot be read: {stored.problem}")
    if state == "unscheduled":
        yield (
            "It is being deleted."
            if stored.deleting
            else "No policy has claimed its binding. A dependency goes where its users go."
        )
    if finish := stored.finish:
        ended = describe_targets(from_stored(finish.clusters))
        yield f"It has run to its end on {ended}, and that work is not run again."
    if binding.targets and state != "finished":
        ago = f"{time_between(at, now)} ago" if (at := stored.scheduled_at) else "earlier"
        yield f"It is placed on {describe_targets(binding.targets)}, last decided {ago}."
        yield from (reported_by(target, stored) for target in binding.targets)
    elif state == "placed":
        yield "It has no replicas to place, so it is on no cluster."
    if move := stored.move:
        old, new = (describe_targets(from_stored(each)) for each in (move.old, move.new))
        order = "must end before the new ones start" if move.old_pods_first else "run meanwhile"
        yield f"It moves from {old} to {new}. Its old pods {order}."
    for name, mark in still_stranded(stored).items():
        yield sentence(
            f"{time_between(mark.since, now)} ago, its pods on {name} were found not to start: "
            f"{mark.reason}"
        )
    for room in _own_room(inquiry):
        amounts = describe_amounts(room.amounts) or "its pods"
        yield f"Room for {amounts} is reserved on {room.cluster}, because {describe_purpose(room)}."
    if paused := [name for name in binding.held if binding.is_paused_on(name)]:
        yield f"Its dispatch is suspended, so Karmada sends nothing to {', '.join(paused)}."


def _past(inquiry: Inquiry) -> Iterator[str]:
    stored, now = inquiry.stored, inquiry.now
    if mark := stored.preempted:
        kept = f", but for {mark.staying:,} of its replicas," if mark.staying else ""
        yield f"It was evicted from {mark.cluster}{kept} to make room for {mark.by}."
        yield _why_it_had_to_go(inquiry, mark.by)
    for task in Fields(stored.binding.manifest).child("spec").children("gracefulEvictionTasks"):
        if (producer := task.text("producer")) != PRODUCER:
            why = ": ".join(filter(None, (task.text("reason"), task.text("message"))))
            who = producer or "Karmada"
            yield sentence(f"{who} is evicting it from {task.text('fromCluster')} ({why})")
    for name, stranding in stored.stranded.items():
        if stranding.is_rescued:
            what = (
                f"All but {stranding.kept:,} of its replicas were" if stranding.kept else "It was"
            )
            yield sentence(
                f"{what} rescued from {name}, where its pods did not start: {stranding.reason}"
            )
            if stranding.until > now:
                yield f"It avoids {name} for {time_between(now, stranding.until)} more."


def _why_it_had_to_go(inquiry: Inquiry, by: str) -> str:
    own = inquiry.stored.binding.priority
    if inquiry.preemptor is None:
        return f"Its own priority is {own}. {by} is gone, or you may not read it."
    if (other := inquiry.preemptor.binding.priority) > own:
        return f"{by} has priority {other}, above its own {own}."
    return (
        f"The priority of {by} is {other}, and not above its own {own}. Unless one has changed "
        "since, a plugin offered its room, as FairShare does for a tenant above its nominal."
    )


def _help(stored: StoredBinding, state: str) -> Iterator[str]:
    if state == "suspended":
        yield "Whoever has set spec.suspension.scheduling on its binding must clear it."
    if state == "stranded":
        where = ", ".join(still_stranded(stored))
        yield f"Mend what keeps its pods from starting on {where}, or change its pod template."
        yield (
            "It is rescued only where that loses no work, and if its policy allows another "
            "cluster that has room."
        )
