//! Reads the attributes of a request that Envoy has verified.

use std::collections::BTreeMap;

use prost::Message;
use prost_types::{Struct, value::Kind};
use serde_json::Value;
use weir_engine::config::Label;
use weir_engine::identity::{Claims, VerifiedAttributes};

use crate::config::Config;
use crate::host::Host;

pub fn read_verified_attributes(host: &dyn Host, config: &Config) -> VerifiedAttributes {
    let server = config.server.clone().or_else(|| read_upstream_name(host));
    VerifiedAttributes {
        server: server.unwrap_or_else(|| config.workload.clone()),
        namespace: config.node.namespace.clone(),
        peer: read_peer(host, config),
        claims: read_claims(host, &config.jwt_key).unwrap_or_default(),
    }
}

/// Istio names a cluster `direction|port|subset|host`. A sidecar's inbound cluster has no host.
fn read_upstream_name(host: &dyn Host) -> Option<Label> {
    let cluster = host.get_string_property(&["xds", "cluster_name"])?;
    cluster.rsplit('|').next()?.to_owned().try_into().ok()
}

fn read_peer(host: &dyn Host, config: &Config) -> Option<String> {
    // In an ambient mesh, the certificate belongs to the tunnel that carries this connection.
    let read_tunnel_peer =
        || host.get_string_property(&["filter_state", "io.istio.peer_principal"]);
    let read_certificate_peer = || {
        let names =
            ["uri_san_peer_certificate", "dns_san_peer_certificate", "subject_peer_certificate"];
        host.get_property(&["connection", "mtls"]).filter(|is_mutual| *is_mutual == [1])?;
        names.into_iter().find_map(|name| host.get_string_property(&["connection", name]))
    };
    config.node.namespace.as_ref().and_then(|_| read_tunnel_peer()).or_else(read_certificate_peer)
}

/// Envoy's `Metadata`. It is read as a whole because Envoy returns a single claim without its type.
#[derive(Message)]
struct Metadata {
    #[prost(btree_map = "string, message", tag = "1")]
    by_filter: BTreeMap<String, Struct>,
}

fn read_claims(host: &dyn Host, jwt_key: &str) -> Option<Claims> {
    let mut metadata = Metadata::decode(&*host.get_property(&["metadata"])?).ok()?;
    let mut payloads = metadata.by_filter.remove("envoy.filters.http.jwt_authn")?;
    match to_json(payloads.fields.remove(jwt_key)?) {
        Value::Object(claims) => Some(Claims(claims)),
        _ => None,
    }
}

fn to_json(value: prost_types::Value) -> Value {
    /// From this magnitude on, Envoy's `f64` has lost digits, so two user ids could become equal.
    const MAX_EXACT_INTEGER: f64 = (1_u64 << 53) as f64;
    match value.kind {
        Some(Kind::StringValue(text)) => text.into(),
        Some(Kind::BoolValue(flag)) => flag.into(),
        Some(Kind::NumberValue(number)) if number.abs() >= MAX_EXACT_INTEGER => Value::Null,
        Some(Kind::NumberValue(number)) if number.fract() == 0.0 => (number as i64).into(),
        Some(Kind::NumberValue(number)) => number.into(),
        Some(Kind::ListValue(list)) => list.values.into_iter().map(to_json).collect(),
        Some(Kind::StructValue(object)) => {
            object.fields.into_iter().map(|(key, value)| (key, to_json(value))).collect()
        }
        Some(Kind::NullValue(_)) | None => Value::Null,
    }
}
