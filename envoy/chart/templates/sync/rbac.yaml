{{- if include "weir.usesSync" . }}
{{- $name := include "weir.name" . }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "weir.metadata" (list . "-sync") | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "weir.metadata" (list . "-sync") | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [{{ include "weir.rulesConfigMap" . | quote }}]
    verbs: [get, list, watch]
  {{- if include "weir.isIstio" . }}
  - apiGroups: [extensions.istio.io]
    resources: [{{ lower .Values.filter.istioKind }}s]
  {{- else }}
  - apiGroups: [gateway.envoyproxy.io]
    resources: [envoyextensionpolicies]
  {{- end }}
    resourceNames: [{{ quote $name }}]
    verbs: [get, list, watch, patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "weir.metadata" (list . "-sync") | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ $name }}-sync
subjects:
  - kind: ServiceAccount
    name: {{ $name }}-sync
    namespace: {{ quote .Release.Namespace }}
{{- end }}
