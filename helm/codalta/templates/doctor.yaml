{{- /* A coding worker's settings, folders and size. It keeps off GPU nodes, where the workers may hold every GPU. */ -}}
{{- $own := .Values.coding -}}
{{- if .Values.coding.gpu.enabled -}}
  {{- $own = merge (pick .Values.coding "resources") (omit .Values.delivery "resources") -}}
{{- end -}}
{{- $doctor := dict "Values" .Values "Release" .Release "Chart" .Chart "component" "doctor" "own" $own "spec" (dict "restartPolicy" "Never") -}}
{{- $pod := printf "%s\n      args: [doctor]" (include "codalta.pod" $doctor) | fromYaml -}}
{{- $annotations := merge (dict "helm.sh/hook" "test") .Values.podAnnotations -}}
apiVersion: v1
kind: Pod
{{ include "codalta.metadata" (merge (dict "labels" .Values.podLabels "annotations" $annotations) $doctor) }}
spec:
  {{- toYaml $pod.spec | nindent 2 }}
