"""`Scheduler`: the library's plugins, members and held room, kept for many calls."""

from __future__ import annotations

import contextlib
import math
import os
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Self

import attrs

from karmada_sched.errors import ConfigError, InputError, brief
from karmada_sched.framework.gates import Gates
from karmada_sched.framework.profile import Monitor, Profile
from karmada_sched.library.choosing import Chooser
from karmada_sched.library.control_plane import ControlPlaneFinder
from karmada_sched.library.estimating import estimate_each
from karmada_sched.library.held_room import HeldRoom
from karmada_sched.library.inputs import InputReader, Inputs
from karmada_sched.library.members import KeptMembers
from karmada_sched.library.note_taker import NoteTaker
from karmada_sched.library.results import Choice, DecisionList, EstimateList
from karmada_sched.library.scheduling import named, schedule_in_turn
from karmada_sched.library.sources import (
    Source,
    read_configuration,
    read_scheduler_configurations,
)
from karmada_sched.live.members.opening import MemberSettings
from karmada_sched.loading.registry import Registry
from karmada_sched.manifests.reader import Progress, Reader
from karmada_sched.manifests.unsized import NotSized
from karmada_sched.model.fields import Warn, ignore
from karmada_sched.pipeline.decision import Decision
from karmada_sched.pipeline.pipeline import Pipeline
from karmada_sched.rpc.endpoint import Endpoint

if TYPE_CHECKING:  # only the calls that need the simulator wait for it to load
    from karmada_sched.simulation.plan.changes import Plan
    from karmada_sched.simulation.simulate.results import Simulation
    from karmada_sched.simulation.world.capacity import ClusterCapacity
    from karmada_sched.simulation.world.scene import Scene

_SECONDS_FOR_A_CALL, _SECONDS_IN_A_WHAT_IF = 3.0, 60.0
_NAMESPACE = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")


class Scheduler:
    """A scheduler whose plugins and members are set up once, for many calls. It writes nothing.

    Wherever objects are wanted, give a path (a file, a folder, or ``-``), a dict, an object of
    the `kubernetes` client, or a list of these. Close it, or use it in a ``with`` block.
    Threads may call any method at once, except `close`.

    :param members: For each cluster name, its Nodes, Pods and ResourceQuotas; or
        ``context:NAME`` to follow them through a kubeconfig context; or ``grpc://HOST:PORT``
        to ask a running estimator.
    :param kubeconfig: A Karmada control plane, whose Clusters, policies and quotas each call reads.
        Beside members that are contexts, it may be any kubeconfig that has them.
    :param all_members: Follow the nodes and pods of each of those Clusters, through Karmada's
        cluster proxy. One that cannot be read is estimated from its summary, with a warning.
    :param member_selector: The same for only the Clusters with these labels: ``env=prod``.
    :param contexts: Kubeconfig contexts, each to be the member of its own name, without Karmada.
    :param namespace: That of the objects which name none. By default, the context's.
    :param config: A SchedulerConfiguration.
    :param plugins: Plugin instances, classes, or paths of Python files.
    :param enable: Plugins to switch on or off, as ``--plugins`` takes them: ``*,-Name``.
    :param packing: The packer to ask first.
    :param feature_gates: Karmada's gates, which are on unless they are turned off here.
    :param timeout: Seconds that each plugin gets: by default 3, and 60 in `plan` and `simulate`.
        Those two end with `DeadlineExceededError` if a plugin takes longer.
    :param keep_empty: Keep selected clusters that get no replica.
    :param on_warning: Gets each warning about the input. By default they are logged.
    :param on_progress: Gets a file's name, the bytes read and its size, during long reads.
        With live members it also gets ``members``, how many are read, and how many there are;
        `plan` and `simulate` name their steps in the same way.
    :param on_not_sized: Gets each workload whose pods the result does not allow for. It draws a
        warning too.
    :param bind_by_profile: Have the members of `plan` and `simulate` bind pods by the default
        profile's node plugins, and not by the built-in ones.
    :raises ConfigError: If the configuration or a plugin is wrong.
    :raises InputError: If a member's dump cannot be read.
    """

    _monitor: Monitor | None = None  # for the test kit's subclass to set

    def __init__(
        self,
        *,
        members: Mapping[str, Source] | None = None,
        kubeconfig: str | os.PathLike[str] | None = None,
        config: Source | None = None,
        plugins: Iterable[object] = (),
        enable: str = "*",
        packing: str | None = None,
        feature_gates: Mapping[str, bool] | str = "",
        timeout: float | None = None,
        keep_empty: bool = False,
        on_warning: Warn | None = None,
        on_progress: Progress | None = None,
        on_not_sized: Callable[[NotSized], object] | None = None,
        all_members: bool = False,
        member_selector: str = "",
        contexts: Iterable[str] = (),
        namespace: str = "",
        bind_by_profile: bool = False,
    ) -> None:
        if namespace and not _NAMESPACE.fullmatch(namespace):
            raise InputError(f"{brief(namespace)} cannot be the name of a namespace")
        self._notes = NoteTaker(on_warning, on_not_sized)
        self._warn = self._notes.warn
        self._on_progress = on_progress or (lambda *_: None)
        self._rules: Registry | None = None
        self._rules_lock = threading.Lock()
        self._binds_by_profile = bind_by_profile
        self._reader = Reader(self._warn, on_progress)
        self._kubeconfig = os.fspath(kubeconfig or "")
        follows_all = all_members or bool(member_selector)
        if follows_all and not self._kubeconfig:
            raise ConfigError("to read all members, give the control plane with --kubeconfig")
        self._configuration = configuration = read_configuration(config)
        estimators = Endpoint(()).for_clusters(configuration.estimators)
        schedulers = read_scheduler_configurations(configuration)
        self._registry = Registry(
            configuration,
            [plugins] if isinstance(plugins, str | os.PathLike) else plugins,
            switches=enable,
            packing=packing,
            gates=Gates.of(feature_gates),
            monitor=self._monitor,
        )
        for warning in self._registry.warnings:
            self._warn(warning)
        seconds = _SECONDS_FOR_A_CALL if timeout is None else timeout
        self._pipeline = Pipeline(self._registry, seconds, keep_empty, results_are_kept=True)
        self._timeout_in_what_ifs = _SECONDS_IN_A_WHAT_IF if timeout is None else timeout
        self._registry.start()
        self._held = HeldRoom(self._pipeline)
        settings = MemberSettings(
            kubeconfig=self._kubeconfig,
            schedulers=schedulers,
            node_groups=configuration.node_groups,
        )
        self._members = KeptMembers(self._registry, self._reader, settings, estimators)
        contexts = contexts.split(",") if isinstance(contexts, str) else list(contexts)
        with contextlib.ExitStack() as exits:
            exits.callback(self._registry.close)
            exits.callback(self._members.close)
            plane = self._kubeconfig if follows_all else ""
            self._members.start(members or {}, contexts, plane, member_selector)
            self._exits = exits.pop_all()
        self._notes.keep_for_every_call()
        is_karmada = follows_all or (False if contexts else None)
        self._control_plane = ControlPlaneFinder(
            self._kubeconfig, self._members, self._warn, is_karmada=is_karmada
        )
        self._namespace = namespace

    def schedule(
        self, *sources: Source, only: str | None = None, hold_for: float = 0
    ) -> DecisionList:
        """Place every binding, and every resource that a policy selects.

        They are taken by priority and then in order, each reserving its room for the next.

        :param sources: Clusters, policies, workloads and bindings.
        :param only: Schedule just the binding with this name or ``namespace/name``.
        :param hold_for: For at most how many seconds later calls find that room taken too. It is
            free again on `release`, and pods that a member shows are counted in its place.
        :raises InputError: If an object cannot be read.
        """
        self._notes.begin()
        with self._held.turn(hold_for):
            inputs = self._inputs().read(sources)
            chosen = inputs.subjects if only is None else named(only, inputs.subjects)
            self._notes.report_sizing(chosen)
            held = self._held.current(inputs.members, beside=chosen)
            outcomes = schedule_in_turn(self._pipeline, inputs, chosen, held, self._warn)
            self._held.keep(outcomes, chosen, hold_for)
        decisions = [each.decision for each in outcomes]
        capacity = partial(self._capacity, inputs, decisions)
        return DecisionList(decisions, self._notes.end(inputs.subjects), capacity)

    def where(self, *sources: Source, hold_for: float = 0) -> Choice:
        """Choose the best cluster that takes all the objects whole. It needs no policy.

        :param hold_for: As for `schedule`.
        :raises InputError: If an object cannot be read, or is not sized.
        :raises PluginError: If a plugin other than an estimator is at fault.
        """
        self._notes.begin()
        with self._held.turn(hold_for):
            readings = self._inputs(needs_policies=False).read_for_each_cluster(sources)
            subjects = [subject for each in readings for subject in each.inputs.subjects]
            held = self._held.current(readings[0].inputs.members, beside=subjects)
            chooser = Chooser(self._pipeline, held, self._warn)
            if (fit := chooser.choose(readings)) is None:
                return Choice(None, chooser.refusals)
            self._held.keep(fit.outcomes, subjects, hold_for)
        return Choice(fit.cluster, chooser.refusals, tuple(each.decision for each in fit.outcomes))

    def estimate(self, *sources: Source) -> EstimateList:
        """Count how many replicas, or whole sets, of each workload fit on each cluster.

        It needs no policy, runs no cluster filter, and reserves nothing.

        :raises InputError: If an object cannot be read.
        :raises PluginError: If a plugin other than an estimator is at fault.
        """
        self._notes.begin()
        readings, found = self._inputs(needs_policies=False).read_for_each_cluster(sources), []
        for reading in readings:
            self._notes.report_sizing(reading.inputs.subjects)
            held = self._held.current(reading.inputs.members)
            found += estimate_each(self._pipeline, reading, held, self._warn)
        if not found:
            self._warn("nothing is estimated: no object of the input is known to have pods")
        inputs = readings[0].inputs
        return EstimateList(
            found, self._notes.end(inputs.subjects), partial(self._capacity, inputs, ())
        )

    def plan(
        self,
        *sources: Source,
        without: Iterable[str] = (),
        each_cluster: bool = False,
        base: Source | None = None,
        strict: bool = False,
        recursive: bool = False,
    ) -> Plan:
        """Say what a change will do.

        The present is the bindings of `sources` and of the control plane. The policies and
        workloads of `sources` are the change.

        :param without: Clusters that are lost.
        :param each_cluster: After the change, also try the loss of each cluster.
        :param base: The same objects before the change. Those that `sources` lack are deleted,
            and only what is worse than under the base counts against `Plan.all_is_well`.
        :param strict: Let warnings count against it too, and what is not sized.
        :param recursive: Read the folders inside folders.
        :raises InputError: If an object cannot be read.
        """
        from karmada_sched.library.planning import Planner, PlanOptions

        self._notes.begin()
        lost = [without] if isinstance(without, str) else list(without)
        options = PlanOptions(
            without=lost, each_cluster=each_cluster, base=base, strict=strict, recursive=recursive
        )
        with self._on_virtual_time(results_are_kept=True) as pipeline:
            planner = Planner(
                inputs=self._inputs(),
                pipeline=pipeline,
                scene_of=self._scene,
                notes=self._notes,
                on_progress=self._on_progress,
            )
            return planner.plan(sources, options)

    def simulate(self, *sources: Source, until: float | None = None) -> Simulation:
        """Play the workloads' arrivals and the clusters' outages on a virtual clock.

        :param until: After how many seconds to stop, if anything is still to happen by then.
        :raises InputError: If an object cannot be read.
        """
        from karmada_sched.simulation.simulate.simulate import simulate_scene

        if until is not None and not until >= 0:
            raise InputError(f"until must be a number of seconds, not {until}")
        self._notes.begin()
        inputs = self._inputs().read_with_the_present(sources)
        self._notes.report_sizing(inputs.subjects)
        scene = self._scene(inputs, self._warn)
        end = math.inf if until is None else until
        with self._on_virtual_time(results_are_kept=False) as pipeline:
            result = simulate_scene(pipeline, scene, end, self._on_progress)
        return attrs.evolve(result, notes=self._notes.end(inputs.subjects))

    def release(self, result: Decision | Iterable[Decision] | Choice) -> None:
        """Give back the room that is still held for a result of `schedule` or `where`."""
        decisions = result.decisions if isinstance(result, Choice) else result
        for decision in [decisions] if isinstance(decisions, Decision) else decisions:
            self._held.release(decision)

    def set_member(self, name: str, source: Source) -> None:
        """Add a member or replace it, and wait until it is read. `source` is as in `members`.

        :raises InputError: If its dump cannot be read. Any old member of that name then stays.
        """
        self._notes.begin()
        self._members.set(name, source)

    def remove_member(self, name: str) -> None:
        """Close a member that was given by name.

        :raises InputError: If there is none.
        """
        self._notes.begin()
        self._members.remove(name)

    def close(self) -> None:
        """Close the plugins, and the connections to members and estimators."""
        self._exits.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _inputs(self, *, needs_policies: bool = True) -> InputReader:
        plane = self._control_plane.find(is_needed=needs_policies)
        return InputReader(self._pipeline, self._reader, plane, self._members, self._namespace)

    @contextlib.contextmanager
    def _on_virtual_time(self, *, results_are_kept: bool) -> Iterator[Pipeline]:
        """A pipeline whose answers do not depend on how long its plugins take."""
        pipeline = attrs.evolve(
            self._pipeline,
            timeout=self._timeout_in_what_ifs,
            results_are_kept=results_are_kept,
            overdue=[],
        )
        yield pipeline
        pipeline.check_in_time()

    def _scene(self, inputs: Inputs, warn: Warn) -> Scene:
        from karmada_sched.library.scenes import scene_of, warn_of_replaced_rules

        if self._held.current(inputs.members):
            warn("the room that earlier calls hold is not counted in a plan or simulation")
        if inputs.members and not self._binds_by_profile:
            warn_of_replaced_rules(self._registry.default_profile, warn)
        return scene_of(inputs, self._pipeline, self._member_rules, warn)

    def _capacity(
        self, inputs: Inputs, decisions: Iterable[Decision], warn: Warn
    ) -> tuple[ClusterCapacity, ...]:
        """How full the clusters of `inputs` are, before and after `decisions`."""
        from karmada_sched.library.scenes import scene_of
        from karmada_sched.simulation.world.capacity import capacity_after

        clusters_only = attrs.evolve(inputs, subjects=[])
        scene = scene_of(clusters_only, self._pipeline, self._member_rules, ignore)
        return capacity_after(scene.new_fleet(), decisions, self._pipeline, warn)

    def _member_rules(self) -> Profile:
        from karmada_sched.library.scenes import default_rules, own_rules

        if self._binds_by_profile:
            return own_rules(self._registry)
        with self._rules_lock:
            if self._rules is None:
                self._rules = default_rules(self._configuration)
                self._exits.callback(self._rules.close)
        return self._rules.default_profile
