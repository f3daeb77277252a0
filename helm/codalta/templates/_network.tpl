{{/* Lets nothing in, and lets out only DNS and what the values allow. */}}
{{- define "codalta.isolation" -}}
podSelector:
  matchLabels:
    {{- include "codalta.selector" . | nindent 4 }}
policyTypes: [Ingress, Egress]
egress:
  - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
  {{- with .Values.networkPolicy.egress }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}
