{{- define "weir.istioWasm" -}}
url: {{ include "weir.moduleUrl" . | quote }}
{{- with .Values.module.sha256 }}
sha256: {{ quote . }}
{{- end }}
{{- with .Values.pullSecret }}
imagePullSecret: {{ quote . }}
{{- end }}
{{- /* The filter fails closed, and Envoy starts a new VM after a trap. */}}
failStrategy: FAIL_RELOAD
vmConfig:
  env:
    - { name: WEIR_SIGNING_KEY, valueFrom: HOST }
    - { name: WEIR_DIGEST_KEY, valueFrom: HOST }
pluginConfig: {{- include "weir.pluginConfig" . | nindent 2 }}
{{- end -}}

{{- if include "weir.isIstio" . }}
{{- $filter := .Values.filter }}
apiVersion: extensions.istio.io/v1alpha1
kind: {{ $filter.istioKind }}
metadata: {{- include "weir.pluginMetadata" . | nindent 2 }}
spec:
  {{- /* This phase runs after authentication and authorization. */}}
  phase: STATS
  {{- if $filter.standby }}
  selector:
    matchLabels:
      mcp-weir/standby: matches-no-pod
  {{- else if eq $filter.attach "waypoint" }}
  {{- /* No `match`: a waypoint gives Istio no port to match, so one would turn the filter off. */}}
  targetRefs:
    {{- range $filter.services }}
    - { group: "", kind: Service, name: {{ quote . }} }
    {{- end }}
  {{- else }}
  {{- if include "weir.usesLabelSelector" . }}
  selector:
    matchLabels: {{- include "weir.proxyLabels" . | nindent 6 }}
  {{- else }}
  targetRefs:
    - {{ include "weir.gatewayRef" . | indent 6 | trim }}
  {{- end }}
  match:
    {{- /* Istio counts a gateway's listeners as the client side. */}}
    - mode: {{ eq $filter.attach "sidecar" | ternary "SERVER" "CLIENT" }}
      ports:
        - number: {{ int $filter.port }}
  {{- end }}
  {{- if eq $filter.istioKind "TrafficExtension" }}
  wasm: {{- include "weir.istioWasm" . | nindent 4 }}
  {{- else }}
  {{- include "weir.istioWasm" . | nindent 2 }}
  {{- end }}
{{- end }}
