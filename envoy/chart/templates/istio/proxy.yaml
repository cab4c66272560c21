{{- /*
`deployment` is a strategic merge patch for the proxy's Deployment. Istio applies it to a Gateway whose
`parametersRef` references this ConfigMap; otherwise the operator applies it with `kubectl patch`.
*/ -}}
{{- if include "weir.isIstio" . }}
{{- $proxy := .Values.filter.proxy }}
{{- $isSidecar := eq .Values.filter.attach "sidecar" }}
{{- $bootstrapName := print (include "weir.gatewayResourceName" .) "-bootstrap" }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "weir.gatewayResourceMetadata" . | nindent 2 }}
data:
  deployment: |
    spec:
      template:
        {{- if $isSidecar }}
        metadata:
          labels: {{- include "weir.proxyLabels" . | nindent 12 }}
        {{- end }}
        spec:
          containers:
            - name: istio-proxy
              {{- if $isSidecar }}
              image: auto
              {{- end }}
              {{- with $proxy.resources }}
              resources: {{- toYaml . | nindent 16 }}
              {{- end }}
              env:
                {{- include "weir.keyEnv" . | nindent 16 }}
                - { name: ISTIO_BOOTSTRAP_OVERRIDE, value: /etc/mcp-weir/bootstrap/overload.json }
              volumeMounts:
                - { name: mcp-weir-bootstrap, mountPath: /etc/mcp-weir/bootstrap, readOnly: true }
                {{- if .Values.module.imageVolume }}
                - { name: mcp-weir-module, mountPath: /etc/mcp-weir/module, readOnly: true }
                {{- end }}
          volumes:
            {{- /* The volume is optional, so that the pod still starts after `helm uninstall`. */}}
            - { name: mcp-weir-bootstrap, configMap: { name: {{ quote $bootstrapName }}, optional: true } }
            {{- if .Values.module.imageVolume }}
            - name: mcp-weir-module
              image:
                reference: {{ include "weir.moduleImage" . }}{{ with .Values.module.sha256 }}@sha256:{{ . }}{{ end }}
            {{- end }}
---
{{- /* Istio rejects other keys in a Gateway's parameters, so the bootstrap has its own ConfigMap. */}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ quote $bootstrapName }}
  namespace: {{ include "weir.gatewayNamespace" . | quote }}
  labels: {{- include "weir.labels" . | nindent 4 }}
data:
  overload.json: {{ dict "overload_manager" (include "weir.overloadManager" . | fromYaml) "memory_allocator_manager" (include "weir.allocatorManager" . | fromYaml) | toJson | quote }}
{{- end }}
