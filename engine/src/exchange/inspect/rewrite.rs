//! Applies edits to a message, and scans the result, which is what the receiver will get.

use std::ops::Range;

use weir_audit::proto::{Action, Judgement, Refusal};

use crate::exchange::types::{Denial, EventContext, merge_finding};
use crate::scan::{Report, ScanContext};
use crate::wire::json::{Document, Edits, Kind, Value};
use crate::wire::rpc::Message;

/// One message of a body, and the byte range that its replacement will occupy.
pub struct MessageRewriter<'a> {
    body: &'a [u8],
    span: Range<usize>,
    root: Value<'a>,
}

/// Calls `inspect` for each message, and returns the rewritten body if any call returns a
/// replacement. An empty replacement omits the message.
pub fn rewrite_messages<'a>(
    body: &'a Document<'a>,
    messages: &[Message<'a>],
    mut inspect: impl FnMut(&Message<'a>, &MessageRewriter<'a>) -> Option<Vec<u8>>,
) -> Option<Vec<u8>> {
    let create_rewriter = |root, span| MessageRewriter { body: body.bytes(), span, root };
    if let ([message], Kind::Object) = (messages, body.root().kind()) {
        return inspect(message, &create_rewriter(message.root, 0..body.bytes().len()));
    }
    let (mut edits, mut omitted_spans) = (Edits::default(), Vec::new());
    for message in messages {
        let span = message.root.span();
        match inspect(message, &create_rewriter(message.root, span.clone())).as_deref() {
            None => {}
            Some([]) => omitted_spans.push(span),
            Some(replacement) => edits.replace(span, replacement),
        }
    }
    if omitted_spans.len() == messages.len() {
        return Some(Vec::new());
    }
    edits.remove_items(body.root(), |item| omitted_spans.contains(&item.span()));
    (!edits.is_empty()).then(|| edits.apply(body.bytes()))
}

pub struct ScannedMessage {
    /// The rewritten message, or `None` if it is unchanged.
    pub bytes: Option<Vec<u8>>,
    pub report: Report,
}

impl MessageRewriter<'_> {
    /// Applies `edits` and scans the result. In `enforce` mode it also applies the redactions.
    pub fn edit_and_scan(
        &self,
        edits: Edits,
        scan: &ScanContext<'_>,
        context: &EventContext<'_>,
    ) -> ScannedMessage {
        let edited = (!edits.is_empty()).then(|| edits.apply_within(self.body, self.span.clone()));
        // Edits preserve valid JSON. If one did not, the original message is used instead.
        match edited.as_deref().and_then(|edited| Document::parse(edited).ok()) {
            None => self.scan_and_redact(scan, context),
            Some(document) => {
                let body = document.bytes();
                let rewriter = MessageRewriter { body, span: 0..body.len(), root: document.root() };
                let ScannedMessage { bytes, report } = rewriter.scan_and_redact(scan, context);
                ScannedMessage { bytes: bytes.or(edited), report }
            }
        }
    }

    fn scan_and_redact(
        &self,
        scan: &ScanContext<'_>,
        context: &EventContext<'_>,
    ) -> ScannedMessage {
        let mut report = context.rules.scanner.scan_message(self.root, scan);
        let edits = std::mem::take(&mut report.edits);
        let is_modified = !edits.is_empty() && context.is_enforcing();
        let bytes = is_modified.then(|| edits.apply_within(self.body, self.span.clone()));
        ScannedMessage { bytes, report }
    }
}

/// Adds the findings of `report` to `judgement`, and returns the denial if the message is blocked.
pub fn merge_findings(report: Report, judgement: &mut Judgement) -> Option<Denial> {
    let denial = if report.blocked {
        let blocking = report.findings.iter().filter(|finding| finding.action() == Action::Block);
        let mut kinds: Vec<_> =
            blocking.filter_map(|finding| Some(finding.kind.as_ref()?.as_str())).collect();
        kinds.dedup();
        let detail =
            if kinds.is_empty() { String::new() } else { format!(": {}", kinds.join(", ")) };
        Some(Denial { refusal: Refusal::Finding, rule: report.rule.clone(), detail })
    } else {
        report.contains_placeholder.then(|| Refusal::Placeholder.into())
    };
    judgement.rule = judgement.rule.take().or(report.rule);
    report.findings.into_iter().for_each(|finding| merge_finding(&mut judgement.findings, finding));
    denial
}
