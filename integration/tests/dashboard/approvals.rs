//! End-to-end tests of approvals: a real Envoy verifies the caller's JWT, and `weir approve` decides.

use std::{fs, sync::Mutex};

use serde_json::{Value, json};
use weir_integration::{
    Client, Gateway, LinkState, Options, SharedGateway, create_weir_command, jwt, wait_until,
};

use crate::harness::{DASHBOARD, generate_token};

const RULES: &str = "\
version: 1
policy:
  rules:
    - { id: refunds, action: approve, tools: [refund, payout] }
";
const MEMO: &str = "only-the-caller-knows-this";

pub fn acquire_gateway(additional_rules: &str) -> SharedGateway {
    static SLOT: Mutex<Option<Gateway>> = Mutex::new(None);
    let mut options =
        Options::new(&[RULES, additional_rules].concat()).filter_before(jwt::build_filter());
    options.collector_arguments.push(DASHBOARD.into());
    SharedGateway::acquire(&SLOT, options)
}

fn create_user_client(gateway: &Gateway, name: &str) -> Client {
    gateway
        .create_client()
        .header("authorization", &jwt::build_bearer_header(json!({ "sub": name }), jwt::SECRET))
}

fn build_command(gateway: &Gateway, name: &str) -> std::process::Command {
    let mut command = create_weir_command();
    command.args([name, "--data"]).arg(gateway.get_data_directory());
    command
}

fn create_approver_token(gateway: &Gateway, arguments: &[&str]) -> String {
    generate_token(build_command(gateway, "keygen"), &[&["--approver"], arguments].concat())
}

/// Calls `tool`, asserts that approval is pending, and returns the approval request's id.
#[track_caller]
fn request_approval(client: &Client, tool: &str, arguments: &Value) -> String {
    let response = client.call(tool, arguments.clone());
    let text = response.get_result_text();
    assert!(response.is_tool_error() && text.contains("is pending"), "{text}");
    text.split_once("Request ").unwrap().1.split(' ').next().unwrap().into()
}

#[track_caller]
fn assert_approve_output(
    gateway: &Gateway,
    token: &str,
    arguments: &[&str],
    code: i32,
    expected_text: &str,
) {
    let output = build_command(gateway, "approve")
        .args(arguments)
        .env("WEIR_TOKEN", token)
        .output()
        .unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(
        output.status.code() == Some(code) && text.contains(expected_text),
        "{}: {text}",
        output.status
    );
}

#[test]
fn an_approval_passes_the_same_call_once() {
    let mut gateway = acquire_gateway("");
    let (caller, arguments) =
        (create_user_client(&gateway, "u-1"), json!({ "amount": 150, "memo": MEMO }));
    let id = request_approval(&caller, "refund", &arguments);
    assert_eq!(request_approval(&caller, "refund", &arguments), id);
    let lead = create_approver_token(&gateway, &["lead@example.com"]);
    assert_approve_output(&gateway, "", &[], 0, &id);
    assert_approve_output(&gateway, "", &[&id], 2, "WEIR_TOKEN");
    assert_approve_output(
        &gateway,
        &create_approver_token(&gateway, &["U-1"]),
        &[&id],
        2,
        "your own request",
    );
    assert_approve_output(
        &gateway,
        &create_approver_token(&gateway, &["first", "--alias", "u-1"]),
        &[&id],
        2,
        "your own request",
    );

    let shown = gateway.get_temp_directory().join("shown.json");
    let checking = [&id, "--arguments", shown.to_str().unwrap()];
    fs::write(&shown, json!({ "amount": 15, "memo": MEMO }).to_string()).unwrap();
    assert_approve_output(&gateway, &lead, &checking, 1, "NOT the arguments");
    fs::write(&shown, format!("\u{feff}{{\"memo\": \"{MEMO}\",\r\n \"amount\": 1.5e2}}\r\n"))
        .unwrap();
    assert_approve_output(&gateway, &lead, &[&checking[..], &["--check"]].concat(), 0, "pending");
    assert_approve_output(&gateway, &lead, &checking, 0, "approved");

    assert_ne!(request_approval(&create_user_client(&gateway, "u-2"), "refund", &arguments), id);
    assert_ne!(request_approval(&caller, "payout", &arguments), id);
    assert_ne!(request_approval(&caller, "refund", &json!({ "amount": 151, "memo": MEMO })), id);
    assert!(
        gateway
            .create_client()
            .call("refund", arguments.clone())
            .get_result_text()
            .contains("verified user")
    );
    assert!(gateway.server.list_requests().is_empty());

    gateway.start_collector();
    let passed = std::thread::scope(|scope| {
        let call = || !caller.call("refund", arguments.clone()).is_tool_error();
        [(); 8].map(|()| scope.spawn(call)).map(|thread| u32::from(thread.join().unwrap()))
    });
    assert_eq!((passed.iter().sum::<u32>(), gateway.server.list_requests().len()), (1, 1));
    assert_approve_output(&gateway, &lead, &[&id], 2, "used already");

    let next = request_approval(&caller, "refund", &arguments);
    assert_approve_output(&gateway, &lead, &[&next, "--deny"], 0, "denied");
    assert!(caller.call("refund", arguments).get_result_text().contains("denied request"));

    gateway.stop_collector();
    assert!(gateway.run_weir(&["verify"]).status.success());
    let trail = String::from_utf8(gateway.run_weir(&["export"]).stdout).unwrap();
    for (request, approved) in [(id, true), (next, false)] {
        let decision =
            format!("\"{request}\",\"approved\":{approved},\"approver\":\"lead@example.com\"");
        assert!(trail.contains(&decision), "{decision}");
    }
    let store = fs::read(gateway.get_data_directory().join("trail.db")).unwrap();
    assert!(!String::from_utf8_lossy(&store).contains(MEMO));
}

#[test]
fn digested_callers_cannot_approve_their_own_requests() {
    let gateway = acquire_gateway("identity: { digest_user: true }\n");
    let caller = create_user_client(&gateway, "u-3");
    let id = request_approval(&caller, "refund", &json!({}));
    assert_approve_output(
        &gateway,
        &create_approver_token(&gateway, &["u-3"]),
        &[&id],
        2,
        "This is your own request",
    );
    assert_approve_output(
        &gateway,
        &create_approver_token(&gateway, &["third", "--alias", "u-3"]),
        &[&id],
        2,
        "This is your own",
    );
    let mut rotated_keygen = build_command(&gateway, "keygen");
    rotated_keygen.env("WEIR_DIGEST_KEY", "ab".repeat(32));
    assert_approve_output(
        &gateway,
        &generate_token(rotated_keygen, &["--approver", "rotated"]),
        &[&id],
        2,
        "could be your own",
    );
    assert_approve_output(
        &gateway,
        &create_approver_token(&gateway, &["second"]),
        &[&id],
        0,
        "approver     #",
    );
    assert_eq!(caller.call("refund", json!({})).get_result_text(), "ok");
}

#[test]
fn unavailable_collector_refuses_the_call_and_restores_its_approval() {
    let gateway = acquire_gateway("audit: { delivery: background }\n");
    let caller = create_user_client(&gateway, "u-4");
    let id = request_approval(&caller, "refund", &json!({}));
    assert_approve_output(
        &gateway,
        &create_approver_token(&gateway, &["fourth"]),
        &[&id],
        0,
        "approved",
    );

    gateway.tap.set_link_state(LinkState::Down);
    assert!(caller.call("refund", json!({})).is_tool_error());
    assert!(gateway.server.list_requests().is_empty());
    gateway.tap.set_link_state(LinkState::Up);
    wait_until("the refused call's records", || gateway.list_calls().len() == 2);
    assert_eq!(caller.call("refund", json!({})).get_result_text(), "ok");
}
