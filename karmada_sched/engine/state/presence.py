"""`Presence`: follows how many of each binding's pods are there, for as long as it lives.

A followed member shows them at once. For any other, the binding's status has to do.

Room is held from the moment that a followed pod ends, or else once the status shows it missing. It
is released when the successor is bound, where the pods or our estimator show that. Behind Karmada's
estimator the status must show the pod, and ``Healthy`` alone releases nothing. With only a summary,
that must have had time to follow too. While Karmada cannot apply an edit it shows no status, so all
the pods count as missing.
"""

from __future__ import annotations

import math
from collections import Counter, deque
from collections.abc import Hashable, Iterator, Mapping
from typing import NamedTuple

from karmada_sched.engine.state.record import Record
from karmada_sched.engine.state.running import RunningPods, counts_every_pod, replicas, status_entry
from karmada_sched.engine.state.stay import NO_PODS, Level, Stay
from karmada_sched.engine.stored import StoredBinding
from karmada_sched.member.interface import Member
from karmada_sched.member.table.own_pods import labels_of, match_pods, smallest_first
from karmada_sched.member.table.starts import PodChange
from karmada_sched.member.table.table import MemberTable
from karmada_sched.model.binding import Binding, Target, clusters_gaining
from karmada_sched.model.selectors import LabelSelector
from karmada_sched.model.sized import pods_of
from karmada_sched.model.workload import Workload

_SECONDS_OF_A_YOUNG_PLACEMENT = 600
_SECONDS_FOR_A_STATUS = 5.0
_RULES_FOR_NODES = (
    "affinity",
    "topologySpreadConstraints",
    "runtimeClassName",
    "resourceClaims",
    "nodeName",
    "os",
)


def followed_pods(
    members: Mapping[str, Member], record: Record, cluster: str
) -> tuple[MemberTable, LabelSelector] | None:
    """The table that shows a binding's pods on a cluster, if there is one, and what finds them."""
    selector, member = record.sized.workload.pod_selector, members.get(cluster)
    if not (selector and member and member.sees_new_pods and (table := member.table)):
        return None
    return (table, selector) if any(e.operator == "In" for e in selector.requirements) else None


class Ending(NamedTuple):
    """A job has lost its last pod on a cluster. Only its status can tell if it has finished."""

    key: str
    cluster: str
    at: float

    @property
    def status_due(self) -> float:
        """It takes a second or more."""
        return self.at + _SECONDS_FOR_A_STATUS


class Presence:
    """Keeps each record's `stays`.

    :param gap_seconds: For how long the room of a pod that is missing is held.
    """

    def __init__(
        self, members: Mapping[str, Member], running: RunningPods, gap_seconds: float
    ) -> None:
        self._members, self._running, self._gap_seconds = members, running, gap_seconds
        self.by_label: dict[Hashable, dict[Record, None]] = {}
        """By cluster, namespace, key and value: the records that a pod may belong to."""
        self._changes_read: dict[str, int] = {}
        self._endings: deque[Ending] = deque()

    def follow(self, record: Record, old: StoredBinding | None, now: float) -> None:
        """Take in a binding's new version."""
        binding = record.binding
        names = binding.held if record.sized.demand else {}
        for name in record.stays.keys() - names.keys():
            self._listen(record, record.stays.pop(name), ())
        if record.stays and old and _asks_something_else(record, old.binding):
            for stay in record.stays.values():
                stay.has_new_template, stay.rollout_since = True, now
        record.last_interpreted = binding.interpreted or record.last_interpreted
        gaining = clusters_gaining(old.binding, binding.targets) if old else ()
        for name in names:
            if name not in record.stays:
                record.stays[name] = (
                    Stay(filled_at=math.inf, has_begun=_was_left_running(old.binding, name))
                    if old and name in gaining
                    else _found_in_place(record, name, now, is_first_seen=old is None)
                )
            if old and (
                old.binding.held.get(name) != names[name] or old.binding.is_paused_on(name)
            ):
                record.stays[name].restart_clocks(now)  # the member needs time to follow
            if name in gaining:
                stay = record.stays[name]
                stay.grew_at, stay.is_timed, stay.short_since = now, True, None
                stay.is_followed = False  # so that all it lacks is held, whatever its status says

    def forget(self, record: Record) -> None:
        """For a binding that is gone."""
        while record.stays:
            self._listen(record, record.stays.popitem()[1], ())

    def forget_tables(self) -> None:
        """The members have new ones, which count their changes from the start."""
        self._changes_read.clear()

    def look(self, record: Record, now: float) -> None:
        """Count a binding's pods on each of its clusters."""
        for target in record.binding.targets:
            if stay := record.stays.get(target.name):
                self._look(record, target, stay, now)

    def concerned(self, now: float) -> dict[Record, None]:
        """The bindings of which pods have come or gone since the last call."""
        found: dict[Record, None] = {}
        for name, read in self._changes_read.items():
            member = self._members.get(name)
            if member and (table := member.table) and table.starts.changes != read:
                self._changes_read[name], changes = table.starts.since(read)
                if changes is None:
                    every = (each for records in self.by_label.values() for each in records)
                    found.update((each, None) for each in every if name in each.stays)
                for change in changes or ():
                    self._attribute(name, change, found, now)
        return found

    def endings(self, records: Mapping[str, Record], now: float) -> Iterator[Ending]:
        """Those whose status is still awaited."""
        for each in self._recent_endings(now):
            stay = record.stays.get(each.cluster) if (record := records.get(each.key)) else None
            if stay and stay.wanted and not stay.started:
                yield each

    def _recent_endings(self, now: float) -> deque[Ending]:
        while self._endings and self._endings[0].status_due <= now:
            self._endings.popleft()
        return self._endings

    def _attribute(
        self, cluster: str, change: PodChange, found: dict[Record, None], now: float
    ) -> None:
        labels = labels_of(change.pod)
        for key, value in labels.items():
            for record in self.by_label.get((cluster, change.pod.namespace, key, str(value)), ()):
                if (selector := record.sized.workload.pod_selector) and selector.matches(labels):
                    found[record] = None
                    if change.is_newly_bound:  # it may be gone again already
                        stay = record.stays[cluster]
                        stay.has_begun, stay.short_since, stay.progressed_at = True, None, now

    def _look(self, record: Record, target: Target, stay: Stay, now: float) -> None:
        wanted, before, had_unbound = (
            self._running.wanted(record, target),
            stay.present,
            stay.has_unbound,
        )
        found = followed_pods(self._members, record, target.name)
        is_first = has_come_into_sight = bool(found) and not stay.is_followed
        stay.is_followed, stay.has_unbound = bool(found), False
        started, exist = self._running.alive(record, target)
        stay.has_begun |= started > 0 or self._running.has_worked(record, target)
        if found:
            stay.present = stay.confirmed = self._on_nodes(record, target, stay, *found)
            started = stay.present.total()
            if stay.started and not started and not record.binding.is_stateless:
                self._recent_endings(now).append(Ending(record.key, target.name, now))
            stay.has_begun |= started > 0
        else:
            self._listen(record, stay, ())
            self._take_status(record, target, stay, started, exist)
            is_first = before is None and exist is not None and counts_every_pod(record.binding)
        is_resumed = before is not None and not stay.wanted and wanted
        if is_first or is_resumed:
            self._note_level(stay, wanted, stay.confirmed, wanted, now)
        else:  # Karmada shows no status while it cannot apply an edit, so any pod may have ended
            self._note_level(stay, before, stay.present or NO_PODS, wanted, now)
        if stay.present and stay.present - (before or Counter()):
            stay.rose_at, stay.has_had_pods = now, True
            if stay.filled_at == math.inf and stay.present >= wanted:
                stay.filled_at = now
        has_moved_on = (
            has_come_into_sight or started > stay.started or (stay.has_unbound and not had_unbound)
        )
        stay.progressed_at = now if started > stay.started else stay.progressed_at
        stay.wanted, stay.started = wanted, started
        if not wanted or (started >= wanted.total() and not stay.has_unbound):
            stay.short_since = None
        elif stay.short_since is None or has_moved_on:
            stay.short_since = now

    def _take_status(
        self, record: Record, target: Target, stay: Stay, started: int, exist: int | None
    ) -> None:
        if exist is None:
            # It has been applied, and its last status may have left out pods that run.
            stay.has_begun |= stay.present is not None and not counts_every_pod(record.binding)
            stay.present, stay.confirmed = None, NO_PODS
            return
        stay.present = stay.confirmed = _by_component(record, target, stay, exist)
        if started < exist and self._running.member_sees_pods(record, target.name):
            stay.confirmed = _by_component(record, target, stay, started)

    def _on_nodes(
        self,
        record: Record,
        target: Target,
        stay: Stay,
        table: MemberTable,
        selector: LabelSelector,
    ) -> Counter[str]:
        self._changes_read.setdefault(target.name, table.starts.changes)
        namespace = record.binding.resource.namespace
        named = next(each for each in selector.requirements if each.operator == "In")
        self._listen(
            record, stay, [(target.name, namespace, named.key, v) for v in set(named.values)]
        )
        stay.has_unbound = bool(table.starts.why_unbound(namespace, selector))
        if not (bound := table.bound_pods(namespace, selector)):
            return replicas(0)
        components = pods_of(record.sized, record.sized_share(target)).components
        match = match_pods(components, bound)
        return Counter({each.name: len(match.of(each.name)) for each in components})

    def _note_level(
        self,
        stay: Stay,
        before: Counter[str] | None,
        after: Counter[str],
        wanted: Counter[str],
        now: float,
    ) -> None:
        levels = [e for e in stay.levels if now < e.until and (e.pods & wanted) - stay.confirmed]
        if (
            before
            and self._gap_seconds
            and any(min(n, wanted[c]) > after[c] for c, n in before.items())
        ):
            levels = [each for each in levels if each.pods - before]
            levels.append(
                Level(wanted if before is wanted else before & wanted, now + self._gap_seconds)
            )
        stay.levels = levels or ()

    def _listen(self, record: Record, stay: Stay, labels: list[Hashable] | tuple[()]) -> None:
        if labels == stay.labels:
            return
        for label in stay.labels:
            del self.by_label[label][record]
            if not self.by_label[label]:
                del self.by_label[label]
        for label in labels:
            self.by_label.setdefault(label, {})[record] = None
        stay.labels = labels


def _asks_something_else(record: Record, old: Binding) -> bool:
    """Whether a node must offer its pods something else than before, by its resource or binding."""
    new = record.binding
    pairs = (record.last_interpreted, new.interpreted), (old.workload, new.workload)
    return any(
        before and after and before != after and _needs(before) != _needs(after)
        for before, after in pairs
    )


def _needs(workload: Workload) -> list[object]:
    requests = [workload.request] if workload.request else [c.request for c in workload.components]
    specs = [each.template.child("spec").raw if each.template else {} for each in requests]
    return [
        *((each.to_manifest(), each.constraints) for each in requests),
        *([spec.get(key) for key in _RULES_FOR_NODES] for spec in specs),
    ]


def _was_left_running(old: Binding, cluster: str) -> bool:
    """Whether a placement there only calls off an eviction."""
    return any(each.cluster == cluster and each.keeps_pods for each in old.evictions)


def _found_in_place(record: Record, cluster: str, now: float, *, is_first_seen: bool) -> Stay:
    """The stay of a placement that another leader has made, or another scheduler."""
    stored, mark = record.stored, record.stored.stranded.get(cluster)
    stay = Stay(grew_at=record.placed_at, has_begun=not _would_show_a_start(record, cluster, now))
    has_changed_unseen = is_first_seen and stored.reason and not stored.is_current
    if has_changed_unseen or (mark and mark.is_rollout):
        stay.has_new_template, stay.rollout_since = True, now
    return stay


def _would_show_a_start(record: Record, cluster: str, now: float) -> bool:
    """For a placement that is found in place: whether any work that it had begun would show."""
    resource, mark = record.binding.resource, record.stored.stranded.get(cluster)
    if record.counted:
        return True
    if mark and not mark.is_rescued:  # or else it tells of an earlier stay
        return not mark.had_begun
    entry = status_entry(record, cluster)
    has_status = bool(entry and entry.raw.get("status"))
    if entry and entry.raw.get("appliedMessage") and not has_status:
        return False  # while it cannot apply an edit, Karmada shows nothing of what runs
    is_job = (resource.group, resource.kind) == ("batch", "Job")
    return (is_job and has_status) or now - record.placed_at < _SECONDS_OF_A_YOUNG_PLACEMENT


def _by_component(record: Record, target: Target, stay: Stay, count: int) -> Counter[str]:
    """A status does not say which of a set's pods are missing, so the largest are taken to be."""
    components = pods_of(record.sized, record.sized_share(target)).components
    if record.sized.workload.components and count < sum(each.replicas for each in components):
        count = min(count, stay.present.total() if stay.present else 0)
    present = Counter[str]()
    for each in smallest_first(components):
        present[each.name] = min(each.replicas, count - present.total())
    return present
