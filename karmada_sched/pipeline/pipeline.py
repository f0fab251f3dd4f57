"""The one pipeline that the library, the command and the servers all run."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

import attrs

from karmada_sched.errors import (
    DeadlineExceededError,
    PluginError,
    StuckCallError,
    brief,
    first_few,
    suggest,
)
from karmada_sched.framework.chains import DECIDING_HOOKS
from karmada_sched.framework.checks import check_type
from karmada_sched.framework.profile import Run, Timing
from karmada_sched.framework.profiles import Profiles
from karmada_sched.framework.watchdog import Watchdog
from karmada_sched.member.local import LocalMember
from karmada_sched.model.answers import Later
from karmada_sched.model.binding import (
    DEFAULT_SCHEDULER,
    Binding,
    Eviction,
    Target,
    clusters_gaining,
    clusters_losing,
)
from karmada_sched.model.fields import Warn
from karmada_sched.model.objects import Objects, Read
from karmada_sched.model.placement import ClusterAffinity
from karmada_sched.model.sized import as_sized
from karmada_sched.pipeline.attempt import Attempt
from karmada_sched.pipeline.decision import Decision, Reason, faulty_decision
from karmada_sched.pipeline.evidence import Evidence
from karmada_sched.pipeline.finished import staying
from karmada_sched.pipeline.job_split import has_fixed_split
from karmada_sched.pipeline.no_placement import FinalRefusalError, NoPlacementError
from karmada_sched.pipeline.obstacle import Cause, Obstacle
from karmada_sched.pipeline.patches import SUCCESS_MESSAGE
from karmada_sched.pipeline.returning import has_looked_elsewhere, needless_evictions
from karmada_sched.pipeline.world import World

_log = logging.getLogger(__name__)
_Result = TypeVar("_Result")
_FINISHED = "The workload has finished."
_NOT_AGAIN = "it has finished, so it is not placed again"


@attrs.frozen
class Pipeline:
    """Makes decisions. It changes nothing: the caller applies them."""

    registry: Profiles
    timeout: float = 3.0
    """Seconds that each plugin gets."""
    keep_empty: bool = False
    """Karmada's ``--enable-empty-workload-propagation``."""
    watchdog: Watchdog | None = None
    """Servers have one, so that a plugin call that never returns does not stop them."""
    results_are_kept: bool = False
    """As for `Run`."""
    may_guess: bool = True
    """Whether a cluster's summary may stand in for nodes that should be known, and are not."""
    overdue: list[Timing] | None = None
    """If given, a call that reaches its deadline ends all work, and changes no answer."""
    clock: Callable[[], float] = attrs.field(default=lambda: 0.0, kw_only=True)
    """Gives the hooks their ``now``."""
    on_fault: Warn = attrs.field(default=partial(_log.warning, "%s"), kw_only=True)
    """Is told of each fault of a plugin that fails no decision."""
    stuck_plugins: Callable[[], Collection[str]] = attrs.field(kw_only=True)
    """The watchdog's, which a pipeline for trials keeps."""

    @stuck_plugins.default
    def _stuck_plugins(self) -> Callable[[], Collection[str]]:
        return self.watchdog.stuck_plugins if self.watchdog else tuple

    def check_in_time(self) -> None:
        """Raise `DeadlineExceededError` if there is a call in `overdue`."""
        if self.overdue:
            plugin, hook = self.overdue[0].plugin, self.overdue[0].hook
            raise DeadlineExceededError(
                f"plugin {plugin} has used up its {self.timeout:g}s in {hook}, so the "
                "result would depend on the speed of this machine"
            )

    def for_trials(self) -> Pipeline:
        """This pipeline for use inside a plugin's call, which is watched already.

        Pods are ended on the word of a trial, so it counts no room that is only guessed.
        """
        return attrs.evolve(self, watchdog=None, may_guess=False)

    def run_for(self, scheduler_name: str, objects: Objects) -> Run:
        """A run of that name's profile, or failing that of the default one."""
        profile = self.registry.profile_for(scheduler_name) or self.registry.default_profile
        self.check_in_time()
        return Run(
            profile,
            self.timeout,
            results_are_kept=self.results_are_kept,
            objects=objects,
            overdue=self.overdue,
            now=self.clock(),
            stuck=self.stuck_plugins(),
        )

    def ask(self, question: Callable[[], _Result], seconds: float = math.inf) -> _Result:
        """Run code that calls plugins and changes nothing, under the watchdog if there is one."""
        return self.watchdog.run(question, seconds) if self.watchdog else question()

    def ask_about(self, run: Run, hook: str, question: Callable[[], _Result]) -> _Result:
        """`ask`, for a hook that is called so often that the default plugins are not watched."""
        return self.ask_chains(run, (hook,), question)

    def ask_chains(
        self, run: Run, hooks: Iterable[str], question: Callable[[], _Result]
    ) -> _Result:
        """`ask_about`, for several hooks. Handing work to another thread slows it down."""
        links = run.profile.links
        if self.watchdog and not all(link.is_default for hook in hooks for link in links[hook]):
            return self.watchdog.run(question)
        return question()

    def decide(self, binding: Binding, world: World) -> Decision:
        """Place one binding. A plugin's fault fails this decision and raises nothing."""
        name, profiles = binding.scheduler_name, self.registry.profiles
        if self.registry.profile_for(name) is None:
            problem = f"no profile has the schedulerName {brief(name)}{suggest(name, profiles)}"
            return faulty_decision(binding, problem)
        if binding.has_finished:
            targets = staying(sorted(binding.targets, key=lambda each: each.name), world.clusters)
            return Decision(
                binding,
                Reason.SUCCESS,
                _FINISHED,
                targets,
                binding.observed_affinity,
                (_NOT_AGAIN,),
            )
        reads: set[Read] = set()
        run = self.run_for(name, world.objects.noting_reads(reads)).about(binding)
        run.wants_totals, run.now = bool(binding.targets), world.now
        if name not in (*profiles, DEFAULT_SCHEDULER):
            run.warn(f"no profile is configured for schedulerName {brief(name)}; used the default")
        while True:
            decide = partial(self._decide, run, binding, world, reads)
            try:
                if self.watchdog and _may_take_long(binding, world):
                    return self.ask(decide)
                return self.ask_chains(run, DECIDING_HOOKS, decide)
            except PluginError as error:
                if not _is_newly_stuck_and_optional(run, error):
                    return faulty_decision(binding, error)
                # The abandoned thread may yet write to the old run's lists.
                run = attrs.evolve(run, stuck={*run.stuck, error.plugin}, warnings=[], timings=[])

    def _decide(self, run: Run, binding: Binding, world: World, reads: set[Read]) -> Decision:
        if held := _hold(run, binding, world):
            return _failed(run, binding, held, [held], reads)
        needless = needless_evictions(binding, world.clusters) if binding.evictions else []
        called_off = [each for each in needless if has_looked_elsewhere(binding, each)]
        decision = self._try_affinities(run, binding, world, reads, called_off)
        with_pods = [each for each in needless if each.keeps_pods and each not in called_off]
        if with_pods and not decision.scheduled:
            decision = self._try_affinities(run, binding, world, reads, called_off + with_pods)
        if binding.dispatch_suspended and (paused := _pause(decision, world)):
            return _failed(run, binding, paused, [paused], reads)
        return decision

    def _try_affinities(
        self,
        run: Run,
        binding: Binding,
        world: World,
        reads: set[Read],
        called_off: Sequence[Eviction],
    ) -> Decision:
        failures: list[_Failure] = []
        sets_are_on, guess = "MultiplePodTemplatesScheduling" in self.registry.gates, None
        for affinity in _affinities_to_try(binding):
            name = affinity.name if affinity else ""
            attempt = Attempt(
                run,
                world,
                binding,
                affinity,
                called_off,
                sets_are_on=sets_are_on,
                may_guess=self.may_guess,
            )
            try:
                targets = attempt.place(keep_empty=self.keep_empty)
            except NoPlacementError as error:
                failure = _Failure(
                    name,
                    error.reason,
                    str(error),
                    error.obstacle,
                    attempt.evidence,
                    attempt.returned,
                )
                failures.append(failure)
                if isinstance(error, FinalRefusalError):
                    return guess or _failed(run, binding, failure, failures, reads)
            except PluginError as error:
                obstacle = Obstacle.of_fault(error)
                fault = _Failure("", Reason.SCHEDULER_ERROR, str(error), obstacle, attempt.evidence)
                return _failed(run, binding, fault, [*failures, fault], reads)
            else:
                decision = Decision(
                    binding,
                    Reason.SUCCESS,
                    SUCCESS_MESSAGE,
                    targets,
                    affinity_name=name,
                    warnings=(*_warnings_of_guess(attempt.guessed_on), *run.warnings),
                    failed_affinities=_by_affinity(failures),
                    timings=tuple(run.timings),
                    evidence=attempt.evidence,
                    stranded=first_few(attempt.stranded, 5) if attempt.stranded else "",
                )
                if not attempt.guessed_on or attempt.returned or not _is_free_to_look_on(binding):
                    return decision
                guess = guess or decision
                why = f"the nodes of {first_few(attempt.guessed_on)} are not known"
                obstacle = Obstacle(Cause.ROOM)
                failures.append(_Failure(name, Reason.UNSCHEDULABLE, why, obstacle, Evidence()))
        return guess or _failed(run, binding, failures[0], failures, reads)


class _Failure(NamedTuple):
    affinity: str
    reason: Reason
    message: str
    obstacle: Obstacle
    evidence: Evidence
    returned: tuple[Target, ...] | None = None
    """Pods that still run go back even so, or Karmada would delete them."""


def _may_take_long(binding: Binding, world: World) -> bool:
    """Even with the default plugins, if they must pack its pods or wait for a server."""
    workload = binding.interpreted or binding.workload
    if workload.components or (workload.request and workload.request.constraints):
        return True
    return not all(isinstance(each, LocalMember) for each in world.members.values())


def _is_newly_stuck_and_optional(run: Run, error: PluginError) -> bool:
    links = run.profile.links.get(error.hook, ())
    is_optional = any(each.is_optional and each.plugin == error.plugin for each in links)
    return is_optional and isinstance(error, StuckCallError) and error.plugin not in run.stuck


def _hold(run: Run, binding: Binding, world: World) -> _Failure | None:
    answer = run.profile.links["hold_binding"] and run.ask_first(
        "hold_binding",
        lambda given: check_type(given, Later),
        binding=as_sized(binding),
        bindings=world.bindings,
    )
    if not answer:
        return None
    obstacle = Obstacle(Cause.PLUGIN, retry_in=answer[1].seconds)
    return _Failure("", Reason.WAITING, str(answer[1].message), obstacle, Evidence())


def _pause(decision: Decision, world: World) -> _Failure | None:
    """Karmada would delete the workload where it is, and create it nowhere."""
    binding, new = decision.binding, decision.targets
    old = staying(binding.targets, world.clusters) if decision.changes_placement else ()
    left = [each.name for each in old if each.name not in decision.clusters]
    evicted = [each.share for each in binding.evictions if each.is_for_taint and each.keeps_pods]
    before = attrs.evolve(binding, targets=(*evicted, *binding.targets))
    if not left and clusters_gaining(before, new):
        left = clusters_losing(staying(before.targets, world.clusters), new)
    if not left:
        return None
    message = f"its dispatch is suspended, so it stays on {first_few(left)} until that ends"
    return _Failure("", Reason.WAITING, message, Obstacle(Cause.PLUGIN), Evidence())


def _is_free_to_look_on(binding: Binding) -> bool:
    """Whether a later affinity would end no pod, and be taken only if it has room."""
    needs_room = binding.placement.follows_capacity or as_sized(binding).is_set
    return needs_room and not binding.targets


def _warnings_of_guess(clusters: Sequence[str]) -> list[str]:
    if not clusters:
        return []
    return [
        f"the nodes of {first_few(clusters)} are not known, so it is placed there by the summary "
        "alone, and its pods may find no node"
    ]


def _failed(
    run: Run, binding: Binding, reported: _Failure, tried: list[_Failure], reads: set[Read]
) -> Decision:
    obstacle = Obstacle.of_all(reported.obstacle, [each.obstacle for each in tried])
    obstacle = attrs.evolve(obstacle, objects_read=frozenset(reads))
    return Decision(
        binding,
        reported.reason,
        reported.message,
        () if reported.reason is Reason.NO_CLUSTER_FIT else reported.returned or binding.targets,
        warnings=tuple(run.warnings),
        failed_affinities=_by_affinity(tried),
        timings=tuple(run.timings),
        evidence=attrs.evolve(reported.evidence, obstacle=obstacle),
    )


def _by_affinity(failures: list[_Failure]) -> tuple[tuple[str, str], ...]:
    return tuple((each.affinity, each.message) for each in failures if each.affinity)


def _affinities_to_try(binding: Binding) -> Sequence[ClusterAffinity | None]:
    terms = binding.placement.ordered_affinities
    if not terms:
        return [binding.placement.affinity]
    names = [term.name for term in terms]
    starts_over = binding.fresh and not (binding.targets and has_fixed_split(binding))
    if starts_over or binding.observed_affinity not in names:
        return terms
    return terms[names.index(binding.observed_affinity) :]
