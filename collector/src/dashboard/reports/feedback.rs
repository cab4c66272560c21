//! The tools whose rules trim too much, and those whose results are not trimmed.

use jiff::Timestamp;
use serde::Serialize;

use super::{
    period::Period,
    refetches::ToolRefetches,
    statistics::{ToolStatistics, list_tools, select_top_tools},
};
use crate::{
    dashboard::request_context::{HttpResult, RequestContext},
    store::totals::Totals,
    time,
};

const MAX_ROWS: usize = 50;

#[derive(Serialize)]
pub struct Feedback {
    pub period: Period,
    #[serde(rename = "returns")]
    pub refetches: Vec<ToolRefetches>,
    /// The start of the period, or the time of the oldest call that was read if that is later.
    #[serde(rename = "returns_since", with = "time::rfc3339")]
    pub refetches_since: Timestamp,
    #[serde(rename = "returns_are_current")]
    pub refetches_are_current: bool,
    /// The tools with the highest `sum_untrimmed_bytes`.
    #[serde(rename = "unruled")]
    pub untrimmed: Vec<ToolStatistics>,
}

pub fn sum_untrimmed_bytes(totals: &Totals) -> i64 {
    totals.bytes_unruled.saturating_add(totals.bytes_untrimmable)
}

impl Feedback {
    pub fn load(context: &RequestContext) -> HttpResult<Self> {
        let period = Period::from_request(context)?;
        let tools = context.read(|transaction| list_tools(transaction, &period))?;
        let (tracker, since) = (context.state.lock_refetches(), period.since.as_microsecond());
        Ok(Self {
            period,
            refetches: tracker.list_since(since).into_iter().take(MAX_ROWS).collect(),
            refetches_since: time::from_micros(tracker.oldest_time.unwrap_or(since).max(since)),
            refetches_are_current: tracker.is_current,
            untrimmed: select_top_tools(&tools, MAX_ROWS, sum_untrimmed_bytes),
        })
    }
}
