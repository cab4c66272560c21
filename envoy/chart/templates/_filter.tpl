{{- define "weir.isIstio" -}}
{{- if has .Values.filter.attach (list "sidecar" "gateway" "waypoint") }}true{{ end -}}
{{- end -}}

{{- define "weir.usesSync" -}}
{{- if and (ne .Values.filter.attach "none") (not .Values.rules.inline) }}true{{ end -}}
{{- end -}}

{{- define "weir.pluginKind" -}}
{{- if include "weir.isIstio" . }}{{ .Values.filter.istioKind }}{{ else }}EnvoyExtensionPolicy{{ end -}}
{{- end -}}

{{- define "weir.pluginMetadata" -}}
{{ include "weir.metadata" (list . "") }}
{{- if include "weir.usesSync" . }}
annotations:
  mcp-weir/rules-from: {{ include "weir.rulesConfigMap" . | quote }}
{{- end }}
{{- end -}}

{{- define "weir.moduleImage" -}}
{{ .Values.registry }}/filter:{{ .Values.module.tag | default .Chart.AppVersion }}
{{- end -}}

{{- define "weir.moduleUrl" -}}
{{- if .Values.module.imageVolume -}}
file:///etc/mcp-weir/module/plugin.wasm
{{- else -}}
{{ .Values.module.url | default (print "oci://" (include "weir.moduleImage" .)) }}
{{- end -}}
{{- end -}}

{{- define "weir.collectorCluster" -}}
{{- if include "weir.isIstio" . -}}
outbound|{{ int .Values.collector.port }}||{{ include "weir.collectorHost" . }}
{{- else -}}
mcp-weir/{{ .Release.Namespace }}/{{ include "weir.name" . }}
{{- end -}}
{{- end -}}

{{/*
The filter's configuration. With `weir sync` it omits the rules, so Helm cannot restore old ones.
Rule files are encoded with `quote`, because `toYaml` does not preserve a byte order mark.
*/}}
{{- define "weir.pluginConfig" -}}
collector:
  cluster: {{ include "weir.collectorCluster" . | quote }}
  authority: {{ include "weir.collectorHost" . | quote }}
{{- with .Values.filter.server }}
server: {{ quote . }}
{{- end }}
{{- if .Values.filter.workload }}
workload: {{ quote .Values.filter.workload }}
{{- else if eq .Values.filter.attach "envoyGateway" }}
workload: "{{ include "weir.gatewayNamespace" . }}/{{ .Values.filter.gateway.name }}"
{{- end }}
{{- with .Values.filter.jwtProvider }}
jwt_key: {{ quote . }}
{{- end }}
{{- with .Values.rules.inline }}
rules: {{ quote . }}
revision: "helm-{{ $.Release.Revision }}"
{{- end }}
{{- end -}}

{{/* The filter configuration of the live plugin resource of any kind, as JSON. */}}
{{- define "weir.liveConfig" -}}
{{- $name := include "weir.name" . -}}
{{- $config := dict -}}
{{- $istio := "extensions.istio.io/v1alpha1" -}}
{{- range $kind, $api := dict "TrafficExtension" $istio "WasmPlugin" $istio "EnvoyExtensionPolicy" "gateway.envoyproxy.io/v1alpha1" -}}
  {{- if $.Capabilities.APIVersions.Has (print $api "/" $kind) -}}
    {{- with (lookup $api $kind $.Release.Namespace $name).spec -}}
      {{- $wasm := .wasm | default . -}}
      {{- if kindIs "slice" $wasm }}{{ $wasm = last $wasm }}{{ end -}}
      {{- $config = $wasm.pluginConfig | default $wasm.config | default $config -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- toJson $config -}}
{{- end -}}

{{- define "weir.proxyLabels" -}}
{{- .Values.filter.selector | default (dict "mcp-weir/filter" (include "weir.name" .)) | toYaml -}}
{{- end -}}

{{/* True if Istio selects the proxies by labels instead of by a Gateway resource. */}}
{{- define "weir.usesLabelSelector" -}}
{{- if or (eq .Values.filter.attach "sidecar") (not .Values.filter.gateway.name) }}true{{ end -}}
{{- end -}}

{{- define "weir.streamWindow" -}}
{{- mul .Values.filter.http2WindowMiB 1048576 -}}
{{- end -}}

{{/* Twice the stream window, so that one paused request does not stall its connection. */}}
{{- define "weir.connectionWindow" -}}
{{- mul (include "weir.streamWindow" .) 2 -}}
{{- end -}}

{{/* The targets of an Envoy Gateway policy. Without `mergeType`, it would replace the Gateway's. */}}
{{- define "weir.routeTargets" -}}
mergeType: StrategicMerge
targetRefs:
  {{- range ternary (list "mcp-weir-standby") .Values.filter.routes .Values.filter.standby }}
  - { group: gateway.networking.k8s.io, kind: HTTPRoute, name: {{ quote . }} }
  {{- end }}
{{- end -}}
