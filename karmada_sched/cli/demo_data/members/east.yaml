# Many small nodes: plenty in total, but none has 12 CPU free.
# A short form of: kubectl get nodes,pods,resourcequotas -A -o yaml
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Node
    metadata: {name: east-01}
    status: {allocatable: {cpu: "16", memory: 64Gi, pods: "110"}}
  - apiVersion: v1
    kind: Pod
    metadata: {name: services-01, namespace: default}
    spec:
      nodeName: east-01
      containers: [{name: main, resources: {requests: {cpu: "6", memory: 16Gi}}}]
  - apiVersion: v1
    kind: Node
    metadata: {name: east-02}
    status: {allocatable: {cpu: "16", memory: 64Gi, pods: "110"}}
  - apiVersion: v1
    kind: Pod
    metadata: {name: services-02, namespace: default}
    spec:
      nodeName: east-02
      containers: [{name: main, resources: {requests: {cpu: "6", memory: 16Gi}}}]
  - apiVersion: v1
    kind: Node
    metadata: {name: east-03}
    status: {allocatable: {cpu: "16", memory: 64Gi, pods: "110"}}
  - apiVersion: v1
    kind: Pod
    metadata: {name: services-03, namespace: default}
    spec:
      nodeName: east-03
      containers: [{name: main, resources: {requests: {cpu: "6", memory: 16Gi}}}]
  - apiVersion: v1
    kind: Node
    metadata: {name: east-04}
    status: {allocatable: {cpu: "16", memory: 64Gi, pods: "110"}}
  - apiVersion: v1
    kind: Pod
    metadata: {name: services-04, namespace: default}
    spec:
      nodeName: east-04
      containers: [{name: main, resources: {requests: {cpu: "6", memory: 16Gi}}}]
  - apiVersion: v1
    kind: Node
    metadata: {name: east-05}
    status: {allocatable: {cpu: "16", memory: 64Gi, pods: "110"}}
  - apiVersion: v1
    kind: Pod
    metadata: {name: services-05, namespace: default}
    spec:
      nodeName: east-05
      containers: [{name: main, resources: {requests: {cpu: "6", memory: 16Gi}}}]
  - apiVersion: v1
    kind: Node
    metadata: {name: east-06}
    status: {allocatable: {cpu: "16", memory: 64Gi, pods: "110"}}
  - apiVersion: v1
    kind: Pod
    metadata: {name: services-06, namespace: default}
    spec:
      nodeName: east-06
      containers: [{name: main, resources: {requests: {cpu: "6", memory: 16Gi}}}]
  - apiVersion: v1
    kind: Node
    metadata: {name: east-07}
    status: {allocatable: {cpu: "16", memory: 64Gi, pods: "110"}}
  - apiVersion: v1
    kind: Pod
    metadata: {name: services-07, namespace: default}
    spec:
      nodeName: east-07
      containers: [{name: main, resources: {requests: {cpu: "6", memory: 16Gi}}}]
  - apiVersion: v1
    kind: Node
    metadata: {name: east-08}
    status: {allocatable: {cpu: "16", memory: 64Gi, pods: "110"}}
  - apiVersion: v1
    kind: Pod
    metadata: {name: services-08, namespace: default}
    spec:
      nodeName: east-08
      containers: [{name: main, resources: {requests: {cpu: "6", memory: 16Gi}}}]
  - apiVersion: v1
    kind: Node
    metadata: {name: east-09}
    status: {allocatable: {cpu: "16", memory: 64Gi, pods: "110"}}
  - apiVersion: v1
    kind: Pod
    metadata: {name: services-09, namespace: default}
    spec:
      nodeName: east-09
      containers: [{name: main, resources: {requests: {cpu: "6", memory: 16Gi}}}]
  - apiVersion: v1
    kind: Node
    metadata: {name: east-10}
    status: {allocatable: {cpu: "16", memory: 64Gi, pods: "110"}}
  - apiVersion: v1
    kind: Pod
    metadata: {name: services-10, namespace: default}
    spec:
      nodeName: east-10
      containers: [{name: main, resources: {requests: {cpu: "6", memory: 16Gi}}}]
  - apiVersion: v1
    kind: Node
    metadata: {name: east-11}
    status: {allocatable: {cpu: "16", memory: 64Gi, pods: "110"}}
  - apiVersion: v1
    kind: Pod
    metadata: {name: services-11, namespace: default}
    spec:
      nodeName: east-11
      containers: [{name: main, resources: {requests: {cpu: "6", memory: 16Gi}}}]
  - apiVersion: v1
    kind: Node
    metadata: {name: east-12}
    status: {allocatable: {cpu: "16", memory: 64Gi, pods: "110"}}
  - apiVersion: v1
    kind: Pod
    metadata: {name: services-12, namespace: default}
    spec:
      nodeName: east-12
      containers: [{name: main, resources: {requests: {cpu: "6", memory: 16Gi}}}]
