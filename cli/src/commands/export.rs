//! The `weir export` command.

use std::{
    fs,
    io::{self, BufWriter},
    path::PathBuf,
    process::ExitCode,
};

use anyhow::{Context, Result};
use weir_collector::{Store, export};

use crate::commands::arguments::StoreArgs;

/// Prints the trail as JSON Lines: each signed record, with readable fields beside its bytes
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    trail: StoreArgs,
    /// Also saves the checkpoint that goes with this export, for `weir verify --checkpoint`
    #[arg(long, value_name = "FILE")]
    save_checkpoint: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let store = Store::open(args.trail.resolve_database()?)?;
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    let checkpoint = store.read(|transaction| export::write_export(transaction, &mut out))?;
    if let Some(path) = args.save_checkpoint {
        let note = checkpoint.context("the trail has no checkpoint yet")?;
        fs::write(&path, note).with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(ExitCode::SUCCESS)
}
