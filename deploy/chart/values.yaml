# Until this is true, each Job only prints its plan.
armed: false

# When the Job starts. The scenario's schedule says when it may act.
schedule: "0 11 * * 1-5"
timeZone: Etc/UTC
suspend: false

# One of the methods in methods.yaml, such as drain or gke. It decides what the service account may do.
method: drain

# The fields of a scenario file: targets, probes, objectives, abort, schedule and so on.
# With steps, those replace the method. Permissions follow from its methods, namespaces and probes.
scenario: {}

# Also fail the Job when the drill fails or is refused, and not only for a fault of the tool or leftovers.
failOnVerdict: false
# The Job is stopped, and gives its nodes back, after this long.
activeDeadlineSeconds: 3600
extraArgs: []
# More variables for the drill, such as the secret of a probe's header.
env: []

# The namespace of the lock, the kill switch and the history. Laptops must use the same.
stateNamespace: default

notifications:
  # The cluster's name in messages and pushed metrics.
  clusterName: ""
  # An existing Secret with any of the keys slack-webhook, webhook and pushgateway.
  secretName: ""
  # The Pushgateway's address, if it holds no secret.
  pushgateway: ""

# Undoes what a killed drill left.
cleanup:
  schedule: "*/2 * * * *"

# Measures real preemptions, and serves their metrics. It can only read.
watch:
  enabled: false
  port: 9090
  extraArgs: []

# Has the API server refuse any change to a pod or node that a drill does not need.
admissionPolicy: true

monitoring:
  # A PrometheusRule and, with watch, a PodMonitor. These need the Prometheus Operator.
  operator: false
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard: false
  labels: {}

image:
  repository: spotchaos
  # The chart's appVersion, if empty.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Keeps all pods off spot nodes, with a node affinity.
avoidSpot: true
# The platforms whose spot labels that affinity names. If empty, they are detected. Any of: gke, gke-autopilot, eks,
# eksctl, karpenter, aks, kops, spot-ocean, cast-ai, oke, alibaba, openshift, cluster-api.
platforms: []
nodeSelector: {}
tolerations: []
priorityClassName: ""
podAnnotations: {}
resources:
  requests:
    cpu: 100m
    memory: 128Mi
  limits:
    memory: 1Gi
