apiVersion: flink.apache.org/v1beta1
kind: FlinkDeployment
metadata:
  name: clickstream
  namespace: analytics
spec:
  image: flink:1.20
  flinkVersion: v1_20
  flinkConfiguration:
    taskmanager.numberOfTaskSlots: "4"
  jobManager:
    resource: {cpu: 1, memory: 2048m} # to Flink, 2048m is 2Gi
  taskManager:
    resource: {cpu: 12, memory: 16g}
  job:
    jarURI: local:///opt/jobs/clickstream.jar
    parallelism: 12 # with 4 slots each, 3 task managers
