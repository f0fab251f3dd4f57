"""What a binding is credited with on the clusters where it is placed already."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import attrs
import numpy as np

from karmada_sched.framework.checks import check_count
from karmada_sched.model.binding import Binding, Target, pods_held
from karmada_sched.model.cluster import Cluster
from karmada_sched.model.cluster_columns import ClusterColumns
from karmada_sched.model.columns import IntArray, read_only
from karmada_sched.model.fields import Warn
from karmada_sched.model.quantity import INT32_MAX
from karmada_sched.model.resources import MEMORY, add_resources, positive
from karmada_sched.model.workload import Component, Demand, ReplicaRequest
from karmada_sched.pipeline.estimates import Estimates
from karmada_sched.pipeline.evidence import Evidence


class Room(NamedTuple):
    """By cluster, in replicas or sets."""

    free: IntArray
    held: IntArray
    held_if_grown: IntArray
    """`held` itself, unless it is more once the clusters have grown."""


@attrs.frozen
class Credit:
    """Works it out for one attempt."""

    binding: Binding
    before: Binding | None
    """The binding as it is stored, where files propose `binding` as an edit to that."""
    estimate: Callable[[Demand, ClusterColumns], Estimates]
    evidence: Evidence
    warn: Warn

    def room(self, clusters: ClusterColumns, free: IntArray) -> Room:
        """Free room and credit, given that what is placed may no longer be able to run there."""
        if self.binding.workload.components:
            room = Room(free, *self._sets_held(clusters))
        else:
            room = Room(free, held := clusters.spread(self.binding.held), held)
        estimates = self.evidence.estimates
        return self._within_totals(room, estimates) if self.binding.targets and estimates else room

    def _sets_held(self, clusters: ClusterColumns) -> tuple[IntArray, IntArray]:
        """A set counts only where what it has grown by fits."""
        binding = self.binding
        held = if_grown = clusters.spread(dict.fromkeys(binding.held, 1))
        for target in binding.targets:
            row = clusters.row_of(target.name)
            if row is not None and (
                missing := (*binding.missing_on(target), *self._enlarged(target))
            ):
                demand = Demand(missing, "sets", binding.resource.namespace)
                self.evidence.missing[target.name] = fit = self.estimate(
                    demand, clusters.take([row])
                )
                if not fit.counts[0]:
                    held = held.copy()
                    held[row], if_grown[row] = 0, min(fit.growth[0], 1)
        return held, held if held is if_grown or np.array_equal(held, if_grown) else if_grown

    def _enlarged(self, target: Target) -> list[Component]:
        """For the pods of a set that have become larger, stand-ins of the size that they add."""
        stored = (
            {each.name: each.request for each in self.before.workload.components}
            if self.before
            else {}
        )
        added = []
        for each in pods_held(target, self.binding.workload.components):
            if each.name in stored and (more := _difference(stored[each.name], each.request)):
                if MEMORY in more.quantities:  # Karmada often misreads a set's memory
                    self.warn(
                        f"{each.name} takes more memory than its binding shows; if that is new, "
                        f"the difference may not fit on {target.name}"
                    )
                if rest := {name: size for name, size in more.quantities.items() if name != MEMORY}:
                    larger = attrs.evolve(more, quantities=rest)
                    added.append(Component(f"{each.name} (larger)", each.replicas, larger))
        return added

    def _within_totals(self, room: Room, estimates: Estimates) -> Room:
        free, held, held_if_grown = room
        totals, workload = np.full(len(held), INT32_MAX * 2), self.binding.workload
        for row in np.flatnonzero(held_if_grown).tolist():
            if workload.on(estimates.clusters.names[row]).replicas != workload.replicas:
                continue  # an override sets its replicas there, so its share is no count of pods
            if (total := estimates.at(row).total) is not None:
                totals[row] = check_count(total)
            else:
                self._warn_of_lacking_devices(estimates.clusters[row])
        self._bound_larger_replicas(totals, room, estimates.clusters)
        if (free + held_if_grown <= totals).all():
            return room
        credit = np.minimum(held, totals)
        for row in np.flatnonzero(credit < held).tolist():
            name = estimates.clusters.names[row]
            text = f"{name} holds {held[row]}, but could run only {credit[row]} as it is now sized"
            self.warn(text)
            self.evidence.pending_warnings.append(text)
        if_grown = np.minimum(held_if_grown, totals + estimates.growth)
        is_same = np.array_equal(credit, if_grown)
        return Room(
            read_only(np.minimum(free, totals - credit)), credit, credit if is_same else if_grown
        )

    def _warn_of_lacking_devices(self, cluster: Cluster) -> None:
        """On a summary alone, what is placed is credited in full, as in Karmada."""
        demand, has = self.binding.demand, cluster.summary.allocatable if cluster.summary else {}
        for name in demand.resources if demand and has else ():
            if "/" in name and not has.get(name):
                self.warn(f"{cluster.name} keeps what it holds, though its summary shows no {name}")

    def _bound_larger_replicas(
        self, totals: IntArray, room: Room, clusters: ClusterColumns
    ) -> None:
        """Replicas of a new size have what the old ones give up, and what is free beside them."""
        old, new = self.before and self.before.workload.request, self.binding.workload.request
        if not old or not new or not (more := _difference(old, new)):
            return
        rows = np.flatnonzero(room.held)
        fit = self.estimate(
            Demand.of_replicas(more, self.binding.resource.namespace), clusters.take(rows)
        )
        for row, times, is_known in zip(
            rows.tolist(), fit.counts.tolist(), fit.answered, strict=True
        ):
            held = int(room.held[row])
            most = min(
                (held * old.resources.get(name, 0) + times * extra) // new.resources[name]
                for name, extra in more.resources.items()
            )
            if is_known:
                totals[row] = min(totals[row], max(most, room.free[row]))


def _difference(old: ReplicaRequest, new: ReplicaRequest) -> ReplicaRequest | None:
    """A pod for the same nodes, of the size by which `new` is larger."""
    more = ReplicaRequest(
        positive(add_resources(new.quantities, old.quantities, -1)),
        new.node_selector,
        new.node_affinity,
        new.tolerations,
        new.priority_class,
    )
    return more if more.resources else None
