{{- if and .Values.collector.enabled .Values.collector.postgres.ca }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "weir.metadata" (list . "-database-ca") | nindent 2 }}
data:
  ca.crt: {{ quote .Values.collector.postgres.ca }}
{{- end }}
