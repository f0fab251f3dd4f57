"""Taints, on clusters and on nodes."""

from collections.abc import Iterator

from karmada_sched import (
    Binding,
    Cluster,
    ClusterColumns,
    NodeColumns,
    Refusal,
    ReplicaRequest,
    Taint,
    hookimpl,
)

CORDON = Taint("node.kubernetes.io/unschedulable")


def _taints(cluster: Cluster) -> tuple[Taint, ...]:
    return cluster.taints


class TaintToleration:
    """Refuses new clusters that have a taint which the policy does not tolerate."""

    @hookimpl
    def filter_clusters(self, binding: Binding, clusters: ClusterColumns) -> Iterator[Refusal]:
        column = clusters.categorical(_taints)
        repelled: dict[Taint, list[tuple[Taint, ...]]] = {}
        for taints in column.values:
            for taint in taints:
                if taint.repels(binding.placement.tolerations):
                    repelled.setdefault(taint, []).append(taints)
                    break
        if repelled:
            new = ~clusters.named(binding.held)
            for taint, values in repelled.items():
                yield Refusal(column.among(values) & new, f"untolerated taint {taint}")


class NodeTaint:
    """Refuses cordoned nodes, and nodes with a taint that the pod does not tolerate."""

    @hookimpl
    def filter_nodes(self, request: ReplicaRequest, nodes: NodeColumns) -> Iterator[Refusal]:
        column, tolerations = nodes.taints, request.tolerations
        repelling = [
            taints for taints in column.values if any(t.repels(tolerations) for t in taints)
        ]
        if CORDON.repels(tolerations) and (
            cordoned := [each for each in repelling if CORDON in each]
        ):
            yield Refusal(column.among(cordoned), "been cordoned")
        if repelling:
            yield Refusal(column.among(repelling), "an untolerated taint")
