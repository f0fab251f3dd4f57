"""Narrows pods to given nodes. All their other rules still hold."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping

import attrs

from karmada_sched.model.selectors import NodeSelectorTerm, Requirement
from karmada_sched.model.workload import Component, Demand


def on_nodes(pods: Demand, counts: Mapping[str, int], *, together: bool) -> Iterator[Demand]:
    """Parts of `pods`, so many for each node. A set or a gang gets all those nodes at once."""
    if together or len(pods.components) != 1:
        yield attrs.evolve(pods, components=[_pinned(each, counts) for each in pods.components])
        return
    (only,) = pods.components
    left = only.replicas
    for node, count in counts.items():
        if replicas := min(count, left):
            left -= replicas
            part = _pinned(attrs.evolve(only, replicas=replicas), [node])
            yield attrs.evolve(pods, components=[part])


def _pinned(component: Component, nodes: Collection[str]) -> Component:
    request = component.request
    terms = tuple(
        attrs.evolve(term, fields=(*term.fields, Requirement("metadata.name", "In", (node,))))
        for term in request.node_affinity or (NodeSelectorTerm(),)
        for node in nodes
    )
    return attrs.evolve(component, request=attrs.evolve(request, node_affinity=terms))
