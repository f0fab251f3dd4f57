apiVersion: v1
kind: ServiceAccount
metadata: {name: karmada-sched-webhook, namespace: karmada-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: karmada-sched-webhook}
rules:
  - {apiGroups: [policy.karmada.io], resources: [federatedresourcequotas], verbs: [get, list, patch]}
  - {apiGroups: [policy.karmada.io], resources: [federatedresourcequotas/status], verbs: [patch]}
  # Only for quota plugins that take the `clusters` or the `bindings` argument.
  - {apiGroups: [cluster.karmada.io], resources: [clusters], verbs: [list, watch]}
  - {apiGroups: [work.karmada.io], resources: [resourcebindings], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: karmada-sched-webhook}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: karmada-sched-webhook}
subjects: [{kind: ServiceAccount, name: karmada-sched-webhook, namespace: karmada-system}]
