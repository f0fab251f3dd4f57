"""`RetryPrecheck`: tells whether a failed binding may succeed now, without deciding on it.

Thousands may wait while summaries drift every second, so they cannot all be decided again each
time. A failure leaves a `Shortage`: how many units fitted on each cluster, and how many more
must. Once one of those clusters gains room, its summary bounds what fits there now, which is a
little arithmetic. Only if the bounds add up to enough is the estimator chain asked, once for
each distinct demand. And only if its counts add up too is the binding decided again.

A member's nodes and a user's estimator are unseen: no summary bounds them, and their room can
appear with no event. They are asked whenever their cluster gains room, and also whenever a lower
priority is about to take room that the waiting binding could use.
"""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from karmada_sched.engine.scheduling.bounds import Bounds, asks_members, has_users_estimators
from karmada_sched.engine.state.record import Record
from karmada_sched.engine.state.state import State
from karmada_sched.engine.waits import Wait
from karmada_sched.errors import PluginError
from karmada_sched.framework.profile import Run
from karmada_sched.model.cluster import Cluster
from karmada_sched.model.cluster_columns import ClusterColumns
from karmada_sched.model.columns import BoolArray, IntArray, int_column
from karmada_sched.model.quantity import INT32_MAX, INT64_MAX
from karmada_sched.model.resources import PODS
from karmada_sched.model.workload import Demand
from karmada_sched.pipeline.as_sent import estimate_limited
from karmada_sched.pipeline.obstacle import Shortage
from karmada_sched.pipeline.pipeline import Pipeline
from karmada_sched.pipeline.quotas import check_placement
from karmada_sched.pipeline.world import World


class RetryPrecheck:
    """It knows which clusters have gained room, and when."""

    def __init__(self, pipeline: Pipeline, state: State) -> None:
        self.gains = 0
        self._pipeline, self._state = pipeline, state
        self._gained_at: dict[str, int] = {}
        self._meters: dict[Hashable, _RoomMeter] = {}
        """By the selective holds that their worlds have."""
        self._measured_at = (-1, -1)
        self._gained_since: dict[int, list[str]] = {}
        self.read_profiles()

    def read_profiles(self) -> None:
        """Note what their plugins look at. Call it again whenever they are others."""
        profiles, needs = self._pipeline.registry.profiles.values(), self._pipeline.registry.needs
        self._with_unseen_estimators = set(filter(has_users_estimators, profiles))
        self._asking_members = set(filter(asks_members, profiles))
        by_key = ("metadata.labels[", "metadata.annotations[")
        paths = (*needs.pod, *needs.template)
        self._named_metadata = tuple(each for each in paths if each.startswith(by_key))
        """The labels and annotations of a pod that plugins read by key, as Istio's opt-out is."""

    def note_gain(self, clusters: Collection[str]) -> None:
        """These clusters may have more room than before."""
        if clusters:
            self.gains += 1
            self._gained_at.update(dict.fromkeys(clusters, self.gains))
            self._gained_since.clear()

    def forget_estimates(self) -> None:
        """Have all that follows see a state at least as new as the present one."""
        for meter in self._meters.values():
            meter.forget()

    def gained_since(self, gains: int) -> list[str]:
        """The clusters that have gained room since `gains` had that value."""
        if gains not in self._gained_since:
            self._gained_since[gains] = [name for name, at in self._gained_at.items() if at > gains]
        return self._gained_since[gains]

    def bounds_for(self, scheduler_name: str) -> Bounds:
        """Those of the present, with no claim taken off."""
        return self._shared_meter().bounds_for(scheduler_name)

    def bounds_allow(self, record: Record, wait: Wait) -> bool:
        """Whether the room gained might be enough. It asks no estimator."""
        return self._finds_room(record, wait, contested=(), ask=False)

    def may_succeed(self, record: Record, wait: Wait, contested: Collection[str] = ()) -> bool:
        """Whether a decision is worth making.

        :param contested: The clusters where a lower priority is about to take room.
        """
        if wait.needs_a_decision:
            return True
        try:
            if hints := wait.quota_hints:
                if self._has_quota(record, wait):
                    return True
                wait.woken_by -= hints
            return self._finds_room(record, wait, contested, ask=True)
        except PluginError:
            return True  # the decision will report it

    def _has_quota(self, record: Record, wait: Wait) -> bool:
        targets, world = wait.obstacle.over_quota, self._state.world_for(record)
        if targets is None:  # the webhook has refused, by figures of its own
            return True
        run = self._pipeline.run_for(record.binding.scheduler_name, world.objects)
        return not self._pipeline.ask(lambda: check_placement(run, world, record.binding, targets))

    def _finds_room(
        self, record: Record, wait: Wait, contested: Collection[str], *, ask: bool
    ) -> bool:
        shortages = wait.obstacle.shortages
        sees_all = not self._with_unseen_estimators and not self._state.members
        if not shortages or (wait.looked_at == self.gains and (sees_all or not contested)):
            return False
        if record.sized.workload.variants:  # the measures below know only one size of its pods
            return True
        if self._has_gained_nothing(record, wait, contested):
            wait.looked_at = self.gains
            return False
        meter = self._meter_for(record)
        run = self._pipeline.run_for(record.binding.scheduler_name, meter.world.objects)
        run.about(record.binding)
        for shortage, latest in zip(shortages, wait.latest, strict=True):
            demand = shortage.demand
            if run.profile.estimates_by_defaults:
                demand = shortage.anonymous(self._named_metadata)
            if (view := meter.view(shortage.clusters)) is None:
                return True
            unseen = view.has_member & (run.profile in self._asking_members)
            unseen |= run.profile in self._with_unseen_estimators
            stale = view.gained_at > wait.looked_at
            if contested and unseen.any():
                rows = view.clusters.named(contested)
                if meter.estimate(run, demand, view, rows).any():
                    stale = stale | unseen
            if not stale.any():
                continue
            most = np.where(unseen, latest, meter.bound(demand, view))
            most[unseen & stale] = INT32_MAX
            if ask and _is_enough(most, shortage):
                rows = np.where(unseen, stale, most > shortage.counts)
                most[rows] = latest[rows] = meter.estimate(run, demand, view, rows)
            if _is_enough(most, shortage):
                return True
        wait.looked_at = self.gains
        return False

    def _has_gained_nothing(self, record: Record, wait: Wait, contested: Collection[str]) -> bool:
        bounds = self.bounds_for(record.binding.scheduler_name)
        return all(
            bounds.show_no_gain(shortage, cluster)
            for shortage in wait.obstacle.shortages
            for cluster in (*self.gained_since(wait.looked_at), *contested)
        )

    def _meter_for(self, record: Record) -> _RoomMeter:
        if self._state.has_grown(record):  # it has a world of its own
            return _RoomMeter(self._pipeline, self._state.question(record)[1], self._gained_at)
        return self._shared_meter(record)

    def _shared_meter(self, facing_holds: Record | None = None) -> _RoomMeter:
        state = self._state
        if self._measured_at != (state.version, self.gains):
            self._measured_at, self._meters = (state.version, self.gains), {}
        holds = tuple(map(id, state.holds.against(facing_holds, state.now))) if facing_holds else ()
        if holds not in self._meters:
            world = state.world_for(facing_holds) if facing_holds else state.world
            self._meters[holds] = _RoomMeter(self._pipeline, world, self._gained_at)
        return self._meters[holds]


def _is_enough(counts: IntArray, shortage: Shortage) -> bool:
    gains = np.maximum(counts - shortage.counts, 0)
    if shortage.most_clusters:
        gains = np.sort(gains)[-shortage.most_clusters :]
    return int(gains.sum()) >= shortage.lacking


class _View(NamedTuple):
    """The clusters of a shortage, as they are now."""

    clusters: ClusterColumns
    gained_at: IntArray
    has_member: BoolArray


class _RoomMeter:
    """Measures the room of one world. Waiting bindings are often alike, so it remembers."""

    def __init__(self, pipeline: Pipeline, world: World, gained_at: Mapping[str, int]) -> None:
        self._pipeline, self.world, self._gained_at = pipeline, world, gained_at
        self._views: dict[Sequence[str], _View | None] = {}
        self._free: dict[tuple[str, ClusterColumns], IntArray] = {}
        self._bounds: dict[str, Bounds] = {}
        self._estimates: dict[Hashable, IntArray] = {}
        """-1 where a cluster has not been asked."""

    def forget(self) -> None:
        """Members and estimators may have changed, though the world has not."""
        self._estimates.clear()
        self._bounds.clear()

    def bounds_for(self, scheduler_name: str) -> Bounds:
        """The quickest measure."""
        if scheduler_name not in self._bounds:
            profile = self._pipeline.run_for(scheduler_name, self.world.objects).profile
            self._bounds[scheduler_name] = Bounds(profile, self.world)
        return self._bounds[scheduler_name]

    def view(self, names: tuple[str, ...]) -> _View | None:
        """``None`` if one of them is gone."""
        if names not in self._views:
            every = self.world.clusters
            rows = [row for name in names if (row := every.row_of(name)) is not None]
            clusters = every.take(rows)
            view = _View(
                clusters, clusters.spread(self._gained_at), clusters.named(self.world.members)
            )
            self._views[names] = view if len(rows) == len(names) else None
        return self._views[names]

    def bound(self, demand: Demand, view: _View) -> IntArray:
        """No count that is worked out from a summary is above this."""
        bound = np.full(len(view.clusters), INT32_MAX)
        for resource, need in demand.resources.items():
            if (key := (resource, view.clusters)) not in self._free:
                reserved = self.world.reservations.total(resource, view.clusters)
                self._free[key] = np.maximum(
                    view.clusters.spare(resource) - reserved,
                    view.clusters.derived(_in_resource_model, resource),
                ).clip(min=0)
            if need:
                np.minimum(bound, self._free[key] // min(need, INT64_MAX), out=bound)
        return bound

    def estimate(self, run: Run, demand: Demand, view: _View, rows: BoolArray) -> IntArray:
        """The estimator chain's counts for some of the clusters, growth included."""
        links = run.profile.links["estimate_capacity"]
        is_personal = any({"binding", "labels"} & {*link.argument_names} for link in links)
        key = (run.profile, demand, view.clusters, is_personal and run.binding and run.binding.key)
        if key not in self._estimates:
            self._estimates[key] = np.full(len(view.clusters), -1)
        counts, world = self._estimates[key], self.world
        if (unknown := rows & (counts < 0)).any():
            clusters = view.clusters.take(unknown)
            found = self._pipeline.ask(lambda: estimate_limited(run, world, demand, clusters))
            counts[unknown] = found.counts + found.growth
        return counts[rows]


def _in_resource_model(clusters: Iterable[Cluster], resource: str) -> IntArray:
    """What the nodes of each cluster's model have in all, which may be more than its spare."""
    return int_column(
        sum(grade.nodes * grade.minimum.get(resource, 0) for grade in each.summary.grades)
        if each.summary and resource != PODS
        else 0
        for each in clusters
    )
