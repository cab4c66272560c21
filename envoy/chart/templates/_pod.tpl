{{/* Templates that both pods use. Each takes (list $ "collector") or (list $ "sync"). */}}

{{- define "weir.podSelector" -}}
app.kubernetes.io/name: mcp-weir
app.kubernetes.io/instance: {{ (index . 0).Release.Name | quote }}
app.kubernetes.io/component: {{ index . 1 }}
{{- end -}}

{{- define "weir.podMetadata" -}}
{{- $settings := get (index . 0).Values (index . 1) -}}
{{- $annotations := deepCopy $settings.podAnnotations -}}
{{- /* The collector reads its sinks and the database CA only at startup, so a change must restart it. */ -}}
{{- with $settings.sinks }}{{ $_ := set $annotations "mcp-weir/sinks-hash" (toJson . | sha256sum) }}{{ end -}}
{{- with ($settings.postgres).ca }}{{ $_ := set $annotations "mcp-weir/database-ca-hash" (sha256sum .) }}{{ end -}}
{{- with $annotations -}}
annotations: {{- toYaml . | nindent 2 }}
{{ end -}}
labels:
  {{- merge (include "weir.podSelector" . | fromYaml) $settings.podLabels | toYaml | nindent 2 }}
{{- end -}}

{{- define "weir.podSpec" -}}
{{- $root := index . 0 -}}
{{- $settings := get $root.Values (index . 1) -}}
serviceAccountName: {{ include "weir.name" $root }}-{{ index . 1 }}
{{- /* A Service named weir would otherwise set WEIR_* variables. */}}
enableServiceLinks: false
securityContext: {{- toYaml $root.Values.podSecurityContext | nindent 2 }}
{{- with $root.Values.pullSecret }}
imagePullSecrets:
  - name: {{ quote . }}
{{- end }}
{{- range $field, $value := pick $settings "nodeSelector" "tolerations" "affinity" }}
{{- with $value }}
{{ $field }}: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
{{- end -}}

{{- define "weir.container" -}}
{{- $root := index . 0 -}}
name: {{ index . 1 }}
image: "{{ $root.Values.registry }}/weir:{{ $root.Values.image.tag | default $root.Chart.AppVersion }}"
imagePullPolicy: {{ $root.Values.image.pullPolicy }}
resources: {{- toYaml (get $root.Values (index . 1)).resources | nindent 2 }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
{{- end -}}
