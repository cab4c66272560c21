//! A real Envoy with the shipped configuration, a real collector, and a mock server behind them.

mod cluster;
mod options;
mod shared;
mod trail;

use std::{
    fs::{self, File},
    net::SocketAddr,
    path::{Path, PathBuf},
    process::Output,
};

use rustix::process::Signal;
use weir::{
    envoy::{self, AdminClient, Bootstrap, Envoy, FilterResource},
    support::process_group::ProcessGroup,
};

pub use options::Options;
pub use shared::SharedGateway;
pub use trail::{Call, get_name_text};

use crate::{
    Client, MockServer, Tap, create_weir_command, find_module, process::Daemon, wait_until,
};

const EPHEMERAL_ADDRESS: &str = "127.0.0.1:0";

/// One Envoy, one collector and one mock server, connected through a [`Tap`].
///
/// It owns the child processes and their temporary directory, and removes them on drop. A test
/// starts it, scripts `server`, sends requests with `create_client`, and then reads the records.
pub struct Gateway {
    pub server: MockServer,
    /// Receives no traffic with [`Options::bypass_tap`].
    pub tap: Tap,
    /// Envoy's resource for the filter. Modify it, then call [`Gateway::push_filter`].
    pub filter: FilterResource,
    /// The options, which are read each time Envoy starts.
    pub options: Options,
    envoy: Option<Envoy>,
    collector: Option<Daemon>,
    collector_address: Option<SocketAddr>,
    /// Records older than this belong to an earlier test.
    since_micros: u64,
    group: ProcessGroup,
}

impl Gateway {
    /// Starts a dedicated gateway. Startup takes seconds, so prefer [`Gateway::shared`].
    pub fn start(rules: &str) -> Self {
        Self::start_with(Options::new(rules))
    }

    pub fn start_with(options: Options) -> Self {
        let mut this = Self::without_envoy(options);
        this.start_envoy();
        this
    }

    pub fn without_envoy(options: Options) -> Self {
        let mut this = Self::with_keys_only(options);
        this.start_collector();
        this
    }

    /// No collector has run, so the data directory holds no store and no checkpoint.
    pub fn with_keys_only(options: Options) -> Self {
        let mut this = Self {
            server: MockServer::start(),
            tap: Tap::start(),
            filter: FilterResource::load_default(),
            options,
            envoy: None,
            collector: None,
            collector_address: None,
            since_micros: 0,
            group: ProcessGroup::new().unwrap(),
        };
        this.reset_filter();
        fs::create_dir(this.get_filter_path().parent().unwrap()).unwrap();
        let keygen = this.run_weir(&["keygen"]);
        assert!(keygen.status.success(), "{keygen:?}");
        this
    }

    fn reset_filter(&mut self) {
        self.filter = FilterResource::load_default();
        self.filter.set_module(&find_module());
        self.filter.set_rules(&self.options.rules);
        self.filter.settings.extend(self.options.settings.clone());
    }

    pub fn create_client(&self) -> Client {
        Client::new(self.get_envoy().address)
    }

    pub fn get_url(&self) -> String {
        format!("http://{}/mcp", self.get_envoy().address)
    }

    pub fn get_envoy(&self) -> &Envoy {
        self.envoy.as_ref().expect("Envoy is running")
    }

    pub fn get_admin(&self) -> &AdminClient {
        &self.get_envoy().admin
    }

    /// Returns the filter stat `name`, such as `weir_calls`. It accumulates on a shared gateway.
    pub fn get_stat(&self, name: &str) -> u64 {
        self.get_admin().get_stat(&format!("wasmcustom.{name}")).unwrap()
    }

    /// Returns Envoy's log, including earlier starts.
    pub fn read_log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.get_log_path()).unwrap_or_default()).into_owned()
    }

    pub fn get_collector(&self) -> &Daemon {
        self.collector.as_ref().expect("the collector is running")
    }

    /// Returns the collector's `--data` directory.
    pub fn get_data_directory(&self) -> PathBuf {
        self.get_temp_directory().join("data")
    }

    /// Returns a temporary directory that is deleted when the gateway is dropped.
    pub fn get_temp_directory(&self) -> &Path {
        self.group.get_directory()
    }

    /// Runs `weir ARGUMENTS --data DATA`.
    pub fn run_weir(&self, arguments: &[&str]) -> Output {
        create_weir_command()
            .args(arguments)
            .arg("--data")
            .arg(self.get_data_directory())
            .output()
            .unwrap()
    }

    /// Returns once every worker has the rules.
    #[track_caller]
    pub fn push_rules(&mut self, rules: &str) {
        self.filter.set_rules(rules);
        self.push_filter().unwrap();
    }

    /// Pushes [`Gateway::filter`] without validation. Returns an error if Envoy rejects it.
    pub fn push_filter(&mut self) -> anyhow::Result<()> {
        let file = self.get_filter_path();
        self.envoy.as_mut().expect("Envoy is running").push_filter(&self.filter, &file)
    }

    /// Simulates an upgrade: appends a custom section to the module, so every worker creates a new
    /// VM.
    pub fn swap_module(&mut self) {
        const CUSTOM_SECTION_OF_16_BYTES: [u8; 3] = [0, 17, 16];
        let name = format!("{:016x}", fastrand::u64(..));
        let original = fs::read(find_module()).unwrap();
        let path = self.get_temp_directory().join(&name);
        fs::write(&path, [&original, &CUSTOM_SECTION_OF_16_BYTES[..], name.as_bytes()].concat())
            .unwrap();
        self.push_module(&path);
    }

    /// Replaces the running module with the one at `path`.
    pub fn push_module(&mut self, path: &Path) {
        self.filter.set_module(path);
        self.push_filter().unwrap();
    }

    #[track_caller]
    pub fn start_envoy(&mut self) {
        self.try_start_envoy().unwrap();
    }

    /// Starts Envoy on a new ephemeral port, which invalidates existing clients.
    pub fn try_start_envoy(&mut self) -> anyhow::Result<()> {
        self.kill_envoy();
        let upstream = self.options.upstream.clone().unwrap_or_else(|| self.server.get_url());
        let collector = match self.collector_address {
            Some(address) if self.options.bypass_tap => address,
            _ => self.tap.get_address(),
        };
        let file = self.get_filter_path();
        let mut bootstrap =
            Bootstrap::new(EPHEMERAL_ADDRESS.parse()?, &upstream.parse()?, collector, &file)?;
        self.options.adjustments.iter().for_each(|adjust| adjust(&mut bootstrap));
        self.filter.write(&file)?;

        let mut command = envoy::build_command(self.options.workers);
        command.stderr(File::options().create(true).append(true).open(self.get_log_path())?);
        command.args(["--log-level", "warn", "--component-log-level", "wasm:info"]);
        command.envs(cluster::read_key_variables(&self.get_data_directory()));
        for (variable, value) in &self.options.environment {
            match value {
                Some(value) => command.env(variable, value),
                None => command.env_remove(variable),
            };
        }
        self.envoy = Some(Envoy::start(&self.group, &mut command, bootstrap)?);
        Ok(())
    }

    /// Terminates the process with SIGKILL.
    pub fn kill_envoy(&mut self) {
        self.envoy = None;
    }

    /// Starts the collector and waits for its first checkpoint, which follows the port's opening.
    pub fn start_collector(&mut self) {
        self.kill_collector();
        // Another process may bind a released port, so it is reused only if Envoy connects directly.
        let previous_address = self.collector_address.filter(|_| self.options.bypass_tap);
        let listen =
            previous_address.map_or(EPHEMERAL_ADDRESS.to_owned(), |address| address.to_string());
        let mut command = create_weir_command();
        command.args(["collect", "--listen", &listen, "--data"]).arg(self.get_data_directory());
        let mut collector = Daemon::start(command.args(&self.options.collector_arguments));
        self.collector_address = Some(collector.wait_for_address("listening on"));
        self.tap.set_collector(self.collector_address);
        self.collector = Some(collector);
        wait_until("a checkpoint", || self.get_data_directory().join("checkpoint").exists());
    }

    /// Returns the dashboard's address. `collector_arguments` must contain `--dashboard`.
    pub fn wait_for_dashboard(&mut self) -> SocketAddr {
        self.collector.as_mut().expect("the collector is running").wait_for_address("dashboard at")
    }

    /// Terminates the process with SIGKILL.
    pub fn kill_collector(&mut self) {
        self.tap.set_collector(None);
        self.collector = None;
    }

    /// Stops the collector with SIGTERM, after which it signs a final checkpoint.
    pub fn stop_collector(&mut self) {
        let collector = self.collector.as_mut().expect("the collector is running");
        collector.send_signal(Signal::TERM);
        assert!(collector.wait().success(), "{}", collector.read_log());
        self.kill_collector();
    }

    /// Returns the path of the ECDS resource that Envoy watches.
    pub fn get_filter_path(&self) -> PathBuf {
        self.get_temp_directory().join("filter/filter.json")
    }

    fn get_log_path(&self) -> PathBuf {
        self.get_temp_directory().join("envoy.log")
    }

    fn print_log_on_failure(&self) {
        if std::thread::panicking() {
            let log = self.read_log();
            let lines: Vec<_> = log.lines().collect();
            let tail = lines[lines.len().saturating_sub(20)..].join("\n");
            eprintln!("The end of Envoy's log:\n{tail}");
        }
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        self.print_log_on_failure();
    }
}
