# For plan: two new training jobs.
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: finetune
  namespace: research
spec:
  tasks:
    - name: worker
      replicas: 2
      template:
        spec:
          containers: [{name: main, resources: {limits: {cpu: "32", nvidia.com/gpu: "4"}}}]
---
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: pretrain
  namespace: research
spec:
  tasks:
    - name: worker
      replicas: 4
      template:
        spec:
          containers: [{name: main, resources: {limits: {cpu: "64", nvidia.com/gpu: "8"}}}]
