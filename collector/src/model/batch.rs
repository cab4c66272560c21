//! A signed batch with its position in the trail.

use prost::Message;
use weir_audit::{
    chain::ChainId,
    proto::{Batch, Record},
};

use crate::{Error, Result, proof::Entry};

#[derive(Clone, Debug, PartialEq)]
pub struct StoredBatch {
    pub entry: Entry,
    pub batch: Batch,
}

impl StoredBatch {
    /// Returns the position and the encoded bytes of each record.
    pub fn records(&self) -> impl Iterator<Item = (u64, &[u8])> {
        let position = |index| self.entry.position.wrapping_add(index as u64);
        self.batch
            .records
            .iter()
            .enumerate()
            .map(move |(index, bytes)| (position(index), &bytes[..]))
    }
}

pub fn decode_record(position: u64, bytes: &[u8]) -> Result<Record> {
    Record::decode(bytes)
        .map_err(|_| Error::Corrupt(format!("the record at position {position} is unreadable")))
}

/// A record's position in the trail and its sequence number in its chain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RecordLocation {
    pub position: u64,
    pub chain: ChainId,
    pub number: u64,
}
