{{- /* Rejects values that would install successfully but filter no traffic or reach no collector. */ -}}
{{- $filter := .Values.filter -}}
{{- $collector := .Values.collector -}}
{{- $attach := $filter.attach -}}

{{- if and (has $attach (list "waypoint" "envoyGateway")) (not $filter.gateway.name) -}}
  {{- fail (printf "filter.attach=%s needs filter.gateway.name" $attach) -}}
{{- end -}}
{{- if and (eq $attach "gateway") (eq (empty $filter.gateway.name) (empty $filter.selector)) -}}
  {{- fail "filter.attach=gateway needs either filter.gateway.name or filter.selector" -}}
{{- end -}}
{{- if and (eq $attach "gateway") (ne (include "weir.gatewayNamespace" .) .Release.Namespace) -}}
  {{- fail "Istio attaches a plugin only to a gateway of its own namespace: install the release in filter.gateway.namespace" -}}
{{- end -}}
{{- if and (has $attach (list "sidecar" "none")) (or $filter.gateway.name $filter.gateway.namespace) -}}
  {{- fail "filter.gateway needs filter.attach=gateway, waypoint or envoyGateway" -}}
{{- end -}}
{{- if ne (eq $attach "waypoint") (not (empty $filter.services)) -}}
  {{- fail "filter.services and filter.attach=waypoint must be set together" -}}
{{- end -}}
{{- if ne (eq $attach "envoyGateway") (not (empty $filter.routes)) -}}
  {{- fail "filter.routes and filter.attach=envoyGateway must be set together" -}}
{{- end -}}
{{- if and (eq $attach "envoyGateway") (hasPrefix "file:" .Values.module.url) -}}
  {{- fail "Envoy Gateway cannot load module.url from a file" -}}
{{- end -}}
{{- if and (ne $attach "envoyGateway") $filter.jwtProvider -}}
  {{- fail "filter.jwtProvider needs filter.attach=envoyGateway" -}}
{{- end -}}
{{- if and (ne $attach "envoyGateway") $filter.extraWasm -}}
  {{- fail "filter.extraWasm needs filter.attach=envoyGateway" -}}
{{- end -}}
{{- if and .Values.module.imageVolume (or .Values.module.url (eq $attach "envoyGateway")) -}}
  {{- fail "module.imageVolume needs Istio, and cannot be combined with module.url" -}}
{{- end -}}

{{- /* A suffix such as -distroless is not a prerelease, so only the numbers are compared. */ -}}
{{- $istioVersion := regexFind "[0-9]+\\.[0-9]+\\.[0-9]+" $filter.istioVersion -}}
{{- if and (eq $attach "waypoint") (ne (include "weir.gatewayNamespace" .) .Release.Namespace) (semverCompare "<1.30.3" ($istioVersion | default "0.0.0")) -}}
  {{- fail "a waypoint in another namespace crash-loops before Istio 1.30.3: set filter.istioVersion to your Istio's version if it is 1.30.3 or later, or else use a waypoint in the release's namespace" -}}
{{- end -}}
{{- if and (include "weir.isIstio" .) $istioVersion -}}
  {{- if semverCompare "<1.28.0" $istioVersion -}}
    {{- fail "the filter needs Istio 1.28 or later" -}}
  {{- else if and (eq $filter.istioKind "TrafficExtension") (semverCompare "<1.30.0" $istioVersion) -}}
    {{- fail "Istio before 1.30 needs filter.istioKind=WasmPlugin" -}}
  {{- end -}}
{{- end -}}

{{- if and $collector.postgres.ca (not $collector.postgres.secret) -}}
  {{- fail "collector.postgres.ca needs collector.postgres.secret" -}}
{{- end -}}
{{- if eq $collector.enabled (not (empty $collector.host)) -}}
  {{- fail "collector.host and collector.enabled=false must be set together" -}}
{{- end -}}
{{- if and (include "weir.isIstio" .) (or $collector.tls.secret $collector.tls.ca) -}}
  {{- fail "collector.tls is for Envoy Gateway; in Istio, put the collector in the mesh" -}}
{{- end -}}
{{- if and (eq $attach "envoyGateway") $collector.enabled (ne (empty $collector.tls.secret) (empty $collector.tls.ca)) -}}
  {{- fail "collector.tls.secret and collector.tls.ca must be set together" -}}
{{- end -}}
{{- if and (ne $attach "none") (gt (max (len (include "weir.collectorCluster" .)) (len (include "weir.collectorHost" .))) 125) -}}
  {{- fail "the collector's cluster name is over the filter's limit of 125 bytes: set a shorter fullnameOverride" -}}
{{- end -}}
