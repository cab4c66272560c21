//! Deltas to the totals. A transaction appends its deltas to `pending_totals`, and
//! `apply_pending_changes` adds them to `totals` later.

use std::collections::HashMap;

use prost::Message;

use super::{
    Amounts, Dimension, MEASURES, MINUTE, add_amounts, compute_amounts, floor_to_grain,
    for_each_name, get_grains,
};
use crate::{
    Error, Result,
    model::call_row::CallRow,
    store::{Row, Transaction, Value},
};

/// A row of `totals`, or a change to one.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Change {
    #[prost(int64, tag = "1")]
    pub dimension: i64,
    #[prost(int64, tag = "2")]
    pub bucket: i64,
    #[prost(string, tag = "3")]
    pub name: String,
    #[prost(sint64, repeated, tag = "4")]
    pub amounts: Vec<i64>,
}

#[derive(Clone, PartialEq, Message)]
struct ChangeList {
    #[prost(message, repeated, tag = "1")]
    changes: Vec<Change>,
}

pub(crate) fn read_pending_changes(row: &mut Row<'_>) -> Result<Vec<Change>> {
    let list = ChangeList::decode(&row.take::<Vec<u8>>()?[..]);
    Ok(list.map_err(|_| Error::Corrupt("a row of `pending_totals` is unreadable".into()))?.changes)
}

/// The deltas of one transaction, keyed by dimension and minute, and then by name.
#[derive(Default)]
pub(crate) struct Changes(HashMap<(Dimension, i64), HashMap<String, Amounts>>);

impl Changes {
    /// Adds `row` to the totals if `sign` is 1, and subtracts it if `sign` is -1.
    pub fn add_call(&mut self, row: &CallRow, sign: i64) {
        let amounts = compute_amounts(row);
        for_each_name(row, |dimension, name| {
            let names = self.0.entry((dimension, floor_to_grain(row.time, MINUTE))).or_default();
            match names.get_mut(name) {
                Some(sums) => add_amounts(sums, &amounts, sign),
                None => add_amounts(names.entry(name.to_owned()).or_default(), &amounts, sign),
            }
        });
    }

    pub fn save(self, transaction: &mut Transaction) -> Result<()> {
        let mut changes = Vec::new();
        for ((dimension, bucket), names) in self.0 {
            let dimension = dimension as i64;
            let change = |(name, sums): (_, Amounts)| Change {
                dimension,
                bucket,
                name,
                amounts: sums.into(),
            };
            changes.extend(names.into_iter().map(change));
        }
        if changes.is_empty() {
            return Ok(());
        }
        transaction.insert(
            "pending_totals",
            &[[Value::Bytes(&ChangeList { changes }.encode_to_vec())]],
            "",
        )
    }
}

/// Adds the pending changes to `totals`.
pub fn apply_pending_changes(transaction: &mut Transaction) -> Result<()> {
    let mut sums: HashMap<_, Amounts> = HashMap::new();
    transaction.for_each("DELETE FROM pending_totals RETURNING changes", &[], |row| {
        for Change { dimension, bucket, name, amounts } in read_pending_changes(row)? {
            for &grain in get_grains(dimension) {
                let key = (dimension, grain, floor_to_grain(bucket, grain), name.clone());
                add_amounts(sums.entry(key).or_default(), &amounts, 1);
            }
        }
        Ok(())
    })?;
    let mut sums: Vec<_> = sums.iter().collect();
    sums.sort_unstable();
    let rows = sums.iter().map(|((dimension, grain, bucket, name), sums)| {
        let key = [(*dimension).into(), (*grain).into(), (*bucket).into(), name.as_str().into()];
        std::array::from_fn(|at| {
            key.get(at).copied().unwrap_or_else(|| sums[at - key.len()].into())
        })
    });
    let rows: Vec<[Value<'_>; 4 + MEASURES.len()]> = rows.collect();
    let additions = MEASURES.map(|sum| format!("{sum} = totals.{sum} + excluded.{sum}")).join(", ");
    let add = format!("ON CONFLICT (dimension, grain, bucket, name) DO UPDATE SET {additions}");
    transaction.insert("totals", &rows, &add)?;
    let delete_empty = "DELETE FROM totals
        WHERE dimension = ?1 AND grain = ?2 AND bucket = ?3 AND name = ?4 AND calls = 0";
    let mut decremented = rows.iter().filter(|row| matches!(row[4], Value::Int(..=0)));
    decremented.try_for_each(|row| transaction.execute(delete_empty, &row[..4]))
}
