"""Each workload's room on all the clusters together."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import attrs

from karmada_sched.errors import counted
from karmada_sched.model.binding import ObjectReference
from karmada_sched.model.quantity import INT32_MAX
from karmada_sched.pipeline.estimates import ClusterEstimate


@attrs.frozen
class Total:
    """One workload's estimates."""

    estimates: Sequence[ClusterEstimate]
    count: int
    """How many replicas or sets fit in all."""

    @property
    def growth(self) -> int:
        """How many more fit once the clusters have grown."""
        return min(sum(each.growth for each in self.estimates), INT32_MAX - self.count)

    @property
    def name(self) -> str:
        """Its kind, namespace and name."""
        workload = self.estimates[0].workload
        return f"{workload.kind} {workload}"

    @property
    def fits(self) -> bool:
        """Whether there is room for all that it wants, if need be by growing."""
        return self.count + self.growth >= self.estimates[0].wanted

    @property
    def wants(self) -> str:
        """For example ``1 set`` or ``3 replicas``."""
        wanted, unit = self.estimates[0].wanted, self.estimates[0].unit
        return counted(wanted, unit.removesuffix("s"))

    @property
    def room(self) -> str:
        """For example ``room for 3``, or ``room for 0 (+4 by growing)``."""
        if self.count == INT32_MAX:
            return "unlimited room"
        return f"room for {self.count}" + (f" (+{self.growth} by growing)" if self.growth else "")

    def to_json(self) -> dict[str, object]:
        """An entry of ``totals``."""
        first = self.estimates[0]
        return {
            "workload": str(first.workload),
            "kind": first.workload.kind,
            "unit": first.unit,
            "wanted": first.wanted,
            "count": self.count,
            "growth": self.growth,
        }

    def __str__(self) -> str:
        return f"{self.name} wants {self.wants}; all clusters together have {self.room}"


def totals_of(estimates: Iterable[ClusterEstimate]) -> list[Total]:
    """In the order of the input."""
    by_workload: dict[ObjectReference, list[ClusterEstimate]] = {}
    for each in estimates:
        by_workload.setdefault(each.workload, []).append(each)
    return [
        Total(found, min(sum(each.count for each in found), INT32_MAX))
        for found in by_workload.values()
    ]
