//! The traffic of a period, from the totals.

use std::ops::Range;

use jiff::Timestamp;
use serde::Serialize;

use super::{
    period::Period,
    savings::sum_savings,
    statistics::{Statistics, ToolStatistics, list_tools, select_top_tools},
};
use crate::{
    dashboard::request_context::{HttpResult, RequestContext},
    store::totals::{self, Dimension, Totals, Traffic},
    time,
};

const MAX_ROWS: usize = 50;

#[derive(Serialize)]
pub struct Step {
    #[serde(with = "time::rfc3339")]
    pub time: Timestamp,
    #[serde(flatten)]
    pub statistics: Statistics,
}

#[derive(Serialize)]
pub struct Overview {
    pub period: Period,
    pub total: Statistics,
    pub steps: Vec<Step>,
    pub tools: Vec<ToolStatistics>,
    pub callers: Vec<Traffic>,
    pub findings: Vec<Traffic>,
    pub savings: Vec<ToolStatistics>,
}

impl Overview {
    pub fn load(context: &RequestContext) -> HttpResult<Self> {
        let period = Period::from_request(context)?;
        context.read(|transaction| {
            let buckets =
                totals::list_time_series(transaction, period.get_grain(), period.to_range())?;
            let sum_buckets = |times: Range<i64>| {
                let included = buckets.iter().filter(|(bucket, _)| times.contains(bucket));
                Statistics::from(included.map(|(_, totals)| totals).sum::<Totals>())
            };
            let build_step = |start| Step {
                time: time::from_micros(start),
                statistics: sum_buckets(start..start + period.step_micros),
            };
            let tools = list_tools(transaction, &period)?;
            let mut list_top = |dimension| {
                totals::list_top_by_calls(transaction, dimension, period.to_range(), MAX_ROWS)
            };
            Ok(Self {
                period,
                total: sum_buckets(period.to_range()),
                steps: period
                    .to_range()
                    .step_by(period.step_micros as usize)
                    .map(build_step)
                    .collect(),
                tools: select_top_tools(&tools, MAX_ROWS, |totals| totals.calls),
                callers: list_top(Dimension::Caller)?,
                findings: list_top(Dimension::Finding)?,
                savings: select_top_tools(&tools, MAX_ROWS, sum_savings),
            })
        })
    }
}
