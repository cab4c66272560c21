//! Finds candidate calls in the search indexes.
//!
//! An index of values with a high cardinality, such as digests, is ordered by segment first. Ingest
//! and retention then write only the few pages of one segment, and a search probes each segment.
//! An index of values with a low cardinality is ordered by value first. Its distinct values can be
//! listed, which turns a glob, or a member of a list, into exact keys.

use std::{collections::BTreeSet, ops::Range};

use weir_audit::proto::Decision;

use super::{
    format_in_list, format_range,
    predicate::{
        DIGEST_COLUMNS, SqlText, format_id_condition, format_name_key, format_time_condition,
    },
};
use crate::{
    Result,
    model::filter::{Filter, NameField, NameFilter},
    store::{Transaction, call_columns},
};

/// The number of positions in a segment. The index definitions contain the same number.
pub const SEGMENT_SIZE: u64 = 32_768;
/// The maximum number of candidates in one window.
const MAX_CANDIDATES: usize = 2000;
/// An index with more distinct keys than this is not used for globs and lists.
const MAX_DISTINCT_KEYS: usize = 10_000;
/// The number of characters of a list that its index stores, which PostgreSQL limits.
const LIST_KEY_LENGTH: usize = 600;

#[derive(Clone, Copy)]
enum IndexOrder {
    SegmentFirst,
    ValueFirst,
}

/// Index conditions whose union includes every call that passes one condition of a filter.
#[derive(Default)]
pub struct IndexLookup {
    branches: Vec<(IndexOrder, String)>,
    parameters: SqlText,
}

impl IndexLookup {
    fn from_branches(branches: impl IntoIterator<Item = (IndexOrder, String)>) -> Self {
        Self { branches: branches.into_iter().collect(), ..Self::default() }
    }

    /// Returns the candidates in `window`, or `None` if there are more than `MAX_CANDIDATES`.
    pub fn find_candidates(
        &self,
        transaction: &mut Transaction,
        window: &Range<u64>,
    ) -> Result<Option<Vec<u64>>> {
        let segments = window.start / SEGMENT_SIZE..window.end.div_ceil(SEGMENT_SIZE);
        let segment_scope = format_in_list(&format!("position / {SEGMENT_SIZE}"), segments);
        // The addition keeps the planner from choosing the primary key.
        let range_scope = format_range("position + 0", window);
        let format_branch = |(order, condition): &(IndexOrder, String)| {
            let scope = match order {
                IndexOrder::SegmentFirst => &segment_scope,
                IndexOrder::ValueFirst => &range_scope,
            };
            format!("SELECT position FROM calls WHERE {scope} AND {condition}")
        };
        let branches: Vec<_> = self.branches.iter().map(format_branch).collect();
        let query = format!("{} LIMIT {}", branches.join(" UNION ALL "), MAX_CANDIDATES + 1);
        let mut positions: Vec<u64> =
            transaction.query_all(&query, &self.parameters.get_parameters(), |row| row.take())?;
        let is_complete = positions.len() <= MAX_CANDIDATES;
        positions.retain(|position| window.contains(position));
        Ok(is_complete.then_some(positions))
    }
}

/// Returns a lookup for each condition of `filter` that has an index, most selective first.
pub fn plan_lookups(transaction: &mut Transaction, filter: &Filter) -> Result<Vec<IndexLookup>> {
    use IndexOrder::{SegmentFirst, ValueFirst};
    let from_condition = |order, condition| IndexLookup::from_branches([(order, condition)]);
    let mut lookups = Vec::new();
    lookups.extend(format_id_condition(filter).map(|id| from_condition(ValueFirst, id)));
    if let Some(digest) = filter.fingerprint {
        lookups.push(IndexLookup::from_branches(DIGEST_COLUMNS.map(|column| {
            let order = if column == "task" { ValueFirst } else { SegmentFirst };
            (order, format!("{column} = {digest}"))
        })));
    }
    lookups.extend(format_time_condition(filter).map(|time| from_condition(SegmentFirst, time)));
    for (&field, names) in &filter.names {
        lookups.extend(match field {
            NameField::Caller => plan_caller_lookup(transaction, names),
            NameField::Tool | NameField::Rule | NameField::Finding => {
                plan_key_lookup(transaction, field, names)?
            }
            _ => None,
        });
    }
    let excludes_allow =
        !filter.decisions.is_empty() && !filter.decisions.contains(&Decision::Allow);
    if excludes_allow || !filter.causes.is_empty() {
        lookups.push(from_condition(ValueFirst, "decision <> 'allow'".into()));
    }
    Ok(lookups)
}

/// Returns `None` if a pattern starts with a wildcard.
fn plan_caller_lookup(transaction: &Transaction, names: &NameFilter) -> Option<IndexLookup> {
    let key = format_name_key(NameField::Caller, transaction.0.get_dialect());
    let mut lookup = IndexLookup::default();
    for pattern in names.get_patterns() {
        let condition = match pattern.split_once('*') {
            None => format!("{key} = {}", lookup.parameters.bind(pattern)),
            Some(("", _)) => return None,
            Some((prefix, _)) => {
                let start = lookup.parameters.bind(prefix);
                let end = lookup.parameters.bind(format!("{prefix}{}", char::MAX));
                format!("{key} >= {start} AND {key} <= {end}")
            }
        };
        lookup.branches.push((IndexOrder::SegmentFirst, condition));
    }
    Some(lookup)
}

fn plan_key_lookup(
    transaction: &mut Transaction,
    field: NameField,
    names: &NameFilter,
) -> Result<Option<IndexLookup>> {
    let mut keys = names.get_patterns().to_vec();
    if field.is_list() || keys.iter().any(|pattern| pattern.contains('*')) {
        let Some(distinct_keys) = list_distinct_keys(transaction, field)? else { return Ok(None) };
        keys.retain(String::is_empty);
        keys.extend(distinct_keys.into_iter().filter(|key| {
            is_truncated(key)
                || names.matches(key)
                || key.split(',').any(|name| names.matches(name))
        }));
    }
    let (key, restriction) = format_index_key(transaction, field);
    let mut lookup = IndexLookup::default();
    let condition = format_in_list(&key, keys.iter().map(|key| lookup.parameters.bind(key)));
    lookup.branches.push((IndexOrder::ValueFirst, format!("{restriction} AND {condition}")));
    Ok(Some(lookup))
}

fn is_truncated(key: &str) -> bool {
    key.chars().count() >= LIST_KEY_LENGTH
}

/// Returns the key expression of the index of `field`, and the condition of a partial index.
fn format_index_key(transaction: &Transaction, field: NameField) -> (String, String) {
    let key = format_name_key(field, transaction.0.get_dialect());
    if field.is_list() {
        (format!("substr({key}, 1, {LIST_KEY_LENGTH})"), format!("{key} IS NOT NULL"))
    } else {
        (key, "TRUE".into())
    }
}

/// Lists the nonempty keys with one index probe each, or returns `None` if there are too many.
fn list_distinct_keys(
    transaction: &mut Transaction,
    field: NameField,
) -> Result<Option<Vec<String>>> {
    let (key, restriction) = format_index_key(transaction, field);
    let select_next = |previous| {
        format!(
            "(SELECT {key} FROM calls WHERE {restriction} AND {key} > {previous} ORDER BY 1 LIMIT 1)"
        )
    };
    let query = format!(
        "WITH RECURSIVE found (name) AS (
           SELECT {} UNION ALL SELECT {} FROM found WHERE name IS NOT NULL
         ) SELECT name FROM found WHERE name IS NOT NULL LIMIT {}",
        select_next("''"),
        select_next("found.name"),
        MAX_DISTINCT_KEYS + 1
    );
    let keys = transaction.query_all(&query, &[], |row| row.take())?;
    Ok((keys.len() <= MAX_DISTINCT_KEYS).then_some(keys))
}

/// Returns the lowercase names that stored calls have in the list `field`, or `None` if the index
/// cannot list them. A name that occurs only beyond `LIST_KEY_LENGTH` characters is omitted.
pub fn list_recorded_names(
    transaction: &mut Transaction,
    field: NameField,
) -> Result<Option<BTreeSet<String>>> {
    if !call_columns::has_detail_columns(transaction)? {
        return Ok(None);
    }
    Ok(list_distinct_keys(transaction, field)?.map(|keys| {
        // The text after the last comma is empty, or a truncated name.
        let names = keys.iter().flat_map(|key| key.rsplit(',').skip(1));
        names.filter(|name| !name.is_empty()).map(str::to_owned).collect()
    }))
}
