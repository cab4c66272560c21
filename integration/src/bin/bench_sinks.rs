//! Times each kind of sink as it catches up with a trail, against a receiver on loopback.
//!
//! `WEIR_BENCH_CALLS` sets the size.

use std::{env, fs, time::Instant};

use serde_json::json;
use weir_audit::proto::Receipt;
use weir_collector::{Store, ingest, sinks, time};
use weir_integration::{
    MockServer, RUNTIME, Reply, installation, installation::Installation, process, traffic,
    wait_until,
};

fn main() {
    let calls: usize = env::var("WEIR_BENCH_CALLS").map_or(100_000, |text| text.parse().unwrap());
    println!("\n== The sinks: {calls} calls, for each second of the collector's CPU");
    let installation = Installation::new(None);
    let (collector, address) = installation.spawn_collector(&[]);
    let (channel, mut chain) = (
        installation::connect_to_collector(address),
        traffic::Chain::new(1, installation.read_key("signing")),
    );
    for starts in (0..calls).step_by(500).map(|done| (calls - done).min(500)).chain([0]) {
        let records = chain.generate_records(time::now(), starts);
        let ack =
            RUNTIME.block_on(ingest::submit_batch(channel.clone(), chain.sign_records(&records)));
        assert_eq!(ack.unwrap().receipt(), Receipt::Stored);
    }
    let rate = |process| calls as f64 / process::get_cpu_time(process).as_secs_f64();
    println!("  ingest, to compare with: {:.0} calls", rate(collector.id()));
    drop(channel);
    installation::stop_collector(collector);

    let receiver = MockServer::start();
    receiver.disable_recording();
    receiver.set_reply(Reply::new(200, ""));
    fs::write(installation.get_path("secret"), format!("whsec_{}", "A".repeat(44))).unwrap();
    let (url, secret) = (receiver.get_url(), json!({ "file": "secret" }));
    let store = Store::open(installation.get_database()).unwrap();
    for sink in [
        json!({ "name": "otlp", "type": "otlp", "url": url }),
        json!({ "name": "splunk", "type": "splunk", "url": url, "token": secret }),
        json!({ "name": "ocsf", "type": "ocsf", "url": url }),
        json!({ "name": "webhook", "type": "webhook", "url": url, "secret": secret }),
        json!({ "name": "webhook-errors-only", "type": "webhook", "url": url, "secret": secret,
                "filter": [{ "statuses": ["error"] }] }),
    ] {
        let (file, name) = (installation.get_path("sinks.yaml"), sink["name"].as_str().unwrap());
        fs::write(&file, json!({ "version": 1, "sinks": [sink] }).to_string()).unwrap();
        let started = Instant::now();
        let (collector, _) = installation.spawn_collector(&["--sinks", file.to_str().unwrap()]);
        let position = || {
            let all = store.read(sinks::list_statuses).unwrap();
            all.iter().find(|status| status.name == name).map_or(0, |status| status.position)
        };
        while let reached = position()
            && reached < chain.head.number
        {
            wait_until("the sink to move", || position() > reached);
        }
        println!("  {name}: {:.0} calls (all in {:.0?})", rate(collector.id()), started.elapsed());
        installation::stop_collector(collector);
    }
}
