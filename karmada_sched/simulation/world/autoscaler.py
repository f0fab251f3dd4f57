"""A simulated member's autoscaler: it orders nodes for pods that wait, and removes idle ones.

Its groups are read once, since no controller updates the objects that show them. From then on it
keeps them in the host, where the estimators find them too.

It looks only when nodes or pods have changed, and is on the agenda only while a node is on its way
or could be removed. So it never keeps a run going by itself.

As in Cluster Autoscaler, the group that the pods fill best goes first, and a set gets all its nodes
or none. The pods that wait in the dump get new nodes first. Placeholders give way, and do not
return.
"""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import attrs

from karmada_sched.engine.timers import Timers
from karmada_sched.member.growth.groups import Group
from karmada_sched.member.growth.new_nodes import NewNode
from karmada_sched.model.lazy import lazy
from karmada_sched.model.node import Node
from karmada_sched.model.pod import Pod
from karmada_sched.simulation.world.fleet import Fleet, Tenancy
from karmada_sched.simulation.world.hosts import NodeHost
from karmada_sched.simulation.world.other_pods import OTHERS, OtherWaitingPods
from karmada_sched.simulation.world.scale_up import Order, ScaleUp

Agenda = Timers[Callable[[], object]]
_SECONDS_UNTIL_REMOVAL = 600
"""Cluster Autoscaler's default, both since a node was last needed and since the last order."""
# Pods that a trial has started may find no node after all, and would get new ones for ever.
_MOST_ORDERS_IN_VAIN = 5
_MOST_TURNS_TO_JOIN = 32


@attrs.frozen
class Scaling:
    """What an autoscaler has done with one of its groups."""

    cluster: str
    group: str
    added: int = 0
    removed: int = 0


class _OnItsWay(NamedTuple):
    due: float
    group: str
    new: NewNode


class Autoscaler:
    """That of one of a fleet's clusters."""

    def __init__(self, fleet: Fleet, host: NodeHost, agenda: Agenda) -> None:
        self._fleet, self._host, self._agenda = fleet, host, agenda
        self._cluster = host.as_given.name
        self.given_up_on: set[str] = set()
        """The bindings with pods for which it has found no node, when it last looked."""
        self._on_their_way: list[_OnItsWay] = []
        self._idle_since: dict[str, float] = {}
        self._last_order = -math.inf
        self._orders_in_vain: Counter[tuple[str, float, int]] = Counter()
        self._last_seen: object = None
        self._added, self._removed = Counter[str](), Counter[str]()
        for group in host.groups.values():
            if group.kinds and group.spec.starting:
                self._take_over_starting_nodes(group)

    def scalings(self) -> list[Scaling]:
        """What it has done so far."""
        return [
            Scaling(self._cluster, name, self._added[name], self._removed[name])
            for name in sorted(self._added | self._removed)
        ]

    def scan(self) -> bool:
        """Order and remove nodes. Says whether it has looked, and so may have changed anything."""
        fleet = self._fleet
        if not fleet.is_up(self._cluster):
            self._idle_since, self._last_seen = {}, None
            self._agenda.cancel(self._come_due)
            return False
        waiting = fleet.waiting_on(self._cluster)
        if (seen := (self._host.table.snapshot(), waiting)) == self._last_seen:
            return False
        self._last_seen = seen
        self._start_others()
        helped = set(self._scale_up(waiting))
        given_up_on = [key for key, _ in waiting if key not in helped]
        fleet.touched_bindings.update({k: None for k in given_up_on if k not in self.given_up_on})
        self.given_up_on = set(given_up_on)
        due = min([self._scale_down(), *(each.due for each in self._on_their_way)])
        self._agenda.set(self._come_due, max(due, fleet.now))
        return True

    def _come_due(self) -> None:
        """Nodes join before the scheduler's timers of the same moment look at the pods."""
        now, self._last_seen = self._fleet.now, None
        if not self._fleet.is_up(self._cluster):
            return
        come = [each for each in self._on_their_way if each.due <= now]
        self._on_their_way = [each for each in self._on_their_way if each.due > now]
        # Real nodes come moments apart. If all came at once, the first pods would spread over them.
        at_once = max(math.ceil(len(come) / _MOST_TURNS_TO_JOIN), 1)
        for first in range(0, len(come), at_once):
            for _, name, new in come[first : first + at_once]:
                self._join(name, new)
            self._start_others()
            self._fleet.start_in_turn(self._cluster, passing_over=self.given_up_on)

    def _join(self, group_name: str, new: NewNode) -> None:
        group = self._host.groups[group_name]
        self._host.add_node(new)
        nodes, starting = (*group.spec.nodes, new.node.name), group.spec.starting - 1
        self._update(group, nodes=nodes, starting=starting)
        self._added[group_name] += 1
        self._fleet.note_new_room(self._cluster)

    @lazy
    def _others(self) -> OtherWaitingPods:
        """Not before the bindings have taken their own pods out of the table."""
        return OtherWaitingPods(self._host)

    def _start_others(self) -> None:
        if self._others.start(self._fleet.rules()):
            self._fleet.touched_clusters[self._cluster] = None

    def _take_over_starting_nodes(self, group: Group) -> None:
        """Those that have registered leave the table, and come with the others."""
        spec = group.spec
        for each in self._host.nodes_named(spec.unready):
            self._host.remove_node(each)
        names = [*spec.unready, *self._new_names(group, spec.starting - len(spec.unready))]
        self._await(group, group.kinds[0], names)
        self._update(group, nodes=_without(spec.nodes, names), unready=(), starting=len(names))

    def _scale_up(self, waiting: Sequence[tuple[str, Tenancy]]) -> Iterator[str]:
        """Order nodes. Yields the bindings all of whose pods will have one."""
        can_order = any(g.most(kind) for g in self._host.groups.values() for kind in g.kinds)
        others = list(self._others)
        if not (waiting or others) or not (can_order or self._on_their_way):
            return
        trial = ScaleUp(self._fleet.rules(), self._host, (each.new for each in self._on_their_way))
        for key, missing, together, since in (
            *((f"{OTHERS} {n}", each, False, 0.0) for n, each in enumerate(others)),
            *((key, each.missing, each.together, each.since) for key, each in waiting),
        ):
            attempt = key, since, missing.pods
            if self._orders_in_vain[attempt] < _MOST_ORDERS_IN_VAIN:
                orders, is_whole = trial.order_for(key, missing, together=together)
                self._orders_in_vain[attempt] += bool(orders)
                for order in orders:
                    self._order(order)
                if is_whole:
                    yield key

    def _order(self, order: Order) -> None:
        group = self._host.groups[order.group].after(order.kind, order.nodes)
        self._await(group, order.kind, self._new_names(group, order.nodes))
        self._update(group, starting=group.spec.starting + order.nodes)
        self._last_order = self._fleet.now

    def _new_names(self, group: Group, count: int) -> list[str]:
        return [self._host.name_a_node(group.spec.name) for _ in range(count)]

    def _await(self, group: Group, kind: NewNode, names: Iterable[str]) -> None:
        due = self._fleet.now + group.spec.start_seconds
        self._on_their_way += (_OnItsWay(due, group.spec.name, kind.named(each)) for each in names)

    def _scale_down(self) -> float:
        """Remove the nodes whose time has come. Gives that of the next."""
        nodes, now = self._host.table.snapshot().nodes, self._fleet.now
        idle = itertools.compress(nodes.names, nodes.derived(_is_idle))
        self._idle_since = since = {name: self._idle_since.get(name, now) for name in idle}
        if self._on_their_way:  # the pods that wait for those may need the idle ones too
            return math.inf
        next_removal = math.inf
        for group in self._host.groups.values():
            spec = group.spec
            if spec.why_none or not group.kinds:  # its nodes would never come back
                continue
            longest_idle = sorted(filter(since.__contains__, spec.nodes), key=since.__getitem__)
            spare = longest_idle[: max(len(spec.nodes) - spec.min_size, 0)]
            due = {n: max(since[n], self._last_order) + _SECONDS_UNTIL_REMOVAL for n in spare}
            if going := [name for name in spare if due[name] <= now]:
                self._remove(group, going)
            next_removal = min([next_removal, *(each for each in due.values() if each > now)])
        return next_removal

    def _remove(self, group: Group, names: Sequence[str]) -> None:
        for each in self._host.nodes_named(names):
            self._host.remove_node(each)
            group = group.after(each, -1)
            del self._idle_since[each.node.name]
        rest, more = _without(group.spec.nodes, names), group.spec.more
        for given in self._host.table.configured_groups:  # it may have been above its maximum
            if given.name == group.spec.name and given.max_size is not None:
                more = min(more, max(given.max_size - len(rest), 0))
        self._update(group, nodes=rest, more=more)
        self._removed[group.spec.name] += len(names)
        self._fleet.note_new_room(self._cluster)  # its limits may now allow another kind of node

    def _update(self, group: Group, **changes: Any) -> None:
        self._host.set_group(attrs.evolve(group, spec=attrs.evolve(group.spec, **changes)))


class Autoscalers:
    """Those of a fleet."""

    def __init__(self, fleet: Fleet, agenda: Agenda) -> None:
        self._fleet = fleet
        self._by_cluster = {
            name: Autoscaler(fleet, host, agenda)
            for name, host in fleet.hosts.items()
            if isinstance(host, NodeHost) and host.groups
        }

    def scan(self) -> bool:
        """Let each look at its member. Says whether any may have changed something."""
        have_looked = [each.scan() for each in self._by_cluster.values()]
        return any(have_looked)

    def scalings(self) -> tuple[Scaling, ...]:
        """What they have done so far."""
        return tuple(each for one in self._by_cluster.values() for each in one.scalings())

    def stranded_on(self, key: str) -> set[str]:
        """Where pods of a binding wait, and neither for new nodes nor for an outage's end."""
        return {
            name
            for name in filter(self._fleet.is_up, self._fleet.pending(key))
            if name not in self._by_cluster or key in self._by_cluster[name].given_up_on
        }


def _without(names: Iterable[str], taken: Iterable[str]) -> tuple[str, ...]:
    left_out = set(taken)
    return tuple(each for each in names if each not in left_out)


def _is_idle(node: Node, pods: Sequence[Pod]) -> bool:
    return all(each.is_daemon for each in pods)
