"""Plays arrivals, run times and outages on a virtual clock, and keeps the record."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable
from functools import partial

import attrs

from karmada_sched.errors import counted
from karmada_sched.manifests.history import History
from karmada_sched.manifests.reader import Progress
from karmada_sched.model.binding import Target
from karmada_sched.model.resources import PODS
from karmada_sched.model.sized import as_sized
from karmada_sched.pipeline.pipeline import Pipeline
from karmada_sched.simulation.simulate.replay import Replay
from karmada_sched.simulation.simulate.results import Simulation, WorkloadRun
from karmada_sched.simulation.simulate.timeline import (
    Lifetime,
    read_lifetime,
    read_outages,
    warn_of_times,
)
from karmada_sched.simulation.world.capacity import Measurement, usage
from karmada_sched.simulation.world.fleet import describe_withheld
from karmada_sched.simulation.world.listener import Listener
from karmada_sched.simulation.world.playback import Playback
from karmada_sched.simulation.world.rollout import roll_out
from karmada_sched.simulation.world.scene import Entry, Scene
from karmada_sched.simulation.world.store import Store


@attrs.define(eq=False)
class _Life:
    """One workload's record so far."""

    entry: Entry
    times: Lifetime
    has_arrived: bool = False
    started: float | None = None
    finished: float | None = None
    deleted: float | None = None
    next_step: Callable[[], object] | None = None
    """Its start or its end on the agenda, while it has its room."""
    lost: float = 0.0
    stranded_on: set[str] = attrs.field(factory=set)
    placements: list[tuple[float, dict[str, int]]] = attrs.field(factory=list)
    evictions: list[tuple[float, str]] = attrs.field(factory=list)


def simulate_scene(
    pipeline: Pipeline, scene: Scene, until: float, on_progress: Progress
) -> Simulation:
    """Run for `until` seconds, or until nothing more can happen."""
    playback = _playback_of(pipeline, scene)
    playback.listener = record = _Record(pipeline, playback, on_progress)
    workloads = {id(each.source) for each in scene.entries}
    for manifest in scene.others:
        is_cluster = (manifest.group, manifest.kind) == ("cluster.karmada.io", "Cluster")
        if not is_cluster and id(manifest) not in workloads:
            warn_of_times(manifest)
        for begins, lasts in read_outages(manifest) if is_cluster else ():
            if lasts:
                record.at(begins, partial(playback.take_down, manifest.name))
                record.at(round(begins + lasts, 6), partial(playback.bring_up, manifest.name))
    playback.play(scene.start + until)
    return record.result(until if until < math.inf else playback.last_change - scene.start)


def _playback_of(pipeline: Pipeline, scene: Scene) -> Playback:
    histories = {e.key: history for e in scene.entries if (history := History.read(e.source))}
    if histories:
        return Replay(pipeline, scene, histories)
    return Playback(pipeline, scene, scene.new_fleet(), Store(), scene.start)


class _Record(Listener):
    """Starts and ends workloads at their times, and notes all that happens."""

    def __init__(self, pipeline: Pipeline, playback: Playback, on_progress: Progress) -> None:
        self._pipeline, self._playback, self._on_progress = pipeline, playback, on_progress
        self._lives = {
            entry.key: _Life(entry, read_lifetime(entry.source)) for entry in playback.scene.entries
        }
        arrivals: dict[float, list[_Life]] = {}
        for life in self._lives.values():
            arrivals.setdefault(life.times.arrives_at, []).append(life)
        for moment, lives in arrivals.items():
            self.at(moment, partial(self._arrive, lives))
        for life in self._lives.values():
            self._put_changes_on_agenda(life)
        self._waiting = self._ever_started = 0
        self._queue: list[tuple[float, float]] = []
        self._nodes: list[tuple[float, float]] = []
        self._size_at_first, self._used_at_first = Counter[str](), Counter[str]()
        for host in playback.fleet.hosts.values():
            allocatable, used = usage(host)
            self._size_at_first.update(allocatable)
            self._used_at_first.update(used)
        self._sizes: dict[str, list[tuple[float, float]]] = {}
        self._allocation: dict[str, list[tuple[float, float]]] = {}
        self._at_first = self._at_fullest = Measurement(playback.fleet)
        self._largest = Counter[str]()
        self._most_used: Counter[str] | None = None

    @property
    def _now(self) -> float:
        return round(self._playback.now - self._playback.scene.start, 6)

    def at(self, moment: float, action: Callable[[], object]) -> None:
        """Put an action on the agenda, so many seconds from the start."""
        self._playback.agenda.set(action, self._playback.scene.start + moment)

    def placed(self, key: str, targets: tuple[Target, ...]) -> None:
        shares = {each.name: each.replicas for each in targets}
        self._lives[key].placements.append((self._now, shares))

    def evicted(self, key: str, why: str) -> None:
        life = self._lives[key]
        life.evictions.append((self._now, why))
        self._start_over(life)

    def interrupted(self, key: str) -> None:
        self._start_over(self._lives[key])

    def counted(self, key: str) -> None:
        life, playback = self._lives[key], self._playback
        if playback.fleet.pending(key):
            life.stranded_on |= playback.autoscalers.stranded_on(key)
        elif (
            life.next_step is None
            and playback.is_scheduled(key)
            and not playback.fleet.withheld(key)
        ):
            if life.times.starts_in:
                life.next_step = partial(self._start, life)
                self.at(self._now + life.times.starts_in, life.next_step)
            else:
                self._start(life)

    def settled(self) -> None:
        hosts, used = self._playback.fleet.hosts.values(), Counter[str]()
        self._note(self._queue, self._waiting)
        self._note(self._nodes, sum(each.node_count for each in hosts))
        if not self._sizes or any(each.grown for each in hosts):
            self._note_sizes()
        for name, series in self._allocation.items():
            used[name] = self._used_at_first[name] + sum(each.taken[name] for each in hosts)
            self._note(series, used[name])
        if self._most_used is None or self._fullness(used) > self._fullness(self._most_used):
            self._most_used, self._at_fullest = used, Measurement(self._playback.fleet)

    def result(self, end: float) -> Simulation:
        """All that has been noted."""
        return Simulation(
            workloads=tuple(self._run_of(life, end) for life in self._lives.values()),
            end=end,
            allocatable={name: self._largest[name] for name in sorted(self._allocation)},
            allocation=dict(sorted(self._allocation.items())),
            sizes=self._sizes,
            nodes=self._nodes,
            scalings=self._playback.autoscalers.scalings(),
            queue=self._queue,
            capacity=self._at_first.against(
                self._at_fullest, self._pipeline, self._playback.scene.warn
            ),
        )

    def _note_sizes(self) -> None:
        sizes = self._size_at_first.copy()
        for host in self._playback.fleet.hosts.values():
            sizes.update(host.grown)
        for name in (+sizes).keys() - self._sizes.keys() - {PODS}:
            self._sizes[name], self._allocation[name] = [(0.0, 0)], [(0.0, 0)]
        self._largest |= sizes
        for name, series in self._sizes.items():
            self._note(series, sizes[name])

    def _fullness(self, used: Counter[str]) -> float:
        return sum(used[name] / self._largest[name] for name in sorted(used))

    def _note(self, series: list[tuple[float, float]], value: float) -> None:
        if series and series[-1][1] == value:
            return
        if series and series[-1][0] == self._now:
            series.pop()
        if not series or series[-1][1] != value:
            series.append((self._now, value))

    def _arrive(self, lives: list[_Life]) -> None:
        playback = self._playback
        for life in lives:
            life.has_arrived = True
        self._waiting += len(lives)
        playback.add(life.entry for life in lives)
        for life in lives:
            playback.evict_from_absent_clusters(life.entry.key)
            roll_out(playback, life.entry)
            for target in life.entry.binding.targets:
                playback.evict_by_taints(target.name, [life.entry.key])

    def _put_changes_on_agenda(self, life: _Life) -> None:
        entry, times = life.entry, life.times
        if times.rescales and (entry.workload.components or not entry.binding.has_replicas):
            raise entry.source.error("", "has no replicas of one kind, so it cannot be rescaled")
        for moment, replicas in times.rescales:
            self.at(moment, partial(self._playback.rescale, entry.key, replicas))
        if times.deleted_at < math.inf:
            self.at(times.deleted_at, partial(self._delete, life))

    def _start(self, life: _Life) -> None:
        life.started, life.next_step = self._now, partial(self._finish, life)
        seconds = max(life.times.runs_for, self._playback.least_run_time(life.entry.key))
        self.at(self._now + seconds, life.next_step)
        self._playback.expect_end(life.entry.key, seconds)
        self._waiting -= 1
        self._ever_started += not life.evictions
        self._on_progress("simulating", self._ever_started, len(self._lives))

    def _delete(self, life: _Life) -> None:
        self._call_off_next_step(life)
        if life.started is None:
            life.deleted = self._now
            self._waiting -= 1
            self._playback.remove(life.entry.key)
        elif life.finished is None:
            self._finish(life)

    def _finish(self, life: _Life) -> None:
        life.finished = self._now
        self._playback.remove(life.entry.key)

    def _start_over(self, life: _Life) -> None:
        self._call_off_next_step(life)
        if life.started is not None:
            life.lost += self._now - life.started
            life.started = None
            self._waiting += 1

    def _call_off_next_step(self, life: _Life) -> None:
        if life.next_step:
            self._playback.agenda.cancel(life.next_step)
            self._playback.expect_end(life.entry.key, math.inf)
            life.next_step = None

    def _run_of(self, life: _Life, end: float) -> WorkloadRun:
        binding, playback = as_sized(life.entry.binding), self._playback
        demand, units = binding.demand, max(binding.replicas, bool(binding.workload.components))
        resources = demand.resources if demand else {}
        run = WorkloadRun(
            binding=binding.key,
            namespace=binding.namespace,
            priority=binding.priority,
            requests={name: amount * units for name, amount in resources.items()},
            arrived=life.times.arrives_at if life.has_arrived else None,
            started=life.started,
            finished=life.finished,
            deleted=life.deleted,
            lost=life.lost,
            clusters=life.placements[-1][1] if life.placements else {},
            placements=tuple(life.placements),
            evictions=tuple(life.evictions),
            stranded_on=sorted(life.stranded_on),
        )
        if not life.has_arrived:
            return run
        until = next(each for each in (life.started, life.deleted, end) if each is not None)
        waited = until - life.times.arrives_at - life.lost
        run = attrs.evolve(run, waited=round(max(waited, 0), 6))
        if life.started is not None or life.deleted is not None:
            return run
        if (decision := playback.decisions.get(binding.key)) and not decision.scheduled:
            return attrs.evolve(run, message=decision.message, decision=decision)
        if withheld := playback.fleet.withheld(binding.key):
            return attrs.evolve(run, message=describe_withheld(withheld))
        pending = playback.fleet.pending(binding.key).items()
        where = ", ".join(
            f"{counted(pods, 'of its pods finds', 'of its pods find')} no node on {name}"
            for name, pods in pending
        )
        otherwise = "its pods are starting" if life.next_step else "no scheduler has decided on it"
        return attrs.evolve(run, message=where or otherwise)
