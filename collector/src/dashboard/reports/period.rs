//! The time range of a report. Every figure of the report covers exactly this range.

use std::ops::Range;

use jiff::Timestamp;
use serde::Serialize;

use crate::{
    dashboard::{
        http_error::HttpError,
        request_context::{HttpResult, RequestContext},
    },
    store::totals::{self, floor_to_grain},
    time::{self, DAY, HOUR, MINUTE},
};

/// Tools and callers have hourly totals, so the calls of a partial first hour are read one by one.
/// If it has more calls than this, the period starts at the full hour instead.
const MAX_PARTIAL_HOUR_CALLS: i64 = 10_000;

pub struct PeriodOption {
    pub name: &'static str,
    pub label: &'static str,
    step_micros: i64,
    step_count: i64,
}

pub const PERIOD_OPTIONS: [PeriodOption; 5] = [
    PeriodOption { name: "1h", label: "1 hour", step_micros: MINUTE, step_count: 60 },
    PeriodOption { name: "24h", label: "24 hours", step_micros: HOUR, step_count: 24 },
    PeriodOption { name: "7d", label: "7 days", step_micros: 3 * HOUR, step_count: 56 },
    PeriodOption { name: "30d", label: "30 days", step_micros: DAY, step_count: 30 },
    PeriodOption { name: "90d", label: "90 days", step_micros: DAY, step_count: 90 },
];

#[derive(Clone, Copy, Serialize)]
pub struct Period {
    pub name: &'static str,
    #[serde(with = "time::rfc3339")]
    pub since: Timestamp,
    #[serde(with = "time::rfc3339")]
    pub until: Timestamp,
    pub step_micros: i64,
}

impl Period {
    /// Parses the `period` parameter. The default is `24h`, or `1h` if no call is older than that.
    pub fn from_request(context: &RequestContext) -> HttpResult<Self> {
        context.query.check_names(&["period"])?;
        let now = context.now.as_microsecond();
        let name = match context.query.get("period") {
            Some(name) => name,
            None if context.read(|transaction| {
                totals::has_calls_before(transaction, now - HOUR + MINUTE)
            })? =>
            {
                "24h"
            }
            None => "1h",
        };
        let Some(option) = PERIOD_OPTIONS.iter().find(|option| option.name == name) else {
            let names = PERIOD_OPTIONS.map(|option| option.name).join(", ");
            return Err(HttpError::bad_parameter("period", name, &format!("one of {names}")));
        };
        let PeriodOption { name, step_micros, step_count, .. } = *option;
        let until = floor_to_grain(now, step_micros) + step_micros;
        let mut since = until - step_micros * step_count;
        let hour = floor_to_grain(since, HOUR);
        if since != hour {
            let minutes = context.read(|transaction| {
                totals::list_time_series(transaction, MINUTE, since..hour + HOUR)
            })?;
            if minutes.iter().map(|(_, totals)| totals.calls).sum::<i64>() > MAX_PARTIAL_HOUR_CALLS
            {
                since = hour;
            }
        }
        let [since, until] = [since, until].map(time::from_micros);
        Ok(Self { name, since, until, step_micros })
    }

    pub fn to_range(self) -> Range<i64> {
        self.since.as_microsecond()..self.until.as_microsecond()
    }

    /// Returns the largest bucket size of the totals that divides a step.
    pub fn get_grain(&self) -> i64 {
        [DAY, HOUR].into_iter().find(|grain| self.step_micros % grain == 0).unwrap_or(MINUTE)
    }
}
