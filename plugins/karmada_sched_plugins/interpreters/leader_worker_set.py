"""LeaderWorkerSets.

There are ``replicas`` leaders, each with ``size`` - 1 workers. Both templates and exclusive
topology are followed.
"""

from karmada_sched import (
    Binding,
    Component,
    Fields,
    LabelSelector,
    Manifest,
    ReplicaRequest,
    Rollout,
    Workload,
    counted,
    hookimpl,
)
from karmada_sched_plugins.interpreters.kubernetes import ONE_BY_ONE
from karmada_sched_plugins.interpreters.pods import (
    NETWORK_TOPOLOGY,
    PodDraft,
    asks_for_network_topology,
)

_KIND = ("leaderworkerset.x-k8s.io", "LeaderWorkerSet")
_PREFIX = "leaderworkerset.sigs.k8s.io/"
# Labels that the controller puts on pods.
SET_NAME = _PREFIX + "name"
WORKER_INDEX = _PREFIX + "worker-index"
GROUP_KEY = _PREFIX + "group-key"
SUBGROUP_KEY = _PREFIX + "subgroup-key"
# Annotations that it puts on them.
SIZE = _PREFIX + "size"
SUBGROUP_SIZE = _PREFIX + "subgroup-size"
EXCLUSIVE = _PREFIX + "exclusive-topology"
SUBGROUP_EXCLUSIVE = _PREFIX + "subgroup-exclusive-topology"
# Ours, on the templates that estimates are made for.
HAS_LEADER_TEMPLATE = "karmada-sched/has-leader-template"


class LeaderWorkerSet:
    """Reads LeaderWorkerSets: all the leaders are one component, and all the workers another."""

    @hookimpl
    def interpret_workload(self, manifest: Manifest) -> Workload | None:
        if (manifest.group, manifest.kind) != _KIND:
            return None
        groups = manifest.child("spec").count("replicas", 1)
        group = manifest.at("spec.leaderWorkerTemplate")
        size = group.integer("size", 1, low=1, high=2**31 - 1)
        annotations = _annotations(manifest, group, size)
        # Each group's keys are hashes. Any value will do to be repelled by other groups' pods.
        name = manifest.child("metadata").text("name")
        labels = {SET_NAME: name, GROUP_KEY: name}
        leader_labels = labels | {WORKER_INDEX: "0"}
        if SUBGROUP_SIZE in annotations:
            labels[SUBGROUP_KEY] = name
            if not _excludes_leader(group):
                leader_labels[SUBGROUP_KEY] = name
        if not group.at("workerTemplate.spec").children("containers"):
            problem = "is missing, so the pods count as requesting nothing"
            group.warn("workerTemplate.spec.containers", problem)
        claims = _as_copied(group)

        def request(key: str, labels: dict[str, str]) -> ReplicaRequest:
            pod = PodDraft(group, key)
            pod.label(labels)
            pod.annotate(annotations)
            if WORKER_INDEX in labels:  # the leaders are a StatefulSet of the set's name
                pod.mount_numbered_claims(claims, name)
            else:
                for template in claims.children("volumeClaimTemplates"):
                    pod.mount_own_claim(template)
            # The controller hands the set's Volcano annotations to each group's PodGroup.
            if asks_for_network_topology(manifest.at("metadata.annotations")):
                pod.constrain(NETWORK_TOPOLOGY)
            return pod.request()

        leader_key = "leaderTemplate" if group.child("leaderTemplate") else "workerTemplate"
        leaders, workers = request(leader_key, leader_labels), request("workerTemplate", labels)
        return Workload(
            components=[
                Component("leader", groups, leaders),
                Component("worker", groups * (size - 1), workers),
            ],
            pod_selector=LabelSelector.of({SET_NAME: name}),
            rollout=Rollout.read(
                manifest.at("spec.rolloutStrategy.rollingUpdateConfiguration"), ONE_BY_ONE
            ),
            is_scalable=True,
        )

    @hookimpl
    def count_running_pods(self, binding: Binding, status: Fields, placed: int) -> int | None:
        if (binding.resource.group, binding.resource.kind) != _KIND:
            return None
        ready = status.count("readyReplicas", 0)
        groups = sum(c.replicas for c in binding.workload.components if c.name == "leader")
        # Without components, a replica may be a group or a pod. A group is at least one of either.
        return min(ready * placed // groups if groups else ready, placed)


def _as_copied(group: Fields) -> Fields:
    """The controller gives its StatefulSets only these parts of each claim template."""
    kept = ("accessModes", "resources", "storageClassName", "volumeMode")
    templates = []
    for each in group.children("volumeClaimTemplates"):
        each.at("spec.resources").quantities("requests")  # to report a mistake where it is written
        spec = {key: value for key, value in each.child("spec").raw.items() if key in kept}
        templates.append({"metadata": {"name": each.child("metadata").text("name")}, "spec": spec})
    return Fields({"volumeClaimTemplates": templates})


def _excludes_leader(group: Fields) -> bool:
    types = ("LeaderWorker", "LeaderExcluded")
    return group.child("subGroupPolicy").choice("subGroupPolicyType", types, types[0]) == types[1]


def _annotations(manifest: Manifest, group: Fields, size: int) -> dict[str, str]:
    given, policy = manifest.at("metadata.annotations"), group.child("subGroupPolicy")
    annotations = {SIZE: str(size)}
    if group.child("leaderTemplate"):
        annotations[HAS_LEADER_TEMPLATE] = "true"
    annotations |= {key: given.text(key) for key in (EXCLUSIVE, SUBGROUP_EXCLUSIVE)}
    if subgroup := policy.integer("subGroupSize", None, low=1, high=size):
        if (size - 1) % subgroup and (size % subgroup or _excludes_leader(group)):
            pods = counted(size - 1, "worker")
            pods += "" if _excludes_leader(group) else f" or {size} pods"
            raise policy.error("subGroupSize", f"must divide a group's {pods}")
        annotations[SUBGROUP_SIZE] = str(subgroup)
    elif annotations[SUBGROUP_EXCLUSIVE]:
        raise policy.error("subGroupSize", f"is required with {SUBGROUP_EXCLUSIVE}")
    return {key: value for key, value in annotations.items() if value}
