{{- /* A coding worker's settings and folders, on the CPU: the workers may hold every GPU. */ -}}
{{- $doctor := dict "Values" .Values "Release" .Release "Chart" .Chart "component" "doctor" "own" (omit .Values.coding "gpu") "spec" (dict "restartPolicy" "Never") -}}
{{- $pod := printf "%s\n      args: [doctor]" (include "codalta.pod" $doctor) | fromYaml -}}
{{- $annotations := merge (dict "helm.sh/hook" "test") .Values.podAnnotations -}}
apiVersion: v1
kind: Pod
{{ include "codalta.metadata" (merge (dict "labels" .Values.podLabels "annotations" $annotations) $doctor) }}
spec:
  {{- toYaml $pod.spec | nindent 2 }}
