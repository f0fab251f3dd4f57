# A few large nodes, one of them cordoned.
# A short form of: kubectl get nodes,pods,resourcequotas -A -o yaml
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Node
    metadata: {name: west-01}
    status: {allocatable: {cpu: "32", memory: 128Gi, pods: "110"}}
  - apiVersion: v1
    kind: Pod
    metadata: {name: services-01, namespace: default}
    spec:
      nodeName: west-01
      containers: [{name: main, resources: {requests: {cpu: "6", memory: 24Gi}}}]
  - apiVersion: v1
    kind: Node
    metadata: {name: west-02}
    status: {allocatable: {cpu: "32", memory: 128Gi, pods: "110"}}
  - apiVersion: v1
    kind: Pod
    metadata: {name: services-02, namespace: default}
    spec:
      nodeName: west-02
      containers: [{name: main, resources: {requests: {cpu: "4", memory: 16Gi}}}]
  - apiVersion: v1
    kind: Node
    metadata: {name: west-03}
    spec: {unschedulable: true}
    status: {allocatable: {cpu: "32", memory: 128Gi, pods: "110"}}
  - apiVersion: v1
    kind: Pod
    metadata: {name: services-03, namespace: default}
    spec:
      nodeName: west-03
      containers: [{name: main, resources: {requests: {cpu: "28", memory: 96Gi}}}]
