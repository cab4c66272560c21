//! By default no call runs unrecorded, whichever process is killed.

use serde_json::json;

use crate::common::*;

const BACKGROUND_RULES: &str = "version: 1\naudit: { delivery: background }\n";

fn start_call(gateway: &Gateway, http: HttpVersion) -> Stream {
    gateway.create_client().http(http).post(build_plain_call().to_string()).open()
}

#[test]
fn a_call_is_paused_until_its_start_record_is_stored_across_a_collector_restart() {
    for http in HTTP_VERSIONS {
        let mut gateway = Gateway::shared(DEFAULT_RULES);
        let failures = gateway.get_stat("weir_delivery_failures");
        gateway.kill_collector();
        let stream = start_call(&gateway, http);
        wait_until("a failed delivery", || {
            gateway.get_stat("weir_delivery_failures") > failures + 1
        });
        assert!(gateway.server.list_requests().is_empty() && !stream.has_headers());
        wait_until("a backlog", || gateway.get_stat("weir_backlog_bytes") > 0);

        gateway.start_collector();
        assert_eq!(stream.finish().unwrap().get_result_text(), "ok");
        assert_eq!(gateway.wait_for_call().outcome.ending(), Ending::Answered);
        wait_until("the backlog to clear", || gateway.get_stat("weir_backlog_bytes") == 0);
    }
}

#[test]
fn a_call_is_refused_when_the_acknowledgement_times_out() {
    // The timeout is ten seconds, so this test does not use the shared gateway.
    let gateway = Gateway::start(DEFAULT_RULES);
    gateway.tap.set_link_state(LinkState::Unresponsive);
    for stream in HTTP_VERSIONS.map(|http| start_call(&gateway, http)) {
        let response = stream.finish().unwrap();
        assert!(
            response.is_tool_error() && response.get_result_text().contains("collector"),
            "{response:?}"
        );
    }
    assert_nothing_forwarded(&gateway);

    gateway.tap.set_link_state(LinkState::Up);
    for call in gateway.wait_for_calls(2) {
        let refusal = call.get_outcome_judgement().refusal();
        assert_eq!((call.outcome.ending(), refusal), (Ending::Refused, Refusal::CollectorAway));
    }
    assert_gateway_healthy(&gateway);
}

#[test]
fn a_batch_whose_acknowledgement_is_lost_is_resent_unchanged_and_stored_once() {
    let gateway = Gateway::shared(DEFAULT_RULES);
    gateway.tap.set_link_state(LinkState::DropsAcks);
    let stream = start_call(&gateway, HttpVersion::One);
    wait_until("a repeat", || gateway.tap.list_batches().windows(2).any(|pair| pair[0] == pair[1]));
    assert!(gateway.server.list_requests().is_empty());
    gateway.tap.set_link_state(LinkState::Up);
    assert_eq!(stream.finish().unwrap().get_result_text(), "ok");
    assert_eq!(
        gateway.find_event(&gateway.wait_for_call())["records"].as_array().unwrap().len(),
        2
    );
    assert_trail_verifies(&gateway);
}

#[test]
fn a_paused_call_is_not_forwarded_after_its_client_disconnects() {
    let gateway = Gateway::shared(DEFAULT_RULES);
    gateway.tap.set_link_state(LinkState::Down);
    let stream = start_call(&gateway, HttpVersion::One);
    let has_reached_envoy =
        || gateway.get_admin().get_stat("cluster.mcp-server.upstream_rq_active").unwrap() == 1;
    wait_until("its record to wait", || {
        has_reached_envoy() && gateway.get_stat("weir_backlog_bytes") > 0
    });
    drop(stream);
    gateway.wait_until_idle();
    gateway.tap.set_link_state(LinkState::Up);
    assert_eq!(gateway.wait_for_call().outcome.ending(), Ending::Abandoned);
    assert_nothing_forwarded(&gateway);
}

#[test]
fn background_records_survive_a_collector_outage_a_push_and_an_upgrade() {
    let mut gateway = Gateway::start(BACKGROUND_RULES);
    gateway.kill_collector();
    let call = |gateway: &Gateway, tool| {
        assert_eq!(gateway.create_client().call(tool, json!({})).get_result_text(), "ok")
    };
    call(&gateway, "before");
    gateway.push_rules(&format!("{BACKGROUND_RULES}# pushed\n"));
    call(&gateway, "pushed");
    gateway.swap_module();
    call(&gateway, "upgraded");
    gateway.start_collector();
    gateway.wait_for_calls(3);

    let mut tools: Vec<_> =
        gateway.list_events().iter().map(|event| event["tool"].to_string()).collect();
    tools.sort();
    assert_eq!(tools, [r#""before""#, r#""pushed""#, r#""upgraded""#]);
    assert_trail_verifies(&gateway);

    // If Envoy is killed during a confirmed call, the call is recorded with status `unknown`.
    gateway.push_rules(DEFAULT_RULES);
    gateway.server.reset();
    gateway.server.set_reply(Reply::accepted().delay(TEST_TIMEOUT));
    let _stream = start_call(&gateway, HttpVersion::One);
    wait_until("the call to run", || !gateway.server.list_requests().is_empty());
    gateway.kill_envoy();
    gateway.kill_collector();
    let last = gateway.list_events().pop().unwrap();
    assert_eq!((&last["tool"], &last["status"]), (&json!("lookup"), &json!("unknown")));
    assert_trail_verifies(&gateway);
}

#[test]
fn a_missing_or_invalid_key_rejects_the_configuration_and_is_named() {
    for (variable, value) in
        [("WEIR_SIGNING_KEY", None), ("WEIR_DIGEST_KEY", Some("mistyped-secret".to_owned()))]
    {
        let mut gateway = Gateway::without_envoy(Options::new(DEFAULT_RULES));
        gateway.options.environment.insert(variable, value);
        assert!(gateway.try_start_envoy().is_err());
        let log = gateway.read_log();
        assert!(log.contains(variable) && !log.contains("mistyped-secret"), "{log}");
    }
}

#[test]
fn calls_succeed_again_after_an_untrusted_workload_is_rolled_back() {
    let mut gateway = Gateway::with_keys_only(Options::new(DEFAULT_RULES));
    let keys = gateway.get_data_directory().join("trusted-keys.yaml");
    let restricted =
        std::fs::read_to_string(&keys).unwrap().replacen(r#""*""#, r#""mcp-gateway""#, 1);
    std::fs::write(keys, restricted).unwrap();
    gateway.start_collector();
    gateway.start_envoy();
    assert_gateway_healthy(&gateway);

    gateway.filter.settings.insert("workload".into(), "untrusted".into());
    gateway.push_filter().unwrap();
    let paused = start_call(&gateway, HttpVersion::One);
    wait_until("a refused batch", || gateway.read_log().contains("does not trust"));
    gateway.filter.settings.remove("workload");
    gateway.push_filter().unwrap();
    assert_eq!(paused.finish().unwrap().get_result_text(), "ok");
    assert_gateway_healthy(&gateway);
    wait_until("all end records", || {
        gateway.list_events().iter().filter(|event| event["status"] == "ok").count() == 3
    });
    gateway.stop_collector();
    assert_trail_verifies(&gateway);
}
