//! The proxy-wasm module: passes Envoy's events to the engine, and applies the engine's actions.
//!
//! Each module imports only those before it: `host`, `config`, `identity` and `metrics`,
//! `shared_state` and `collector_client`, `large_outputs`, `plugin_state`, `stream`, `root`, `envoy`. Only `envoy` uses
//! the SDK, so all other modules are tested natively against a fake host.

#![cfg(any(target_arch = "wasm32", test))]
#![deny(clippy::expect_used, clippy::indexing_slicing, clippy::panic, clippy::unwrap_used)]

mod collector_client;
mod config;
#[cfg(target_arch = "wasm32")]
mod envoy;
mod host;
mod identity;
mod large_outputs;
mod metrics;
mod plugin_state;
mod root;
mod shared_state;
mod stream;
#[cfg(test)]
mod tests;
