"""The kinds of node that `plan` may say to add, and `Need`, which is so many of one kind."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Mapping

import attrs

from karmada_sched.errors import counted
from karmada_sched.member.growth.new_nodes import NewNode
from karmada_sched.model.fields import EMPTY
from karmada_sched.model.resources import CPU, MEMORY, amount_in_words
from karmada_sched.model.workload import Demand, without_empty
from karmada_sched.simulation.world.hosts import Host, NodeHost

_HOSTNAME = "kubernetes.io/hostname"


@attrs.frozen
class Need:
    """So many nodes to add to one cluster."""

    cluster: str
    like: str
    """The name of one of that cluster's nodes; for a group that has none, its name in brackets."""
    nodes: int
    size: Mapping[str, int] = attrs.field(default=EMPTY, kw_only=True, repr=False, hash=False)
    """What each has for pods: its cpu in millicores, its memory and its devices."""
    group: str = attrs.field(default="", kw_only=True, repr=False)
    """Their node group, if any. They are beyond what its autoscaler would add."""

    def to_json(self) -> dict[str, object]:
        """Its form in ``plan -o json``."""
        size = {name: n / 1000 if name == CPU else n for name, n in self.size.items()}
        return {
            "cluster": self.cluster,
            "like": self.like,
            "nodes": self.nodes,
            "size": size,
            **without_empty(group=self.group),
        }


def describe_need(need: Need) -> str:
    """For example ``2 nodes like gpu-1 (64 cpu, 512Gi memory) to east``, to follow "add"."""
    nodes = counted(need.nodes, "node")
    size = ", ".join(f"{amount_in_words(name, n)} {name}" for name, n in need.size.items())
    if need.group:
        return f"{nodes} ({size}) to {need.cluster} beyond what its group {need.group} may add"
    return f"{nodes} like {need.like} ({size}) to {need.cluster}"


def describe_needs_together(needs: Iterable[Need]) -> str:
    """The advice to add them all."""
    return f"add {', and '.join(map(describe_need, needs))}"


@attrs.frozen(eq=False)
class NodeKind:
    """One cluster's. `NodeKinds` makes each only once, so that they compare by identity."""

    cluster: str
    new: NewNode
    group: str = ""
    _made: list[NewNode] = attrs.field(factory=list, init=False)

    def nodes(self, count: int) -> list[NewNode]:
        """So many of it for a decision. A search asks for the same ones again and again."""
        name = f"{self.group}/{self.new.node.name}"
        self._made.extend(
            self.new.named(f"{name} (on trial {n})") for n in range(len(self._made), count)
        )
        return self._made[:count]

    def need(self, count: int) -> Need:
        """So many of it."""
        node = self.new.node
        names = (CPU, MEMORY, *sorted(name for name in node.allocatable if "/" in name))
        size = {name: node.allocatable[name] for name in names if node.allocatable.get(name)}
        return Need(self.cluster, node.name, count, size=size, group=self.group)

    def pods_held(self, demand: Demand, claimed: Iterable[str] = ()) -> list[int]:
        """For each component, how many of its pods one such node has the resources for."""
        size, left_out = self.new.node.allocatable, set(claimed)
        return [
            min(
                (size.get(name, 0) - sum(p.resources.get(name, 0) for p in self.new.pods)) // need
                for name, need in Demand.of_replicas(each.request).resources.items()
                if name not in left_out
            )
            for each in demand.components
        ]

    def nodes_filled(self, demand: Demand) -> float:
        """By its resources alone, how many such nodes one unit fills."""
        pairs = zip(demand.components, self.pods_held(demand), strict=True)
        return sum(each.replicas / held if held > 0 else math.inf for each, held in pairs)


class NodeKinds:
    """Those of a fleet's hosts: their groups' new nodes, and copies of their other nodes."""

    def __init__(self, hosts: Mapping[str, Host]) -> None:
        self._hosts = {name: each for name, each in hosts.items() if isinstance(each, NodeHost)}
        self._every: dict[str, list[NodeKind]] = {}

    def for_pods(self, cluster: str, demand: Demand) -> list[NodeKind]:
        """Those that could hold one of the pods: the groups' first, and then by how many."""
        if cluster not in self._hosts:
            return []
        requests = [each.request for each in demand.components]
        named = {key for each in requests for key in each.node_selector}
        named |= {rule.key for r in requests for term in r.node_affinity for rule in term.labels}
        distinct: dict[Hashable, NodeKind] = {}
        for kind in self._every_kind(cluster):
            node = kind.new.node
            # Rules between pods may name any label. Otherwise only those that are selected count.
            keys = node.labels.keys() - {_HOSTNAME} if demand.constraints else named
            labels = frozenset((key, node.labels.get(key)) for key in keys)
            size = frozenset(node.allocatable.items()), _devices_of(kind.new)
            distinct.setdefault((size, labels, frozenset(node.taints)), kind)
        claimed = self._hosts[cluster].table.snapshot().nodes.claimed_resources
        held = {kind: sorted(kind.pods_held(demand, claimed)) for kind in distinct.values()}
        useful = (kind for kind in held if held[kind][-1] > 0)
        return sorted(useful, key=lambda kind: (bool(kind.group), held[kind]), reverse=True)

    def _every_kind(self, cluster: str) -> list[NodeKind]:
        if cluster not in self._every:
            host = self._hosts[cluster]
            groups = [each for each in host.groups.values() if each.kinds]
            grouped = {name for each in groups for name in each.spec.nodes}
            others = (name for name in host.table.snapshot().nodes.names if name not in grouped)
            self._every[cluster] = [
                *(NodeKind(cluster, new, each.spec.name) for each in groups for new in each.kinds),
                *(NodeKind(cluster, new) for new in host.nodes_named(others)),
            ]
        return self._every[cluster]


def _devices_of(new: NewNode) -> Hashable:
    """How many devices its ResourceSlices have, for each driver."""
    specs = (each.child("spec") for each in new.objects)
    return tuple(sorted((each.text("driver"), len(each.children("devices"))) for each in specs))
