//! The savings page, and its summary on the overview.

use maud::{Markup, Render, html};

use super::{
    components::{
        Column::{Bar, Number, Text},
        render_bar, render_card, render_period_selector, render_table, render_tile,
    },
    format::{format_bytes, format_compact, format_count, format_percent},
    search_links::SearchLinks,
};
use crate::dashboard::{
    reports::{
        period::Period,
        savings::{SavingsReport, sum_savings},
        statistics::{Statistics, ToolStatistics},
    },
    request_context::{HttpResult, RequestContext},
};

const PATH: &str = "/savings";

pub fn render_page(context: &RequestContext) -> HttpResult {
    let SavingsReport { period, total, servers, tools } = SavingsReport::load(context)?;
    let (links, totals) = (SearchLinks::from_period(&period), &total.totals);
    let servers = servers
        .iter()
        .map(|server| (links.render_link("server", &server.name), &server.statistics));
    let tools =
        tools.iter().map(|tool| (links.render_tool(&tool.server, &tool.name), &tool.statistics));
    let returned = format!("{} before trimming", format_bytes(totals.result_bytes));
    let intent_share = format_percent(totals.results_with_intent, totals.results);
    let hint = "Tokens are estimated from bytes. Only successful results count.";
    let content = html! {
        .tiles {
            (render_tile("Tool results", format_count(totals.results), returned))
            (render_savings_tiles(&total))
            (render_tile("With an intent", intent_share, "of those calls"))
        }
        (render_card("By server", hint, render_breakdown("Server", servers)))
        (render_card("By tool", "", render_breakdown("Tool", tools)))
    };
    super::render_page(context, "Savings", render_period_selector(PATH, &period), content)
}

fn render_breakdown<'a>(
    heading: &'static str,
    rows: impl Iterator<Item = (Markup, &'a Statistics)>,
) -> Markup {
    let rows = rows.map(|(name, statistics)| {
        let totals = &statistics.totals;
        [
            name,
            format_count(totals.results).render(),
            format_percent(totals.results_with_intent, totals.results).render(),
            format_bytes(totals.result_bytes).render(),
            render_saved_bytes(statistics),
            render_both(statistics, [totals.bytes_saved, totals.bytes_would_save], |bytes| {
                format_percent(bytes, totals.result_bytes)
            }),
            render_saved_tokens(statistics),
        ]
    });
    let columns = [
        Text(heading),
        Number("Results"),
        Number("With an intent"),
        Number("Returned"),
        Number("Saved"),
        Number("Share"),
        Number("Tokens"),
    ];
    render_table(columns, rows, "No tool returned a result in this period.")
}

/// Renders an applied amount, and below it the amount of `observe` mode if there is one.
fn render_both(
    statistics: &Statistics,
    [saved, would_save]: [i64; 2],
    format: impl Fn(i64) -> String,
) -> Markup {
    html! {
        (format(saved))
        @if statistics.totals.bytes_would_save > 0 { .quiet { "would save " (format(would_save)) } }
    }
}

fn render_saved_bytes(statistics: &Statistics) -> Markup {
    let totals = &statistics.totals;
    render_both(statistics, [totals.bytes_saved, totals.bytes_would_save], format_bytes)
}

fn render_saved_tokens(statistics: &Statistics) -> Markup {
    let tokens = [statistics.estimated_tokens_saved, statistics.estimated_tokens_would_save];
    render_both(statistics, tokens, format_compact)
}

pub fn render_savings_tiles(statistics: &Statistics) -> Markup {
    let render = |label, bytes, tokens| {
        render_tile(label, format_bytes(bytes), format!("about {} tokens", format_compact(tokens)))
    };
    let totals = &statistics.totals;
    html! {
        (render("Saved by trimming", totals.bytes_saved, statistics.estimated_tokens_saved))
        @if totals.bytes_would_save > 0 {
            (render("Would save", totals.bytes_would_save, statistics.estimated_tokens_would_save))
        }
    }
}

/// Renders the overview's card of `tools`, which must have the highest savings first.
pub fn render_savings_ranking(tools: &[ToolStatistics], period: &Period) -> Markup {
    let links = SearchLinks::from_period(period);
    let rows = tools.iter().map(|ToolStatistics { server, name, statistics }| {
        [
            links.render_tool(server, name),
            render_bar(sum_savings(&statistics.totals), sum_savings(&tools[0].statistics.totals)),
            render_saved_bytes(statistics),
            render_saved_tokens(statistics),
        ]
    });
    let columns = [Text("Tool"), Bar, Number("Bytes"), Number("Tokens")];
    let content = html! {
        (render_table(columns, rows, "Nothing was trimmed."))
        p.more-link { a href={ (PATH) "?period=" (period.name) } { "Savings of every tool and server" } }
    };
    render_card("Saved by trimming", "Tokens are estimated.", content)
}
