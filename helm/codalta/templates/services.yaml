{{- $listener := dict "Release" .Release "Chart" .Chart "component" "listener" -}}
{{- range $name, $service := .Values.service }}
apiVersion: v1
kind: Service
{{ include "codalta.metadata" (merge (dict "suffix" $name "annotations" $service.annotations) $listener) }}
spec:
  type: {{ $service.type }}
  {{- if ne $service.type "ClusterIP" }}
  # Keeps the sender's address, which the network policy needs.
  externalTrafficPolicy: Local
  {{- end }}
  {{- with $service.loadBalancerSourceRanges }}
  loadBalancerSourceRanges: {{ toJson . }}
  {{- end }}
  selector:
    {{- include "codalta.selector" $listener | nindent 4 }}
  ports:
    - {name: {{ $name }}, port: {{ $service.port }}, targetPort: {{ $name }}{{ with $service.nodePort }}, nodePort: {{ . }}{{ end }}}
---
{{- end }}
{{- with .Values.ingress }}
{{- if .enabled }}
apiVersion: networking.k8s.io/v1
kind: Ingress
{{ include "codalta.metadata" (dict "Release" $.Release "Chart" $.Chart "annotations" .annotations) }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls:
    - hosts: [{{ required "ingress.host: name the host that the Ingress serves" .host | quote }}]
      {{- with .tlsSecret }}
      secretName: {{ quote . }}
      {{- end }}
  rules:
    - host: {{ quote .host }}
      http:
        paths:
          {{- range list "/fhir" "/api" "/review" }}
          - path: {{ . }}
            pathType: Prefix
            backend:
              service: {name: {{ include "codalta.name" $ }}-http, port: {name: http}}
          {{- end }}
{{- end }}
{{- end }}
