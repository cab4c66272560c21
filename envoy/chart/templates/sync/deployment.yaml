{{- if include "weir.usesSync" . }}
{{- $pod := list . "sync" }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "weir.metadata" (list . "-sync") | nindent 2 }}
spec:
  replicas: 1
  {{- /* Two concurrent versions could validate the same rule file differently. */}}
  strategy:
    type: Recreate
  selector:
    matchLabels: {{- include "weir.podSelector" $pod | nindent 6 }}
  template:
    metadata: {{- include "weir.podMetadata" $pod | nindent 6 }}
    spec:
      {{- include "weir.podSpec" $pod | nindent 6 }}
      containers:
        - {{ include "weir.container" $pod | indent 10 | trim }}
          args:
            - sync
            - --namespace={{ .Release.Namespace }}
            - --plugin={{ include "weir.pluginKind" . }}/{{ include "weir.name" . }}
{{- end }}
