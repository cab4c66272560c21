{{- if and (eq .Values.filter.attach "envoyGateway") .Values.filter.http2WindowMiB }}
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: ClientTrafficPolicy
metadata: {{- include "weir.gatewayResourceMetadata" . | nindent 2 }}
spec:
  targetRefs:
    - {{ include "weir.gatewayRef" . | indent 6 | trim }}
      {{- with .Values.filter.gateway.listener }}
      sectionName: {{ quote . }}
      {{- end }}
  http2:
    initialStreamWindowSize: {{ include "weir.streamWindow" . | quote }}
    initialConnectionWindowSize: {{ include "weir.connectionWindow" . | quote }}
{{- end }}
