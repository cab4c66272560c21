//! The overview page.

use axum::response::{IntoResponse, Redirect};
use maud::{Markup, Render, html};

use super::{
    chart,
    components::{
        Column::{Bar, Number, Text},
        render_bar, render_card, render_period_selector, render_table, render_tile,
    },
    format::{format_count, format_duration, format_percent},
    savings::{render_savings_ranking, render_savings_tiles},
    search_links::SearchLinks,
};
use crate::{
    dashboard::{
        reports::{overview::Overview, statistics::Statistics},
        request_context::{HttpResult, RequestContext},
    },
    store::totals::{Totals, Traffic},
};

const MAX_RANKING_ROWS: usize = 8;

pub fn render_page(context: &RequestContext) -> HttpResult {
    if !context.may_read {
        return Ok(Redirect::to(super::APPROVALS_PATH).into_response());
    }
    let overview = Overview::load(context)?;
    let latency_hint = "Of the forwarded calls, estimated from a histogram.";
    let content = html! {
        (super::health::render_banner(context)?)
        (render_tiles(&overview))
        @if overview.total.totals.calls == 0 { (render_setup_hint(context)) }
        @else {
            .columns {
                (render_card("Calls", "Choose a bar to list its calls.", chart::render_calls(&overview)))
                (render_card("Latency", latency_hint, chart::render_latency(&overview)))
                (render_rankings(&overview))
            }
        }
    };
    super::render_page(context, "Overview", render_period_selector("/", &overview.period), content)
}

fn render_setup_hint(context: &RequestContext) -> Markup {
    let client_url = context.state.lock_local_gateway().client_url.clone();
    html! {
        section.card { p.empty {
            strong { "No calls in this period" }
            @if let Some(url) = client_url { "Point your MCP client at " code { (url) } ". " }
            @else {
                "Point your MCP client at the Envoy listener that has the filter, which in a mesh is "
                "the server's usual URL, and not at this dashboard. "
            }
            "Its calls appear here within seconds. "
            a href="/health" { "Trail health" } " shows which gateways have reported."
        } }
    }
}

fn render_tiles(Overview { total, period, .. }: &Overview) -> Markup {
    let (Statistics { totals, median_micros, p95_micros, .. }, links) =
        (total, SearchLinks::from_period(period));
    let render_share = |label, count, name, value| {
        let note = format!("{} of calls", format_percent(count, totals.calls));
        html! { a href=(links.with(name, value).to_url()) { (render_tile(label, format_count(count), note)) } }
    };
    let [median, p95] =
        [median_micros, p95_micros].map(|micros| micros.map_or("–".into(), format_duration));
    html! {
        .tiles {
            a href=(links.to_url()) { (render_tile("Calls", format_count(totals.calls), "of every method")) }
            (render_share("Refused", totals.refusals, "status", "refused"))
            (render_share("Errors", totals.errors, "status", "error"))
            (render_share("With findings", totals.with_findings, "finding", "any"))
            (render_tile("Median latency", median, format!("p95 is {p95}")))
            (render_savings_tiles(total))
        }
    }
}

fn render_rankings(
    Overview { period, tools, callers, findings, savings, .. }: &Overview,
) -> Markup {
    let links = SearchLinks::from_period(period);
    let to_row = |filter, Traffic { name, calls, refusals, errors }: &Traffic| {
        (links.render_link(filter, name), [*calls, *refusals, *errors])
    };
    let callers = callers.iter().map(|caller| to_row("caller", caller));
    let kinds = findings.iter().map(|kind| to_row("finding", kind));
    let tools = tools.iter().map(|tool| {
        let Totals { calls, refusals, errors, .. } = tool.statistics.totals;
        (links.render_tool(&tool.server, &tool.name), [calls, refusals, errors])
    });
    let no_callers = "No call had a verified user, an API key or a client certificate.";
    let findings_hint = "Calls in which each kind was found.";
    html! {
        (render_card("Busiest tools", "", render_ranking("Tool", tools, "No tool was called.")))
        (render_card("Busiest callers", "", render_ranking("Caller", callers, no_callers)))
        (render_card("Findings", findings_hint, render_ranking("Kind", kinds, "Nothing was found.")))
        (render_savings_ranking(&savings[..savings.len().min(MAX_RANKING_ROWS)], period))
    }
}

/// Each of `rows` is a name with its numbers of calls, refusals and errors, most calls first.
fn render_ranking(
    heading: &'static str,
    rows: impl Iterator<Item = (Markup, [i64; 3])>,
    empty_message: &str,
) -> Markup {
    let mut maximum = 0;
    let rows = rows.take(MAX_RANKING_ROWS).map(|(name, counts)| {
        maximum = counts[0].max(maximum);
        let [calls, refusals, errors] = counts.map(|count| format_count(count).render());
        [name, render_bar(counts[0], maximum), calls, refusals, errors]
    });
    let columns = [Text(heading), Bar, Number("Calls"), Number("Refused"), Number("Errors")];
    render_table(columns, rows, empty_message)
}
