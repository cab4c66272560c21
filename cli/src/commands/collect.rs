//! The `weir collect` command.

use std::{net::SocketAddr, path::PathBuf, process::ExitCode, time::Duration};

use weir_collector::{Collector, Settings, TlsFiles};

use crate::{
    commands::{arguments::CollectorArgs, dashboard},
    support::{address, signals::Signals, terminal::print_line},
};

/// Runs only the collector, which validates and stores the gateways' records and signs checkpoints
#[derive(clap::Args)]
#[command(mut_arg("access", |argument| argument.requires("dashboard")))]
pub struct Args {
    /// The gRPC address for gateways
    #[arg(long, env = "WEIR_LISTEN", value_name = "ADDR", default_value = "127.0.0.1:7410")]
    #[arg(value_parser = address::parse_socket_address)]
    listen: SocketAddr,
    /// Serves gRPC over TLS, with this PEM certificate chain
    #[arg(long, env = "WEIR_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key
    #[arg(long, env = "WEIR_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Requires a client certificate from this CA
    #[arg(long, env = "WEIR_TLS_CLIENT_CA", value_name = "FILE", requires = "tls_cert")]
    tls_client_ca: Option<PathBuf>,
    #[command(flatten)]
    collector: CollectorArgs,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let signals = Signals::install_handlers()?;
    let access = args.collector.resolve_access_path()?;
    let tls = args.tls_cert.zip(args.tls_key).map(|(certificate, key)| TlsFiles {
        certificate,
        key,
        client_ca: args.tls_client_ca,
    });
    let collector =
        Collector::start(Settings { tls, ..args.collector.build_settings(args.listen)? })?;
    let data = &args.collector.store.data;
    let dashboard =
        args.collector.dashboard.map(|listen| dashboard::start(listen, access, data, &collector));
    let dashboard = dashboard.transpose()?;
    print_line!("listening on {}", collector.get_address())?;
    if let Some(address) = collector.get_health_address() {
        print_line!("health on {address}")?;
    }
    if let Some(dashboard) = &dashboard {
        print_line!("dashboard at {}", dashboard.url)?;
    }
    signals.wait_for_signal(Duration::MAX);
    drop(dashboard);
    collector.stop()?;
    Ok(ExitCode::SUCCESS)
}
