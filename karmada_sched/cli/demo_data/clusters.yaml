# A short form of: kubectl get clusters -o yaml
apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata:
  name: east
spec:
  syncMode: Push
status:
  conditions: [{type: Ready, status: "True"}]
  apiEnablements:
    - groupVersion: apps/v1
      resources: [{name: deployments, kind: Deployment}]
    - groupVersion: flink.apache.org/v1beta1
      resources: [{name: flinkdeployments, kind: FlinkDeployment}]
  resourceSummary:
    allocatable: {cpu: "192", memory: 768Gi, pods: "1320"}
    allocated: {cpu: "72", memory: 192Gi, pods: "12"}
---
apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata:
  name: west
spec:
  syncMode: Push
status:
  conditions: [{type: Ready, status: "True"}]
  apiEnablements:
    - groupVersion: apps/v1
      resources: [{name: deployments, kind: Deployment}]
    - groupVersion: flink.apache.org/v1beta1
      resources: [{name: flinkdeployments, kind: FlinkDeployment}]
  resourceSummary:
    allocatable: {cpu: "96", memory: 384Gi, pods: "330"}
    allocated: {cpu: "38", memory: 136Gi, pods: "3"}
---
apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata:
  name: lab
spec:
  syncMode: Push
  taints: [{key: dedicated, value: research, effect: NoSchedule}]
status:
  conditions: [{type: Ready, status: "True"}]
  apiEnablements:
    - groupVersion: apps/v1
      resources: [{name: deployments, kind: Deployment}]
    - groupVersion: flink.apache.org/v1beta1
      resources: [{name: flinkdeployments, kind: FlinkDeployment}]
  resourceSummary:
    allocatable: {cpu: "128", memory: 512Gi, pods: "220"}
    allocated: {cpu: "4", memory: 16Gi, pods: "2"}
