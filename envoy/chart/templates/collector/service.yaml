{{- if .Values.collector.enabled }}
apiVersion: v1
kind: Service
metadata:
  {{- include "weir.metadata" (list . "-collector") | nindent 2 }}
    {{- /* Records bypass the namespace's waypoint, if there is one. */}}
    istio.io/use-waypoint: none
spec:
  selector: {{- include "weir.podSelector" (list . "collector") | nindent 4 }}
  ports:
    {{- /* Istio gives the cluster HTTP/2 because of the port's protocol. */}}
    - { name: grpc, appProtocol: grpc, port: {{ int .Values.collector.port }}, targetPort: grpc }
    {{- if .Values.collector.dashboard.accessSecret }}
    - { name: http-dashboard, appProtocol: http, port: {{ int .Values.collector.dashboard.port }}, targetPort: dashboard }
    {{- end }}
{{- end }}
