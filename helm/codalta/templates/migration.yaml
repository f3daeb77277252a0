{{- if .Values.migration.hook }}
{{- $hook := dict "helm.sh/hook" "pre-install,pre-upgrade" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $migration := dict "Values" .Values "Release" .Release "Chart" .Chart "component" "migration" "own" .Values.delivery "annotations" $hook "spec" (dict "restartPolicy" "Never") }}
{{- if .Values.networkPolicy.enabled }}
# The release's own policies do not exist yet, and the namespace may deny by default.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "codalta.metadata" (merge (dict "annotations" (dict "helm.sh/hook-weight" "-1")) $migration) }}
spec:
  {{- include "codalta.isolation" $migration | nindent 2 }}
---
{{- end }}
apiVersion: batch/v1
kind: Job
{{ include "codalta.metadata" $migration }}
spec:
  backoffLimit: 3
  template:
    {{- include "codalta.pod" $migration | nindent 4 }}
          args: [migrate]
{{- end }}
