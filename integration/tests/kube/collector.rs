//! Creates a release's keys, and runs its collector as the chart's Deployment specifies.

use std::net::SocketAddr;

use weir_integration::{create_weir_command, poll_until, process::Daemon, wait_until};

use crate::{
    hash_rules,
    pod::{Pod, expect_str},
    release::Release,
    run_command,
};

/// Creates the keys with the commands from docs/helm.md, and returns a dashboard token.
pub fn create_keys(release: &Release) -> String {
    let directory = release.cluster.get_directory().join(format!("{}-keys", release.namespace));
    run_command(create_weir_command().args(["keygen", "--data"]).arg(&directory));
    let token = run_command(
        create_weir_command().args(["keygen", "--reader", "operator", "--data"]).arg(&directory),
    );
    for command in [
        "secret generic access --from-file=access.yaml",
        "secret generic mcp-weir-collector-key --from-file=keys/checkpoint.key",
        "secret generic mcp-weir-filter-keys --from-file=keys/signing.key --from-file=keys/digest.key",
        "configmap mcp-weir-trusted-keys --from-file=trusted-keys.yaml",
    ] {
        run_command(
            release
                .build_kubectl_command()
                .current_dir(&directory)
                .arg("create")
                .args(command.split(' ')),
        );
    }
    token
}

pub struct Collector {
    pub pod: Pod,
    pub address: SocketAddr,
    pub dashboard_address: SocketAddr,
    _process: Daemon,
}

impl Collector {
    /// Starts the collector and blocks until the Deployment's probes pass.
    pub fn start(release: &Release) -> Self {
        let pod = Pod::from_deployment(release, "mcp-weir-collector");
        let mut process = Daemon::start(&mut pod.build_container_command());
        let (address, health) =
            (process.wait_for_address("listening on"), process.wait_for_address("health"));
        for probe in ["startupProbe", "readinessProbe", "livenessProbe"] {
            let path = expect_str(&pod.spec["containers"][0][probe]["httpGet"]["path"]);
            let probe = || weir_integration::Client::new(health).request("GET").path(path).send();
            wait_until(path, || probe().status == 200);
        }
        let dashboard_address = process.wait_for_address("dashboard at");
        Self { pod, address, dashboard_address, _process: process }
    }

    /// Returns the `weir events --json` line of a call to `tool` under `rules`.
    pub fn wait_for_event(&self, tool: &str, rules: &str) -> String {
        poll_until("the call's record", || {
            let events = run_command(self.pod.build_exec_command().args(["events", "--json"]));
            let is_expected =
                |line: &&str| line.contains(tool) && line.contains(&hash_rules(rules));
            events.lines().find(is_expected).map(String::from)
        })
    }
}
