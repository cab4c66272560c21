//! `weir doctor`: diagnoses a Helm release, and confirms that a gateway's records are stored.

mod checks;
mod cluster;
mod probe;
mod release;
mod report;
mod trail;

use std::process::ExitCode;

use anyhow::{Result, bail};

use self::{cluster::Cluster, release::Release, report::Report, trail::TrailReader};
use crate::{commands::arguments::StoreArgs, kubernetes::ClusterArgs, support::http};

/// Finds out why calls are not filtered or recorded, and says how to fix it
///
/// With --namespace or --release, it reads a release of the Helm chart from the cluster, and changes
/// nothing. With --url, it sends one `tools/list` request and waits until the record is stored.
///
/// It exits with 1 if it finds an error, and otherwise with 2 if a check could not run. If the
/// dashboard requires a token, set WEIR_TOKEN to a reader's token.
#[derive(clap::Args)]
pub struct Args {
    /// The name of the Helm release [default: mcp-weir]
    #[arg(long, value_name = "NAME")]
    release: Option<String>,
    #[command(flatten)]
    cluster: ClusterArgs,
    /// The URL that MCP clients use
    #[arg(long, value_name = "URL", value_parser = probe::parse_url)]
    url: Option<String>,
    /// A header for that request, as `Name: value`. May be repeated
    #[arg(long, value_name = "HEADER", requires = "url", value_parser = http::parse_header)]
    header: Vec<http::Header>,
    /// Reads records from this dashboard [default: the release's collector, else the database]
    #[arg(long, value_name = "URL", value_parser = probe::parse_url)]
    dashboard: Option<String>,
    #[command(flatten)]
    store: StoreArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let mut report = Report::default();
    let dashboard = args.dashboard.as_deref().map(TrailReader::from_dashboard_url);
    let send_probe = |report: &mut Report, trail: &TrailReader| match &args.url {
        Some(url) => report.run_check("request", || probe::check_url(url, &args.header, trail)),
        None => Ok(()),
    };

    if args.url.is_some() && args.release.is_none() && !args.cluster.is_given() {
        let trail = dashboard.map_or_else(|| TrailReader::open_store(&args.store), Ok)?;
        send_probe(&mut report, &trail)?;
        return report.finish();
    }

    let cluster = Cluster::connect(&args.cluster)?;
    let name = args.release.as_deref().unwrap_or("mcp-weir");
    let Some(release) = Release::discover(&cluster, name)? else {
        bail!(
            "the namespace {} has no plugin of the release {name}; check --namespace and --release \
             with `helm list --all-namespaces`",
            cluster.get_namespace()
        );
    };
    let trail = dashboard.unwrap_or(TrailReader::Collector(&release));
    // The request comes first, because a proxy sends heartbeats only after its first record.
    send_probe(&mut report, &trail)?;
    checks::run_checks(&mut report, &release, &trail)?;
    report.finish()
}
