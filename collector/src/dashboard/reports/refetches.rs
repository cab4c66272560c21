//! Counts refetches: calls that were repeated to request a group that trimming had removed.

use std::{
    collections::{BTreeMap, HashMap},
    hash::{BuildHasher, RandomState},
};

use serde::Serialize;
use weir_audit::{
    Name,
    proto::{Trim, TrimStatus},
};

use crate::{
    dashboard::bounded_map::BoundedMap,
    model::call_row::CallRow,
    store::totals::floor_to_grain,
    time::{self, HOUR, MINUTE},
};

const REFETCH_WINDOW: i64 = 2 * MINUTE;
/// The size of each kind of bucket, and the number of buckets that are retained.
const GRAINS: [(i64, usize); 2] = [(HOUR, 91 * 24), (MINUTE, 64)];
/// Bounds the memory use, since a rule's pattern may match any number of tools.
const MAX_TOOLS: usize = 1000;

#[derive(Clone, Copy, Default, Serialize)]
pub struct Counts {
    pub trimmed: i64,
    #[serde(rename = "came_back")]
    pub refetched: i64,
}

const ONE_TRIMMED: Counts = Counts { trimmed: 1, refetched: 0 };
const ONE_REFETCHED: Counts = Counts { trimmed: 0, refetched: 1 };

impl Counts {
    fn add(self, other: Self) -> Self {
        Self { trimmed: self.trimmed + other.trimmed, refetched: self.refetched + other.refetched }
    }
}

/// Counts by the start of their bucket, for each of `GRAINS`.
#[derive(Default)]
struct TimeSeries([BTreeMap<i64, Counts>; GRAINS.len()]);

impl TimeSeries {
    fn add(&mut self, time: i64, counts: Counts) {
        for (buckets, (grain, capacity)) in self.0.iter_mut().zip(GRAINS) {
            let bucket = buckets.entry(floor_to_grain(time, grain)).or_default();
            *bucket = bucket.add(counts);
            if buckets.len() > capacity {
                buckets.pop_first();
            }
        }
    }

    /// `time` must be a full hour, or a full minute within the last hour.
    fn sum_since(&self, time: i64) -> Counts {
        let [hours, minutes] = &self.0;
        let buckets = if time % HOUR == 0 { hours } else { minutes };
        buckets.range(time..).map(|(_, counts)| *counts).fold(Counts::default(), Counts::add)
    }
}

#[derive(Default)]
struct ToolSeries {
    total: TimeSeries,
    groups: BTreeMap<Name, TimeSeries>,
}

/// The groups that one call requested, and those that were removed from its result.
struct TrimmedResult {
    time: i64,
    groups_cut: Vec<Name>,
    groups_requested: Vec<Name>,
    requested_all: bool,
}

#[derive(Serialize)]
pub struct ToolRefetches {
    pub server: String,
    pub tool: String,
    #[serde(flatten)]
    pub counts: Counts,
    /// A refetch with the intent `all` counts for the tool, and for no group.
    pub groups: BTreeMap<String, Counts>,
}

/// The refetch counts of the recent trail. The follower calls `add_call` for each finished call,
/// and the feedback report calls `list_since`. The counts are rebuilt after a restart.
#[derive(Default)]
pub struct RefetchTracker {
    /// False until the follower has reached the end of the trail.
    pub is_current: bool,
    /// The time of the first call that was added.
    pub oldest_time: Option<i64>,
    tools: HashMap<(String, String), ToolSeries>,
    /// The latest result for each hash of caller, tool and arguments.
    latest_results: BoundedMap<u64, TrimmedResult>,
    hasher: RandomState,
}

impl RefetchTracker {
    pub fn add_call(&mut self, call: &CallRow, trim: Option<Trim>) {
        self.oldest_time.get_or_insert(call.time.min(time::now()));
        let was_applied = call.has_tool_result() && !call.details.observed;
        let Some(trim) = trim.filter(|trim| was_applied && trim.status() != TrimStatus::NoRule)
        else {
            return;
        };
        let name = (call.server.clone().unwrap_or_default(), call.tool.clone().unwrap_or_default());
        if self.tools.len() == MAX_TOOLS && !self.tools.contains_key(&name) {
            return;
        }
        // Only the session distinguishes anonymous callers.
        let caller = call.caller.as_ref().ok_or(call.session);
        let key = self.hasher.hash_one((&name, &call.workspace, caller, call.fingerprint));
        let series = self.tools.entry(name).or_default();
        let mut result = TrimmedResult {
            time: call.time,
            requested_all: trim.status() == TrimStatus::AskedForAll,
            groups_cut: if trim.status() == TrimStatus::Trimmed {
                trim.groups_cut
            } else {
                Vec::new()
            },
            groups_requested: trim.groups_asked,
        };
        if !result.groups_cut.is_empty() {
            series.total.add(result.time, ONE_TRIMMED);
        }
        for group in &result.groups_cut {
            series.groups.entry(group.clone()).or_default().add(result.time, ONE_TRIMMED);
        }
        if let Some(mut earlier) = self.latest_results.remove(&key) {
            // The records of two workers may be stored in either order.
            if earlier.time > result.time {
                std::mem::swap(&mut earlier, &mut result);
            }
            series.count_refetch(&earlier, &result);
        }
        self.latest_results.insert(key, result);
    }

    /// Returns the tools that had a group removed since `time`, most refetches first.
    pub fn list_since(&self, time: i64) -> Vec<ToolRefetches> {
        let summarize = |((server, tool), series): (&(String, String), &ToolSeries)| {
            let groups = series
                .groups
                .iter()
                .map(|(name, series)| (name.to_string(), series.sum_since(time)));
            let groups = groups.filter(|(_, counts)| counts.trimmed > 0).collect();
            let counts = series.total.sum_since(time);
            ToolRefetches { server: server.clone(), tool: tool.clone(), counts, groups }
        };
        let mut tools: Vec<_> = self.tools.iter().map(summarize).collect();
        tools.retain(|tool| tool.counts.trimmed > 0);
        tools.sort_by_cached_key(|tool| {
            (-tool.counts.refetched, -tool.counts.trimmed, tool.tool.clone())
        });
        tools
    }
}

impl ToolSeries {
    fn count_refetch(&mut self, first: &TrimmedResult, second: &TrimmedResult) {
        if first.groups_cut.is_empty() || second.time - first.time > REFETCH_WINDOW {
            return;
        }
        let mut is_refetch = second.requested_all;
        for group in first.groups_cut.iter().filter(|group| second.groups_requested.contains(group))
        {
            self.groups.entry(group.clone()).or_default().add(first.time, ONE_REFETCHED);
            is_refetch = true;
        }
        if is_refetch {
            self.total.add(first.time, ONE_REFETCHED);
        }
    }
}
