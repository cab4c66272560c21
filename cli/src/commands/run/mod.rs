//! The `weir run` command.

mod shutdown;

use std::{
    env, fs,
    net::{SocketAddr, TcpListener, ToSocketAddrs},
    num::NonZero,
    path::{Path, PathBuf},
    process::ExitCode,
    thread,
};

use anyhow::{Context, bail, ensure};
use weir_audit::keys::SigningKey;
use weir_collector::{Collector, trust::TrustedKeys};
use weir_engine::rules::DEFAULT_RULES;

use crate::{
    commands::{arguments::CollectorArgs, dashboard},
    envoy::{self, Bootstrap, Envoy, FilterResource, Upstream},
    keys::{DIGEST_KEY, Keyring, SIGNING_KEY},
    support::{
        address,
        process_group::ProcessGroup,
        rule_watch::{self, RuleWatcher},
        signals::Signals,
        terminal::print_line,
    },
};

/// The filter module, which is empty in a debug build.
const EMBEDDED_MODULE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/mcp_weir.wasm"));

/// Each worker has its own VM, and one worker serves thousands of calls a second.
const MAX_DEFAULT_WORKERS: usize = 4;
const EPHEMERAL_ADDRESS: &str = "127.0.0.1:0";

/// Runs Envoy, the filter and a collector in front of one MCP server
///
/// Envoy is the program in WEIR_ENVOY, or else `envoy` on the PATH. Keys are generated on first use.
/// On Ctrl-C or SIGTERM, open calls complete before everything stops.
#[derive(clap::Args)]
pub struct Args {
    /// The URL of the MCP server, http or https. Request paths are forwarded unchanged
    #[arg(long, value_name = "URL")]
    upstream: Upstream,
    /// The address for MCP clients. Port 0 selects a free port
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080")]
    #[arg(value_parser = address::parse_socket_address)]
    listen: SocketAddr,
    /// A host name under which clients reach the gateway, besides localhost. May be repeated
    #[arg(long = "allow-host", value_name = "HOST", value_parser = envoy::parse_host_name)]
    allowed_hosts: Vec<String>,
    /// A rule file. Edits apply within two seconds; an invalid one is reported and changes nothing
    #[arg(long, value_name = "FILE")]
    rules: Option<PathBuf>,
    /// The server's name in rules and records [default: mcp-server]
    #[arg(long, value_name = "NAME")]
    server: Option<String>,
    /// The number of Envoy's worker threads [default: one for each core, up to 4]
    #[arg(long, value_name = "N")]
    workers: Option<NonZero<usize>>,
    /// Serves Envoy's metrics on this address
    #[arg(long, value_name = "ADDR", default_value = EPHEMERAL_ADDRESS)]
    #[arg(value_parser = address::parse_socket_address)]
    metrics: SocketAddr,
    #[command(flatten, next_help_heading = "Collector")]
    collector: CollectorArgs,
    /// The collector's gRPC address, for other gateways
    #[arg(long, env = "WEIR_LISTEN", value_name = "ADDR", default_value = EPHEMERAL_ADDRESS)]
    #[arg(value_parser = address::parse_socket_address)]
    collector_listen: SocketAddr,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut watch = args.rules.as_ref().map(RuleWatcher::new);
    let rules =
        watch.as_mut().map_or(Ok(DEFAULT_RULES.into()), RuleWatcher::wait_for_initial_rules)?;
    check_listener(args.listen, &args.upstream)?;
    for variable in ["WEIR_TLS_CERT", "WEIR_TLS_KEY", "WEIR_TLS_CLIENT_CA"] {
        ensure!(
            env::var_os(variable).is_none(),
            "{variable} is set, but the collector of `weir run` does not serve TLS; use `weir collect`"
        );
    }
    let signals = Signals::install_handlers()?;

    let group = ProcessGroup::new().context("cannot create a temporary directory")?;
    let mut filter = FilterResource::load_default();
    filter.set_module(&install_module(group.get_directory())?);
    filter.set_rules(&rules);
    filter.settings.extend(args.server.clone().map(|name| ("server".into(), name.into())));
    let filter_directory = group.get_directory().join("filter");
    let filter_file = filter_directory.join("filter.json");
    fs::create_dir(filter_directory)?;
    filter.write(&filter_file)?;

    let access = args.collector.resolve_access_path()?;
    let settings = args.collector.build_settings(args.collector_listen)?;
    let mut command = build_envoy_command(&args, &settings.trusted_keys)?;
    let collector = Collector::start(settings)?;
    let dashboard_address = args.collector.dashboard.unwrap_or(EPHEMERAL_ADDRESS.parse()?);
    let dashboard =
        dashboard::start(dashboard_address, access, &args.collector.store.data, &collector)?;

    let mut bootstrap =
        Bootstrap::new(args.listen, &args.upstream, collector.get_address(), &filter_file)?;
    bootstrap.set_metrics_address(args.metrics);
    envoy::configure_hosts(&mut bootstrap, args.listen, &args.upstream, &args.allowed_hosts);
    let mut envoy = Envoy::start(&group, &mut command, bootstrap)?;
    let metrics_address = envoy.admin.get_listener_address("metrics")?;
    let client_url = format!("http://{}{}", envoy.address, args.upstream.path);
    dashboard.server.lock_local_gateway().client_url = Some(client_url.clone());
    print_line!("listening on {client_url}")?;
    print_line!("dashboard at {}", dashboard.url)?;
    if let Some(address) = collector.get_health_address() {
        print_line!("health on {address}")?;
    }
    print_line!("metrics at http://{metrics_address}/stats/prometheus")?;

    while !signals.wait_for_signal(rule_watch::POLL_INTERVAL) {
        if let Some(status) = envoy.poll_exit_status()? {
            bail!("Envoy stopped ({status})");
        }
        let Some(edit) = watch.as_mut().and_then(RuleWatcher::poll) else { continue };
        let push_result = edit.and_then(|rules| {
            filter.set_rules(&rules);
            envoy.push_filter(&filter, &filter_file)
        });
        dashboard.server.lock_local_gateway().rule_file_error =
            push_result.as_ref().err().map(|error| format!("{error:#}"));
        match push_result {
            Ok(()) => log::info!("the new rules are in force"),
            Err(error) => log::error!("the earlier rules stay in force: {error:#}"),
        }
    }

    if let Err(error) = shutdown::drain_envoy(&envoy.admin, &signals) {
        log::warn!("could not let open calls finish: {error:#}");
    }
    drop((envoy, dashboard));
    collector.stop()?;
    Ok(ExitCode::SUCCESS)
}

fn check_listener(listen: SocketAddr, upstream: &Upstream) -> anyhow::Result<()> {
    let is_listener = |server: SocketAddr| {
        server == listen || (listen.ip().is_unspecified() && server.port() == listen.port())
    };
    let server = (upstream.host.as_str(), upstream.port);
    ensure!(
        !(upstream.is_loopback()
            && server.to_socket_addrs().is_ok_and(|mut all| all.any(is_listener))),
        "cannot listen on {listen}, which is the server's own address; choose another with --listen"
    );
    // Envoy reports the same error, but only after it has compiled the module.
    match TcpListener::bind(listen) {
        Ok(_) => Ok(()),
        Err(cause) => {
            bail!("cannot listen on {listen}: {cause}; choose another address with --listen")
        }
    }
}

/// Copies the module into `directory`. Envoy rereads it on every rule push, so a rebuild must not
/// change it.
fn install_module(directory: &Path) -> anyhow::Result<PathBuf> {
    let path = directory.join("mcp-weir.wasm");
    if let Some(module_path) =
        env::var_os("WEIR_MODULE").filter(|module_path| !module_path.is_empty())
    {
        fs::copy(&module_path, &path)
            .with_context(|| format!("cannot read WEIR_MODULE, {module_path:?}"))?;
    } else {
        ensure!(
            !EMBEDDED_MODULE.is_empty(),
            "this build has no embedded module: set WEIR_MODULE, or use `make build`"
        );
        fs::write(&path, EMBEDDED_MODULE)?;
    }
    Ok(path)
}

fn build_envoy_command(
    args: &Args,
    trusted_keys_path: &Path,
) -> anyhow::Result<std::process::Command> {
    let core_count = thread::available_parallelism().map_or(1, NonZero::get);
    let workers = args.workers.map_or(core_count.min(MAX_DEFAULT_WORKERS), NonZero::get);
    let mut command = envoy::build_command(workers);
    command.args(["--log-level", "warn", "--log-format", "[%Y-%m-%dT%T%z %l envoy] %v"]);
    let keyring = Keyring::new(args.collector.store.data.get_keys_directory());
    let signing_key = keyring.load_key(SIGNING_KEY)?;
    let key_id = SigningKey::parse(&signing_key)?.get_public_key().get_id();
    // Otherwise the gateway would start, and then deny every call.
    ensure!(
        TrustedKeys::read(trusted_keys_path)?
            .get(key_id)
            .is_some_and(|key| !key.is_retired_at(jiff::Timestamp::now())),
        "the signing key {key_id} is retired or is not listed in {}",
        trusted_keys_path.display()
    );
    command
        .env(SIGNING_KEY.variable, signing_key)
        .env(DIGEST_KEY.variable, keyring.load_key(DIGEST_KEY)?);
    Ok(command)
}
