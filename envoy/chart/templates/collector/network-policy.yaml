{{- if and .Values.collector.enabled .Values.collector.networkPolicy.enabled }}
{{- $namespaces := list .Release.Namespace (include "weir.gatewayNamespace" .) }}
{{- if eq .Values.filter.attach "envoyGateway" }}
{{- $namespaces = append $namespaces .Values.filter.gateway.proxyNamespace }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "weir.metadata" (list . "-collector") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "weir.podSelector" (list . "collector") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - from:
        {{- range $namespaces | compact | uniq }}
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: {{ quote . }}
        {{- end }}
        {{- with .Values.collector.networkPolicy.senders }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      ports:
        - port: grpc
        {{- /* In an ambient mesh, all traffic arrives on the HBONE port. */}}
        - port: 15008
    {{- if .Values.collector.dashboard.accessSecret }}
    - from:
        - podSelector: {}
        {{- with .Values.collector.dashboard.viewers }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      ports:
        - port: dashboard
        - port: 15008
    {{- end }}
    {{- /* Any source is allowed, because an ambient mesh rewrites the probes' source address. This port serves no data. */}}
    - ports:
        - port: health
{{- end }}
