{{/* Short enough for the longest suffix. */}}
{{- define "codalta.name" -}}
{{- ternary .Release.Name (printf "%s-codalta" .Release.Name) (contains "codalta" .Release.Name) | trunc 50 | trimSuffix "-" -}}
{{- end }}

{{/* The `job` label of this release's metrics. It keeps two releases' alerts and graphs apart. */}}
{{- define "codalta.job" -}}
{{ .Release.Namespace }}/{{ include "codalta.name" . }}
{{- end }}

{{/* These take the root context, with `component` added where an object belongs to one. */}}
{{- define "codalta.selector" -}}
app.kubernetes.io/name: codalta
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- with .component }}
app.kubernetes.io/component: {{ . }}
{{- end }}
{{- end }}

{{- define "codalta.labels" -}}
{{ include "codalta.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Also takes `suffix` (by default the component), `labels` and `annotations`. */}}
{{- define "codalta.metadata" -}}
metadata:
  name: {{ list (include "codalta.name" .) (.suffix | default .component) | compact | join "-" }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (include "codalta.labels" . | fromYaml) (.labels | default dict) | toYaml | nindent 4 }}
  {{- with .annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
