"""From model values to the wire. Both forms are sent, so that any release understands."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from typing import TypeVar

from karmada_sched.model.binding import ObjectReference
from karmada_sched.model.quantity import INT32_MAX, INT64_MAX
from karmada_sched.model.reservation import Reservation
from karmada_sched.model.selectors import Requirement
from karmada_sched.model.workload import Demand, ReplicaRequest, Unit
from karmada_sched.rpc import estimator_pb2 as pb

_Requirements = TypeVar("_Requirements", pb.ReplicaRequirements, pb.ComponentReplicaRequirements)


def encode_capacity(cluster: str, demand: Demand, assumed: Sequence[Reservation]) -> bytes:
    """The request for replicas or for sets, whichever `demand` counts."""
    # Messages that follow one another merge, so parts that every cluster gets are encoded once.
    name = pb.MaxAvailableReplicasRequest(cluster=cluster).SerializeToString()
    return b"".join((name, _demand(demand), *(_assumed(each, demand.unit) for each in assumed)))


@functools.lru_cache(maxsize=16)
def _demand(demand: Demand) -> bytes:
    if demand.unit == "sets":
        return pb.MaxAvailableComponentSetsRequest(
            components=_components(demand, 1), namespace=demand.namespace
        ).SerializeToString()
    request = demand.components[0].request
    requirements = _fill(pb.ReplicaRequirements(namespace=demand.namespace), request)
    return pb.MaxAvailableReplicasRequest(replicaRequirements=requirements).SerializeToString()


@functools.lru_cache(maxsize=4096)
def _assumed(reservation: Reservation, unit: Unit) -> bytes:
    demand = reservation.demand
    workload = pb.AssumedWorkload(
        namespace=demand.namespace, components=_components(demand, reservation.count)
    )
    form = pb.MaxAvailableComponentSetsRequest if unit == "sets" else pb.MaxAvailableReplicasRequest
    return form(assumedWorkloads=[workload]).SerializeToString()


def encode_stuck(cluster: str, resource: ObjectReference, threshold: float) -> bytes:
    """The request for unschedulable replicas."""
    named = pb.ObjectReference(
        apiVersion=resource.api_version,
        kind=resource.kind,
        namespace=resource.namespace,
        name=resource.name,
    )
    return pb.UnschedulableReplicasRequest(
        cluster=cluster, resource=named, unschedulableThreshold=min(int(threshold * 1e9), INT64_MAX)
    ).SerializeToString()


def _components(demand: Demand, times: int) -> list[pb.Component]:
    return [
        pb.Component(
            name=each.name,
            replicas=min(each.replicas * times, INT32_MAX),
            replicaRequirements=_fill(pb.ComponentReplicaRequirements(), each.request),
        )
        for each in demand.components
    ]


def _fill(message: _Requirements, request: ReplicaRequest) -> _Requirements:
    message.priorityClassName = request.priority_class
    for name, quantity in request.quantities.items():
        old_form = message.resourceRequest[name]
        old_form.string = str(quantity)
        message.resourceRequestBytes[name] = old_form.SerializeToString()
    claim = message.nodeClaim  # it is sent only if something is set in it
    for key, value in request.node_selector.items():
        claim.nodeSelector[key] = value
    for term in request.node_affinity:
        claim.nodeAffinity.nodeSelectorTerms.add(
            matchExpressions=_requirements(term.labels), matchFields=_requirements(term.fields)
        )
    if request.node_affinity:
        claim.nodeAffinityBytes = claim.nodeAffinity.SerializeToString()
    for each in request.tolerations:
        toleration = claim.tolerations.add(
            key=each.key, operator=each.operator, value=each.value, effect=each.effect
        )
        claim.tolerationsBytes.append(toleration.SerializeToString())
    return message


def _requirements(requirements: Iterable[Requirement]) -> list[pb.NodeSelectorRequirement]:
    return [
        pb.NodeSelectorRequirement(key=each.key, operator=each.operator, values=each.values)
        for each in requirements
    ]
