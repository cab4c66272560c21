{{- if eq .Values.filter.attach "envoyGateway" }}
{{- $url := include "weir.moduleUrl" . }}
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: EnvoyExtensionPolicy
metadata: {{- include "weir.pluginMetadata" . | nindent 2 }}
spec:
  {{- include "weir.routeTargets" . | nindent 2 }}
  wasm:
    {{- with .Values.filter.extraWasm }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
    - name: mcp-weir
      failOpen: false
      env:
        hostKeys: [WEIR_SIGNING_KEY, WEIR_DIGEST_KEY]
      code:
        {{- if hasPrefix "oci://" $url }}
        type: Image
        image:
          url: {{ trimPrefix "oci://" $url | quote }}
          {{- with .Values.pullSecret }}
          pullSecretRef:
            name: {{ quote . }}
          {{- end }}
        {{- else }}
        type: HTTP
        http:
          url: {{ quote $url }}
        {{- end }}
          {{- with .Values.module.sha256 }}
          sha256: {{ quote . }}
          {{- end }}
      config:
        {{- include "weir.pluginConfig" . | nindent 8 }}
        {{- if include "weir.usesSync" . }}
        {{- /* Kubernetes replaces this list as a whole, so an upgrade must copy the active rules. */}}
        {{- range $key, $value := pick (include "weir.liveConfig" . | mustFromJson) "rules" "revision" }}
        {{ $key }}: {{ quote $value }}
        {{- end }}
        {{- end }}
{{- end }}
