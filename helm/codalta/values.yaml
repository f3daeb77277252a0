# docs/deployment.md explains these. A key that the chart does not know is refused.

image:
  # Build deploy/Dockerfile and push it to your own registry.
  repository: codalta
  # Empty: the chart's appVersion.
  tag: ""
  # For coding workers on a GPU. Empty: the tag above, followed by -gpu.
  gpuTag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

# Settings by their names in docs/settings.md, such as CODALTA_PATIENT_SYSTEM: urn:oid:2.999.1.1
settings: {}

# Settings whose values are in Secrets that already exist. The chart creates no Secret, database or broker.
secretSettings:
  # postgresql://...; the pods refuse SQLite.
  CODALTA_DATABASE_URL: {secret: codalta, key: database-url}
  CODALTA_BROKER_URL: {secret: codalta, key: broker-url}
  CODALTA_API_TOKEN: {secret: codalta, key: api-token}
  # Not read if `settings` has it. With no FHIR server, make it null, and set CODALTA_HL7_TARGET in `settings`.
  CODALTA_FHIR_URL: {secret: codalta, key: fhir-url}

# Settings that name a file, such as CODALTA_FHIR_CA_FILE: {secret: hospital-ca, key: ca.crt}
# The chart mounts the key and sets the path. It also takes PGSSLROOTCERT, PGSSLCERT, PGSSLKEY and SSL_CERT_FILE.
secretFiles: {}

# A pack of your own, and your site folder (vocabulary, rules, catalogue). Each is mounted read-only from any
# Kubernetes volume, such as {persistentVolumeClaim: {claimName: codalta-packs}}, or from a folder `subPath` in it.
pack:
  volume: {}
  subPath: ""
site:
  volume: {}
  subPath: ""

listener:
  replicas: 2
  # The disruption budget.
  maxUnavailable: 1
  resources:
    # The first POST /api/code starts a coder in the pod, which takes about 1Gi more.
    requests: {cpu: 200m, memory: 768Mi}
    limits: {memory: 3Gi}
  nodeSelector: {}
  tolerations: []
  affinity: {}

coding:
  replicas: 1
  gpu:
    enabled: false
    # One of these is added to `resources`, and its taint is tolerated.
    resource: nvidia.com/gpu
  runtimeClassName: ""
  resources:
    # A worker starts one coder process for each CPU requested, up to eight, as far as the memory limit has 1Gi for
    # the worker and 1Gi for each process, or 2.5Gi with a GPU. settings.CODALTA_CODER_PROCESSES overrides that.
    requests: {cpu: "2", memory: 2Gi}
    limits: {memory: 4Gi}
  # Needs KEDA, and takes the place of `replicas`.
  autoscaling:
    enabled: false
    minReplicas: 1
    maxReplicas: 4
    documentsPerReplica: 64
  nodeSelector: {}
  tolerations: []
  affinity: {}

delivery:
  replicas: 1
  resources:
    requests: {cpu: 200m, memory: 512Mi}
    limits: {memory: 1Gi}
  autoscaling:
    enabled: false
    minReplicas: 1
    maxReplicas: 3
    documentsPerReplica: 200
  nodeSelector: {}
  tolerations: []
  affinity: {}

migration:
  # Migrate in a hook, so that a failure stops the upgrade before any pod is replaced.
  # Without it, the first pod to start migrates while the others wait for its lock.
  hook: true

service:
  mllp:
    type: ClusterIP
    port: 2575
    annotations: {}
    loadBalancerSourceRanges: []
  http:
    type: ClusterIP
    port: 8000
    annotations: {}
    loadBalancerSourceRanges: []

# Routes /fhir, /api and /review, and sets CODALTA_PUBLIC_URL. Probes and metrics stay inside.
ingress:
  enabled: false
  className: ""
  host: ""
  # Empty: the controller's default certificate.
  tlsSecret: ""
  annotations: {}

networkPolicy:
  enabled: true
  # Who may connect, besides the release's own namespace, as lists of NetworkPolicy peers.
  mllpFrom: []
  httpFrom: []
  metricsFrom:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}
  # Where pods may connect, besides DNS, as NetworkPolicy egress rules. Narrow this to your own servers.
  # The port of settings.CODALTA_HL7_TARGET is opened too, to any address, unless a rule here covers it.
  egress:
    - ports: [{port: 5432}, {port: 6379}, {port: 443}, {port: 80}, {port: 8080}]

monitoring:
  # The first two need the Prometheus Operator. Give each the labels that your Prometheus selects.
  serviceMonitor:
    enabled: false
    labels: {}
    interval: 30s
    # How Prometheus verifies listeners that have CODALTA_HTTP_TLS_CERTIFICATE.
    tlsConfig: {}
  rules:
    enabled: false
    labels: {}
    # Where your people can read docs/runbook.md.
    runbookUrl: docs/runbook.md
  # ConfigMaps for Grafana's dashboard sidecar.
  dashboards:
    enabled: false
    labels: {grafana_dashboard: "1"}

# For every pod.
podAnnotations: {}
podLabels: {}
podSecurityContext:
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
priorityClassName: ""
# One that exists. Codalta never calls the Kubernetes API, and mounts no token.
serviceAccountName: ""
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
