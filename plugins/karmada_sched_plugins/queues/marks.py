"""Carries a workload's queue to the member, on the templates of its pods."""

from collections.abc import Callable, Iterator, Mapping

import attrs

from karmada_sched import Fields, NodeColumns, Pod, ReplicaRequest, Workload


def with_requests(
    workload: Workload, change: Callable[[ReplicaRequest], ReplicaRequest]
) -> Workload:
    """The workload with each of its requests changed."""
    if workload.request:
        return attrs.evolve(workload, request=change(workload.request))
    components = (attrs.evolve(each, request=change(each.request)) for each in workload.components)
    return attrs.evolve(workload, components=components)


def labelled(request: ReplicaRequest, labels: Mapping[str, str]) -> ReplicaRequest:
    """The request with more labels, if it has a template to bear them."""
    if (template := request.template) is None:
        return request
    metadata = template.child("metadata")
    changed = {**metadata.raw, "labels": {**metadata.child("labels").raw, **labels}}
    return attrs.evolve(request, template=Fields({**template.raw, "metadata": changed}))


def constrained(request: ReplicaRequest, name: str) -> ReplicaRequest:
    """The request with one more constraint."""
    return attrs.evolve(request, constraints=request.constraints | {name})


def label_of(request: ReplicaRequest, key: str) -> str:
    """One of its template's labels; empty if it has none."""
    return request.template.at("metadata.labels").text(key) if request.template else ""


def gone_pods(nodes: NodeColumns) -> Iterator[tuple[Pod, Fields]]:
    """The pods that a what-if has ended and that a queue still counts, with their labels."""
    for pods in nodes.gone_pods.values():
        for pod in pods.values():
            metadata = Fields(pod.fields).child("metadata")
            if not pod.is_simulated and "deletionTimestamp" not in metadata:
                yield pod, metadata.child("labels")
