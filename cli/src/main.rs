//! The `weir` program.

mod commands;
mod data_dir;
mod keys;
mod kubernetes;

use std::process::ExitCode;

use clap::Parser;
use weir::{envoy, support};

use crate::{commands::Command, support::terminal};

/// The exit code of a command that failed to run. Exit code 1 means that a check ran and failed.
const EXIT_CODE_ERROR: u8 = 2;

fn main() -> ExitCode {
    env_logger::Builder::from_env(env_logger::Env::new().filter_or("WEIR_LOG", "warn,weir=info"))
        // At `debug` and `trace` levels the HTTP client logs request headers, including
        // credentials.
        .filter_module("ureq", log::LevelFilter::Info)
        .filter_module("ureq_proto", log::LevelFilter::Info)
        .format_target(false)
        .init();
    // This call fails only if a provider is already installed.
    #[expect(deprecated, reason = "the other provider adds minutes of C to every build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    Command::parse().run().unwrap_or_else(|error| {
        if terminal::is_stdout_closed(&error) {
            return ExitCode::SUCCESS;
        }
        eprintln!("weir: {error:#}");
        ExitCode::from(EXIT_CODE_ERROR)
    })
}
