{{/*
What all pods share. Takes the root context with `component`, and with `own`: the values that size and place it.
It ends inside the container, after its environment, so that the caller can go on from there.
*/}}
{{- define "codalta.pod" -}}
{{- $values := .Values -}}
{{- $gpu := dig "gpu" "enabled" false .own -}}
{{- $files := include "codalta.files" . | fromYaml -}}
{{- $folders := include "codalta.folders" . | fromYaml -}}
{{- $tag := $values.image.tag | default .Chart.AppVersion -}}
{{- $resources := deepCopy (.own.resources | default dict) -}}
{{- $tolerations := .own.tolerations | default list -}}
{{- if $gpu -}}
  {{- $tag = $values.image.gpuTag | default (printf "%s-gpu" $tag) -}}
  {{- $resources = merge $resources (dict "limits" (dict .own.gpu.resource 1)) -}}
  {{- $tolerations = append $tolerations (dict "key" .own.gpu.resource "operator" "Exists" "effect" "NoSchedule") -}}
{{- end -}}
metadata:
  labels:
    {{- merge (include "codalta.labels" . | fromYaml) $values.podLabels | toYaml | nindent 4 }}
  {{- with $values.podAnnotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  automountServiceAccountToken: false
  # A Service named codalta-mllp would set CODALTA_MLLP_PORT.
  enableServiceLinks: false
  securityContext:
    {{- merge (dict "runAsNonRoot" true) (deepCopy ($values.podSecurityContext | default dict)) (dict "seccompProfile" (dict "type" "RuntimeDefault")) | toYaml | nindent 4 }}
  {{- $optional := merge (pick .own "nodeSelector" "affinity" "runtimeClassName") (pick $values "priorityClassName" "serviceAccountName") }}
  {{- range $field, $value := merge (dict "tolerations" $tolerations) $optional (.spec | default dict) }}
  {{- with $value }}
  {{ $field }}: {{ toJson . }}
  {{- end }}
  {{- end }}
  {{- with $values.image.pullSecrets }}
  imagePullSecrets:
    {{- range . }}
    - name: {{ quote . }}
    {{- end }}
  {{- end }}
  volumes:
    - name: tmp
      emptyDir: {sizeLimit: 1Gi}
    {{- with $files }}
    - name: files
      projected:
        defaultMode: 0440
        sources:
          {{- range $name, $source := . }}
          - secret:
              name: {{ $source.secret | quote }}
              items: [{key: {{ $source.key | quote }}, path: {{ $name }}}]
          {{- end }}
    {{- end }}
    {{- range $name, $folder := $folders }}
    - name: {{ $name }}
      {{- toYaml $folder.volume | nindent 6 }}
    {{- end }}
    {{- with $values.extraVolumes }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  containers:
    - name: {{ .component }}
      image: {{ printf "%s:%s" $values.image.repository $tag | quote }}
      imagePullPolicy: {{ $values.image.pullPolicy }}
      command: [codalta]
      terminationMessagePolicy: FallbackToLogsOnError
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      resources:
        {{- toYaml $resources | nindent 8 }}
      volumeMounts:
        - {name: tmp, mountPath: /tmp}
        {{- if $files }}
        - {name: files, mountPath: /etc/codalta/files, readOnly: true}
        {{- end }}
        {{- range $name, $folder := $folders }}
        - {name: {{ $name }}, mountPath: /etc/codalta/{{ $name }}, readOnly: true{{ with $folder.subPath }}, subPath: {{ quote . }}{{ end }}}
        {{- end }}
        {{- with $values.extraVolumeMounts }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      env:
        {{- include "codalta.env" . | nindent 8 }}
        - {name: CODALTA_DEVICE, value: {{ ternary "cuda" "cpu" $gpu }}}
        # Libraries would otherwise start a thread for each of the node's cores.
        - name: OMP_NUM_THREADS
          {{- if dig "requests" "cpu" "" $resources }}
          valueFrom:
            resourceFieldRef: {resource: requests.cpu, divisor: "1"}
          {{- else }}
          value: "1"
          {{- end }}
{{- end }}
