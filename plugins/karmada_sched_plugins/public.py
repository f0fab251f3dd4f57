"""The classes that programs import from `karmada_sched_plugins` itself."""

from karmada_sched_plugins.accurate import Accurate
from karmada_sched_plugins.admission.classes import PriorityClass, RuntimeClass
from karmada_sched_plugins.admission.istio import IstioSidecar
from karmada_sched_plugins.admission.limit_range import LimitRange
from karmada_sched_plugins.admission.namespace_selector import NamespaceNodeSelector
from karmada_sched_plugins.admission.node_name import NodeName
from karmada_sched_plugins.admission.revision import NewRevision
from karmada_sched_plugins.admission.validation import PodValidation
from karmada_sched_plugins.affinity import ClusterAffinity, NodeAffinity
from karmada_sched_plugins.autoscalers.cluster_autoscaler import ClusterAutoscaler
from karmada_sched_plugins.autoscalers.karpenter import Karpenter
from karmada_sched_plugins.cluster_state import APIEnablement, ClusterEviction, ClusterReady
from karmada_sched_plugins.constraints.anti_affinity import PodAntiAffinity
from karmada_sched_plugins.constraints.host_ports import HostPorts
from karmada_sched_plugins.constraints.pod_affinity import PodAffinity
from karmada_sched_plugins.constraints.topology_spread import PodTopologySpread
from karmada_sched_plugins.decision_log import DecisionLog
from karmada_sched_plugins.devices import DynamicResources
from karmada_sched_plugins.division import Aggregated, Duplicated, DynamicWeight, StaticWeight
from karmada_sched_plugins.federated_quota import FederatedResourceQuota
from karmada_sched_plugins.gangs import GangTopology
from karmada_sched_plugins.general import General
from karmada_sched_plugins.interpreters.apache_spark import ApacheSpark
from karmada_sched_plugins.interpreters.argo_rollouts import ArgoRollouts
from karmada_sched_plugins.interpreters.flink import Flink
from karmada_sched_plugins.interpreters.jobset import JobSet
from karmada_sched_plugins.interpreters.knative import Knative
from karmada_sched_plugins.interpreters.kruise import OpenKruise
from karmada_sched_plugins.interpreters.kserve import KServe
from karmada_sched_plugins.interpreters.kserve_llm import KServeLLM
from karmada_sched_plugins.interpreters.kubeflow import Kubeflow
from karmada_sched_plugins.interpreters.kubernetes import Kubernetes
from karmada_sched_plugins.interpreters.leader_worker_set import LeaderWorkerSet
from karmada_sched_plugins.interpreters.notebook import KubeflowNotebook
from karmada_sched_plugins.interpreters.ray import Ray
from karmada_sched_plugins.interpreters.spark import Spark
from karmada_sched_plugins.interpreters.trainer import KubeflowTrainer
from karmada_sched_plugins.interpreters.volcano import Volcano
from karmada_sched_plugins.locality import ClusterLocality
from karmada_sched_plugins.node_resource import NodeResourceEstimator
from karmada_sched_plugins.overrides import OverridePolicies
from karmada_sched_plugins.packing import FirstFit, KubeScheduler, Tight
from karmada_sched_plugins.priority_order import PriorityOrder
from karmada_sched_plugins.queues.kueue import KueueQueues
from karmada_sched_plugins.queues.volcano import VolcanoQueues
from karmada_sched_plugins.resource_quota import ResourceQuotaEstimator
from karmada_sched_plugins.review.failback import Failback
from karmada_sched_plugins.review.rescue import Rescue
from karmada_sched_plugins.review.stuck import StuckReplicas, StuckSets
from karmada_sched_plugins.shared_gpus.hami import HamiGpus
from karmada_sched_plugins.shared_gpus.kai import KaiFractions
from karmada_sched_plugins.sharing.fair_share import FairShare
from karmada_sched_plugins.sharing.preemption import Preemption
from karmada_sched_plugins.sharing.starvation import StarvationGuard
from karmada_sched_plugins.spread import SpreadConstraint, SpreadSelection
from karmada_sched_plugins.static_assignments import StaticAssignments
from karmada_sched_plugins.taint import NodeTaint, TaintToleration
from karmada_sched_plugins.volumes import VolumeBinding
from karmada_sched_plugins.workload_affinity import WorkloadAffinity, WorkloadAntiAffinity

__all__ = [
    "APIEnablement",
    "Accurate",
    "Aggregated",
    "ApacheSpark",
    "ArgoRollouts",
    "ClusterAffinity",
    "ClusterAutoscaler",
    "ClusterEviction",
    "ClusterLocality",
    "ClusterReady",
    "DecisionLog",
    "Duplicated",
    "DynamicResources",
    "DynamicWeight",
    "Failback",
    "FairShare",
    "FederatedResourceQuota",
    "FirstFit",
    "Flink",
    "GangTopology",
    "General",
    "HamiGpus",
    "HostPorts",
    "IstioSidecar",
    "JobSet",
    "KServe",
    "KServeLLM",
    "KaiFractions",
    "Karpenter",
    "Knative",
    "KubeScheduler",
    "Kubeflow",
    "KubeflowNotebook",
    "KubeflowTrainer",
    "Kubernetes",
    "KueueQueues",
    "LeaderWorkerSet",
    "LimitRange",
    "NamespaceNodeSelector",
    "NewRevision",
    "NodeAffinity",
    "NodeName",
    "NodeResourceEstimator",
    "NodeTaint",
    "OpenKruise",
    "OverridePolicies",
    "PodAffinity",
    "PodAntiAffinity",
    "PodTopologySpread",
    "PodValidation",
    "Preemption",
    "PriorityClass",
    "PriorityOrder",
    "Ray",
    "Rescue",
    "ResourceQuotaEstimator",
    "RuntimeClass",
    "Spark",
    "SpreadConstraint",
    "SpreadSelection",
    "StarvationGuard",
    "StaticAssignments",
    "StaticWeight",
    "StuckReplicas",
    "StuckSets",
    "TaintToleration",
    "Tight",
    "Volcano",
    "VolcanoQueues",
    "VolumeBinding",
    "WorkloadAffinity",
    "WorkloadAntiAffinity",
]
