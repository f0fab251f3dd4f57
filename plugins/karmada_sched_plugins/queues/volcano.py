"""Volcano's queues."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import attrs

from karmada_sched import (
    Demand,
    FieldNeeds,
    Manifest,
    MemberCap,
    NodeColumns,
    ObjectKind,
    Objects,
    ReplicaRequest,
    Reservation,
    Warn,
    Workload,
    hookimpl,
)
from karmada_sched_plugins.counts import amounts
from karmada_sched_plugins.queues.marks import (
    constrained,
    gone_pods,
    label_of,
    labelled,
    with_requests,
)

_CONSTRAINT = "Volcano's queue"
_LABEL, _ANNOTATION = "volcano.sh/queue-name", "scheduling.volcano.sh/queue-name"
_ROOT = "root"
_QUEUES = ObjectKind(
    "scheduling.volcano.sh/v1beta1",
    "Queue",
    ("spec.capability", "spec.guarantee", "spec.parent", "status.state", "status.allocated"),
    namespaced=False,
    in_members=True,
)
# Where operators are told the queue of the PodGroup that they create.
_PLACES = {
    "kubeflow.org": ("spec.runPolicy.schedulingPolicy", "queue"),
    "ray.io": ("metadata.labels", _LABEL),
    "sparkoperator.k8s.io": ("spec.batchSchedulerOptions", "queue"),
}


@attrs.frozen
class _Queue:
    name: str
    parent: str
    is_open: bool
    capability: Mapping[str, int]
    guarantee: Mapping[str, int]
    allocated: Mapping[str, int]

    @classmethod
    def read(cls, manifest: Manifest) -> _Queue:
        spec, status = manifest.child("spec"), manifest.child("status")
        capability = {
            name: size
            for name, size in amounts(spec, "capability").items()
            if size or name not in ("cpu", "memory")  # for these two, 0 is no limit
        }
        return cls(
            manifest.name,
            spec.text("parent", _ROOT),
            status.text("state", "Open") == "Open",
            capability,
            amounts(spec.child("guarantee"), "resource"),
            amounts(status, "allocated"),
        )


class VolcanoQueues:
    """Caps a count by the room in the workload's Volcano queue, and in the queues above it."""

    accepts_many_members = True
    only_for = (_CONSTRAINT, _LABEL)
    joins_all_chains = True

    @hookimpl
    def declare_fields(self) -> FieldNeeds:
        label = f"metadata.labels[{_LABEL}]"
        return FieldNeeds(pod=(label, "metadata.deletionTimestamp"), template=label)

    @hookimpl
    def declare_kinds(self, templates: bool) -> list[ObjectKind] | None:
        return [_QUEUES] if templates else None

    @hookimpl
    def amend_workload(self, manifest: Manifest, workload: Workload) -> Workload | None:
        place = _PLACES.get(manifest.group)
        named = manifest.at(place[0]).text(place[1]) if place else ""
        requests = [workload.request, *(each.request for each in workload.components)]
        if not named and not any(each and _queue_of_pod(each) for each in requests):
            return None

        def queued(request: ReplicaRequest) -> ReplicaRequest:
            if not (queue := named or _queue_of_pod(request)):
                return request
            if label_of(request, _LABEL) != queue:
                request = labelled(request, {_LABEL: queue})
            # Plain replicas may be counted on many members at once, where no cap is asked for.
            return constrained(request, _CONSTRAINT) if workload.request else request

        return with_requests(workload, queued)

    @hookimpl
    def claim_constraints(self, demand: Demand, objects: Objects) -> list[str]:
        return [_CONSTRAINT] if _CONSTRAINT in demand.constraints and objects.knows(_QUEUES) else []

    @hookimpl
    def cap_member(
        self,
        demand: Demand,
        reserved: Sequence[Reservation],
        nodes: NodeColumns,
        objects: Objects,
        warn: Warn,
    ) -> MemberCap | None:
        if not any(label_of(each.request, _LABEL) for each in demand.components):
            return None
        if not objects.knows(_QUEUES):
            warn("a member does not show its Queue objects, so Volcano may admit less")
        if not (queues := {each.name: each for each in objects.each(_QUEUES, _Queue.read)}):
            return None
        for name in (wanted := _by_queue(demand)):
            if name not in queues or not queues[name].is_open:
                return MemberCap(0, f"Volcano's queue {name}, missing or closed,")
            if any(each.parent == name for each in queues.values()):
                return MemberCap(0, f"Volcano's queue {name}, which has queues below it,")
        needs, used = _with_those_above(wanted, queues), _in_use(queues, reserved, nodes)
        caps = [
            MemberCap(max(limit - used[name][key], 0) // need[key], f"Volcano's queue {name}")
            for name, need in needs.items()
            for key, limit in _limits(queues[name], queues, nodes)
            if need[key]
        ]
        return min(caps, key=lambda each: each.count, default=None)


def _queue_of_pod(request: ReplicaRequest) -> str:
    """Empty unless Volcano schedules it."""
    template = request.template
    if template is None or template.child("spec").text("schedulerName") != "volcano":
        return ""
    annotated = template.at("metadata.annotations").text(_ANNOTATION)
    return label_of(request, _LABEL) or annotated or "default"


def _by_queue(demand: Demand, count: int = 1) -> dict[str, Counter[str]]:
    found: dict[str, Counter[str]] = {}
    for each in demand.components:
        if queue := label_of(each.request, _LABEL):
            sizes = Demand([each]).resources
            found.setdefault(queue, Counter()).update({k: v * count for k, v in sizes.items()})
    return found


def _with_those_above(
    by_queue: Mapping[str, Mapping[str, int]], queues: Mapping[str, _Queue]
) -> dict[str, Counter[str]]:
    """Each queue's amounts count for all the queues above it too."""
    totals: dict[str, Counter[str]] = {}
    for name, sizes in by_queue.items():
        seen, above = set(), name
        while above in queues and above not in seen:
            seen.add(above)
            totals.setdefault(above, Counter()).update(sizes)
            above = queues[above].parent
    return totals


def _in_use(
    queues: Mapping[str, _Queue], reserved: Sequence[Reservation], nodes: NodeColumns
) -> dict[str, Counter[str]]:
    parents = {each.parent for each in queues.values()}
    own = {name: Counter(() if name in parents else q.allocated) for name, q in queues.items()}
    for pod, labels in gone_pods(nodes):
        if (name := labels.text(_LABEL)) in own:
            own[name] -= Counter(pod.resources)
    for each in reserved:
        for name, sizes in _by_queue(each.demand, each.count).items():
            own.setdefault(name, Counter()).update(sizes)
    return _with_those_above(own, queues)


def _limits(
    queue: _Queue, queues: Mapping[str, _Queue], nodes: NodeColumns
) -> Iterator[tuple[str, int]]:
    """Its capability, and what the guarantees of the queues beside it leave."""
    yield from queue.capability.items()
    if queue.name == _ROOT:
        return
    promised: Counter[str] = Counter()
    for each in queues.values():
        if each.parent == queue.parent and each.name not in (queue.name, _ROOT):
            promised.update(each.guarantee)
    above = queues[queue.parent].capability if queue.parent in queues else {}
    for resource, size in promised.items():
        yield resource, above.get(resource, int(nodes.allocatable(resource).sum())) - size
