//! Sums over calls by time bucket, so that no chart has to read the calls themselves.

mod changes;
mod read;

pub use changes::apply_pending_changes;
pub(crate) use changes::{Change, Changes, read_pending_changes};
pub use read::{
    Traffic, has_calls_before, list_time_series, list_top_by_calls, list_totals_by_name,
};

use super::Row;
pub use crate::time::{DAY, HOUR, MINUTE};
use crate::{
    Result,
    model::call_row::{CallRow, ResultKind, Status},
};

/// The upper bounds of the latency histogram, in milliseconds. An overflow bucket counts larger
/// values.
pub const LATENCY_BOUNDS: [i64; 10] = [1, 3, 10, 30, 100, 300, 1_000, 3_000, 10_000, 30_000];

const MEASURES: [&str; 25] = [
    "calls",
    "refusals",
    "errors",
    "with_findings",
    "bytes_saved",
    "bytes_unruled",
    "duration",
    "within_1ms",
    "within_3ms",
    "within_10ms",
    "within_30ms",
    "within_100ms",
    "within_300ms",
    "within_1s",
    "within_3s",
    "within_10s",
    "within_30s",
    "slower",
    "bytes_would_save",
    "bytes_untrimmable",
    "results",
    "result_bytes",
    "results_with_intent",
    "whitespace_saved",
    "whitespace_would_save",
];

/// The indexes of the latency histogram in `MEASURES`. Schema version 2 has no later measures.
const LATENCY_MEASURES: std::ops::Range<usize> = 7..18;

/// One value for each of `MEASURES`.
pub(crate) type Amounts = [i64; MEASURES.len()];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dimension {
    /// All calls, under an empty name.
    All = 0,
    /// The name is the server, a tab character and the tool.
    Tool = 1,
    Caller = 2,
    /// The calls with a finding of the named kind.
    Finding = 3,
}

/// Returns the bucket sizes of `dimension`. Tools and callers have too many names for minutes.
pub(crate) fn get_grains(dimension: i64) -> &'static [i64] {
    let has_few_names = [Dimension::All as i64, Dimension::Finding as i64].contains(&dimension);
    if has_few_names { &[MINUTE, HOUR, DAY] } else { &[HOUR, DAY] }
}

pub(crate) fn floor_to_grain(time: i64, grain: i64) -> i64 {
    time.saturating_sub(time.rem_euclid(grain))
}

#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct Totals {
    pub calls: i64,
    pub refusals: i64,
    pub errors: i64,
    pub with_findings: i64,
    pub bytes_saved: i64,
    /// The bytes that trimming would have removed in `observe` mode.
    pub bytes_would_save: i64,
    /// The size of the results of tools that no rule names.
    pub bytes_unruled: i64,
    /// The size of the results from which the tool's rule could remove nothing.
    pub bytes_untrimmable: i64,
    /// The number of tool calls that delivered a successful result.
    pub results: i64,
    /// The size of those results before trimming.
    pub result_bytes: i64,
    pub results_with_intent: i64,
    /// The parts of `bytes_saved` and `bytes_would_save` that are indentation.
    #[serde(skip)]
    pub whitespace_saved: i64,
    #[serde(skip)]
    pub whitespace_would_save: i64,
    /// The total duration of the calls in `latency`, which are those with status `ok` or `error`.
    #[serde(skip)]
    pub duration_micros: i64,
    /// The non-cumulative histogram for [`LATENCY_BOUNDS`].
    #[serde(skip)]
    pub latency: [i64; LATENCY_BOUNDS.len() + 1],
}

impl From<Amounts> for Totals {
    fn from(amounts: Amounts) -> Self {
        let [
            calls,
            refusals,
            errors,
            with_findings,
            bytes_saved,
            bytes_unruled,
            duration_micros,
            latency @ ..,
            bytes_would_save,
            bytes_untrimmable,
            results,
            result_bytes,
            results_with_intent,
            whitespace_saved,
            whitespace_would_save,
        ] = amounts;
        Self {
            calls,
            refusals,
            errors,
            with_findings,
            bytes_saved,
            bytes_would_save,
            bytes_unruled,
            bytes_untrimmable,
            results,
            result_bytes,
            results_with_intent,
            whitespace_saved,
            whitespace_would_save,
            duration_micros,
            latency,
        }
    }
}

impl Totals {
    fn to_amounts(&self) -> Amounts {
        let leading = [
            self.calls,
            self.refusals,
            self.errors,
            self.with_findings,
            self.bytes_saved,
            self.bytes_unruled,
            self.duration_micros,
        ];
        let trailing = [
            self.bytes_would_save,
            self.bytes_untrimmable,
            self.results,
            self.result_bytes,
            self.results_with_intent,
            self.whitespace_saved,
            self.whitespace_would_save,
        ];
        let mut amounts = Amounts::default();
        amounts[..LATENCY_MEASURES.start].copy_from_slice(&leading);
        amounts[LATENCY_MEASURES].copy_from_slice(&self.latency);
        amounts[LATENCY_MEASURES.end..].copy_from_slice(&trailing);
        amounts
    }
}

impl<'a> std::iter::Sum<&'a Self> for Totals {
    fn sum<I: Iterator<Item = &'a Self>>(parts: I) -> Self {
        let mut sums = Amounts::default();
        parts.for_each(|part| add_amounts(&mut sums, &part.to_amounts(), 1));
        sums.into()
    }
}

/// Returns what `row` adds to each total that includes it.
pub(crate) fn compute_amounts(row: &CallRow) -> Amounts {
    let (details, savings) = (&row.details, row.get_savings());
    let message_count = details.summarized.max(1);
    let mut totals = Totals {
        calls: message_count,
        refusals: i64::from(row.status == Status::Refused) * message_count,
        errors: i64::from(row.status == Status::Error) * message_count,
        with_findings: row.findings.is_some().into(),
        bytes_saved: savings.saved,
        bytes_would_save: savings.would_save,
        whitespace_saved: details.whitespace_bytes.min(savings.saved),
        whitespace_would_save: details.whitespace_bytes.min(savings.would_save),
        ..Totals::default()
    };
    if row.is_tool_call() && details.result != Some(ResultKind::Failed) {
        totals.bytes_unruled = row.bytes_unruled;
    }
    if row.has_tool_result() {
        (totals.results, totals.result_bytes) = (1, details.result_bytes);
        totals.results_with_intent = details.has_intent.into();
        if details.result == Some(ResultKind::Untrimmable) {
            totals.bytes_untrimmable = details.result_bytes;
        }
    }
    if let (Status::Ok | Status::Error, Some(duration), 0) =
        (row.status, row.duration, details.summarized)
    {
        totals.duration_micros = duration;
        totals.latency[LATENCY_BOUNDS.partition_point(|bound| bound * 1000 < duration)] = 1;
    }
    totals.to_amounts()
}

/// Calls `visit` for each total that includes `row`. A row without a request is in none.
pub(crate) fn for_each_name(row: &CallRow, mut visit: impl FnMut(Dimension, &str)) {
    if row.request_at.is_none() {
        return;
    }
    visit(Dimension::All, "");
    if let Some(tool) = &row.tool {
        visit(Dimension::Tool, &[row.server.as_deref().unwrap_or(""), "\t", tool].concat());
    }
    if let Some(caller) = &row.caller {
        visit(Dimension::Caller, caller);
    }
    row.iter_finding_kinds().for_each(|kind| visit(Dimension::Finding, kind));
}

fn add_amounts(sums: &mut Amounts, amounts: &[i64], sign: i64) {
    for (sum, amount) in sums.iter_mut().zip(amounts) {
        *sum = sum.wrapping_add(amount.wrapping_mul(sign));
    }
}

/// Reads the remaining columns of `row`. Measures that an unmigrated store lacks are 0.
pub(crate) fn read_amounts(row: &mut Row<'_>) -> Result<Amounts> {
    let mut amounts = Amounts::default();
    for amount in amounts.iter_mut().take(row.count_remaining()) {
        *amount = row.take()?;
    }
    Ok(amounts)
}
