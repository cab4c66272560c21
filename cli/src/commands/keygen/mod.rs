//! The `weir keygen` command.

mod token;

use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use weir_audit::keys::KeyId;
use weir_collector::{
    dashboard::access::Role,
    files, time,
    trust::{TrustedKey, TrustedKeys},
};

use crate::{
    data_dir::DataDir,
    keys::{Keyring, format_key_entry},
    support::terminal::print_line,
};

/// Generates a data directory's keys, adds or retires one, or generates a token for the dashboard
///
/// A private key is never printed. A token is printed once, and only its hash is stored.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    data: DataDir,
    /// Adds the key DIR/keys/NAME.key, and trusts it
    #[arg(long, value_parser = parse_key_name)]
    name: Option<String>,
    /// The workloads for which the new key is authorized; `*` matches any characters. May be repeated
    #[arg(long = "workload", value_name = "PATTERN", requires = "name", default_value = "*")]
    workloads: Vec<String>,
    /// The new key signs checkpoints, not calls
    #[arg(long, requires = "name", conflicts_with = "workloads")]
    collector: bool,
    /// Rejects new records from this key. Records that it has signed still verify. The IDs are in
    /// DIR/trusted-keys.yaml
    #[arg(long, value_name = "KEY_ID", value_parser = parse_key_id)]
    retire: Option<KeyId>,
    /// Generates a token with which NAME may read the dashboard, its API and /metrics
    #[arg(long, value_name = "NAME", value_parser = parse_user_name)]
    #[arg(conflicts_with_all = ["name", "retire"])]
    reader: Option<String>,
    /// Generates a token with which NAME may decide approvals. NAME must be the user name in that
    /// person's own calls, so that they cannot approve those calls
    #[arg(long, value_name = "NAME", value_parser = parse_user_name)]
    #[arg(conflicts_with_all = ["name", "retire"])]
    approver: Option<String>,
    /// Another user name that can appear in the approver's calls. May be repeated
    #[arg(long = "alias", value_name = "NAME", requires = "approver")]
    aliases: Vec<String>,
}

fn parse_key_name(text: &str) -> Result<String, &'static str> {
    let is_allowed =
        |character: char| character.is_ascii_alphanumeric() || "-_.".contains(character);
    let is_valid = !text.is_empty() && text.chars().all(is_allowed);
    is_valid
        .then(|| text.to_owned())
        .ok_or("a key name may contain only letters, digits, `-`, `_` and `.`")
}

fn parse_user_name(text: &str) -> Result<String, &'static str> {
    let is_valid = !text.trim().is_empty() && !text.contains(char::is_control);
    is_valid.then(|| text.trim().to_owned()).ok_or("a user name must be one non-empty line of text")
}

fn parse_key_id(text: &str) -> Result<KeyId, &'static str> {
    u64::from_str_radix(text, 16).map(KeyId).or(Err("a key id must be 16 hex digits"))
}

pub fn run(args: Args) -> Result<ExitCode> {
    let data = &args.data;
    let is_new = !data.get_trusted_keys_path().exists();
    let keyring = Keyring::new(data.get_keys_directory());
    if args.retire.is_some() {
        data.require_existing()?;
    }
    let _lock = data.lock_directory()?;
    if args.retire.is_none() {
        keyring.initialize_keys(&data.get_trusted_keys_path())?;
    }
    if let Some(name) = args.approver.as_ref().or(args.reader.as_ref()) {
        ensure!(args.reader.iter().all(|reader| reader == name), "one token is for one name");
        let reader_role = args.reader.as_ref().map(|_| Role::Reader);
        let approver_role = args.approver.as_ref().map(|_| Role::Approver);
        token::add_token(
            data,
            name,
            &Vec::from_iter(reader_role.into_iter().chain(approver_role)),
            &args.aliases,
        )?;
        return Ok(ExitCode::SUCCESS);
    }
    if let Some(name) = &args.name {
        add_key(data, &keyring, name, if args.collector { &[] } else { &args.workloads })?;
    }
    if let Some(id) = args.retire {
        retire_key(data, id)?;
    }
    if is_new || (args.name.is_none() && args.retire.is_none()) {
        print_line!("{}", if is_new { "Made these keys:" } else { "These keys exist already:" })?;
        print_line!(
            "  {}  for WEIR_SIGNING_KEY, on the proxy",
            keyring.get_key_path("signing").display()
        )?;
        print_line!(
            "  {}  for WEIR_DIGEST_KEY, on the proxy",
            keyring.get_key_path("digest").display()
        )?;
        print_line!("  {}  for the collector", keyring.get_key_path("checkpoint").display())?;
        print_line!("  {}  the public keys", data.get_trusted_keys_path().display())?;
    }
    Ok(ExitCode::SUCCESS)
}

fn add_key(data: &DataDir, keyring: &Keyring, name: &str, workloads: &[String]) -> Result<()> {
    let text = files::read_text(&data.get_trusted_keys_path())?;
    TrustedKeys::read(&data.get_trusted_keys_path())?;
    keyring.generate_key(name)?;
    let key = keyring.read_public_key(name)?;
    let entry = format_key_entry(&key, workloads);
    print_line!("Made {}, with id {}.", keyring.get_key_path(name).display(), key.get_id())?;
    save_trusted_keys(data, &format!("{}\n{entry}", text.trim_end()), key.get_id(), |_| true)
        .with_context(|| format!("add this to the trusted keys yourself:\n{entry}"))
}

fn retire_key(data: &DataDir, id: KeyId) -> Result<()> {
    let path = data.get_trusted_keys_path();
    let keys = TrustedKeys::read(&path)?;
    let trusted_key =
        keys.get(id).with_context(|| format!("{} has no key {id}", path.display()))?;
    if let Some(retired) = trusted_key.retired {
        print_line!("Key {id} is retired already, from {retired:.6}.")?;
        return Ok(());
    }
    let (public, setting) =
        (trusted_key.key.to_string(), format!("retired: {}", time::format_rfc3339(time::now())));
    let mut text = String::new();
    for line in files::read_text(&path)?.lines() {
        // The setting is inserted into the key's list item, at the indentation of `key`.
        text += &match line.find("key:").filter(|_| line.contains(&public)) {
            Some(at) if line.contains('{') => {
                format!("{}{setting}, {}\n", &line[..at], &line[at..])
            }
            Some(at) => format!("{line}\n{:at$}{setting}\n", ""),
            None => format!("{line}\n"),
        };
    }
    save_trusted_keys(data, &text, id, |key| key.retired.is_some())
        .with_context(|| format!("add `{setting}` to key {public} yourself"))?;
    print_line!("Retired key {id}.")?;
    Ok(())
}

/// Saves `text` if the parsed key `id` satisfies `is_expected`. The file is edited as text to
/// preserve comments, so the result must be validated.
fn save_trusted_keys(
    data: &DataDir,
    text: &str,
    id: KeyId,
    is_expected: fn(&TrustedKey) -> bool,
) -> Result<()> {
    let path = data.get_trusted_keys_path();
    let is_valid = TrustedKeys::parse(text).is_ok_and(|keys| keys.get(id).is_some_and(is_expected));
    ensure!(is_valid, "{} has a layout that this command cannot edit", path.display());
    Ok(files::replace_atomically(&path, text)?)
}
