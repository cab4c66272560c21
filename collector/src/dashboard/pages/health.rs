//! The trail health page.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use maud::{Markup, Render, html};

use super::{
    components::{
        Column::{Number, Text},
        Severity, render_badge, render_card, render_empty_state, render_name, render_notice,
        render_relative_time, render_table, render_tile, render_time,
    },
    format::{format_bytes, format_count, format_plural},
    search_links::SearchLinks,
};
use crate::{
    dashboard::{
        reports::{
            gateways::Gateway,
            health::{ChainBreak, Health},
        },
        request_context::{HttpResult, RequestContext},
    },
    sinks::SinkStatus,
    verification::{Source, Verdict, Verification},
};

const MAX_GATEWAY_ROWS: usize = 300;
const MAX_CHECKPOINT_AGE: SignedDuration = SignedDuration::from_mins(1);

pub fn render_page(context: &RequestContext) -> HttpResult {
    let (health, now) = (Health::load(context)?, context.now);
    let problems = list_problems(&health, now);
    let healthy =
        "The trail was verified within the last minute. It is intact, and has no holes or forks.";
    let break_columns = [Text("Stored"), Text("Kind"), Text("Chain"), Number("At record")];
    let breaks = render_table(break_columns, health.breaks.iter().map(render_break_cells), "None.");
    let sink_columns =
        [Text("Sink"), Text("State"), Number("Records behind"), Number("Lag"), Number("Rejected")];
    let sinks = render_table(
        sink_columns,
        health.sinks.iter().map(render_sink_cells),
        "No sink is in use.",
    );
    let checkpoint = match &health.checkpoint {
        Some(checkpoint) => html! { pre { (checkpoint.note) } },
        None => render_empty_state("There is none that a trusted key signed."),
    };
    let verifier = match health.verification.source {
        Source::Collector => {
            "The collector verifies new records continuously. `weir verify` checks the whole trail."
        }
        Source::Command => {
            "This is the result of `weir verify`. Run it again to replace the result."
        }
    };
    let content = html! {
        @for (severity, message) in &problems { (render_notice(*severity, message)) }
        @if problems.is_empty() { (render_notice(Severity::Success, healthy)) }
        (render_tiles(&health, now))
        (render_gateways(&health, now))
        .columns {
            (render_card("Holes and forks", "", breaks))
            (render_card("Sinks", "", sinks))
            (render_card("Newest checkpoint", "", checkpoint))
            (render_card("Last verification", verifier, html! { pre { (health.verification.report) } }))
        }
    };
    let url = SearchLinks::default().with("status", "unknown").to_url();
    let actions = html! { a.button href=(url) { "Calls with no end record" } };
    super::render_page(context, "Trail health", actions, content)
}

/// Renders the first error of the health page, for the overview.
pub fn render_banner(context: &RequestContext) -> HttpResult<Markup> {
    let problems = list_problems(&Health::load(context)?, context.now);
    Ok(html! { @if let Some((Severity::Error, message)) = problems.first() {
        a.banner href="/health" { (render_notice(Severity::Error, &format!("{message} See Trail health."))) }
    } })
}

/// Returns the most severe problem first.
fn list_problems(health: &Health, now: Timestamp) -> Vec<(Severity, String)> {
    let mut problems = Vec::from_iter(describe_verification(&health.verification));
    let mut add_error = |message: String| problems.push((Severity::Error, message));
    if health.forks > 0 {
        let forks = format_plural(health.forks, "fork");
        add_error(format!(
            "{forks}: a key signed two histories of one chain. That key may be stolen."
        ));
    }
    if let Some(cause) = health.unreadable.first() {
        add_error(format!("The store is corrupt: {cause}. Run `weir verify`."));
    }
    if !health.takes_writes {
        add_error(
            "The store rejects writes. Under confirmed delivery, gateways are refusing calls."
                .into(),
        );
    }
    if health.checkpoint.as_ref().is_none_or(|it| now.duration_since(it.time) > MAX_CHECKPOINT_AGE)
    {
        add_error(
            "No checkpoint was signed in the last minute. The collector's log has the cause."
                .into(),
        );
    }
    if let Some(cause) = &health.rule_file_error {
        add_error(format!(
            "The edited rule file was rejected, so the earlier rules stay in force: {cause}."
        ));
    }
    let rejections = health.iter_rejections().map(|(gateway, hash)| (&gateway.workload, hash));
    for (workload, hash) in rejections.collect::<BTreeSet<_>>() {
        add_error(format!(
            "{workload} rejected the rule file with SHA-256 `{hash:.16}`, and keeps its earlier rules. \
             `weir rules check` and Envoy's log give the reason."
        ));
    }
    let mut add_warning = |message: String| problems.push((Severity::Warning, message));
    if health.holes > 0 {
        let holes = format_plural(health.holes, "hole");
        add_warning(format!(
            "{holes}: some records are not in the store, as happens when a backup is restored."
        ));
    }
    for workload in &health.mixed_workloads {
        add_warning(format!(
            "The gateways of {workload} differ in their rules. A push may be under way."
        ));
    }
    for SinkStatus { name, trouble, .. } in &health.sinks {
        if let Some(cause) = trouble {
            add_warning(format!("The sink {name} is failing: {cause}"));
        }
    }
    problems.sort_by_key(|&(severity, _)| std::cmp::Reverse(severity));
    problems
}

fn describe_verification(verification: &Verification) -> Option<(Severity, String)> {
    let dropped = format_plural(verification.dropped_records, "record");
    Some(match verification.get_verdict() {
        Verdict::Intact => return None,
        Verdict::Tampered => (
            Severity::Error,
            "TAMPERED: verification found that the trail was tampered with.".into(),
        ),
        Verdict::Incomplete if verification.dropped_records > 0 => {
            (Severity::Error, format!("The trail is incomplete: gateways dropped {dropped}."))
        }
        Verdict::Incomplete => (Severity::Warning, "The trail is incomplete.".into()),
        Verdict::Unchecked => {
            let report = verification.report.trim_end();
            (Severity::Warning, format!("The trail is not verified. The last attempt {report}."))
        }
    })
}

fn render_tiles(health: &Health, now: Timestamp) -> Markup {
    let Health { gateways, verification, .. } = health;
    let live_count = gateways.iter().filter(|gateway| gateway.live).count();
    let verdict = verification.report.split(':').next().unwrap_or("");
    html! {
        .tiles {
            (render_tile("Records", format_count(health.records), "ever stored"))
            (render_tile("Dropped records", format_count(verification.dropped_records), "counted by gateways"))
            (render_tile("Live gateways", live_count, format!("{} silent", gateways.len() - live_count)))
            @if let Some(checkpoint) = &health.checkpoint {
                @let note = format!("covers {}", format_plural(checkpoint.records, "record"));
                (render_tile("Last checkpoint", render_relative_time(checkpoint.time, now), note))
            } @else { (render_tile("Last checkpoint", "none", "")) }
            (render_tile("Last verification", verdict, render_relative_time(verification.time, now)))
        }
    }
}

fn render_gateways(health: &Health, now: Timestamp) -> Markup {
    let render_cells = |gateway: &Gateway| {
        let is_mixed = gateway.live && health.mixed_workloads.contains(&gateway.workload);
        [
            SearchLinks::default().render_link("workload", &gateway.workload),
            render_name(&gateway.node),
            if gateway.live {
                render_badge(Severity::Success, "live")
            } else {
                render_badge(Severity::Neutral, "silent")
            },
            render_relative_time(gateway.last_heartbeat, now),
            html! {
                @for hash in &gateway.rules_hashes { (render_name(hash)) " " }
                @if is_mixed { (render_badge(Severity::Warning, "mixed")) }
                @if gateway.rejected_rules_hash.is_some() { (render_badge(Severity::Error, "rejected a push")) }
            },
            html! { @for version in &gateway.versions { (render_name(version)) " " } },
            format_bytes(gateway.backlog_bytes.try_into().unwrap_or(i64::MAX)).render(),
            gateway.live_chains.render(),
            gateway.silent_chains.render(),
        ]
    };
    let columns = [
        Text("Workload"),
        Text("Node"),
        Text("State"),
        Text("Last heartbeat"),
        Text("Rules"),
        Text("Version"),
        Number("Backlog"),
        Number("Live chains"),
        Number("Unclosed"),
    ];
    let rows = health.gateways.iter().take(MAX_GATEWAY_ROWS).map(render_cells);
    let hint = "A push has arrived when every live gateway shows the start of the rule file's \
        SHA-256. A stopped worker leaves its chain unclosed, which is normal.";
    let empty_message = "No gateway has reported yet. Each does with its first call.";
    render_card("Gateways", hint, render_table(columns, rows, empty_message))
}

fn render_break_cells(chain_break: &ChainBreak) -> [Markup; 4] {
    let ChainBreak { time, chain, number, missing, fork, .. } = chain_break;
    [
        render_time(*time),
        if *fork {
            render_badge(Severity::Error, "fork")
        } else {
            render_badge(Severity::Warning, format!("{} missing", format_count(missing)))
        },
        html! { code.digest title=(chain) { (chain[..12]) "…" } },
        format_count(number).render(),
    ]
}

fn render_sink_cells(sink: &SinkStatus) -> [Markup; 5] {
    [
        render_name(&sink.name),
        if sink.trouble.is_some() {
            render_badge(Severity::Error, "failing")
        } else {
            render_badge(Severity::Success, "sending")
        },
        format_count(sink.behind).render(),
        html! { (format_count(sink.lag_seconds)) " s" },
        format_count(sink.rejected).render(),
    ]
}
