{{- with .Values.networkPolicy }}
{{- if .enabled }}
{{- $release := dict "Values" $.Values "Release" $.Release "Chart" $.Chart }}
{{- /* Always first in a list of peers, which would admit everyone if it were empty. */}}
{{- $ownNamespace := list (dict "podSelector" dict) }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "codalta.metadata" $release }}
spec:
  {{- include "codalta.isolation" $release | nindent 2 }}
  # MLLP, HTTP and the workers' metrics. Not every network plug-in resolves a port's name.
  ingress:
    - ports: [{port: 2575}]
      from: {{ concat $ownNamespace .mllpFrom | toJson }}
    - ports: [{port: 8000}]
      from: {{ concat $ownNamespace .httpFrom .metricsFrom | toJson }}
    - ports: [{port: 9100}]
      from: {{ concat $ownNamespace .metricsFrom | toJson }}
{{- end }}
{{- end }}
