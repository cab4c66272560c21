# Each target gets the tools that it lacks. docs/development.md says more.

SHELL := bash
.SHELLFLAGS := -eu -o pipefail -c
.PHONY: build module module-path demo test lint bench soak fuzz package

TARGET_DIR := $(shell cargo metadata --format-version=1 --no-deps | sed -n 's/.*"target_directory":"\([^"]*\)".*/\1/p')
MODULE := $(TARGET_DIR)/wasm32-unknown-unknown/wasm/mcp_weir.wasm
BENCHMARKS := $(basename $(notdir $(wildcard integration/src/bin/bench_*)))

# $(call with,TOOLS) COMMAND. The assignment keeps the script's exit status, which `eval` would lose.
with = found=$$(scripts/tools.sh rust $(1)); eval "$$found"; export WEIR_MODULE="$(MODULE)";
# `--workspace` throughout: selecting packages changes their features, and so builds them again.
release = WEIR_EMBED_MODULE="$(MODULE)" cargo build --locked --release --workspace
# Flags from the environment would replace those in .cargo/config.toml, which the module needs.
for_wasm = env -u RUSTFLAGS -u CARGO_ENCODED_RUSTFLAGS cargo

build: module
	@$(call with) $(release) --bin weir
	@mkdir -p dist
	install -m 644 "$(MODULE)" dist/mcp-weir.wasm
	install "$(TARGET_DIR)/release/weir" dist/weir

module:
	@$(call with) $(for_wasm) build --locked -p weir-filter --target wasm32-unknown-unknown --profile wasm

module-path:
	@echo "$(MODULE)"

demo: module
	@$(call with,envoy) cargo build --locked --workspace --bin weir --bin demo; \
	"$(TARGET_DIR)/debug/demo" $(ARGS)

test: module
	@$(call with,envoy) cargo build --locked --workspace --bin weir --tests; \
	cargo test --locked --workspace --no-fail-fast $(ARGS)

lint:
	scripts/check-module-cycles.py audit cli collector engine filter integration
	@$(call with) cargo fmt --all --check; rustfmt --check --edition 2024 fuzz/src/bin/*.rs; \
	cargo clippy --locked --workspace --all-targets -- -D warnings; \
	$(for_wasm) clippy --locked -p weir-filter --target wasm32-unknown-unknown -- -D warnings

bench: module
	@$(call with,envoy postgres) $(release) --bin weir $(addprefix --bin ,$(BENCHMARKS)); \
	for benchmark in $(BENCHMARKS); do "$(TARGET_DIR)/release/$$benchmark" $(ARGS); done

soak: module
	@$(call with,envoy) $(release) --bin weir --bin soak; "$(TARGET_DIR)/release/soak" $(ARGS)

fuzz:
	@$(call with) fuzz/run $(ARGS)

package: build
	@$(call with,kube) scripts/package.sh dist/weir dist/mcp-weir.wasm dist/packages
