"""kube-scheduler's default choice of node: LeastAllocated plus BalancedAllocation."""

import numpy as np

from karmada_sched import BoolArray, Deadline, IntArray, Packing, PackingProblem
from karmada_sched_plugins.packing.pod_by_pod import place_sets

# What LeastAllocated assumes for a pod that does not request the resource.
_ASSUMED = {"cpu": 100, "memory": 200 * 2**20}
# Under constraints every pod is placed singly. Past this many, the count only ranks clusters,
# and keeping the scores current would take most of the time.
_MOST_PODS_RANKED = 1000


class _Ranking:
    """Each node's score for each component, kept current as pods are placed."""

    def __init__(self, problem: PackingProblem, sure_sets: int) -> None:
        nodes = problem.nodes
        self._size = np.array([nodes.allocatable(name) for name in _ASSUMED], dtype=float)
        self._requested = np.array([nodes.requested(name) for name in _ASSUMED], dtype=float)
        self._assumed = self._requested + [nodes.unrequested(name) for name in _ASSUMED]
        requests = [component.request.resources for component in problem.components]
        # Both are indexed by component, resource and (with length 1) node.
        self._asks = np.array(
            [[[each.get(name, 0)] for name in _ASSUMED] for each in requests], dtype=float
        )
        self._assumed_asks = np.where(
            self._asks > 0, self._asks, [[value] for value in _ASSUMED.values()]
        )
        self._asks_something = self._asks.any(axis=1)
        self._scores = self._score(slice(None))
        self._pods_to_rank = max(_MOST_PODS_RANKED, sure_sets * sum(problem.replicas))

    def _score(self, nodes: slice) -> IntArray:
        size = self._size[:, nodes]
        present = size > 0
        divisor = np.maximum(size, 1)
        spare = np.maximum(size - self._assumed[:, nodes] - self._assumed_asks, 0)
        least = (spare * 100 // divisor).sum(axis=1) // np.maximum(present.sum(axis=0), 1)
        used = np.minimum((self._requested[:, nodes] + self._asks) / divisor, 1)
        imbalance = np.abs(used[:, 0] - used[:, 1]) / 2 * (present[0] & present[1])
        balanced = np.floor((1 - imbalance) * 100) * self._asks_something
        scores: IntArray = (least + balanced + 1).astype(np.int64)  # 0 is for nodes not allowed
        return scores

    def best(self, component: int, allowed: BoolArray) -> int:
        if not self._pods_to_rank:
            return int(allowed.argmax())
        return int((self._scores[component] * allowed).argmax())

    def placed(self, component: int, node: int) -> None:
        if not self._pods_to_rank:
            return
        self._pods_to_rank -= 1
        one = slice(node, node + 1)
        self._requested[:, one] += self._asks[component]
        self._assumed[:, one] += self._assumed_asks[component]
        self._scores[:, one] = self._score(one)


def replay_kube_scheduler(
    problem: PackingProblem, most: int, sure_sets: int, deadline: Deadline
) -> Packing:
    """Give each pod the best node. The real scheduler breaks ties at random; this, by name.

    :param sure_sets: At least so many sets are ranked, however many pods they have.
    """
    ranking = _Ranking(problem, sure_sets)
    return place_sets(problem, problem.start(), ranking.best, most, deadline, placed=ranking.placed)
