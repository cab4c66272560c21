//! Connects gateways to collectors other than their own.

use std::{fs, net::SocketAddr, path::Path};

use serde_json::{Value, json};

use super::{Gateway, Options};

/// Returns the filter's environment variables with the keys in `data_directory`.
pub(super) fn read_key_variables(data_directory: &Path) -> [(&'static str, String); 2] {
    [("WEIR_SIGNING_KEY", "signing"), ("WEIR_DIGEST_KEY", "digest")].map(|(variable, name)| {
        let key = fs::read_to_string(data_directory.join(format!("keys/{name}.key"))).unwrap();
        (variable, key.trim().to_owned())
    })
}

impl Options {
    /// Gives Envoy the keys of another collector's `data_directory`.
    pub fn keys_from(mut self, data_directory: &Path) -> Self {
        self.environment.extend(
            read_key_variables(data_directory).map(|(variable, key)| (variable, Some(key))),
        );
        self
    }
}

impl Gateway {
    /// Relays this gateway's batches to the collector that `other` is running now.
    pub fn join_collector_of(&self, other: &Self) {
        self.tap.set_collector(other.collector_address);
    }

    /// Starts Envoy with `collectors` as the endpoints of its collector cluster, without the tap.
    pub fn connect_collectors(&mut self, collectors: &[SocketAddr]) {
        let build_endpoint = |address: &SocketAddr| {
            let socket = json!({ "address": "127.0.0.1", "port_value": address.port() });
            json!({ "endpoint": { "address": { "socket_address": socket } } })
        };
        let endpoints: Value = collectors.iter().map(build_endpoint).collect();
        self.options.adjustments.push(Box::new(move |config| {
            config.collector_cluster_mut()["load_assignment"]["endpoints"][0]["lb_endpoints"] =
                endpoints.clone();
        }));
        self.start_envoy();
    }
}
