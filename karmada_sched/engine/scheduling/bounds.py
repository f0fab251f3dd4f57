"""The most that could fit on one cluster, by a little arithmetic and with no plugin asked.

On a full fleet hundreds of bindings wait, and each pod that ends raises the question which of them
it helps. Nearly always the answer is none, which these bounds show in a few microseconds.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from functools import lru_cache, partial

from karmada_sched.framework.chains import CHAINS, is_default
from karmada_sched.framework.profile import Profile
from karmada_sched.member.estimate.upper_bound import most_pods_on
from karmada_sched.member.local import is_bound_by_its_nodes
from karmada_sched.model.cluster import Cluster
from karmada_sched.pipeline.obstacle import PodSize, Shortage
from karmada_sched.pipeline.world import World


def has_users_estimators(profile: Profile) -> bool:
    """If so, room can appear that neither a summary nor a member shows."""
    return not all(is_default("estimator", name) for name in profile.chains["estimator"])


def asks_members(profile: Profile) -> bool:
    """Whether its estimators look at members at all."""
    return any("members" in link.argument_names for link in profile.links["estimate_capacity"])


@lru_cache(maxsize=16)
def _what_holds(profile: Profile) -> tuple[bool, bool, bool]:
    """Whether bounds hold at all, whether members are asked, and whether they hold on nodes."""
    counts_resources = set(CHAINS["nodeLimit"].defaults) <= {*profile.chains["nodeLimit"]}
    admits_by_defaults = all(is_default("admission", name) for name in profile.chains["admission"])
    on_nodes = counts_resources and admits_by_defaults
    return not has_users_estimators(profile), asks_members(profile), on_nodes


class Bounds:
    """For one profile, in one world."""

    def __init__(self, profile: Profile, world: World) -> None:
        self.profile, self._world = profile, world
        self._holds, self._asks_members, self._holds_on_nodes = _what_holds(profile)
        self._pods: dict[tuple[str, PodSize], float] = {}
        self._measures: dict[str, Callable[[PodSize], float]] = {}

    def show_no_gain(self, shortage: Shortage, cluster: str) -> bool:
        """Whether it is certain that no more fits on a cluster than when the shortage arose."""
        before = shortage.count_on.get(cluster)
        return before is None or self.most_units(cluster, shortage.pods) <= before

    def most_units(self, cluster: str, unit: Iterable[tuple[PodSize, int]]) -> float:
        """No more than this fit, of a unit that has so many pods of each size."""
        units = math.inf
        for size, pods in unit:
            if (most := self._pods.get((cluster, size))) is None:
                most = self._pods[cluster, size] = self._most_pods(cluster, size)
            if most < units * pods:
                units = most // pods
        return units

    def _most_pods(self, cluster: str, size: PodSize) -> float:
        if cluster not in self._measures:
            self._measures[cluster] = self._measure_of(cluster)
        return self._measures[cluster](size)

    def _measure_of(self, cluster: str) -> Callable[[PodSize], float]:
        clusters = self._world.clusters
        if not self._holds or (row := clusters.row_of(cluster)) is None:
            return _no_bound
        member = self._world.members.get(cluster) if self._asks_members else None
        if member is None:
            return partial(_on_summary, clusters[row])
        table = member.table if self._holds_on_nodes else None
        if table and is_bound_by_its_nodes(member, self.profile, self._world.objects):
            return partial(most_pods_on, table.snapshot().nodes)
        return _no_bound


def _no_bound(size: PodSize) -> float:
    return math.inf


def _on_summary(cluster: Cluster, size: PodSize) -> float:
    if cluster.summary is None or cluster.summary.grades:
        return math.inf
    spare = cluster.summary.spare
    return min((spare.get(name, 0) // need for name, need in size), default=math.inf)
