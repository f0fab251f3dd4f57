"""The rights that each server needs. A test holds contrib/deploy to exactly these."""

from collections.abc import Iterable, Mapping
from types import MappingProxyType

import attrs

from karmada_sched.errors import first_few
from karmada_sched.kube.identity import Right
from karmada_sched.live.status.address import ReportAddress

NAMESPACE = "karmada-system"
PROXY = Right("cluster.karmada.io", "clusters/proxy", "get")
_FOLLOW = "list watch"
_MEMORY = "karmada-sched-memory"


def _rights(verbs: str, resources: str, namespace: str = "", name: str = "") -> frozenset[Right]:
    """Resources are written as for kubectl: ``deployments.apps``, or ``pods/status``."""
    return frozenset(
        Right(group, plural + slash + subresource, verb, namespace, name)
        for whole, slash, subresource in (each.partition("/") for each in resources.split())
        for plural, _, group in [whole.partition(".")]
        for verb in verbs.split()
    )


def _lease(name: str) -> frozenset[Right]:
    leases = "leases.coordination.k8s.io"
    return _rights("create", leases, NAMESPACE) | _rights("get update", leases, NAMESPACE, name)


_CLUSTERS = _rights(_FOLLOW, "clusters.cluster.karmada.io")
_EVENTS = _rights("create", "events")
_QUOTAS = "federatedresourcequotas.policy.karmada.io"
_BINDINGS = "resourcebindings.work.karmada.io"
_ENGINE = (
    _CLUSTERS
    | {PROXY}
    | _EVENTS
    | _rights(_FOLLOW, _QUOTAS)
    | _rights("get list watch patch", f"{_BINDINGS} cluster{_BINDINGS}")
    | _rights("patch", f"{_BINDINGS}/status cluster{_BINDINGS}/status")
    | _rights(_FOLLOW, "services", NAMESPACE)
)
_WORKLOADS = _rights(
    "get",
    """pods deployments.apps replicasets.apps statefulsets.apps jobs.batch jobs.batch.volcano.sh
    clonesets.apps.kruise.io statefulsets.apps.kruise.io rollouts.argoproj.io
    flinkdeployments.flink.apache.org jobsets.jobset.x-k8s.io jaxjobs.kubeflow.org
    mpijobs.kubeflow.org notebooks.kubeflow.org paddlejobs.kubeflow.org pytorchjobs.kubeflow.org
    tfjobs.kubeflow.org xgboostjobs.kubeflow.org leaderworkersets.leaderworkerset.x-k8s.io
    rayclusters.ray.io rayjobs.ray.io rayservices.ray.io services.serving.knative.dev
    inferenceservices.serving.kserve.io sparkapplications.spark.apache.org
    sparkclusters.spark.apache.org sparkapplications.sparkoperator.k8s.io
    llminferenceservices.serving.kserve.io
    trainjobs.trainer.kubeflow.org""",
)
_NAMED_BY_WORKLOADS = _rights(
    _FOLLOW,
    """podtemplates deployments.apps replicasets.apps resourceclaims.resource.k8s.io
    persistentvolumeclaims persistentvolumes
    resourceclaimtemplates.resource.k8s.io clusterservingruntimes.serving.kserve.io
    clusterstoragecontainers.serving.kserve.io servingruntimes.serving.kserve.io
    llminferenceserviceconfigs.serving.kserve.io
    overridepolicies.policy.karmada.io clusteroverridepolicies.policy.karmada.io
    computedomains.resource.nvidia.com
    clustertrainingruntimes.trainer.kubeflow.org trainingruntimes.trainer.kubeflow.org""",
)
_SHARING = (
    _rights(
        _FOLLOW,
        """poddisruptionbudgets.policy priorityclasses.scheduling.k8s.io
        propagationpolicies.policy.karmada.io clusterpropagationpolicies.policy.karmada.io""",
    )
    | _rights("create", "configmaps", NAMESPACE)
    | _rights("get update", "configmaps", NAMESPACE, _MEMORY)
)
_CHARGING = (
    _rights("get list patch", _QUOTAS)
    | _rights("patch", f"{_QUOTAS}/status")
    | _rights(_FOLLOW, _BINDINGS)
)

ON_THE_CONTROL_PLANE: Mapping[str, frozenset[Right]] = MappingProxyType(
    {
        "scheduler": _ENGINE
        | _lease("karmada-scheduler")
        | _WORKLOADS
        | _NAMED_BY_WORKLOADS
        | _SHARING
        | _rights("get update", "configmaps", NAMESPACE, "karmada-scheduler-status"),
        "descheduler": _ENGINE | _lease("karmada-descheduler"),
        "estimator": _CLUSTERS | {PROXY},
        "webhook": _CHARGING | _CLUSTERS,
        "quota-controller": (
            _CHARGING
            | _rights("watch", _QUOTAS)
            | _EVENTS
            | _lease("karmada-sched-quota-controller")
        ),
    }
)
"""By server. The estimator has an account there only if it serves several members."""
IN_MEMBERS = _rights(
    _FOLLOW,
    """nodes pods events resourcequotas limitranges deployments.apps replicasets.apps
    poddisruptionbudgets.policy persistentvolumeclaims persistentvolumes csidrivers.storage.k8s.io
    csinodes.storage.k8s.io csistoragecapacities.storage.k8s.io storageclasses.storage.k8s.io
    volumeattachments.storage.k8s.io
    runtimeclasses.node.k8s.io priorityclasses.scheduling.k8s.io deviceclasses.resource.k8s.io
    devicetaintrules.resource.k8s.io resourceclaims.resource.k8s.io
    computedomains.resource.nvidia.com
    resourceclaimtemplates.resource.k8s.io resourceslices.resource.k8s.io
    namespaces schedulers.config.openshift.io queues.scheduling.volcano.sh cohorts.kueue.x-k8s.io
    clusterqueues.kueue.x-k8s.io localqueues.kueue.x-k8s.io resourceflavors.kueue.x-k8s.io
    nodeclaims.karpenter.sh nodepools.karpenter.sh
    topologies.kueue.x-k8s.io""",
) | _rights(_FOLLOW, "configmaps", name="cluster-autoscaler-status")
"""For each server that has `PROXY`."""


def under_lease(right: Right, address: ReportAddress) -> Right:
    """What one of `ON_THE_CONTROL_PLANE` becomes where the scheduler has that Lease."""
    if right.resource not in ("leases", "configmaps"):
        return right
    usual = ReportAddress()
    suffix = address.lease.removeprefix(usual.lease) * address.lease.startswith(usual.lease)
    names = {usual.lease: address.lease, usual.name: address.name, _MEMORY: _MEMORY + suffix}
    return attrs.evolve(right, namespace=address.namespace, name=names.get(right.name, right.name))


def describe_rights(rights: Iterable[Right]) -> str:
    """For example ``list or watch pods, get deployments.apps and 2 more``."""
    verbs: dict[str, list[str]] = {}
    for right in sorted(rights):
        plural, slash, subresource = right.resource.partition("/")
        resource = f"{plural}.{right.group}".rstrip(".") + slash + subresource
        verbs.setdefault(f"{resource} {right.name}".rstrip(), []).append(right.verb)
    return first_few([f"{' or '.join(each)} {what}" for what, each in verbs.items()], 5)
