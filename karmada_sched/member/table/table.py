"""The state of one member cluster, changed event by event."""

from __future__ import annotations

import threading
from collections.abc import Collection, Iterable, Mapping, Sequence

import attrs

from karmada_sched.member.table.label_index import PodsByLabel
from karmada_sched.member.table.load import Load
from karmada_sched.member.table.node_columns import Layout, NodeColumns, with_gone
from karmada_sched.member.table.own_pods import match_pods, pods_by_size
from karmada_sched.member.table.pod_store import PodStore
from karmada_sched.member.table.scale_down import surplus_pods
from karmada_sched.member.table.starts import PodStarts
from karmada_sched.member.table.stuck import StuckIndex
from karmada_sched.model.cluster import ResourceSummary
from karmada_sched.model.columns import ColumnCache
from karmada_sched.model.fields import EMPTY
from karmada_sched.model.lazy import lazy
from karmada_sched.model.node import Node
from karmada_sched.model.node_group import ConfiguredGroup
from karmada_sched.model.object_store import ObjectStore
from karmada_sched.model.pod import FoundPods, Pod, WaitingPod
from karmada_sched.model.quantity import Quantity
from karmada_sched.model.reservation import EVERY_POD, Departure, Reservation
from karmada_sched.model.resource_quota import ResourceQuota
from karmada_sched.model.resources import of_amounts
from karmada_sched.model.selectors import LabelSelector

ANY_NODE = "*"
"""Stands for the node of a pod of which not even that can be read."""


@attrs.frozen(eq=False, slots=False)
class MemberSnapshot:
    """A member at one moment. Later events do not change it."""

    nodes: NodeColumns
    quotas: Mapping[str, tuple[ResourceQuota, ...]]
    """By namespace."""
    nominated: tuple[tuple[int, Pod], ...] = ()
    """The pods for which kube-scheduler is making room, each with its priority."""
    simulated: Mapping[str, Reservation] = EMPTY
    """What a simulation has put on `nodes`, by binding. The quotas do not show it as used."""

    @lazy
    def _with_nominated(self) -> ColumnCache:
        return ColumnCache()

    def nodes_for(self, priority: int) -> NodeColumns:
        """The nodes as a pod of that priority finds them: it must leave room for its betters."""
        added: dict[int, list[Pod]] = {}
        for theirs, pod in self.nominated:
            if theirs >= priority and (row := self.nodes.row_of(pod.node_name)) is not None:
                added.setdefault(row, []).append(pod)
        if not added:
            return self.nodes
        count = sum(map(len, added.values()))
        return self._with_nominated.get(count, lambda: self.nodes.with_pods(added))

    def without(
        self, departures: Collection[Departure], pods: Iterable[FoundPods]
    ) -> MemberSnapshot:
        """The member once some workloads have left it, whose `pods` these are."""
        emptied = attrs.evolve(self, nodes=self.nodes.without_pods(pods))
        if EVERY_POD in departures:  # also those without a node, which only the quotas show
            return attrs.evolve(emptied, quotas=_unused(self.quotas), simulated={})
        owners = {each.owner for each in departures}
        simulated = {key: each for key, each in self.simulated.items() if key not in owners}
        for part in (each for each in departures if each.staying and each.owner in self.simulated):
            rest = [attrs.evolve(each, replicas=part.staying) for each in part.pods.components]
            simulated[part.owner] = Reservation(attrs.evolve(part.pods, components=rest))
        return attrs.evolve(emptied, simulated=simulated)

    def summary(self) -> ResourceSummary:
        """The totals that Karmada would report for it."""
        nodes = self.nodes
        allocatable = {name: sum(nodes.allocatable(name).tolist()) for name in nodes.resources}
        allocated = {name: sum(nodes.requested(name).tolist()) for name in nodes.resources}
        return ResourceSummary(of_amounts(allocatable), of_amounts(allocated))


def _unused(quotas: Mapping[str, Sequence[ResourceQuota]]) -> dict[str, tuple[ResourceQuota, ...]]:
    return {
        namespace: tuple(
            attrs.evolve(each, used=dict.fromkeys(each.used, Quantity())) for each in listed
        )
        for namespace, listed in quotas.items()
    }


class MemberTable:
    """Nodes, pods and quotas, each stored under its ``namespace/name``. Safe across threads.

    Writes only mark what changed. The next `snapshot` brings those rows up to date, so that a
    burst of events costs one update and a quiet cluster none.
    """

    def __init__(self, stuck: StuckIndex | None = None, objects: ObjectStore | None = None) -> None:
        self.stuck, self.objects = stuck or StuckIndex(), objects or ObjectStore()
        self.starts = PodStarts()
        self.name = ""
        """That of its cluster."""
        self.configured_groups: Sequence[ConfiguredGroup] = ()
        self.gains = 0
        """Counts the changes of nodes, pods and quotas that may have made room."""
        self._lock = threading.Lock()
        self._nodes: dict[str, Node] = {}
        self._pods = PodStore()
        self._pods_by_label = PodsByLabel(self._pods)
        self._loads: dict[str, Load] = {}
        self._quotas: dict[str, ResourceQuota] = {}
        self._waiting: dict[str, WaitingPod] = {}
        self.placeholders: dict[str, Pod] = {}
        self.waiting_changes = self.daemon_changes = self.growth_gains = 0
        """The last counts the nodes and waiting pods that have gone, which leaves room to grow."""
        self._closed_by: dict[str, str] = {}
        """The node of each pod whose size is not known."""
        self._nominated: dict[str, tuple[int, Pod]] = {}
        self._simulated: dict[str, Reservation] = {}
        self._newly_gone: list[Pod] = []
        self._nodes_changed = self._quotas_changed = self._nominated_changed = False
        self._changed_loads: set[str] = set()
        self._snapshot = MemberSnapshot(NodeColumns(Layout(()), []), {})

    def copy(self) -> MemberTable:
        """A table that starts as this one is, and then changes on its own."""
        twin = MemberTable(objects=self.objects.copy())
        twin.name, twin.configured_groups = self.name, self.configured_groups
        snapshot = self.snapshot()
        with self._lock:
            twin._nodes, twin._loads = dict(self._nodes), dict(self._loads)
            twin._pods.fill_from(self._pods)
            twin._quotas, twin._simulated = dict(self._quotas), dict(self._simulated)
            twin._waiting, twin._nominated = dict(self._waiting), dict(self._nominated)
            twin.placeholders = dict(self.placeholders)
            twin._snapshot, twin._changed_loads = snapshot, set(self._changed_loads)
            twin._nodes_changed, twin._closed_by = self._nodes_changed, dict(self._closed_by)
        return twin

    def set_node(self, key: str, node: Node | None) -> Node | None:
        """Store a node, or with ``None`` remove it. Returns what was there."""
        with self._lock:
            old = self._nodes.pop(key, None)
            if node is not None:
                self._nodes[key] = old if old == node else node
            self._nodes_changed |= old != node
            self.gains += node is not None and old != node
            self.growth_gains += node is None
            return old

    def set_pod(self, key: str, pod: Pod | None) -> Pod | None:
        """Store a pod, or with ``None`` remove it. Returns what was there."""
        with self._lock:
            old = self._pods.get(key)
            if old is not None:
                if old == pod:
                    return old
                self._pods.remove(key)
                self._touch(old.node_name)
                self.placeholders.pop(key, None)
            if pod is not None:
                self._pods.add(key, pod)
                self._touch(pod.node_name)
                if pod.is_placeholder:
                    self.placeholders[key] = pod
            self._pods_by_label.replace(old, pod)
            if changed := pod or old:  # under the lock, so that no snapshot is ahead of it
                self.starts.note(changed, is_newly_bound=old is None)
                self.daemon_changes += changed.is_daemon
            self.gains += old is not None and (pod is None or pod.resources != old.resources)
            return old

    def end_pods(self, found: FoundPods) -> None:
        """Remove pods in a simulation, where no controller updates the objects that show them."""
        for pod in found.pods:
            self.set_pod(f"{pod.namespace}/{pod.name}", None)
        with self._lock:
            self._newly_gone += () if found.is_guess else found.pods

    def close_node(self, pod_key: str, node_name: str | None) -> None:
        """Offer no room on the node of a pod that cannot be read. ``None`` ends that."""
        if node_name == self._closed_by.get(pod_key):
            return
        with self._lock:
            self.gains += self._closed_by.pop(pod_key, None) is not None
            if node_name:
                self._closed_by[pod_key] = node_name
            self._nodes_changed = True

    def bound_pods(self, namespace: str, selector: LabelSelector) -> list[Pod]:
        """The pods on nodes that a selector matches, those that are ending included."""
        with self._lock:
            return self._pods_by_label.selected(namespace, selector)

    def selected_pods(
        self, namespace: str, selector: LabelSelector, nodes: NodeColumns
    ) -> list[Pod]:
        """The pods that a selector matches, and that one of its snapshots has on `nodes` too."""
        return [
            pod
            for pod in self.bound_pods(namespace, selector)
            if (row := nodes.row_of(pod.node_name)) is not None
            and any(each is pod for each in nodes.pods_on(row))
        ]

    def pod(self, key: str) -> Pod | None:
        """The pod that is stored under that key."""
        return self._pods.get(key)

    def bound_pod_keys(self) -> list[str]:
        """The keys for which `pod` has an answer."""
        with self._lock:
            return self._pods.keys()

    def find_pods(self, departure: Departure) -> FoundPods:
        """The pods that would go, those that are ending already included."""
        if departure.staying:
            return surplus_pods(departure, self.find_pods)
        with self._lock:
            if departure == EVERY_POD:
                return FoundPods(list(self._pods))
            if not departure.selector:
                return pods_by_size(self._pods, departure.pods)
            selected = self._pods_by_label.selected(departure.pods.namespace, departure.selector)
        return FoundPods(match_pods(departure.pods.components, selected).all())

    def set_simulated(self, key: str, running: Reservation | None) -> None:
        """Say what the simulated pods of one workload are, along with a change of those pods."""
        with self._lock:
            self._simulated.pop(key, None)
            if running:
                self._simulated[key] = running

    def set_waiting(self, key: str, pod: WaitingPod | None) -> None:
        """Note a pod that has no node, or with ``None`` that it is no such pod."""
        if pod is None and key not in self._waiting:
            return
        with self._lock:
            self.waiting_changes += self._waiting.pop(key, None) != pod
            self.growth_gains += pod is None and key not in self._pods
            if pod:
                self._waiting[key] = pod
            old = self._nominated.pop(key, None)
            if pod and pod.pod.node_name:
                self._nominated[key] = pod.pod.priority, pod.pod
            self._nominated_changed |= old != self._nominated.get(key)
            self.gains += old is not None and key not in self._nominated

    def waiting_pods(self) -> list[WaitingPod]:
        """Those that wait for a node, and are counted on none."""
        with self._lock:
            return [each for each in self._waiting.values() if not each.pod.node_name]

    def placeholder_pods(self) -> list[Pod]:
        """The values of `placeholders`, safely."""
        with self._lock:
            return list(self.placeholders.values())

    @property
    def pods_without_room(self) -> int:
        """How many wait for a node, and are counted on none."""
        return len(self._waiting) - len(self._nominated)

    def set_quota(self, key: str, quota: ResourceQuota | None) -> ResourceQuota | None:
        """Store a quota, or with ``None`` remove it. Returns what was there."""
        with self._lock:
            old = self._quotas.pop(key, None)
            if quota is not None:
                self._quotas[key] = quota
            self._quotas_changed |= old != quota
            self.gains += old is not None and old != quota
            return old

    def snapshot(self) -> MemberSnapshot:
        """The member as it is now."""
        with self._lock:
            others_changed = self._quotas_changed or self._nominated_changed
            if self._nodes_changed or self._changed_loads or others_changed:
                nodes, quotas = self._current_nodes(), self._current_quotas()
                nominated = tuple(self._nominated.values())
                self._snapshot = MemberSnapshot(nodes, quotas, nominated, dict(self._simulated))
                self._nodes_changed = self._quotas_changed = self._nominated_changed = False
                self._changed_loads.clear()
                self._newly_gone.clear()
            return self._snapshot

    def _touch(self, node_name: str) -> None:
        self._loads.pop(node_name, None)
        if node_name in self._nodes:
            self._changed_loads.add(node_name)

    def _load(self, node_name: str) -> Load:
        if node_name not in self._loads:
            self._loads[node_name] = Load().plus(self._pods.on(node_name))
        return self._loads[node_name]

    def _current_nodes(self) -> NodeColumns:
        nodes = self._snapshot.nodes
        gone = with_gone(nodes.gone_pods, self._newly_gone)
        if self._nodes_changed:
            closed = set(self._closed_by.values())
            layout = Layout.by_name(
                attrs.evolve(node, allocatable={}) if closed & {node.name, ANY_NODE} else node
                for node in self._nodes.values()
            )
            nodes.hand_over(layout)
            self._loads = {name: self._load(name) for name in layout.names}
            return NodeColumns(layout, list(self._loads.values()), gone_pods=gone)
        rows = ((nodes.row_of(name), name) for name in self._changed_loads)
        loads = {row: self._load(name) for row, name in rows if row is not None}
        return nodes.with_loads(loads, gone)

    def _current_quotas(self) -> Mapping[str, tuple[ResourceQuota, ...]]:
        if not self._quotas_changed:
            return self._snapshot.quotas
        quotas: dict[str, tuple[ResourceQuota, ...]] = {}
        for _, quota in sorted(self._quotas.items()):
            quotas[quota.namespace] = (*quotas.get(quota.namespace, ()), quota)
        return quotas


class FrozenTable(MemberTable):
    """A table for a trial, which shows a made-up snapshot. Nothing may be stored in it."""

    def __init__(self, table: MemberTable, snapshot: MemberSnapshot) -> None:
        vars(self).update(vars(table))
        self._snapshot = snapshot

    def snapshot(self) -> MemberSnapshot:
        return self._snapshot
