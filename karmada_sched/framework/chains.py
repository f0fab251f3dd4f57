"""The chains, their hooks, and the built-in plugins that each runs by default."""

from collections.abc import Mapping
from types import MappingProxyType

import attrs


@attrs.frozen
class ChainSpec:
    """One chain of the pipeline."""

    hooks: tuple[str, ...]
    defaults: tuple[str, ...] = ()
    setting: str = ""
    """The number that a profile may give each of its plugins."""


CHAINS: Mapping[str, ChainSpec] = MappingProxyType(
    {
        "interpreter": ChainSpec(
            (
                "interpret_workload",
                "amend_workload",
                "override_manifest",
                "count_running_pods",
                "count_finished_pods",
            ),
            (
                "Kubernetes",
                "Flink",
                "Spark",
                "Ray",
                "Volcano",
                "Kubeflow",
                "JobSet",
                "LeaderWorkerSet",
                "KubeflowTrainer",
                "KubeflowNotebook",
                "KServe",
                "Knative",
                "ApacheSpark",
                "ArgoRollouts",
                "OpenKruise",
                "KServeLLM",
                "KueueQueues",
                "VolcanoQueues",
                "OverridePolicies",
            ),
        ),
        "order": ChainSpec(
            ("rank_binding", "name_queue", "choose_queue", "keep_memory"), ("PriorityOrder",)
        ),
        "hold": ChainSpec(("hold_binding",)),
        "filter": ChainSpec(
            ("filter_clusters",),
            (
                "ClusterAffinity",
                "ClusterEviction",
                "TaintToleration",
                "APIEnablement",
                "SpreadConstraint",
                "WorkloadAffinity",
                "WorkloadAntiAffinity",
            ),
        ),
        "estimator": ChainSpec(
            ("estimate_capacity", "limit_capacity", "count_stuck_replicas"),
            ("Accurate", "General"),
            "priority",
        ),
        "score": ChainSpec(("score_clusters",), ("ClusterLocality",), "weight"),
        "select": ChainSpec(("select_clusters",), ("SpreadSelection",)),
        "assign": ChainSpec(
            ("assign_replicas",), ("Duplicated", "StaticWeight", "DynamicWeight", "Aggregated")
        ),
        "quota": ChainSpec(
            ("check_quota", "cap_clusters"), ("FederatedResourceQuota", "StaticAssignments")
        ),
        "room": ChainSpec(("make_room", "offer_victims", "protect_victims")),
        "review": ChainSpec(
            ("review_placement", "review_stranded", "review_stuck_pods"),
            ("Rescue", "StuckReplicas"),
        ),
        "observer": ChainSpec(("observe_decision", "measure"), ("DecisionLog",)),
        "admission": ChainSpec(
            ("admit_pod",),
            (
                "IstioSidecar",
                "LimitRange",
                "PriorityClass",
                "RuntimeClass",
                "NewRevision",
                "KueueQueues",
                "NamespaceNodeSelector",
                "NodeName",
                "PodValidation",
            ),
        ),
        "nodeFilter": ChainSpec(
            ("filter_nodes",), ("NodeAffinity", "NodeTaint", "DynamicResources")
        ),
        "nodeLimit": ChainSpec(("limit_nodes",), ("NodeResourceEstimator",)),
        "constraint": ChainSpec(
            (
                "constrain_pods",
                "arrange_sets",
                "claim_constraints",
                "claim_resources",
                "count_devices",
            ),
            (
                "HostPorts",
                "PodAffinity",
                "PodAntiAffinity",
                "PodTopologySpread",
                "DynamicResources",
                "HamiGpus",
                "KaiFractions",
                "GangTopology",
                "KueueQueues",
                "VolcanoQueues",
                "VolumeBinding",
            ),
        ),
        "packer": ChainSpec(("pack_sets",), ("kube-scheduler",)),
        "growth": ChainSpec(("node_groups",), ("Karpenter", "ClusterAutoscaler")),
        "memberQuota": ChainSpec(
            ("cap_member",),
            (
                "ResourceQuotaEstimator",
                "DynamicResources",
                "KueueQueues",
                "VolcanoQueues",
                "VolumeBinding",
            ),
        ),
    }
)

NODE_LEVEL_HOOKS = frozenset(
    hook
    for chain in ("admission", "nodeFilter", "nodeLimit", "constraint", "packer", "memberQuota")
    for hook in CHAINS[chain].hooks
)
ESTIMATING_HOOKS = NODE_LEVEL_HOOKS | {"estimate_capacity", "limit_capacity", "node_groups"}
DECIDING_HOOKS = ESTIMATING_HOOKS.union(
    *(CHAINS[name].hooks for name in ("hold", "filter", "score", "select", "assign", "quota"))
)
MOVES_STUCK_SETS = "StuckSets"
"""The plugin that ``--move-stuck-sets`` switches on."""
_BUILT_IN_PRIORITIES: Mapping[str, int] = MappingProxyType({"Accurate": 20, "General": 10})
_PRIORITY_OF_OTHERS = 30


def default_setting(chain: str, plugin: str) -> int:
    """A plugin's weight or priority when the profile gives none."""
    return _BUILT_IN_PRIORITIES.get(plugin, _PRIORITY_OF_OTHERS) if chain == "estimator" else 1


def is_default(chain: str, plugin: str) -> bool:
    """Whether a chain runs this plugin by default. Those look at nothing but their arguments."""
    return plugin in CHAINS[chain].defaults
