//! The Grafana dashboard's queries and the alert rules, in a real Prometheus.

use std::{collections::BTreeSet, fs, net::SocketAddr, process::Command};

use regex_lite::Regex;
use serde_json::{Value, json};
use weir_integration::{
    MockServer, Reply, get_repository_root, installation::Installation, poll_until,
    process::Daemon, wait_until,
};

use crate::{
    fixtures,
    harness::{WebClient, encode_query_value},
};

struct Prometheus {
    web: WebClient,
    _daemon: Daemon,
    _directory: tempfile::TempDir,
}

impl Prometheus {
    /// Scrapes each address and path every second.
    fn start(targets: &[(SocketAddr, &str)]) -> Self {
        let job = |(address, path): &(SocketAddr, &str)| {
            let targets = json!([{ "targets": [address] }]);
            json!({ "job_name": path, "metrics_path": path, "static_configs": targets })
        };
        let config = json!({
            "global": { "scrape_interval": "1s", "evaluation_interval": "1s" },
            "rule_files": [get_repository_root().join("envoy/dashboards/alerts.yaml")],
            "scrape_configs": targets.iter().map(job).collect::<Value>(),
        });
        let directory = tempfile::tempdir().unwrap();
        fs::write(directory.path().join("prometheus.yml"), config.to_string()).unwrap();
        let mut daemon = Daemon::start(Command::new("prometheus").current_dir(&directory).args([
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=data",
            "--web.listen-address=127.0.0.1:0",
        ]));
        let web = WebClient::new(daemon.wait_for_address("Listening on"));
        wait_until("Prometheus", || web.get("/-/ready").status == 200);
        Self { web, _daemon: daemon, _directory: directory }
    }

    #[track_caller]
    fn has_samples(&self, query: &str) -> bool {
        let encoded = encode_query_value(query);
        let response = self.web.get_json(&format!("query?query={encoded}"));
        response["data"]["result"]
            .as_array()
            .unwrap()
            .iter()
            .any(|series| series["value"][1] != "NaN")
    }

    /// Waits until every rule has been evaluated, and returns the pending and firing alerts.
    fn list_active_alerts(&self) -> BTreeSet<String> {
        let rules = poll_until("the rules to run", || {
            let rules =
                self.web.get_json("rules")["data"]["groups"][0]["rules"].as_array()?.clone();
            rules.iter().all(|rule| rule["health"] == "ok").then_some(rules)
        });
        let active = rules.iter().filter(|rule| rule["state"] != "inactive");
        active.map(|rule| rule["name"].as_str().unwrap().into()).collect()
    }
}

#[test]
#[ignore = "needs scripts/tools.sh prometheus"]
fn queries_return_samples_and_alerts_fire_only_on_failures() {
    let mut demo = Daemon::start(Command::new(env!("CARGO_BIN_EXE_demo")).args(["--stay", "5"]));
    let (dashboard, envoy) =
        (demo.wait_for_address("dashboard at"), demo.wait_for_address("metrics at"));
    let healthy = Prometheus::start(&[(dashboard, "/metrics"), (envoy, "/stats/prometheus")]);

    let (installation, receiver) = (Installation::new(None), MockServer::start());
    receiver.set_reply(Reply::new(503, ""));
    let replica = fixtures::start_with_damaged_trail(&installation, &receiver.get_url());
    installation.create_command("verify").output().unwrap();
    let failing = Prometheus::start(&[(replica.web.0.address, "/metrics")]);
    let expected = [
        "WeirApprovalsWaiting",
        "WeirMixedRules",
        "WeirSinkFailing",
        "WeirTrailForked",
        "WeirTrailTampered",
    ];
    wait_until("the alerts of the damaged trail", || {
        failing.list_active_alerts().iter().eq(expected)
    });

    let read = |file| {
        fs::read_to_string(get_repository_root().join("envoy/dashboards").join(file)).unwrap()
    };
    let grafana: Value = serde_json::from_str(&read("grafana.json")).unwrap();
    let panels = grafana["panels"].as_array().unwrap();
    for target in panels.iter().flat_map(|panel| panel["targets"].as_array().unwrap()) {
        let query = target["expr"].as_str().unwrap().replace("$server", ".*");
        let query = query.replace("$__rate_interval", "1m").replace("$__range", "5m");
        // The demo has no sink.
        let source = if query.contains("weir_sink_") { &failing } else { &healthy };
        wait_until(&query, || source.has_samples(&query));
    }
    for metric in Regex::new(r"\bweir_\w+").unwrap().find_iter(&read("alerts.yaml")) {
        let metric = metric.as_str();
        wait_until(metric, || healthy.has_samples(metric) || failing.has_samples(metric));
    }

    wait_until("no alert on the demo", || healthy.list_active_alerts().is_empty());
    drop(replica);
    wait_until("the alert on the stopped collector", || {
        failing.list_active_alerts().contains("WeirCollectorDown")
    });
}
