//! Fault injection in Envoy and the filter.

use std::{
    collections::BTreeSet,
    fs,
    sync::{Arc, OnceLock},
};

use base64::prelude::{BASE64_STANDARD, Engine};
use weir_integration::{Gateway, HttpVersion, LinkState, Reply, TEST_TIMEOUT, mcp, wait_until};

use crate::{
    drill::{self, BACKGROUND, CONFIRMED, Drill, get_request_id, wait_for_delivery_failures},
    trap,
};

#[test]
fn envoy_is_killed() {
    let mut gateway = drill::lock_shared_gateway(CONFIRMED);
    let drill = Drill::begin(&gateway);
    let load = drill.start_load(&gateway);
    // The first call is delayed, so that it is in flight when Envoy is killed.
    let delayed_request_id = Arc::new(OnceLock::new());
    let first = delayed_request_id.clone();
    gateway.server.set_handler(move |request| match first.set(get_request_id(request)) {
        Ok(()) => Reply::accepted().delay(TEST_TIMEOUT),
        Err(_) => drill::build_delayed_response(request),
    });
    load.wait_for_successful_calls();
    gateway.kill_envoy();
    load.finish();
    gateway.stop_collector();

    let calls = drill.assert_starts_recorded(&gateway);
    let without_end_record = calls.into_iter().filter(|(_, call)| call.ends.is_empty());
    let without_end_record: BTreeSet<_> = without_end_record.map(|(id, _)| id).collect();
    assert!(without_end_record.contains(delayed_request_id.get().unwrap()));
    assert_eq!(drill.list_request_ids(&gateway, "unknown"), without_end_record);
    assert!(drill.run_weir(&gateway, &["events", "--status=unknown"]).contains("outcome unknown"));
}

#[test]
fn envoy_is_killed_during_an_outage() {
    let mut gateway = drill::lock_shared_gateway(CONFIRMED);
    let drill = Drill::begin(&gateway);
    let load = drill.start_load(&gateway);
    gateway.kill_collector();
    wait_for_delivery_failures(&gateway);
    wait_until("unsent records in the backlog", || gateway.get_stat("weir_backlog_bytes") > 0);
    gateway.kill_envoy();
    load.finish();
    drill.assert_starts_recorded(&gateway);
}

#[test]
fn rules_are_pushed_the_module_is_upgraded_and_the_vm_traps() {
    let mut gateway = drill::lock_shared_gateway(CONFIRMED);
    let drill = Drill::begin(&gateway);
    let load = drill.start_load(&gateway);
    for push in 0..5 {
        gateway.push_rules(&format!("{CONFIRMED}# {push}\n"));
        load.wait_for_successful_calls();
    }
    // One test covers the upgrade and the trap, because each new module takes seconds to compile.
    trap::upgrade_to_trapping_module(&mut gateway);
    load.wait_for_successful_calls();
    let results = load.finish();
    results.assert_none_failed();
    drill.assert_calls_recorded(&gateway, &results);

    // With the link down, every call is paused in a VM when one of them traps.
    for link in [LinkState::Up, LinkState::Down] {
        let load = drill.start_load(&gateway);
        gateway.tap.set_link_state(link);
        if link == LinkState::Down {
            wait_for_delivery_failures(&gateway);
        }
        trap::trigger_trap(&gateway);
        drill.assert_starts_recorded(&gateway);
        gateway.tap.set_link_state(LinkState::Up);
        drill.start_load(&gateway).abandon();
        drill.assert_calls_recorded(&gateway, &load.abandon());
    }
    assert_no_key_is_exposed(&gateway, &drill);
}

#[test]
fn a_call_that_is_paused_when_the_filter_panics_gets_an_error() {
    let mut gateway = Gateway::start(CONFIRMED);
    trap::upgrade_to_trapping_module(&mut gateway);
    gateway.tap.set_link_state(LinkState::Down);
    let call = mcp::build_call("paused", serde_json::json!({})).to_string();
    let streams = [HttpVersion::One, HttpVersion::Two]
        .map(|http| gateway.create_client().http(http).post(&*call).open());
    wait_until("both calls to be paused", || gateway.get_stat("weir_calls") == 2);
    trap::trigger_trap(&gateway);
    for stream in streams {
        assert_eq!(stream.finish().unwrap().status, 503);
    }
    assert!(gateway.server.list_requests().is_empty() && gateway.read_log().contains("panic at"));
}

#[test]
fn unsent_background_records_persist_across_trap_push_and_upgrade() {
    let mut gateway = drill::lock_shared_gateway(BACKGROUND);
    trap::upgrade_to_trapping_module(&mut gateway);
    let drill = Drill::begin(&gateway);
    gateway.tap.set_link_state(LinkState::Down);
    let load = drill.start_load(&gateway);
    trap::trigger_trap(&gateway);
    load.wait_for_successful_calls();
    gateway.push_rules(&format!("{BACKGROUND}# pushed\n"));
    load.wait_for_successful_calls();
    gateway.swap_module();
    load.wait_for_successful_calls();
    let results = load.finish();
    wait_until("a backlog", || gateway.get_stat("weir_backlog_bytes") > 0);
    let stored = drill.read_calls();
    assert!(results.succeeded.iter().all(|id| !stored.contains_key(id)), "nothing was sent yet");

    gateway.tap.set_link_state(LinkState::Up);
    drill.assert_calls_recorded(&gateway, &results);
}

/// Searches all outputs for private keys. It runs after a trap, when Envoy logs the most.
fn assert_no_key_is_exposed(gateway: &Gateway, drill: &Drill) {
    let files =
        fs::read_dir(gateway.get_data_directory()).unwrap().map(|entry| entry.unwrap().path());
    let mut outputs: Vec<_> =
        files.filter_map(|path| Some((path.display().to_string(), fs::read(path).ok()?))).collect();
    assert!(outputs.iter().any(|(name, _)| name.ends_with("trail.db")));
    outputs.extend([
        ("Envoy's log".into(), gateway.read_log().into()),
        ("the collector's log".into(), gateway.get_collector().read_log().into()),
        ("config_dump".into(), gateway.get_admin().get("/config_dump").unwrap().into()),
        ("the batches".into(), gateway.tap.get_captured_bytes()),
        (
            "the listing".into(),
            drill.run_weir(gateway, &["events", "--json", "--status=unknown"]).into(),
        ),
    ]);
    for key in ["signing", "digest", "checkpoint"] {
        let text = fs::read_to_string(gateway.get_data_directory().join(format!("keys/{key}.key")))
            .unwrap();
        let (text, bytes) = (text.trim(), hex::decode(text.trim()).unwrap());
        let base64 = BASE64_STANDARD.encode(&bytes[..30]);
        for encoded_key in [&bytes[..], text.as_bytes(), base64.as_bytes()] {
            for (output_name, contents) in &outputs {
                assert!(
                    !contents.windows(encoded_key.len()).any(|part| part == encoded_key),
                    "the {key} key is in {output_name}"
                );
            }
        }
    }
}
