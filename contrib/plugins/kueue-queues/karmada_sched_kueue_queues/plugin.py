"""The estimator: finds a workload's queue on each member, and caps the room by its quota."""

from collections.abc import Callable, Mapping, Sequence

import attrs

from karmada_sched import (
    ClusterColumns,
    Demand,
    Estimate,
    InputError,
    Members,
    ObjectKind,
    Objects,
    Reservation,
    Reservations,
    Warn,
    hookimpl,
)
from karmada_sched_kueue_queues.quotas import ClusterQueue, is_active

QUEUE_LABEL = "kueue.x-k8s.io/queue-name"
_NAMESPACES = ObjectKind("v1", "Namespace", ("metadata.labels",), namespaced=False, in_members=True)
_LIMIT_RANGES = ObjectKind("v1", "LimitRange", ("spec.limits",), in_members=True)


@attrs.frozen
class KueueQueues:
    """Offers no more room than the workload's Kueue queue on each member would admit."""

    api_version: str = "kueue.x-k8s.io/v1beta2"

    @hookimpl
    def declare_kinds(self) -> list[ObjectKind]:
        return [self._local_queues, self._cluster_queues, _NAMESPACES, _LIMIT_RANGES]

    @hookimpl
    def estimate_capacity(
        self,
        demand: Demand,
        labels: Mapping[str, str],
        clusters: ClusterColumns,
        members: Members,
        reservations: Reservations,
        lower: Callable[[], Mapping[str, Estimate]],
        warn: Warn,
    ) -> dict[str, Estimate | Exception] | None:
        if not (queue := labels.get(QUEUE_LABEL)):
            return None
        answers: dict[str, Estimate | Exception] = {}
        below = lower()
        for name in clusters.names:
            if (objects := members.objects(name)) is None:
                answers[name] = LookupError("the cluster's queues are not read by this process")
                continue
            try:
                room, why = self._room(objects, queue, demand, reservations.on(name))
            except InputError as error:
                answers[name] = error
                continue
            # It answers even where the quota is ample, to bound estimators of its own priority.
            if room is not None:
                answers[name] = _at_most(below.get(name) or Estimate(room, why), room, why)
            if _gets_default_requests(objects, demand):
                warn(f"{name}: requests that a LimitRange adds are not counted against the queue")
        return answers

    @property
    def _local_queues(self) -> ObjectKind:
        return ObjectKind(self.api_version, "LocalQueue", ("spec", "status"), in_members=True)

    @property
    def _cluster_queues(self) -> ObjectKind:
        paths = ("spec", "status")
        return ObjectKind(
            self.api_version, "ClusterQueue", paths, namespaced=False, in_members=True
        )

    def _room(
        self, objects: Objects, name: str, demand: Demand, reserved: Sequence[Reservation]
    ) -> tuple[int | None, str]:
        local = objects.get(self._local_queues, name, demand.namespace)
        if local is None or not is_active(local):
            return 0, f"no active LocalQueue {demand.namespace}/{name}"
        wanted = local.child("spec").text("clusterQueue")
        queues = {each.name: each for each in objects.each(self._cluster_queues, ClusterQueue.read)}
        queue = queues.get(wanted)
        if queue is None or not queue.is_active:
            return 0, f"no active ClusterQueue {wanted}"
        namespace = objects.get(_NAMESPACES, demand.namespace)
        labels = {"kubernetes.io/metadata.name": demand.namespace}
        labels |= namespace.labels if namespace else {}
        if queue.namespaces is None or not queue.namespaces.matches(labels):
            return 0, f"the namespace selector of ClusterQueue {wanted}"
        # Calling `lower` leaves it to us to take reservations off our own figure.
        for each in reserved:
            if taker := queues.get(self._cluster_queue_of(objects, each)):
                queues[taker.name] = taker.after(each.demand.resources, each.count, queues.values())
        room = queues[wanted].room(demand.resources, queues.values())
        return room, f"the quota of ClusterQueue {wanted}"

    def _cluster_queue_of(self, objects: Objects, reservation: Reservation) -> str:
        name = reservation.labels.get(QUEUE_LABEL, "")
        local = objects.get(self._local_queues, name, reservation.demand.namespace)
        return local.child("spec").text("clusterQueue") if local else ""


def _at_most(found: Estimate, room: int, why: str) -> Estimate:
    count = min(found.count, room)
    growth = min(found.growth, room - count)
    return attrs.evolve(
        found, count=count, growth=growth, why=why if count < found.count else found.why
    )


def _gets_default_requests(objects: Objects, demand: Demand) -> bool:
    """Whether the member will add a request for a resource that some of the pods do not ask for."""
    defaulted = {
        resource
        for each in objects.all(_LIMIT_RANGES)
        if each.namespace == demand.namespace
        for limit in each.child("spec").children("limits")
        for key in ("default", "defaultRequest")
        for resource in limit.child(key).raw
    }
    return any(defaulted - each.request.resources.keys() for each in demand.components)
