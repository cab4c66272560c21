//! Tests of the trail health report.

use serde_json::json;
use weir_audit::{Digest, proto::record::Event};
use weir_collector::Store;
use weir_integration::{installation::Installation, traffic::Chain};

use crate::{fixtures::build_heartbeat, harness::Replica};

const HEALTHY_NOTICE: &str = "notice good";

#[test]
fn page_is_green_only_while_the_trail_is_verified() {
    let installation = Installation::new(None);
    let (replica, mut chain) =
        (Replica::start(&installation), Chain::new(1, installation.read_key("signing")));
    let web = &replica.web;
    replica.store(&mut chain, &[build_heartbeat("a", "rules")]);
    web.wait_for_json("health", |health| health["verification"]["exit_code"] == 0);
    assert!(web.get_text("/health").contains(HEALTHY_NOTICE));

    let failed = installation
        .create_command("verify")
        .arg("--checkpoint")
        .arg(installation.get_path("missing"))
        .output()
        .unwrap();
    assert_eq!(failed.status.code(), Some(2));
    let page = web.get_text("/health");
    assert!(!page.contains(HEALTHY_NOTICE) && page.contains("could not check"), "{page}");
    assert!(installation.create_command("verify").output().unwrap().status.success());
    assert!(web.get_text("/health").contains(HEALTHY_NOTICE));

    let mut heartbeat = build_heartbeat("a", "rules");
    if let Some(Event::Heartbeat(status)) = &mut heartbeat.event {
        status.gap = 4085;
    }
    replica.store(&mut chain, &[heartbeat]);
    web.wait_for_json("health", |health| health["verification"]["dropped_records"] == 4085);
    for path in ["/", "/health"] {
        assert!(web.get_text(path).contains("gateways dropped 4,085 records"), "{path}");
    }
    assert!(web.get_text("/metrics").contains("weir_trail_dropped_records 4085"));
}

#[test]
fn corrupt_records_do_not_hide_the_verdict_or_other_calls() {
    let installation = Installation::new(None);
    let replica = Replica::start(&installation);
    let web = &replica.web;
    for seed in [1, 2] {
        let mut chain = Chain::new(seed, installation.read_key("signing"));
        let mut records = chain.generate_records(weir_collector::time::now(), 1);
        records.push(build_heartbeat(&format!("gateway-{seed}"), "rules"));
        replica.store(&mut chain, &records);
    }
    let corrupt_batch = "UPDATE batches SET records = x'ff' WHERE position = 1";
    Store::open(installation.get_database())
        .unwrap()
        .write(|transaction| transaction.execute(corrupt_batch, &[]))
        .unwrap();
    assert_eq!(installation.create_command("verify").output().unwrap().status.code(), Some(1));

    for path in ["/", "/health"] {
        assert!(web.get_text(path).contains("TAMPERED"), "{path}");
    }
    let health = web.get_json("health");
    assert_eq!(health["unreadable"], json!(["the heartbeat at position 2 is unreadable"]));
    assert_eq!(health["gateways"][0]["node"], "gateway-2");
    let results = web.get_json("calls");
    assert_eq!(["calls", "unreadable"].map(|list| results[list].as_array().unwrap().len()), [1, 1]);
    assert!(web.get_text("/metrics").contains("weir_verify_exit_code 1"));
}

#[test]
fn restart_with_other_rules_is_not_a_mixed_workload() {
    let installation = Installation::new(None);
    let replica = Replica::start(&installation);
    let [mut old_chain, mut new_chain] =
        [1, 2].map(|seed| Chain::new(seed, installation.read_key("signing")));
    replica.store(&mut old_chain, &[build_heartbeat("a", "old rules")]);
    replica.store(&mut new_chain, &[build_heartbeat("a", "new rules")]);
    let health = replica.web.get_json("health");
    let new_hash = Digest::from_rule_file("new rules").to_string();
    assert_eq!(health["gateways"][0]["rules_hashes"], json!([new_hash]));
    assert_eq!(health["mixed_workloads"], json!([]));

    // A later heartbeat proves that the old process is still running.
    replica.store(&mut old_chain, &[build_heartbeat("a", "old rules")]);
    assert_eq!(replica.web.get_json("health")["mixed_workloads"], json!(["shop/tracker"]));
}
