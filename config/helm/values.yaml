# docs/kubernetes.md explains these values.

# Required. No image is published: build the Dockerfile, and push it to your own registry.
image: ""
imagePullSecrets: []

# Required. The contents of redismon.yml; see docs/configuration.md.
config: {}

# Names of existing Secrets. Each key becomes the file /secrets/NAME/KEY.
secrets: []
# Names of existing ConfigMaps. Each key becomes the file /configmaps/NAME/KEY.
configMaps: []
# The container's environment, for ${VARIABLE} in `config` and for a proxy.
env: []

# "[::]" in an IPv6 cluster. Without a password in config.web, other pods get only the probes,
# the metrics and the gate.
listenHost: 0.0.0.0

# Without a volume, a new pod has no history and no maintenance windows.
persistence:
  enabled: false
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
prometheusRule:
  enabled: false
  labels: {}

resources:
  requests: {cpu: 50m, memory: 128Mi}

# Where the platform assigns these ids, as OpenShift does, set them to null.
podSecurityContext:
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532

podLabels: {}
podAnnotations: {}
nodeSelector: {}
affinity: {}
tolerations: []
priorityClassName: ""
