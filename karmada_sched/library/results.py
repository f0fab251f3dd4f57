"""The results of ``schedule``, ``estimate`` and ``where``."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import attrs

from karmada_sched.framework.profile import Timing
from karmada_sched.manifests.notes import Notes
from karmada_sched.model.fields import Warn
from karmada_sched.pipeline.decision import Decision
from karmada_sched.pipeline.estimates import ClusterEstimate
from karmada_sched.pipeline.totals import totals_of

if TYPE_CHECKING:
    from karmada_sched.simulation.world.capacity import ClusterCapacity

_Item = TypeVar("_Item")


class _NotedList(list[_Item]):
    """A list, with what its JSON and its page show beside its items.

    :param capacity: Measures the clusters, which is slow, and only a page needs.
    """

    def __init__(
        self,
        items: Iterable[_Item],
        notes: Notes,
        capacity: Callable[[Warn], Sequence[ClusterCapacity]] = lambda _: (),
    ) -> None:
        super().__init__(items)
        self.notes, self.capacity = notes, capacity

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (list(self), self.notes)


class DecisionList(_NotedList[Decision]):
    """The decisions of one call, in the order in which they were made."""

    def to_json(self, *, explain: bool = False) -> dict[str, Any]:
        """The output of ``schedule -o json``, with or without ``--explain``."""
        return {
            "apiVersion": "v1",
            "kind": "List",
            "items": [each.to_json() for each in self],
            **({"explanations": list(map(_explanation, self))} if explain else {}),
            **self.notes.to_json(),
        }


class EstimateList(_NotedList[ClusterEstimate]):
    """The estimates of one call: one for each workload on each cluster."""

    def to_json(self, *, explain: bool = False) -> dict[str, Any]:
        """The output of ``estimate -o json``, with or without ``--explain``."""
        return {
            "estimates": [each.to_json() for each in self],
            "totals": [each.to_json() for each in totals_of(self)],
            **({"pluginSeconds": self.plugin_seconds()} if explain else {}),
            **self.notes.to_json(),
        }

    def plugin_seconds(self) -> dict[str, float]:
        """How long each plugin took, the slowest first."""
        by_workload = {each.workload: each.timings for each in self}
        return seconds_by_plugin(timing for each in by_workload.values() for timing in each)


@attrs.frozen(eq=False)
class Choice:
    """The best cluster for some objects together, or why there is none."""

    cluster: str | None
    """``None`` if they fit whole on none."""
    refusals: Mapping[str, str]
    """Why each cluster that was ruled out will not do. Without a `cluster`, that is all of them."""
    decisions: tuple[Decision, ...] = attrs.field(default=(), repr=False)
    """One for each object, on that cluster."""

    def to_json(self) -> dict[str, Any]:
        """The output of ``where -o json``."""
        return {"cluster": self.cluster, "refusals": dict(self.refusals)}


def seconds_by_plugin(timings: Iterable[Timing]) -> dict[str, float]:
    """How long each plugin took in all, the slowest first."""
    seconds: dict[str, float] = defaultdict(float)
    for timing in timings:
        seconds[timing.plugin] += timing.seconds
    return dict(sorted(seconds.items(), key=lambda entry: -entry[1]))


def _explanation(decision: Decision) -> dict[str, Any]:
    return {
        "binding": decision.binding.key,
        "failedAffinities": [{"name": n, "message": why} for n, why in decision.failed_affinities],
        "clusters": [report.to_json() for report in decision.reports],
        "warnings": list(decision.warnings),
        "pluginSeconds": seconds_by_plugin(decision.timings),
    }
