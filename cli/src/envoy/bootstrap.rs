//! Builds an Envoy bootstrap configuration from `envoy/envoy.yaml`.

use std::{
    net::{IpAddr, SocketAddr},
    path::Path,
};

use anyhow::Context;
use serde_json::{Value, json};
use weir_engine::config::from_yaml;

use super::Upstream;

const PROTOCOL_OPTIONS: &str = "envoy.extensions.upstreams.http.v3.HttpProtocolOptions";

pub struct Bootstrap(pub Value);

impl Bootstrap {
    /// Serves metrics on an ephemeral loopback port. `filter_file` must be the only file in its
    /// directory.
    pub fn new(
        listen: SocketAddr,
        upstream: &Upstream,
        collector: SocketAddr,
        filter_file: &Path,
    ) -> anyhow::Result<Self> {
        let mut bootstrap = Self(from_yaml(include_str!("../../../envoy/envoy.yaml"))?);
        bootstrap.set_metrics_address(([127, 0, 0, 1], 0).into());

        let listener = bootstrap.listener_mut();
        listener["address"] = build_socket_address(&listen.ip().to_string(), listen.port());
        // With `SO_REUSEPORT`, a second Envoy could bind the same port and silently receive half of
        // the calls.
        listener["enable_reuse_port"] = false.into();
        listener["connection_balance_config"] = json!({ "exact_balance": {} });

        bootstrap.connection_manager_mut()["http_filters"][0]["config_discovery"]["config_source"] = json!({
            "path_config_source": {
                "path": filter_file,
                "watched_directory": { "path": filter_file.parent() },
            },
        });

        set_endpoint(
            bootstrap.collector_cluster_mut(),
            &collector.ip().to_string(),
            collector.port(),
        );
        set_endpoint(bootstrap.server_cluster_mut(), &upstream.host, upstream.port);
        // A remote server routes by `Host`.
        if !upstream.is_loopback() {
            bootstrap.route_mut()["host_rewrite_literal"] = upstream.authority.as_str().into();
        }
        if upstream.tls {
            bootstrap.enable_upstream_tls(&upstream.host)?;
        }
        Ok(bootstrap)
    }

    pub fn set_metrics_address(&mut self, address: SocketAddr) {
        let listener = &mut self.0["static_resources"]["listeners"][1];
        listener["address"] = build_socket_address(&address.ip().to_string(), address.port());
        listener["enable_reuse_port"] = false.into();
    }

    pub(super) fn set_admin_socket(&mut self, path: &Path) {
        self.0["admin"]["address"]["pipe"]["path"] = json!(path);
        *endpoint_address_mut(&mut self.0["static_resources"]["clusters"][2]) =
            json!({ "pipe": { "path": path } });
    }

    pub fn listener_mut(&mut self) -> &mut Value {
        &mut self.0["static_resources"]["listeners"][0]
    }

    /// Returns the configuration of the HTTP connection manager.
    pub fn connection_manager_mut(&mut self) -> &mut Value {
        &mut self.listener_mut()["filter_chains"][0]["filters"][0]["typed_config"]
    }

    pub fn route_mut(&mut self) -> &mut Value {
        &mut self.connection_manager_mut()["route_config"]["virtual_hosts"][0]["routes"][0]["route"]
    }

    pub fn server_cluster_mut(&mut self) -> &mut Value {
        &mut self.0["static_resources"]["clusters"][0]
    }

    pub fn collector_cluster_mut(&mut self) -> &mut Value {
        &mut self.0["static_resources"]["clusters"][1]
    }

    /// Replaces HTTP/1.1 towards the server with another `upstream_protocol_options` choice.
    pub fn set_server_protocol(&mut self, choice: &str, settings: Value) {
        let options = &mut self.server_cluster_mut()["typed_extension_protocol_options"];
        if let Some(options) = options[PROTOCOL_OPTIONS].as_object_mut() {
            options.remove("explicit_http_config");
            options.insert(choice.to_owned(), settings);
        }
    }

    fn enable_upstream_tls(&mut self, host: &str) -> anyhow::Result<()> {
        let ca_file = openssl_probe::probe()
            .cert_file
            .context("found no CA certificates for https; name a PEM file in SSL_CERT_FILE")?;
        let (san_type, sni) = match host.parse::<IpAddr>() {
            Ok(_) => ("IP_ADDRESS", ""),
            Err(_) => ("DNS", host),
        };
        self.server_cluster_mut()["transport_socket"] = json!({
            "name": "envoy.transport_sockets.tls",
            "typed_config": {
                "@type": "type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.UpstreamTlsContext",
                "sni": sni,
                "common_tls_context": {
                    // Envoy's default maximum for upstream connections is TLS 1.2.
                    "tls_params": { "tls_maximum_protocol_version": "TLSv1_3" },
                    "validation_context": {
                        "trusted_ca": { "filename": ca_file },
                        "match_typed_subject_alt_names": [
                            { "san_type": san_type, "matcher": { "exact": host } },
                        ],
                    },
                },
            },
        });
        self.set_server_protocol(
            "auto_config",
            json!({ "http_protocol_options": { "enable_trailers": true }, "http2_protocol_options": {} }),
        );
        Ok(())
    }
}

fn build_socket_address(host: &str, port: u16) -> Value {
    json!({ "socket_address": { "address": host, "port_value": port } })
}

fn endpoint_address_mut(cluster: &mut Value) -> &mut Value {
    &mut cluster["load_assignment"]["endpoints"][0]["lb_endpoints"][0]["endpoint"]["address"]
}

fn set_endpoint(cluster: &mut Value, host: &str, port: u16) {
    *endpoint_address_mut(cluster) = build_socket_address(host, port);
    if host.parse::<IpAddr>().is_ok() {
        cluster["type"] = "STATIC".into();
    }
}
