//! Validates and rewrites the `Host` header for `weir run`.
//!
//! A server that protects itself against DNS rebinding accepts only its own host and port. The
//! gateway therefore sends the server's own authority, and must do that validation itself.

use std::{
    collections::BTreeSet,
    net::{IpAddr, SocketAddr},
};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use ureq::http::uri::Authority;

use super::{Bootstrap, Upstream};

const LOOPBACK_HOSTS: [&str; 3] = ["localhost", "127.0.0.1", "[::1]"];

/// Parses an `--allow-host` argument, and drops its port if it has one.
pub fn parse_host_name(text: &str) -> Result<String> {
    let authority = text.parse::<Authority>().ok().filter(|_| !text.contains(['*', '@']));
    let host = authority.as_ref().map(Authority::host).filter(|host| !host.is_empty());
    Ok(host.context("expected a host name, such as mcp.example.com")?.to_ascii_lowercase())
}

/// Rewrites `Host` for the gateway's own names and `allowed_hosts`. Any other host gets 403 if
/// `listen` is a loopback address, and otherwise keeps the route that `bootstrap` has.
pub fn configure_hosts(
    bootstrap: &mut Bootstrap,
    listen: SocketAddr,
    upstream: &Upstream,
    allowed_hosts: &[String],
) {
    let listen_host = match listen.ip() {
        IpAddr::V4(address) => address.to_string(),
        IpAddr::V6(address) => format!("[{address}]"),
    };
    let hosts =
        allowed_hosts.iter().map(String::as_str).chain(LOOPBACK_HOSTS).chain([&*listen_host]);
    let domains: BTreeSet<_> = hosts.flat_map(|host| [host.into(), format!("{host}:*")]).collect();

    let connection_manager = bootstrap.connection_manager_mut();
    let virtual_hosts = &mut connection_manager["route_config"]["virtual_hosts"];
    let (mut allowed, mut foreign) = (virtual_hosts[0].clone(), virtual_hosts[0].clone());
    allowed["domains"] = json!(domains);
    allowed["routes"][0]["route"]["host_rewrite_literal"] = json!(upstream.authority);
    foreign["name"] = "foreign".into();
    if listen.ip().is_loopback() {
        let message = "mcp-weir: the Host header is not allowed; see `weir run --allow-host`\n";
        foreign["routes"] = json!([{
            "match": { "prefix": "/" },
            "direct_response": { "status": 403, "body": { "inline_string": message } },
        }]);
    }
    *virtual_hosts = json!([allowed, foreign]);

    if let Some(filters) = connection_manager["http_filters"].as_array_mut() {
        filters.insert(filters.len() - 1, build_redirect_filter(upstream));
    }
}

/// A server builds a redirect from the rewritten `Host`, as Starlette does for a trailing slash. A
/// client that followed it would bypass the gateway, so this filter makes its `Location` relative.
fn build_redirect_filter(upstream: &Upstream) -> Value {
    let script = format!(
        r#"function envoy_on_response(handle)
             local headers = handle:headers()
             local status = headers:get(":status")
             if status ~= "307" and status ~= "308" then return end
             local authority, path = (headers:get("location") or ""):match("^https?://([^/]+)(/.*)")
             if authority and authority:lower() == {:?} then headers:replace("location", path) end
           end"#,
        upstream.authority.to_ascii_lowercase()
    );
    json!({
        "name": "envoy.filters.http.lua",
        "typed_config": {
            "@type": "type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua",
            "default_source_code": { "inline_string": script },
        },
    })
}
