//! The counters and the histogram, which the follower updates as calls end.

use std::{
    collections::HashSet,
    sync::{Mutex, PoisonError},
};

use prometheus::{HistogramOpts, HistogramVec, IntCounterVec, Opts, Registry};
use weir_audit::proto::{self, Decision, Judgement};

use super::register;
use crate::{
    model::{
        call_row::{CallRow, Status, StringEnum},
        view::find_deciding_rule,
    },
    store::totals::LATENCY_BOUNDS,
};

const MAX_SERVERS: usize = 50;
const MAX_TOOLS: usize = 500;
const MAX_KINDS: usize = 50;
const MAX_RULES: usize = 200;
/// The label value of the names that exceed a limit.
const OTHER: &str = "(other)";

/// The values that one label has had, up to a limit that bounds the number of series.
struct LabelValues {
    values: Mutex<HashSet<String>>,
    limit: usize,
}

impl LabelValues {
    fn new(limit: usize) -> Self {
        Self { values: Mutex::default(), limit }
    }

    /// Returns true if `value` has a series. If `may_add` is true, a new `value` is added while
    /// there are fewer than `limit` values.
    fn try_admit(&self, value: &str, may_add: bool) -> bool {
        let mut values = self.values.lock().unwrap_or_else(PoisonError::into_inner);
        values.contains(value)
            || (may_add && values.len() < self.limit && values.insert(value.into()))
    }

    fn to_label<'a>(&self, value: &'a str) -> &'a str {
        if self.try_admit(value, true) { value } else { OTHER }
    }
}

pub struct Metrics {
    pub(super) registry: Registry,
    calls: IntCounterVec,
    decisions: IntCounterVec,
    tool_calls: IntCounterVec,
    tool_results: IntCounterVec,
    bytes_saved: IntCounterVec,
    bytes_would_save: IntCounterVec,
    findings: IntCounterVec,
    unrecorded: IntCounterVec,
    duration: HistogramVec,
    servers: LabelValues,
    tools: LabelValues,
    kinds: LabelValues,
    rules: LabelValues,
}

impl Metrics {
    pub fn new() -> Self {
        let registry = Registry::new();
        let create_counter = |name: &str, labels: &[&str], help: &str| {
            register(&registry, IntCounterVec::new(Opts::new(name, help), labels))
        };
        let duration =
            HistogramOpts::new("weir_call_duration_seconds", "Duration of forwarded calls.")
                .buckets(LATENCY_BOUNDS.map(|milliseconds| milliseconds as f64 / 1e3).into());
        let tool_labels = &["server", "tool"];
        let metrics = Self {
            calls: create_counter("weir_calls_total", &["server", "status"], "Calls that ended."),
            decisions: create_counter(
                "weir_decisions_total",
                &["decision", "cause", "rule", "mode"],
                "Decisions other than allow.",
            ),
            tool_calls: create_counter(
                "weir_tool_calls_total",
                tool_labels,
                "Tool calls that ended.",
            ),
            tool_results: create_counter(
                "weir_tool_results_total",
                &["server", "intent"],
                "Successful tool calls, by whether they had an intent.",
            ),
            bytes_saved: create_counter(
                "weir_saved_bytes_total",
                tool_labels,
                "Bytes trimmed from results.",
            ),
            bytes_would_save: create_counter(
                "weir_would_save_bytes_total",
                tool_labels,
                "Bytes that observe mode would have trimmed.",
            ),
            findings: create_counter("weir_findings_total", &["kind"], "Calls with a finding."),
            unrecorded: create_counter(
                "weir_unrecorded_total",
                &["cause"],
                "Messages that have no record.",
            ),
            duration: register(&registry, HistogramVec::new(duration, &["server"])),
            servers: LabelValues::new(MAX_SERVERS),
            tools: LabelValues::new(MAX_TOOLS),
            kinds: LabelValues::new(MAX_KINDS),
            rules: LabelValues::new(MAX_RULES),
            registry,
        };
        // Prometheus detects the first increase of a series only if it has seen the value 0.
        metrics.count_heartbeat(&proto::Status::default());
        metrics
    }

    pub fn count_heartbeat(&self, status: &proto::Status) {
        for (cause, count) in [
            ("lost", status.gap),
            ("backlog_full", status.refused_unrecorded),
            ("malformed", status.malformed),
        ] {
            self.unrecorded.with_label_values(&[cause]).inc_by(count);
        }
    }

    pub fn count_call(&self, call: &CallRow, judgements: &[Judgement]) {
        let server = call.server.as_deref().map_or(OTHER, |name| self.servers.to_label(name));
        self.calls.with_label_values(&[server, call.status.as_str()]).inc();
        if let (Status::Ok | Status::Error, Some(micros)) = (call.status, call.duration) {
            self.duration.with_label_values(&[server]).observe(micros as f64 / 1e6);
        }
        for kind in call.iter_finding_kinds() {
            self.findings.with_label_values(&[self.kinds.to_label(kind)]).inc();
        }
        self.count_decisions(call, judgements);
        if call.is_tool_call() {
            self.count_tool_call(call, server);
        }
    }

    fn count_decisions(&self, call: &CallRow, judgements: &[Judgement]) {
        let decision = call.get_decision();
        if decision != Decision::Allow {
            let cause = call.details.cause.map(|cause| cause.to_string()).unwrap_or_default();
            let rule = self.rules.to_label(find_deciding_rule(judgements.iter()).unwrap_or(""));
            let mode = if call.details.observed { "observe" } else { "enforce" };
            self.decisions.with_label_values(&[decision.as_str(), &cause, rule, mode]).inc();
        }
        // The record of a single rule in `observe` mode has its id, but not its action.
        for rule in judgements.iter().flat_map(|judgement| &judgement.observing_rule) {
            let rule = self.rules.to_label(rule.as_str());
            self.decisions.with_label_values(&["match", "", rule, "observe"]).inc();
        }
    }

    fn count_tool_call(&self, call: &CallRow, server: &str) {
        // Callers control tool names, so a series is created only for a tool with a successful
        // call.
        let has_series = |tool: &&str| {
            self.tools.try_admit(&[server, tool].join("\t"), call.status == Status::Ok)
        };
        let labels = [server, call.tool.as_deref().filter(has_series).unwrap_or(OTHER)];
        let savings = call.get_savings();
        self.tool_calls.with_label_values(&labels).inc();
        self.bytes_saved.with_label_values(&labels).inc_by(savings.saved as u64);
        if call.details.observed {
            self.bytes_would_save.with_label_values(&labels).inc_by(savings.would_save as u64);
        }
        if call.has_tool_result() {
            let intent = if call.details.has_intent { "present" } else { "absent" };
            self.tool_results.with_label_values(&[server, intent]).inc();
        }
    }
}
