"""Asks the node filter, node limit and constraint chains, and states the packing problem."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

import attrs
import numpy as np

from karmada_sched.errors import counted
from karmada_sched.framework.calls import call_plugin
from karmada_sched.framework.checks import (
    check_count,
    check_counts,
    check_mask,
    check_refusals,
    check_type,
    unexpected,
)
from karmada_sched.framework.profile import BadAnswerError, Link, Run
from karmada_sched.member.estimate.packing import PackingProblem
from karmada_sched.member.table.node_columns import NodeColumns
from karmada_sched.model.answers import Constraint, NodeLimits, NodeUsage, Refusal
from karmada_sched.model.columns import BoolArray, IntArray, read_only
from karmada_sched.model.quantity import INT32_MAX, INT64_MAX
from karmada_sched.model.resources import CPU, MEMORY, PODS
from karmada_sched.model.workload import Demand, ReplicaRequest

# A plugin's per-node count becomes a resource: each node has _WHOLE, and a pod takes 1/count.
_WHOLE = 2**62
_PLENTY = 2**40  # more than pods ask of an extended resource, and safe to add up over nodes
_Result = TypeVar("_Result")


@attrs.define(eq=False)
class Dimension:
    """Something on a node that pods use up."""

    resource: str
    """Empty for a plugin's own limit."""
    free: IntArray
    needs: dict[int, int | IntArray] = attrs.field(factory=dict)
    reasons: dict[int, str] = attrs.field(factory=dict)


@attrs.frozen(eq=False)
class Survey:
    """The packing problem, and what it takes to explain the outcome."""

    problem: PackingProblem
    refusals: list[list[Refusal]]
    """For each component."""
    dimensions: list[Dimension]
    filters: list[int]
    """For each component, how many of its `refusals` come from filters and not from other pods."""
    when_empty: list[list[IntArray]]
    """For each component, what the rules between pods would allow on each node, were it empty."""

    def passes_filters(self, component: int) -> BoolArray:
        """The nodes that no filter refuses, whatever pods are on them."""
        refused = (each.rows for each in self.refusals[component][: self.filters[component]])
        passes: BoolArray = ~np.logical_or.reduce(
            [np.zeros(len(self.problem.nodes), bool), *refused]
        )
        return passes

    def could_run_on(self, component: int) -> BoolArray:
        """The nodes that no filter refuses for good."""
        filters = self.refusals[component][: self.filters[component]]
        refused = (each.rows for each in filters if not each.spares_running)
        passes: BoolArray = ~np.logical_or.reduce(
            [np.zeros(len(self.problem.nodes), bool), *refused]
        )
        return passes


def survey(run: Run, demand: Demand, nodes: NodeColumns, limit: int = INT32_MAX) -> Survey:
    """Ask the node-level plugins about each component. No more than `limit` units are wanted."""
    eligible = np.ones((len(demand.components), len(nodes)), dtype=bool)
    refusals: list[list[Refusal]] = []
    found: dict[tuple[str, str], Dimension] = {}
    constraints, fixed_limits = _constraints(run, demand, nodes)
    has_rules = constraints or fixed_limits
    claimed = _claimed_resources(run, demand, nodes) if has_rules else {}
    for index, component in enumerate(demand.components):
        run.deadline.check()
        asked = {"request": component.request, "nodes": nodes, "demand": demand}
        answers = run.ask_all("filter_nodes", lambda a: check_refusals(a, nodes, "node"), **asked)
        refusals.append([refusal for _, each in answers for refusal in each])
        for link, limits in fixed_limits:
            counts, reason = limits[index].counts, limits[index].reason
            refusals[-1].append(Refusal(counts == 0, reason))
            if ((counts > 0) & (counts < INT32_MAX)).any():
                _add_dimensions(found, f"{link.plugin} {link.hook}", limits[index], index, nodes)
        for refusal in refusals[-1]:
            eligible[index] &= ~refusal.rows
        usages = list(run.ask_all("limit_nodes", lambda a: _check_limit(a, nodes), **asked))
        if recounted := _recounted([each for _, each in usages if isinstance(each, NodeUsage)]):
            nodes.note_claimed(recounted.intersection(component.request.resources))
        for link, usage in usages:
            _add_dimensions(found, link.plugin, _lifted(usage, claimed, nodes), index, nodes)
    # Where a node lacks several things, explanations name the first: put the unusual ones there.
    dimensions = sorted(found.values(), key=lambda each: each.resource in (CPU, MEMORY, PODS))
    free = np.array([each.free for each in dimensions], dtype=np.int64)
    problem = PackingProblem(
        nodes,
        demand.components,
        read_only(eligible),
        read_only(free.reshape(len(dimensions), len(nodes))),
        _needs(dimensions, *eligible.shape),
        limit,
        constraints,
    )
    filters = [len(each) - len(fixed_limits) for each in refusals]
    when_empty = [
        [bound for _, limits in fixed_limits if (bound := limits[index].when_empty) is not None]
        for index in range(len(refusals))
    ]
    return Survey(problem, refusals, dimensions, filters, when_empty)


def room_for(run: Run, request: ReplicaRequest, namespace: str, nodes: NodeColumns) -> int:
    """How many such pods the nodes take, if no constraint stops one."""
    return int(survey(run, Demand.of_replicas(request, namespace), nodes).problem.room.sum())


def _claimed_resources(run: Run, demand: Demand, nodes: NodeColumns) -> dict[str, BoolArray]:
    """The nodes on which a plugin's constraint counts each resource."""

    def check(answer: Any) -> dict[str, BoolArray]:
        if not isinstance(answer, Mapping):
            raise unexpected(answer, "masks by resource")
        return {name: check_mask(rows, len(nodes)) for name, rows in answer.items()}

    claimed: dict[str, BoolArray] = {}
    for _, masks in run.ask_all("claim_resources", check, demand=demand, nodes=nodes):
        for name, rows in masks.items():
            claimed[name] = claimed.get(name, rows) | rows
    nodes.note_claimed(claimed)
    return claimed


def _recounted(usages: list[NodeUsage]) -> set[str]:
    """The resources that plugins count only against amounts of their own, and not the nodes'."""
    own = {name for each in usages for name in each.free}
    return own and own - {name for each in usages for name in each.consumes.keys() - each.free}


def _lifted(
    limit: NodeUsage | NodeLimits, claimed: Mapping[str, BoolArray], nodes: NodeColumns
) -> NodeUsage | NodeLimits:
    if not claimed or isinstance(limit, NodeLimits):
        return limit
    free = {name: np.where(rows, _PLENTY, nodes.free(name)) for name, rows in claimed.items()}
    return NodeUsage(limit.consumes, {**free, **limit.free})


def _check_counts(limits: NodeLimits, nodes: NodeColumns) -> NodeLimits:
    shape = (len(nodes),)
    bound = None if limits.when_empty is None else check_counts(limits.when_empty, shape)
    return NodeLimits(check_counts(limits.counts, shape), str(limits.reason), when_empty=bound)


def _check_limit(answer: object, nodes: NodeColumns) -> NodeUsage | NodeLimits:
    shape = (len(nodes),)
    if isinstance(answer, NodeLimits):
        return _check_counts(answer, nodes)
    if not isinstance(answer, NodeUsage):
        raise unexpected(answer, "NodeUsage or NodeLimits")
    return NodeUsage(
        {name: check_count(value, INT64_MAX) for name, value in answer.consumes.items()},
        {name: check_counts(column, shape) for name, column in answer.free.items()},
    )


def _add_dimensions(
    found: dict[tuple[str, str], Dimension],
    plugin: str,
    limit: NodeUsage | NodeLimits,
    component: int,
    nodes: NodeColumns,
) -> None:
    if isinstance(limit, NodeLimits):
        shared = found.setdefault((plugin, ""), Dimension("", np.full(len(nodes), _WHOLE)))
        share = _WHOLE // np.clip(limit.counts, 1, INT32_MAX)
        shared.needs[component] = np.where(limit.counts > 0, share, _WHOLE + 1)
        shared.reasons[component] = limit.reason
        return
    wanted = {resource: need for resource, need in limit.consumes.items() if need}
    # One resource that no node has says it all, and each would cost a column.
    absent = [each for each in wanted if each not in limit.free and each not in nodes.resources]
    for resource in absent[1:]:
        del wanted[resource]
    for resource, need in wanted.items():
        if (plugin, resource) not in found:
            free = limit.free[resource] if resource in limit.free else nodes.free(resource)
            found[plugin, resource] = Dimension(resource, free)
        found[plugin, resource].needs[component] = need


def _needs(dimensions: list[Dimension], components: int, nodes: int) -> IntArray:
    width = 1 if all(each.resource for each in dimensions) else nodes
    needs = np.zeros((components, len(dimensions), width), dtype=np.int64)
    for index, dimension in enumerate(dimensions):
        for component, need in dimension.needs.items():
            needs[component, index] = need
    return read_only(needs)


@attrs.frozen
class _Guarded:
    """A plugin's constraint. Packers call it, but its faults are laid at the plugin's door."""

    link: Link
    constraint: Constraint
    nodes: int
    reason: str

    def allowed(self, component: int) -> BoolArray:
        return self._guard(lambda: check_mask(self.constraint.allowed(component), self.nodes))

    def place(self, component: int, node: int) -> None:
        self._guard(lambda: self.constraint.place(component, node))

    def _guard(self, action: Callable[[], _Result]) -> _Result:
        return call_plugin(self.link.plugin, self.link.hook, action)


def _check_constraint(
    answer: Any, demand: Demand, nodes: NodeColumns
) -> Constraint | list[NodeLimits]:
    if isinstance(answer, list | tuple):
        if len(answer) != len(demand.components):
            raise BadAnswerError(
                f"answered with {len(answer)} NodeLimits "
                f"for {counted(len(demand.components), 'component')}"
            )
        return [_check_counts(check_type(each, NodeLimits), nodes) for each in answer]
    if not all(hasattr(answer, name) for name in ("allowed", "place", "reason")):
        expected = "an object with allowed(), place() and reason, or a list of NodeLimits"
        raise unexpected(answer, expected)
    constraint: Constraint = answer
    return constraint


def _constraints(
    run: Run, demand: Demand, nodes: NodeColumns
) -> tuple[Callable[[], Sequence[Constraint]] | None, list[tuple[Link, list[NodeLimits]]]]:
    """What makes the state for a packing attempt, and the answers that need no state."""

    def ask() -> list[tuple[Link, Constraint | list[NodeLimits]]]:
        check = partial(_check_constraint, demand=demand, nodes=nodes)
        return run.ask_all("constrain_pods", check, demand=demand, nodes=nodes)

    def start() -> list[Constraint]:
        return [
            _Guarded(link, each, len(nodes), str(each.reason))
            for link, each in (unused.pop() if unused else ask())
            if not isinstance(each, list)
        ]

    unused = [ask()]
    fixed = [(link, each) for link, each in unused[0] if isinstance(each, list)]
    return start if len(fixed) < len(unused[0]) else None, fixed
