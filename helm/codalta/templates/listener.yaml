{{- $listener := dict "Values" .Values "Release" .Release "Chart" .Chart "component" "listener" "own" .Values.listener -}}
{{- $selector := include "codalta.selector" $listener | fromYaml -}}
{{- $scheme := include "codalta.httpScheme" . | upper -}}
{{- $spread := dict "topologyKey" "kubernetes.io/hostname" "maxSkew" 1 "whenUnsatisfiable" "ScheduleAnyway" "labelSelector" (dict "matchLabels" $selector) -}}
{{- $spec := dict "terminationGracePeriodSeconds" 45 "topologySpreadConstraints" (list $spread) -}}
apiVersion: apps/v1
kind: Deployment
{{ include "codalta.metadata" $listener }}
spec:
  replicas: {{ .Values.listener.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{ toJson $selector }}
  template:
    {{- include "codalta.pod" (set $listener "spec" $spec) | nindent 4 }}
            - {name: CODALTA_HOST, value: 0.0.0.0}
            - {name: CODALTA_MLLP_PORT, value: "2575"}
            - {name: CODALTA_HTTP_PORT, value: "8000"}
          args: [listen]
          ports:
            - {name: mllp, containerPort: 2575}
            - {name: http, containerPort: 8000}
          # No probe touches the broker, and only readiness touches the database.
          startupProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 10
            timeoutSeconds: 8
          lifecycle:
            preStop:
              # Keeps listening until the Services have dropped this pod.
              exec: {command: [sleep, "5"]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "codalta.metadata" $listener }}
spec:
  maxUnavailable: {{ .Values.listener.maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{ toJson $selector }}
