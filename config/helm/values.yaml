# docs/kubernetes.md has examples.

# Required. No image is published: build the Dockerfile, and push it to your own registry.
image: ""
imagePullSecrets: []

# Required. The contents of redismon.yml, without `listen` and `state_directory`; see
# docs/configuration.md. It is stored in a ConfigMap, so keep passwords out of it. A change makes
# a new pod. `external_url` is the Service's address unless you set it.
config: {}

# Names of existing Secrets in the release's namespace. Each key becomes the file
# /secrets/NAME/KEY. redismon reads a changed password or certificate without a restart.
secrets: []
# The same for ConfigMaps, at /configmaps/NAME/KEY: a target list, or a script for
# `password_command: [sh, /configmaps/NAME/KEY]`.
configMaps: []
# The container's environment, for ${VARIABLE} in `config` and for a proxy.
env: []

# "[::]" in an IPv6 cluster. The port is 19121. Without a password in config.web, other pods get
# only the probes, the metrics and the gate.
listenHost: 0.0.0.0

# The volume keeps the state and the history. Without it, a new pod forgets the open pages and the
# dead replicas, and may report that all is well. `storageClass` is the cluster's default if empty.
persistence:
  enabled: true
  size: 1Gi
  storageClass: ""
  existingClaim: ""

# These two need the Prometheus Operator. `labels` are those that your Prometheus selects by.
serviceMonitor:
  enabled: false
  labels: {}
  # Further fields of the endpoint, such as basicAuth and tlsConfig.
  endpoint:
    interval: 10s
# The rules of config/prometheus/rules.yml (Helm logs that it follows a link to them), without the
# group redismon-pages if `config` has `alertmanager`. They cover every release: enable them in one.
prometheusRule:
  enabled: false
  labels: {}

# For a large fleet, see docs/performance.md.
resources:
  requests: {cpu: 50m, memory: 128Mi}

# Where the platform assigns these ids, as OpenShift does, set them to null.
podSecurityContext:
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532

# As in any pod.
podLabels: {}
podAnnotations: {}
nodeSelector: {}
affinity: {}
tolerations: []
priorityClassName: ""
