{{- if .Values.collector.enabled }}
{{- $collector := .Values.collector }}
{{- $pod := list . "collector" }}
{{- /* The keys of both dictionaries are directory names under /etc/weir. */}}
{{- $configMaps := dict "trust" (include "weir.trustedKeysConfigMap" .) }}
{{- if $collector.sinks }}{{ $_ := set $configMaps "sinks" (print (include "weir.name" .) "-sinks") }}{{ end }}
{{- if $collector.postgres.ca }}{{ $_ := set $configMaps "database" (print (include "weir.name" .) "-database-ca") }}{{ end }}
{{- $secrets := dict }}
{{- range $directory, $name := dict "tls" $collector.tls.secret "sinks-secrets" $collector.sinkSecret "access" $collector.dashboard.accessSecret }}
{{- if $name }}{{ $_ := set $secrets $directory $name }}{{ end }}
{{- end }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "weir.metadata" (list . "-collector") | nindent 2 }}
automountServiceAccountToken: false
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "weir.metadata" (list . "-collector") | nindent 2 }}
spec:
  replicas: {{ empty $collector.postgres.secret | ternary 1 (int $collector.postgres.replicas) }}
  strategy:
    {{- if $collector.postgres.secret }}
    type: RollingUpdate
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
    {{- else }}
    {{- /* SQLite has one writer. */}}
    type: Recreate
    {{- end }}
  selector:
    matchLabels: {{- include "weir.podSelector" $pod | nindent 6 }}
  template:
    metadata: {{- include "weir.podMetadata" $pod | nindent 6 }}
    spec:
      {{- include "weir.podSpec" $pod | nindent 6 }}
      {{- if $collector.postgres.secret }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "weir.podSelector" $pod | nindent 14 }}
      {{- end }}
      containers:
        - {{ include "weir.container" $pod | indent 10 | trim }}
          args:
            - collect
            - --listen=0.0.0.0:7410
            - --health=0.0.0.0:7411
            {{- if $collector.dashboard.accessSecret }}
            - --dashboard=0.0.0.0:7412
            - --access=/etc/weir/access/access.yaml
            {{- else }}
            - --dashboard=127.0.0.1:7412
            {{- end }}
            {{- if $collector.tls.secret }}
            - --tls-cert=/etc/weir/tls/tls.crt
            - --tls-key=/etc/weir/tls/tls.key
            {{- end }}
            {{- with $collector.retain }}
            - {{ print "--retain=" . | quote }}
            {{- end }}
            {{- range $collector.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- /* These settings are environment variables, so that `kubectl exec … weir events` inherits them. */}}
          env:
            - { name: WEIR_DATA, value: /var/lib/weir }
            - { name: WEIR_TRUSTED_KEYS, value: /etc/weir/trust/trusted-keys.yaml }
            - name: WEIR_CHECKPOINT_KEY
              valueFrom:
                secretKeyRef: { name: {{ include "weir.collectorKeySecret" . | quote }}, key: checkpoint.key }
            {{- with $collector.postgres.secret }}
            - name: WEIR_DATABASE
              valueFrom:
                secretKeyRef: { name: {{ quote . }}, key: {{ quote $collector.postgres.key }} }
            {{- end }}
            {{- if $collector.postgres.ca }}
            - { name: PGSSLROOTCERT, value: /etc/weir/database/ca.crt }
            - { name: PGSSLMODE, value: verify-full }
            {{- end }}
            {{- if $collector.sinks }}
            - { name: WEIR_SINKS, value: /etc/weir/sinks/sinks.yaml }
            {{- end }}
            {{- with $collector.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - { name: grpc, containerPort: 7410 }
            - { name: health, containerPort: 7411 }
            {{- if $collector.dashboard.accessSecret }}
            - { name: dashboard, containerPort: 7412 }
            {{- end }}
          {{- /* The period is short because calls block during a restart; the threshold allows for a migration. */}}
          startupProbe:
            httpGet: { path: /healthz, port: health }
            periodSeconds: 1
            failureThreshold: 600
          readinessProbe:
            httpGet: { path: /readyz, port: health }
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: { path: /healthz, port: health }
            timeoutSeconds: 5
          volumeMounts:
            - { name: data, mountPath: /var/lib/weir }
            - { name: tmp, mountPath: /tmp }
            {{- range $directory, $_ := merge (dict) $configMaps $secrets }}
            - { name: {{ $directory }}, mountPath: /etc/weir/{{ $directory }}, readOnly: true }
            {{- end }}
            {{- with $collector.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: data
          {{- if $collector.postgres.secret }}
          emptyDir: {}
          {{- else }}
          persistentVolumeClaim:
            claimName: {{ $collector.sqlite.existingClaim | default (print (include "weir.name" .) "-collector") | quote }}
          {{- end }}
        - name: tmp
          emptyDir: {}
        {{- range $directory, $name := $configMaps }}
        - { name: {{ $directory }}, configMap: { name: {{ quote $name }} } }
        {{- end }}
        {{- range $directory, $name := $secrets }}
        - { name: {{ $directory }}, secret: { secretName: {{ quote $name }} } }
        {{- end }}
        {{- with $collector.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}
