//! The summary of a call that the list and the call's own page share.

use std::collections::BTreeSet;

use maud::{Markup, html};
use weir_audit::proto::{Action, Decision};

use super::{
    components::{Severity, render_badge},
    format::format_bytes,
    search_links::SearchLinks,
};
use crate::model::{
    call_row::{Cause, Savings, Status, StringEnum},
    view::CallView,
};

/// Renders the status, followed by the cause and the rule of any decision other than `allow`.
pub fn render_outcome(call: &CallView, links: &SearchLinks) -> Markup {
    let (row, decision) = (&call.row, call.row.get_decision());
    let (severity, status) = match row.status {
        Status::Ok => (Severity::Success, "ok"),
        Status::Error => (Severity::Error, "error"),
        Status::Refused => (Severity::Warning, "refused"),
        Status::Unknown => (Severity::Neutral, "outcome unknown"),
        other => (Severity::Neutral, other.as_str()),
    };
    html! {
        (render_badge(severity, status)) " "
        span.quiet {
            @for note in call.list_outcome_notes() { (note) " " }
            @if decision != Decision::Allow {
                @if row.details.observed { "would " (decision.as_str()) ": " }
                @match row.details.cause {
                    Some(cause) => (render_cause(call, cause, links)),
                    None if row.details.observed => {},
                    None => (links.render_link("decision", decision.as_str())),
                }
                @if let Some(rule) = call.get_rule() { " · " (links.render_link("rule", rule)) }
            }
            @for rule in call.list_observing_rules() { " observed by " (links.render_link("rule", rule)) }
        }
    }
}

fn render_cause(call: &CallView, cause: Cause, links: &SearchLinks) -> Markup {
    let findings = call.iter_judgements().flat_map(|judgement| &judgement.findings);
    let blocking =
        findings.filter(|finding| cause == Cause::FINDING && finding.action() == Action::Block);
    let kinds: BTreeSet<_> = blocking.flat_map(|finding| &finding.kind).collect();
    html! {
        (links.render_link("cause", &cause.to_string().replace('_', " ")))
        @for kind in kinds { " " (links.render_link("finding", kind.as_str())) }
    }
}

pub fn render_findings(call: &CallView, links: &SearchLinks) -> Markup {
    html! {
        @for kind in call.row.iter_finding_kinds() {
            (render_badge(Severity::Neutral, links.render_link("finding", kind))) " "
        }
    }
}

pub fn render_savings(call: &CallView) -> Markup {
    let Savings { saved, would_save } = call.row.get_savings();
    html! {
        @if saved > 0 { (format_bytes(saved)) }
        @if would_save > 0 { span.quiet { "would save " (format_bytes(would_save)) } }
    }
}
