//! `weir approve`. It calls the dashboard's API, so an approver needs no access to the store.

mod api;

use std::{
    io,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use weir_audit::proto::CallId;

use crate::{
    commands::fingerprint,
    data_dir::DataDir,
    support::terminal::{self, print_line},
};
use api::ApiClient;

const MISMATCH_EXIT_CODE: u8 = 1;
const DISPLAYED_FIELDS: [&str; 10] = [
    "id",
    "state",
    "user",
    "workspace",
    "server",
    "tool",
    "rule",
    "fingerprint",
    "approver",
    "expires",
];

/// Lists the calls that wait for approval, or decides one
///
/// Deciding needs an approver's token, from `weir keygen --approver`, in WEIR_TOKEN or a file.
/// Exits with 1, and decides nothing, if the arguments do not match the request's fingerprint.
#[derive(clap::Args)]
pub struct Args {
    /// The request to approve, as the caller's refusal names it [default: lists those that wait]
    request: Option<CallId>,
    /// Denies the request, or revokes an unused approval
    #[arg(long, requires = "request")]
    deny: bool,
    /// Only shows the request, and checks the arguments if any are given
    #[arg(long, requires = "request", conflicts_with_all = ["deny", "valid_for"])]
    check: bool,
    /// First checks these JSON arguments against the fingerprint; `-` is standard input. Needs
    /// WEIR_DIGEST_KEY or the data directory
    #[arg(long, value_name = "FILE", requires = "request")]
    arguments: Option<PathBuf>,
    /// How long the decision is valid, up to 24h [default: 15m]
    #[arg(long = "for", value_name = "TIME", requires = "request")]
    valid_for: Option<String>,
    /// The dashboard [default: that of the collector which runs on the data directory]
    #[arg(long, env = "WEIR_DASHBOARD_URL", value_name = "URL")]
    dashboard: Option<String>,
    /// A file that contains your token, instead of WEIR_TOKEN
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    #[command(flatten)]
    data: DataDir,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let api = ApiClient::new(&args)?;
    let Some(id) = args.request else {
        print_pending_requests(&api.send("", None)?)?;
        return Ok(ExitCode::SUCCESS);
    };
    let path = format!("/{id}");
    let mut request = api.send(&path, None)?;
    if let Some(file) = &args.arguments {
        if !matches_fingerprint(file, &request, &args.data)? {
            print_request(&request)?;
            print_line!("These are NOT the arguments of this request. Nothing was decided.")?;
            return Ok(ExitCode::from(MISMATCH_EXIT_CODE));
        }
        print_line!("The arguments match the fingerprint.")?;
    }
    if !args.check {
        let decision = json!({ "approved": !args.deny, "valid_for": args.valid_for });
        request = api.send(&path, Some(decision))?;
    }
    print_request(&request)?;
    Ok(ExitCode::SUCCESS)
}

fn matches_fingerprint(file: &Path, request: &Value, data: &DataDir) -> Result<bool> {
    let key =
        fingerprint::load_digest_key(data).context("checking arguments needs the digest key")?;
    let (local_key_id, gateway_key_id) =
        (key.get_id().to_string(), escape_text(&request["digest_key_id"]));
    ensure!(
        local_key_id == gateway_key_id,
        "the gateway used the digest key {gateway_key_id}, but yours is {local_key_id}"
    );
    let arguments = terminal::read_input(file)?;
    let digest = fingerprint::fingerprint_arguments(
        &key,
        arguments.trim_start_matches('\u{feff}').as_bytes(),
    );
    Ok(request["fingerprint"] == digest.context("the arguments are not JSON")?)
}

/// Returns the string in `value` with control characters escaped, or `-` if it is not a string.
fn escape_text(value: &Value) -> String {
    let escape_character = |character: char| match character {
        '\'' | '"' | '\\' => character.to_string(),
        _ => character.escape_debug().to_string(),
    };
    value.as_str().unwrap_or("-").chars().map(escape_character).collect()
}

fn print_request(request: &Value) -> io::Result<()> {
    for field in DISPLAYED_FIELDS.into_iter().filter(|&field| !request[field].is_null()) {
        print_line!("{field:<12} {}", escape_text(&request[field]))?;
    }
    Ok(())
}

fn print_pending_requests(queue: &Value) -> io::Result<()> {
    let pending = queue["pending"].as_array().map_or(&[][..], Vec::as_slice);
    for request in pending.iter().rev() {
        print_request(request)?;
        print_line!("")?;
    }
    match queue["pending_count"].as_u64().unwrap_or(0) {
        0 => print_line!("Nothing waits for approval."),
        total_count if total_count > pending.len() as u64 => {
            print_line!("The newest {} of {total_count}.", pending.len())
        }
        _ => print_line!("Decide with `weir approve ID` or `weir approve ID --deny`."),
    }
}
