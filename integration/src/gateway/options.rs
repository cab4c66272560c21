//! Overrides of the shipped gateway configuration.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};
use weir::envoy::Bootstrap;

type Adjustment = Box<dyn Fn(&mut Bootstrap) + Send + Sync>;

#[derive(Default)]
pub struct Options {
    pub rules: String,
    pub workers: usize,
    /// The URL of a server to use in place of the mock.
    pub upstream: Option<String>,
    /// Connects Envoy directly to the collector, for benchmarks.
    pub bypass_tap: bool,
    /// Overrides keys of the filter's configuration, such as `server` or `workload`.
    pub settings: Map<String, Value>,
    /// Overrides Envoy's environment variables. `None` removes a variable.
    pub environment: BTreeMap<&'static str, Option<String>>,
    pub collector_arguments: Vec<String>,
    pub adjustments: Vec<Adjustment>,
}

impl Options {
    pub fn new(rules: &str) -> Self {
        Self { rules: rules.into(), workers: 1, ..Self::default() }
    }

    pub fn workers(self, workers: usize) -> Self {
        Self { workers, ..self }
    }

    pub fn upstream(self, url: impl Into<String>) -> Self {
        Self { upstream: Some(url.into()), ..self }
    }

    pub fn bypass_tap(self) -> Self {
        Self { bypass_tap: true, ..self }
    }

    pub fn setting(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.settings.insert(name.into(), value.into());
        self
    }

    /// Edits Envoy's configuration.
    pub fn adjust(mut self, edit: impl Fn(&mut Bootstrap) + Send + Sync + 'static) -> Self {
        self.adjustments.push(Box::new(edit));
        self
    }

    /// Uses HTTP/2 between Envoy and the server.
    pub fn http2_upstream(self) -> Self {
        self.adjust(|config| {
            config.set_server_protocol(
                "explicit_http_config",
                json!({ "http2_protocol_options": {} }),
            );
        })
    }

    /// Runs another HTTP filter before mcp-weir.
    pub fn filter_before(self, filter: Value) -> Self {
        self.adjust(move |config| get_http_filters(config).insert(0, filter.clone()))
    }

    /// Removes mcp-weir, for a baseline. Call it before [`Options::filter_before`].
    pub fn without_filter(self) -> Self {
        self.adjust(|config| drop(get_http_filters(config).remove(0)))
    }
}

fn get_http_filters(config: &mut Bootstrap) -> &mut Vec<Value> {
    config.connection_manager_mut()["http_filters"].as_array_mut().unwrap()
}
