"""The scheduler's and the descheduler's metrics, under Karmada's names where it has them."""

import contextlib
import time
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from types import MappingProxyType

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from karmada_sched.engine.effects import Checked, Compared, Decided, Effect, Revise
from karmada_sched.engine.engine import Engine
from karmada_sched.engine.events import Failure, WriteEnded
from karmada_sched.engine.state.record import Stage
from karmada_sched.engine.triggers import Trigger
from karmada_sched.framework.profile import Timing
from karmada_sched.live.fleet_gauges import FleetGauges
from karmada_sched.live.work_metrics import WorkMetrics
from karmada_sched.live.work_queue import WorkQueueMetrics
from karmada_sched.model.buckets import exponential_buckets
from karmada_sched.pipeline.decision import Decision, Reason
from karmada_sched.pipeline.obstacle import Cause

_RESULTS = _SCHEDULED, _UNSCHEDULABLE, _ERROR = "scheduled", "unschedulable", "error"
"""As kube-scheduler has them. Karmada lacks the second, and counts a full fleet as errors."""
_STEPS = MappingProxyType(
    {
        "filter_clusters": "Filter",
        "estimate_capacity": "Estimate",
        "limit_capacity": "Limit",
        "score_clusters": "Score",
        "select_clusters": "Select",
        "assign_replicas": "AssignReplicas",
        "check_quota": "Quota",
    }
)


class SchedulerMetrics:
    """They outlive any one term as the leader."""

    def __init__(self, registry: CollectorRegistry) -> None:
        def histogram(
            name: str, text: str, labels: Sequence[str], first: float, factor: float, count: int
        ) -> Histogram:
            buckets = exponential_buckets(first, factor, count)
            name = f"karmada_scheduler_{name}_duration_seconds"
            return Histogram(name, text, labels, buckets=buckets, registry=registry)

        outcome, point = ("result", "schedule_type"), ("extension_point", "result")
        self._attempts = Counter(
            "karmada_scheduler_schedule_attempts_total", "Decisions.", outcome, registry=registry
        )
        self._whole = histogram(
            "e2e_scheduling", "A decision and its writes.", outcome, 1e-3, 2, 15
        )
        step = histogram("scheduling_algorithm", "One step.", ("schedule_step",), 1e-3, 2, 15)
        chain = histogram("framework_extension_point", "One chain.", point, 1e-4, 2, 12)
        plugin = histogram("plugin_execution", "One plugin.", ("plugin", *point), 1e-5, 1.5, 20)
        # Finding a series by its labels takes longer than adding to it.
        self._step, self._chain, self._plugin = (cache(e.labels) for e in (step, chain, plugin))
        self.incoming = Counter(
            "karmada_scheduler_queue_incoming_bindings_total",
            "Bindings queued.",
            ("event",),
            registry=registry,
        )
        self._pending = Gauge(
            "scheduler_pending_bindings", "Bindings in the queue.", ("queue",), registry=registry
        )
        self.placements = Counter(
            "karmada_sched_placements_total",
            "Placements on one cluster, by what has become of their pods.",
            ("outcome",),
            registry=registry,
        )
        self.pod_starts = Histogram(
            "karmada_sched_pod_start_duration_seconds",
            "From a placement until all its pods on a cluster have started.",
            buckets=exponential_buckets(0.5, 2, 13),
            registry=registry,
        )
        self.queue = WorkQueueMetrics(registry, "scheduler-queue")
        self.fleet, self.work = FleetGauges(registry), WorkMetrics(registry)
        for result in _RESULTS:  # or a rate would miss the first of each
            self._attempts.labels(result, Trigger.RECONCILE)
        for outcome_of_pods in ("started", "stranded", "rescued"):
            self.placements.labels(outcome_of_pods)
        self._shown: dict[str, int] = {}
        self.comparisons = Counter(
            "karmada_sched_dry_run_total",
            "Dry-run decisions, by how they compare with the stored ones.",
            ("result",),
            registry=registry,
        )

    def show_queue(self, *, active: int = 0, backoff: int = 0, unschedulable: int = 0) -> None:
        """Report how many bindings wait, by Karmada's names for its queues."""
        sizes = {"active": active, "backoff": backoff, "unschedulable": unschedulable}
        if sizes != self._shown:
            self._shown = sizes
            self.queue.depth.set(active)
            for name, size in sizes.items():
                self._pending.labels(name).set(size)

    def decided(self, timings: Sequence[Timing]) -> None:
        """Take in the plugin calls of one decision."""
        seconds: dict[str, float] = defaultdict(float)
        failed = {each.hook for each in timings if each.failed}
        for each in timings:
            if each.hook in _STEPS:
                seconds[each.hook] += each.seconds
                result = "Error" if each.failed else "Success"
                self._plugin(each.plugin, _STEPS[each.hook], result).observe(each.seconds)
        for hook, total in seconds.items():
            self._step(_STEPS[hook]).observe(total)
            self._chain(_STEPS[hook], "Error" if hook in failed else "Success").observe(total)

    def attempted(self, trigger: str, result: str, seconds: float) -> None:
        """Count a decision whose writes are over."""
        labels = (result, str(trigger))
        self._attempts.labels(*labels).inc()
        self._whole.labels(*labels).observe(seconds)


class Observer:
    """Is told by the live driver what its engine does. This one takes no notice."""

    def stepping(self) -> contextlib.AbstractContextManager[None]:
        """Around each step."""
        return contextlib.nullcontext()

    def stepped(self, effects: list[Effect], seconds: float) -> None:
        """A step has taken this long."""

    def written(self, event: WriteEnded) -> None:
        """A write has ended."""


class SchedulerObserver(Observer):
    """Feeds the metrics from one term's engine."""

    def __init__(self, metrics: SchedulerMetrics, engine: Engine) -> None:
        self._metrics, self._engine, self._scheduling = metrics, engine, engine.scheduling
        self._placing: dict[str, tuple[Decided, float]] = {}
        """The decisions that are being written, each with when it began."""

    def stepping(self) -> contextlib.AbstractContextManager[None]:
        return self._metrics.queue.busy()

    def stepped(self, effects: list[Effect], seconds: float) -> None:
        metrics, incoming = self._metrics, self._scheduling.intake.incoming
        for checked in (each for each in effects if isinstance(each, Checked)):
            metrics.placements.labels(checked.outcome).inc()
            if checked.seconds is not None:
                metrics.pod_starts.observe(checked.seconds)
        for decided in (each for each in effects if isinstance(each, Decided)):
            decision = decided.decision
            metrics.decided(decision.timings)
            metrics.queue.waits.observe(decided.waited)
            metrics.queue.turns.observe(seconds)
            if decided.place:
                self._placing[decision.binding.key] = decided, time.perf_counter() - seconds
            else:
                metrics.attempted(decided.trigger, _result_of(decision), seconds)
        metrics.work.stepped(effects, self._engine.state)
        if metrics.fleet.refresh_if_due(self._engine):
            metrics.work.expect(metrics.fleet.resources)
        while incoming:
            event, count = incoming.popitem()
            metrics.incoming.labels(event).inc(count)
            metrics.queue.adds.inc(count)
            if event == "ScheduleAttemptFailure":
                metrics.queue.retries.inc(count)
        pending: dict[str, int] = defaultdict(int)
        for (stage, cause), count in self._scheduling.queue.sizes.items():
            if stage not in (Stage.SETTLED, Stage.WRITING):
                pending[_karmadas_queue(stage, cause)] += count
        metrics.show_queue(**pending)

    def written(self, event: WriteEnded) -> None:
        self._metrics.work.written(event)
        decided, started = self._placing.get(key := event.write.stored.key, (None, 0.0))
        if decided and decided.place is event.write:
            del self._placing[key]
            seconds = time.perf_counter() - started
            results = {None: _SCHEDULED, Failure.OVER_QUOTA: _UNSCHEDULABLE}
            self._metrics.attempted(decided.trigger, results.get(event.failure, _ERROR), seconds)

    def close(self) -> None:
        """The term is over, and the state of the fleet is the next leader's to show."""
        self._metrics.fleet.clear()
        self._metrics.work.forget_writes()
        self._metrics.show_queue()


def _result_of(decision: Decision) -> str:
    if decision.reason in (Reason.SUCCESS, Reason.NO_CLUSTER_FIT):  # as in Karmada
        return _SCHEDULED
    return _ERROR if decision.cause is Cause.FAULT else _UNSCHEDULABLE


def _karmadas_queue(stage: Stage, cause: Cause | None) -> str:
    """Where Karmada would count a binding that has no placement yet. Every cause has one."""
    if stage is not Stage.WAITING:
        return "active"
    return "unschedulable" if cause in (Cause.ROOM, Cause.CLUSTER) else "backoff"


class DryRunObserver(Observer):
    """Feeds the metrics from a dry run."""

    def __init__(self, metrics: SchedulerMetrics, engine: Engine) -> None:
        self._metrics, self._awaited = metrics, engine.dry_run.awaited

    def stepped(self, effects: list[Effect], seconds: float) -> None:
        for compared in (each for each in effects if isinstance(each, Compared)):
            self._metrics.comparisons.labels(compared.result).inc()
            self._metrics.decided(compared.decision.timings)
        answered = sum(self._awaited.values())
        self._metrics.show_queue(active=answered, backoff=len(self._awaited) - answered)


class DeschedulerMetrics:
    """They outlive any one term as the leader."""

    def __init__(self, registry: CollectorRegistry) -> None:
        self.queue = WorkQueueMetrics(registry, "descheduler")
        self.moves = Counter(
            "karmada_sched_descheduled_total", "Bindings descheduled.", ("unit",), registry=registry
        )


class DeschedulerObserver(Observer):
    """Feeds the metrics from one term's engine. Its queue is the bindings of the present round."""

    def __init__(self, metrics: DeschedulerMetrics, engine: Engine) -> None:
        self._metrics, self._review = metrics, engine.review
        self._queued = self._examined = 0
        self._round_began = 0.0

    def close(self) -> None:
        """The term is over, and with it the round."""
        self._metrics.queue.depth.set(0)

    def stepping(self) -> contextlib.AbstractContextManager[None]:
        return self._metrics.queue.busy()

    def stepped(self, effects: list[Effect], seconds: float) -> None:
        review, queue, began = self._review, self._metrics.queue, time.perf_counter() - seconds
        if review.queued > self._queued:
            queue.adds.inc(review.queued - self._queued)
            self._round_began = began
        if review.examined > self._examined:
            queue.waits.observe(began - self._round_began)
            queue.turns.observe(seconds)
        self._queued, self._examined = review.queued, review.examined
        queue.depth.set(review.queued - review.examined)

    def written(self, event: WriteEnded) -> None:
        if event.failure is None and isinstance(write := event.write, Revise) and write.is_rescue:
            self._metrics.moves.labels("set" if write.stored.binding.is_set else "replicas").inc()
