# The registry that holds the two images of `make package`, as <registry>/weir and <registry>/filter.
registry: registry.example.com/mcp-weir
# A Secret of type kubernetes.io/dockerconfigjson for that registry. Istio and Envoy Gateway pull
# the module themselves, without the node's credentials, so a private registry always needs one.
pullSecret: ""

# The image of the collector and of `weir sync`.
image:
  # Default: the chart's appVersion. `0.1.0@sha256:…` pins a digest.
  tag: ""
  pullPolicy: IfNotPresent

# The filter's WebAssembly module.
module:
  # Default: the chart's appVersion.
  tag: ""
  # Replaces the registry and the tag: oci://, https://, or file:// on Istio.
  url: ""
  # The digest of the image, or of the module at an https:// URL.
  sha256: ""
  # Istio: the kubelet mounts the module's image in the proxy's pod. It uses the node's credentials,
  # and a failed pull keeps the pod from starting. This needs Kubernetes image volumes.
  imageVolume: false

filter:
  # sidecar, gateway or waypoint (Istio), envoyGateway, or none for a collector alone.
  attach: sidecar
  # Installs everything, but gives the plugin no target. The filter fails closed, so a gateway that
  # serves traffic needs its keys and rules before the filter is attached.
  standby: false
  # Set to WasmPlugin for Istio versions before 1.30.
  istioKind: TrafficExtension
  # The version of istiod, such as 1.30.3. It is required for a waypoint in another namespace.
  istioVersion: ""
  # sidecar: the container's MCP port. gateway: the port that the gateway's pod listens on.
  port: 8080
  # sidecar: the pods' labels; by default `mcp-weir/filter: <name>`.
  # gateway: the labels of a gateway that Gateway API does not manage.
  # waypoint: the labels of the MCP servers' pods; by default, those that their Services select.
  selector: {}
  # gateway, waypoint, envoyGateway: the Gateway resource.
  gateway:
    name: ""
    # Default: the release's namespace, where an Istio gateway must be.
    namespace: ""
    # envoyGateway: the one listener whose HTTP/2 window is raised. Default: all.
    listener: ""
    # envoyGateway: the Envoy listeners that serve MCP, such as shop/edge/https. The chart shortens
    # their drain timeout, without which the overload settings act too late.
    xdsListeners: []
    # envoyGateway: the namespace of its Envoy pods.
    proxyNamespace: envoy-gateway-system
  # waypoint: the MCP servers' Services.
  services: []
  # waypoint: denies connections to the MCP servers' pods that do not come from the waypoint.
  authorizationPolicy:
    enabled: true
    # The waypoint's service account. Default: filter.gateway.name.
    serviceAccount: ""
    # Container ports that stay open to other clients, such as a metrics port.
    openPorts: []
  # envoyGateway: the MCP servers' HTTPRoutes.
  routes: []
  # envoyGateway: the `wasm` entries of the Gateway's own EnvoyExtensionPolicy. Envoy Gateway does
  # not merge that list, so on these routes they run only if they are repeated here.
  extraWasm: []
  # envoyGateway: the limit of open connections and requests from one proxy to one route's backend.
  # With 0, the chart renders no BackendTrafficPolicy.
  maxStreams: 50000
  # envoyGateway: the name of the SecurityPolicy's JWT provider that identifies callers.
  jwtProvider: ""
  # The server's name in rules and records. Default: taken from the route.
  server: ""
  # The workload name in records, for which the signing key must be authorized.
  # Default: <namespace>/<workload or Gateway>.
  workload: ""
  # The Secret with signing.key and digest.key, in the namespace of the proxy's pods.
  # Default: <name>-filter-keys.
  keySecret: ""
  # A request waits for its audit record inside the HTTP/2 stream window, so the window must be
  # above the message limit. With 0, the proxy's own setting applies.
  http2WindowMiB: 33
  # Settings of the proxy's container, which apply when its pods restart.
  proxy:
    # With null, the mesh's own settings apply.
    resources:
      requests: { cpu: 100m, memory: 512Mi }
      limits: { memory: 1Gi }
    # The size of Envoy's heap, to which the overload thresholds are relative. Raise it together
    # with the memory limit.
    maxHeapMiB: 1024
    # envoyGateway: the number of worker threads, each of which has its own Wasm VM. With 0, there
    # is one for each core of the node.
    concurrency: 4

rules:
  # The ConfigMap that `weir sync` watches. Default: <name>-rules.
  configMap: ""
  # The initial content of that ConfigMap, if it does not exist. Helm never changes it afterwards.
  # With "", the chart does not create it.
  initial: |
    version: 1
  # A rule file to render into the plugin without validation. There is then no ConfigMap and no
  # `weir sync`.
  inline: ""

collector:
  # false: send to the collector at `host`.
  enabled: true
  # With `enabled: false`: the collector's host name, such as
  # mcp-weir-collector.audit.svc.cluster.local.
  host: ""
  port: 7410
  # The Secret with checkpoint.key. Default: <name>-collector-key.
  keySecret: ""
  # The ConfigMap with trusted-keys.yaml. Default: <name>-trusted-keys.
  trustedKeysConfigMap: ""
  # The retention period, such as 90d. Default: nothing is deleted.
  retain: ""
  sqlite:
    size: 10Gi
    storageClass: ""
    existingClaim: ""
  postgres:
    # A Secret that holds a postgres:// URL. It replaces SQLite.
    secret: ""
    key: url
    # The PEM certificates of the database's CA, as in `--set-file collector.postgres.ca=ca.pem`.
    # The URL's `sslmode` then defaults to verify-full.
    ca: ""
    replicas: 2
  # For Envoy Gateway. In Istio, the mesh's mTLS covers this hop.
  tls:
    # The collector's certificate, in a Secret of type kubernetes.io/tls.
    secret: ""
    # The PEM certificate of the authority that signed it.
    ca: ""
  dashboard:
    # A Secret with access.yaml. Without one, only `kubectl port-forward` reaches the dashboard, and
    # nobody can approve.
    accessSecret: ""
    # With that Secret: the Service's port, which serves /metrics too.
    port: 7412
    # NetworkPolicy peers besides this namespace, such as Prometheus or an ingress.
    viewers: []
  # The destinations of records and checkpoints: the `sinks` list of docs/sinks.md.
  sinks: []
  # A Secret with the sinks' credentials, mounted at /etc/weir/sinks-secrets.
  sinkSecret: ""
  disruptionBudget:
    enabled: true
    maxUnavailable: 1
  networkPolicy:
    enabled: true
    # NetworkPolicy peers that may send records, besides this namespace and the gateway's.
    senders: []
  extraArgs: []
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []
  resources:
    requests: { cpu: 100m, memory: 128Mi }
    limits: { memory: 1Gi }
  podLabels: {}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

sync:
  resources:
    requests: { cpu: 10m, memory: 64Mi }
    limits: { memory: 512Mi }
  podLabels:
    # The controller connects only to the API server, and must start even if the mesh is down.
    sidecar.istio.io/inject: "false"
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

# For both pods. Where the platform assigns ids, as OpenShift does, set the three ids to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: { type: RuntimeDefault }

# <name> above. Default: the release's name, with -mcp-weir added unless it contains that.
fullnameOverride: ""
clusterDomain: cluster.local
