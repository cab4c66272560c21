//! `weir expand`.

use std::io::{Write, stdout};
use std::{path::PathBuf, process::ExitCode};

use anyhow::Context;
use weir_engine::reshape::expand;

use crate::support::terminal::read_input;

/// Prints a compacted result text in its original shape, and any other JSON unchanged.
///
/// Nulls and empty values that compaction left out are not restored.
#[derive(clap::Args)]
pub struct Args {
    /// The text of a tool's result. `-` is standard input.
    #[arg(default_value = "-")]
    file: PathBuf,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let text = read_input(&args.file)?;
    stdout().write_all(&expand(text.as_bytes()).context("cannot expand the input")?)?;
    Ok(ExitCode::SUCCESS)
}
