{{- $stages := dict "coding" "'reading', 'coding'" "delivery" "'delivery', 'sending', 'polling', 'purging', 'reconciling'" -}}
{{- $scaled := false -}}
{{- range $queue, $names := $stages }}
{{- $scaling := (get $.Values $queue).autoscaling }}
{{- if $scaling.enabled }}
{{- $scaled = true }}
{{- if gt (int $scaling.minReplicas) (int $scaling.maxReplicas) }}
{{- fail (printf "%s.autoscaling: minReplicas is above maxReplicas" $queue) }}
{{- end }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
{{ include "codalta.metadata" (dict "Release" $.Release "Chart" $.Chart "component" $queue) }}
spec:
  scaleTargetRef:
    name: {{ include "codalta.name" $ }}-{{ $queue }}
  minReplicaCount: {{ $scaling.minReplicas }}
  maxReplicaCount: {{ $scaling.maxReplicas }}
  pollingInterval: 15
  triggers:
    - type: postgresql
      authenticationRef:
        name: {{ include "codalta.name" $ }}
      metadata:
        # Work that is due or under way. More workers would not help what is held or backed off.
        query: SELECT count(*) FROM jobs WHERE stage IN ({{ $names }}) AND (due_at <= now() OR token IS NOT NULL)
        targetQueryValue: {{ $scaling.documentsPerReplica | int | quote }}
{{- end }}
{{- end }}
{{- if $scaled }}
{{- $database := .Values.secretSettings.CODALTA_DATABASE_URL }}
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
{{ include "codalta.metadata" (dict "Release" .Release "Chart" .Chart) }}
spec:
  secretTargetRef:
    - {parameter: connection, name: {{ $database.secret | quote }}, key: {{ $database.key | quote }}}
{{- end }}
