"""Selection by region, or by any other grouping in the same way."""

from collections.abc import Sequence
from typing import NamedTuple

from karmada_sched import (
    Binding,
    Candidates,
    Cluster,
    Rejection,
    SpreadConstraint,
    Strategy,
    counted,
)

_CAPACITY_WEIGHT = 1000


class Group(NamedTuple):
    """Sorts in the order that Karmada tries regions in."""

    size: int
    negative_weight: int
    name: str


def _groups_of(cluster: Cluster, constraint: SpreadConstraint) -> tuple[str, ...]:
    return tuple(dict.fromkeys(constraint.groups_of(cluster)))


def select_by_group(
    binding: Binding, candidates: Candidates, constraint: SpreadConstraint
) -> list[int] | Rejection:
    """The rows of the best groups: each group's top cluster, and then the others by rank."""
    column = candidates.clusters.categorical(_groups_of, constraint)
    names = list(column.values)
    members: dict[str, list[int]] = {}
    for row, code in enumerate(column.codes.tolist()):
        for name in names[code]:
            members.setdefault(name, []).append(row)
    by_cluster = binding.placement.spread_by("cluster")
    least_clusters = by_cluster.min_groups if by_cluster else 1
    room, score = candidates.size.tolist(), candidates.score.tolist()
    groups = [
        Group(len(rows), -_weigh(binding, constraint, least_clusters, rows, room, score), name)
        for name, rows in members.items()
    ]
    chosen = choose_groups(groups, constraint.min_groups, constraint.max_groups, least_clusters)
    if not chosen:
        clusters = f" and at least {least_clusters} clusters" if least_clusters > 1 else ""
        return Rejection(
            f"{constraint}{clusters} cannot be met by "
            f"{counted(len(candidates), 'eligible cluster')} in {counted(len(groups), 'group')}",
            lacking=0,
        )
    tops = [members[group.name][0] for group in chosen]
    return list(dict.fromkeys([*tops, *sorted(row for g in chosen for row in members[g.name])]))


def _weigh(
    binding: Binding,
    constraint: SpreadConstraint,
    least_clusters: int,
    rows: list[int],
    room: list[int],
    score: list[int],
) -> int:
    if binding.placement.strategy is Strategy.DUPLICATED:
        counted = [row for row in rows if room[row] >= binding.replicas]
        capacity = len(counted)
    else:
        share = -(-binding.replicas // constraint.min_groups)
        counted, total = [], 0
        for row in rows:
            counted.append(row)
            total += room[row]
            if total >= share and len(counted) >= max(least_clusters, constraint.min_groups):
                break
        capacity = min(share, total)
    return _CAPACITY_WEIGHT * capacity + sum(score[row] for row in counted) // max(len(counted), 1)


def choose_groups(
    groups: Sequence[Group], least: int, most: int | None, clusters: int
) -> list[Group]:
    """The combination that Karmada finds by listing them all, here found in polynomial time.

    A combination is grown in sorted order until it has `least` groups and `clusters` clusters.
    What can still be added depends only on how many of each it has, so the best combination
    for each such pair is enough to keep.
    """
    ordered = sorted(groups)
    if most is not None and most >= len(ordered):
        most = None
    # Weight, clusters, and a bit for each group: earlier groups have the higher bits.
    best: tuple[int, int, int] | None = None
    growing = {(0, 0): (0, 0, 0)}
    for index, group in enumerate(ordered):
        bit = 1 << (len(ordered) - 1 - index)
        for (count, _), (weight, size, bits) in list(growing.items()):
            grown = (weight - group.negative_weight, size + group.size, bits | bit)
            if count + 1 >= least and grown[1] >= clusters:
                best = max(best or grown, grown)
            elif most is None or count + 1 < most:
                state = (count + 1 if most else min(count + 1, least), min(grown[1], clusters))
                growing[state] = max(growing.get(state, grown), grown)
    if best is None:
        return []
    chosen = [
        group for index, group in enumerate(ordered) if best[2] >> (len(ordered) - 1 - index) & 1
    ]
    chosen.sort(key=lambda group: (group.negative_weight, group.name))
    for count in range(least, len(chosen)):
        sizes = [group.size for group in chosen[:count]]
        if sum(sizes) >= clusters and (count == least or sum(sizes) - max(sizes) < clusters):
            return chosen[:count]
    return chosen
