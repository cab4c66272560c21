//! Lists calls. The query columns only locate a call; its view is built from the signed records.

mod loader;

use std::collections::BTreeSet;

use loader::CallLoader;
use weir_audit::proto::{CallId, Record, Shape};

pub use crate::store::search::{Page, list_recorded_names};
use crate::{
    Error, Result,
    model::{
        call_row::CallPart,
        filter::{Filter, NameField},
        view::CallView,
    },
    store::{
        Transaction, related,
        search::{self, Search},
    },
};

/// Counting stops after this many matches, so that its cost does not grow with the trail.
pub const MAX_MATCH_COUNT: usize = 1000;
/// The number of rows in each read of an unmigrated store, most of which may not match.
const UNMIGRATED_PAGE_SIZE: usize = 1000;

/// Returns the first `limit` matching calls of `page`. It fails if one has a corrupt record.
pub fn list_calls(
    transaction: &mut Transaction,
    filter: &Filter,
    mut page: Page,
    limit: u32,
) -> Result<Vec<CallView>> {
    let (search, limit) = (Search::prepare(transaction, filter)?, limit as usize);
    let page_size = if search.has_details { limit } else { limit.max(UNMIGRATED_PAGE_SIZE) };
    let mut calls = Vec::new();
    loop {
        let positions = search.find_positions(transaction, page, page_size)?;
        calls.extend(load_matching_calls(transaction, filter, &positions)?);
        match positions.last() {
            Some(&last) if calls.len() < limit && positions.len() == page_size => {
                page = page.continue_from(last);
            }
            _ => break,
        }
    }
    calls.truncate(limit);
    Ok(calls)
}

/// Returns the calls that have one of `ids` and match `filter`, oldest first.
pub fn find_calls_by_ids(
    transaction: &mut Transaction,
    filter: &Filter,
    ids: &[CallId],
) -> Result<Vec<CallView>> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    let positions =
        Search::prepare(transaction, filter)?.find_positions_by_ids(transaction, ids)?;
    load_matching_calls(transaction, filter, &positions)
}

fn load_matching_calls(
    transaction: &mut Transaction,
    filter: &Filter,
    positions: &[u64],
) -> Result<Vec<CallView>> {
    let (rows, mut loader) = (search::read_rows(transaction, positions)?, CallLoader::default());
    let mut calls =
        rows.iter().map(|row| loader.load_view(transaction, row)).collect::<Result<Vec<_>>>()?;
    calls.retain(|call| filter.matches_details(&call.row));
    Ok(calls)
}

/// Returns the position after which exactly `count` calls match, or 0 if fewer match in all.
pub fn find_position_before_newest(
    transaction: &mut Transaction,
    filter: &Filter,
    count: u32,
) -> Result<u64> {
    let (search, newest) = (Search::prepare(transaction, filter)?, Page::Before(u64::MAX));
    let positions = if search.has_details {
        search.find_positions(transaction, newest, count as usize + 1)?
    } else {
        let calls = list_calls(transaction, filter, newest, count.saturating_add(1))?;
        calls.iter().map(CallView::get_position).collect()
    };
    Ok(positions.get(count as usize).copied().unwrap_or(0))
}

/// One page of search results, newest first.
#[derive(Default, serde::Serialize)]
pub struct SearchResults {
    pub calls: Vec<CallView>,
    /// The `before` cursor of the next page.
    pub next: Option<u64>,
    /// The number of matches on all pages, up to `MAX_MATCH_COUNT`.
    pub count: usize,
    /// False if more than `count` calls match.
    pub count_is_exact: bool,
    /// An error message for each call of this page whose records cannot be read.
    pub unreadable: Vec<String>,
}

/// Returns up to `limit` matching calls before position `before`, and counts all matches.
/// The store must have the current schema, and `limit` must not exceed `MAX_MATCH_COUNT`.
pub fn search_calls(
    transaction: &mut Transaction,
    filter: &Filter,
    before: u64,
    limit: usize,
) -> Result<SearchResults> {
    let search = Search::prepare(transaction, filter)?;
    let mut positions =
        search.find_positions(transaction, Page::Before(u64::MAX), MAX_MATCH_COUNT + 1)?;
    let mut results = SearchResults {
        count: positions.len().min(MAX_MATCH_COUNT),
        count_is_exact: positions.len() <= MAX_MATCH_COUNT,
        ..SearchResults::default()
    };
    positions.retain(|&position| position < before);
    if positions.len() <= limit && !results.count_is_exact {
        positions = search.find_positions(transaction, Page::Before(before), limit + 1)?;
    }
    if positions.len() > limit {
        positions.truncate(limit);
        results.next = positions.last().copied();
    }
    let mut loader = CallLoader::default();
    for row in search::read_rows(transaction, &positions)? {
        match loader.load_view(transaction, &row) {
            Err(Error::Corrupt(cause)) => {
                results.unreadable.push(format!("call {}: {cause}", row.id))
            }
            view => results.calls.push(view?),
        }
    }
    Ok(results)
}

/// Returns `built_in_names` and the recorded finding kinds and detector ids, for
/// `Filter::check_findings`, or `None` if the store cannot list the recorded ones.
pub fn list_known_findings(
    transaction: &mut Transaction,
    built_in_names: &[String],
) -> Result<Option<BTreeSet<String>>> {
    let recorded_names = list_recorded_names(transaction, NameField::Finding)?;
    Ok(recorded_names.map(|names| names.into_iter().chain(built_in_names.to_vec()).collect()))
}

/// Returns the id of the call that `record` belongs to. A response on another stream has an id of
/// its own, but belongs to the request that it was joined with.
pub fn resolve_call_id(
    transaction: &mut Transaction,
    position: u64,
    record: &Record,
) -> Result<Option<CallId>> {
    let Some(part) = CallPart::from_record(position, record) else { return Ok(None) };
    if part.request.is_none_or(|request| request.shape() != Shape::Answer) {
        return Ok(Some(part.id));
    }
    Ok(related::find_call_of_response(transaction, position)?.or(Some(part.id)))
}
