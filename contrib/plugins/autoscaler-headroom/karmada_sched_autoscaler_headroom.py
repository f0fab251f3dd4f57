"""Counts the nodes that an autoscaler may still add."""

from collections.abc import Callable, Iterable, Iterator, Mapping

import attrs
from attrs import validators

from karmada_sched import (
    Cluster,
    ClusterColumns,
    Estimate,
    LabelSelector,
    Members,
    Node,
    NodeColumns,
    Quantity,
    Taint,
    hookimpl,
)

_MOST_NODES = 5000
_DEFAULT_PODS = 110
_NO_IDLE_ROOM = Estimate(0, "no figure for idle room", honours_reservations=True)


@attrs.frozen
class NodeGroup:
    """Alike nodes, of which an autoscaler runs up to `max_size`."""

    cluster: str
    max_size: int = attrs.field(validator=[validators.ge(0), validators.le(_MOST_NODES)])
    allocatable: Mapping[str, Quantity] = attrs.field(validator=validators.min_len(1))
    """What a new node has left once its DaemonSets run."""
    labels: Mapping[str, str] = attrs.field(validator=validators.min_len(1))
    """A new node's labels. The nodes that have them all are the group's present ones."""
    taints: tuple[Taint, ...] = ()

    def size(self, cluster: Cluster, nodes: NodeColumns | None) -> int:
        """How many nodes it has now. If they are not known, the most that it can have."""
        if nodes is not None:
            return int(nodes.matching(LabelSelector.of(self.labels).requirements).sum())
        if cluster.summary is None:
            return self.max_size
        total = cluster.summary.allocatable
        bounds = (total.get(name, Quantity()) // n for name, n in self.allocatable.items() if n)
        return min(bounds, default=self.max_size)

    def new_node(self, name: str) -> Node:
        """One more node."""
        amounts = {
            key: n.millis if key == "cpu" else n.units for key, n in self.allocatable.items()
        }
        labels = {**self.labels, "kubernetes.io/hostname": name}
        return Node(name, {"pods": _DEFAULT_PODS} | amounts, labels, self.taints)


@attrs.frozen
class AutoscalerHeadroom:
    """Adds, as growth, what fits on the nodes that declared node groups may still add."""

    node_groups: tuple[NodeGroup, ...]

    @hookimpl
    def estimate_capacity(
        self,
        clusters: ClusterColumns,
        members: Members,
        lower: Callable[[], Mapping[str, Estimate]],
        with_nodes: Callable[[str, Iterable[Node]], Estimate | None],
    ) -> dict[str, Estimate]:
        gains = {}
        for name in dict.fromkeys(group.cluster for group in self.node_groups):
            if (row := clusters.row_of(name)) is not None:
                new = list(self._new_nodes(clusters[row], members.nodes(name)))
                if new and (gain := with_nodes(name, new)) and gain.count:
                    gains[name] = gain
        idle = lower() if gains else {}
        return {name: _grown(idle.get(name, _NO_IDLE_ROOM), gain) for name, gain in gains.items()}

    def _new_nodes(self, cluster: Cluster, nodes: NodeColumns | None) -> Iterator[Node]:
        for index, group in enumerate(self.node_groups):
            if group.cluster == cluster.name:
                for number in range(group.size(cluster, nodes), group.max_size):
                    yield group.new_node(f"(new node {number} of group {index})")


def _grown(idle: Estimate, gain: Estimate) -> Estimate:
    modelled = idle.modelled & gain.modelled if idle.count else gain.modelled
    return attrs.evolve(idle, growth=idle.growth + gain.count, modelled=modelled)
