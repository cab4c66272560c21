//! The subcommands of `weir`, one module each. They share `arguments` and `dashboard`.

mod approve;
mod arguments;
mod collect;
mod dashboard;
mod doctor;
mod events;
mod expand;
mod export;
mod fingerprint;
mod keygen;
mod rules;
mod run;
mod scan;
mod sync;
mod verify;

use std::process::ExitCode;

use clap::Parser;

/// Trims, scans, polices and audits MCP traffic inside Envoy.
#[derive(Parser)]
#[command(name = "weir", version)]
pub enum Command {
    Run(run::Args),
    Collect(collect::Args),
    Events(events::Args),
    Export(export::Args),
    Verify(verify::Args),
    Fingerprint(fingerprint::Args),
    Scan(scan::Args),
    Rules(rules::Args),
    Expand(expand::Args),
    Keygen(keygen::Args),
    Sync(sync::Args),
    Doctor(doctor::Args),
    Approve(approve::Args),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Run(args) => run::run(args),
            Self::Collect(args) => collect::run(args),
            Self::Events(args) => events::run(args),
            Self::Export(args) => export::run(args),
            Self::Verify(args) => verify::run(args),
            Self::Fingerprint(args) => fingerprint::run(args),
            Self::Scan(args) => scan::run(args),
            Self::Rules(args) => rules::run(args),
            Self::Expand(args) => expand::run(args),
            Self::Keygen(args) => keygen::run(args),
            Self::Sync(args) => sync::run(args),
            Self::Doctor(args) => doctor::run(args),
            Self::Approve(args) => approve::run(args),
        }
    }
}
