# For Karmada's API server, once the webhook runs.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [registration.yaml]
