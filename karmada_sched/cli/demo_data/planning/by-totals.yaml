# For simulate --against: decide by each cluster's totals, and look at no node.
apiVersion: karmada-sched/v1
kind: SchedulerConfiguration
profiles:
  - plugins:
      estimator: {disabled: [{name: Accurate}]}
