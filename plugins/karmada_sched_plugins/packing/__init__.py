"""The three packers.

How many sets fit depends on where each pod goes, so the right count is that of the member's own
scheduler. Replaying kube-scheduler pod by pod is slow. `KubeScheduler` therefore replays only the
first few sets, which decide whether a job starts, and counts any further ones greedily. Under
constraints it has to place every pod singly.
"""

import attrs

from karmada_sched import (
    Deadline,
    FieldNeeds,
    ObjectKind,
    Objects,
    Packing,
    PackingProblem,
    hookimpl,
)
from karmada_sched_plugins.packing.first_fit import pack_first_fit
from karmada_sched_plugins.packing.greedy import pack_greedily
from karmada_sched_plugins.packing.replay import fit_wherever_they_go, replay_kube_scheduler
from karmada_sched_plugins.packing.tight import pack_tightly
from karmada_sched_plugins.scheduler_profile import CONFIGURATIONS, VERSION_PATH

# A count up to 8 can decide whether a job starts. A larger one only ranks clusters.
_SETS_ALWAYS_REPLAYED = 9
_PODS_CHEAP_TO_REPLAY = 150
_MOST_PODS_REPLAYED = 20_000  # of one set


class KubeScheduler:
    """Predicts what the member's kube-scheduler will bind, by replaying its choices."""

    accepts_many_members = True

    @hookimpl
    def declare_fields(self) -> FieldNeeds:
        return FieldNeeds(
            VERSION_PATH, template=("spec.schedulerName", "spec.affinity.nodeAffinity")
        )

    @hookimpl
    def declare_kinds(self) -> list[ObjectKind]:
        return [CONFIGURATIONS]

    @hookimpl
    def pack_sets(self, problem: PackingProblem, objects: Objects, deadline: Deadline) -> Packing:
        pods = sum(problem.replicas)
        sets = max(_SETS_ALWAYS_REPLAYED, _PODS_CHEAP_TO_REPLAY // pods)
        # Pods of one kind fill the nodes to the same count in any order.
        only_counts = len(problem.components) == 1 and problem.upper_bound < problem.limit
        if (only_counts or pods > _MOST_PODS_REPLAYED) and not problem.constraints:
            return pack_greedily(problem, spread=True)
        if problem.constraints or problem.upper_bound <= sets:
            return replay_kube_scheduler(problem, objects, problem.upper_bound, sets, deadline)
        # Each pod spoils one node at most. With this many nodes for each component, the sets
        # to be replayed fit wherever their pods go.
        sure = (problem.room > 0).sum(axis=1).min() >= _SETS_ALWAYS_REPLAYED * pods
        if sure or len(problem.components) == 1:
            return pack_greedily(problem, spread=len(problem.components) == 1)
        greedy = pack_greedily(problem)
        if greedy.count >= sets and fit_wherever_they_go(problem, sets):
            return greedy
        replayed = replay_kube_scheduler(problem, objects, sets, sets, deadline)
        if replayed.count < sets:
            return replayed
        return max(greedy, replayed, key=lambda packing: packing.count)


class Tight:
    """Finds the best packing that it can, for bin-packing schedulers and capacity planning."""

    @hookimpl
    def pack_sets(self, problem: PackingProblem, deadline: Deadline) -> Packing:
        packing = pack_tightly(problem, deadline)
        return attrs.evolve(packing, upper_bound=packing.upper_bound or problem.upper_bound)


class FirstFit:
    """Karmada's method: each pod goes to the first node, by name, that has room."""

    @hookimpl
    def pack_sets(self, problem: PackingProblem, deadline: Deadline) -> Packing:
        return pack_first_fit(problem, deadline)
