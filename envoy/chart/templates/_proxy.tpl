{{/* Templates that configure the proxy's own pod, on Istio and Envoy Gateway. */}}

{{/* The proxy container's environment variables that hold the filter's keys. */}}
{{- define "weir.keyEnv" -}}
{{- $secret := include "weir.filterKeySecret" . -}}
- name: WEIR_SIGNING_KEY
  valueFrom:
    secretKeyRef: { name: {{ quote $secret }}, key: signing.key }
- name: WEIR_DIGEST_KEY
  valueFrom:
    secretKeyRef: { name: {{ quote $secret }}, key: digest.key }
{{- end -}}

{{/*
The overload manager of envoy/envoy.yaml, which explains it. Istio's bootstrap already has the
connection limit, and Envoy rejects a duplicate resource monitor.
*/}}
{{- define "weir.overloadManager" -}}
refresh_interval: 0.1s
buffer_factory_config: { minimum_account_to_track_power_of_two: 20 }
resource_monitors:
  - name: envoy.resource_monitors.fixed_heap
    typed_config:
      "@type": type.googleapis.com/envoy.extensions.resource_monitors.fixed_heap.v3.FixedHeapConfig
      max_heap_size_bytes: {{ mul .Values.filter.proxy.maxHeapMiB 1048576 }}
  {{- if not (include "weir.isIstio" .) }}
  - name: envoy.resource_monitors.global_downstream_max_connections
    typed_config:
      "@type": type.googleapis.com/envoy.extensions.resource_monitors.downstream_connections.v3.DownstreamConnectionsConfig
      max_active_downstream_connections: 50000
  {{- end }}
actions:
  - name: envoy.overload_actions.reduce_timeouts
    triggers: [{ name: envoy.resource_monitors.fixed_heap, threshold: { value: 0.15 } }]
    typed_config:
      "@type": type.googleapis.com/envoy.config.overload.v3.ScaleTimersOverloadActionConfig
      timer_scale_factors: [{ timer: HTTP_DOWNSTREAM_CONNECTION_IDLE, min_timeout: 1s }]
  - name: envoy.overload_actions.reset_high_memory_stream
    triggers:
      - name: envoy.resource_monitors.fixed_heap
        scaled: { scaling_threshold: 0.2, saturation_threshold: 0.5 }
  - name: envoy.overload_actions.stop_accepting_requests
    triggers: [{ name: envoy.resource_monitors.fixed_heap, threshold: { value: 0.95 } }]
{{- end -}}

{{/* The allocator settings of envoy/envoy.yaml. */}}
{{- define "weir.allocatorManager" -}}
{ bytes_to_release: "134217728", memory_release_interval: 1s }
{{- end -}}
