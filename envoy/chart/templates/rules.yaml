{{- /*
This hook is rendered only if the ConfigMap is absent. As a regular resource, an upgrade or a rollback
would overwrite the operator's rules. A deleted ConfigMap is recreated with the active rules.
*/ -}}
{{- $name := include "weir.rulesConfigMap" . -}}
{{- if and (include "weir.usesSync" .) .Values.rules.initial (not (lookup "v1" "ConfigMap" .Release.Namespace $name)) }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ quote $name }}
  namespace: {{ quote .Release.Namespace }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
data:
  rules.yaml: {{ (include "weir.liveConfig" . | mustFromJson).rules | default .Values.rules.initial | quote }}
{{- end }}
