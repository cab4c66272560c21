//! The queries of the trail health report.

use prost::Message;
use weir_audit::proto::{Batch, Record};

use super::Transaction;
use crate::Result;

/// A chain's last `open` or `heartbeat` record. Times are from the collector's clock.
pub struct Heartbeat {
    pub position: u64,
    /// `None` if the stored bytes are corrupt.
    pub record: Option<Record>,
    pub received: i64,
    /// The time at which the chain's oldest stored batch was received.
    pub first_received: i64,
    /// The time at which the chain's newest batch was received.
    pub last_received: i64,
}

/// Returns the last heartbeats of up to `limit` chains, most recently written first.
pub fn list_heartbeats(transaction: &mut Transaction, limit: i64) -> Result<Vec<Heartbeat>> {
    let query = "SELECT status_at, beat.position, beat.records, beat.received,
          coalesce((SELECT received FROM batches WHERE chain = newest.chain ORDER BY last LIMIT 1), 0),
          latest.received
        FROM (SELECT chain, latest_at, status_at FROM chains ORDER BY latest_at DESC LIMIT ?1) AS newest
        JOIN batches AS latest ON latest.position = latest_at
        JOIN batches AS beat
          ON beat.position = (SELECT max(position) FROM batches WHERE position <= status_at)
        ORDER BY latest_at DESC";
    transaction.query_all(query, &[limit.into()], |row| {
        let (position, start): (u64, u64) = (row.take()?, row.take()?);
        let batch = row.take::<Vec<u8>>().ok().and_then(|list| Batch::decode(&list[..]).ok());
        let record = batch.and_then(|batch| {
            Record::decode(&batch.records.get(position.wrapping_sub(start) as usize)?[..]).ok()
        });
        let (received, first_received, last_received) = (row.take()?, row.take()?, row.take()?);
        Ok(Heartbeat { position, record, received, first_received, last_received })
    })
}

/// Returns the text of the manifest with `number`.
pub fn find_manifest(transaction: &mut Transaction, number: u64) -> Result<Option<String>> {
    let query = "SELECT body FROM manifests WHERE number = ?1";
    transaction.query_optional(query, &[number.into()], |row| row.take())
}

/// Returns the number of batches that follow a gap, and the number that fork their chain.
pub fn count_gaps_and_forks(transaction: &mut Transaction) -> Result<(u64, u64)> {
    let query = "SELECT count(nullif(missing, 0)), count(nullif(fork, 0)) FROM batches
        WHERE missing + fork > 0";
    Ok(transaction
        .query_optional(query, &[], |row| Ok((row.take()?, row.take()?)))?
        .unwrap_or_default())
}
