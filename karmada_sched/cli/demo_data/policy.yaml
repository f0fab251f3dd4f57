apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata:
  name: flink-jobs
  namespace: analytics
spec:
  resourceSelectors:
    - {apiVersion: flink.apache.org/v1beta1, kind: FlinkDeployment}
  placement:
    spreadConstraints: # exactly one cluster: all the components must fit there together
      - {spreadByField: cluster, minGroups: 1, maxGroups: 1}
    replicaScheduling:
      replicaSchedulingType: Divided
      replicaDivisionPreference: Aggregated
