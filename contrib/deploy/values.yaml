# Install it in the host cluster, in the namespace of Karmada's own programs.

image: "" # by default karmada-sched:VERSION, which you build from the Dockerfile
imagePullSecrets: [] # such as [{name: registry}]
nodeSelector: {}
tolerations: []
priorityClassName: ""
podAnnotations: {} # of the servers' pods, whose metrics are on port 8080

# The configuration file, as a mapping or as text: --set-file config=config.yaml
config:
# The files that it names as a schedulerConfiguration: --set-file 'configFiles.east\.yaml=east.yaml'
configFiles: {}
# Plugin files by name, without .py: --set-file plugins.cost=cost.py
plugins: {}

# By default these are taken from the Deployment of karmada-controller-manager. If you name the
# Secret, as you must for `helm template` and Argo CD, check the other two.
karmada:
  secret: "" # holds an administrator's kubeconfig, which only the chart's Jobs mount
  key: karmada.config # Karmada's chart calls it kubeconfig
  leaseNamespace: karmada-system # where Karmada's scheduler has its Lease, or both would work at once

members:
  grantAccess: true # false if you apply estimator/access in each member yourself
  rules: [] # RBAC rules that your plugins need in members

# Each server takes:
#   enabled, replicas
#   args        more flags, such as [--dry-run]
#   rules       more RBAC rules on Karmada's API server, such as `get` on your own workload kinds
#   resources   in place of those in SERVER/deployment.yaml
#   certSecret  mounted at /etc/karmada/pki, for TLS flags in args (not the webhook)
scheduler:
  enabled: true
  replicas: 2
  name: default-scheduler # with another, it works beside Karmada's under a Lease of its own
descheduler:
  enabled: false
  replicas: 2
# One for all members, at karmada-sched-estimator:10352. Its certSecret has tls.crt, tls.key and ca.crt.
estimator:
  enabled: false
  replicas: 2
# It needs the quota controller, and settings in Karmada: see docs/quota.md. Its certificate is made
# at the first install, and lasts ten years.
webhook:
  enabled: false
  replicas: 2
quota-controller:
  enabled: false
  replicas: 2
