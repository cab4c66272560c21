{{- $filter := .Values.filter -}}
{{- if include "weir.isIstio" . }}
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  {{- include "weir.gatewayResourceMetadata" . | nindent 2 }}
  annotations:
    {{- /* Waypoints, and gateways with filtered clusters, get only the clusters that something names. */}}
    envoyfilter.istio.io/referenced-services: {{ include "weir.collectorHost" . | quote }}
spec:
  {{- if include "weir.usesLabelSelector" . }}
  workloadSelector:
    labels: {{- include "weir.proxyLabels" . | nindent 6 }}
  {{- else }}
  targetRefs:
    - {{ include "weir.gatewayRef" . | indent 6 | trim }}
  {{- end }}
  configPatches:
    - applyTo: NETWORK_FILTER
      match:
        context: {{ eq $filter.attach "gateway" | ternary "GATEWAY" "SIDECAR_INBOUND" }}
        listener:
          {{- if eq $filter.attach "waypoint" }}
          name: main_internal
          {{- else }}
          portNumber: {{ int $filter.port }}
          {{- end }}
          filterChain:
            filter:
              name: envoy.filters.network.http_connection_manager
      patch:
        operation: MERGE
        value:
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
            {{- /* envoy/envoy.yaml explains this timeout. */}}
            drain_timeout: 0.5s
            {{- if $filter.http2WindowMiB }}
            http2_protocol_options:
              initial_stream_window_size: {{ include "weir.streamWindow" . }}
              initial_connection_window_size: {{ include "weir.connectionWindow" . }}
            {{- end }}
{{- end }}
