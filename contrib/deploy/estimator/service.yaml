# Schedulers find it by this name, which ends with the cluster's.
apiVersion: v1
kind: Service
metadata: {name: karmada-scheduler-estimator-member1, namespace: karmada-system}
spec:
  selector: {app: karmada-sched-estimator}
  ports: [{name: grpc, port: 10352, targetPort: grpc}]
