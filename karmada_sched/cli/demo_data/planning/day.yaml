# For simulate: a working day of jobs, made up. Three shapes of job are written out once each.
apiVersion: v1
kind: List
items:
  - apiVersion: batch.volcano.sh/v1alpha1
    kind: Job
    metadata:
      name: test-01
      namespace: research
      annotations: {karmada-sched/arrives-at: 0m, karmada-sched/runs-for: 30m}
    spec: &test
      tasks:
        - name: worker
          replicas: 1
          template:
            spec:
              containers: [{name: main, resources: {limits: {cpu: "16", nvidia.com/gpu: "2"}}}]
  - apiVersion: batch.volcano.sh/v1alpha1
    kind: Job
    metadata:
      name: test-02
      namespace: research
      annotations: {karmada-sched/arrives-at: 10m, karmada-sched/runs-for: 45m}
    spec: *test
  - apiVersion: batch.volcano.sh/v1alpha1
    kind: Job
    metadata:
      name: tune-01
      namespace: product
      annotations: {karmada-sched/arrives-at: 30m, karmada-sched/runs-for: 120m}
    spec: &tune
      tasks:
        - name: worker
          replicas: 2
          template:
            spec:
              containers: [{name: main, resources: {limits: {cpu: "32", nvidia.com/gpu: "4"}}}]
  - apiVersion: batch.volcano.sh/v1alpha1
    kind: Job
    metadata:
      name: train-01
      namespace: research
      annotations: {karmada-sched/arrives-at: 30m, karmada-sched/runs-for: 180m}
    spec: &train
      tasks:
        - name: worker
          replicas: 2
          template:
            spec:
              containers: [{name: main, resources: {limits: {cpu: "64", nvidia.com/gpu: "8"}}}]
  - apiVersion: batch.volcano.sh/v1alpha1
    kind: Job
    metadata:
      name: tune-02
      namespace: product
      annotations: {karmada-sched/arrives-at: 30m, karmada-sched/runs-for: 90m}
    spec: *tune
  - apiVersion: batch.volcano.sh/v1alpha1
    kind: Job
    metadata:
      name: train-02
      namespace: research
      annotations: {karmada-sched/arrives-at: 45m, karmada-sched/runs-for: 90m}
    spec: *train
  - apiVersion: batch.volcano.sh/v1alpha1
    kind: Job
    metadata:
      name: test-03
      namespace: research
      annotations: {karmada-sched/arrives-at: 45m, karmada-sched/runs-for: 45m}
    spec: *test
  - apiVersion: batch.volcano.sh/v1alpha1
    kind: Job
    metadata:
      name: test-04
      namespace: research
      annotations: {karmada-sched/arrives-at: 65m, karmada-sched/runs-for: 30m}
    spec: *test
  - apiVersion: batch.volcano.sh/v1alpha1
    kind: Job
    metadata:
      name: test-05
      namespace: research
      annotations: {karmada-sched/arrives-at: 80m, karmada-sched/runs-for: 45m}
    spec: *test
  - apiVersion: batch.volcano.sh/v1alpha1
    kind: Job
    metadata:
      name: test-06
      namespace: product
      annotations: {karmada-sched/arrives-at: 95m, karmada-sched/runs-for: 30m}
    spec: *test
  - apiVersion: batch.volcano.sh/v1alpha1
    kind: Job
    metadata:
      name: train-03
      namespace: research
      annotations: {karmada-sched/arrives-at: 105m, karmada-sched/runs-for: 120m}
    spec: *train
  - apiVersion: batch.volcano.sh/v1alpha1
    kind: Job
    metadata:
      name: train-04
      namespace: product
      annotations: {karmada-sched/arrives-at: 120m, karmada-sched/runs-for: 180m}
    spec: *train
  - apiVersion: batch.volcano.sh/v1alpha1
    kind: Job
    metadata:
      name: train-05
      namespace: product
      annotations: {karmada-sched/arrives-at: 140m, karmada-sched/runs-for: 120m}
    spec: *train
  - apiVersion: batch.volcano.sh/v1alpha1
    kind: Job
    metadata:
      name: train-06
      namespace: research
      annotations: {karmada-sched/arrives-at: 160m, karmada-sched/runs-for: 120m}
    spec: *train
  - apiVersion: batch.volcano.sh/v1alpha1
    kind: Job
    metadata:
      name: train-07
      namespace: research
      annotations: {karmada-sched/arrives-at: 175m, karmada-sched/runs-for: 120m}
    spec: *train
  - apiVersion: batch.volcano.sh/v1alpha1
    kind: Job
    metadata:
      name: tune-03
      namespace: research
      annotations: {karmada-sched/arrives-at: 185m, karmada-sched/runs-for: 150m}
    spec: *tune
  - apiVersion: batch.volcano.sh/v1alpha1
    kind: Job
    metadata:
      name: tune-04
      namespace: product
      annotations: {karmada-sched/arrives-at: 195m, karmada-sched/runs-for: 90m}
    spec: *tune
  - apiVersion: batch.volcano.sh/v1alpha1
    kind: Job
    metadata:
      name: train-08
      namespace: research
      annotations: {karmada-sched/arrives-at: 215m, karmada-sched/runs-for: 90m}
    spec: *train
  - apiVersion: batch.volcano.sh/v1alpha1
    kind: Job
    metadata:
      name: tune-05
      namespace: research
      annotations: {karmada-sched/arrives-at: 225m, karmada-sched/runs-for: 150m}
    spec: *tune
  - apiVersion: batch.volcano.sh/v1alpha1
    kind: Job
    metadata:
      name: tune-06
      namespace: research
      annotations: {karmada-sched/arrives-at: 245m, karmada-sched/runs-for: 150m}
    spec: *tune
  - apiVersion: batch.volcano.sh/v1alpha1
    kind: Job
    metadata:
      name: train-09
      namespace: research
      annotations: {karmada-sched/arrives-at: 245m, karmada-sched/runs-for: 120m}
    spec: *train
  - apiVersion: batch.volcano.sh/v1alpha1
    kind: Job
    metadata:
      name: tune-07
      namespace: product
      annotations: {karmada-sched/arrives-at: 255m, karmada-sched/runs-for: 90m}
    spec: *tune
  - apiVersion: batch.volcano.sh/v1alpha1
    kind: Job
    metadata:
      name: tune-08
      namespace: research
      annotations: {karmada-sched/arrives-at: 265m, karmada-sched/runs-for: 150m}
    spec: *tune
  - apiVersion: batch.volcano.sh/v1alpha1
    kind: Job
    metadata:
      name: tune-09
      namespace: product
      annotations: {karmada-sched/arrives-at: 280m, karmada-sched/runs-for: 150m}
    spec: *tune
  - apiVersion: batch.volcano.sh/v1alpha1
    kind: Job
    metadata:
      name: train-10
      namespace: research
      annotations: {karmada-sched/arrives-at: 285m, karmada-sched/runs-for: 180m}
    spec: *train
  - apiVersion: batch.volcano.sh/v1alpha1
    kind: Job
    metadata:
      name: test-07
      namespace: research
      annotations: {karmada-sched/arrives-at: 300m, karmada-sched/runs-for: 60m}
    spec: *test
  - apiVersion: batch.volcano.sh/v1alpha1
    kind: Job
    metadata:
      name: tune-10
      namespace: product
      annotations: {karmada-sched/arrives-at: 310m, karmada-sched/runs-for: 150m}
    spec: *tune
  - apiVersion: batch.volcano.sh/v1alpha1
    kind: Job
    metadata:
      name: train-11
      namespace: product
      annotations: {karmada-sched/arrives-at: 325m, karmada-sched/runs-for: 180m}
    spec: *train
  - apiVersion: batch.volcano.sh/v1alpha1
    kind: Job
    metadata:
      name: train-12
      namespace: research
      annotations: {karmada-sched/arrives-at: 340m, karmada-sched/runs-for: 180m}
    spec: *train
  - apiVersion: batch.volcano.sh/v1alpha1
    kind: Job
    metadata:
      name: tune-11
      namespace: product
      annotations: {karmada-sched/arrives-at: 345m, karmada-sched/runs-for: 120m}
    spec: *tune
  - apiVersion: batch.volcano.sh/v1alpha1
    kind: Job
    metadata:
      name: tune-12
      namespace: research
      annotations: {karmada-sched/arrives-at: 360m, karmada-sched/runs-for: 120m}
    spec: *tune
  - apiVersion: batch.volcano.sh/v1alpha1
    kind: Job
    metadata:
      name: train-13
      namespace: research
      annotations: {karmada-sched/arrives-at: 370m, karmada-sched/runs-for: 90m}
    spec: *train
  - apiVersion: batch.volcano.sh/v1alpha1
    kind: Job
    metadata:
      name: tune-13
      namespace: research
      annotations: {karmada-sched/arrives-at: 385m, karmada-sched/runs-for: 120m}
    spec: *tune
  - apiVersion: batch.volcano.sh/v1alpha1
    kind: Job
    metadata:
      name: tune-14
      namespace: research
      annotations: {karmada-sched/arrives-at: 395m, karmada-sched/runs-for: 150m}
    spec: *tune
  - apiVersion: batch.volcano.sh/v1alpha1
    kind: Job
    metadata:
      name: tune-15
      namespace: product
      annotations: {karmada-sched/arrives-at: 400m, karmada-sched/runs-for: 90m}
    spec: *tune
  - apiVersion: batch.volcano.sh/v1alpha1
    kind: Job
    metadata:
      name: train-14
      namespace: research
      annotations: {karmada-sched/arrives-at: 415m, karmada-sched/runs-for: 120m}
    spec: *train
  - apiVersion: batch.volcano.sh/v1alpha1
    kind: Job
    metadata:
      name: train-15
      namespace: research
      annotations: {karmada-sched/arrives-at: 415m, karmada-sched/runs-for: 90m}
    spec: *train
  - apiVersion: batch.volcano.sh/v1alpha1
    kind: Job
    metadata:
      name: tune-16
      namespace: research
      annotations: {karmada-sched/arrives-at: 415m, karmada-sched/runs-for: 120m}
    spec: *tune
  - apiVersion: batch.volcano.sh/v1alpha1
    kind: Job
    metadata:
      name: test-08
      namespace: research
      annotations: {karmada-sched/arrives-at: 420m, karmada-sched/runs-for: 30m}
    spec: *test
  - apiVersion: batch.volcano.sh/v1alpha1
    kind: Job
    metadata:
      name: test-09
      namespace: product
      annotations: {karmada-sched/arrives-at: 430m, karmada-sched/runs-for: 45m}
    spec: *test
  - apiVersion: batch.volcano.sh/v1alpha1
    kind: Job
    metadata:
      name: train-16
      namespace: research
      annotations: {karmada-sched/arrives-at: 445m, karmada-sched/runs-for: 180m}
    spec: *train
  - apiVersion: batch.volcano.sh/v1alpha1
    kind: Job
    metadata:
      name: test-10
      namespace: research
      annotations: {karmada-sched/arrives-at: 465m, karmada-sched/runs-for: 45m}
    spec: *test
  - apiVersion: batch.volcano.sh/v1alpha1
    kind: Job
    metadata:
      name: test-11
      namespace: product
      annotations: {karmada-sched/arrives-at: 475m, karmada-sched/runs-for: 45m}
    spec: *test
  - apiVersion: batch.volcano.sh/v1alpha1
    kind: Job
    metadata:
      name: train-17
      namespace: product
      annotations: {karmada-sched/arrives-at: 485m, karmada-sched/runs-for: 120m}
    spec: *train
  - apiVersion: batch.volcano.sh/v1alpha1
    kind: Job
    metadata:
      name: tune-17
      namespace: product
      annotations: {karmada-sched/arrives-at: 505m, karmada-sched/runs-for: 150m}
    spec: *tune
  - apiVersion: batch.volcano.sh/v1alpha1
    kind: Job
    metadata:
      name: train-18
      namespace: product
      annotations: {karmada-sched/arrives-at: 515m, karmada-sched/runs-for: 90m}
    spec: *train
  - apiVersion: batch.volcano.sh/v1alpha1
    kind: Job
    metadata:
      name: test-12
      namespace: research
      annotations: {karmada-sched/arrives-at: 525m, karmada-sched/runs-for: 30m}
    spec: *test
  - apiVersion: batch.volcano.sh/v1alpha1
    kind: Job
    metadata:
      name: tune-18
      namespace: research
      annotations: {karmada-sched/arrives-at: 535m, karmada-sched/runs-for: 150m}
    spec: *tune
