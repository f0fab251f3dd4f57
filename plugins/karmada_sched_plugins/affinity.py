"""Affinity to clusters and to nodes."""

from collections.abc import Iterator

import numpy as np

from karmada_sched import (
    Binding,
    BoolArray,
    ClusterColumns,
    NodeColumns,
    NodeSelectorTerm,
    Refusal,
    ReplicaRequest,
    hookimpl,
)
from karmada_sched import ClusterAffinity as Affinity


class ClusterAffinity:
    """Refuses clusters that match neither the policy's affinity nor its overflow."""

    @hookimpl
    def filter_clusters(
        self, binding: Binding, clusters: ClusterColumns, affinity: Affinity | None
    ) -> Refusal | None:
        if affinity is None:
            return None
        matching = clusters.satisfying(affinity)
        if binding.demand is not None:
            for overflow in affinity.overflow:
                matching |= clusters.satisfying(overflow)
        return Refusal(~matching, f"does not match the affinity {affinity.name}".strip())


class NodeAffinity:
    """Refuses nodes that fail the pod's node selector or its required node affinity."""

    @hookimpl
    def filter_nodes(self, request: ReplicaRequest, nodes: NodeColumns) -> Iterator[Refusal]:
        for key, value in request.node_selector.items():
            yield Refusal(~nodes.label(key).among([value]), f"no label {key}={value}")
        if request.node_affinity:
            matching = np.logical_or.reduce(
                [_matching(term, nodes) for term in request.node_affinity]
            )
            yield Refusal(~matching, "no match for the node affinity")


def _matching(term: NodeSelectorTerm, nodes: NodeColumns) -> BoolArray:
    usable = all(each.well_formed for each in term.labels) and all(
        each.key == "metadata.name" and each.operator in ("In", "NotIn") and len(each.values) == 1
        for each in term.fields
    )
    if not usable or not (term.labels or term.fields):
        return np.zeros(len(nodes), dtype=bool)
    mask = nodes.matching(term.labels)
    for each in term.fields:
        mask &= nodes.named(each.values) == (each.operator == "In")
    return mask
