"""The last step of an estimate: the ceilings that `limit_capacity` puts over all room before it.

A plugin says what is free in the real world, which has not seen our reservations yet, and never
sees a trial or a simulation. So it is always shown the present. What is taken off its answer is
the reserved room, and whatever a made-up world uses beyond the present.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import attrs

from karmada_sched.errors import PluginError, brief, describe, first_few
from karmada_sched.framework.checks import check_count, check_type, unexpected
from karmada_sched.framework.profile import Link, Run
from karmada_sched.model.answers import Estimate
from karmada_sched.model.cluster_columns import ClusterColumns
from karmada_sched.model.gist import with_gist
from karmada_sched.model.quantity import INT64_MAX, Quantity
from karmada_sched.model.resources import amount, of_amounts
from karmada_sched.model.workload import Demand
from karmada_sched.pipeline.estimates import Estimates, Origin
from karmada_sched.pipeline.estimators import NO_ROOM
from karmada_sched.pipeline.world import World

_POD_RESOURCE = re.compile(r"cpu|memory|pods|ephemeral-storage|hugepages-.+|(?!requests\.).+/.+")


class Limit(NamedTuple):
    """One plugin's answer for one cluster."""

    link: Link
    cluster: str
    free: Mapping[str, int]
    failure: str = ""
    """Why there is no answer."""


def ask_limits(run: Run, world: World, demand: Demand, clusters: ClusterColumns) -> list[Limit]:
    """What is free in the present. A plugin's fault is among the answers."""
    if not (links := run.profile.links["limit_capacity"]) or not demand.components:
        return []
    present, limits = world.present or world, list[Limit]()
    shown = clusters
    if present is not world:
        shown = present.clusters.take(present.clusters.named(clusters.names))
    for link in links:
        check = partial(_check, link, clusters)
        try:
            answer = run.call(link, check, clusters=shown, demand=demand, used=present.used_on)
        except PluginError as error:
            answer = failed_limits(link, clusters.names, error.problem)
        limits += answer or ()
        for name in dict.fromkeys(name for each in answer or () for name in each.free):
            if name not in demand.resources and not _POD_RESOURCE.fullmatch(name):
                run.warn(
                    f"limit {link.plugin} names {brief(name)}, which is no resource of a pod; "
                    "write it as in a container's requests, such as cpu or nvidia.com/gpu"
                )
    return limits


def failed_limits(link: Link, clusters: Iterable[str], problem: str) -> list[Limit]:
    """What stands for a plugin's answer when it has given none."""
    return [Limit(link, name, {}, f"limit {link.plugin} failed: {problem}") for name in clusters]


def apply_limits(
    run: Run, world: World, demand: Demand, found: Estimates, limits: Sequence[Limit]
) -> None:
    """Lower the counts and the growth of `found` to what the limits allow."""
    closed: dict[str, list[str]] = {}
    for limit in limits:
        if (row := found.clusters.row_of(limit.cluster)) is None:
            continue
        if limit.failure:
            count, why = 0, "the limit is not known"
            failure = f"{limit.failure}; {NO_ROOM}"
            if failure not in (known := found.failures.setdefault(limit.cluster, [])):
                known.append(failure)  # an estimator server may run the same plugin
            closed.setdefault(failure, []).append(limit.cluster)
        elif tightest := _tightest(world, demand, limit):
            count, why = tightest
        else:
            continue
        if count <= found.counts[row] + found.growth[row]:
            found.may_recover_unseen = True
            found.follows_clock |= "now" in limit.link.argument_names
        cap(found, row, count, limit.link.plugin, why)
    for failure, names in closed.items():
        run.warn(f"{first_few(names)}: {failure}")


def cap(found: Estimates, row: int, count: int, plugin: str, why: str) -> None:
    """Let one cluster's idle room and growth together be no more than `count`."""
    if count < found.counts[row] + found.growth[row]:
        idle, estimate = min(count, found.counts[row]), found.at(row)
        bound = estimate.upper_bound if idle == estimate.count else None
        capped: Estimate = attrs.evolve(estimate, why=why, upper_bound=bound)
        found.counts[row], found.growth[row], found.reserved[row] = idle, count - idle, 0
        found.origins[row] = Origin(plugin, lambda _: capped)


def _tightest(world: World, demand: Demand, limit: Limit) -> tuple[int, str] | None:
    """How many units the scarcest resource allows, and that in words."""
    needs = {name: need for name, need in demand.resources.items() if need and name in limit.free}
    if not needs:
        return None
    taken = Counter(world.reserved_on(limit.cluster))
    if world.present:
        taken.update(world.used_on(limit.cluster))
        taken.subtract(world.present.used_on(limit.cluster))
    left = {name: max(limit.free[name] - taken[name], 0) for name in needs}
    scarcest = min(needs, key=lambda name: left[name] // needs[name])
    why = f"the limit leaves {of_amounts(left)[scarcest]} {scarcest}"
    gist = f"the limit leaves too little {scarcest}"
    return left[scarcest] // needs[scarcest], with_gist(why, gist)


def _check(link: Link, clusters: ClusterColumns, answer: object) -> list[Limit]:
    if not isinstance(answer, Mapping):
        raise unexpected(answer, "amounts of resources by cluster name")
    limits = []
    for name, free in answer.items():
        if clusters.row_of(check_type(name, str)) is None or free is None:
            continue
        if isinstance(free, BaseException):
            limits += failed_limits(link, [name], describe(free))
        elif isinstance(free, Mapping):
            checked = {check_type(key, str): _amount(key, value) for key, value in free.items()}
            limits.append(Limit(link, name, checked))
        else:
            raise unexpected(free, f"amounts by resource for {name}, such as {{'pods': 16}}")
    return limits


def _amount(resource: str, value: object) -> int:
    """It is negative where a limit is exceeded already."""
    if isinstance(value, str):
        value = Quantity.parse(value)
    if isinstance(value, Quantity):
        return amount(resource, value)
    return value if type(value) is int else check_count(value, INT64_MAX)
