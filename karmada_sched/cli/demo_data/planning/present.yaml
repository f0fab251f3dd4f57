# For plan: two services that are placed already.
# A short form of: kubectl get resourcebindings -A -o yaml
# No status shows their pods as running, so plan finds room for them on the members.
apiVersion: work.karmada.io/v1alpha2
kind: ResourceBinding
metadata:
  name: chat-deployment
  namespace: product
spec:
  resource: {apiVersion: apps/v1, kind: Deployment, namespace: product, name: chat}
  replicas: 4
  replicaRequirements:
    resourceRequest: {cpu: "64", nvidia.com/gpu: "8"}
  placement:
    replicaScheduling:
      replicaSchedulingType: Divided
      replicaDivisionPreference: Weighted
      weightPreference: {dynamicWeight: AvailableReplicas}
  clusters: [{name: berlin, replicas: 3}, {name: tokyo, replicas: 1}]
---
apiVersion: work.karmada.io/v1alpha2
kind: ResourceBinding
metadata:
  name: search-deployment
  namespace: product
spec:
  resource: {apiVersion: apps/v1, kind: Deployment, namespace: product, name: search}
  replicas: 3
  replicaRequirements:
    resourceRequest: {cpu: "16", nvidia.com/gpu: "2"}
  placement:
    replicaScheduling:
      replicaSchedulingType: Divided
      replicaDivisionPreference: Weighted
      weightPreference: {dynamicWeight: AvailableReplicas}
  clusters: [{name: austin, replicas: 2}, {name: tokyo, replicas: 1}]
