"""Kueue's queues and flavors.

A member has no Kueue if it lists no ClusterQueue. There is no room if a queue is missing or
stopped, or if the ClusterQueue does not select the namespace or cover a requested resource. Each
flavor offers its unused nominal quota, and what its cohorts leave unused within the borrowing and
lending limits. A pod set gets the first flavor that suits it, with that flavor's node labels and
tolerations, and borrows last under ``whenCanBorrow: TryNextFlavor``.

Kueue sizes a job from its template, so Istio's proxy takes room on the nodes and none of the quota.
Among several flavors that suit a pod, rules that place pods one at a time are followed on all their
nodes together.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, partial

from karmada_sched import (
    Deadline,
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
from karmada_sched_plugins.admission.istio import before_injection
from karmada_sched_plugins.counts import NO_LIMIT
from karmada_sched_plugins.queues.kueue_admission import Admission, Chosen, PodSet
from karmada_sched_plugins.queues.kueue_flavors import (
    Choice,
    Flavor,
    choices_for,
    on_any_flavor,
    on_flavors,
)
from karmada_sched_plugins.queues.kueue_quotas import Holder, Ledger, is_stopped
from karmada_sched_plugins.queues.marks import (
    constrained,
    gone_pods,
    label_of,
    labelled,
    with_requests,
)

_RoomFor = Callable[[ReplicaRequest], int]
_CONSTRAINT = "Kueue's queue"
_QUEUE = "kueue.x-k8s.io/queue-name"
_ADMITTED_BY = "kueue.x-k8s.io/local-queue-name"
_FROM_TEMPLATE = "karmada-sched/sized-from-template"  # ours, on the templates that are counted
# Kueue admits these before they have pods. Other kinds it admits by their pods, once injected.
_GROUPS_SIZED_FROM_TEMPLATES = (
    "jobset.x-k8s.io",
    "kubeflow.org",
    "trainer.kubeflow.org",
    "ray.io",
    "sparkoperator.k8s.io",
    "workload.codeflare.dev",
)
_JOB, _STATEFUL_SET = ("batch/v1", "Job"), ("apps/v1", "StatefulSet")
_NAME = "kubernetes.io/metadata.name"
_VERSION = "kueue.x-k8s.io/v1beta2"
_cluster_wide = partial(ObjectKind, namespaced=False, in_members=True)
_LOCAL_QUEUES = ObjectKind(_VERSION, "LocalQueue", ("spec",), in_members=True)
_CLUSTER_QUEUES = _cluster_wide(
    _VERSION,
    "ClusterQueue",
    (
        *("spec", "status.flavorsReservation", "status.pendingWorkloads"),
        *("status.conditions.type", "status.conditions.status"),
    ),
)
_COHORTS = _cluster_wide(_VERSION, "Cohort", ("spec",))
_FLAVORS = _cluster_wide(_VERSION, "ResourceFlavor", ("spec",))
_NAMESPACES = _cluster_wide("v1", "Namespace", ("metadata.labels",))


class KueueQueues:
    """Counts what a workload's Kueue queue would admit, on the nodes of its flavors."""

    accepts_many_members = True
    joins_all_chains = True

    @hookimpl
    def declare_fields(self) -> FieldNeeds:
        labels = (f"metadata.labels[{key}]" for key in (_QUEUE, _FROM_TEMPLATE))
        of_pods = (f"metadata.labels[{key}]" for key in (_QUEUE, _ADMITTED_BY))
        return FieldNeeds(
            pod=(*of_pods, "metadata.deletionTimestamp"),
            template=(
                *labels,
                "metadata.ownerReferences",
                "spec.restartPolicy",
                "spec.tolerations",
            ),
        )

    @hookimpl
    def declare_kinds(self, templates: bool) -> list[ObjectKind] | None:
        kinds = [_LOCAL_QUEUES, _CLUSTER_QUEUES, _COHORTS, _FLAVORS, _NAMESPACES]
        return kinds if templates else None

    @hookimpl
    def amend_workload(self, manifest: Manifest, workload: Workload) -> Workload | None:
        if not (queue := manifest.labels.get(_QUEUE)):
            return None
        labels = {_QUEUE: queue}
        if manifest.group in _GROUPS_SIZED_FROM_TEMPLATES:
            labels[_FROM_TEMPLATE] = "true"
        return with_requests(
            workload, lambda each: constrained(labelled(each, labels), _CONSTRAINT)
        )

    @hookimpl
    def admit_pod(
        self, request: ReplicaRequest, namespace: str, objects: Objects
    ) -> ReplicaRequest | None:
        # A queue that refuses is a cap and no Rejection, since it leaves running pods alone.
        local = _local_queue(request, namespace, objects)
        if local is None:
            return None
        if queue := _cluster_queue(local, objects):
            request = on_any_flavor(request, _choices(request, queue, objects))
        return constrained(request, _CONSTRAINT)

    @hookimpl
    def claim_constraints(self, demand: Demand, objects: Objects, warn: Warn) -> list[str]:
        if _CONSTRAINT not in demand.components[0].request.constraints:
            return []
        if unseen := ", ".join(each.kind for each in _unseen(demand, objects)):
            warn(f"a member does not show its {unseen} objects, so Kueue may admit less")
            return []
        local = _local_queue(demand.components[0].request, demand.namespace, objects)
        if local and (queue := _cluster_queue(local, objects)) and queue.has_a_line:
            warn(f"workloads wait in ClusterQueue {queue.name}, which lets no later one pass them")
            return []
        return [_CONSTRAINT]

    @hookimpl
    def cap_member(
        self,
        demand: Demand,
        reserved: Sequence[Reservation],
        nodes: NodeColumns,
        objects: Objects,
        deadline: Deadline,
        room_for: _RoomFor,
    ) -> MemberCap | None:
        first = demand.components[0].request
        if _CONSTRAINT not in first.constraints or first.template is None:
            return None
        local = _local_queue(first, demand.namespace, objects)
        if local is None and (_has_no_kueue(objects) or not objects.knows(_LOCAL_QUEUES)):
            return None
        if local is None or is_stopped(local):
            name = local.name if local else label_of(first, _QUEUE)
            return MemberCap(0, f"LocalQueue {demand.namespace}/{name}, missing or stopped,")
        queue = _cluster_queue(local, objects)
        if queue is None and not objects.knows(_CLUSTER_QUEUES):
            return None
        if queue is None or not queue.is_active:
            name = local.child("spec").text("clusterQueue")
            return MemberCap(0, f"ClusterQueue {name}, missing or inactive,")
        if refusal := _refusal(queue, demand, objects):
            return MemberCap(0, f"ClusterQueue {queue.name}, which {refusal},")
        if _COHORTS in _unseen(demand, objects):  # they may have any quota to lend
            return None
        queues = objects.each(_CLUSTER_QUEUES, Holder.read)
        ledger = Ledger(queues, objects.each(_COHORTS, Holder.read))
        _refund(ledger, nodes, objects)
        for each in reserved:
            _charge(ledger, each, objects, deadline)
        admission = Admission(ledger, queue, deadline)
        pod_sets = _pod_sets(demand, queue, objects, room_for)
        is_one = _is_one_pod_set(demand)
        count = admission.largest(pod_sets[0]) if is_one else admission.admit(pod_sets)
        if full := ", ".join(each.name for each in admission.full_flavors):
            return MemberCap(count, f"the room on the nodes of Kueue's flavor {full}")
        return MemberCap(count, f"the quota of ClusterQueue {queue.name}")


def _local_queue(request: ReplicaRequest, namespace: str, objects: Objects) -> Manifest | None:
    """The one that is named ``default`` takes the workloads that name none."""
    if request.template is None:
        return None
    return objects.get(_LOCAL_QUEUES, label_of(request, _QUEUE) or "default", namespace)


def _cluster_queue(local: Manifest, objects: Objects) -> Holder | None:
    name = local.child("spec").text("clusterQueue")
    queues = objects.each(_CLUSTER_QUEUES, Holder.read)
    return next((each for each in queues if each.name == name), None)


def _has_no_kueue(objects: Objects) -> bool:
    """Only an API server can show that: it lacks the kind, or lists none."""
    return objects.knows(_CLUSTER_QUEUES) and not objects.each(_CLUSTER_QUEUES, Holder.read)


def _unseen(demand: Demand, objects: Objects) -> list[ObjectKind]:
    """The kinds that bear on the demand's admission, and that the member does not show."""
    local = _local_queue(demand.components[0].request, demand.namespace, objects)
    if local is None:
        return [] if _has_no_kueue(objects) or objects.knows(_LOCAL_QUEUES) else [_LOCAL_QUEUES]
    if (queue := _cluster_queue(local, objects)) is None:
        return [] if is_stopped(local) or objects.knows(_CLUSTER_QUEUES) else [_CLUSTER_QUEUES]
    unseen = [] if objects.knows(_FLAVORS) else [_FLAVORS]
    if _selects(queue, demand.namespace, objects) is None:
        unseen.append(_NAMESPACES)
    # Most cohorts have no object, so a dump of the queues that has none lacks nothing.
    if queue.cohort and not objects.knows(_COHORTS, _CLUSTER_QUEUES):
        unseen.append(_COHORTS)
    return unseen


def _selects(queue: Holder, namespace: str, objects: Objects) -> bool | None:
    """Whether it takes the namespace's workloads; ``None`` if that depends on unseen labels."""
    if queue.namespaces is None:
        return False
    found = objects.get(_NAMESPACES, namespace)
    needs_labels = any(each.key != _NAME for each in queue.namespaces.requirements)
    if needs_labels and found is None and not objects.knows(_NAMESPACES):
        return None
    return queue.namespaces.matches({_NAME: namespace, **(found.labels if found else {})})


def _flavors_by_name(objects: Objects) -> dict[str, Flavor]:
    return {each.name: each for each in objects.each(_FLAVORS, Flavor.read)}


def _choices(request: ReplicaRequest, queue: Holder, objects: Objects) -> list[Choice]:
    return choices_for(_as_charged(request), queue, objects.derived(_FLAVORS, _flavors_by_name))


def _as_charged(request: ReplicaRequest) -> ReplicaRequest:
    from_template = _owner(request) == _JOB or label_of(request, _FROM_TEMPLATE)
    return before_injection(request) if from_template else request


def _refusal(queue: Holder, demand: Demand, objects: Objects) -> str:
    """Why no quota would do; empty if some would."""
    if _selects(queue, demand.namespace, objects) is False:
        return f"does not select the namespace {demand.namespace}"
    listed = {name for group in queue.groups for name in group.flavors}
    missing = sorted(listed - objects.derived(_FLAVORS, _flavors_by_name).keys())
    if missing and objects.knows(_FLAVORS):
        return f"lacks its ResourceFlavor {missing[0]}"
    covered = {name for group in queue.groups for name in group.resources}
    pods = (Demand.of_replicas(_as_charged(each.request)) for each in demand.components)
    charged = {name for each in pods for name in each.resources}
    if uncovered := sorted(charged - covered - {"pods"}):
        return f"has no quota for {uncovered[0]}"
    for component in demand.components:
        if not all(each.flavors for each in _choices(component.request, queue, objects)):
            return "has no flavor that suits the pod's selectors and tolerations"
    return ""


def _is_one_pod_set(demand: Demand) -> bool:
    """Whether its replicas are admitted all together, as a Job's are, and not one by one."""
    request = demand.components[0].request
    if demand.unit != "replicas" or request.template is None:
        return False
    ends = request.template.child("spec").text("restartPolicy", "Always") != "Always"
    return ends or _owner(request) in (_JOB, _STATEFUL_SET)


def _owner(request: ReplicaRequest) -> tuple[str, str] | None:
    template = request.template
    owners = template.child("metadata").children("ownerReferences") if template else ()
    return next(((each.text("apiVersion"), each.text("kind")) for each in owners), None)


def _anywhere(_: Chosen) -> int:
    return NO_LIMIT**2


def _pod_sets(
    demand: Demand, queue: Holder, objects: Objects, room_for: _RoomFor | None = None
) -> list[PodSet]:
    """Without `room_for`, only quotas limit them."""
    pod_sets = []
    for each in demand.components:
        choices = _choices(each.request, queue, objects)
        pod_set = PodSet(each.replicas, choices, _anywhere)
        # A pod with no choice is counted on its flavor's nodes already.
        if room_for and any(len(choice.flavors) > 1 for choice in choices):
            room = partial(_room_on, room_for, each.request, choices)
            pod_set = pod_set._replace(room_on=cache(room))
        pod_sets.append(pod_set)
    return pod_sets


def _room_on(
    room_for: _RoomFor, request: ReplicaRequest, choices: Sequence[Choice], chosen: Chosen
) -> int:
    return room_for(on_flavors(request, chosen, choices))


def _refund(ledger: Ledger, nodes: NodeColumns, objects: Objects) -> None:
    """Give back what pods that go have taken, where only one flavor can have had their node."""
    flavors = objects.derived(_FLAVORS, _flavors_by_name)
    for pod, labels in gone_pods(nodes):
        name = labels.text(_ADMITTED_BY) or labels.text(_QUEUE)
        local = objects.get(_LOCAL_QUEUES, name, pod.namespace)
        if not local or not (queue := _cluster_queue(local, objects)):
            continue
        for node in (nodes[row] for row in nodes.named([pod.node_name]).nonzero()[0].tolist()):
            for group in queue.groups:
                listed = (flavors.get(each) or Flavor(each) for each in group.flavors)
                possible = [each for each in listed if each.labels.items() <= node.labels.items()]
                if len(possible) == 1:
                    taken = {key: pod.resources.get(key, 0) for key in group.resources}
                    ledger.refund(queue, Choice(taken, possible).usage(possible[0], 1))


def _charge(ledger: Ledger, reserved: Reservation, objects: Objects, deadline: Deadline) -> None:
    demand, count = reserved.demand, reserved.count
    if not count or not demand.components:
        return
    local = _local_queue(demand.components[0].request, demand.namespace, objects)
    if local and (queue := _cluster_queue(local, objects)):
        pod_sets = _pod_sets(demand, queue, objects)
        if _is_one_pod_set(demand):
            pod_sets, count = [pod_sets[0]._replace(size=count)], 1
        Admission(ledger, queue, deadline).reserve(pod_sets, count)
