"""The estimator's metrics, under Karmada's names where it has them."""

from collections import deque
from collections.abc import Sequence
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Histogram

from karmada_sched.framework.profile import Timing
from karmada_sched.model.buckets import exponential_buckets
from karmada_sched.rpc import protocol

_PREFIX = "karmada_scheduler_estimator_estimating_"
_POINT = "estimating_plugin_extension_point"


class EstimatorMetrics:
    """Takes the figures of each call."""

    def __init__(self, registry: CollectorRegistry) -> None:
        self._calls: deque[tuple[str, bool, float, Sequence[Timing]]] = deque()
        self._requests = Counter(
            f"{_PREFIX}request_total", "Calls answered.", ("result", "type"), registry=registry
        )
        self._total = Histogram(
            f"{_PREFIX}algorithm_duration_seconds",
            "Time for one call.",
            ("result", "type", "step"),
            buckets=exponential_buckets(0.001, 2, 10),
            registry=registry,
        )
        self._chain = Histogram(
            f"{_PREFIX}plugin_extension_point_duration_seconds",
            "Time in the estimator chain.",
            (_POINT,),
            buckets=exponential_buckets(0.0001, 2, 12),
            registry=registry,
        )
        plugin = Histogram(
            f"{_PREFIX}plugin_execution_duration_seconds",
            "Time in one call of a plugin.",
            ("estimating_plugin", _POINT),
            buckets=exponential_buckets(0.00001, 1.5, 20),
            registry=registry,
        )
        self._plugin = cache(plugin.labels)  # finding a series takes longer than adding to it
        self._abstained = Counter(
            "karmada_sched_estimator_no_opinion_total",
            "Calls answered with -1.",
            ("cause",),
            registry=registry,
        )

    def answered(self, method: str, ok: bool, seconds: float, timings: Sequence[Timing]) -> None:
        """Count a call, a little later: doing so takes a fifth as long as the estimate."""
        self._calls.append((method, ok, seconds, timings))

    def abstained(self, cause: str) -> None:
        """Count an answer of -1."""
        self._abstained.labels(cause).inc()

    def flush(self) -> None:
        """Bring the metrics up to date. One thread calls this, often."""
        while self._calls:
            self._observe(*self._calls.popleft())

    def _observe(self, method: str, ok: bool, seconds: float, timings: Sequence[Timing]) -> None:
        result = "success" if ok else "error"
        self._requests.labels(result, method).inc()
        self._total.labels(result, method, "Total").observe(seconds)
        in_chain = sum(
            each.seconds
            for each in timings
            if each.hook in ("estimate_capacity", "limit_capacity", "count_stuck_replicas")
        )
        if method == protocol.STUCK:
            self._total.labels(result, method, "GetWorkloadUnschedulablePods").observe(in_chain)
        elif timings:
            point = "estimate_replicas" if method == protocol.REPLICAS else "estimate_components"
            self._chain.labels(point).observe(in_chain)
            for timing in timings:
                self._plugin(timing.plugin, point).observe(timing.seconds)
