#!/usr/bin/env bash
# Builds all release artifacts from a built `weir` and module, without a container engine. The
# images and the tarball are reproducible.
#
#   scripts/package.sh WEIR MODULE OUTPUT_DIRECTORY
#
# CA_BUNDLE names the PEM file that the collector's image trusts. The default is Mozilla's list as
# Debian ships it, and not this machine's bundle, which may hold private authorities.
set -euo pipefail
shopt -s inherit_errexit
umask 022

fail() { echo "package.sh: $*" >&2; exit 2; }

[[ $# == 3 ]] || fail "usage: scripts/package.sh WEIR MODULE OUTPUT_DIRECTORY"
[[ $(uname -s) == Linux ]] || fail "the collector's image needs a weir that was built on Linux"
for program in helm jq; do
  command -v $program >/dev/null || fail "$program is missing; see scripts/tools.sh kube"
done

root=$(cd "$(dirname "$0")/.." && pwd)
weir=$(realpath -e "$1")
module=$(realpath -e "$2")
[[ $(head -c 4 "$module" | tr -d '\0') == asm ]] || fail "$2 is not a WebAssembly module"
version=$("$weir" --version | cut -d ' ' -f 2)
case $(uname -m) in
  x86_64) architecture=amd64 ;;
  aarch64) architecture=arm64 ;;
  *) fail "no image platform is known for $(uname -m)" ;;
esac

work_directory=$(mktemp -d)
trap 'rm -rf "$work_directory"' EXIT
packages=$work_directory/packages
mkdir "$packages"

# create_archive DIRECTORY: writes a tar stream with normalized order, times and owners.
create_archive() {
  (cd "$1" && tar --create --sort=name --mtime="@${SOURCE_DATE_EPOCH:-0}" \
    --owner=0 --group=0 --numeric-owner -- *)
}

compute_sha256() { sha256sum <"$1" | cut -d ' ' -f 1; }

# store_blob LAYOUT TYPE: stores standard input in an image layout, and prints its descriptor.
store_blob() {
  local temporary_file digest
  temporary_file=$(mktemp -p "$1")
  cat >"$temporary_file"
  digest=$(compute_sha256 "$temporary_file")
  jq -nc --arg type "application/vnd.oci.image.$2" --arg digest "sha256:$digest" \
    --argjson size "$(wc -c <"$temporary_file")" '{mediaType: $type, digest: $digest, size: $size}'
  install -D -m 644 "$temporary_file" "$1/blobs/sha256/$digest"
  rm "$temporary_file"
}

# build_image DIRECTORY CONFIG: writes an OCI image layout with one layer as a tar stream.
build_image() {
  local layout=$1.layout layer config manifest
  mkdir "$layout"
  create_archive "$1" >"$1.tar"
  layer=$(gzip -n <"$1.tar" | store_blob "$layout" layer.v1.tar+gzip)
  config=$(jq -nc --arg architecture $architecture --arg layer "sha256:$(compute_sha256 "$1.tar")" \
    --argjson config "$2" \
    '{os: "linux", $architecture, $config, rootfs: {type: "layers", diff_ids: [$layer]}}' |
    store_blob "$layout" config.v1+json)
  manifest=$(jq -nc --argjson config "$config" --argjson layer "$layer" --arg version "$version" '{
    schemaVersion: 2, mediaType: "application/vnd.oci.image.manifest.v1+json",
    $config, layers: [$layer],
    annotations: {"org.opencontainers.image.version": $version}
  }' | store_blob "$layout" manifest.v1+json)
  jq -nc --argjson manifest "$manifest" --arg tag "$version" '{
    schemaVersion: 2,
    manifests: [$manifest + {annotations: {"org.opencontainers.image.ref.name": $tag}}]
  }' >"$layout/index.json"
  echo '{"imageLayoutVersion":"1.0.0"}' >"$layout/oci-layout"
  create_archive "$layout"
}

# Istio and Envoy Gateway take an ordinary image whose last layer holds plugin.wasm.
build_filter_image() {
  install -D -m 644 "$module" "$work_directory/filter/plugin.wasm"
  build_image "$work_directory/filter" '{}'
}

# add_libraries ROOT: copies the dynamic loader and the shared libraries of `weir` into ROOT.
add_libraries() {
  local listing directory name path
  listing=$(ldd "$weir" 2>/dev/null) || return 0 # A static program has none.
  # All libraries are installed in the C library's directory, which the loader always searches.
  directory=$(dirname "$(awk '$1 ~ /^libc\./ { print $3 }' <<<"$listing")")
  while read -r name _ path _; do
    if [[ $name == /* ]]; then
      install -D "$name" "$1$name"
    elif [[ -n $path ]]; then
      install -D "$path" "$1$directory/$name"
    fi
  done <<<"$listing"
  # Before glibc 2.34, looking up a host name loads these.
  for path in "$directory"/lib{nss_dns,nss_files,resolv}.so.2; do
    if [[ -e $path ]]; then install -D "$path" "$1$path"; fi
  done
}

build_weir_image() {
  local files=$work_directory/weir notice
  install -D "$weir" "$files/usr/local/bin/weir"
  add_libraries "$files"
  mkdir -p "$files/etc/ssl/certs" "$files/var/lib"
  mkdir -m 1777 "$files/tmp" "$files/var/lib/weir"
  if [[ -n ${CA_BUNDLE:-} ]]; then
    cat "$CA_BUNDLE"
  else
    awk 1 /usr/share/ca-certificates/mozilla/*.crt || fail "install ca-certificates, or set CA_BUNDLE"
  fi >"$files/etc/ssl/certs/ca-certificates.crt"
  echo 'weir:x:65532:65532::/var/lib/weir:/sbin/nologin' >"$files/etc/passwd"
  echo 'weir:x:65532:' >"$files/etc/group"
  echo 'hosts: files dns' >"$files/etc/nsswitch.conf"
  install -D -m 644 "$root/LICENSE" "$files/usr/share/doc/weir/LICENSE"
  for notice in /usr/share/doc/{ca-certificates,libc6,libgcc-s1}/copyright; do
    if [[ -e $notice ]]; then install -D -m 644 "$notice" "$files$notice"; fi
  done
  build_image "$files" '{
    "User": "65532:65532", "Entrypoint": ["/usr/local/bin/weir"], "Cmd": ["--help"],
    "Env": ["PATH=/usr/local/bin", "WEIR_DATA=/var/lib/weir"]
  }'
}

build_tarball() {
  local files=$work_directory/tarball/mcp-weir-$version
  install -D "$weir" "$files/weir"
  install -m 644 "$module" "$files/mcp-weir.wasm"
  install -m 644 "$root/LICENSE" "$files"
  install -D -m 644 -t "$files/envoy" "$root"/envoy/*.yaml
  install -D -m 644 -t "$files/rules" "$root"/rules/{strict.yaml,schema.json}
  create_archive "$work_directory/tarball" | gzip -n
}

build_filter_image >"$packages/mcp-weir-filter-$version.oci.tar"
build_weir_image >"$packages/mcp-weir-$version-linux-$architecture.oci.tar"
build_tarball >"$packages/mcp-weir-$version-linux-$architecture.tar.gz"
helm package "$root/envoy/chart" --version "$version" --app-version "$version" \
  --destination "$packages" >/dev/null
(cd "$packages" && sha256sum -- * >"$work_directory/SHA256SUMS")

mkdir -p "$3"
mv "$packages"/* "$work_directory/SHA256SUMS" "$3"
cat "$3/SHA256SUMS"
