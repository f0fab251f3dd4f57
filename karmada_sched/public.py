"""The names that plugins import from `karmada_sched` itself. `public_calls` has the others.

Of their members and constructors, only those that the user docs show are promised.
"""

from karmada_sched.engine.preemption.trial import Claim, PresentClaim, Trial, TrialNodes
from karmada_sched.errors import (
    ConfigError,
    DeadlineExceededError,
    InputError,
    KarmadaSchedError,
    PluginError,
    counted,
)
from karmada_sched.hookspecs import hookimpl
from karmada_sched.manifests.unsized import NotSized
from karmada_sched.member.estimate.bins import Bins
from karmada_sched.member.estimate.packing import Packing, PackingProblem
from karmada_sched.member.holds.index import Reservations
from karmada_sched.member.table.node_columns import NodeColumns
from karmada_sched.model.answers import (
    Constraint,
    DeviceCount,
    Estimate,
    EstimateColumn,
    Later,
    Measure,
    MemberCap,
    Move,
    NodeLimits,
    NodeUsage,
    Refusal,
    Rejection,
    Stranded,
)
from karmada_sched.model.binding import Binding, Eviction, ObjectReference, Target
from karmada_sched.model.cluster import Cluster, ModelGrade, ResourceSummary
from karmada_sched.model.cluster_columns import ClusterColumns
from karmada_sched.model.columns import BoolArray, Categorical, IntArray
from karmada_sched.model.deadline import Deadline
from karmada_sched.model.federated_quota import FederatedQuota
from karmada_sched.model.fields import Fields, Manifest, Warn
from karmada_sched.model.node import Node
from karmada_sched.model.node_group import NodeGroup
from karmada_sched.model.objects import ObjectKind, Objects
from karmada_sched.model.placement import ClusterAffinity, Placement, SpreadConstraint, Strategy
from karmada_sched.model.pod import Pod
from karmada_sched.model.projection import FieldNeeds
from karmada_sched.model.quantity import Quantity
from karmada_sched.model.reservation import Reservation
from karmada_sched.model.resource_quota import ResourceQuota
from karmada_sched.model.rollout import Rollout
from karmada_sched.model.selectors import LabelSelector, NodeSelectorTerm, Requirement
from karmada_sched.model.taints import Taint, Toleration
from karmada_sched.model.webster import apportion
from karmada_sched.model.workload import Component, Demand, ReplicaRequest, Workload
from karmada_sched.pipeline.bindings import Bindings
from karmada_sched.pipeline.candidates import Candidates
from karmada_sched.pipeline.decision import Decision, Reason
from karmada_sched.pipeline.estimates import ClusterEstimate
from karmada_sched.pipeline.evidence import ClusterReport
from karmada_sched.pipeline.members import Members
from karmada_sched.pipeline.obstacle import Cause
from karmada_sched.pipeline.share import Share

__all__ = [
    "Binding",
    "Bindings",
    "Bins",
    "BoolArray",
    "Candidates",
    "Categorical",
    "Cause",
    "Claim",
    "Cluster",
    "ClusterAffinity",
    "ClusterColumns",
    "ClusterEstimate",
    "ClusterReport",
    "Component",
    "ConfigError",
    "Constraint",
    "Deadline",
    "DeadlineExceededError",
    "Decision",
    "Demand",
    "DeviceCount",
    "Estimate",
    "EstimateColumn",
    "Eviction",
    "FederatedQuota",
    "FieldNeeds",
    "Fields",
    "InputError",
    "IntArray",
    "KarmadaSchedError",
    "LabelSelector",
    "Later",
    "Manifest",
    "Measure",
    "MemberCap",
    "Members",
    "ModelGrade",
    "Move",
    "Node",
    "NodeColumns",
    "NodeGroup",
    "NodeLimits",
    "NodeSelectorTerm",
    "NodeUsage",
    "NotSized",
    "ObjectKind",
    "ObjectReference",
    "Objects",
    "Packing",
    "PackingProblem",
    "Placement",
    "PluginError",
    "Pod",
    "PresentClaim",
    "Quantity",
    "Reason",
    "Refusal",
    "Rejection",
    "ReplicaRequest",
    "Requirement",
    "Reservation",
    "Reservations",
    "ResourceQuota",
    "ResourceSummary",
    "Rollout",
    "Share",
    "SpreadConstraint",
    "Stranded",
    "Strategy",
    "Taint",
    "Target",
    "Toleration",
    "Trial",
    "TrialNodes",
    "Warn",
    "Workload",
    "apportion",
    "counted",
    "hookimpl",
]
