{{- $filter := .Values.filter -}}
{{- if and (eq $filter.attach "envoyGateway") $filter.maxStreams }}
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: BackendTrafficPolicy
metadata: {{- include "weir.metadata" (list . "") | nindent 2 }}
spec:
  {{- include "weir.routeTargets" . | nindent 2 }}
  {{- /* Every open event stream counts against these limits, whose default is 1,024. */}}
  circuitBreaker:
    maxConnections: {{ int $filter.maxStreams }}
    maxPendingRequests: {{ int $filter.maxStreams }}
    maxParallelRequests: {{ int $filter.maxStreams }}
  {{- /* By default, Envoy ends a response after 15 s, or after 5 idle minutes. */}}
  timeout:
    http: { requestTimeout: 0s, streamIdleTimeout: 0s }
{{- end }}
