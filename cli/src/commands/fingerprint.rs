//! The `weir fingerprint` command.

use std::{io, process::ExitCode};

use anyhow::{Context, Result, anyhow, ensure};
use weir_audit::{DigestKey, DigestKind, Name};
use weir_engine::{canonical::fingerprint, wire::json::Document};

use crate::{
    data_dir::DataDir,
    keys::{DIGEST_KEY, Keyring},
    support::terminal::print_line,
};

/// Prints the digest that represents the value on standard input in the audit trail
///
/// The key is WEIR_DIGEST_KEY if that is set, else the one in the data directory.
/// Search with `weir events --fingerprint`.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    data: DataDir,
    /// The kind of value
    #[arg(long, value_enum, default_value_t = Kind::Arguments)]
    kind: Kind,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Kind {
    /// A call's arguments, as JSON
    Arguments,
    /// A resource's URI
    Uri,
    /// The value of the API key's header
    ApiKey,
    /// An MCP session id
    Session,
    /// A task id
    Task,
    /// A user or tool whose name was digested; search with --caller or --tool
    Name,
}

pub fn load_digest_key(data: &DataDir) -> Result<DigestKey> {
    Ok(DigestKey::parse(&Keyring::new(data.get_keys_directory()).load_key(DIGEST_KEY)?)?)
}

pub fn fingerprint_arguments(key: &DigestKey, json: &[u8]) -> Result<String> {
    let document = Document::parse(json).map_err(|cause| anyhow!("{cause}"))?;
    Ok(fingerprint::digest_arguments(key, Some(document.root())).to_string())
}

pub fn run(args: Args) -> Result<ExitCode> {
    let key = load_digest_key(&args.data)?;
    let input = io::read_to_string(io::stdin()).context("cannot read standard input")?;
    // A byte order mark and trailing newlines come from the shell or editor, so they are stripped.
    let value = input.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).as_bytes();
    ensure!(!value.is_empty(), "standard input is empty; for a call without arguments, give {{}}");
    let digest = |kind| key.compute_digest(kind, value).to_string();
    let text = match args.kind {
        Kind::Arguments => {
            fingerprint_arguments(&key, value).context("standard input is not JSON; see --kind")?
        }
        Kind::Uri => digest(DigestKind::Uri),
        Kind::ApiKey => digest(DigestKind::ApiKey),
        Kind::Session => digest(DigestKind::Session),
        Kind::Task => digest(DigestKind::Task),
        Kind::Name => Name::digested(value, &key).to_string(),
    };
    print_line!("{text}")?;
    Ok(ExitCode::SUCCESS)
}
