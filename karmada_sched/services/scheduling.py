"""``serve scheduler`` and ``serve descheduler``."""

from __future__ import annotations

import contextlib
import copy
import logging
from collections.abc import Callable, Iterator
from functools import partial

import attrs

from karmada_sched.engine.engine import Engine
from karmada_sched.engine.options import DeschedulingRules, EngineOptions
from karmada_sched.errors import ConfigError
from karmada_sched.framework.chains import MOVES_STUCK_SETS
from karmada_sched.framework.config import Configuration
from karmada_sched.framework.profiles import Profiles
from karmada_sched.kube.api import Api
from karmada_sched.kube.events import EventRecorder
from karmada_sched.kube.leases import Term
from karmada_sched.kube.limiter import Limiter
from karmada_sched.live.driver import LiveDriver
from karmada_sched.live.forecaster import Forecaster
from karmada_sched.live.members.directory import MemberDirectory
from karmada_sched.live.members.lookup import EstimatorLookup
from karmada_sched.live.members.opening import MemberSettings
from karmada_sched.live.memory_store import MemoryStore
from karmada_sched.live.metrics import (
    DeschedulerMetrics,
    DeschedulerObserver,
    DryRunObserver,
    SchedulerMetrics,
    SchedulerObserver,
)
from karmada_sched.live.setups import Setup, require_quotas_for
from karmada_sched.live.status.address import ReportAddress
from karmada_sched.live.status.publisher import StatusPublisher
from karmada_sched.live.template_reader import TemplateReader
from karmada_sched.live.writer import Writer
from karmada_sched.loading.registry import Registry
from karmada_sched.member.table.stuck import Kind
from karmada_sched.model.binding import DEFAULT_SCHEDULER
from karmada_sched.pipeline.pipeline import Pipeline
from karmada_sched.services.member_setup import ServerMembers
from karmada_sched.services.process import Process
from karmada_sched.services.reloading import Close, Reloader, Switch
from karmada_sched.services.settings import (
    ApiFlags,
    ElectionFlags,
    EngineFlags,
    MemberFlags,
    PluginFlags,
    ProcessFlags,
)

_log = logging.getLogger(__name__)
_EVENT_BURST = 200
_EXPLAIN_BELOW = 100
_READS_FOR_A_WRITE = 5  # they are cheap, and a decision that fails needs one too
_SECONDS_FOR_A_WRITE = 15.0


@attrs.frozen
class SharedFlags:
    """The flags that both programs have."""

    process: ProcessFlags
    access: ApiFlags
    plugins: PluginFlags
    election: ElectionFlags
    engine: EngineFlags
    members: MemberFlags


@attrs.frozen
class SchedulerFlags:
    """The scheduler's flags."""

    shared: SharedFlags
    scheduler_name: str
    enable_scheduler_estimator: bool
    disable_scheduler_estimator_in_pull_mode: bool
    enable_empty_workload_propagation: bool
    dry_run: bool
    stranded_after: float
    forecast_starts: bool


@attrs.frozen
class DeschedulerFlags:
    """The descheduler's flags."""

    shared: SharedFlags
    rules: DeschedulingRules
    move_stuck_sets: bool
    stuck_kinds: tuple[Kind, ...]


def run_scheduler(flags: SchedulerFlags) -> None:
    """Schedule until stopped."""
    shared = flags.shared
    reloader = Reloader(shared.plugins, lambda whole: whole.serving(flags.scheduler_name))
    configuration, registry = reloader.configuration, reloader.registry
    names = tuple(registry.profiles)
    lookup = attrs.evolve(
        _lookup(shared.engine, configuration),
        by_service=flags.enable_scheduler_estimator,
        skip_pull_mode=flags.disable_scheduler_estimator_in_pull_mode,
    )
    suffix = _lease_suffix(registry)
    lease = None if flags.dry_run else shared.election.lease(f"karmada-scheduler{suffix}")
    report_address = ReportAddress(
        shared.election.leader_elect_resource_namespace,
        lease.name if lease else f"karmada-scheduler{suffix}",
    )
    timeout, expiry = shared.engine.scheduler_estimator_timeout, shared.engine.reservation_expiry
    with Process("scheduler", shared.process, timeout) as process:
        reads_templates = shared.engine.read_templates
        reloader.start_plugins(process, templates=reads_templates)
        checks = flags.stranded_after > 0 and not flags.dry_run
        live = _Live(process, shared, registry, configuration, lookup, follows_starts=checks)
        reloader.follow(process, live.switch_unless(_lease_suffix, "it would need another Lease"))
        keep_empty = flags.enable_empty_workload_propagation
        pipeline = Pipeline(live.in_force, timeout, keep_empty, process.watchdog)
        metrics = SchedulerMetrics(process.metrics)
        writing = _Writing(process, live.api, shared.engine)
        source = flags.scheduler_name if flags.scheduler_name in names else names[0]
        following = EngineOptions(
            reservation_seconds=expiry,
            reads_templates=reads_templates,
            stranded_after=flags.stranded_after,
        )
        _log.info("taking the bindings of: %s", ", ".join(names))

        def schedule(term: Term) -> None:
            directory = live.new_directory()
            engine = Engine(
                pipeline, attrs.evolve(following, scheduler_names=names), directory.members
            )
            observer = SchedulerObserver(metrics, engine)
            with writing(term, source) as writer, contextlib.closing(observer):
                namespace = shared.election.leader_elect_resource_namespace
                memory = MemoryStore(writer.api, namespace, f"karmada-sched-memory{suffix}")
                status = StatusPublisher(writer.api, report_address, term)
                forecaster = Forecaster(term.is_over) if flags.forecast_starts else None
                driver = LiveDriver(
                    engine, directory, live.reader, writer, observer, memory, status, forecaster
                )
                live.drive(driver, term)

        def compare(term: Term) -> None:
            directory = live.new_directory()
            engine = Engine(
                pipeline, attrs.evolve(following, dry_run_names=names), directory.members
            )
            observer = DryRunObserver(metrics, engine)
            live.drive(LiveDriver(engine, directory, live.reader, None, observer), term)

        process.lead(live.api, lease, compare if flags.dry_run else schedule)


def run_descheduler(flags: DeschedulerFlags) -> None:
    """Deschedule until stopped."""
    shared, rules = flags.shared, flags.rules
    plugins = shared.plugins
    if flags.move_stuck_sets:
        plugins = attrs.evolve(plugins, enable=f"{plugins.enable or '*'},{MOVES_STUCK_SETS}")
    reloader = Reloader(plugins)
    configuration, registry = reloader.configuration, reloader.registry
    lookup = _lookup(shared.engine, configuration)
    lease = shared.election.lease("karmada-descheduler")
    timeout, expiry = shared.engine.scheduler_estimator_timeout, shared.engine.reservation_expiry
    with Process("descheduler", shared.process, timeout) as process:
        needs_templates = partial(_needs_templates, flags)
        reads_templates = needs_templates(registry)
        reloader.start_plugins(process, templates=reads_templates)
        live = _Live(process, shared, registry, configuration, lookup, flags.stuck_kinds)
        why = "it changes whether the descheduler reads templates"
        reloader.follow(process, live.switch_unless(needs_templates, why))
        pipeline = Pipeline(live.in_force, timeout, watchdog=process.watchdog)
        writing = _Writing(process, live.api, shared.engine)
        metrics = DeschedulerMetrics(process.metrics)
        options = EngineOptions(
            descheduling=rules, reservation_seconds=expiry, reads_templates=reads_templates
        )

        def work(term: Term) -> None:
            directory = live.new_directory()
            engine = Engine(pipeline, options, directory.members)
            observer = DeschedulerObserver(metrics, engine)
            with writing(term, "karmada-descheduler") as writer, contextlib.closing(observer):
                live.drive(LiveDriver(engine, directory, live.reader, writer, observer), term)

        process.lead(live.api, lease, work)


def _lease_suffix(registry: Profiles) -> str:
    return "" if DEFAULT_SCHEDULER in registry.profiles else f"-{next(iter(registry.profiles))}"


def _needs_templates(flags: DeschedulerFlags, registry: Profiles) -> bool:
    """A plugin that tries other clusters needs the real sizes, and a Job may have a fixed split."""
    tries_others = any(
        "trial" in link.argument_names
        for profile in registry.profiles.values()
        for link in profile.links["review_stuck_pods"]
    )
    counts_jobs = ("batch", "Job") in flags.stuck_kinds
    return flags.shared.engine.read_templates and (tries_others or counts_jobs)


def _lookup(flags: EngineFlags, configuration: Configuration) -> EstimatorLookup:
    template = flags.endpoint()
    configured = template.for_clusters(configuration.estimators)
    template.certificates()  # a bad file stops start-up
    return EstimatorLookup(
        configured,
        True,
        template,
        flags.scheduler_estimator_service_namespace,
        flags.scheduler_estimator_service_prefix,
        flags.scheduler_estimator_port,
    )


class _Writing:
    """Makes each term's `Writer`, whose writes stop when the term does."""

    def __init__(self, process: Process, api: Api, flags: EngineFlags) -> None:
        self._api, self._limiter = api, Limiter(flags.event_qps, _EVENT_BURST)
        self._on_dropped = process.new_dropped_events_counter()

    @contextlib.contextmanager
    def __call__(self, term: Term, source: str) -> Iterator[Writer]:
        api = self._api.using(guard=term.check, timeout=_SECONDS_FOR_A_WRITE)
        with EventRecorder(api.using(limiter=self._limiter), source, self._on_dropped) as events:
            yield Writer(api, events)


class _Live:
    """The control plane and the members, which outlive any one term."""

    def __init__(
        self,
        process: Process,
        flags: SharedFlags,
        registry: Registry,
        configuration: Configuration,
        lookup: EstimatorLookup,
        stuck_kinds: tuple[Kind, ...] | None = None,
        *,
        follows_starts: bool = False,
    ) -> None:
        self._process = process
        self.in_force: Profiles = copy.copy(registry)
        """For the pipeline. A term's engine has it take over each newer registry."""
        self.api = process.connect(flags.access)
        # Reads have a rate limit of their own, so that they take nothing from the writes.
        access = flags.access
        limiter = Limiter(access.kube_api_qps * _READS_FOR_A_WRITE, access.kube_api_burst)
        self.reader = TemplateReader(self.api.using(limiter=limiter))
        settings = MemberSettings(
            kubeconfig=flags.access.kubeconfig,
            endpoint=lookup.template,
            explain_below=_EXPLAIN_BELOW,
            stuck_kinds=stuck_kinds,
            follows_starts=follows_starts,
        )
        self._members = ServerMembers(process, flags.members, settings, self.api)
        self._members.open(registry, configuration, lookup.configured)
        self._members.await_all()
        self._newest = Setup(registry, self._members.opened, lookup)

    def switch_unless(self, fixed: Callable[[Profiles], object], why: str) -> Switch:
        """It refuses a configuration for which `fixed` gives something else, and says `why`."""

        def switch(configuration: Configuration, registry: Registry) -> Close | None:
            if fixed(registry) != fixed(self._newest.registry):
                raise ConfigError(f"the new one needs a restart, since {why}")
            require_quotas_for(registry, self._newest.registry, self.api)
            lookup = self._newest.lookup
            estimators = lookup.template.for_clusters(configuration.estimators)
            close = self._members.reconfigure(registry, configuration, estimators)
            lookup = attrs.evolve(lookup, configured=estimators)
            self._newest = Setup(registry, self._members.opened, lookup)
            return close

        return switch

    def new_directory(self) -> MemberDirectory:
        _, members, lookup = self._newest
        return MemberDirectory(members.current, lookup, members.connect)

    def drive(self, driver: LiveDriver, term: Term) -> None:
        with driver.following(self.api, lambda: self._newest, term) as is_synced:
            if is_synced:
                with self._process.ready_when(lambda: True):
                    driver.run(term)
