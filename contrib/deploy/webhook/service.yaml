apiVersion: v1
kind: Service
metadata: {name: karmada-sched-webhook, namespace: karmada-system}
spec:
  selector: {app: karmada-sched-webhook}
  ports: [{name: https, port: 443, targetPort: https}]
