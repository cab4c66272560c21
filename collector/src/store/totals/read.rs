//! Reads the totals over a range of time.

use std::{collections::HashMap, ops::Range};

use super::{
    Amounts, Dimension, MEASURES, MINUTE, Totals, add_amounts, compute_amounts, floor_to_grain,
    for_each_name, get_grains, read_amounts,
};
use crate::{
    Result,
    model::filter::Filter,
    store::{
        Transaction, Value,
        search::{self, Page, Search},
    },
};

pub fn has_calls_before(transaction: &mut Transaction, time: i64) -> Result<bool> {
    let query =
        "SELECT bucket FROM totals WHERE dimension = 0 AND grain = ?1 AND bucket < ?2 LIMIT 1";
    let parameters = [MINUTE.into(), floor_to_grain(time, MINUTE).into()];
    Ok(transaction.query_optional(query, &parameters, |_| Ok(()))?.is_some())
}

fn ceil_to_grain(time: i64, grain: i64) -> i64 {
    floor_to_grain(time.saturating_add(grain - 1), grain)
}

/// Returns the leading part of `times` that is shorter than the smallest bucket of `dimension`.
fn get_partial_bucket(dimension: Dimension, times: &Range<i64>) -> Range<i64> {
    times.start..ceil_to_grain(times.start, get_grains(dimension as i64)[0]).min(times.end)
}

/// Returns the totals of all calls in each nonempty bucket that overlaps `times`, oldest first.
/// `grain` is `MINUTE`, `HOUR` or `DAY`.
pub fn list_time_series(
    transaction: &mut Transaction,
    grain: i64,
    times: Range<i64>,
) -> Result<Vec<(i64, Totals)>> {
    let query = format!(
        "SELECT bucket, {} FROM totals
         WHERE dimension = 0 AND grain = ?1 AND bucket >= ?2 AND bucket < ?3 ORDER BY bucket",
        MEASURES.join(", ")
    );
    let parameters = [grain.into(), floor_to_grain(times.start, grain).into(), times.end.into()];
    transaction.query_all(&query, &parameters, |row| Ok((row.take()?, read_amounts(row)?.into())))
}

/// Builds a query for the fewest rows that cover the buckets which start within `times`.
fn build_covering_query(
    columns: &str,
    dimension: Dimension,
    times: Range<i64>,
) -> (String, Vec<Value<'static>>) {
    let grains = get_grains(dimension as i64);
    let mut rest =
        ceil_to_grain(times.start.max(0), grains[0])..ceil_to_grain(times.end, grains[0]);
    let (mut parts, mut parameters) = (Vec::new(), vec![Value::Int(dimension as i64)]);
    for (index, &grain) in grains.iter().enumerate() {
        // Each grain is read only for the two edge ranges that the next larger grain does not
        // cover.
        let inner = grains
            .get(index + 1)
            .map(|&next| ceil_to_grain(rest.start, next)..floor_to_grain(rest.end, next));
        let inner = inner.filter(|inner| !inner.is_empty()).unwrap_or(rest.end..rest.end);
        for edge in [rest.start..inner.start, inner.end..rest.end] {
            let [size, from, to] = [1, 2, 3].map(|offset| parameters.len() + offset);
            parameters.extend([grain, edge.start, edge.end].map(Value::Int));
            parts.push(format!(
                "SELECT {columns} FROM totals
                 WHERE dimension = ?1 AND grain = ?{size} AND bucket >= ?{from} AND bucket < ?{to}"
            ));
        }
        rest = inner;
    }
    (parts.join(" UNION ALL "), parameters)
}

/// Returns the totals of each name, most calls first. If `times` starts inside a bucket, the calls
/// of that partial bucket are read one by one, so the caller must bound their number.
pub fn list_totals_by_name(
    transaction: &mut Transaction,
    dimension: Dimension,
    times: Range<i64>,
) -> Result<Vec<(String, Totals)>> {
    let mut sums: HashMap<String, Amounts> = HashMap::new();
    let partial_bucket = get_partial_bucket(dimension, &times);
    if !partial_bucket.is_empty() {
        let (since, until) = (Some(partial_bucket.start), Some(partial_bucket.end));
        let search = Search::prepare(transaction, &Filter { since, until, ..Filter::default() })?;
        let positions = search.find_positions(transaction, Page::After(0), i32::MAX as usize)?;
        for row in search::read_rows(transaction, &positions)? {
            for_each_name(&row, |row_dimension, name| {
                if row_dimension == dimension {
                    add_amounts(sums.entry(name.into()).or_default(), &compute_amounts(&row), 1);
                }
            });
        }
    }
    let (query, parameters) =
        build_covering_query(&format!("name, {}", MEASURES.join(", ")), dimension, times);
    transaction.for_each(&query, &parameters, |row| {
        add_amounts(sums.entry(row.take()?).or_default(), &read_amounts(row)?, 1);
        Ok(())
    })?;
    let mut named: Vec<(_, Totals)> =
        sums.into_iter().map(|(name, sums)| (name, sums.into())).collect();
    named.sort_by(|left, right| (right.1.calls, &left.0).cmp(&(left.1.calls, &right.0)));
    Ok(named)
}

#[derive(serde::Serialize)]
pub struct Traffic {
    pub name: String,
    pub calls: i64,
    pub refusals: i64,
    pub errors: i64,
}

/// Returns the first `limit` names of `list_totals_by_name`. Where it can, it aggregates only three
/// measures in the database, which is much faster with many thousands of names.
pub fn list_top_by_calls(
    transaction: &mut Transaction,
    dimension: Dimension,
    times: Range<i64>,
    limit: usize,
) -> Result<Vec<Traffic>> {
    if !get_partial_bucket(dimension, &times).is_empty() {
        let named = list_totals_by_name(transaction, dimension, times)?.into_iter().take(limit);
        let to_traffic = |(name, Totals { calls, refusals, errors, .. })| Traffic {
            name,
            calls,
            refusals,
            errors,
        };
        return Ok(named.map(to_traffic).collect());
    }
    let (rows, parameters) =
        build_covering_query("name, calls, refusals, errors", dimension, times);
    let query = format!(
        "SELECT name, CAST(sum(calls) AS BIGINT), CAST(sum(refusals) AS BIGINT),
           CAST(sum(errors) AS BIGINT)
         FROM ({rows}) AS covering GROUP BY name ORDER BY 2 DESC, name LIMIT {limit}"
    );
    transaction.query_all(&query, &parameters, |row| {
        let name = row.take()?;
        Ok(Traffic { name, calls: row.take()?, refusals: row.take()?, errors: row.take()? })
    })
}
