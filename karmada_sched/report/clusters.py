"""Each cluster's used, added and free capacity, with the maps of its nodes."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

import attrs

from karmada_sched.errors import counted
from karmada_sched.model.binding import Binding
from karmada_sched.model.cluster import Cluster
from karmada_sched.model.resources import CPU, MEMORY
from karmada_sched.model.taints import Toleration
from karmada_sched.report.amounts import by_importance, describe_amount
from karmada_sched.report.node_map import NodeMap, Room, map_devices, map_nodes
from karmada_sched.report.pod_sizes import PodSizes, pod_sizes_of
from karmada_sched.simulation.world.capacity import ClusterCapacity

_MOST_CARDS, _MOST_RESOURCES = 100, 4


@attrs.frozen
class Gauge:
    """One resource of one cluster."""

    resource: str
    figures: str
    shares: Mapping[Room, float]
    """In per cent, from left to right."""
    nodes: NodeMap | None
    released: tuple[float, float] | None = None
    """Where that room begins, and its share. Other pods may have taken it again."""


@attrs.frozen
class Card:
    """One cluster in one run."""

    name: str
    remark: str
    is_lost: bool
    closed: str
    """Why none of the input's workloads can use its free room."""
    gauges: Sequence[Gauge]
    left_out: Sequence[str]
    """Resources that pods want, beyond those that are shown."""


@attrs.frozen
class Clusters:
    """The section on capacity."""

    cards: Sequence[Sequence[Card]]
    """For each cluster that is shown, one card for each run."""
    left_out: int
    pod_sizes: Sequence[str]
    """What the maps measure free room against, resource by resource."""

    @property
    def kinds_of_room(self) -> set[Room]:
        """Those that the legend must explain."""
        gauges = (gauge for cards in self.cards for card in cards for gauge in card.gauges)
        return {kind for gauge in gauges for kind in gauge.shares}

    @property
    def has_released(self) -> bool:
        """Whether it must explain that too."""
        return any(each.released for cards in self.cards for card in cards for each in card.gauges)


def clusters_of(runs: Sequence[Sequence[ClusterCapacity]], bindings: Sequence[Binding]) -> Clusters:
    """Lost clusters first, then those that change most, then the fullest."""
    pods = pod_sizes_of(bindings)
    tolerations = {each.placement.tolerations for each in bindings} or {()}
    by_name = [{each.name: each for each in run} for run in runs]
    ranked = sorted(runs[0], key=_importance, reverse=True)
    shown = [each.name for each in ranked[: _MOST_CARDS // len(runs)]]
    cards = [
        [cluster_card(run[name], pods, tolerations) for run in by_name if name in run]
        for name in shown
    ]
    mapped = {gauge.resource for each in cards for gauge in each[0].gauges if gauge.nodes}
    sizes = [_describe_sizes(name, pods[name]) for name in by_importance(mapped & pods.keys())]
    return Clusters(cards, len(ranked) - len(shown), sizes)


def _importance(cluster: ClusterCapacity) -> tuple[bool, float, float]:
    change = fullness = 0.0
    for name, size in cluster.allocatable.items():
        if size:
            after = cluster.used_after.get(name, 0)
            net = abs(after - cluster.used.get(name, 0))
            change = max(change, net / size, cluster.added.get(name, 0) / size)
            fullness = max(fullness, after / size)
    return cluster.is_lost, change, fullness


def cluster_card(
    cluster: ClusterCapacity,
    pods: Mapping[str, PodSizes],
    tolerations: Collection[Sequence[Toleration]],
) -> Card:
    """`tolerations` has those of each policy."""
    present = by_importance(name for name, size in cluster.allocatable.items() if size)
    wanted = [name for name in present if name in pods]
    resources = wanted or [name for name in present if "/" in name or name in (CPU, MEMORY)]
    remark = "its nodes are not known" if present else "nothing is known of its size"
    closed = _why_closed(cluster.cluster, tolerations) if cluster.cluster else ""
    kinds = sorted({each.kind for each in cluster.devices if each.total})
    gauges = [_device_gauge(cluster, kind, bool(closed)) for kind in kinds[:_MOST_RESOURCES]]
    gauges += [
        _resource_gauge(cluster, name, pods.get(name), bool(closed))
        for name in resources[:_MOST_RESOURCES]
    ]
    nodes = cluster.nodes_after or cluster.nodes
    return Card(
        cluster.name,
        remark if nodes is None else counted(len(nodes), "node"),
        cluster.is_lost,
        closed,
        gauges,
        [*kinds[_MOST_RESOURCES:], *resources[_MOST_RESOURCES:]],
    )


def _why_closed(cluster: Cluster, tolerations: Collection[Sequence[Toleration]]) -> str:
    if cluster.deleting:
        return "being deleted"
    repelling = [[each for each in cluster.taints if each.repels(of_one)] for of_one in tolerations]
    if not all(repelling):
        return ""
    taints = sorted({str(taint) for each in repelling for taint in each})
    return f"tainted {', '.join(taints)}"


def _resource_gauge(
    cluster: ClusterCapacity, resource: str, pods: PodSizes | None, is_closed: bool
) -> Gauge:
    size, before = cluster.allocatable[resource], cluster.used.get(resource, 0)
    if cluster.is_lost:
        return _lost_gauge(resource, size, before)
    after, nodes = cluster.used_after.get(resource, 0), None
    free: Mapping[Room, int] = {Room.CLOSED if is_closed else Room.FREE: max(size - after, 0)}
    if cluster.nodes is not None and cluster.nodes_after is not None:
        nodes = map_nodes(cluster.nodes, cluster.nodes_after, resource, pods, is_closed)
        free = nodes.free
    added = min(max(cluster.added.get(resource, 0), after - before), after)
    return _gauge(
        resource, size, before, {Room.USED: after - added, Room.ADDED: added, **free}, nodes
    )


def _device_gauge(cluster: ClusterCapacity, kind: str, is_closed: bool) -> Gauge:
    old, new = (
        [each for each in counts if each.kind == kind]
        for counts in (cluster.devices, cluster.devices_after)
    )
    name, size = f"{kind} devices", sum(each.total for each in new or old)
    before = sum(each.taken for each in old)
    if cluster.nodes_after is None:
        return _lost_gauge(name, size, before)
    on_node = {each.node: each.taken for each in old}
    added = sum(max(each.taken - on_node.get(each.node, 0), 0) for each in new)
    stays = sum(each.taken for each in new) - added
    nodes = map_devices(old, new, cluster.nodes_after, is_closed)
    return _gauge(name, size, before, {Room.USED: stays, Room.ADDED: added, **nodes.free}, nodes)


def _lost_gauge(resource: str, size: int, used: int) -> Gauge:
    whole, in_use = (describe_amount(resource, each) for each in (size, used))
    return Gauge(resource, f"all {whole} lost, of which {in_use} in use", {}, None)


def _gauge(
    resource: str, size: int, before: int, amounts: Mapping[Room, int], nodes: NodeMap | None
) -> Gauge:
    whole = sum(amounts.values())  # more than its size, if some node is overfull
    stays, added, closed = (amounts.get(kind, 0) for kind in (Room.USED, Room.ADDED, Room.CLOSED))
    released, free = before - stays, whole - stays - added - closed
    changes = {"released": released, "added": added, "unusable": closed}
    parts = {"used": before, **{word: n for word, n in changes.items() if n}, "free": free}
    figures = ", ".join(f"{describe_amount(resource, n)} {word}" for word, n in parts.items())
    return Gauge(
        resource,
        f"{figures} of {describe_amount(resource, size)}",
        {kind: 100 * amount / whole for kind, amount in amounts.items() if amount},
        nodes,
        (100 * stays / whole, 100 * released / whole) if released else None,
    )


def _describe_sizes(resource: str, pods: PodSizes) -> str:
    smallest, largest = (describe_amount(resource, each) for each in (pods.smallest, pods.largest))
    return f"{largest if smallest == largest else f'{smallest} to {largest}'} {resource}"
