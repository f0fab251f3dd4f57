"""Finds nodes for the pods of one reservation, on one member or on several at once."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import attrs
import numpy as np

from karmada_sched.framework.profile import Profile, Run
from karmada_sched.member.estimate.admission import admit
from karmada_sched.member.estimate.arranging import arrange, pack
from karmada_sched.member.estimate.packing import Packing, PackingProblem
from karmada_sched.member.estimate.survey import Survey, survey
from karmada_sched.member.table.node_columns import NodeColumns
from karmada_sched.model.columns import BoolArray
from karmada_sched.model.fields import EMPTY
from karmada_sched.model.node import Node
from karmada_sched.model.objects import MemberObjects
from karmada_sched.model.pod import SCORING_DEFAULTS, Pod
from karmada_sched.model.quantity import INT32_MAX
from karmada_sched.model.reservation import Reservation
from karmada_sched.model.resources import PODS
from karmada_sched.model.workload import Component, Demand

Spot = tuple[Node, Pod, int]
"""So many of a reserved pod on a node."""


class Spots(NamedTuple):
    """Where a reservation's pods are expected."""

    admitted: Reservation | None = None
    """The reservation as the member will take it; ``None`` if it takes no room."""
    taken: Sequence[Spot] = ()
    can_stay: bool = True
    """False if some of its pods found no node, or if rules between pods chose their nodes."""
    is_in_pieces: bool = False
    """Whether some pods of a set were placed singly, since the whole did not fit."""


class Asked(NamedTuple):
    """What the plugins have said about a demand on some nodes.

    As a rule, the next reservation is for the demand that was last counted.
    """

    demand: Demand
    profile: Profile
    objects: MemberObjects
    admitted: Demand
    found: Survey

    def is_about(self, run: Run, demand: Demand, nodes: NodeColumns) -> bool:
        """Whether they would say the same again, as long as its `objects` hold."""
        is_same = self.found.problem.nodes is nodes and self.profile is run.profile
        return is_same and self.demand == demand


def is_simple(run: Run, found: Survey) -> bool:
    """Whether the pods need only room on a node, and no plugin has had a warning."""
    return bool(found.dimensions) and not _has_rules_between_pods(found) and not run.warnings


def with_spots(nodes: NodeColumns, spots: Iterable[Spot]) -> NodeColumns:
    """The nodes with these pods on them."""
    added: dict[int, list[tuple[Pod, int]]] = {}
    for node, pod, count in spots:
        if (row := nodes.row_of(node.name)) is not None:
            added.setdefault(row, []).append((pod, count))
    return nodes.with_reserved_pods(added) if added else nodes


def find_spots(run: Run, reservation: Reservation, nodes: NodeColumns) -> Spots:
    """If not all of its pods fit, those that do still take their room."""
    count = reservation.count
    demand = admit(run, reservation.demand) if count and reservation.demand.components else None
    if not isinstance(demand, Demand):
        return Spots()
    spots, placed, is_constrained = _pack(run, demand, count, nodes)
    if is_in_pieces := placed < count and demand.pods > 1:
        for component in demand.components:
            single = attrs.evolve(demand, components=[attrs.evolve(component, replicas=1)])
            left = (count - placed) * component.replicas
            spots += _pack(run, single, left, with_spots(nodes, spots))[0]
    return Spots(
        Reservation(demand, count), spots, placed == count and not is_constrained, is_in_pieces
    )


def find_spots_as_asked(run: Run, asked: Asked, count: int) -> Spots:
    """`find_spots` for plain replicas of whose survey `is_simple` holds."""
    problem = attrs.evolve(asked.found.problem, limit=min(count, INT32_MAX))
    packing = pack(run, problem)
    spots = _spots_of(asked.admitted, packing, problem.nodes)
    return Spots(Reservation(asked.admitted, count), spots, packing.count == count)


def find_spots_on_each(
    run: Run, admitted: Demand, problem: PackingProblem, counts: Mapping[range, int]
) -> list[Spots]:
    """`find_spots` for replicas on several members, in one packing of their joined nodes.

    :param counts: For each member's rows, how many replicas go there.
    """
    shared = attrs.evolve(
        problem,
        limit=sum(counts.values()),
        constraints=lambda: [_Shares(counts, len(problem.nodes))],
    )
    (pods,), pod = pack(run, shared).pods, reserved_pod(admitted.namespace, admitted.components[0])
    everywhere = [(row, int(pods[row])) for row in pods.nonzero()[0].tolist()]
    found = []
    for rows, count in counts.items():
        spots = [(problem.nodes[row], pod, placed) for row, placed in everywhere if row in rows]
        is_whole = sum(placed for _, _, placed in spots) == count
        found.append(Spots(Reservation(admitted, count), spots, is_whole))
    return found


class _Shares:
    """Closes a member's nodes once it has its replicas."""

    reason = "their member's share"

    def __init__(self, counts: Mapping[range, int], nodes: int) -> None:
        self._left, self._open = dict(counts), np.zeros(nodes, dtype=bool)
        for rows in counts:
            self._open[rows.start : rows.stop] = True

    def allowed(self, component: int) -> BoolArray:
        return self._open

    def place(self, component: int, node: int) -> None:
        rows = next(each for each in self._left if node in each)
        self._left[rows] -= 1
        if not self._left[rows]:
            self._open[rows.start : rows.stop] = False


def _pack(run: Run, demand: Demand, count: int, nodes: NodeColumns) -> tuple[list[Spot], int, bool]:
    """Where up to `count` units go, how many that is, and whether rules between pods had a say."""
    found = survey(run, demand, nodes, limit=min(count, INT32_MAX))
    if not found.dimensions:
        return [], count, False
    problem = found.problem
    packing = arrange(run, demand, problem) or pack(run, problem)
    is_constrained = _has_rules_between_pods(found) or bool(demand.constraints)
    return _spots_of(demand, packing, nodes), packing.count, is_constrained


def _has_rules_between_pods(found: Survey) -> bool:
    """Whether a pod's nodes depend on other pods, beyond the room that those take."""
    return bool(found.problem.constraints) or found.filters[0] < len(found.refusals[0])


def _spots_of(demand: Demand, packing: Packing, nodes: NodeColumns) -> list[Spot]:
    spots = []
    for component, counts in zip(demand.components, packing.pods, strict=True):
        pod = reserved_pod(demand.namespace, component)
        spots += [(nodes[row], pod, int(counts[row])) for row in counts.nonzero()[0].tolist()]
    return spots


def reserved_name(component: Component) -> str:
    """What the pods of a component are called until they exist."""
    return f"(reserved for {component.name})"


def reserved_pod(namespace: str, component: Component) -> Pod:
    """What stands for the pods of a component until they exist."""
    request = component.request
    return Pod(
        namespace,
        reserved_name(component),
        "",
        {**request.resources, PODS: 1},
        {name: value for name, value in SCORING_DEFAULTS.items() if name not in request.resources},
        request.template.raw if request.template else EMPTY,
    )
