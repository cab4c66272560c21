//! The list of calls.

use axum::{
    http::StatusCode,
    response::{IntoResponse, Redirect},
};
use maud::{Markup, html};

use super::{
    call_summary::{render_findings, render_outcome, render_savings},
    components::{
        Column::{Number, Text},
        Severity, render_notice, render_table, render_time,
    },
    filter_form::render_filter_form,
    format::{format_count, format_duration, format_plural},
    search_links::{CALLS_PATH, SearchLinks},
};
use crate::{
    dashboard::{
        reports::calls::{FilterValues, search_calls},
        request_context::{HttpResult, Parameters, RequestContext},
    },
    model::{filter::NameField, view::CallView},
    query::SearchResults,
    time,
};

pub fn render_page(context: &RequestContext) -> HttpResult {
    let query = &context.query;
    // A form submits its empty fields too. The redirect gives a short URL to share.
    if query.had_empty {
        return Ok(Redirect::to(&query.to_url(CALLS_PATH)).into_response());
    }
    let links = SearchLinks(query.without("before").without("limit"));
    let form = render_filter_form(&links.0, &FilterValues::load(context)?);
    let (status, downloads, content) = match search_calls(context) {
        Ok(results) => {
            let downloads = html! {
                .actions {
                    a.button href=(links.0.to_url("/calls.csv")) { "Export CSV" }
                    a.button href=(links.0.to_url("/calls.jsonl")) { "Export JSON Lines" }
                }
            };
            (StatusCode::OK, downloads, html! { (form) (render_results(&results, query, &links)) })
        }
        Err(error) => (
            error.status,
            html! {},
            html! { (render_notice(Severity::Error, &error.message)) (form) },
        ),
    };
    Ok((status, super::render_page(context, "Calls", downloads, content)?).into_response())
}

fn render_results(results: &SearchResults, query: &Parameters, links: &SearchLinks) -> Markup {
    let columns = [
        Text("Time"),
        Text("Caller"),
        Text("Tool or method"),
        Text("Outcome"),
        Text("Findings"),
        Number("Latency"),
        Number("Trimmed"),
        Text("Fingerprint"),
    ];
    let empty_message =
        if query.pairs.is_empty() { "No calls yet." } else { "No call matches these filters." };
    let count = match results {
        SearchResults { count, count_is_exact: true, .. } => format_plural(*count as u64, "call"),
        SearchResults { count, .. } => format!("More than {} calls", format_count(count)),
    };
    // It is repeated above the table, so that a keyboard user need not pass every link in it.
    let pagination = html! {
        nav.actions aria-label="Pages" {
            @if query.get("before").is_some() {
                a.button href=(query.without("before").to_url(CALLS_PATH)) { "Newest" }
            }
            @if let Some(next) = results.next {
                a.button rel="next" href=(query.with("before", next).to_url(CALLS_PATH)) { "Older" }
            }
        }
    };
    let rows = results.calls.iter().map(|call| render_cells(call, links));
    html! {
        @for error in &results.unreadable {
            (render_notice(Severity::Error, &format!("The store is corrupt at {error}. Run `weir verify`.")))
        }
        .heading { strong.matches role="status" { (count) } (pagination) }
        section.card { (render_table(columns, rows, empty_message)) }
        (pagination)
    }
}

fn render_cells(call: &CallView, links: &SearchLinks) -> [Markup; 8] {
    let row = &call.row;
    [
        html! { a.call href={ (CALLS_PATH) "/" (row.id) } { (render_time(time::from_micros(row.time))) } },
        links.render_field(NameField::Caller, row.caller.as_deref()),
        html! {
            @if let Some(tool) = &row.tool { (links.render_link("tool", tool)) }
            @else { (links.render_field(NameField::Method, row.method.as_deref())) }
            @if let Some(server) = &row.server { " " span.quiet { (links.render_link("server", server)) } }
        },
        render_outcome(call, links),
        render_findings(call, links),
        html! { @if let Some(micros) = row.duration { (format_duration(micros)) } },
        render_savings(call),
        html! {
            @if let Some(digest) = call.get_fingerprint() {
                (links.render_link("fingerprint", &digest.to_string()))
            }
        },
    ]
}
