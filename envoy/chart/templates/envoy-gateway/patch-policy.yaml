{{- /* Envoy Gateway 1.9 has no other API for a module's cluster or for a listener's drain timeout. */ -}}
{{- if eq .Values.filter.attach "envoyGateway" }}
{{- $cluster := include "weir.collectorCluster" . | quote }}
{{- $host := include "weir.collectorHost" . | quote }}
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: EnvoyPatchPolicy
metadata: {{- include "weir.gatewayResourceMetadata" . | nindent 2 }}
spec:
  targetRef: {{- include "weir.gatewayRef" . | nindent 4 }}
  type: JSONPatch
  jsonPatches:
    - type: type.googleapis.com/envoy.config.cluster.v3.Cluster
      name: {{ $cluster }}
      operation:
        op: add
        path: ""
        value:
          name: {{ $cluster }}
          type: STRICT_DNS
          dns_lookup_family: V4_PREFERRED
          connect_timeout: 2s
          load_assignment:
            cluster_name: {{ $cluster }}
            endpoints:
              - lb_endpoints:
                  - endpoint:
                      address:
                        socket_address:
                          address: {{ $host }}
                          port_value: {{ int .Values.collector.port }}
          typed_extension_protocol_options:
            envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
              "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
              common_http_protocol_options:
                {{- /* The Service balances connections, so new replicas receive load only after a reconnect. */}}
                max_connection_duration: 60s
              explicit_http_config:
                http2_protocol_options:
                  {{- /* The keepalive detects a failed replica within the 10 s acknowledgement timeout. */}}
                  connection_keepalive: { interval: 2s, timeout: 3s }
          {{- with .Values.collector.tls.ca }}
          transport_socket:
            name: envoy.transport_sockets.tls
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.UpstreamTlsContext
              sni: {{ $host }}
              common_tls_context:
                alpn_protocols: [h2]
                {{- /* Envoy's default maximum for upstream connections is TLS 1.2. */}}
                tls_params: { tls_maximum_protocol_version: TLSv1_3 }
                validation_context:
                  trusted_ca:
                    inline_string: {{ quote . }}
                  match_typed_subject_alt_names:
                    - { san_type: DNS, matcher: { exact: {{ $host }} } }
          {{- end }}
    {{- range $listener := .Values.filter.gateway.xdsListeners }}
    - type: type.googleapis.com/envoy.config.listener.v3.Listener
      name: {{ quote $listener }}
      operation:
        op: add
        jsonPath: "..filters[?(@.name=='envoy.filters.network.http_connection_manager')].typed_config"
        path: drain_timeout
        value: 0.5s
    {{- end }}
{{- end }}
