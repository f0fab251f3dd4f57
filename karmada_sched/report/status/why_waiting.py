"""The part of a workload's story that is about its wait.

The report may be missing, or may not list the binding. Its own condition and claim then tell.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence

from karmada_sched.engine.annotations import from_stored
from karmada_sched.engine.scheduling.explanation import split_explanation
from karmada_sched.engine.state.avoidance import FIRST_SECONDS_AVOIDED
from karmada_sched.engine.status.build import QUEUED
from karmada_sched.engine.status.report import Amounts, MemberRoom, StatusReport
from karmada_sched.engine.status.sizes import size_of
from karmada_sched.errors import counted, first_few
from karmada_sched.live.status.inquiry import Inquiry
from karmada_sched.model.sized import as_sized
from karmada_sched.pipeline.decision import Reason
from karmada_sched.pipeline.wording import describe_targets
from karmada_sched.report.amounts import by_importance
from karmada_sched.report.nearness import Needs, shares_of
from karmada_sched.report.status.words import (
    describe_amounts,
    describe_purpose,
    describe_size,
    describe_start,
    figure,
    sentence,
    time_between,
)

_MOST_NAMED = 5
_CAUSES_BY_REASON: dict[str, str] = {
    Reason.UNSCHEDULABLE: "room",
    Reason.NO_CLUSTER_FIT: "cluster",
    Reason.QUOTA_EXCEEDED: "quota",
    "": QUEUED,
}
_HELP = {
    "cluster": "A policy that selects more clusters, or tolerates their taints, would help.",
    "quota": "A higher quota would help, or the end of other work that counts against it.",
    "plugin": "A plugin decides when it may go on, as its message says.",
    "oldPods": "It goes on by itself once the pods that its message names have ended or started.",
    "priority": "It goes on by itself in a moment.",
    "fault": "Mend the fault that its message names. The scheduler's log has more.",
}


class WaitingStory:
    """Each method gives sentences."""

    def __init__(self, inquiry: Inquiry) -> None:
        self._stored = stored = inquiry.stored
        self._now, self._has_report = inquiry.now, inquiry.status is not None
        self._report = report = inquiry.status.report if inquiry.status else StatusReport(self._now)
        self.waiter = waiter = next((w for w in report.waiting if w.binding == stored.key), None)
        self._size = waiter.size if waiter else size_of(as_sized(stored.binding))
        self._message, lines = split_explanation(stored.message if stored.failed else "")
        self._findings = dict(line.partition(": ")[::2] for line in lines)
        """By cluster, as its last failure was stored."""
        self._eligible = [name for name, text in self._findings.items() if text.startswith("room")]
        marks = stored.stranded.items()
        self._closed = [n for n, mark in marks if n in self._eligible and mark.until > self._now]
        """Where its own pods have not started. No room helps there, nor on those `_avoided`."""
        like_pods = set(waiter.avoids if waiter else ())
        has_others = not like_pods.issuperset(self._eligible)
        self._avoided = sorted(like_pods.intersection(self._eligible)) if has_others else []
        self._open = set(self._eligible).difference(self._closed, self._avoided)
        self._members = {m.cluster: m for m in report.members if m.cluster in self._open}
        self._cause = _CAUSES_BY_REASON.get(stored.reason, "")
        if waiter and waiter.cause != QUEUED:
            self._cause = waiter.cause
        elif stored.reason == Reason.SCHEDULER_ERROR and self._fits_nowhere():
            self._cause = "room"  # Karmada's reason for a set that lacks room
        # What no cluster lists, such as shared GPUs, only plugins can count.
        listed = {name for each in report.members for name in each.allocatable}
        size = self._size
        self._needs = Needs(_only(listed, size.in_all), _only(listed, size.largest_pod))
        self._nearest = sorted(self._members.values(), key=self._nearness, reverse=True)

    def now(self) -> Iterator[str]:
        """Why it waits, for what, and until when."""
        waiter, stored, size = self.waiter, self._stored, self._size
        since = stored.failed_since or (waiter and waiter.since)
        waited = f"It has waited for {time_between(since, self._now)}" if since else "It waits"
        if self._cause == "room":
            yield f"{waited}, for lack of room."
        elif message := self._message or (waiter and waiter.message):
            yield sentence(f"{waited}: {message}")
        else:
            yield f"Its scheduler, {stored.binding.scheduler_name}, has stored no decision on it."
        if size.pods:
            largest = describe_amounts(size.largest_pod) if size.pods > 1 else ""
            together = size.pods > 1 and self._needs_one_cluster()
            yield (
                f"It needs {describe_size(size)}{' on one cluster' * together}"
                f"{largest and f', and up to {largest} on one node'}."
            )
        if waiter and waiter.expected_start and waiter.expected_start > self._now:
            yield f"It is expected to start {describe_start(waiter.expected_start, self._now)}."
        elif waiter and waiter.expected_start:
            yield f"Its start has been due {describe_start(waiter.expected_start, self._now)}."
        elif waiter and waiter.waits_for:
            yield sentence(f"No start can be given. {waiter.waits_for}")
        if self._cause == "room" and self._message:
            yield sentence(f"Its condition says: {self._message}")

    def sections(self) -> dict[str, list[str]]:
        """By heading."""
        return {
            "Nearest misses": list(self._misses()),
            "Who holds the room": list(self._holders()) if self._cause == "room" else [],
            "Who is ahead": list(self._ahead()),
            "Evictions for it": list(self._evictions()),
        }

    def help(self) -> Iterator[str]:
        """What would end its wait."""
        if self._cause == QUEUED and not self._has_report:
            name = self._stored.binding.scheduler_name
            yield f"Check that a scheduler named {name} runs, or mend its policy's schedulerName."
        elif self._cause in _HELP:
            yield _HELP[self._cause]
        elif self._stored.claim:
            yield "It starts by itself once the room that is held for it has come free."
        elif self._cause == "room":
            yield from self._help_with_room()

    def _help_with_room(self) -> Iterator[str]:
        if self._closed:
            yield (
                f"Mend what kept its pods from starting on {_some(self._closed)}. More room there "
                "would not help while it is avoided."
            )
        if avoided := [name for name in self._avoided if name not in self._closed]:
            yield (
                f"It avoids {_some(avoided)} for up to {FIRST_SECONDS_AVOIDED // 60} minutes, "
                "since pods like its own did not start there."
            )
        if self._eligible and not self._open:
            yield "A policy that allows more clusters would help."
            return
        if self._nearest:
            yield from self._lack_on(self._nearest[0])
        yield "Fewer or smaller pods would help, or a policy that allows more clusters."
        yield "`karmada-sched plan --kubeconfig FILE --all-members` says which nodes to add."

    def _needs_one_cluster(self) -> bool:
        spread = self._stored.binding.placement.spread_by("cluster")
        return bool(spread and spread.max_groups == 1)

    def _fits_nowhere(self) -> bool:
        counts = [self._findings[name] for name in self._eligible]
        return bool(counts) and all(each.startswith("room for 0 ") for each in counts)

    def _nearness(self, member: MemberRoom) -> tuple[bool, float, float]:
        """Room may come free on one that is busy, but not on one that is too small."""
        free = _unreserved(member)
        is_too_small = self._needs_one_cluster() and self._short_when_empty(member)
        return not is_too_small, *shares_of(self._needs, free, member.most_on_a_node or free)

    def _short_when_empty(self, member: MemberRoom) -> Amounts:
        return _shortfall(self._needs.in_all, member.allocatable)

    def _misses(self) -> Iterator[str]:
        names = list(dict.fromkeys([*(m.cluster for m in self._nearest), *self._findings]))
        for name in names[:_MOST_NAMED]:
            text = sentence(f"{name}: {self._findings[name]}") if self._findings[name] else name
            member = self._members.get(name)
            yield f"{text}{self._free_on(member)}" if member else text
        if len(names) > _MOST_NAMED:
            yield "Its binding's Scheduled condition has more clusters."

    def _free_on(self, member: MemberRoom) -> str:
        """Of what it is short of. The condition's figures are those of the first failure."""
        if not (names := {*self._short_in_all(member), *self._short_on_a_node(member)}):
            return ""
        text = f" It now has {describe_amounts(member.free, names)} free"
        most, is_any_free = member.most_on_a_node, any(map(member.free.get, names))
        if most is not None and is_any_free and self._short_on_a_node(member):
            text += f", with at most {describe_amounts(most, names)} on one node"
        if reserved := names & member.reserved.keys():
            text += f"; {describe_amounts(member.reserved, reserved)} is reserved"
        return f"{text}."

    def _short_in_all(self, member: MemberRoom) -> Amounts:
        return _shortfall(self._needs.in_all, _unreserved(member))

    def _short_on_a_node(self, member: MemberRoom) -> Amounts:
        most = member.most_on_a_node
        return {} if most is None else _shortfall(self._needs.of_a_pod, most)

    def _lack_on(self, member: MemberRoom) -> Iterator[str]:
        """Only what is new, and may not be spread over clusters, needs all its room on one."""
        binding, name, size = self._stored.binding, member.cluster, self._size
        needs_all = self._needs_one_cluster() and not binding.targets
        if needs_all and (short := self._short_in_all(member)):
            if too_small := self._short_when_empty(member):
                has = describe_amounts(member.allocatable, too_small)
                yield f"{name} comes nearest, but has only {has} in all, and so needs more nodes."
            else:
                yield f"{name} needs another {describe_amounts(short)} to come free."
        if short := self._short_on_a_node(member):
            yield f"{name} needs a node with {describe_amounts(size.largest_pod, short)} free."

    def _holders(self) -> Iterator[str]:
        report, own, wanted = self._report, self._stored.key, self._size.in_all
        scarce = next(iter(by_importance(wanted)), "pods")
        for verb, rooms in (("claims", report.claims), ("has reserved", report.reserved)):
            others = [r for r in rooms if r.binding != own and r.cluster in self._open]
            others.sort(key=lambda each: -each.amounts.get(scarce, 0))
            for room in others[:_MOST_NAMED]:
                yield (
                    f"{room.binding} (priority {room.priority}) {verb} "
                    f"{describe_amounts(room.amounts) or 'room'} on {room.cluster}, because "
                    f"{describe_purpose(room)}."
                )
            if len(others) > _MOST_NAMED:
                yield f"`karmada-sched status` lists {len(others) - _MOST_NAMED:,} more of those."
        if unlisted := report.left_out("claims") + report.left_out("reserved"):
            yield f"The report leaves out {counted(unlisted, 'smaller hold')} across the fleet."
        users = [each for each in report.tenants if each.usage.get(scarce)]
        users.sort(key=lambda each: -each.usage[scarce])
        if uses := [
            f"{each.tenant or 'cluster-scoped work'} {figure(scarce, each.usage[scarce])}"
            + (
                f" (nominal {figure(scarce, each.nominal[scarce])})"
                if scarce in each.nominal
                else ""
            )
            for each in users
        ]:
            yield f"Across the fleet, tenants have this much {scarce}: {_some(uses)}."

    def _ahead(self) -> Iterator[str]:
        report, waiter = self._report, self.waiter
        total = report.totals.get("waiting", 0)
        if waiter is None:
            if report.left_out("waiting"):
                yield (
                    f"The report lists {len(report.waiting):,} of the {total:,} bindings that "
                    "wait, and not this one. It is further back, or has only just come."
                )
            elif self._has_report:
                yield "The report does not have it in the queue yet."
            return
        yield f"It is number {waiter.position:,} of {total:,}, with priority {waiter.priority}."
        ahead = [each for each in report.waiting if each.position < waiter.position]
        if names := [f"{e.binding} (priority {e.priority})" for e in ahead[:_MOST_NAMED]]:
            more = waiter.position - 1 - len(names)
            yield (
                f"Ahead of it: {', '.join(names)}{f' and {more:,} more' if more else ''}. "
                "It may pass those that do not fit."
            )

    def _evictions(self) -> Iterator[str]:
        if claim := self._stored.claim:
            yield f"It claims room on {describe_targets(from_stored(claim.clusters))}."
            if claim.victims:
                yield f"It evicts {_some([each.binding for each in claim.victims])}."
            if claim.behind:
                yield f"It waits for {_some([each.binding for each in claim.behind])} to end."
        elif self._stored.binding.dispatch_suspended:
            yield "Nobody is evicted for it, since its dispatch is suspended."
        elif self.waiter and self.waiter.cause in ("room", "quota"):
            yield from _why_no_claim(self.waiter.no_claim, self.waiter.priority)


def _unreserved(member: MemberRoom) -> Amounts:
    return {name: max(free - member.reserved.get(name, 0), 0) for name, free in member.free.items()}


def _only(names: Collection[str], amounts: Amounts) -> Amounts:
    return {name: amount for name, amount in amounts.items() if name in names}


def _shortfall(needed: Mapping[str, float], there: Amounts) -> Amounts:
    return {n: need - there.get(n, 0) for n, need in needed.items() if need > there.get(n, 0)}


def _why_no_claim(answers: dict[str, str], priority: int) -> Iterator[str]:
    if "Preemption" not in answers:
        yield "The plugin Preemption is off, so nobody is evicted for it."
    for plugin, why in answers.items():
        if not why and plugin == "Preemption":
            why = f"no work of a priority below {priority} runs where it could go"
        yield sentence(f"{plugin} makes no room for it{why and f': {why}'}")


def _some(names: Sequence[str]) -> str:
    return first_few(names, _MOST_NAMED)
