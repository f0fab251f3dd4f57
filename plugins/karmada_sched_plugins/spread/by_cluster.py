"""Selection under a constraint on the number of clusters."""

import numpy as np

from karmada_sched import Binding, Candidates, Rejection, SpreadConstraint, counted


def no_enough_resource(clusters: int) -> str:
    """Karmada's words for this failure, which operators' alerts match on."""
    return f"no enough resource when selecting {clusters} clusters"


def select_by_cluster(
    binding: Binding, candidates: Candidates, constraint: SpreadConstraint
) -> Candidates | Rejection:
    """Take the best-ranked, and trade the last of them for roomier ones while room is short."""
    if len(candidates) < constraint.min_groups:
        return Rejection(
            f"{constraint} cannot be met by {counted(len(candidates), 'eligible cluster')}",
            lacking=0,
        )
    taken = min(constraint.max_groups or len(candidates), len(candidates))
    needed = 1 if binding.is_set else binding.replicas if binding.is_divided else 0
    rows, room = np.arange(len(candidates)), candidates.room
    total = int(room[:taken].sum())
    for position in reversed(range(taken)):
        if total >= needed or taken == len(candidates):
            break
        roomiest = taken + int(room[rows[taken:]].argmax())
        if (gain := int(room[rows[roomiest]] - room[rows[position]])) > 0:
            rows[[position, roomiest]] = rows[[roomiest, position]]
            total += gain
    if total < needed:
        limit = ", but the eligible clusters have"
        if constraint.max_groups == 1:
            limit = " on one cluster, but the best has"
        elif constraint.max_groups == taken:
            limit = f" on at most {taken} clusters, but the best have"
        return Rejection(
            f"{no_enough_resource(taken)}: it needs {counted(needed, 'replica')}{limit} "
            f"room for {total:,}",
            lacking=needed - total,
        )
    return candidates.take(rows[:taken])
