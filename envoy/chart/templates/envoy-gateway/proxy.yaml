{{- /* This resource takes effect when the Gateway's `parametersRef` references it. */ -}}
{{- if eq .Values.filter.attach "envoyGateway" }}
{{- $proxy := .Values.filter.proxy }}
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: EnvoyProxy
metadata: {{- include "weir.gatewayResourceMetadata" . | nindent 2 }}
spec:
  {{- /* Without `mergeType`, this resource would replace the GatewayClass's EnvoyProxy. */}}
  mergeType: StrategicMerge
  {{- /* By default, a module would process and record calls that authorization then denies. */}}
  filterOrder:
    - { name: envoy.filters.http.wasm, after: envoy.filters.http.rbac }
  {{- with $proxy.concurrency }}
  concurrency: {{ int . }}
  {{- end }}
  bootstrap:
    type: JSONPatch
    jsonPatches:
      - op: replace
        path: /overload_manager
        value: {{- include "weir.overloadManager" . | nindent 10 }}
      - op: add
        path: /memory_allocator_manager
        value: {{ include "weir.allocatorManager" . }}
  provider:
    type: Kubernetes
    kubernetes:
      envoyDeployment:
        container:
          {{- with $proxy.resources }}
          resources: {{- toYaml . | nindent 12 }}
          {{- end }}
          env: {{- include "weir.keyEnv" . | nindent 12 }}
{{- end }}
