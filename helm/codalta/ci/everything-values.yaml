# Every feature but the GPU, which gpu-values.yaml adds.
image:
  repository: registry.example.org/codalta
  tag: 0.1.0
  pullSecrets: [registry]

settings:
  CODALTA_PATIENT_SYSTEM: urn:oid:2.999.1.1
  CODALTA_ENCOUNTER_SYSTEM: urn:oid:2.999.1.2
  CODALTA_MAX_MESSAGE_BYTES: 32000000
  CODALTA_LEASE_SECONDS: 180
  CODALTA_RETENTION_DAYS: 90
  CODALTA_POLL: true
  CODALTA_OIDC_ISSUER: https://login.example.org/realms/hospital
  CODALTA_OIDC_CLIENT_ID: codalta
  CODALTA_OIDC_GROUP: clinical-coders

secretSettings:
  CODALTA_FHIR_TOKEN: {secret: codalta, key: fhir-token}
  CODALTA_OIDC_CLIENT_SECRET: {secret: codalta, key: oidc-client-secret}

secretFiles:
  CODALTA_MLLP_TLS_CERTIFICATE: {secret: codalta-tls, key: tls.crt}
  CODALTA_MLLP_TLS_KEY: {secret: codalta-tls, key: tls.key}
  CODALTA_MLLP_TLS_CLIENT_CA: {secret: codalta-tls, key: ca.crt}
  CODALTA_HTTP_TLS_CERTIFICATE: {secret: codalta-tls, key: tls.crt}
  CODALTA_HTTP_TLS_KEY: {secret: codalta-tls, key: tls.key}
  CODALTA_FHIR_CA_FILE: {secret: codalta-tls, key: ca.crt}

pack:
  volume:
    persistentVolumeClaim: {claimName: codalta-packs, readOnly: true}
  subPath: "2027-01"
site:
  volume:
    configMap: {name: codalta-site}

listener:
  replicas: 3
coding:
  autoscaling: {enabled: true, minReplicas: 0}
delivery:
  autoscaling: {enabled: true}

service:
  mllp:
    type: LoadBalancer
    loadBalancerSourceRanges: [192.0.2.0/28]

ingress:
  enabled: true
  className: internal
  host: codalta.example.org
  tlsSecret: codalta-ingress

networkPolicy:
  mllpFrom:
    - ipBlock: {cidr: 192.0.2.0/28}
  httpFrom:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: ingress}
  egress:
    - to: [{ipBlock: {cidr: 198.51.100.0/24}}]
      ports: [{port: 5432}, {port: 6379}, {port: 443}]

monitoring:
  serviceMonitor:
    enabled: true
    labels: {release: prometheus}
    tlsConfig:
      serverName: codalta.example.org
      ca:
        secret: {name: codalta-tls, key: ca.crt}
  rules:
    enabled: true
    labels: {release: prometheus}
    runbookUrl: https://wiki.example.org/codalta/runbook
  dashboards:
    enabled: true

podAnnotations: {example.org/owner: integration}
podLabels: {example.org/data: clinical}
priorityClassName: clinical
serviceAccountName: codalta
extraEnv:
  - {name: TZ, value: Europe/Madrid}
extraVolumes:
  - name: hospital-ca
    secret: {secretName: codalta-tls, items: [{key: ca.crt, path: ca.crt}]}
extraVolumeMounts:
  - {name: hospital-ca, mountPath: /etc/hospital, readOnly: true}
