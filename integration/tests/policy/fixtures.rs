//! Two gateways that share one collector, and helpers for their calls.

use std::sync::Mutex;

use serde_json::json;
use weir_audit::proto::{Judgement, Refusal};
use weir_integration::{Client, Gateway, Options, Response, SharedGateway, jwt};

pub const BACKGROUND: &str = "audit: { delivery: background }\n";

/// Locks the first gateway, which owns the collector, and applies the rule file `sections`.
#[track_caller]
pub fn lock_gateway(sections: &str) -> SharedGateway {
    static SLOT: Mutex<Option<Gateway>> = Mutex::new(None);
    let mut options = build_options("first", sections);
    options.collector_arguments.push("--dashboard=127.0.0.1:0".into());
    SharedGateway::acquire(&SLOT, options)
}

/// Locks a second gateway, which uses the keys and the collector of `first`. It has another server
/// name, and connects to its server over HTTP/2.
#[track_caller]
pub fn lock_second_gateway(first: &Gateway, sections: &str) -> SharedGateway {
    static SLOT: Mutex<Option<Gateway>> = Mutex::new(None);
    let options = build_options("second", sections).keys_from(&first.get_data_directory());
    let second = SharedGateway::acquire(&SLOT, options.http2_upstream());
    second.join_collector_of(first);
    second
}

fn build_options(server: &str, sections: &str) -> Options {
    Options::new(&format!("version: 1\n{sections}"))
        .setting("server", server)
        .filter_before(jwt::build_filter())
}

/// Returns a user name that no earlier test has used, since the collector's state outlives a test.
pub fn generate_user() -> String {
    format!("user-{:x}", fastrand::u64(..))
}

pub fn connect_as(gateway: &Gateway, user: &str) -> Client {
    let authorization = jwt::build_bearer_header(json!({ "sub": user }), jwt::SECRET);
    gateway.create_client().header("authorization", &authorization)
}

pub fn passes(client: &Client, tool: &str) -> bool {
    !client.call(tool, json!({})).is_tool_error()
}

#[track_caller]
pub fn assert_refused(response: &Response, expected_text: &str) {
    assert!(
        response.is_tool_error() && response.get_result_text().contains(expected_text),
        "{response:?}"
    );
}

/// Waits for a call whose end record has `refusal`, and returns that judgement.
#[track_caller]
pub fn find_refusal(gateway: &Gateway, refusal: Refusal) -> Judgement {
    gateway
        .find_call(|call| call.get_outcome_judgement().refusal() == refusal)
        .get_outcome_judgement()
}
