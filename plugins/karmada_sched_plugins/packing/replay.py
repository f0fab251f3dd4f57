"""Gives each pod the node that the member's kube-scheduler would."""

import numpy as np

from karmada_sched import BoolArray, Deadline, Objects, Packing, PackingProblem
from karmada_sched_plugins.packing.pod_by_pod import place_sets
from karmada_sched_plugins.packing.scores import Preferences, ResourceScores
from karmada_sched_plugins.scheduler_profile import profile_for

# Under constraints every pod is placed singly. Past this many, the count only ranks clusters,
# and keeping the scores current would take most of the time.
_MOST_PODS_RANKED = 1000


class _Ranking:
    def __init__(
        self, problem: PackingProblem, objects: Objects, sure_sets: int, deadline: Deadline
    ) -> None:
        requests = [component.request for component in problem.components]
        self._profiles = [profile_for(request, objects) for request in requests]
        self._resources = {each: ResourceScores(problem, each) for each in set(self._profiles)}
        self._preferences = [
            Preferences(request, problem.nodes, profile, deadline)
            for request, profile in zip(requests, self._profiles, strict=True)
        ]
        self._pods_to_rank = max(_MOST_PODS_RANKED, sure_sets * sum(problem.replicas))

    def best(self, component: int, allowed: BoolArray) -> int:
        if not self._pods_to_rank or np.count_nonzero(allowed) <= 1:
            return int(allowed.argmax())
        scores = self._resources[self._profiles[component]].of(component, allowed) + 1
        if preferences := self._preferences[component]:
            scores += preferences.scores(allowed)
        return int((scores * allowed).argmax())

    def placed(self, component: int, node: int) -> None:
        if self._pods_to_rank:
            self._pods_to_rank -= 1
            for scores in self._resources.values():
                scores.place(component, node)


def replay_kube_scheduler(
    problem: PackingProblem, objects: Objects, most: int, sure_sets: int, deadline: Deadline
) -> Packing:
    """Give each pod the best node. The real scheduler breaks ties at random; this, by name.

    :param sure_sets: At least so many sets are ranked, however many pods they have.
    """
    ranking = _Ranking(problem, objects, sure_sets, deadline)
    return place_sets(problem, problem.start(), ranking.best, most, deadline, placed=ranking.placed)


def fit_wherever_they_go(problem: PackingProblem, sets: int) -> bool:
    """Whether so many sets fit even if each pod takes the worst node. Not under constraints."""
    replicas = problem.replicas
    for component, dimensions in enumerate(problem.dimensions):
        needs = problem.needs[:, dimensions]
        # How many places for this component one pod of each component can take away.
        spoils = (-(-needs // needs[component].clip(min=1))).max(axis=(1, 2), initial=1).tolist()
        spoilt = sum(each * pods for each, pods in zip(spoils, replicas, strict=True))
        if int(problem.room[component].sum()) < sets * spoilt:
            return False
    return True
