"""The estimator that needs nothing but each Cluster's resource summary."""

from collections.abc import Sequence

import attrs
import numpy as np

from karmada_sched import (
    BoolArray,
    Cluster,
    ClusterColumns,
    Deadline,
    Demand,
    EstimateColumn,
    IntArray,
    Reservations,
    ResourceSummary,
    Warn,
    hookimpl,
)
from karmada_sched_plugins.counts import NO_LIMIT
from karmada_sched_plugins.general import models

_PLENTY = np.iinfo(np.int64).max
_MODEL = "the resource model"
_MOST_NAMED = 3


def _has_summary(clusters: Sequence[Cluster]) -> BoolArray:
    return np.array([cluster.summary is not None for cluster in clusters], dtype=bool)


def _is_allocating(clusters: Sequence[Cluster], resource: str) -> BoolArray:
    waiting = (each.summary and each.summary.allocating.get(resource) for each in clusters)
    return np.array([bool(each) for each in waiting], dtype=bool)


def _model_misses_nodes(clusters: Sequence[Cluster]) -> BoolArray:
    def misses(summary: ResourceSummary | None) -> bool:
        if summary is None or not summary.grades:
            return False
        return sum(grade.nodes for grade in summary.grades) * 2 < summary.ready_nodes

    return np.array([misses(each.summary) for each in clusters], dtype=bool)


@attrs.frozen(eq=False)
class General:
    """Divides each cluster's spare totals by the request, or counts on its resource model."""

    resource_models: bool = attrs.field(
        default=True, metadata={"feature_gate": "CustomizedClusterResourceModeling"}
    )
    """Whether to use a cluster's resource model where it reports one."""

    @hookimpl
    def estimate_capacity(
        self,
        demand: Demand,
        clusters: ClusterColumns,
        reservations: Reservations,
        deadline: Deadline,
        warn: Warn,
    ) -> EstimateColumn:
        # Read now, for the reservations will have changed by the time that somebody asks why.
        named = demand.resources if reservations else ()
        reserved_now = {name: reservations.total(name, clusters) for name in named}
        bounds = {
            resource: _summary_bound(clusters.spare(resource), need, reserved_now.get(resource))
            for resource, need in demand.resources.items()
        }
        modelled = clusters.derived(models.has_model)
        if self.resource_models and len(bounds) > 1 and modelled.any():
            for name in clusters.take(clusters.derived(_model_misses_nodes)).names[:_MOST_NAMED]:
                warn(f"the resource model of {name} covers under half of its ready nodes")
            reserved = reservations.in_units(demand, clusters)
            if demand.unit == "replicas":
                on_model = models.count_replicas(demand, clusters)
                _defer_to_model(bounds, demand, clusters)
            else:
                most = np.minimum.reduce(list(bounds.values()))
                enough = np.minimum(most, NO_LIMIT) + 1 + np.minimum(reserved, NO_LIMIT)
                on_model = models.count_sets(demand, clusters, enough, deadline)
            bounds[_MODEL] = np.where(modelled, np.maximum(on_model - reserved, 0), _PLENTY)

        def why(row: int) -> str:
            if (limit := min(bounds, key=lambda name: bounds[name][row])) == _MODEL:
                return limit
            is_reserved = limit in reserved_now and reserved_now[limit][row]
            return f"the summary runs out of {limit}{', with some reserved' if is_reserved else ''}"

        return EstimateColumn(
            np.minimum.reduce(list(bounds.values())),
            clusters.derived(_has_summary),
            why,
            honours_reservations=True,
        )


def _summary_bound(spare: IntArray, need: int, reserved: IntArray | None) -> IntArray:
    if reserved is not None:
        spare = np.maximum(spare - reserved, 0)
    return spare // need if need <= _PLENTY else spare * 0


def _defer_to_model(bounds: dict[str, IntArray], demand: Demand, clusters: ClusterColumns) -> None:
    """Lift the summary's bound where the model knows the resource and has seen all its use."""
    for resource in demand.resources.keys() - {"pods"}:
        known = clusters.derived(models.names_resource, resource)
        known = known & ~clusters.derived(_is_allocating, resource)
        bounds[resource] = np.where(known, _PLENTY, bounds[resource])
