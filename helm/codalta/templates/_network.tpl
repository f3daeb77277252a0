{{/* Lets nothing in, and lets out only DNS, what the values allow, and the HL7 target's port if they do not. */}}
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
  {{- if and .Values.settings.CODALTA_HL7_TARGET (ne (.component | default "") "migration") }}
  {{- $port := .Values.settings.CODALTA_HL7_TARGET | splitList ":" | last | int }}
  {{- $allowed := false }}
  {{- range .Values.networkPolicy.egress }}
    {{- $allowed = or $allowed (not .ports) }}
    {{- range .ports }}
      {{- $allowed = or $allowed (and (le (int .port) $port) (le $port (int (.endPort | default .port)))) }}
    {{- end }}
  {{- end }}
  {{- if not $allowed }}
  - ports: [{port: {{ $port }}}]
  {{- end }}
  {{- end }}
{{- end }}
