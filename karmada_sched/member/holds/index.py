"""The room that decisions have taken and clusters do not report yet."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TypeVar

import numpy as np

from karmada_sched.model.cluster_columns import ClusterColumns
from karmada_sched.model.columns import IntArray
from karmada_sched.model.reservation import Reservation
from karmada_sched.model.resources import PODS, bulk
from karmada_sched.model.workload import Demand

_Key = TypeVar("_Key")


class Reservations:
    """Outstanding reservations, as plugins see them. False when there are none."""

    def __init__(self) -> None:
        self._by_cluster: dict[str, dict[Hashable, Reservation]] = {}
        self._shapes: dict[str, dict[Demand, int]] = {}
        self._totals: dict[str, dict[str, int]] = {}
        self._listed: dict[str, tuple[Reservation, ...]] = {}
        self._claims: Counter[str] = Counter()

    def __bool__(self) -> bool:
        return bool(self._by_cluster)

    def on(self, cluster: str) -> Sequence[Reservation]:
        """A cluster's reservations, oldest first. Until they change, it is the same sequence."""
        if (listed := self._listed.get(cluster)) is None:
            listed = self._listed[cluster] = tuple(self._by_cluster.get(cluster, {}).values())
        return listed

    def by_slot(self, cluster: str) -> Mapping[Hashable, Reservation]:
        """A cluster's reservations, each under the name that it was put there with."""
        return self._by_cluster.get(cluster, {})

    def has_claim_on(self, cluster: str) -> bool:
        """Whether one of them is for a binding that still waits."""
        return bool(self._claims.get(cluster))

    def merged(self, cluster: str) -> Sequence[Reservation]:
        """A cluster's reservations, with those of one shape made into one; the largest first."""
        shapes = self._shapes.get(cluster, {})
        return largest_first(Reservation(shape, count) for shape, count in shapes.items())

    def total(self, resource: str, clusters: ClusterColumns) -> IntArray:
        """How much of a resource is reserved on each cluster; cpu is in millicores."""
        return clusters.spread(self._totals.get(resource, {}))

    def in_units(self, demand: Demand, clusters: ClusterColumns) -> IntArray:
        """How many units of `demand` the reservations on each cluster may displace.

        That is the most that any requested resource implies, rounded up. Pod slots decide only
        for a demand that requests nothing, or many small pods would hide room for a large one.
        """
        units = np.zeros(len(clusters), dtype=np.int64)
        for resource, need in _deciding(demand).items():
            if need and (totals := self._totals.get(resource)):
                displaced = {cluster: -(-total // need) for cluster, total in totals.items()}
                np.maximum(units, clusters.spread(displaced), out=units)
        return units

    def as_if(
        self, changes: Iterable[tuple[Hashable, str, Reservation | None]]
    ) -> ReservationIndex:
        """A copy for a trial, with `ReservationIndex.put` applied to each of `changes`."""
        trial = ReservationIndex()
        trial._by_cluster, trial._shapes = dict(self._by_cluster), dict(self._shapes)
        trial._listed, trial._claims = dict(self._listed), self._claims.copy()
        trial._totals = {resource: dict(totals) for resource, totals in self._totals.items()}
        copied = set()
        for owner, cluster, reservation in changes:
            if cluster not in copied:
                copied.add(cluster)
                trial._by_cluster[cluster] = dict(self._by_cluster.get(cluster, {}))
                trial._shapes[cluster] = dict(self._shapes.get(cluster, {}))
            trial.put(owner, cluster, reservation)
        trial._by_cluster = {name: each for name, each in trial._by_cluster.items() if each}
        return trial


class ReservationIndex(Reservations):
    """Reservations with the means to change them, which plugins are not given."""

    @property
    def size(self) -> int:
        """How many there are."""
        return sum(map(len, self._by_cluster.values()))

    def put(self, owner: Hashable, cluster: str, reservation: Reservation | None) -> None:
        """Replace what `owner` has reserved on a cluster; ``None`` releases it."""
        if self._by_cluster.get(cluster, {}).get(owner) == reservation:
            return
        self._listed.pop(cluster, None)
        reserved = self._by_cluster.setdefault(cluster, {})
        if old := reserved.pop(owner, None):
            self._count(cluster, old, -1)
        if reservation:
            reserved[owner] = reservation
            self._count(cluster, reservation, 1)
        if not reserved:
            del self._by_cluster[cluster]
            self._shapes.pop(cluster, None)

    def _count(self, cluster: str, reservation: Reservation, sign: int) -> None:
        if reservation.is_claim:
            self._claims[cluster] += sign
        demand, units = reservation.demand, sign * reservation.count
        _add(self._shapes.setdefault(cluster, {}), demand, units)
        for resource, value in demand.resources.items():
            _add(self._totals.setdefault(resource, {}), cluster, units * value)


def _add(totals: dict[_Key, int], key: _Key, change: int) -> None:
    if total := totals.get(key, 0) + change:
        totals[key] = total
    else:
        totals.pop(key, None)


def largest_first(reserved: Iterable[Reservation]) -> list[Reservation]:
    """For a server that cannot tell which of their pods have come, and so counts some twice.

    It drops a pod that finds no node. What that leaves free is then less than was counted twice.
    """
    return sorted(reserved, key=lambda each: bulk(each.demand.resources), reverse=True)


def units_displaced(demand: Demand, reserved: Iterable[Reservation]) -> int:
    """`Reservations.in_units` for some of one cluster's reservations."""
    total: Counter[str] = Counter()
    for each in reserved:
        total.update(each.resources)
    return max(-(-total[name] // need) for name, need in _deciding(demand).items() if need)


def _deciding(demand: Demand) -> dict[str, int]:
    needs = demand.resources
    if len(needs) > 1:
        del needs[PODS]
    return needs
