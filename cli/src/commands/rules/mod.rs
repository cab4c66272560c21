//! The `weir rules` subcommands.

mod check;
mod fields;
mod pin;
mod sample;
mod suggest;
mod r#try;

use std::{path::Path, process::ExitCode};

use anyhow::Context;
use weir_engine::rules::{DEFAULT_RULES, Rules};

use crate::support::terminal::read_input;

/// Checks a rule file, tries it on a sample, drafts one, or pins a server's tools in it.
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    Check(check::Args),
    Try(r#try::Args),
    Suggest(suggest::Args),
    Pin(pin::Args),
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    match args.command {
        Command::Check(args) => check::run(args),
        Command::Try(args) => r#try::run(args),
        Command::Suggest(args) => suggest::run(args),
        Command::Pin(args) => pin::run(args),
    }
}

/// Compiles the rule file at `path`, or the default rules if `path` is `None`.
pub fn load_rules(path: Option<&Path>) -> anyhow::Result<Rules> {
    match path {
        Some(path) => {
            Rules::compile(&read_input(path)?).with_context(|| path.display().to_string())
        }
        None => Ok(Rules::compile(DEFAULT_RULES)?),
    }
}
