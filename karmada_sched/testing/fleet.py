"""Some clusters and plugins to ask questions of, in a test."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, Self

from karmada_sched.framework.profile import Timing
from karmada_sched.library.scheduler import Scheduler
from karmada_sched.library.sources import Source, flatten
from karmada_sched.scheduling.decision import Decision
from karmada_sched.scheduling.estimates import ClusterEstimate
from karmada_sched.testing.builders import policy

_POLICIES = ("PropagationPolicy", "ClusterPropagationPolicy")


class Fleet:
    """Runs the real pipeline afresh for each question. The ``fleet`` fixture gives an empty one.

    A plugin that raises fails the test. Left to the pipeline, a broken estimator would fall
    through to the next one, and the test might pass on that one's answer.
    """

    def __init__(self) -> None:
        self._plugins: list[object] = []
        self._options: dict[str, Any] = {}
        self._objects: list[Source] = []
        self._members: dict[str, list[Source]] = {}
        self.warnings: list[str] = []
        """Those of the latest question."""

    def use(self, *plugins: object, **options: Any) -> Self:
        """Run these plugins too. `options` are those of `karmada_sched.Scheduler`."""
        self._plugins += plugins
        self._options |= options
        return self

    def add(self, *objects: Source) -> Self:
        """Add Clusters, policies, bindings or quotas to the control plane."""
        self._objects += flatten(objects)
        return self

    def member(self, name: str, *objects: Source) -> Self:
        """Add Nodes, Pods or ResourceQuotas to a member. It needs no Cluster."""
        self._members.setdefault(name, []).extend(flatten(objects))
        return self

    def estimate(self, workload: Source) -> dict[str, ClusterEstimate]:
        """How much of one workload fits, by cluster name."""
        with self._scheduler() as scheduler:
            found = scheduler.estimate(self._objects, workload)
        last = {each.cluster: each for each in found if each.workload == found[-1].workload}
        for each in last.values():
            _fail_on_faults(each.timings, self.warnings)
        return last

    def schedule(self, *workloads: Source) -> list[Decision]:
        """Place workloads in turn. Unless there is a policy, they are divided by free room."""
        objects = list(flatten([self._objects, workloads]))
        if all(isinstance(each, Mapping) and each.get("kind") not in _POLICIES for each in objects):
            objects.append(policy(namespace=""))
        with self._scheduler() as scheduler:
            decisions = scheduler.schedule(objects)
        for decision in decisions:
            self.warnings += decision.warnings
            _fail_on_faults(decision.timings, [decision.message, *decision.warnings])
        return decisions

    def _scheduler(self) -> Scheduler:
        self.warnings = []
        return Scheduler(
            members=self._members,
            plugins=self._plugins,
            on_warning=self.warnings.append,
            **self._options,
        )


def _fail_on_faults(timings: Iterable[Timing], messages: Iterable[str]) -> None:
    for timing in timings:
        if timing.failed:
            said = "; ".join(each for each in messages if timing.plugin in each)
            raise AssertionError(f"plugin {timing.plugin} failed in {timing.hook}: {said}")
