//! `weir sync`: validates rules and copies them into the configuration that Envoy loads.

mod controller;
mod file;
mod reconcile;

use std::process::ExitCode;

use tokio::signal::unix::{SignalKind, signal};

/// Validates rules and delivers them to Envoy, from a ConfigMap or a file
///
/// In Kubernetes, each plugin names a ConfigMap of its namespace in the annotation
/// `mcp-weir/rules-from`. Valid rules are written into the plugin. Invalid rules change nothing,
/// and are reported in an Event and in the annotation `mcp-weir/status`.
///
/// With --rules and --filter, it does the same for a standalone Envoy.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten, next_help_heading = "Kubernetes")]
    cluster: controller::Args,
    #[command(flatten, next_help_heading = "Standalone Envoy")]
    file: Option<file::Args>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(async {
        // As PID 1 of a container, the process ignores SIGTERM unless it installs a handler.
        let mut terminate = signal(SignalKind::terminate())?;
        let sync = async {
            match args.file {
                Some(file) => file::sync_file(file).await,
                None => controller::run_controller(args.cluster).await,
            }
        };
        tokio::select! {
            outcome = sync => outcome?,
            _ = terminate.recv() => {}
        }
        Ok(ExitCode::SUCCESS)
    })
}
