//! One call's complete records, and their locations in the trail.

use maud::{Markup, Render, html};
use serde_json::{Value, json};

use super::{
    call_summary::{render_findings, render_outcome},
    components::{
        Column::{Number, Text},
        Severity, render_badge, render_card, render_empty_state, render_name, render_table,
        render_tile, render_time,
    },
    format::{format_count, format_duration, format_label},
    search_links::SearchLinks,
};
use crate::{
    dashboard::{
        reports::calls::{CallDetail, ChainLink},
        request_context::{HttpResult, RequestContext},
    },
    model::{
        filter::NameField,
        view::{AsJson, CallView},
    },
    time,
};

/// Fields that only the collector's policy state reads. The call's JSON has them.
const OPAQUE_FIELDS: [&str; 3] = ["checks", "flags", "released"];

pub fn render_page(context: &RequestContext) -> HttpResult {
    let CallDetail { call, links } = CallDetail::load(context)?;
    let render_section = |title, fields: Value, absent_message: Option<&str>| {
        html! {
            @if !fields.is_null() { (render_card(title, "", render_value("", &fields))) }
            @else if let Some(message) = absent_message { (render_card(title, "", render_empty_state(message))) }
        }
    };
    let columns = [
        Number("Position"),
        Text("Chain"),
        Number("Number"),
        Text("Previous hash"),
        Text("Hash"),
        Text("Signing key"),
        Text("Stored"),
        Text("Checkpoint"),
    ];
    let task_creator = call.task_of.map(|id| json!({ "id": id.to_string() }));
    let no_outcome = "The call is still running, or its end record was lost with its gateway.";
    let hint = "Each hash covers the record and the previous hash. `weir verify` checks them.";
    let content = html! {
        (render_tiles(&call))
        .columns {
            (render_section("Request", json!(AsJson(&call.request)), Some("Its start record has not arrived.")))
            (render_section("Outcome", json!(AsJson(&call.outcome)), Some(no_outcome)))
            (render_section("Response on another stream", json!(AsJson(&call.response)), None))
            (render_section("Its task's result", json!(AsJson(&call.task_result)), None))
            (render_section("The call that created its task", json!(task_creator), None))
        }
        (render_card("Records in the chain", hint, render_table(columns, links.iter().map(render_link_cells), "")))
    };
    let row = &call.row;
    let actions = html! {
        .actions { code { (row.id) } a.button href={ "/api/v1/calls/" (row.id) } { "JSON" } }
    };
    let title = row.tool.as_deref().or(row.method.as_deref()).unwrap_or("Message");
    super::render_page(context, title, actions, content)
}

fn render_tiles(call: &CallView) -> Markup {
    let (row, links) = (&call.row, SearchLinks::default());
    let render_field = |field, value: &Option<String>| links.render_field(field, value.as_deref());
    let workspace = html! { "workspace " (render_field(NameField::Workspace, &row.workspace)) };
    let workload = html! { "gateway " (links.render_link("workload", &row.workload)) };
    let duration = row.duration.map(|micros| format!("took {}", format_duration(micros)));
    html! {
        .tiles.words {
            (render_tile("Outcome", render_outcome(call, &links), render_findings(call, &links)))
            (render_tile("Caller", render_field(NameField::Caller, &row.caller), workspace))
            (render_tile("Server", render_field(NameField::Server, &row.server), workload))
            (render_tile("Time", render_time(time::from_micros(row.time)), duration.unwrap_or_default()))
        }
    }
}

fn is_unset(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.values().all(is_unset),
        scalar => scalar.is_null() || *scalar == false || *scalar == 0,
    }
}

/// Renders every field that is set, so that a new field of the record needs no change here.
fn render_value(field: &str, value: &Value) -> Markup {
    let is_displayed = |(field, value): &(&String, &Value)| {
        !is_unset(value) && !OPAQUE_FIELDS.contains(&field.as_str())
    };
    html! {
        @match value {
            Value::Object(fields) => dl {
                @for (field, value) in fields.iter().filter(is_displayed) {
                    dt { (format_label(field.trim_end_matches("_micros"))) }
                    dd { (render_value(field, value)) }
                }
            },
            Value::Array(items) => ul.values { @for item in items { li { (render_value(field, item)) } } },
            Value::String(text) => (render_string(field, text)),
            Value::Number(number) => @match number.as_i64() {
                Some(micros) if field.ends_with("_micros") => (format_duration(micros)),
                _ if field.starts_with("bytes") => (format_count(number)),
                _ => (number),
            },
            _ => "yes",
        }
    }
}

fn render_string(field: &str, text: &str) -> Markup {
    let links = SearchLinks::default();
    match field {
        "fingerprint" => html! {
            code { (text) } br;
            a href=(links.with("fingerprint", text).to_url()) { "Calls with the same arguments" }
        },
        "resource" | "api_key" | "session" | "task" => links.render_link("fingerprint", text),
        "kind" | "detector" => links.render_link("finding", text),
        "rule" | "observing_rule" => links.render_link("rule", text),
        "approval" => html! { a href={ "/approvals/" (text) } { code { (text) } } },
        "id" => html! { a href={ "/calls/" (text) } { code { (text) } } },
        "rules_hash" | "link" => render_name(text),
        _ => html! { bdi { (text) } },
    }
}

fn render_link_cells(link: &ChainLink) -> [Markup; 8] {
    [
        format_count(link.position).render(),
        html! { code { (link.chain) } @if link.fork { " " (render_badge(Severity::Error, "fork")) } },
        format_count(link.number).render(),
        render_name(&link.previous),
        render_name(&link.hash),
        html! { code { (link.key_id) } },
        render_time(link.received),
        if link.checkpointed {
            render_badge(Severity::Success, "covered")
        } else {
            render_badge(Severity::Neutral, "not yet")
        },
    ]
}
