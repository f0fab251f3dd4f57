"""kube-scheduler's scores, in its own whole-number arithmetic, for all nodes at once."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from karmada_sched import (
    BoolArray,
    Deadline,
    Fields,
    IntArray,
    NodeColumns,
    NodeSelectorTerm,
    PackingProblem,
    ReplicaRequest,
    Taint,
)
from karmada_sched_plugins.affinity import matching_nodes
from karmada_sched_plugins.scheduler_profile import (
    AFFINITY,
    BALANCE,
    FIT,
    TAINTS,
    SchedulerProfile,
    kubernetes_version,
)

Floats = NDArray[np.floating[Any]]
# What the strategies assume for a pod that does not request the resource.
_ASSUMED = {"cpu": 100, "memory": 200 * 2**20}
_NATIVE = ("cpu", "memory", "ephemeral-storage")
_SCORES_THE_CHANGE_IN_BALANCE = (1, 36)
_MOST_OUTDATED = 100


class _Scored(NamedTuple):
    """One component's scores, as they were when it was last asked about."""

    scores: Floats
    outdated: set[int]
    pods_seen: int


class ResourceScores:
    """NodeResourcesFit plus BalancedAllocation under one profile, as pods are placed.

    Arrays are indexed by component, resource and node; an axis that makes no difference is left
    out, or has length 1.
    """

    def __init__(self, problem: PackingProblem, profile: SchedulerProfile) -> None:
        nodes, self._profile = problem.nodes, profile
        names = list({**profile.resources, **profile.balanced})
        self._size = np.array([nodes.allocatable(name) for name in names], dtype=float)
        self._requested = np.array([nodes.requested(name) for name in names], dtype=float)
        self._assumed = self._requested + [nodes.unrequested(name) for name in names]
        requests = [component.request.resources for component in problem.components]
        self._asks = np.array([[[each.get(name, 0)] for name in names] for each in requests], float)
        defaults = [[_ASSUMED.get(name, 0)] for name in names]
        self._assumed_asks = np.where(self._asks > 0, self._asks, defaults)
        # An extended resource counts only for the pods that ask for it.
        counts = (self._asks > 0) | [[name in _NATIVE] for name in names]
        self._weights = counts * [[profile.resources.get(name, 0)] for name in names]
        self._is_balanced = counts & [[name in profile.balanced] for name in names]
        self._asks_something = (self._asks * self._is_balanced).any(axis=1)
        self._by_change = kubernetes_version(nodes) >= _SCORES_THE_CHANGE_IN_BALANCE
        self._placed_on: list[int] = []
        self._scored: dict[int, _Scored] = {}

    def place(self, component: int, node: int) -> None:
        """Take in one more pod."""
        self._requested[:, node] += self._asks[component, :, 0]
        self._assumed[:, node] += self._assumed_asks[component, :, 0]
        self._placed_on.append(node)

    def of(self, component: int, allowed: BoolArray) -> Floats:
        """A component's score on each node. Only those of the allowed nodes are kept current."""
        last, pods = self._scored.get(component), len(self._placed_on)
        if last is None or len(last.outdated) + pods - last.pods_seen > _MOST_OUTDATED:
            scores, outdated = self._score(component, slice(None)), set[int]()
        else:
            scores, outdated = last.scores, last.outdated.union(self._placed_on[last.pods_seen :])
            if nodes := [each for each in outdated if allowed[each]]:
                rows = np.array(nodes)
                scores[rows] = self._score(component, rows)
                outdated.difference_update(nodes)
        self._scored[component] = _Scored(scores, outdated, pods)
        return scores

    def _score(self, component: int, nodes: slice | IntArray) -> Floats:
        size, requested = self._size[:, nodes], self._requested[:, nodes]
        present, divisor = size > 0, np.maximum(size, 1)
        used = np.minimum(self._assumed[:, nodes] + self._assumed_asks[component], size)
        fit = self._fit(used, size, self._weights[component] * present)
        counted = self._is_balanced[component] & present
        balance = _balance((requested + self._asks[component]) / divisor, counted)
        if self._by_change:
            balance = 50 + (50 + balance - _balance(requested / divisor, counted)) // 2
        weights = self._profile.weights
        asks_something = self._asks_something[component]
        total: Floats = fit * weights[FIT] + balance * asks_something * weights[BALANCE]
        return total

    def _fit(self, used: Floats, size: Floats, weights: IntArray) -> Floats:
        profile, divisor = self._profile, np.maximum(size, 1)
        # This is `//`, which is ten times slower on floats.
        scores = np.floor(
            (size - used if profile.strategy == "LeastAllocated" else used) * 100 / divisor
        )
        if profile.strategy != "RequestedToCapacityRatio":
            mean: Floats = np.floor(
                (scores * weights).sum(axis=0) / np.maximum(weights.sum(axis=0), 1)
            )
            return mean
        percentages, points = zip(*profile.shape, strict=True)
        scores = np.floor(np.interp(scores, percentages, np.multiply(points, 10)) + 1e-9)
        weights = weights * (scores > 0)
        mean = (scores * weights).sum(axis=0) / np.maximum(weights.sum(axis=0), 1)
        rounded: Floats = np.floor(mean + 0.5)
        return rounded


def _balance(shares: Floats, counted: BoolArray) -> Floats:
    """100 less the standard deviation, in percent, of the shares of its resources in use."""
    shares = np.minimum(shares, 1)
    if len(shares) == 2:  # the usual case, which kube-scheduler also rounds in its own way
        spread = np.abs(shares[0] - shares[1]) / 2 * counted.all(axis=0)
    else:
        number = np.maximum(counted.sum(axis=0), 1)
        mean = (shares * counted).sum(axis=0) / number
        spread = np.sqrt(((shares - mean) ** 2 * counted / number).sum(axis=0))
    score: Floats = np.floor((1 - spread) * 100)
    return score


class Preferences:
    """TaintToleration plus NodeAffinity for one kind of pod. False if it has no preference."""

    def __init__(
        self,
        request: ReplicaRequest,
        nodes: NodeColumns,
        profile: SchedulerProfile,
        deadline: Deadline,
    ) -> None:
        own = request.template.at("spec.affinity.nodeAffinity") if request.template else Fields({})
        self._weights = profile.weights
        self._dislikes = _soft_taints(request, nodes)
        self._likes = _preferred_affinity([own, profile.added_affinity], nodes, deadline)

    def __bool__(self) -> bool:
        return self._dislikes is not None or self._likes is not None

    def scores(self, allowed: BoolArray) -> IntArray:
        """Each is scaled to the best of the nodes that the pod can go to."""
        total = np.zeros(len(allowed), dtype=np.int64)
        if self._dislikes is not None:
            total += (100 - _scaled(self._dislikes, allowed)) * self._weights[TAINTS]
        if self._likes is not None:
            total += _scaled(self._likes, allowed) * self._weights[AFFINITY]
        return total


def _scaled(counts: IntArray, allowed: BoolArray) -> IntArray:
    return counts * allowed * 100 // int((counts * allowed).max(initial=1))


def _soft_taints(request: ReplicaRequest, nodes: NodeColumns) -> IntArray | None:
    def untolerated(taints: tuple[Taint, ...]) -> int:
        soft = (taint for taint in taints if taint.effect == "PreferNoSchedule")
        return sum(not any(each.tolerates(taint) for each in request.tolerations) for taint in soft)

    return nodes.taints.map(untolerated) if any(map(untolerated, nodes.taints.values)) else None


def _preferred_affinity(
    affinities: list[Fields], nodes: NodeColumns, deadline: Deadline
) -> IntArray | None:
    likes = []
    for affinity in affinities:
        for rule in affinity.children("preferredDuringSchedulingIgnoredDuringExecution"):
            as_selector = Fields({"nodeSelectorTerms": [dict(rule.child("preference").raw)]})
            (term,) = NodeSelectorTerm.read_all(as_selector)
            likes.append(matching_nodes(term, nodes, deadline) * rule.count("weight", 0))
    return np.sum(likes, axis=0, dtype=np.int64) if likes else None
