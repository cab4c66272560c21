//! The `weir verify` command.

use std::{
    fs::File,
    io::{self, BufReader, Write},
    path::PathBuf,
    process::ExitCode,
};

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use jiff::Timestamp;
use weir_collector::{
    proof::Checkpoint,
    trust::TrustedKeys,
    verification::{Source, Verification},
    verify::{self, Report},
};

use crate::commands::arguments::StoreArgs;

/// Checks the trail against the trusted keys and a checkpoint
///
/// Exits with 0 if it is intact, 1 if it was tampered with, 2 if it could not be checked, and 3 if
/// it is incomplete: some records were dropped or never reached it.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    trail: StoreArgs,
    /// Checks this output of `weir export`, or these events of a sink, instead of the store
    #[arg(long, value_name = "FILE")]
    file: Option<PathBuf>,
    /// The checkpoint to check against, preferably a copy that was stored elsewhere
    /// [default: DIR/checkpoint, or else the latest among a sink's events]
    #[arg(long, value_name = "FILE")]
    checkpoint: Option<PathBuf>,
    /// The public keys to trust [default: DIR/trusted-keys.yaml]
    #[arg(long, env = "WEIR_TRUSTED_KEYS", value_name = "FILE")]
    trusted_keys: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let result_path = args.file.is_none().then(|| args.trail.data.get_verification_path());
    let result = verify_trail(args);
    if let Some(path) = result_path {
        let verification = match &result {
            Ok(report) => report.to_verification(Source::Command, Timestamp::now()),
            Err(error) => Verification::from_failure(Source::Command, format!("{error:#}")),
        };
        // Only the dashboard reads the file, and an auditor's copy of the directory may be read-only.
        _ = verification.save(&path);
    }
    let report = result?;
    // The exit code must give the verdict even if stdout is closed.
    _ = write!(io::stdout(), "{report}");
    Ok(ExitCode::from(report.get_verdict() as u8))
}

fn verify_trail(args: Args) -> Result<Report> {
    let data = &args.trail.data;
    let keys = TrustedKeys::read(&match args.trusted_keys {
        Some(named) => named,
        None => data.require_existing()?.get_trusted_keys_path(),
    })?;
    let checkpoint =
        args.checkpoint.or_else(|| Some(data.get_checkpoint_path()).filter(|path| path.exists()));
    let checkpoint =
        checkpoint.as_deref().map(Checkpoint::read_file).transpose()?.map(|(_, note)| note);
    // The progress bar is drawn only on a terminal.
    let bar = ProgressBar::no_length()
        .with_style(ProgressStyle::with_template("checking {wide_bar} {percent}%, {eta} left")?)
        .with_finish(ProgressFinish::AndClear);
    let report = match &args.file {
        Some(path) => {
            let file = File::open(path).with_context(|| path.display().to_string())?;
            bar.set_length(file.metadata()?.len());
            let lines = BufReader::with_capacity(1 << 16, bar.wrap_read(file));
            verify::verify_file(lines, &keys, checkpoint.as_deref())
                .with_context(|| path.display().to_string())?
        }
        None => verify::verify_store(
            args.trail.resolve_database()?,
            &keys,
            checkpoint.as_deref(),
            |done, all| {
                bar.set_length(all);
                bar.set_position(done);
            },
        )?,
    };
    bar.finish_and_clear();
    Ok(report)
}
