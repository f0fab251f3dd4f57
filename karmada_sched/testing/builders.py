"""Builders of manifests. Each gives a plain dict, to change further as a test needs.

Sizes are given as ``cpu=``, ``memory=`` and, for anything else, ``resources=``. Taints are
written as for kubectl: ``key=value:NoSchedule``. Other keyword arguments go into the spec,
except that a pod's ``limits=`` and ``ports=`` go into its container.

Times are seconds, and matter only to ``simulate``: ``arrives_at=`` and ``runs_for=`` for a
workload, and ``down_at=`` and ``down_for=`` for a Cluster.
"""

import uuid
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

from karmada_sched.framework.config import API_VERSION, KIND
from karmada_sched.model.workload import without_empty

Object = dict[str, Any]
Amount = str | int | float
Amounts = Mapping[str, Amount]
Labels = Mapping[str, str]

_DEPLOYMENT = ("apps/v1", "Deployment")
_VOLCANO_JOB = ("batch.volcano.sh/v1alpha1", "Job")


def _object(api_version: str, kind: str, name: str, namespace: str = "", **metadata: Any) -> Object:
    metadata = without_empty(name=name, namespace=namespace, **metadata)
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata}


def _sizes(cpu: Amount | None, memory: Amount | None, resources: Amounts | None) -> dict[str, str]:
    given = {"cpu": cpu, "memory": memory, **(resources or {})}
    return {name: str(value) for name, value in given.items() if value is not None}


def _times(**times: float | None) -> dict[str, str]:
    return {
        f"karmada-sched/{name.replace('_', '-')}": f"{seconds:f}s"
        for name, seconds in times.items()
        if seconds is not None
    }


def _taints(taints: Iterable[str]) -> list[Object]:
    built = []
    for taint in taints:
        pair, _, effect = taint.partition(":")
        key, _, value = pair.partition("=")
        built.append(without_empty(key=key, value=value, effect=effect or "NoSchedule"))
    return built


def _pod_spec(requests: Mapping[str, str], given: Object) -> Object:
    spec = dict(given)
    # The API server wants extended resources limited to what is requested.
    limits = {name: value for name, value in requests.items() if "/" in name}
    limits |= _sizes(None, None, spec.pop("limits", None))
    resources = without_empty(requests=dict(requests), limits=limits)
    container = {"name": "main", "image": "app", "resources": resources}
    return {"containers": [container | without_empty(ports=spec.pop("ports", None))], **spec}


def node(
    name: str,
    *,
    cpu: Amount = 8,
    memory: Amount = "32Gi",
    pods: int = 110,
    resources: Amounts | None = None,
    labels: Labels | None = None,
    taints: Iterable[str] = (),
    **spec: Any,
) -> Object:
    """A Node with that much allocatable."""
    size = _sizes(cpu, memory, {"pods": pods, **(resources or {})})
    return _object(
        "v1", "Node", name, labels={"kubernetes.io/hostname": name, **(labels or {})}
    ) | {
        "spec": without_empty(taints=_taints(taints)) | spec,
        "status": {"allocatable": size, "capacity": dict(size)},
    }


def pod(
    node_name: str,
    *,
    cpu: Amount | None = None,
    memory: Amount | None = None,
    resources: Amounts | None = None,
    name: str = "",
    namespace: str = "default",
    labels: Labels | None = None,
    annotations: Labels | None = None,
    **spec: Any,
) -> Object:
    """A running Pod on that node. Without a name it gets a unique one."""
    name = name or f"pod-{uuid.uuid4().hex[:12]}"
    return _object("v1", "Pod", name, namespace, labels=labels, annotations=annotations) | {
        "spec": _pod_spec(_sizes(cpu, memory, resources), without_empty(nodeName=node_name) | spec),
        "status": {"phase": "Running"},
    }


def resource_quota(
    hard: Amounts,
    used: Amounts | None = None,
    *,
    name: str = "compute",
    namespace: str = "default",
    **spec: Any,
) -> Object:
    """A member's ResourceQuota. What `used` leaves out is 0."""
    limits = _sizes(None, None, hard)
    return _object("v1", "ResourceQuota", name, namespace) | {
        "spec": {"hard": limits, **spec},
        "status": {
            "hard": dict(limits),
            "used": dict.fromkeys(limits, "0") | _sizes(None, None, used),
        },
    }


def cluster(
    name: str,
    *,
    cpu: Amount = 100,
    memory: Amount = "400Gi",
    pods: int = 1000,
    resources: Amounts | None = None,
    labels: Labels | None = None,
    annotations: Labels | None = None,
    taints: Iterable[str] = (),
    apis: Iterable[tuple[str, str]] = (_DEPLOYMENT, _VOLCANO_JOB),
    down_at: float | None = None,
    down_for: float | None = None,
    **spec: Any,
) -> Object:
    """A Ready Cluster with that much to spare, serving the (apiVersion, kind) pairs `apis`."""
    enablements = [
        {"groupVersion": version, "resources": [{"name": f"{kind.lower()}s", "kind": kind}]}
        for version, kind in apis
    ]
    annotations = {**(annotations or {}), **_times(down_at=down_at, down_for=down_for)}
    return _object(
        "cluster.karmada.io/v1alpha1", "Cluster", name, labels=labels, annotations=annotations
    ) | {
        "spec": without_empty(syncMode="Push", taints=_taints(taints)) | spec,
        "status": {
            "conditions": [{"type": "Ready", "status": "True"}],
            "apiEnablements": enablements,
            "resourceSummary": {
                "allocatable": _sizes(cpu, memory, {"pods": pods, **(resources or {})})
            },
        },
    }


def deployment(
    name: str = "app",
    *,
    replicas: int = 1,
    cpu: Amount | None = 1,
    memory: Amount | None = None,
    resources: Amounts | None = None,
    namespace: str = "default",
    labels: Labels | None = None,
    arrives_at: float | None = None,
    runs_for: float | None = None,
    **pod_spec: Any,
) -> Object:
    """A Deployment. It and its pods have `labels`, and ``app=<name>``."""
    labels = {"app": name, **(labels or {})}
    template = {
        "metadata": {"labels": labels},
        "spec": _pod_spec(_sizes(cpu, memory, resources), pod_spec),
    }
    times = _times(arrives_at=arrives_at, runs_for=runs_for)
    return _object(*_DEPLOYMENT, name, namespace, labels=dict(labels), annotations=times) | {
        "spec": {
            "replicas": replicas,
            "selector": {"matchLabels": {"app": name}},
            "template": template,
        }
    }


def volcano_job(
    tasks: Mapping[str, tuple[int, Amounts]],
    *,
    name: str = "job",
    namespace: str = "default",
    labels: Labels | None = None,
    arrives_at: float | None = None,
    runs_for: float | None = None,
    **pod_spec: Any,
) -> Object:
    """A workload with components: for each task name, its replicas and each pod's requests."""
    built = [
        {
            "name": task,
            "replicas": replicas,
            "template": {
                "metadata": {"labels": {"app": name, "task": task}},
                "spec": _pod_spec(_sizes(None, None, requests), pod_spec),
            },
        }
        for task, (replicas, requests) in tasks.items()
    ]
    times = _times(arrives_at=arrives_at, runs_for=runs_for)
    job = _object(*_VOLCANO_JOB, name, namespace, labels=labels, annotations=times)
    return job | {"spec": {"tasks": built}}


def placement(
    strategy: Literal["duplicated", "dynamic", "aggregated"] | Mapping[str, int] = "dynamic",
    *,
    spread: Mapping[str, tuple[int, int | None]] | None = None,
    **fields: Any,
) -> Object:
    """A placement. A mapping as `strategy` gives static weights by cluster name.

    `spread` has the least and the most groups for each field or label to spread by.
    """
    scheduling: Object = {
        "replicaSchedulingType": "Divided",
        "replicaDivisionPreference": "Weighted",
    }
    if isinstance(strategy, Mapping):
        rules = [
            {"targetCluster": {"clusterNames": [name]}, "weight": weight}
            for name, weight in strategy.items()
        ]
        scheduling["weightPreference"] = {"staticWeightList": rules}
    else:
        named: dict[str, Object] = {
            "duplicated": {"replicaSchedulingType": "Duplicated"},
            "dynamic": scheduling | {"weightPreference": {"dynamicWeight": "AvailableReplicas"}},
            "aggregated": scheduling | {"replicaDivisionPreference": "Aggregated"},
        }
        scheduling = named[strategy]
    constraints = [
        {
            "spreadByField"
            if by in ("cluster", "region", "zone", "provider")
            else "spreadByLabel": by
        }
        | without_empty(minGroups=least, maxGroups=most)
        for by, (least, most) in (spread or {}).items()
    ]
    return without_empty(replicaScheduling=scheduling, spreadConstraints=constraints) | fields


def priority_class(name: str, value: int) -> Object:
    """A PriorityClass, for a `policy` to name."""
    return _object("scheduling.k8s.io/v1", "PriorityClass", name) | {"value": value}


def policy(
    rules: Object | None = None,
    *,
    name: str = "policy",
    namespace: str = "default",
    selects: Sequence[tuple[str, str]] = (_DEPLOYMENT, _VOLCANO_JOB),
    priority_class: str = "",
    **spec: Any,
) -> Object:
    """A PropagationPolicy with the placement `rules`; with no namespace, a cluster-wide one.

    The workloads that it selects get the priority of the PriorityClass named `priority_class`.
    """
    if priority_class:
        source = {"priorityClassSource": "KubePriorityClass", "priorityClassName": priority_class}
        spec.setdefault("schedulePriority", source)
    kind = "PropagationPolicy" if namespace else "ClusterPropagationPolicy"
    selectors = [{"apiVersion": version, "kind": selected} for version, selected in selects]
    return _object("policy.karmada.io/v1alpha1", kind, name, namespace) | {
        "spec": {
            "resourceSelectors": selectors,
            "placement": placement() if rules is None else rules,
            **spec,
        }
    }


def binding(
    name: str = "app",
    rules: Object | None = None,
    *,
    replicas: int = 1,
    cpu: Amount | None = 1,
    memory: Amount | None = None,
    resources: Amounts | None = None,
    components: Mapping[str, tuple[int, Amounts]] | None = None,
    held: Mapping[str, int | Mapping[str, int]] | None = None,
    namespace: str = "default",
    priority: int | None = None,
    arrives_at: float | None = None,
    runs_for: float | None = None,
    **spec: Any,
) -> Object:
    """A ResourceBinding with the placement `rules`; with no namespace, a cluster-wide one.

    `held` has, for each current cluster, its replicas or its components' replicas.
    """
    api_version, kind = _VOLCANO_JOB if components else _DEPLOYMENT
    sizes: Object = {
        "replicas": replicas,
        "replicaRequirements": {"resourceRequest": _sizes(cpu, memory, resources)},
    }
    if components:
        sizes = {
            "components": [
                {
                    "name": each,
                    "replicas": count,
                    "replicaRequirements": {"resourceRequest": _sizes(None, None, requests)},
                }
                for each, (count, requests) in components.items()
            ]
        }
    clusters = [
        {
            "name": target,
            "components": [{"name": each, "replicas": count} for each, count in share.items()],
        }
        if isinstance(share, Mapping)
        else without_empty(name=target, replicas=share)
        for target, share in (held or {}).items()
    ]
    labels = {f"{'' if namespace else 'cluster'}propagationpolicy.karmada.io/permanent-id": "test"}
    binding_kind = "ResourceBinding" if namespace else "ClusterResourceBinding"
    if priority is not None:
        spec.setdefault("schedulePriority", {"priority": priority})
    times = _times(arrives_at=arrives_at, runs_for=runs_for)
    return _object(
        "work.karmada.io/v1alpha2", binding_kind, name, namespace, labels=labels, annotations=times
    ) | {
        "spec": {
            "resource": without_empty(
                apiVersion=api_version, kind=kind, namespace=namespace, name=name
            ),
            "placement": placement() if rules is None else rules,
            **sizes,
            **without_empty(clusters=clusters),
            **spec,
        }
    }


def configuration(args: Mapping[str, Mapping[str, Any]] | None = None, **chains: Any) -> Object:
    """A SchedulerConfiguration with one profile. `args` has each plugin's arguments."""
    plugin_config = [{"name": name, "args": values} for name, values in (args or {}).items()]
    return {
        "apiVersion": API_VERSION,
        "kind": KIND,
        "profiles": [{"plugins": chains, "pluginConfig": plugin_config}],
    }
