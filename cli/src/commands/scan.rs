//! The `weir scan` command.

use std::collections::BTreeSet;
use std::io::{self, IsTerminal, Read, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use serde_json::json;
use weir_audit::Name;
use weir_audit::proto::Finding;
use weir_engine::rules::Rules;
use weir_engine::scan::{Direction, Report, ScanContext};
use weir_engine::wire::json::Document;

/// Scans standard input for personal data, secrets and prompt injection, as the filter does.
///
/// The input may be text, JSON or a JSON-RPC message. Findings are named, never quoted, and the
/// exit code is 0 whether or not there are any.
#[derive(clap::Args)]
pub struct Args {
    /// Prints one JSON object, with `kinds`, `findings` and `blocked`.
    #[arg(long)]
    json: bool,
    /// Uses this rule file's detectors and actions.
    #[arg(long, value_name = "FILE")]
    rules: Option<PathBuf>,
    /// Treats the input as something that a client sends, rather than as a result.
    #[arg(long)]
    arguments: bool,
    /// The tool, for rules that name tools.
    #[arg(long, value_name = "NAME")]
    tool: Option<String>,
    /// The server, for rules that name servers.
    #[arg(long, value_name = "NAME", default_value = "", hide_default_value = true)]
    server: String,
    /// Prints the input as it would be delivered. If it would be blocked, prints nothing and exits
    /// with 1.
    #[arg(long, conflicts_with = "json")]
    apply: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let rules = args.rules.as_deref();
    anyhow::ensure!(
        rules.is_none_or(|path| path != "-"),
        "--rules must name a file, because standard input is the text to scan"
    );
    let rules = crate::commands::rules::load_rules(rules)?;
    if io::stdin().is_terminal() {
        eprintln!("Reading standard input; end it with Ctrl-D.");
    }
    let mut input = Vec::new();
    io::stdin().read_to_end(&mut input).context("standard input")?;
    let is_utf16 = matches!(*input, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]);
    anyhow::ensure!(!is_utf16, "standard input is UTF-16; save it as UTF-8");

    let report = scan_input(&input, &rules, &args);
    let is_refused = report.blocked || report.contains_placeholder;
    let mut output = io::stdout().lock();
    if args.apply && is_refused {
        eprintln!("weir: this would be blocked; run without --apply to see why");
        return Ok(ExitCode::FAILURE);
    } else if args.apply {
        output.write_all(&report.edits.apply(&input))?;
    } else if args.json {
        let kinds: BTreeSet<_> =
            report.findings.iter().map(|found| name_as_str(&found.kind)).collect();
        let findings: Vec<_> = report.findings.iter().map(finding_to_json).collect();
        writeln!(
            output,
            "{}",
            json!({"kinds": kinds, "findings": findings, "blocked": is_refused})
        )?;
    } else {
        print_table(&report, &mut output)?;
    }
    output.flush()?;
    Ok(ExitCode::SUCCESS)
}

fn scan_input(input: &[u8], rules: &Rules, args: &Args) -> Report {
    let tool = args.tool.as_deref();
    let context = ScanContext {
        direction: if args.arguments { Direction::Arguments } else { Direction::Results },
        server: &args.server,
        method: "tools/call",
        tool,
        pinned_schema: tool.and_then(|tool| rules.pins.get_output_schema(tool)),
    };
    match Document::parse(input) {
        Ok(document) if document.root().get("jsonrpc").is_some() => {
            rules.scanner.scan_message(document.root(), &context)
        }
        _ => rules.scanner.scan_text(input, &context),
    }
}

fn name_as_str(name: &Option<Name>) -> &str {
    name.as_ref().map_or("", Name::as_str)
}

fn format_action(finding: &Finding) -> String {
    finding.action().as_str_name().trim_start_matches("ACTION_").to_lowercase()
}

fn finding_to_json(finding: &Finding) -> serde_json::Value {
    let Finding { kind, detector, count, .. } = finding;
    json!({"kind": name_as_str(kind), "detector": name_as_str(detector), "count": count, "action": format_action(finding)})
}

fn print_table(report: &Report, output: &mut impl Write) -> io::Result<()> {
    if report.findings.is_empty() {
        writeln!(output, "Nothing found.")?;
    } else {
        writeln!(output, "{:<12} {:<34} {:>6}  ACTION", "KIND", "DETECTOR", "COUNT")?;
    }
    for finding @ Finding { kind, detector, count, .. } in &report.findings {
        writeln!(
            output,
            "{:<12} {:<34} {count:>6}  {}",
            name_as_str(kind),
            name_as_str(detector),
            format_action(finding)
        )?;
    }
    if report.contains_placeholder {
        writeln!(
            output,
            "The input contains a redaction placeholder, so the call would be refused."
        )?;
    }
    Ok(())
}
