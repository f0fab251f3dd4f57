"""The clusters and workloads that `check_plugin` tries a plugin on: the awkward ones above all."""

from karmada_sched.testing import builders as b
from karmada_sched.testing.builders import Object

_GPU = "nvidia.com/gpu"
_ZONE = "topology.kubernetes.io/zone"


def clusters() -> list[Object]:
    """Clusters, none of which has a label or annotation that a plugin may count on."""
    unreported = b.cluster("check-no-summary")
    del unreported["status"]["resourceSummary"]
    return [
        b.cluster("check-nodes", resources={_GPU: 4}, region="north", labels={"tier": "gold"}),
        b.cluster("check-summary"),
        b.cluster("check-full", cpu=0, memory=0, pods=0),
        b.cluster("check-tainted", taints=["maintenance:NoSchedule"]),
        b.cluster("check-no-nodes"),
        unreported,
    ]


def members() -> dict[str, list[Object]]:
    """The contents of those clusters whose nodes are known."""
    return {
        "check-nodes": [
            b.node("plain", labels={_ZONE: "a"}),
            b.node("gpu", resources={_GPU: 4}, labels={_ZONE: "b"}),
            b.node("overcommitted", cpu=1),
            b.node("tainted", taints=["dedicated=batch:NoSchedule"]),
            b.node("cordoned", unschedulable=True),
            b.pod("plain", name="idle"),
            b.pod("gpu", name="trainer", cpu=1, resources={_GPU: 1}, labels={"app": "trainer"}),
            b.pod("overcommitted", name="greedy", cpu=2),
            b.resource_quota({"cpu": 12}, {"cpu": 3}),
        ],
        "check-no-nodes": [],
    }


def workloads() -> dict[str, list[Object]]:
    """What to schedule, under words that name it in a report."""
    apart = {"topologyKey": _ZONE, "labelSelector": {"matchLabels": {"app": "app"}}}
    affinity = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}}
    parts: dict[str, tuple[int, b.Amounts]] = {"head": (1, {"cpu": 1}), "worker": (2, {_GPU: 1})}
    one_cluster = b.placement("aggregated", spread={"cluster": (1, 1)})
    config_map = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}}
    return {
        "a Deployment": [b.policy(), b.deployment(replicas=3, memory="1Gi")],
        "pods that request nothing": [b.policy(), b.deployment(cpu=None)],
        "pods that fit nowhere": [b.policy(), b.deployment(cpu=10**6)],
        "zero replicas": [b.policy(), b.deployment(replicas=0)],
        "pods with anti-affinity": [b.policy(), b.deployment(affinity=affinity)],
        "a copy on every cluster": [b.policy(b.placement("duplicated")), b.deployment()],
        "a set of components": [b.policy(one_cluster), b.volcano_job(parts)],
        "a batch with reservations": [b.policy(), *(b.deployment(n, replicas=9) for n in "abc")],
        "a binding, which has no pod template": [b.binding(replicas=4, held={"check-nodes": 2})],
        "a binding of components": [b.binding("job", one_cluster, components=parts)],
        "a cluster-scoped binding": [b.binding(namespace="")],
        "a binding on a cluster that is gone": [b.binding(held={"check-gone": 1})],
        "an object without pods": [b.policy(selects=[("v1", "ConfigMap")]), config_map],
    }


def waves() -> list[list[Object]]:
    """Bindings of several teams that fill one cluster, and then higher ones that lack room."""
    divided = b.placement(clusterAffinity={"clusterNames": ["check-summary"]})
    one_cluster = b.placement("aggregated", spread={"cluster": (1, 1)})
    found = [
        [
            b.binding("low", divided, replicas=4, cpu=20, namespace="check-a"),
            b.binding("set", one_cluster, components={"worker": (2, {"cpu": 1})}),
            b.binding("scoped", namespace=""),
        ],
        [
            b.binding("high", divided, replicas=3, cpu=30, namespace="check-b", priority=10),
            b.binding("too-large", cpu=10**6, namespace="check-a", priority=10),
        ],
    ]
    # Without a namespace here, the scheduler logs a hint about Karmada's feature gates.
    for spec in (each["spec"] for wave in found for each in wave):
        for part in spec.get("components", [spec]):
            part["replicaRequirements"]["namespace"] = spec["resource"].get("namespace", "")
    return found
