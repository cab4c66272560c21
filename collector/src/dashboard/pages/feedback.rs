//! The rule feedback page.

use maud::{Markup, Render, html};

use super::{
    components::{
        Column::{Bar, Number, Text},
        Severity, render_badge, render_bar, render_card, render_notice, render_period_selector,
        render_table,
    },
    format::{format_bytes, format_compact, format_count, format_percent, format_time},
    search_links::SearchLinks,
};
use crate::dashboard::{
    reports::{
        feedback::{Feedback, sum_untrimmed_bytes},
        refetches::ToolRefetches,
        statistics::estimate_tokens,
    },
    request_context::{HttpResult, RequestContext},
};

pub fn render_page(context: &RequestContext) -> HttpResult {
    let feedback = Feedback::load(context)?;
    let links = SearchLinks::from_period(&feedback.period);
    let incomplete =
        "The collector is still reading the recent trail, so the first table is incomplete.";
    let content = html! {
        @if !feedback.refetches_are_current { (render_notice(Severity::Neutral, incomplete)) }
        (render_refetches(&feedback, &links))
        (render_untrimmed(&feedback, &links))
    };
    let selector = render_period_selector("/feedback", &feedback.period);
    super::render_page(context, "Rule feedback", selector, content)
}

fn render_refetches(feedback: &Feedback, links: &SearchLinks) -> Markup {
    let rows = feedback.refetches.iter().map(|ToolRefetches { server, tool, counts, groups }| {
        [
            links.render_tool(server, tool),
            format_count(counts.trimmed).render(),
            format_count(counts.refetched).render(),
            render_bar(counts.refetched, counts.trimmed),
            format_percent(counts.refetched, counts.trimmed).render(),
            html! { @for (group, counts) in groups.iter().filter(|(_, counts)| counts.refetched > 0) {
                @let share = format_percent(counts.refetched, counts.trimmed);
                (render_badge(Severity::Neutral, format!("{group} {share}"))) " "
            } },
        ]
    });
    let columns = [
        Text("Tool"),
        Number("Had a group cut"),
        Number("Repeated"),
        Bar,
        Number("Share"),
        Text("Groups requested"),
    ];
    let hint = format!(
        "The same caller repeated a call within two minutes, and requested a group that had been \
         cut, or `all`. If a group is often requested, add its fields to `keep`. Counted since {}.",
        format_time(feedback.refetches_since, "%F %R")
    );
    let table = render_table(columns, rows, "No result had a group cut in this period.");
    render_card("Trimmed too much: calls that were repeated", &hint, table)
}

fn render_untrimmed(Feedback { untrimmed: tools, .. }: &Feedback, links: &SearchLinks) -> Markup {
    let rows = tools.iter().map(|tool| {
        let totals = &tool.statistics.totals;
        let byte_count = sum_untrimmed_bytes(totals);
        let has_rule = totals.bytes_untrimmable > totals.bytes_unruled;
        [
            links.render_tool(&tool.server, &tool.name),
            if has_rule { "its rule removed nothing" } else { "no rule" }.render(),
            format_count(totals.results).render(),
            format_bytes(totals.result_bytes / totals.results.max(1)).render(),
            render_bar(byte_count, sum_untrimmed_bytes(&tools[0].statistics.totals)),
            format_bytes(byte_count).render(),
            format_compact(estimate_tokens(byte_count, 0)).render(),
        ]
    });
    let columns = [
        Text("Tool"),
        Text("Reason"),
        Number("Results"),
        Number("Each"),
        Bar,
        Number("Not trimmed"),
        Number("Tokens"),
    ];
    let hint = "A rule for the first of these would save the most. `weir rules suggest` drafts one \
        from a sample, and `weir rules try` shows what a rule does to it.";
    let table = render_table(columns, rows, "No result passed untrimmed in this period.");
    render_card("Trimmed too little: results that passed whole", hint, table)
}
