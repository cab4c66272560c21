//! Generates a dashboard token and adds its user to the access file.

use anyhow::{Result, ensure};
use serde_json::json;
use weir_audit::Name;
use weir_collector::{
    dashboard::access::{Access, Role, TokenHash},
    files,
};

use crate::{commands::fingerprint, data_dir::DataDir, support::terminal::print_line};

const ACCESS_FILE_HEADER: &str = "\
# Who may use the dashboard. Edits apply at once: remove an entry to revoke its token.
version: 1
users:
";

/// Prints the token and stores only its hash, because an agent may be able to read local files.
pub fn add_token(data: &DataDir, name: &str, roles: &[Role], aliases: &[String]) -> Result<()> {
    let path = data.get_access_path();
    ensure!(
        Access::read(&path)?.find_user_by_name(name).is_none(),
        "{} lists {name:?} already; remove that entry to make a new one",
        path.display()
    );
    let mut secret = [0; 32];
    getrandom::fill(&mut secret)?;
    let token = format!("weir_{}", hex::encode(secret));
    let hash = hex::encode(TokenHash::from_token(&token).0);
    let mut entry = format!("  - name: {}\n    roles: {}\n", json!(name), json!(roles));
    entry += &format!("    token_sha256: \"{hash}\"\n");
    if !aliases.is_empty() {
        entry += &format!("    aliases: {}\n", json!(aliases));
    }
    if roles.contains(&Role::Approver) {
        // The collector has no digest key, so it needs these digests to identify an approver's own
        // calls.
        let key = fingerprint::load_digest_key(data)?;
        let names = [name].into_iter().chain(aliases.iter().map(String::as_str));
        let digests = names.map(|name| Name::digested(name.as_bytes(), &key).to_string());
        let digests = json!(digests.collect::<Vec<_>>());
        entry += &format!("    digests:\n      \"{}\": {digests}\n", key.get_id());
    }
    let existing_text =
        if path.exists() { files::read_text(&path)? } else { ACCESS_FILE_HEADER.into() };
    let text = format!("{}\n{entry}", existing_text.trim_end());
    if Access::parse(&text).is_ok_and(|access| access.find_user_by_token(&token).is_some()) {
        files::replace_atomically(&path, &text)?;
        eprintln!("Added {name} to {}. The token is shown only now:", path.display());
    } else {
        eprintln!("Add this to `users` in {}, for the token below:\n{entry}", path.display());
    }
    print_line!("{token}")?;
    Ok(())
}
