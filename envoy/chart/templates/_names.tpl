{{/* Truncated to 53 characters, so that the name with any suffix is a valid DNS label. */}}
{{- define "weir.name" -}}
{{- $derived := ternary .Release.Name (print .Release.Name "-mcp-weir") (contains "mcp-weir" .Release.Name) -}}
{{- .Values.fullnameOverride | default $derived | trunc 53 | trimSuffix "-" -}}
{{- end -}}

{{- define "weir.labels" -}}
app.kubernetes.io/name: mcp-weir
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{/* Takes (list $ "name-suffix"). */}}
{{- define "weir.metadata" -}}
{{- $root := index . 0 -}}
name: {{ print (include "weir.name" $root) (index . 1) | quote }}
namespace: {{ $root.Release.Namespace | quote }}
labels: {{- include "weir.labels" $root | nindent 2 }}
{{- end -}}

{{/* Includes the release namespace, because same-named releases may share a Gateway's namespace. */}}
{{- define "weir.gatewayResourceName" -}}
{{- include "weir.name" . -}}
{{- if ne (include "weir.gatewayNamespace" .) .Release.Namespace }}-{{ .Release.Namespace }}{{ end -}}
{{- end -}}

{{- define "weir.gatewayResourceMetadata" -}}
name: {{ include "weir.gatewayResourceName" . | quote }}
namespace: {{ include "weir.gatewayNamespace" . | quote }}
labels: {{- include "weir.labels" . | nindent 2 }}
{{- end -}}

{{- define "weir.gatewayNamespace" -}}
{{- .Values.filter.gateway.namespace | default .Release.Namespace -}}
{{- end -}}

{{- define "weir.gatewayRef" -}}
group: gateway.networking.k8s.io
kind: Gateway
name: {{ .Values.filter.gateway.name | quote }}
{{- end -}}

{{- define "weir.rulesConfigMap" -}}
{{- .Values.rules.configMap | default (print (include "weir.name" .) "-rules") -}}
{{- end -}}

{{- define "weir.filterKeySecret" -}}
{{- .Values.filter.keySecret | default (print (include "weir.name" .) "-filter-keys") -}}
{{- end -}}

{{- define "weir.collectorKeySecret" -}}
{{- .Values.collector.keySecret | default (print (include "weir.name" .) "-collector-key") -}}
{{- end -}}

{{- define "weir.trustedKeysConfigMap" -}}
{{- .Values.collector.trustedKeysConfigMap | default (print (include "weir.name" .) "-trusted-keys") -}}
{{- end -}}

{{- define "weir.collectorHost" -}}
{{- if .Values.collector.enabled -}}
{{ include "weir.name" . }}-collector.{{ .Release.Namespace }}.svc.{{ .Values.clusterDomain }}
{{- else -}}
{{ .Values.collector.host }}
{{- end -}}
{{- end -}}
