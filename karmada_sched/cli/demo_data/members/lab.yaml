# Room to spare, but the cluster is tainted and the policy does not tolerate it.
# A short form of: kubectl get nodes,pods,resourcequotas -A -o yaml
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Node
    metadata: {name: lab-01}
    status: {allocatable: {cpu: "64", memory: 256Gi, pods: "110"}}
  - apiVersion: v1
    kind: Pod
    metadata: {name: services-01, namespace: default}
    spec:
      nodeName: lab-01
      containers: [{name: main, resources: {requests: {cpu: "2", memory: 8Gi}}}]
  - apiVersion: v1
    kind: Node
    metadata: {name: lab-02}
    status: {allocatable: {cpu: "64", memory: 256Gi, pods: "110"}}
  - apiVersion: v1
    kind: Pod
    metadata: {name: services-02, namespace: default}
    spec:
      nodeName: lab-02
      containers: [{name: main, resources: {requests: {cpu: "2", memory: 8Gi}}}]
