{{- /*
Ingress gateways, sidecars and connections to a pod IP skip a waypoint. The action is DENY, because
Istio takes the union of ALLOW policies, so any other ALLOW policy would reopen the bypass.
*/ -}}
{{- $filter := .Values.filter -}}
{{- $policy := $filter.authorizationPolicy -}}
{{- if and (eq $filter.attach "waypoint") $policy.enabled (not $filter.standby) }}
{{- /* The keys are the policies' name suffixes, and the values are their pod labels. */}}
{{- $selectors := dict "" $filter.selector }}
{{- if not $filter.selector }}
  {{- $selectors = dict }}
  {{- range $service := $filter.services }}
    {{- $selector := dig "spec" "selector" dict (lookup "v1" "Service" $.Release.Namespace $service) }}
    {{- if not $selector }}
      {{- fail (printf "cannot read the pod selector of the Service %s, which the AuthorizationPolicy needs: set filter.selector to the labels of the MCP server's pods (`helm template` always requires this)" $service) }}
    {{- end }}
    {{- $_ := set $selectors (print "-" $service) $selector }}
  {{- end }}
{{- end }}
{{- range $suffix, $selector := $selectors }}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {{- include "weir.metadata" (list $ $suffix) | nindent 2 }}
spec:
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
  action: DENY
  rules:
    - from:
        - source:
            notServiceAccounts:
              - "{{ include "weir.gatewayNamespace" $ }}/{{ $policy.serviceAccount | default $filter.gateway.name }}"
      {{- with $policy.openPorts }}
      to:
        - operation:
            notPorts:
              {{- range . }}
              - {{ int . | quote }}
              {{- end }}
      {{- end }}
{{- end }}
{{- end }}
