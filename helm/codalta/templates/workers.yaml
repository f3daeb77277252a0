{{- /* A batch must end within its lease, and Celery ends a coding turn after three. */ -}}
{{- $grace := .Values.settings.CODALTA_LEASE_SECONDS | default 120 | float64 | mulf 3 | ceil | add 30 -}}
{{- range $queue := list "coding" "delivery" }}
{{- $own := get $.Values $queue }}
{{- $worker := dict "Values" $.Values "Release" $.Release "Chart" $.Chart "component" $queue "own" $own "spec" (dict "terminationGracePeriodSeconds" $grace) }}
---
apiVersion: apps/v1
kind: Deployment
{{ include "codalta.metadata" $worker }}
spec:
  {{- if not $own.autoscaling.enabled }}
  replicas: {{ $own.replicas }}
  {{- end }}
  strategy:
    {{- if dig "gpu" "enabled" false $own }}
    # There may be no spare GPU for a new pod until an old one has gone.
    rollingUpdate: {maxUnavailable: 1, maxSurge: 0}
    {{- else }}
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
    {{- end }}
  selector:
    matchLabels:
      {{- include "codalta.selector" $worker | nindent 6 }}
  template:
    {{- include "codalta.pod" $worker | nindent 4 }}
            - {name: CODALTA_HOST, value: 0.0.0.0}
            - {name: CODALTA_METRICS_PORT, value: "9100"}
            - {name: CODALTA_HEARTBEAT_FILE, value: /tmp/heartbeat}
          args: [worker, --queue={{ $queue }}]
          ports:
            - {name: metrics, containerPort: 9100}
          # The file appears once the pack is loaded, and stays fresh through an outage of the broker or database.
          startupProbe:
            exec: {command: [sh, -c, "find /tmp/heartbeat -mmin -1 | grep -q ."]}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 120
          livenessProbe:
            exec: {command: [sh, -c, "find /tmp/heartbeat -mmin -2 | grep -q ."]}
            periodSeconds: 30
            timeoutSeconds: 10
            failureThreshold: 4
{{- end }}
