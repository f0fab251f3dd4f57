# Three GPU clusters, and the policies for their jobs.
apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata:
  name: austin
spec:
  syncMode: Push
status:
  conditions: [{type: Ready, status: "True"}]
  apiEnablements:
    - groupVersion: apps/v1
      resources: [{name: deployments, kind: Deployment}]
    - groupVersion: batch.volcano.sh/v1alpha1
      resources: [{name: jobs, kind: Job}]
  resourceSummary:
    allocatable: {cpu: "576", pods: "660", nvidia.com/gpu: "48"}
    allocated: {cpu: "112", pods: "6", nvidia.com/gpu: "14"}
---
apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata:
  name: berlin
spec:
  syncMode: Push
status:
  conditions: [{type: Ready, status: "True"}]
  apiEnablements:
    - groupVersion: apps/v1
      resources: [{name: deployments, kind: Deployment}]
    - groupVersion: batch.volcano.sh/v1alpha1
      resources: [{name: jobs, kind: Job}]
  resourceSummary:
    allocatable: {cpu: "480", pods: "550", nvidia.com/gpu: "40"}
    allocated: {cpu: "16", pods: "1", nvidia.com/gpu: "2"}
---
apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata:
  name: tokyo
  annotations: {karmada-sched/down-at: 3h, karmada-sched/down-for: 30m} # for simulate
spec:
  syncMode: Push
status:
  conditions: [{type: Ready, status: "True"}]
  apiEnablements:
    - groupVersion: apps/v1
      resources: [{name: deployments, kind: Deployment}]
    - groupVersion: batch.volcano.sh/v1alpha1
      resources: [{name: jobs, kind: Job}]
  resourceSummary:
    allocatable: {cpu: "384", pods: "550", nvidia.com/gpu: "32"}
    allocated: {cpu: "8", pods: "1", nvidia.com/gpu: "1"}
---
# A job's pods go to one cluster together.
apiVersion: policy.karmada.io/v1alpha1
kind: ClusterPropagationPolicy
metadata:
  name: jobs
spec:
  resourceSelectors: [{apiVersion: batch.volcano.sh/v1alpha1, kind: Job}]
  placement:
    spreadConstraints: [{spreadByField: cluster, minGroups: 1, maxGroups: 1}]
    replicaScheduling: {replicaSchedulingType: Divided, replicaDivisionPreference: Aggregated}
---
# Those of the namespace product go first.
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata:
  name: urgent-jobs
  namespace: product
spec:
  resourceSelectors: [{apiVersion: batch.volcano.sh/v1alpha1, kind: Job}]
  schedulePriority: {priorityClassSource: KubePriorityClass, priorityClassName: urgent}
  placement:
    spreadConstraints: [{spreadByField: cluster, minGroups: 1, maxGroups: 1}]
    replicaScheduling: {replicaSchedulingType: Divided, replicaDivisionPreference: Aggregated}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: urgent
value: 100
