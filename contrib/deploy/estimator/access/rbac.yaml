apiVersion: v1
kind: ServiceAccount
metadata: {name: karmada-sched-estimator, namespace: karmada-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: karmada-sched-estimator}
rules:
  - {apiGroups: [""], resources: [nodes, pods, resourcequotas], verbs: [list, watch]}
  # For stuck replicas. Add each kind of --stuck-kinds here.
  - {apiGroups: [apps], resources: [deployments, replicasets], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: karmada-sched-estimator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: karmada-sched-estimator}
subjects: [{kind: ServiceAccount, name: karmada-sched-estimator, namespace: karmada-system}]
