# Envoy with mcp-weir in front of one MCP server. docs/envoy.md explains it.
# Change the three addresses marked CHANGE. `weir run` and the tests load this same file.

node:
  id: mcp-gateway  # the workload's name in every record
  cluster: mcp-gateway

admin:
  # The admin interface has no authentication, and can enable logs that contain credentials. It is
  # therefore a Unix socket that only Envoy's user can open (384 is mode 0600).
  address: { pipe: { path: /tmp/mcp-weir-admin.sock, mode: 384 } }

static_resources:
  listeners:
    - name: mcp
      address: { socket_address: { address: 127.0.0.1, port_value: 8080 } }  # CHANGE: where clients connect
      filter_chains:
        - filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: mcp
                server_header_transformation: PASS_THROUGH
                # A request has a timeout, but an event stream may stay idle indefinitely.
                request_headers_timeout: 30s
                request_timeout: 300s
                # The default of 5 s delays the overload actions below, which then come too late.
                drain_timeout: 0.5s
                stream_idle_timeout: 0s
                http_protocol_options: { enable_trailers: true }
                # On HTTP/2 a whole message waits in this window until its record is stored,
                # so the window must exceed the filter's limit of 32 MiB.
                http2_protocol_options:
                  initial_stream_window_size: 41943040
                  initial_connection_window_size: 83886080
                # The filter refuses an upgrade unless `pass_paths` lists its path.
                upgrade_configs: [{ upgrade_type: websocket }]
                route_config:
                  virtual_hosts:
                    - name: mcp
                      domains: ["*"]
                      routes:
                        - match: { prefix: / }
                          route: { cluster: mcp-server, timeout: 0s }
                http_filters:
                  # Authentication (jwt_authn, RBAC) goes here, before mcp-weir.
                  - name: mcp-weir
                    # The filter and its rules are in a separate file, which Envoy reloads
                    # whenever a file is renamed into its directory.
                    config_discovery:
                      type_urls: [type.googleapis.com/envoy.extensions.filters.http.wasm.v3.Wasm]
                      config_source:
                        path_config_source:
                          path: /etc/envoy/weir/filter.yaml
                          watched_directory: { path: /etc/envoy/weir }
                  - name: envoy.filters.http.router
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
                      suppress_envoy_headers: true

    # Serves the read-only admin paths that monitoring needs.
    - name: metrics
      address: { socket_address: { address: 127.0.0.1, port_value: 9901 } }
      bypass_overload_manager: true
      filter_chains:
        - filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: metrics
                route_config:
                  virtual_hosts:
                    - name: metrics
                      domains: ["*"]
                      routes:
                        - match:
                            safe_regex: { regex: "/(stats|stats/prometheus|clusters|ready)" }
                            headers: [{ name: ":method", string_match: { exact: GET } }]
                          route: { cluster: envoy-admin }
                http_filters:
                  - name: envoy.filters.http.router
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router

  clusters:
    - name: mcp-server  # the server's name in rules and records
      type: LOGICAL_DNS
      dns_lookup_family: ALL
      load_assignment:
        cluster_name: mcp-server
        endpoints:
          - lb_endpoints:
              - endpoint:
                  address: { socket_address: { address: localhost, port_value: 3000 } }  # CHANGE: the MCP server
      # Every open event stream counts against these thresholds, whose default is 1,024.
      circuit_breakers:
        thresholds: [{ max_connections: 50000, max_pending_requests: 50000, max_requests: 50000 }]
      typed_extension_protocol_options:
        envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
          "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
          # Node and uvicorn close an idle connection after 5 s; a call sent just then would fail.
          common_http_protocol_options: { idle_timeout: 4s }
          explicit_http_config:
            http_protocol_options: { enable_trailers: true }

    - name: weir-collector
      type: LOGICAL_DNS
      dns_lookup_family: ALL
      load_assignment:
        cluster_name: weir-collector
        endpoints:
          - lb_endpoints:
              - endpoint:
                  address: { socket_address: { address: localhost, port_value: 7410 } }  # CHANGE: `weir collect`
      typed_extension_protocol_options:
        envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
          "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
          explicit_http_config:
            http2_protocol_options:
              # Calls wait for this connection, so a failed collector must be detected quickly.
              connection_keepalive: { interval: 5s, timeout: 5s }

    - name: envoy-admin
      load_assignment:
        cluster_name: envoy-admin
        endpoints:
          - lb_endpoints:
              - endpoint:
                  address: { pipe: { path: /tmp/mcp-weir-admin.sock } }

# Returns the heap that large messages used to the operating system.
memory_allocator_manager: { bytes_to_release: "134217728", memory_release_interval: 1s }

# A result that the filter has forwarded stays in Envoy's buffers until the client reads it. These
# actions drop the clients that do not.
overload_manager:
  refresh_interval: 0.1s
  buffer_factory_config: { minimum_account_to_track_power_of_two: 20 }
  resource_monitors:
    - name: envoy.resource_monitors.fixed_heap
      typed_config:
        "@type": type.googleapis.com/envoy.extensions.resource_monitors.fixed_heap.v3.FixedHeapConfig
        max_heap_size_bytes: 1073741824
    - name: envoy.resource_monitors.global_downstream_max_connections
      typed_config:
        "@type": type.googleapis.com/envoy.extensions.resource_monitors.downstream_connections.v3.DownstreamConnectionsConfig
        max_active_downstream_connections: 50000
  actions:
    # HTTP/1.1: a connection whose response is complete but unread counts as idle.
    - name: envoy.overload_actions.reduce_timeouts
      triggers: [{ name: envoy.resource_monitors.fixed_heap, threshold: { value: 0.15 } }]
      typed_config:
        "@type": type.googleapis.com/envoy.config.overload.v3.ScaleTimersOverloadActionConfig
        timer_scale_factors: [{ timer: HTTP_DOWNSTREAM_CONNECTION_IDLE, min_timeout: 1s }]
    # HTTP/2: the streams with the highest memory usage are reset first.
    - name: envoy.overload_actions.reset_high_memory_stream
      triggers:
        - name: envoy.resource_monitors.fixed_heap
          scaled: { scaling_threshold: 0.2, saturation_threshold: 0.5 }
    - name: envoy.overload_actions.stop_accepting_requests
      triggers: [{ name: envoy.resource_monitors.fixed_heap, threshold: { value: 0.95 } }]
