//! Scans the `Mcp-Name` and `Mcp-Param-*` headers, which mirror a call's name and arguments.
//!
//! Envoy forwards headers before the body is read. A header that a rule would redact or block is
//! therefore removed immediately, and its call is refused when the body arrives.

use std::borrow::Cow;

use base64::{Engine, engine::general_purpose::STANDARD_PAD_INDIFFERENT};
use weir_audit::proto::{Judgement, Refusal};

use crate::exchange::inspect::merge_findings;
use crate::exchange::state::RequestInfo;
use crate::exchange::types::{Denial, EventContext, HeaderEdit};
use crate::scan::Direction;
use crate::wire::headers::Headers;
use crate::wire::json::{Document, quote_string};

const PARAM_HEADER_PREFIX: &str = "mcp-param-";

/// The findings in the mirrored headers of one request.
#[derive(Default)]
pub(super) struct ParamHeaderScan {
    judgement: Judgement,
    denial: Option<Denial>,
}

impl ParamHeaderScan {
    /// Scans `headers`, and appends to `edits` the removal of each one that must not be forwarded.
    pub fn scan_headers(
        headers: Headers<'_>,
        edits: &mut Vec<HeaderEdit>,
        info: &RequestInfo,
        context: &EventContext<'_>,
    ) -> Self {
        let mut result = Self::default();
        let is_mirrored = |name: &str| name == "mcp-name" || name.starts_with(PARAM_HEADER_PREFIX);
        for (name, value) in headers.0.iter().filter(|(name, _)| is_mirrored(name)) {
            let get_text =
                |name| headers.get_first(name).and_then(|value| str::from_utf8(value).ok());
            let method = get_text("mcp-method").unwrap_or_default();
            let tool = get_text("mcp-name").filter(|_| method == "tools/call");
            let scan = info.build_scan_context(Direction::Arguments, method, tool, context);
            let (scanner, value) = (&context.rules.scanner, decode_header_value(value));
            let call = name.strip_prefix(PARAM_HEADER_PREFIX).map(|key| build_call(key, &value));
            let report = match call.as_deref().map(Document::parse) {
                Some(Ok(call)) => scanner.scan_message(call.root(), &scan),
                _ => scanner.scan_text(&value, &scan),
            };
            let redaction = (!report.edits.is_empty())
                .then(|| Denial::from_rule(Refusal::Finding, report.rule.clone()));
            let denial = merge_findings(report, &mut result.judgement).or(redaction);
            // The header may mirror an argument of another name. If so, the body's scan refuses the call.
            let is_unsafe = denial.is_some()
                || (call.is_some() && scanner.may_act_in_some_field(&value, &scan));
            if is_unsafe && context.is_enforcing() {
                edits.push(HeaderEdit::Remove(name.clone()));
            }
            result.denial = denial.or(result.denial);
        }
        result
    }

    /// Adds the findings that the scan of the body did not report, and returns the denial, if any.
    pub fn merge_findings(&self, judgement: &mut Judgement) -> Option<Denial> {
        for finding in &self.judgement.findings {
            if !judgement.findings.iter().any(|known| known.detector == finding.detector) {
                judgement.findings.push(finding.clone());
            }
        }
        self.denial.clone()
    }
}

/// Builds a call with one argument, because a header is usually named after its argument.
fn build_call(key: &str, value: &[u8]) -> Vec<u8> {
    let (key, value) = (quote_string(key.as_bytes()), quote_string(value));
    [br#"{"params":{"arguments":{"#, &*key, b":", &value, b"}}}"].concat()
}

fn decode_header_value(value: &[u8]) -> Cow<'_, [u8]> {
    let encoded = value.strip_prefix(b"=?base64?").and_then(|rest| rest.strip_suffix(b"?="));
    let decoded = encoded.and_then(|encoded| STANDARD_PAD_INDIFFERENT.decode(encoded).ok());
    decoded.map_or(value.into(), Cow::Owned)
}
