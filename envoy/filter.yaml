# The filter and its rules, as the resource that envoy.yaml watches (ECDS).
# `weir sync` checks a rule file and writes it into `rules` below.

resources:
  - "@type": type.googleapis.com/envoy.config.core.v3.TypedExtensionConfig
    name: mcp-weir
    typed_config:
      "@type": type.googleapis.com/envoy.extensions.filters.http.wasm.v3.Wasm
      config:
        name: mcp-weir
        # Fails closed, and starts a new VM. With any other policy a worker stays broken.
        failure_policy: FAIL_RELOAD
        vm_config:
          # Unsent records are stored under this id, so do not change it across upgrades.
          vm_id: mcp-weir
          runtime: envoy.wasm.runtime.v8
          code: { local: { filename: /etc/envoy/mcp-weir.wasm } }
          # Taken from Envoy's environment, which keeps the keys out of /config_dump.
          environment_variables:
            host_env_keys: [WEIR_SIGNING_KEY, WEIR_DIGEST_KEY]
        configuration:
          "@type": type.googleapis.com/google.protobuf.StringValue
          value: |
            {
              "collector": { "cluster": "weir-collector" },
              "rules": "version: 1\n"
            }
