"""`MemberGrowth`: adds to a member's estimate what its autoscaler and its placeholders offer."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import attrs

from karmada_sched.errors import first_few
from karmada_sched.framework.profile import Profile, Run
from karmada_sched.member.counting import capped
from karmada_sched.member.growth.counting import count_when_grown
from karmada_sched.member.growth.groups import Group, ask_for_groups, with_kinds
from karmada_sched.member.growth.grown import NewNodeTables
from karmada_sched.member.growth.orders import Orders
from karmada_sched.member.growth.pending import find_pending
from karmada_sched.member.holds.placing import Placed
from karmada_sched.member.table.node_columns import NodeColumns
from karmada_sched.member.table.table import MemberSnapshot, MemberTable
from karmada_sched.model.answers import Estimate
from karmada_sched.model.gist import join_reasons
from karmada_sched.model.node_group import NodeGroup
from karmada_sched.model.objects import MemberObjects
from karmada_sched.model.pod import FoundPods, Pod
from karmada_sched.model.quantity import INT32_MAX
from karmada_sched.model.reservation import Reservation
from karmada_sched.model.workload import Demand


class _Known(NamedTuple):
    """A member's groups, and all that they came from."""

    profile: Profile
    names: Sequence[str]
    """Of its nodes. It is the same object until one of them changes."""
    daemon_changes: int
    objects: MemberObjects
    is_by_defaults: bool
    """If not, a plugin may answer otherwise at any time."""
    tables: NewNodeTables


class MemberGrowth:
    """For one member. Threads that race do the same work twice."""

    def __init__(self) -> None:
        self._known: _Known | None = None
        self._orders: tuple[tuple[object, ...], Orders] | None = None

    @property
    def had_groups(self) -> bool:
        """Whether it had any when it was last asked."""
        return bool(self._known and self._known.tables.groups)

    def is_possible(self, run: Run, table: MemberTable) -> bool:
        """Whether the member has a node group or a placeholder."""
        return bool(table.placeholders or self._tables(run, table, table.snapshot().nodes).groups)

    def added_to(
        self,
        idle: Estimate,
        run: Run,
        table: MemberTable,
        snapshot: MemberSnapshot,
        demand: Demand,
        placed: Placed,
        claims: Sequence[Reservation],
    ) -> Estimate:
        """`idle` with its growth. `demand` has been admitted, and `placed` has the claims' room."""
        tables = self._tables(run, table, snapshot.nodes)
        displaces = bool(table.placeholders) and displaces_placeholders(demand)
        if (tables.samples or displaces) and idle.count < INT32_MAX:
            orders = self._find_orders(run, table, tables, placed, claims, displaces)
            units, (here, nodes), pods_if_empty, groups = count_when_grown(
                run, demand, orders, idle.count
            )
            eventual = Estimate(units)
            if units > idle.count:
                on_grown = placed._replace(nodes=nodes)
                eventual = capped(here, demand, eventual, on_grown, snapshot, claims) or idle
            idle = attrs.evolve(
                idle,
                growth=max(eventual.count - idle.count, 0),
                total=None if idle.total is None else min(idle.total + pods_if_empty, INT32_MAX),
                nodes_within=_overdue_after(groups),
            )
        return _with_hindrances(idle, run, table.name, tables.groups)

    def seconds_for_waiting_pods(self, run: Run, table: MemberTable) -> float:
        """After how long the nodes that the member's waiting pods need are overdue."""
        nodes = table.snapshot().nodes
        if not table.pods_without_room or not (tables := self._tables(run, table, nodes)).samples:
            return 0
        orders = self._find_orders(run, table, tables, Placed(nodes), (), displaces=False)
        return _overdue_after(tables.groups[each.group].spec for each in set(orders.ordered))

    def _tables(self, run: Run, table: MemberTable, nodes: NodeColumns) -> NewNodeTables:
        daemon_changes, objects, known = table.daemon_changes, table.objects.snapshot(), self._known
        if known and not (
            known.names is nodes.names
            and known.profile is run.profile
            and (known.daemon_changes == daemon_changes or not known.tables.groups)
            and known.objects.holds_for(objects, run.objects)
        ):
            known = None
        if known and known.is_by_defaults:
            return known.tables
        seen = MemberObjects(objects, run.objects)
        specs = ask_for_groups(run.reading(seen), table, nodes)
        if known and specs == [each.spec for each in known.tables.groups]:
            return known.tables
        tables = NewNodeTables(with_kinds(specs, nodes, seen), nodes)
        is_by_defaults = all(link.is_default for link in run.profile.links["node_groups"])
        self._known = _Known(run.profile, nodes.names, daemon_changes, seen, is_by_defaults, tables)
        return tables

    def _find_orders(
        self,
        run: Run,
        table: MemberTable,
        tables: NewNodeTables,
        placed: Placed,
        claims: Sequence[Reservation],
        displaces: bool,
    ) -> Orders:
        objects, last = table.objects.snapshot(), self._orders
        inputs = tables, placed, objects, table.waiting_changes, tuple(claims), displaces
        if last and last[0] == inputs:
            return last[1]
        nodes = _without_unready(placed.nodes, tables.groups)
        if displaces:  # as a guess, since they keep their quota and their devices
            nodes = nodes.without_pods([FoundPods(table.placeholder_pods(), is_guess=True)])
        pending = find_pending(table.waiting_pods(), placed, claims)
        self._orders = inputs, (orders := Orders(run, tables, nodes, objects, pending))
        return orders


def with_unknown_growth(idle: Estimate) -> Estimate:
    """Nodes may be on their way, so pods that wait for them keep their place as usual."""
    return attrs.evolve(idle, total=None, nodes_within=_overdue_after([NodeGroup("", starting=1)]))


def displaces_placeholders(demand: Demand) -> bool:
    """Whether these pods, once admitted, preempt them."""
    templates = (each.request.template for each in demand.components)
    specs = [each.child("spec") for each in templates if each]
    return all(
        s.integer("priority", 0) >= 0 and s.text("preemptionPolicy") != "Never" for s in specs
    )


def _without_unready(nodes: NodeColumns, groups: Sequence[Group]) -> NodeColumns:
    """A node that is still starting counts as a new one, so it is filled up."""
    filled = {}
    for name in (name for each in groups if each.kinds for name in each.spec.unready):
        if (row := nodes.row_of(name)) is not None:
            filled[row] = [(Pod("", "(starting)", name, nodes[row].allocatable), 1)]
    return nodes.with_reserved_pods(filled) if filled else nodes


def _overdue_after(groups: Iterable[NodeGroup]) -> float:
    """By default 15 minutes for nodes that are on their way, when autoscalers give up too."""
    return max((each.start_seconds * (3 if each.starting else 2) for each in groups), default=0)


def _with_hindrances(
    estimate: Estimate, run: Run, member: str, groups: Sequence[Group]
) -> Estimate:
    """Names the groups that offer nothing, unless they are simply at their limit."""
    notes = [f"node group {g.spec.name} {g.spec.why_none}" for g in groups if g.spec.why_none][:3]
    if unsized := [g.spec.name for g in groups if g.spec.more and not (g.kinds or g.spec.why_none)]:
        notes.append(
            f"the node size of {'group' if len(unsized) == 1 else 'groups'} {first_few(unsized)} "
            "is not known; give allocatable and labels in members[].nodeGroups"
        )
        if not estimate.count and not estimate.growth:
            run.warn(f"{member} might grow, but {notes[-1]}")
    if not notes:
        return estimate
    return attrs.evolve(estimate, why=lambda: join_reasons([estimate.limited_by, *notes]))
