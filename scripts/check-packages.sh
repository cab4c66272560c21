#!/usr/bin/env bash
# Makes the packages from a debug build, and uses each as a user would, outside the checkout.
#
#   scripts/check-packages.sh MODULE      embeds MODULE; reuses the workspace's build
#   scripts/check-packages.sh --install   gets weir by `cargo install --git` from the last commit,
#                                         which builds most dependencies, and the module, again
#
# It needs the tools of `scripts/tools.sh rust envoy kube`, and curl.
set -euo pipefail
shopt -s inherit_errexit

fail() { echo "check-packages.sh: $*" >&2; exit 1; }
log_step() { echo "checking $*"; }

[[ $# == 1 ]] || fail "usage: scripts/check-packages.sh MODULE | --install"
root=$(cd "$(dirname "$0")/.." && pwd)
target=$(realpath -m "${CARGO_TARGET_DIR:-$root/target}")
envoy=${WEIR_ENVOY:-$(command -v envoy)}
work_directory=$(mktemp -d)

stop_jobs() {
  local running
  read -ra running < <(jobs -pr | xargs)
  ((${#running[@]} == 0)) || kill "${running[@]}" || true
  wait
}
trap 'stop_jobs; rm -rf "$work_directory"' EXIT

# wait_for_address FILE PATTERN: waits for a matching line, and prints its loopback address.
wait_for_address() {
  local deadline=$((SECONDS + 120))
  until grep -s "$2" "$1" | grep -Eo -m 1 '127\.0\.0\.1:[0-9]+'; do
    ((SECONDS < deadline)) || fail "timed out waiting for '$2' in: $(cat "$1")"
    sleep 0.2
  done
}

send_request() { curl --silent --show-error --fail-with-body --noproxy '*' --max-time 60 "$@"; }

# unpack_image ARCHIVE DIRECTORY: extracts the last layer. ORAS validates the layout and digests.
unpack_image() {
  local layer
  oras copy --no-tty --from-oci-layout --to-oci-layout "$1:$version" "$2.copy:$version" >/dev/null
  layer=$(oras manifest fetch --oci-layout "$2.copy:$version" | jq -er \
    '.layers[-1] | select(.mediaType == "application/vnd.oci.image.layer.v1.tar+gzip") | .digest')
  mkdir -m 755 "$2"
  tar -xpzf "$2.copy/blobs/sha256/${layer#sha256:}" -C "$2"
  oras manifest fetch-config --oci-layout "$2.copy:$version" >"$2.json"
  [[ $(jq -r '.rootfs.diff_ids[-1]' "$2.json") == \
    "sha256:$(gunzip <"$2.copy/blobs/sha256/${layer#sha256:}" | sha256sum | cut -d ' ' -f 1)" ]] ||
    fail "the configuration of $1 names another layer"
}

# Starts an Envoy as a stub MCP server that returns one fixed response.
start_server() {
  local config
  config=$(jq -n '{
    jsonrpc: "2.0", id: 1,
    result: {content: [{type: "text", text: ({title: "Tea", avatar: ("x" * 500)} | tojson)}]}
  } as $response | {address: {socket_address: {address: "127.0.0.1", port_value: 0}}} as $ephemeral | {
    admin: $ephemeral,
    static_resources: {listeners: [$ephemeral + {filter_chains: [{filters: [{name: "http", typed_config: {
      "@type": "type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager",
      stat_prefix: "server",
      http_filters: [{name: "router", typed_config: {
        "@type": "type.googleapis.com/envoy.extensions.filters.http.router.v3.Router"
      }}],
      route_config: {virtual_hosts: [{name: "server", domains: ["*"], routes: [{
        match: {prefix: "/"},
        direct_response: {status: 200, body: {inline_string: ($response | tojson)}},
        response_headers_to_add: [{header: {key: "content-type", value: "application/json"}}]
      }]}]}
    }}]}]}]}
  }')
  "$envoy" --disable-hot-restart --concurrency 1 --log-level error \
    --admin-address-path server.admin --config-yaml "$config" &
  send_request "http://$(wait_for_address server.admin .)/listeners" >server.listeners
  server=$(wait_for_address server.listeners .)
}

call_tool() {
  send_request "http://$gateway/mcp" --json \
    '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"'"$1"'","arguments":{}}}'
}

if [[ $1 == --install ]]; then
  log_step "cargo install --git"
  # The shared build directory may have a build script output that embeds no module.
  (cd "$root" && cargo clean --quiet --package weir)
  env -u WEIR_EMBED_MODULE CARGO_BUILD_BUILD_DIR="$target" cargo install --locked --debug \
    --git "file://$root" weir --root "$work_directory/built" --target-dir "$work_directory/target"
  weir=$work_directory/built/bin/weir
  module=$(find "$target/debug/build" -path '*/wasm-dev/mcp_weir.wasm' -printf '%T@ %p\n' |
    sort -n | tail -n 1 | cut -d ' ' -f 2-)
else
  module=$(realpath -e "$1")
  (cd "$root" && WEIR_EMBED_MODULE=$module cargo build --locked --workspace --bin weir)
  weir=$work_directory/weir
  strip -o "$weir" "$target/debug/weir"
fi
cd "$work_directory"
version=$("$weir" --version | cut -d ' ' -f 2)

log_step "the checksums"
"$root/scripts/package.sh" "$weir" "$module" packages >/dev/null
(cd packages && sha256sum --check --strict SHA256SUMS)

log_step "the chart"
helm template "packages/mcp-weir-$version.tgz" >manifests.yaml
grep -q "/filter:$version" manifests.yaml || fail "the chart names another module"

log_step "the module's image"
unpack_image "packages/mcp-weir-filter-$version.oci.tar" filter
cmp filter/plugin.wasm "$module"

log_step "the collector's image"
unpack_image packages/mcp-weir-"$version"-linux-*.oci.tar image
grep -q 'BEGIN CERTIFICATE' image/etc/ssl/certs/ca-certificates.crt || fail "no CA certificates"
mapfile -t variables < <(jq -r '.config.Env[]' image.json)
if ((EUID == 0)); then
  container_command=("$(command -v chroot)" --userspec="$(jq -r .config.User image.json)" image)
else
  container_command=("$(command -v unshare)" --map-root-user --root=image)
fi
container_command=(env -i "${variables[@]}" "${container_command[@]}" "$(jq -r '.config.Entrypoint[0]' image.json)")
"${container_command[@]}" keygen >/dev/null
"${container_command[@]}" collect --listen 127.0.0.1:0 --health 127.0.0.1:0 >collector.log 2>&1 &
send_request "http://$(wait_for_address collector.log health)/readyz" >/dev/null
stop_jobs
"${container_command[@]}" verify >/dev/null

log_step "the tarball"
tar -xzf packages/mcp-weir-"$version"-linux-*.tar.gz
installed=$work_directory/mcp-weir-$version/weir
start_server
run=(run --upstream "http://$server" --listen 127.0.0.1:0 --workers 1 --data data)
if env -i PATH=/usr/bin:/bin WEIR_ENVOY=absent "$installed" "${run[@]}" 2>stderr.log; then fail "it ran with no Envoy"; fi
grep -q 'pip install' stderr.log || fail "the error has no Envoy installation hint: $(cat stderr.log)"
cat >rules.yaml <<'RULES'
version: 1
reshape:
  objects: [{ object: item, tools: [get_item], keep: [title], noise: [avatar] }]
policy:
  rules: [{ id: no-wipes, action: deny, tools: [wipe] }]
RULES
env -i PATH=/usr/bin:/bin "WEIR_ENVOY=$envoy" "$installed" "${run[@]}" --rules rules.yaml >run.log 2>&1 &
gateway=$(wait_for_address run.log 'listening on http')
call_tool get_item | jq -e '.result.content[0].text | fromjson == {title: "Tea"}' >/dev/null ||
  fail "the result was not trimmed"
call_tool wipe | jq -e .result.isError >/dev/null || fail "the denied call was not refused"
stop_jobs
"$installed" events --data data --json >events.json
grep -q no-wipes events.json || fail "the refusal was not recorded"
"$installed" verify --data data
