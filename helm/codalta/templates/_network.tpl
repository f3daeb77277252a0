{{/* Lets nothing in, and lets out only DNS and what the values allow. */}}
{{- define "codalta.isolation" -}}
podSelector:
  matchLabels:
    {{- include "codalta.selector" . | nindent 4 }}
policyTypes: [Ingress, Egress]
egress:
  {{- /* OpenShift's DNS pods listen on 5353, and a policy sees the pod's port. */}}
  - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}, {port: 5353, protocol: UDP}, {port: 5353, protocol: TCP}]
  {{- with .Values.networkPolicy.egress }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}
