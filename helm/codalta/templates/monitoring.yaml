{{- $release := dict "Release" .Release "Chart" .Chart -}}
{{- with .Values.monitoring.serviceMonitor }}
{{- if .enabled }}
---
apiVersion: v1
kind: Service
{{ include "codalta.metadata" (merge (dict "component" "metrics") $release) }}
spec:
  clusterIP: None
  # A listener that has lost the database is not ready, and is the one that reports it.
  publishNotReadyAddresses: true
  selector:
    {{- include "codalta.selector" $release | nindent 4 }}
  ports:
    - {name: http, port: 8000, targetPort: http}
    - {name: metrics, port: 9100, targetPort: metrics}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "codalta.metadata" (merge (dict "labels" .labels) $release) }}
spec:
  selector:
    matchLabels:
      {{- include "codalta.selector" (merge (dict "component" "metrics") $release) | nindent 6 }}
  endpoints:
    {{- $monitor := . }}
    {{- range $port, $scheme := dict "http" (include "codalta.httpScheme" $) "metrics" "http" }}
    - port: {{ $port }}
      scheme: {{ $scheme }}
      interval: {{ $monitor.interval }}
      {{- if eq $scheme "https" }}
      {{- if not $monitor.tlsConfig }}
      {{- fail "monitoring.serviceMonitor.tlsConfig: listeners serve HTTPS, so give the `ca` and `serverName` that verify them" }}
      {{- end }}
      tlsConfig: {{ toJson $monitor.tlsConfig }}
      {{- end }}
      relabelings:
        - {action: replace, targetLabel: job, replacement: {{ include "codalta.job" $ }}}
        - {action: replace, targetLabel: component, sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_component]}
    {{- end }}
{{- end }}
{{- end }}
{{- with .Values.monitoring.rules }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "codalta.metadata" (merge (dict "labels" .labels) $release) }}
spec:
  {{- $.Files.Get "alerts.yaml" | replace "job=\"codalta\"" (printf "job=%q" (include "codalta.job" $)) | replace "docs/runbook.md" .runbookUrl | nindent 2 }}
{{- end }}
{{- end }}
{{- if .Values.monitoring.dashboards.enabled }}
{{- range $path, $_ := .Files.Glob "dashboards/*.json" }}
---
apiVersion: v1
kind: ConfigMap
{{ include "codalta.metadata" (merge (dict "suffix" (base $path | trimSuffix ".json") "labels" $.Values.monitoring.dashboards.labels) $release) }}
data:
  codalta-{{ base $path }}: |
    {{- $.Files.Get $path | nindent 4 }}
{{- end }}
{{- end }}
