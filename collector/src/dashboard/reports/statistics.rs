//! Totals with the estimates that are derived from them.

use std::cmp::Reverse;

use serde::Serialize;

use super::period::Period;
use crate::{
    Result,
    store::{
        Transaction,
        totals::{self, Dimension, LATENCY_BOUNDS, Totals},
    },
};

// The collector never receives a payload, so it estimates token counts. The test `token_estimate`
// compares these ratios with `o200k_base` on the results of real MCP servers.
const BYTES_PER_TOKEN: f64 = 2.9;
const WHITESPACE_BYTES_PER_TOKEN: f64 = 3.5;

/// Estimates the tokens in `byte_count` bytes of JSON, of which `whitespace_count` are indentation.
pub fn estimate_tokens(byte_count: i64, whitespace_count: i64) -> i64 {
    let text_tokens = (byte_count - whitespace_count) as f64 / BYTES_PER_TOKEN;
    (text_tokens + whitespace_count as f64 / WHITESPACE_BYTES_PER_TOKEN).round() as i64
}

#[derive(Clone, Serialize)]
pub struct Statistics {
    #[serde(flatten)]
    pub totals: Totals,
    pub estimated_tokens_saved: i64,
    pub estimated_tokens_would_save: i64,
    pub median_micros: Option<i64>,
    pub p95_micros: Option<i64>,
}

impl From<Totals> for Statistics {
    fn from(totals: Totals) -> Self {
        Self {
            estimated_tokens_saved: estimate_tokens(totals.bytes_saved, totals.whitespace_saved),
            estimated_tokens_would_save: estimate_tokens(
                totals.bytes_would_save,
                totals.whitespace_would_save,
            ),
            median_micros: estimate_quantile(&totals.latency, 0.5),
            p95_micros: estimate_quantile(&totals.latency, 0.95),
            totals,
        }
    }
}

/// Interpolates within a bucket as Prometheus does. Beyond the last bound, returns that bound.
fn estimate_quantile(histogram: &[i64; LATENCY_BOUNDS.len() + 1], quantile: f64) -> Option<i64> {
    let total_count: f64 = histogram.iter().map(|&count| count as f64).sum();
    let mut rank = Some(total_count * quantile).filter(|&rank| rank > 0.0)?;
    let mut lower = 0;
    for (&count, upper) in histogram.iter().zip(LATENCY_BOUNDS.map(|bound| bound * 1000)) {
        if rank <= count as f64 {
            return Some(lower + ((upper - lower) as f64 * rank / count as f64) as i64);
        }
        (rank, lower) = (rank - count as f64, upper);
    }
    Some(lower)
}

#[derive(Clone, Serialize)]
pub struct ToolStatistics {
    pub server: String,
    pub name: String,
    #[serde(flatten)]
    pub statistics: Statistics,
}

pub fn list_tools(transaction: &mut Transaction, period: &Period) -> Result<Vec<ToolStatistics>> {
    let named_totals =
        totals::list_totals_by_name(transaction, Dimension::Tool, period.to_range())?;
    let tools = named_totals.into_iter().map(|(key, totals)| {
        let (server, name) = key.split_once('\t').unwrap_or(("", &key));
        ToolStatistics { server: server.into(), name: name.into(), statistics: totals.into() }
    });
    Ok(tools.collect())
}

/// Returns up to `limit` of the tools whose `measure` is positive, highest first.
pub fn select_top_tools(
    tools: &[ToolStatistics],
    limit: usize,
    measure: fn(&Totals) -> i64,
) -> Vec<ToolStatistics> {
    let mut selected: Vec<_> =
        tools.iter().filter(|tool| measure(&tool.statistics.totals) > 0).collect();
    selected.sort_by_key(|tool| Reverse(measure(&tool.statistics.totals)));
    selected.into_iter().take(limit).cloned().collect()
}
