//! The `inbox` table: batches that are acknowledged but have no position yet.
//!
//! It exists only on PostgreSQL. Replicas insert into it concurrently, without the trail lock, and
//! `sequence_page` then moves the batches to the trail under that lock. A gateway sends a batch
//! only after the previous one of its chain has been committed here, so the order of `id` is the
//! order of each chain.

use prost::Message;
use weir_audit::{
    chain::{Head, Span},
    proto::{Batch, Record},
};

use super::{
    Transaction, Value,
    ledger::{self, AdmittedBatch},
    sql::Dialect,
};
use crate::{Error, Result};

/// Bounds the memory and the duration of one call to `sequence_page`.
const MAX_PAGE_BYTES: u64 = 2 << 20;

/// The batches of one commit, which share a row.
#[derive(Message)]
struct Group {
    #[prost(message, repeated, tag = "1")]
    entries: Vec<GroupEntry>,
}

#[derive(Message)]
struct GroupEntry {
    #[prost(message, required, tag = "1")]
    batch: Batch,
    #[prost(bytes, tag = "2")]
    head_hash: Vec<u8>,
    #[prost(int64, tag = "3")]
    received: i64,
}

impl GroupEntry {
    fn from_admitted(admitted: &AdmittedBatch) -> Self {
        let AdmittedBatch { batch, span, received, .. } = admitted;
        Self { batch: batch.clone(), head_hash: span.head.hash.to_vec(), received: *received }
    }

    fn into_admitted(self) -> Option<AdmittedBatch> {
        let Self { batch, head_hash, received } = self;
        let base = batch.get_base_head().ok()?;
        let number = base.number + batch.records.len() as u64;
        let head = Head { number, hash: head_hash.try_into().ok()?, ..base };
        let records = batch.records.iter().map(|bytes| Record::decode(&bytes[..]).ok());
        let records = records.collect::<Option<_>>()?;
        Some(AdmittedBatch { batch, span: Span { base, head }, records, received })
    }
}

/// Stores `batches` durably in a transaction of `Store::ingest`, and returns the number of bytes
/// that this adds to the inbox. On SQLite, which has one writer, they go directly to the trail.
pub fn store_batches(transaction: &mut Transaction, batches: &[&AdmittedBatch]) -> Result<u64> {
    if transaction.0.get_dialect() == Dialect::Sqlite {
        ledger::append_batches(transaction, batches.iter().copied())?;
        return Ok(0);
    }
    let entries = batches.iter().copied().map(GroupEntry::from_admitted).collect();
    let group = Group { entries }.encode_to_vec();
    transaction.execute("INSERT INTO inbox (batches) VALUES (?1)", &[Value::Bytes(&group)])?;
    Ok(group.len() as u64)
}

/// Moves the oldest batches to the trail in a transaction of `Store::write`, and returns the number
/// of bytes that are left in the inbox.
pub fn sequence_page(transaction: &mut Transaction) -> Result<u64> {
    if transaction.0.get_dialect() == Dialect::Sqlite {
        return Ok(0);
    }
    // `ORDER BY` selects an index scan, which skips the empty pages that an earlier backlog left.
    let statement = "WITH sizes AS (SELECT id, length(batches) AS size FROM inbox ORDER BY id),
        page AS (DELETE FROM inbox WHERE id = ANY (ARRAY(
            SELECT id FROM (SELECT id, sum(size) OVER (ORDER BY id) - size AS start FROM sizes) AS offsets
            WHERE start < ?1)) RETURNING id, batches)
        SELECT id, batches, (SELECT sum(size) FROM sizes) FROM page ORDER BY id";
    let (mut batches, mut page_bytes, mut inbox_bytes) = (Vec::new(), 0, 0);
    transaction.for_each(statement, &[MAX_PAGE_BYTES.into()], |row| {
        let (id, bytes): (i64, Vec<u8>) = (row.take()?, row.take()?);
        let invalid = || Error::Corrupt(format!("row {id} of the table `inbox` cannot be decoded"));
        for entry in Group::decode(&bytes[..]).map_err(|_| invalid())?.entries {
            batches.push(entry.into_admitted().ok_or_else(invalid)?);
        }
        page_bytes += bytes.len() as u64;
        inbox_bytes = row.take()?;
        Ok(())
    })?;
    if !batches.is_empty() {
        ledger::append_batches(transaction, &batches)?;
    }
    Ok(inbox_bytes - page_bytes)
}

/// Returns the lowest and the highest `id`, unless the inbox is empty or the schema has none.
pub(super) fn get_id_range(transaction: &mut Transaction) -> Result<Option<(i64, i64)>> {
    if !transaction.has_table("inbox")? {
        return Ok(None);
    }
    let query = "SELECT min(id), max(id) FROM inbox HAVING min(id) IS NOT NULL";
    transaction.query_optional(query, &[], |row| Ok((row.take()?, row.take()?)))
}
