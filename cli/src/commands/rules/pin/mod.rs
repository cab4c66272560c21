//! The `weir rules pin` command.

mod listing;
mod section;

use std::io::Write;
use std::{path::Path, path::PathBuf, process::ExitCode};

use anyhow::{Context, bail, ensure};
use serde_json::{Map, Value, json, value::RawValue};
use weir_collector::files;
use weir_engine::rules::{DEFAULT_RULES, Rules};
use weir_engine::wire::INTENT_ARGUMENT;
use weir_engine::wire::json::Document;
use weir_engine::{canonical::fingerprint, pins::DIGEST_PREFIX};

/// Writes a server's tool digests and output schemas into a rule file.
#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("source").required(true)))]
pub struct Args {
    /// The rule file. It is created if it does not exist; only `pins.tools` is replaced.
    file: PathBuf,
    /// The server's own Streamable HTTP address, not a gateway's.
    #[arg(long, value_name = "URL", group = "source")]
    upstream: Option<String>,
    /// A header for the server, as `Name: value`.
    #[arg(long, value_name = "HEADER", requires = "upstream")]
    header: Vec<String>,
    /// A saved `tools/list` response, its result, or just its tools. `-` is standard input.
    #[arg(long, value_name = "FILE", group = "source")]
    tools: Option<PathBuf>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let before =
        if args.file.exists() { super::read_input(&args.file)? } else { DEFAULT_RULES.into() };
    let in_file = || args.file.display().to_string();
    Rules::compile(&before).with_context(in_file)?;
    let tools = match (&args.upstream, &args.tools) {
        (Some(url), _) => listing::fetch_tools(url, &args.header)?,
        (_, path) => {
            listing::parse_tools(&super::read_input(path.as_deref().unwrap_or(Path::new("-")))?)?
        }
    };
    ensure!(!tools.is_empty(), "no tools are listed, so nothing was pinned");
    let pins = build_pins(&tools)?;
    let (after, old) = section::replace_tools(&before, &pins).with_context(in_file)?;
    Rules::compile(&after).context("the pins would make the rule file invalid")?;
    if after != before {
        files::replace_atomically(&args.file, &after)?;
    }
    print_changes(&old, &pins)?;
    Ok(ExitCode::SUCCESS)
}

fn build_pins(tools: &[Box<RawValue>]) -> anyhow::Result<Map<String, Value>> {
    let mut pins = Map::new();
    for raw in tools {
        let tool: Value = serde_json::from_str(raw.get())?;
        let name = tool["name"].as_str().context("a listed tool has no name")?;
        if tool["inputSchema"]["properties"].get(INTENT_ARGUMENT).is_some() {
            bail!("this list came through mcp-weir, which changed it; ask the server directly");
        }
        let digest = fingerprint::digest_definition(Document::parse(raw.get().as_bytes())?.root());
        let mut pin = json!({"digest": format!("{DIGEST_PREFIX}{digest}")});
        if !tool["outputSchema"].is_null() {
            pin["output_schema"] = tool["outputSchema"].clone();
        }
        let is_repeated = pins.insert(name.into(), pin).is_some();
        ensure!(!is_repeated, "the tool {name:?} is listed twice");
    }
    Ok(pins)
}

fn print_changes(old: &Map<String, Value>, new: &Map<String, Value>) -> std::io::Result<()> {
    let mut out = std::io::stdout().lock();
    for (name, pin) in new {
        match old.get(name) {
            None => writeln!(out, "new      {}", name.escape_debug())?,
            Some(old_pin) if old_pin != pin => writeln!(out, "changed  {}", name.escape_debug())?,
            Some(_) => {}
        }
    }
    for name in old.keys().filter(|name| !new.contains_key(*name)) {
        writeln!(out, "gone     {}", name.escape_debug())?;
    }
    writeln!(out, "tools pinned: {}", new.len())
}
