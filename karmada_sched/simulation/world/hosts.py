"""A simulated member cluster: it starts and stops pods, and reports its summary as Karmada would.

A host binds pods by its own rules, whatever the scheduler's estimators have said. Where its nodes
are known, those are kube-scheduler's. Otherwise it is one pool of resources.
"""

from __future__ import annotations

import copy
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Self

import attrs
import numpy as np

from karmada_sched.errors import InputError
from karmada_sched.framework.profile import Profile, Run
from karmada_sched.member.counting import capped
from karmada_sched.member.estimate.admission import admit
from karmada_sched.member.estimate.bins import Bins
from karmada_sched.member.estimate.upper_bound import most_pods_on
from karmada_sched.member.growth.groups import Group
from karmada_sched.member.growth.member_growth import displaces_placeholders
from karmada_sched.member.growth.new_nodes import NewNode, copy_of
from karmada_sched.member.holds.placing import Placed
from karmada_sched.member.holds.spots import Spot, find_spots, reserved_name
from karmada_sched.member.table.own_pods import is_selected, match_pods, smallest_first
from karmada_sched.member.table.table import MemberTable
from karmada_sched.model.cluster import Cluster, ModelGrade, ResourceSummary
from karmada_sched.model.columns import int_column
from karmada_sched.model.fields import EMPTY, Warn
from karmada_sched.model.node import Node
from karmada_sched.model.objects import MemberObjects
from karmada_sched.model.pod import FoundPods, Pod
from karmada_sched.model.pod_constraints import GANG
from karmada_sched.model.reservation import Departure, Reservation
from karmada_sched.model.resources import add_resources, of_amounts, positive
from karmada_sched.model.workload import Component, Demand
from karmada_sched.simulation.world.pinning import on_nodes

_MOST_PODS_OF_A_WORKLOAD = 1_000_000
Counts = Mapping[str, int]
"""Pods by component name."""
GroupsByProfile = Mapping[Profile, Sequence[Group]]


def part_of(demand: Demand, counts: Counts) -> Demand:
    """So many pods of each of its components."""
    components = (
        Component(each.name, max(counts.get(each.name, 0), 0), each.request)
        for each in demand.components
    )
    return Demand(components, "sets", demand.namespace)


def counts_of(demand: Demand) -> Counter[str]:
    """The reverse of `part_of`."""
    return Counter({each.name: each.replicas for each in demand.components})


class Host:
    """A simulated member whose nodes are not known: one pool of its summary's resources."""

    table: MemberTable | None = None

    def __init__(self, cluster: Cluster) -> None:
        self.as_given = cluster
        self.taken: Counter[str] = Counter()
        """What is in use beyond the cluster's own figures; negative once its own pods go."""
        self.grown: Counter[str] = Counter()
        """What its nodes have beyond the cluster's own figures; negative once its own nodes go."""
        self.simulated: dict[str, Reservation] = {}
        """The pods that it has started, by binding."""

    def copy(self) -> Self:
        """A host that starts as this one is, and then changes on its own."""
        twin = copy.copy(self)
        twin.taken, twin.simulated = self.taken.copy(), dict(self.simulated)
        twin.grown = self.grown.copy()
        return twin

    @property
    def node_count(self) -> int:
        """How many nodes it has, as far as that is known."""
        return (self.as_given.summary and self.as_given.summary.ready_nodes) or 0

    def summary(self) -> ResourceSummary | None:
        """The cluster's summary as it is now."""
        given = self.as_given.summary
        if given and any(self.grown.values()):
            size = positive(add_resources(given.allocatable, of_amounts(self.grown)))
            given = attrs.evolve(given, allocatable=size, grades=())
        if given is None or not any(self.taken.values()):
            return given
        allocated = positive(add_resources(given.allocated, of_amounts(self.taken)))
        pods = (each for running in self.simulated.values() for each in running.demand.components)
        grades = _without_nodes_for(given.grades, pods) if given.grades else ()
        return attrs.evolve(given, allocated=allocated, grades=grades)

    def adopt(self, key: str, departure: Departure, shown: int) -> Counts:
        """Find a workload's pods among the cluster's own, of which its status shows `shown`."""
        counts = {}
        # Which ones run is not known. To be safe, the largest are taken to be still missing.
        for each in smallest_first(departure.pods.components):
            counts[each.name] = min(each.replicas, shown)
            shown -= counts[each.name]
        return counts

    def start(
        self,
        run: Run,
        key: str,
        missing: Demand,
        *,
        together: bool,
        favoured: Mapping[str, int] = EMPTY,
    ) -> Counts:
        """Start as many of these pods as fit or, if they go `together`, all or none.

        :param favoured: By node, how many go there if they can.
        """
        if favoured and self.table:
            counts = self._bind_favouring(run, key, missing, favoured, together=together)
        else:
            counts = self._bind(run, key, missing, together=together)
        if (started := part_of(missing, counts)).components:
            self.taken.update(started.resources)
            self._count_simulated(key, started, 1)
        return counts

    def stop(self, key: str, surplus: Demand, warn: Warn) -> None:
        """End these pods, the latest first."""
        self.taken.subtract(surplus.resources)
        self._count_simulated(key, surplus, -1)

    def _bind_favouring(
        self, run: Run, key: str, missing: Demand, nodes: Mapping[str, int], *, together: bool
    ) -> Counts:
        counts = Counter[str]()
        for part in on_nodes(missing, nodes, together=together):
            counts.update(self._bind(run, key, part, together=together))
        if (left := part_of(missing, counts_of(missing) - counts)).components:
            counts.update(self._bind(run, key, left, together=together))
        return counts

    def _count_simulated(self, key: str, change: Demand, sign: int) -> None:
        before = self.simulated.pop(key, None)
        components = {each.name: each for each in (before.demand.components if before else ())}
        for each in change.components:
            had = components[each.name].replicas if each.name in components else 0
            components[each.name] = attrs.evolve(each, replicas=max(had + sign * each.replicas, 0))
        if (after := Demand(components.values(), "sets", change.namespace)).components:
            self.simulated[key] = Reservation(after)

    def _bind(self, run: Run, key: str, missing: Demand, *, together: bool) -> Counts:
        if (summary := self.summary()) is None:
            return counts_of(missing)
        spare = {name: int_column([summary.spare.get(name, 0)]) for name in missing.resources}
        components = missing.components
        bins = Bins.of_resources(spare, components, np.ones((len(components), 1), dtype=bool))
        counts = {each.name: bins.fill(n, each.replicas) for n, each in enumerate(components)}
        return {} if together and counts != counts_of(missing) else counts


class NodeHost(Host):
    """A simulated member whose nodes are known. It starts and ends pods in `table`."""

    table: MemberTable

    def __init__(self, cluster: Cluster, table: MemberTable, groups: GroupsByProfile) -> None:
        super().__init__(cluster)
        self.table = table
        self.groups: Mapping[str, Group] = {
            each.spec.name: each for known in reversed(list(groups.values())) for each in known
        }
        """Its autoscaler's, by name: every one that some profile knows of."""
        self.groups_known_to = {
            profile: [each.spec.name for each in known] for profile, known in groups.items()
        }
        self._pods: dict[tuple[str, str], tuple[str, ...]] = {}
        """By binding and component, their keys in the table."""
        self._guessed: frozenset[str] = frozenset()
        """The bindings whose given pods could as well be others of the same size."""
        self._serial = self._nodes_named = 0

    def copy(self) -> Self:
        twin = super().copy()
        twin.table, twin._pods = self.table.copy(), dict(self._pods)
        return twin

    @property
    def node_count(self) -> int:
        return len(self.table.snapshot().nodes)

    def set_group(self, group: Group) -> None:
        """Store a new state of one of its groups."""
        self.groups = {**self.groups, group.spec.name: group}  # copies share it

    def name_a_node(self, like: str) -> str:
        """A name that no other node has."""
        self._nodes_named += 1
        return f"{like} (new {self._nodes_named})"

    def nodes_named(self, names: Iterable[str]) -> list[NewNode]:
        """Some of its nodes, each with all that has come with it."""
        nodes, objects = self.table.snapshot().nodes, self.table.objects.snapshot()
        return [copy_of(nodes, objects, row) for row in map(nodes.row_of, names) if row is not None]

    def add_node(self, new: NewNode) -> None:
        """Let a node join."""
        new.add_to(self.table)
        self.grown.update(new.node.allocatable)
        for pod in new.pods:
            self.taken.update(pod.resources)

    def add_nodes(self, kind: NewNode, count: int) -> None:
        """Let so many of one kind join."""
        for _ in range(count):
            self.add_node(kind.named(self.name_a_node(kind.node.name)))

    def remove_node(self, old: NewNode) -> None:
        """The reverse."""
        old.remove_from(self.table)
        self.grown.subtract(old.node.allocatable)
        for pod in old.pods:
            self.taken.subtract(pod.resources)

    def count_fitting(self, run: Run, missing: Demand, *, together: bool) -> Counter[str]:
        """How many of these pods would find a node, even if they go `together` and not all do."""
        counts: Counter[str] = Counter()
        for _, like, count in self._find_spots(run, missing, together=together):
            counts[_component_of(like, missing)] += count
        return counts

    def adopt(self, key: str, departure: Departure, shown: int) -> Counts:
        # Without a selector, pods of the right size prove nothing: they may be anybody's.
        given = self.table.find_pods(departure) if departure.selector or shown else FoundPods([])
        pods = given.pods if departure.selector else given.pods[:shown]
        if given.is_guess or len(pods) < len(given.pods):
            self._guessed |= {key}
        match, found = match_pods(departure.pods.components, pods), Counter[str]()
        for each in departure.pods.components:
            own = match.of(each.name)
            found[each.name] = len(own)
            self._add_key(key, each.name, *(f"{pod.namespace}/{pod.name}" for pod in own))
        unfound = Departure(key, None, part_of(departure.pods, counts_of(departure.pods) - found))
        running = found + Counter(super().adopt(key, unfound, max(shown - found.total(), 0)))
        self._forget_waiting_pods(departure, departure.pods.pods - running.total())
        return running

    def _forget_waiting_pods(self, departure: Departure, most: int) -> None:
        """The simulation starts those of a binding anew, and they must not get nodes twice."""
        if most > 0 and self.groups and (selector := departure.selector):
            waiting = (each.pod for each in self.table.waiting_pods())
            own = [pod for pod in waiting if is_selected(pod, departure.pods.namespace, selector)]
            for pod in own[:most]:
                self.table.set_waiting(f"{pod.namespace}/{pod.name}", None)

    def find_pods(self, departure: Departure) -> FoundPods:
        """A binding's pods, which the host knows even without a selector."""
        components = departure.pods.components
        keys = (
            key for each in components for key in self._pods.get((departure.owner, each.name), ())
        )
        pods = list(filter(None, map(self.table.pod, keys)))[departure.staying :]
        return FoundPods(pods, is_guess=departure.owner in self._guessed)

    def knows_pods(self, key: str, running: Demand) -> bool:
        """Whether the host can tell all these pods of a binding from the others."""
        return len(self._pods_of(key, running)) >= running.pods

    def has_given_pods(self, key: str, running: Demand) -> bool:
        """Whether one of a binding's pods is from the input, and was not started here."""
        return not all(each.is_simulated for each in self._pods_of(key, running))

    def has_smaller_pods(self, key: str, running: Demand) -> bool:
        """Whether one of a binding's pods has less of a resource than its component requests."""
        return any(
            pod.resources.get(name, 0) < need
            for each in running.components
            for pod in self._pods_of(key, Demand([each]))
            for name, need in each.request.resources.items()
        )

    def stop(self, key: str, surplus: Demand, warn: Warn) -> None:
        super().stop(key, surplus, warn)
        for each in surplus.components:
            keys = self._pods.pop((key, each.name), ())
            if (staying := len(keys) - each.replicas) > 0:
                self._pods[key, each.name] = keys[:staying]
            elif staying < 0:
                warn(
                    f"{key}: its pods on {self.as_given.name} cannot be told from others, so "
                    "their room does not count as freed; give its workload too"
                )
            ending = list(filter(None, map(self.table.pod, keys[max(staying, 0) :])))
            for pod in ending:
                if not pod.is_simulated:
                    # It frees what it has, which may not be what its binding says.
                    self.taken.update(Demand.of_replicas(each.request).resources)
                    self.taken.subtract(pod.resources)
            self.table.end_pods(FoundPods(ending, is_guess=key in self._guessed))

    def stop_next(self, key: str, running: Demand, node: str) -> Counter[str]:
        """Make one of a binding's pods on that node the next for `stop`. Gives it by component."""
        for each in running.components:
            keys = self._pods.get((key, each.name), ())
            for index, pod in enumerate(map(self.table.pod, keys)):
                if pod and pod.node_name == node:
                    self._pods[key, each.name] = (*keys[:index], *keys[index + 1 :], keys[index])
                    return Counter([each.name])
        return Counter()

    def _pods_of(self, key: str, running: Demand) -> Sequence[Pod]:
        return self.find_pods(Departure(key, None, running)).pods

    def _count_simulated(self, key: str, change: Demand, sign: int) -> None:
        super()._count_simulated(key, change, sign)
        self.table.set_simulated(key, self.simulated.get(key))

    def _bind(self, run: Run, key: str, missing: Demand, *, together: bool) -> Counts:
        if not self._may_have_room(run, missing, together=together):
            return {}
        spots = self._find_spots(run, missing, together=together)
        fitting = sum(count for _, _, count in spots)
        if together and fitting != missing.pods:
            return {}
        if fitting > _MOST_PODS_OF_A_WORKLOAD:
            raise InputError(f"{key}: has too many pods to simulate one by one")
        counts: Counter[str] = Counter()
        for node, like, count in spots:
            component = _component_of(like, missing)
            counts[component] += count
            added = []
            for _ in range(count):
                self._serial += 1
                name = f"({key} {self._serial})"
                pod = attrs.evolve(like, name=name, node_name=node.name, is_simulated=True)
                added.append(f"{pod.namespace}/{name}")
                self.table.set_pod(added[-1], pod)
            self._add_key(key, component, *added)
        if self.table.placeholders:
            self._evict_placeholders({node.name: node for node, _, _ in spots})
        return counts

    def _evict_placeholders(self, nodes: Mapping[str, Node]) -> None:
        """As many as these nodes no longer have room for."""
        columns, beyond = self.table.snapshot().nodes, dict[str, Counter[str]]()
        for name, node in nodes.items():
            requested = columns.load(columns.row_of(name) or 0).requested
            beyond[name] = Counter(requested) - Counter(node.allocatable)
        for pod in sorted(self.table.placeholder_pods(), key=lambda each: each.priority):
            if any(name in pod.resources for name in beyond.get(pod.node_name, ())):
                beyond[pod.node_name] -= Counter(pod.resources)
                self.taken.subtract(pod.resources)
                self.table.end_pods(FoundPods([pod], is_guess=True))

    def _may_have_room(self, run: Run, missing: Demand, *, together: bool) -> bool:
        """A short cut. It does not hold where pods give way, or a user's plugins overcommit."""
        if self.table.placeholders or not run.profile.estimates_by_defaults:
            return True
        nodes = self.table.snapshot().nodes
        room = (
            most_pods_on(nodes, each.request.resources.items())
            >= (each.replicas if together else 1)
            for each in missing.components
        )
        return all(room) if together else any(room)

    def _find_spots(self, run: Run, missing: Demand, *, together: bool) -> Sequence[Spot]:
        snapshot = self.table.snapshot()
        if not len(snapshot.nodes):
            return []
        run = run.reading(MemberObjects(self.table.objects.snapshot(), run.objects))
        unit, count = missing, 1
        if not together and len(missing.components) == 1:
            (only,) = missing.components
            unit, count = Demand.of_replicas(only.request, missing.namespace), only.replicas
        may_be_capped = (
            missing.namespace in snapshot.quotas or not run.profile.estimates_by_defaults
        )
        if may_be_capped and isinstance(ours := admit(run, unit), Demand):
            cap = capped(run, ours, None, Placed(snapshot.nodes), snapshot)
            count = min(count, cap.count) if cap else count
        wanted = Reservation(unit, count)
        found = find_spots(run, wanted, snapshot.nodes)
        is_short = sum(pods for _, _, pods in found.taken) < unit.pods * count
        giving_way = self.table.placeholder_pods() if is_short else []
        if giving_way and found.admitted and displaces_placeholders(found.admitted.demand):
            emptied = snapshot.nodes.without_pods([FoundPods(giving_way, is_guess=True)])
            found = find_spots(run, wanted, emptied)
        is_broken_up = together and found.is_in_pieces and GANG in missing.constraints
        return [] if is_broken_up else found.taken

    def _add_key(self, key: str, component: str, *pod_keys: str) -> None:
        self._pods[key, component] = (*self._pods.get((key, component), ()), *pod_keys)


def _component_of(reserved: Pod, demand: Demand) -> str:
    names = (each.name for each in demand.components if reserved_name(each) == reserved.name)
    return next(names, demand.components[0].name)


def _without_nodes_for(
    grades: tuple[ModelGrade, ...], components: Iterable[Component]
) -> tuple[ModelGrade, ...]:
    """A resource model says too little to put pods on. So each kind of pod takes whole nodes."""
    nodes = [each.nodes for each in grades]
    pods: Counter[frozenset[tuple[str, int]]] = Counter()
    for each in components:
        pods[frozenset(each.request.resources.items())] += each.replicas
    for size, left in pods.items():
        for index in reversed(range(len(grades))):
            least = grades[index].minimum
            known = [least[name] // need for name, need in size if name in least]
            if left > 0 and (on_each := min(known, default=0)):
                used = min(nodes[index], math.ceil(left / on_each))
                nodes[index], left = nodes[index] - used, left - used * on_each
    return tuple(map(ModelGrade, (each.minimum for each in grades), nodes))
