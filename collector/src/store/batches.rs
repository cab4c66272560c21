//! The `batches` table: signed batches, keyed by the position of their first record.

use std::collections::BTreeMap;

use prost::Message;
use weir_audit::{
    chain::Head,
    keys::KeyId,
    proto::{Batch, Record},
};

use super::{Row, Transaction, Value};
pub use crate::model::batch::{RecordLocation, StoredBatch, decode_record};
use crate::{
    Error, Result,
    proof::{Entry, Placement},
};

const ENTRY_COLUMNS: &str = "position, received, chain, first, last, head, key_id, missing, fork";
const MAX_CACHED_BATCHES: usize = 128;

pub(crate) fn missing_record_error(position: u64) -> Error {
    Error::Corrupt(format!("the record at position {position} is missing"))
}

fn read_entry(row: &mut Row<'_>) -> Result<Entry> {
    let (position, received, chain, first) = (row.take()?, row.take()?, row.take()?, row.take()?);
    let head = Head { chain, number: row.take()?, hash: row.take()? };
    let key = KeyId(row.take()?);
    let placement = Placement { missing: row.take()?, fork: row.take()? };
    Ok(Entry { position, received, first, head, key, placement })
}

fn read_batch(row: &mut Row<'_>) -> Result<StoredBatch> {
    let entry = read_entry(row)?;
    let (previous, signature, list): (_, _, Vec<u8>) = (row.take()?, row.take()?, row.take()?);
    let list = Batch::decode(&list[..])
        .map_err(|_| Error::Corrupt(format!("the records of {entry} are unreadable")))?;
    let batch = Batch {
        chain_id: entry.head.chain.to_vec(),
        first: entry.first,
        previous,
        records: list.records,
        key_id: entry.key.0,
        signature,
    };
    Ok(StoredBatch { entry, batch })
}

pub(super) fn insert(transaction: &mut Transaction, batches: &[(Entry, &Batch)]) -> Result<()> {
    let lists: Vec<_> = batches.iter().map(|(_, batch)| encode_record_list(batch)).collect();
    let rows = batches.iter().zip(&lists).map(|((entry, batch), list)| {
        [
            entry.position.into(),
            entry.received.into(),
            Value::Bytes(&entry.head.chain),
            entry.first.into(),
            entry.head.number.into(),
            Value::Bytes(&entry.head.hash),
            entry.key.0.into(),
            entry.placement.missing.into(),
            entry.placement.fork.into(),
            Value::Bytes(&batch.previous),
            Value::Bytes(&batch.signature),
            Value::Bytes(list),
        ]
    });
    transaction.insert("batches", &rows.collect::<Vec<_>>(), "")
}

/// Encodes a `Batch` message in which only the `records` field is set.
fn encode_record_list(batch: &Batch) -> Vec<u8> {
    const RECORDS_FIELD: u32 = 4;
    let mut list = Vec::with_capacity(batch.encoded_len());
    prost::encoding::bytes::encode_repeated(RECORDS_FIELD, &batch.records, &mut list);
    list
}

/// Returns the hashes of those `heads` at which a stored batch ends.
pub(super) fn list_stored_heads<'a>(
    transaction: &mut Transaction,
    heads: impl Iterator<Item = &'a Head>,
) -> Result<Vec<[u8; 32]>> {
    let query = "SELECT head FROM batches WHERE chain = ?1 AND last = ?2 AND head = ?3 LIMIT 1";
    let keys =
        heads.map(|head| [Value::Bytes(&head.chain), head.number.into(), Value::Bytes(&head.hash)]);
    transaction.query_each(query, &keys.collect::<Vec<_>>(), |row| row.take())
}

/// Returns the batches that start after `position`, in order, with about `record_limit` records.
pub fn list_batches_after(
    transaction: &mut Transaction,
    position: u64,
    record_limit: u64,
) -> Result<Vec<StoredBatch>> {
    let query = format!(
        "SELECT {ENTRY_COLUMNS}, previous, signature, records FROM batches WHERE position > ?1
         AND position < (SELECT min(position) FROM batches WHERE position > ?1) + ?2
         ORDER BY position"
    );
    transaction.query_all(&query, &[position.into(), record_limit.into()], read_batch)
}

/// Returns the last batch that starts at or before `position`.
pub fn find_batch_containing(
    transaction: &mut Transaction,
    position: u64,
) -> Result<Option<StoredBatch>> {
    let query = format!(
        "SELECT {ENTRY_COLUMNS}, previous, signature, records FROM batches WHERE position <= ?1
         ORDER BY position DESC LIMIT 1"
    );
    transaction.query_optional(&query, &[position.into()], read_batch)
}

pub(crate) fn for_each_entry_after(
    transaction: &mut Transaction,
    position: u64,
    mut visit: impl FnMut(Entry),
) -> Result<()> {
    let query =
        format!("SELECT {ENTRY_COLUMNS} FROM batches WHERE position > ?1 ORDER BY position");
    transaction.for_each(&query, &[position.into()], |row| read_entry(row).map(&mut visit))
}

/// Returns up to `limit` of the newest batches that forked their chain or follow a gap.
pub fn list_forks_and_gaps(transaction: &mut Transaction, limit: u64) -> Result<Vec<Entry>> {
    let query = format!(
        "SELECT {ENTRY_COLUMNS} FROM batches WHERE missing + fork > 0 ORDER BY position DESC LIMIT ?1"
    );
    transaction.query_all(&query, &[limit.into()], read_entry)
}

/// Reads records by position, and caches up to `MAX_CACHED_BATCHES` of their batches.
#[derive(Default)]
pub struct RecordFetcher(BTreeMap<u64, StoredBatch>);

impl RecordFetcher {
    pub fn fetch_record(
        &mut self,
        transaction: &mut Transaction,
        position: u64,
    ) -> Result<(RecordLocation, Record)> {
        if self.find_cached_record(position).is_none() {
            if self.0.len() == MAX_CACHED_BATCHES {
                self.0.clear();
            }
            self.0.extend(
                find_batch_containing(transaction, position)?
                    .map(|stored| (stored.entry.position, stored)),
            );
        }
        let (place, bytes) =
            self.find_cached_record(position).ok_or_else(|| missing_record_error(position))?;
        Ok((place, decode_record(position, bytes)?))
    }

    fn find_cached_record(&self, position: u64) -> Option<(RecordLocation, &[u8])> {
        let (start, StoredBatch { entry, batch }) = self.0.range(..=position).next_back()?;
        let offset = position - start;
        let location = RecordLocation {
            position,
            chain: entry.head.chain,
            number: entry.first.wrapping_add(offset),
        };
        Some((location, batch.records.get(offset as usize)?))
    }
}
