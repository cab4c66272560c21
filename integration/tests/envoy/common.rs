use std::{
    io::Write,
    sync::{LazyLock, Mutex},
};

use flate2::{Compression, write::GzEncoder};
use serde_json::{Value, json};
use tokio::net::TcpSocket;
use weir::envoy::Bootstrap;
pub use weir_audit::proto::{Decision, Ending, Refusal, Sender, Shape};
pub use weir_integration::{
    sample::{CARD, RULES},
    *,
};

pub const DEFAULT_RULES: &str = "version: 1\n";
pub const DENIED_TOOL: &str = "delete_issue";
pub const HTTP_VERSIONS: [HttpVersion; 2] = [HttpVersion::One, HttpVersion::Two];
pub const MIB: usize = 1 << 20;

pub fn compress_gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

pub fn build_plain_call() -> Value {
    mcp::build_call("lookup", json!({}))
}

/// Builds a response that [`RULES`] redact, which proves that the filter inspected it.
pub fn build_card_response() -> Value {
    mcp::build_response(mcp::build_text_result(format!("paid with {CARD} today")))
}

pub fn build_progress(message: &str) -> Value {
    let params = json!({ "progressToken": 1, "progress": 1, "message": message });
    mcp::build_notification("notifications/progress", params)
}

pub fn build_initialize(revision: &str, client: &str) -> Value {
    let client = json!({ "name": client, "version": "1.2.3" });
    let params = json!({ "protocolVersion": revision, "capabilities": {}, "clientInfo": client });
    mcp::build_request("initialize", params)
}

/// Builds a request of revision 2026-07-28, with its mirrored headers.
pub fn build_stateless_request(client: &Client, mut message: Value) -> Request {
    let meta = &mut message["params"]["_meta"];
    meta["io.modelcontextprotocol/protocolVersion"] = "2026-07-28".into();
    meta["io.modelcontextprotocol/clientInfo"] = json!({ "name": "new-agent", "version": "2.0" });
    let request = client
        .post(message.to_string())
        .header("mcp-protocol-version", "2026-07-28")
        .header("mcp-method", message["method"].as_str().unwrap());
    match message["params"]["name"].as_str() {
        Some(name) => request.header("mcp-name", name),
        None => request,
    }
}

/// Asserts that `response` is the redacted form of [`build_card_response`].
#[track_caller]
pub fn assert_redacted(response: &Response) {
    let text = response.get_result_text();
    assert!(text.starts_with("paid with ") && text.ends_with(" today"), "{response:?}");
    assert!(!response.text().contains(CARD), "{response:?}");
}

#[track_caller]
pub fn assert_nothing_forwarded(gateway: &Gateway) {
    gateway.wait_until_idle();
    assert_eq!(
        gateway.server.list_requests().iter().map(ReceivedRequest::text).collect::<Vec<_>>(),
        [""; 0]
    );
    for partial_request in gateway.server.list_aborted_requests() {
        assert!(
            partial_request.json().is_null(),
            "the server received the complete message {}",
            partial_request.text()
        );
    }
}

#[track_caller]
pub fn assert_gateway_healthy(gateway: &Gateway) {
    gateway.server.set_handler(Reply::ok);
    assert_eq!(gateway.create_client().call("lookup", json!({})).get_result_text(), "ok");
    assert!(!gateway.read_log().contains("panicked"), "{}", gateway.read_log());
}

#[track_caller]
pub fn assert_trail_verifies(gateway: &Gateway) {
    let output = gateway.run_weir(&["verify"]);
    assert!(output.status.success(), "{output:?}");
}

/// Returns a gateway with 32 KiB connection buffers, as in Envoy Gateway, and three more routes:
/// `/http2` reaches the mock on HTTP/2, `/timeout` times out, and the upstream of `/down` has no
/// listener.
pub fn acquire_multi_route_gateway(rules: &str) -> SharedGateway {
    static SLOT: Mutex<Option<Gateway>> = Mutex::new(None);
    // Bound but not listening, so that the port refuses connections and stays reserved.
    static CLOSED_SOCKET: LazyLock<TcpSocket> = LazyLock::new(|| {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        socket
    });
    let options = Options::new(rules).adjust(|config| {
        config.listener_mut()["per_connection_buffer_limit_bytes"] = (32 << 10).into();
        config.server_cluster_mut()["per_connection_buffer_limit_bytes"] = (32 << 10).into();
        add_route(config, "http2", |copy| {
            copy.set_server_protocol(
                "explicit_http_config",
                json!({ "http2_protocol_options": {} }),
            );
        });
        add_route(config, "timeout", |copy| copy.route_mut()["timeout"] = "3s".into());
        add_route(config, "down", |copy| {
            set_server_port(copy, CLOSED_SOCKET.local_addr().unwrap().port())
        });
    });
    SharedGateway::acquire(&SLOT, options)
}

/// Routes paths that start with `/NAME` through an edited copy of the route and its cluster.
pub fn add_route(config: &mut Bootstrap, name: &str, edit: impl FnOnce(&mut Bootstrap)) {
    let mut copy = Bootstrap(config.0.clone());
    // The route to copy is the last one, which matches all remaining paths.
    get_routes_mut(&mut copy).reverse();
    edit(&mut copy);
    copy.server_cluster_mut()["name"] = name.into();
    copy.route_mut()["cluster"] = name.into();
    let clusters = &mut config.0["static_resources"]["clusters"];
    clusters.as_array_mut().unwrap().push(copy.server_cluster_mut().take());
    let route =
        json!({ "match": { "prefix": format!("/{name}") }, "route": copy.route_mut().take() });
    get_routes_mut(config).insert(0, route);
}

fn get_routes_mut(config: &mut Bootstrap) -> &mut Vec<Value> {
    config.connection_manager_mut()["route_config"]["virtual_hosts"][0]["routes"]
        .as_array_mut()
        .unwrap()
}

pub fn set_server_port(config: &mut Bootstrap, port: u16) {
    let endpoint = &mut config.server_cluster_mut()["load_assignment"]["endpoints"][0];
    endpoint["lb_endpoints"][0]["endpoint"]["address"]["socket_address"]["port_value"] =
        port.into();
}
