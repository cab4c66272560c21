//! A manifest summarizes the batches that were stored since the previous manifest.

use std::{collections::BTreeMap, fmt};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use weir_audit::chain::{ChainId, Head};

use super::Entry;
use crate::time;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Manifest {
    pub version: u32,
    pub time_micros: i64,
    /// The position of the last record that this manifest and its predecessors cover.
    pub records: u64,
    /// A hash of the new batches' entries, in commit order.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub entries: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub heads: Vec<Segment>,
}

/// A range of consecutive records of one chain. A gap or a fork starts a new segment.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Segment {
    pub chain: String,
    pub first: u64,
    pub last: u64,
    pub hash: String,
}

impl fmt::Display for Segment {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { first, last, chain, .. } = self;
        write!(formatter, "records {first} to {last} of chain {}", chain.escape_debug())
    }
}

impl Manifest {
    pub fn parse(text: &str) -> Option<Self> {
        serde_json::from_str(text).ok()
    }

    pub fn get_time(&self) -> Timestamp {
        time::from_micros(self.time_micros)
    }

    /// Returns the JSON text that is stored and hashed.
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("a manifest has only strings and numbers")
    }
}

/// Accumulates the entries of the next manifest. The checkpointer and the verifier both call
/// `add_entry` for each batch in position order, and then `into_manifest`.
#[derive(Default)]
pub struct ManifestBuilder {
    entries: Sha256,
    /// For each segment: its first sequence number, its head, and whether it is a fork.
    segments: BTreeMap<ChainId, Vec<(u64, Head, bool)>>,
}

impl ManifestBuilder {
    pub fn add_entry(&mut self, entry: &Entry) {
        let Entry { position, received, first, head, key, placement } = *entry;
        self.entries.update(head.chain);
        self.entries.update(head.hash);
        let (missing, fork) = (placement.missing, placement.fork);
        for number in [position, received as u64, first, head.number, key.0, missing, fork.into()] {
            self.entries.update(number.to_be_bytes());
        }
        let segments = self.segments.entry(head.chain).or_default();
        match segments.last_mut() {
            Some((_, end, false)) if missing == 0 && !fork => *end = head,
            _ => segments.push((first, head, fork)),
        }
    }

    pub fn into_manifest(self, time_micros: i64, records: u64) -> Manifest {
        let to_segment = |(first, head, _): (u64, Head, bool)| Segment {
            chain: hex::encode(head.chain),
            first,
            last: head.number,
            hash: hex::encode(head.hash),
        };
        let heads: Vec<_> = self.segments.into_values().flatten().map(to_segment).collect();
        let entries = (!heads.is_empty()).then(|| hex::encode(self.entries.finalize()));
        Manifest { version: 1, time_micros, records, entries, heads }
    }
}
