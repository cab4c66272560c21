//! Finds the calls that match a filter, in the order of their positions.
//!
//! A search visits windows of positions. For each window it first asks the indexes for candidates,
//! and then evaluates the whole filter on those. A window with few candidates makes the next one
//! larger, so a rare value costs a few statements. A window with too many is made smaller, down to
//! one segment, which is scanned. The work is therefore bounded without planner statistics.

mod lookup;
mod predicate;

use std::ops::Range;

pub use lookup::list_recorded_names;
use lookup::{IndexLookup, SEGMENT_SIZE};
use predicate::SqlText;
use weir_audit::proto::CallId;

use super::{Transaction, call_columns, sql::Dialect};
use crate::{
    Result,
    model::{call_row::CallRow, filter::Filter},
};

const WINDOW_GROWTH_FACTOR: u64 = 4;
const MAX_WINDOW_SEGMENTS: u64 = 256;

/// The start and direction of a page. The position of a page's last call starts the next page.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Page {
    /// Oldest first. `After(0)` is the start of the trail.
    After(u64),
    /// Newest first. `Before(u64::MAX)` is the end of the trail.
    Before(u64),
}

impl Page {
    /// Returns the page that continues in the same direction from `position`.
    pub fn continue_from(self, position: u64) -> Self {
        match self {
            Self::After(_) => Self::After(position),
            Self::Before(_) => Self::Before(position),
        }
    }

    /// Removes the next `segment_count` segments from `remaining`, and returns both parts.
    fn split_window(self, remaining: &Range<u64>, segment_count: u64) -> (Range<u64>, Range<u64>) {
        let Range { start, end } = *remaining;
        if let Self::After(_) = self {
            let boundary = end.min((start / SEGMENT_SIZE + segment_count) * SEGMENT_SIZE);
            (start..boundary, boundary..end)
        } else {
            let segment = end.div_ceil(SEGMENT_SIZE).saturating_sub(segment_count);
            let boundary = start.max(segment * SEGMENT_SIZE);
            (boundary..end, start..boundary)
        }
    }
}

/// A filter translated to SQL. It is valid only within the transaction that prepared it.
pub struct Search {
    predicate: SqlText,
    lookups: Vec<IndexLookup>,
    /// The positions of all stored calls.
    positions: Range<u64>,
    /// False if the store has not been migrated. The search then ignores the conditions of
    /// `Filter::matches_details`, which the caller must evaluate.
    pub has_details: bool,
}

impl Search {
    pub fn prepare(transaction: &mut Transaction, filter: &Filter) -> Result<Self> {
        let dialect = transaction.0.get_dialect();
        if dialect == Dialect::Postgres {
            // Unlike an index scan, neither of these stops early at a `LIMIT` that few rows pass.
            transaction.execute("SET LOCAL enable_seqscan = off", &[])?;
            transaction.execute("SET LOCAL enable_bitmapscan = off", &[])?;
        }
        // `trail.records` bounds the number of windows even if a row has a corrupt position.
        let query = "SELECT coalesce((SELECT min(position) FROM calls WHERE position > 0), 1),
            records FROM trail";
        let read = |row: &mut super::Row<'_>| Ok(row.take()?..row.take::<u64>()?.saturating_add(1));
        let positions = transaction.query_optional(query, &[], read)?.unwrap_or_default();
        let has_details = call_columns::has_detail_columns(transaction)?;
        let lookups =
            if has_details { lookup::plan_lookups(transaction, filter)? } else { Vec::new() };
        let predicate = predicate::build_predicate(filter, dialect, has_details);
        Ok(Self { predicate, lookups, positions, has_details })
    }

    /// Returns the positions of the first `limit` matching calls of `page`.
    pub fn find_positions(
        &self,
        transaction: &mut Transaction,
        page: Page,
        limit: usize,
    ) -> Result<Vec<u64>> {
        let Range { start, end } = self.positions;
        let mut remaining = match page {
            Page::After(position) => start.max(position.saturating_add(1))..end,
            Page::Before(position) => start..end.min(position),
        };
        if self.lookups.is_empty() {
            return self.select_positions(
                transaction,
                &format_range("position", &remaining),
                page,
                limit,
            );
        }
        let (mut positions, mut segment_count) = (Vec::new(), 1);
        while positions.len() < limit && !remaining.is_empty() {
            let (window, rest) = page.split_window(&remaining, segment_count);
            let scope = match self.find_candidates(transaction, &window)? {
                Some(candidates) => {
                    segment_count = MAX_WINDOW_SEGMENTS.min(segment_count * WINDOW_GROWTH_FACTOR);
                    (!candidates.is_empty()).then(|| format_in_list("position", candidates))
                }
                None if segment_count > 1 => {
                    segment_count /= WINDOW_GROWTH_FACTOR;
                    continue;
                }
                None => Some(format_range("position", &window)),
            };
            if let Some(scope) = scope {
                positions.extend(self.select_positions(
                    transaction,
                    &scope,
                    page,
                    limit - positions.len(),
                )?);
            }
            remaining = rest;
        }
        Ok(positions)
    }

    /// Returns the positions of the matching calls that have one of `ids`, in ascending order.
    pub fn find_positions_by_ids(
        &self,
        transaction: &mut Transaction,
        ids: &[CallId],
    ) -> Result<Vec<u64>> {
        let query = "SELECT position FROM calls WHERE origin = ?1 AND serial = ?2";
        let keys: Vec<_> = ids.iter().map(|id| [id.origin.into(), id.serial.into()]).collect();
        let candidates: Vec<i64> = transaction.query_each(query, &keys, |row| row.take())?;
        let scope = format_in_list("position", &candidates);
        self.select_positions(transaction, &scope, Page::After(0), candidates.len())
    }

    /// Returns the candidates from the first lookup that has few enough in `window`.
    fn find_candidates(
        &self,
        transaction: &mut Transaction,
        window: &Range<u64>,
    ) -> Result<Option<Vec<u64>>> {
        let mut results =
            self.lookups.iter().map(|lookup| lookup.find_candidates(transaction, window));
        results.find_map(Result::transpose).transpose()
    }

    fn select_positions(
        &self,
        transaction: &mut Transaction,
        scope: &str,
        page: Page,
        limit: usize,
    ) -> Result<Vec<u64>> {
        let order = if let Page::After(_) = page { "ASC" } else { "DESC" };
        // `IS TRUE` hides the predicate from the planner, which must then use the primary key.
        let query = format!(
            "SELECT position FROM calls WHERE {scope} AND ({}) IS TRUE
             ORDER BY position {order} LIMIT {limit}",
            self.predicate.text
        );
        transaction.query_all(&query, &self.predicate.get_parameters(), |row| row.take())
    }
}

/// Returns the rows at `positions`, in the same order.
pub fn read_rows(transaction: &mut Transaction, positions: &[u64]) -> Result<Vec<CallRow>> {
    let keys: Vec<_> = positions.iter().map(|&position| [position.into()]).collect();
    let mut rows =
        transaction.query_each("SELECT * FROM calls WHERE position = ?1", &keys, CallRow::read)?;
    rows.sort_unstable_by_key(|row| row.position);
    if !positions.is_sorted() {
        rows.reverse();
    }
    Ok(rows)
}

fn format_range(expression: &str, range: &Range<u64>) -> String {
    format!("{expression} >= {} AND {expression} < {}", range.start, range.end)
}

/// Formats `expression IN (...)`. The items must be numbers, parameters or constants of the program.
fn format_in_list(expression: &str, items: impl IntoIterator<Item: ToString>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    if items.is_empty() { "FALSE".into() } else { format!("{expression} IN ({})", items.join(",")) }
}
