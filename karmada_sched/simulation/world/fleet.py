"""All the simulated members. It keeps their pods in step with the bindings' placements."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Container, Iterable, Mapping
from functools import partial
from typing import cast

import attrs

from karmada_sched.errors import first_few
from karmada_sched.framework.profile import Run
from karmada_sched.member.interface import Member
from karmada_sched.member.local import LocalPool
from karmada_sched.model.binding import Binding, ObjectReference, Target
from karmada_sched.model.cluster import Cluster
from karmada_sched.model.fields import EMPTY, Warn
from karmada_sched.model.objects import Objects
from karmada_sched.model.pod_constraints import GANG
from karmada_sched.model.reservation import Departure
from karmada_sched.model.sized import as_sized, pods_of, sized_target
from karmada_sched.model.taints import Taint
from karmada_sched.model.workload import Demand
from karmada_sched.simulation.world.hosts import Host, NodeHost, counts_of, part_of
from karmada_sched.simulation.world.simulated_members import BehindAServer, SimulatedMember

OUTAGE = tuple(
    Taint("cluster.karmada.io/not-ready", effect=effect) for effect in ("NoSchedule", "NoExecute")
)


@attrs.frozen
class Tenancy:
    """One binding's pods on one cluster."""

    resource: ObjectReference
    priority: int
    wanted: Demand
    together: bool
    """Whether they start all at once or not at all, as a gang does."""
    since: float
    running: Mapping[str, int] = attrs.field(factory=dict)
    """By component."""
    withheld: int = 0
    """The pods beyond `wanted` that are placed there, but that Karmada does not dispatch."""

    @property
    def missing(self) -> Demand:
        """The pods that have no node."""
        return part_of(self.wanted, counts_of(self.wanted) - Counter(self.running))

    @property
    def pending(self) -> int:
        """How many those are."""
        return self.wanted.pods - sum(self.running.values())


def describe_withheld(clusters: Iterable[str]) -> str:
    """Why the pods of `Fleet.withheld` do not run."""
    return f"dispatching to {first_few(list(clusters))} is suspended, so no pod starts there"


def _not_updated(old: Tenancy | None, new: Tenancy) -> Tenancy:
    """A cluster that Karmada does not dispatch to stays as it is."""
    old = old or attrs.evolve(new, wanted=part_of(new.wanted, {}))
    return attrs.evolve(old, withheld=max(new.wanted.pods - old.wanted.pods, 0))


def _is_grown_gang(old: Tenancy, new: Tenancy) -> bool:
    """Kueue admits it anew, and all its pods must then find one domain."""
    return GANG in new.wanted.constraints and new.wanted.pods > old.wanted.pods


class Fleet:
    """Each change notes the bindings and clusters that it touches, for the caller to collect.

    :param rules: Makes a run of the plugins by which members bind pods.
    :param servers: The members that are behind estimator servers.
    :param is_followed: Whether the engine finds each binding's pods itself, as a live one does.
    """

    def __init__(
        self,
        hosts: Mapping[str, Host],
        servers: Mapping[str, Member],
        rules: Callable[[], Run],
        warn: Warn,
        *,
        is_followed: bool = False,
    ) -> None:
        self.hosts, self.now = dict(hosts), 0.0
        self.tenancies: dict[str, dict[str, Tenancy]] = {}
        """By binding and cluster."""
        self.floors: dict[str, int] = {}
        """By binding, the replicas that an autoscaler keeps on each of its clusters."""
        self.favoured_nodes: dict[str, Mapping[str, Mapping[str, int]]] = {}
        """By binding, cluster and node, how many pods go there if they can."""
        self.refused_on: dict[str, Collection[str]] = {}
        """By binding, the clusters that give its pods no nodes, whatever room they have."""
        self.touched_bindings: dict[str, None] = {}
        self.touched_clusters: dict[str, None] = {}
        self.freed_clusters: dict[str, None] = {}
        """These three are sets that keep their order, so that each run goes the same way."""
        self._servers, self._rules, self._warn = servers, rules, warn
        self._pending: dict[str, dict[str, None]] = {name: {} for name in hosts}
        self._down: dict[str, Cluster] = {}
        """Each as it was last heard of."""
        self.members: dict[str, Member] = {
            name: cast("Member", BehindAServer(each, hosts[name]))
            for name, each in servers.items()
            if name in hosts
        }
        pool = LocalPool()
        for name, host in hosts.items():
            if isinstance(host, NodeHost):
                self.members[name] = SimulatedMember(
                    host, pool, partial(self._count_stuck, name), is_followed=is_followed
                )

    def copy(self) -> Fleet:
        """A fleet that starts as this one is, and then changes on its own."""
        hosts = {name: each.copy() for name, each in self.hosts.items()}
        twin = Fleet(hosts, self._servers, self._rules, self._warn)
        return self._hand_over(twin)

    def continued_in(self, other: Fleet) -> Fleet:
        """A copy whose clusters are those of `other`. The ones that both have keep their pods."""
        hosts = dict(other.hosts)
        for name in hosts.keys() & self.hosts.keys():
            hosts[name] = host = self.hosts[name].copy()
            host.as_given = other.hosts[name].as_given
        return self._hand_over(Fleet(hosts, other._servers, other._rules, other._warn))

    def _hand_over(self, twin: Fleet) -> Fleet:
        twin.now, twin.tenancies, twin.floors = self.now, dict(self.tenancies), dict(self.floors)
        twin._pending = {name: dict(self._pending.get(name, ())) for name in twin.hosts}
        return twin

    @property
    def objects(self) -> Objects:
        """The control plane's."""
        return self._rules().objects

    def rules(self) -> Run:
        """A run of the plugins by which members bind pods, at the fleet's time."""
        run = self._rules()
        run.now = self.now
        return run

    def cluster(self, name: str) -> Cluster:
        """What the control plane knows of a member."""
        host = self.hosts[name]
        return self._down.get(name) or attrs.evolve(host.as_given, summary=host.summary())

    def has_evicting_taint(self, name: str) -> bool:
        """Whether it is one of the members, and has a NoExecute taint."""
        host = self.hosts.get(name)
        taints = (self._down.get(name) or host.as_given).taints if host else ()
        return any(each.effect == "NoExecute" for each in taints)

    def running(self, key: str) -> dict[str, int]:
        """How many of a binding's pods run on each of its clusters."""
        tenancies = self.tenancies.get(key, {})
        return {name: sum(each.running.values()) for name, each in tenancies.items()}

    def pending(self, key: str) -> dict[str, int]:
        """The clusters where some have no node, and how many."""
        tenancies = self.tenancies.get(key, {})
        return {name: each.pending for name, each in tenancies.items() if each.pending}

    def withheld(self, key: str) -> dict[str, int]:
        """The clusters where some are not dispatched, and how many."""
        tenancies = self.tenancies.get(key, {})
        return {name: each.withheld for name, each in tenancies.items() if each.withheld}

    def adopt(self, binding: Binding, shown: Mapping[str, int], selector_of: Binding) -> None:
        """Take in a placement of the present. The members' own figures have the pods `shown`."""
        selector = as_sized(selector_of).workload.pod_selector if binding.targets else None
        tenancies = {}
        for target in binding.targets:
            tenancy = self._new_tenancy(binding, target)
            if host := self.hosts.get(target.name):
                departure = Departure(binding.key, selector, tenancy.wanted)
                running = host.adopt(binding.key, departure, shown[target.name])
                tenancies[target.name] = attrs.evolve(tenancy, running=running)
        self.tenancies[binding.key] = tenancies
        self.touched_bindings[binding.key] = None

    def fill(self, key: str) -> None:
        """Let the pods of an adopted placement that do not run yet take what room there is."""
        for name in list(self.tenancies[key]):
            self._start(key, name, together=False)

    def follow(
        self, binding: Binding, targets: Iterable[Target], *, anew: Container[str] = ()
    ) -> None:
        """Stop and start pods for a binding's new placement.

        :param anew: The clusters where those that run are replaced, for a new template.
        """
        key, before = binding.key, self.tenancies.get(binding.key, {})
        after = {
            each.name: self._new_tenancy(binding, each)
            for each in targets
            if each.name in self.hosts
        }
        paused = set(filter(binding.is_paused_on, after))
        for name in paused:
            after[name] = _not_updated(before.get(name), after[name])
        for name, old in before.items():
            if name in paused:
                continue
            new, staying = after.get(name), Counter[str]()
            if new and name not in anew and not _is_grown_gang(old, new):
                staying = Counter(old.running) & counts_of(new.wanted)
            self._stop(key, name, part_of(old.wanted, Counter(old.running) - staying))
            if new:
                since = old.since if old.pending else new.since
                after[name] = attrs.evolve(new, running=staying, since=since)
            elif name in self._pending:
                self._pending[name].pop(key, None)
        self.tenancies[key] = after
        self.touched_bindings[key] = None
        for name in after:
            self._start(key, name)

    def remove(self, binding: Binding, *, leaves_pods: bool = False) -> None:
        """End all its pods, and forget it."""
        if leaves_pods:
            tenancies = self.tenancies[binding.key].items()
            self.tenancies[binding.key] = {n: attrs.evolve(t, running={}) for n, t in tenancies}
        self.follow(binding, ())
        del self.tenancies[binding.key], self.touched_bindings[binding.key]

    def end_pod(self, key: str, cluster: str, node: str) -> None:
        """End one of a binding's pods on that node for good, if it has any there."""
        tenancy, host = self.tenancies[key].get(cluster), self.hosts.get(cluster)
        if tenancy is None or not isinstance(host, NodeHost):
            return
        if ended := host.stop_next(key, tenancy.wanted, node):
            self._stop(key, cluster, part_of(tenancy.wanted, ended))
            wanted = part_of(tenancy.wanted, counts_of(tenancy.wanted) - ended)
            running = Counter(tenancy.running) - ended
            self._set(key, cluster, attrs.evolve(tenancy, wanted=wanted, running=running))

    def start_pending(self, cluster: str) -> None:
        """Give a cluster's free room to the pods that wait on it."""
        for key, _ in self.waiting_on(cluster):
            self._start(key, cluster)

    def start_in_turn(self, cluster: str, passing_over: Container[str]) -> None:
        """The same, but no binding overtakes one that still waits."""
        for key, _ in self.waiting_on(cluster):
            if key not in passing_over:
                self._start(key, cluster)
                if key in self._pending[cluster]:
                    return

    def waiting_on(self, cluster: str) -> list[tuple[str, Tenancy]]:
        """The bindings with pods that have no node there, by priority and then by age."""
        waiting = ((key, self.tenancies[key][cluster]) for key in self._pending[cluster])
        return sorted(waiting, key=lambda each: -each[1].priority)

    def note_new_room(self, cluster: str) -> None:
        """Its nodes have changed."""
        self.touched_clusters[cluster] = self.freed_clusters[cluster] = None

    def is_up(self, cluster: str) -> bool:
        """Whether it is neither lost nor down."""
        return cluster in self.hosts and cluster not in self._down

    def lose(self, name: str) -> None:
        """Remove a cluster."""
        for each in (self.hosts, self.members, self.touched_clusters, self.freed_clusters):
            each.pop(name, None)

    def take_down(self, name: str) -> list[str]:
        """Its pods end, its summary freezes, and it is tainted. Gives their bindings."""
        last, hit = self.cluster(name), []
        self._set_down(name, attrs.evolve(last, ready=False, taints=(*last.taints, *OUTAGE)))
        for key, tenancies in self.tenancies.items():
            if (old := tenancies.get(name)) and old.wanted.components:
                self._stop(key, name, part_of(old.wanted, old.running))
                self._set(key, name, attrs.evolve(old, running={}, since=self.now))
                hit.append(key)
        return hit

    def bring_up(self, name: str) -> None:
        """The reverse. What is still placed there starts again."""
        self._set_down(name, None)
        self.freed_clusters[name] = None

    def _set_down(self, name: str, last_heard_of: Cluster | None) -> None:
        self._down.pop(name, None)
        if last_heard_of:
            self._down[name] = last_heard_of
        if isinstance(member := self.members.get(name), SimulatedMember):
            member.is_down = last_heard_of is not None
        self.touched_clusters[name] = None

    def _new_tenancy(self, binding: Binding, target: Target) -> Tenancy:
        if binding.is_divided and 0 < target.replicas < self.floors.get(binding.key, 0):
            target = Target(target.name, self.floors[binding.key])
        sized = as_sized(binding)
        wanted = pods_of(sized, sized_target(binding, target))
        together = bool(sized.workload.components) or GANG in wanted.constraints
        if not binding.wants_pods or any(each.name == target.name for each in binding.finished_on):
            wanted = part_of(wanted, {})
        return Tenancy(binding.resource, binding.priority, wanted, together, self.now)

    def _start(self, key: str, cluster: str, *, together: bool = True) -> None:
        tenancy = self.tenancies[key][cluster]
        if tenancy.pending and self.is_up(cluster) and cluster not in self.refused_on.get(key, ()):
            started = self.hosts[cluster].start(
                self.rules(),
                key,
                tenancy.missing,
                together=together and tenancy.together,
                favoured=self.favoured_nodes.get(key, EMPTY).get(cluster, EMPTY),
            )
            if any(started.values()):
                running = Counter(tenancy.running) + Counter(started)
                self.touched_clusters[cluster] = None
                self._set(key, cluster, attrs.evolve(tenancy, running=running))
                return
        self._note_if_pending(key, cluster, tenancy)

    def _stop(self, key: str, cluster: str, surplus: Demand) -> None:
        if surplus.components and (host := self.hosts.get(cluster)):
            host.stop(key, surplus, self._warn)
            self.touched_clusters[cluster] = self.freed_clusters[cluster] = None

    def _set(self, key: str, cluster: str, tenancy: Tenancy) -> None:
        self.tenancies[key] = self.tenancies[key] | {cluster: tenancy}  # copies share the old one
        self.touched_bindings[key] = None
        self._note_if_pending(key, cluster, tenancy)

    def _note_if_pending(self, key: str, cluster: str, tenancy: Tenancy) -> None:
        if tenancy.pending:
            self._pending[cluster][key] = None
        else:
            self._pending[cluster].pop(key, None)

    def _count_stuck(self, cluster: str, resource: ObjectReference, threshold: float) -> int:
        waiting = (self.tenancies[key][cluster] for key in self._pending[cluster])
        return sum(
            each.pending
            for each in waiting
            if each.resource == resource and self.now - each.since >= threshold
        )
