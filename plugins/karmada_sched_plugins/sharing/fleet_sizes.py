"""`FleetSizes`: what all clusters have together, which makes unlike resources comparable."""

from __future__ import annotations

from collections.abc import Mapping

from karmada_sched import ClusterColumns
from karmada_sched_plugins.counts import amount


class FleetSizes(dict[str, int]):
    """By resource, worked out on first use; cpu is in millicores."""

    def __init__(self, clusters: ClusterColumns) -> None:
        self._clusters = clusters

    def __missing__(self, resource: str) -> int:
        summaries = (each.summary for each in self._clusters if each.summary)
        self[resource] = sum(
            amount(resource, each.allocatable[resource])
            for each in summaries
            if resource in each.allocatable
        )
        return self[resource]

    def dominant_part(self, amounts: Mapping[str, int]) -> float:
        """The largest fraction of any one resource that these amounts are."""
        return max((amounts[name] / self[name] for name in amounts if self[name]), default=0)
