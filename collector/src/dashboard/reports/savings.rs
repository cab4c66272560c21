//! What trimming saved, by server and by tool.

use std::{cmp::Reverse, collections::BTreeMap};

use serde::Serialize;

use super::{
    period::Period,
    statistics::{Statistics, ToolStatistics, list_tools, select_top_tools},
};
use crate::{
    dashboard::request_context::{HttpResult, RequestContext},
    store::totals::Totals,
};

const MAX_TOOLS: usize = 1000;

#[derive(Serialize)]
pub struct ServerStatistics {
    pub name: String,
    #[serde(flatten)]
    pub statistics: Statistics,
}

/// Both lists have the highest savings first.
#[derive(Serialize)]
pub struct SavingsReport {
    pub period: Period,
    pub total: Statistics,
    pub servers: Vec<ServerStatistics>,
    /// The tools that returned a result.
    pub tools: Vec<ToolStatistics>,
}

/// Returns the applied and the observed savings together, for sorting.
pub fn sum_savings(totals: &Totals) -> i64 {
    totals.bytes_saved.saturating_add(totals.bytes_would_save)
}

impl SavingsReport {
    pub fn load(context: &RequestContext) -> HttpResult<Self> {
        let period = Period::from_request(context)?;
        let mut tools = context.read(|transaction| list_tools(transaction, &period))?;
        tools.retain(|tool| tool.statistics.totals.results > 0);
        let mut totals_by_server: BTreeMap<&str, Vec<&Totals>> = BTreeMap::new();
        for tool in &tools {
            totals_by_server.entry(&tool.server).or_default().push(&tool.statistics.totals);
        }
        let to_server = |(name, totals): (&str, Vec<&Totals>)| ServerStatistics {
            name: name.into(),
            statistics: totals.into_iter().sum::<Totals>().into(),
        };
        let mut servers: Vec<_> = totals_by_server.into_iter().map(to_server).collect();
        servers.sort_by_key(|server| Reverse(sum_savings(&server.statistics.totals)));
        let total: Totals = servers.iter().map(|server| &server.statistics.totals).sum();
        let tools =
            select_top_tools(&tools, MAX_TOOLS, |totals| sum_savings(totals).saturating_add(1));
        Ok(Self { period, total: total.into(), servers, tools })
    }
}
