"""`State`: takes events into the records, and keeps their holds and indexes in step."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence

import attrs

from karmada_sched.engine import waits
from karmada_sched.engine.annotations import StoredClaim
from karmada_sched.engine.events import (
    MembersReplaced,
    ObjectsGiven,
    OtherObjectChanged,
    PodsCounted,
    PodVisibilityChanged,
    ResourceGiven,
    RoomGained,
    StateEvent,
    TemplateRead,
    WriteEnded,
)
from karmada_sched.engine.options import EngineOptions
from karmada_sched.engine.state.avoidance import Avoidance
from karmada_sched.engine.state.cache import Cache, ClusterChange
from karmada_sched.engine.state.changes import Changes, moved_groups, shrinking_clusters, uses_less
from karmada_sched.engine.state.claims import holds_for_unwritten
from karmada_sched.engine.state.emptying import Emptying
from karmada_sched.engine.state.finishes import follow_finish, with_finish
from karmada_sched.engine.state.gaps import pods_awaited
from karmada_sched.engine.state.hold import Hold, Purpose
from karmada_sched.engine.state.holds import Holds
from karmada_sched.engine.state.old_pods import OldPods
from karmada_sched.engine.state.presence import Ending
from karmada_sched.engine.state.record import AssumedClaim, Record
from karmada_sched.engine.state.running import RunningPods
from karmada_sched.engine.state.template import Sizing
from karmada_sched.engine.state.template_reads import IN_THE_BACKGROUND, Urgency
from karmada_sched.engine.state.templates import Templates
from karmada_sched.engine.state.times import note_times
from karmada_sched.engine.state.validate import validate_indexes, validate_stays
from karmada_sched.engine.state.wanted_room import WantedRoom, has_grown
from karmada_sched.engine.stored import StoredBinding
from karmada_sched.engine.waits import Topic
from karmada_sched.manifests.overridden import EVERY_CLUSTER
from karmada_sched.member.interface import Member
from karmada_sched.model.binding import Binding, Target
from karmada_sched.model.fields import Manifest
from karmada_sched.model.objects import ObjectKind, reads_touching
from karmada_sched.model.reservation import Slot
from karmada_sched.pipeline.bindings import peer_groups
from karmada_sched.pipeline.pipeline import Pipeline
from karmada_sched.pipeline.world import World

_EVERY_PURPOSE = frozenset(Purpose)


class State:
    """All that the engine knows. Only events, time and assumed writes change it."""

    def __init__(
        self, pipeline: Pipeline, members: Mapping[str, Member], options: EngineOptions
    ) -> None:
        profiles = pipeline.registry
        self.cache = cache = Cache(profiles.control_plane_kinds)
        self.records, self.alarms, self.members = cache.records, cache.alarms, members
        self.now = 0.0
        """That of the present step."""
        self.version = 0
        """Goes up whenever `world` may have changed."""
        self.templates = Templates(
            pipeline, cache.others, lambda: cache.clusters, is_on=options.reads_templates
        )
        self.running = RunningPods(pipeline, cache.others, members, self.templates)
        self.holds = Holds()
        self.emptying = Emptying(members, self.alarms, options.timings, self._note_room)
        self.old_pods = OldPods(cache, members, options.timings)
        self.steady_since: dict[str, float] = {}
        """When each cluster was first seen, or its readiness or its taints last changed."""
        self.maybe_stuck: dict[Record, None] = {}
        """All records, but for those of which a simulation has said that every pod has a node."""
        reserves = "SchedulingOvercommitProtection" in profiles.gates
        self._wanted = WantedRoom(self.records, members, self.running, options, reserves=reserves)
        self.avoidance = Avoidance(self.alarms, self._note_room)
        self._worlds: tuple[int, dict[object, World]] = (-1, {})
        self._changes = Changes()
        self._present = options.present

    # Asking, which changes nothing.

    @property
    def world(self) -> World:
        """What all decisions share."""
        cache = self.cache
        return World(
            cache.clusters,
            self.members,
            cache.bindings,
            self.holds.shared,
            cache.quotas,
            cache.others.snapshot(),
            self.now,
            present=self._present,
        )

    def world_for(self, record: Record) -> World:
        """`world`, with the claims and unwritten placements that hold against a binding."""
        if not (holds := self.holds.against(record, self.now)):
            return self.world
        if self._worlds[0] != self.version:
            self._worlds = self.version, {}
        known, key = self._worlds[1], tuple(map(id, holds))
        if key not in known:
            known[key] = self.holds.laid_over(self.world, holds)
        return attrs.evolve(known[key], now=self.now)

    def question(self, record: Record, instead: Binding | None = None) -> tuple[Binding, World]:
        """What to give the pipeline for a decision on a binding.

        :param instead: A made-up version of it, with another placement.
        """
        binding, world = instead or record.binding, self.world_for(record)
        edits = self._wanted.edits_for(record, instead) if instead else []
        if has_grown(record, binding):
            binding, released = self._wanted.without_growth(record, binding)
            edits += released
        world = self.avoidance.with_lessons(world, record)
        if instead or edits:
            world = world.with_placement([instead] if instead else [], edits)
        return with_finish(record, binding), world

    def has_grown(self, record: Record) -> bool:
        """Whether it is a set with more pods than its cluster was given."""
        return has_grown(record, record.binding)

    def claimants(self) -> Iterator[tuple[Record, StoredClaim]]:
        """The bindings that have a claim in force, each with that claim."""
        return ((each, each.claim) for each in list(self.holds.selective.values()) if each.claim)

    def endings(self) -> Iterator[Ending]:
        """The jobs that may have just finished."""
        return self._wanted.presence.endings(self.records, self.now)

    def validate(self) -> None:
        """Check the indexes against the records. Tests call it after every step.

        :raises AssertionError: With the story of the binding that is wrong.
        """
        validate_indexes(self.cache, self.holds, self.maybe_stuck)
        validate_stays(self.records, self._wanted.presence.by_label)

    # Changing.

    def apply(self, event: StateEvent, now: float) -> None:
        """Take in new or changed objects."""
        self.version += 1
        if isinstance(event, ObjectsGiven):
            self._give(event, now)
        elif isinstance(event, OtherObjectChanged):
            if self.cache.others.put(event.kind, event.key, event.manifest):
                self._publish(waits.OBJECT, reads_touching(event.kind, event.key))
        elif isinstance(event, RoomGained):
            self._changes.room_gained.update(event.clusters)
        elif isinstance(event, PodVisibilityChanged):
            self.emptying.start_looking(event.clusters, now)
            for record in self.records.values():
                if any(
                    each.cluster in event.clusters for each in record.holds
                ) or not record.stays.keys().isdisjoint(event.clusters):
                    self._update_holds(record, now)
        elif isinstance(event, MembersReplaced):
            self._wanted.presence.forget_tables()
            for record in (each for each in self.records.values() if each.stays or each.holds):
                self._update_holds(record, now)
        elif isinstance(event, TemplateRead):
            found = self.records.get(event.read.key)
            if (sizing := self.templates.take(event, found, now)) and found:
                self._resize(found, sizing, now)
        elif isinstance(event, ResourceGiven):
            if found := self.records.get(event.key):
                self._resize(found, Sizing(event.workload, labels=event.labels), now)
        elif isinstance(event, PodsCounted):
            if found := self.records.get(event.key):
                self._take_count(found, event)
                self._update_holds(found, now)
        elif event.kind == "Cluster":
            self._note_cluster(self.cache.apply(event, now), now)
        elif event.kind == "FederatedResourceQuota":
            namespace, _, name = event.key.partition("/")
            with self._changing_quota(namespace, name):
                self.cache.apply(event, now)
        else:
            with self._changing(event.key, now):
                self.cache.apply(event, now)

    def reconfigure(self, kinds: Iterable[ObjectKind], now: float, *, interprets: bool) -> None:
        """The plugins are others, and read these kinds. `interprets` if the interpreters are."""
        self.version += 1
        self.cache.others.declare(kinds)
        for record in self.records.values() if interprets else ():
            record.stuck_at = None
            if record.template and record.template.manifest:
                self._resize(record, self.templates.interpret_again(record), now)

    def look_again_at(self, records: Iterable[Record]) -> None:
        """Have the next step take these bindings as if they had a new version."""
        for record in records:
            self._changes.bindings.setdefault(record, record.stored)

    def advance(self, now: float) -> Changes:
        """Ring the alarms that are due, and hand over all that has changed."""
        self.now = now
        if freed := self.cache.expire(now):
            self.version += 1
            self._publish(waits.QUOTA, freed)
        if reads := {each.name for each in self._changes.topics if each.kind == waits.OBJECT}:
            for record in self.templates.depending_on(self.records.values(), reads):
                self._resize(record, self.templates.interpret_again(record), now)
        self.catch_up(now)
        changes, self._changes = self._changes, Changes()
        return changes

    def catch_up(self, now: float) -> set[str]:
        """Take in the pods that have come and gone. Gives the clusters where more is held now."""
        gaps = set()
        for record in self._wanted.presence.concerned(now):
            before = record.holds
            self._update_holds(record, now)
            gaps |= {
                name
                for name in record.stays
                if pods_awaited(record.holds, name) - pods_awaited(before, name)
            }
        return gaps

    def sizing(self, record: Record, urgency: Urgency, now: float) -> Sizing | None:
        """Before a decision: what has come of a binding's resource; ``None`` until it is read."""
        sizing = self.templates.ask(record, urgency, now)
        if sizing and sizing.fault:
            self._resize(record, sizing := self.templates.interpret_again(record), now)
            del self._changes.sized[record]  # it is about to be decided on
            self._changes.topics.discard(Topic(waits.BINDING, record.key))
        return sizing

    def assume(self, record: Record, targets: tuple[Target, ...], now: float) -> None:
        """Count a binding as having these targets, until its write ends."""
        with self._changing(record.key, now, always=True):
            self.cache.assume(record, targets)

    def assume_claim(self, record: Record, claim: StoredClaim | None, now: float) -> None:
        """Count a binding as having this claim or none, until its write ends."""
        record.assumed_claim = AssumedClaim(claim)
        self._update_holds(record, now)

    def hold_unwritten(
        self, record: Record, targets: Sequence[Target], *, may_be_stored: bool = False
    ) -> list[Hold]:
        """Hold a placement that could not be written, or none. Gives the holds that have shrunk."""
        new = list(holds_for_unwritten(record, targets, may_be_stored=may_be_stored))
        shrunk = self.holds.replace(record, [Purpose.UNWRITTEN], new)
        self.version += bool(new or shrunk)
        return shrunk

    def rest(self, record: Record, until: float) -> None:
        """Write no eviction or move for a binding until then."""
        record.rests_until = until
        self.alarms.set(record, self._end_rest, until)

    def end_write(self, record: Record, event: WriteEnded, now: float, *, is_last: bool) -> None:
        """Take in what a write has left. `is_last` is false if another one follows."""
        self._changes.writes_ended.append((record, event))
        record.note(now, f"not written: {event.problem}" if event.failure else "written")
        always = record.assumed is not None or record.assumed_claim is not None
        with self._changing(record.key, now, always=always):
            if event.manifest:
                self.cache.apply_written(record, Manifest(event.manifest), now)
            elif record.assumed is not None:
                self.cache.store_assumption(record, record.assumed, now)
            if is_last:
                self.cache.drop_assumption(record, now)
                record.assumed_claim = None

    def _publish(self, kind: str, names: Iterable[object]) -> None:
        self._changes.topics.update(Topic(kind, name) for name in names)

    def _note_room(self, cluster: str) -> None:
        self._changes.room_gained.add(cluster)

    def _end_rest(self, record: Record, now: float) -> None:
        self._changes.rested[record] = None

    def _give(self, event: ObjectsGiven, now: float) -> None:
        for cluster in event.clusters:
            self._note_cluster(self.cache.put_cluster(cluster, generation=cluster.taints), now)
        for quota in event.quotas:
            with self._changing_quota(quota.namespace, quota.name):
                self.cache.put_quota(quota)
        for manifest in event.others:
            self.cache.others.add(manifest)
        for name, reserved in event.reserved:
            self.holds.give(name, reserved)
        for stored in event.bindings:
            with self._changing(stored.key, now):
                record = self.cache.put_binding(stored, now)
                record.counted = event.counts.get(stored.key, record.counted)
        self._changes.to_decide += (self.records[key] for key in event.to_decide)

    def _take_count(self, record: Record, count: PodsCounted | None) -> None:
        record.counted = count
        self.maybe_stuck.pop(record, None)
        if count is None or count.has_pending:
            self.maybe_stuck[record] = None

    def _resize(self, record: Record, sizing: Sizing, now: float) -> None:
        self._changes.sized[record], record.shares = None, None
        if sizing.is_provisional and record.template:
            self.alarms.set(record, self._read_again, record.template.read_again_at)
        if sizing.workload != record.binding.interpreted:
            self._publish(waits.BINDING, [record.key])
        if sizing.workload and (sizing.workload.is_suspended or sizing.workload.has_finished):
            self._publish(waits.QUOTA, [record.binding.namespace])
        with self._changing(record.key, now, always=True):
            self.cache.set_resource(record, sizing.workload, sizing.labels)
        for claimant, claim in self.claimants():  # only now may it be known which its pods are
            if any(each.binding == record.key for each in claim.victims):
                self._update_holds(claimant, now)

    def _read_again(self, record: Record, now: float) -> None:
        self.templates.ask(record, IN_THE_BACKGROUND, now)

    def _note_cluster(self, change: ClusterChange | None, now: float) -> None:
        if change and change.new is None:
            self.steady_since.pop(change.name, None)
        elif change and change.unsettles:
            self.steady_since[change.name] = now
        if change and change.may_change_eligibility:
            self._changes.clusters.append(change)
            self._publish(waits.OBJECT, [EVERY_CLUSTER])
        if change and change.new and (not change.old or change.old.summary != change.new.summary):
            self._wanted.gaps.summarised_at[change.name] = now
            for slot in list(self.holds.shared.by_slot(change.name)):
                if isinstance(slot, Slot) and slot.purpose == Purpose.UNSHOWN:
                    self._update_holds(self.records[slot.owner], now)
        if change and change.gained_room:
            self._note_room(change.name)

    @contextlib.contextmanager
    def _changing_quota(self, namespace: str, name: str) -> Iterator[None]:
        old = self.cache.quotas.get(namespace, {}).get(name)
        yield
        new = self.cache.quotas.get(namespace, {}).get(name)
        if old and (new is None or new.is_roomier_than(old)):
            self._publish(waits.QUOTA, [namespace])
            self._publish(waits.STORED_QUOTA, [namespace])

    @contextlib.contextmanager
    def _changing(self, key: str, now: float, *, always: bool = False) -> Iterator[None]:
        """Around a change to a binding in the cache: updates its record, and notes what it frees.

        :param always: What it holds may change, even if it gets no new version.
        """
        bindings, (namespace, _, name) = self.cache.bindings, key.rpartition("/")
        before, indexed = self.records.get(key), bindings.get(namespace, name)
        old, in_use = before.stored if before else None, bindings.usage(namespace)
        yield
        record = self.records.get(key)
        if record is before and (record is None or (record.stored is old and not always)):
            return
        self.version += 1
        if before and before is not record:
            self._remove(before, now)
            old = None
        if record:
            self._follow(record, old, now)
        for claimant, claim in self.claimants():  # its pods and its deadline may be others now
            if any(each.binding == key for each in claim.behind):
                self._update_holds(claimant, now)
        if uses_less(bindings.usage(namespace), in_use):
            self._publish(waits.QUOTA, [namespace])
        self._publish(waits.GROUP, moved_groups(indexed, bindings.get(namespace, name)))

    def _remove(self, record: Record, now: float) -> None:
        self._changes.remove(record)
        self.maybe_stuck.pop(record, None)
        self._wanted.presence.forget(record)
        if with_finish(record, record.binding).has_finished:
            self._changes.room_gained.update(record.binding.held)
        else:
            self._note_ending_pods(record.binding.held, now)
        self._note_freed(record, self.holds.replace(record, _EVERY_PURPOSE, ()))

    def _follow(self, record: Record, old: StoredBinding | None, now: float) -> None:
        """Bring a record up to date with its binding, which may have a new version."""
        if old is None:
            self._take_count(record, record.counted)
        if record.stored is not old:
            self._changes.bindings.setdefault(record, old)
            if old:
                self._note_ending_pods(shrinking_clusters(old.binding, record.binding), now)
            self.old_pods.follow(record, old, now)
            note_times(record, old, now)
            self.avoidance.follow(record, old, now)
            self._wanted.follow(record, old, now)
        finish, had_restarted = record.finish, record.has_restarted
        follow_finish(record, old, self.running)
        if record.finish != finish or record.has_restarted != had_restarted:
            self.cache.index(record)
            self._publish(waits.QUOTA, [record.binding.namespace])
            self._publish(waits.BINDING, [record.key])
        if record.binding.targets:  # only its resource tells which its pods are
            self.templates.ask(record, IN_THE_BACKGROUND, now)
        self._update_holds(record, now)

    def _note_ending_pods(self, clusters: Iterable[str], now: float) -> None:
        for name in clusters:
            self._note_room(name)
            self.emptying.begin(name, now)

    def _update_holds(self, record: Record, now: float) -> None:
        """Work out what a binding holds now. It is also the alarm for when a hold runs out."""
        self.version += 1
        if record.stays:
            self._changes.counted[record] = None
        holds = self._wanted.holds_of(record, now)
        shrunk = self.holds.replace(record, _EVERY_PURPOSE, holds)
        self._note_freed(record, shrunk)
        ends = [each.until for each in holds] + [each.until for each in record.awaited.values()]
        self.alarms.set(record, self._update_holds, min(ends, default=math.inf))
        if ends:  # what it holds must have its real size
            self.templates.ask_for_held(record, now)
        if shrunk and self.has_grown(record):
            running, _ = self._wanted.without_growth(record, record.binding)
            if not has_grown(record, running):
                self._publish(waits.BINDING, [record.key])

    def _note_freed(self, record: Record, shrunk: Sequence[Hold]) -> None:
        self._changes.room_gained.update(each.cluster for each in shrunk if each.pods)
        if any(each.share for each in shrunk):
            self._publish(waits.QUOTA, [record.binding.namespace])
            self._publish(waits.GROUP, peer_groups(record.binding))
        if any(each.purpose is Purpose.CLAIM for each in shrunk):
            self._changes.topics.add(waits.CLAIM_ENDED)
