{{/* Whether a component gets a setting. A secret goes only to the pods that use it. */}}
{{- define "codalta.gets" -}}
{{- if eq .component "migration" -}}
  {{- if regexMatch "^(CODALTA_DATABASE_URL$|PG)" .name }}yes{{ end -}}
{{- else if or (has .component (list "listener" "doctor")) (not (regexMatch "^CODALTA_(API_TOKEN$|OIDC_|MLLP_TLS_|HTTP_TLS_)" .name)) -}}
  yes
{{- end -}}
{{- end }}

{{- define "codalta.env" -}}
{{- $values := .Values -}}
{{- $settings := deepCopy $values.settings -}}
{{- if and $values.ingress.enabled (not (hasKey $values.secretSettings "CODALTA_PUBLIC_URL")) -}}
  {{- $settings = merge $settings (dict "CODALTA_PUBLIC_URL" (printf "https://%s" $values.ingress.host)) -}}
{{- end -}}
{{- $named := concat (keys $settings) (keys $values.secretSettings) -}}
{{- if not (has "CODALTA_FHIR_URL" $named) -}}
  {{- if not (has "CODALTA_HL7_TARGET" $named) -}}
    {{- fail "codes would go nowhere: set CODALTA_FHIR_URL, CODALTA_HL7_TARGET or both" -}}
  {{- end -}}
  {{- /* A pod has no disk that lasts. */ -}}
  {{- $settings = set $settings "CODALTA_OUTBOX" false -}}
{{- end -}}
- {name: CODALTA_REQUIRE_POSTGRESQL, value: "true"}
{{- range $name, $value := $settings }}
{{- if include "codalta.gets" (dict "component" $.component "name" $name) }}
- name: {{ $name }}
  {{- /* Helm would print 16000000 as 1.6e+07, and Kubernetes would expand $(NAME). */}}
  value: {{ kindIs "string" $value | ternary $value (toJson $value) | replace "$" "$$" | quote }}
{{- end }}
{{- end }}
{{- range $name, $source := $values.secretSettings }}
{{- if and (not (hasKey $values.settings $name)) (include "codalta.gets" (dict "component" $.component "name" $name)) }}
- name: {{ $name }}
  valueFrom:
    secretKeyRef: {name: {{ $source.secret | quote }}, key: {{ $source.key | quote }}}
{{- end }}
{{- end }}
{{- range $name, $_ := include "codalta.files" . | fromYaml }}
- {name: {{ $name }}, value: /etc/codalta/files/{{ $name }}}
{{- end }}
{{- range $name, $folder := include "codalta.folders" . | fromYaml }}
- {name: {{ $folder.setting }}, value: /etc/codalta/{{ $name }}}
{{- end }}
{{- with $values.extraEnv }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{/* The entries of `secretFiles` that a component gets. */}}
{{- define "codalta.files" -}}
{{- range $name, $source := .Values.secretFiles }}
{{- if include "codalta.gets" (dict "component" $.component "name" $name) }}
{{ $name }}: {{ toJson $source }}
{{- end }}
{{- end }}
{{- end }}

{{/* The site's own folders that a component gets. */}}
{{- define "codalta.folders" -}}
{{- $codesTexts := and (eq .component "listener") (ne (toString .Values.settings.CODALTA_CODE_REQUESTS) "0") }}
{{- if and .Values.pack.volume (or $codesTexts (has .component (list "coding" "doctor"))) }}
pack: {{ merge (dict "setting" "CODALTA_PACK") .Values.pack | toJson }}
{{- end }}
{{- if and .Values.site.volume (ne .component "migration") }}
site: {{ merge (dict "setting" "CODALTA_SITE_DIR") .Values.site | toJson }}
{{- end }}
{{- end }}

{{- define "codalta.httpScheme" -}}
{{ hasKey .Values.secretFiles "CODALTA_HTTP_TLS_CERTIFICATE" | ternary "https" "http" }}
{{- end }}
