//! Runs the filter's scanner in this process.

use weir_audit::proto::Finding;
use weir_engine::rules::Rules;
use weir_engine::scan::{Direction, Report, ScanContext};
use weir_engine::wire::json::{Document, quote_string};

pub const DEFAULT_RULES: &str = "version: 1\n";
pub const STRICT_RULES: &str = include_str!("../../../../rules/strict.yaml");

const CONTEXT: ScanContext<'static> = ScanContext {
    direction: Direction::Results,
    server: "",
    method: "tools/call",
    tool: Some("read"),
    pinned_schema: None,
};

/// Returns a JSON-RPC response with `text` as its content.
pub fn build_message(text: &str) -> Vec<u8> {
    let prefix = br#"{"jsonrpc":"2.0","id":1,"result":{"content":[{"type":"text","text":"#;
    [prefix, &*quote_string(text.as_bytes()), b"}]}}"].concat()
}

pub fn scan_message(rules: &Rules, message: &[u8]) -> Report {
    let document = Document::parse(message).expect("`build_message` returns valid JSON");
    rules.scanner.scan_message(document.root(), &CONTEXT)
}

pub fn list_findings(rules: &Rules, text: &str) -> Vec<Finding> {
    scan_message(rules, &build_message(text)).findings
}

/// Returns `text` as a client would receive it in a tool result.
pub fn redact_text(rules: &Rules, text: &str) -> anyhow::Result<String> {
    let message = build_message(text);
    let delivered = scan_message(rules, &message).edits.apply(&message);
    let delivered: serde_json::Value = serde_json::from_slice(&delivered)?;
    Ok(delivered["result"]["content"][0]["text"].as_str().unwrap_or_default().to_owned())
}
