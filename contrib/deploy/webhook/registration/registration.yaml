apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: karmada-sched-quota}
webhooks:
  - name: quota.karmada-sched.karmada.io
    clientConfig:
      url: https://karmada-sched-webhook.karmada-system.svc:443/validate-resourcebinding
      # Patch in caBundle: the authority of the webhook's certificate, in base64.
    rules:
      - operations: [CREATE, UPDATE]
        apiGroups: [work.karmada.io]
        apiVersions: [v1alpha2]
        resources: [resourcebindings]
        scope: Namespaced
    # Only writes that can raise usage, so that evictions go through while the webhook is down.
    matchConditions:
      - name: has-clusters
        expression: has(object.spec.clusters) && size(object.spec.clusters) > 0
      - name: may-use-more
        expression: >-
          oldObject == null || !has(oldObject.spec.clusters)
          || size(object.spec.clusters) > size(oldObject.spec.clusters)
          || object.spec.?components != oldObject.spec.?components
          || object.spec.?replicaRequirements.?resourceRequest
             != oldObject.spec.?replicaRequirements.?resourceRequest
          || object.spec.?clusters.orValue([]).exists(now, !oldObject.spec.clusters.exists(before,
               before.name == now.name
               && before.?replicas.orValue(0) >= now.?replicas.orValue(0)))
    failurePolicy: Fail
    sideEffects: NoneOnDryRun
    admissionReviewVersions: [v1]
    timeoutSeconds: 3
