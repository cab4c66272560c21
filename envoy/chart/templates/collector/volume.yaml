{{- $collector := .Values.collector -}}
{{- if and $collector.enabled (not $collector.postgres.secret) (not $collector.sqlite.existingClaim) }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "weir.metadata" (list . "-collector") | nindent 2 }}
  annotations:
    {{- /* The volume is retained when the release is uninstalled. */}}
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- with $collector.sqlite.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests:
      storage: {{ quote $collector.sqlite.size }}
{{- end }}
