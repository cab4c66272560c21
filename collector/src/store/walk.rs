//! Reads the whole trail in order. Each manifest follows the batches that it covers.

use std::collections::VecDeque;

use super::{
    Transaction,
    batches::{self, StoredBatch},
    trail,
};
use crate::{Result, proof::Manifest};

const RECORDS_PER_PAGE: u64 = 4096;
/// The smallest signed key, so that a tampered row with a negative key is also read.
pub(crate) const MIN_KEY: u64 = i64::MIN as u64;

pub enum TrailItem {
    Batch(StoredBatch),
    Manifest { number: u64, text: String },
}

/// Reads a table a page at a time, in the order of its key.
pub(crate) struct PagedReader<T> {
    read: fn(&mut Transaction, u64) -> Result<Vec<T>>,
    key: fn(&T) -> u64,
    last_key: u64,
    is_at_end: bool,
    page: VecDeque<T>,
}

impl<T> PagedReader<T> {
    pub fn new(read: fn(&mut Transaction, u64) -> Result<Vec<T>>, key: fn(&T) -> u64) -> Self {
        Self { read, key, last_key: MIN_KEY, is_at_end: false, page: VecDeque::new() }
    }

    /// Skips the rows whose key is at most `key`, and discards those that were read ahead.
    pub fn seek_after(&mut self, key: u64) {
        (self.last_key, self.is_at_end) = (key, false);
        self.page.clear();
    }

    pub fn peek(&mut self, transaction: &mut Transaction) -> Result<Option<&T>> {
        if self.page.is_empty() && !self.is_at_end {
            self.page = (self.read)(transaction, self.last_key)?.into();
            self.is_at_end = self.page.is_empty();
            self.last_key = self.page.back().map_or(self.last_key, self.key);
        }
        Ok(self.page.front())
    }

    pub fn next_if(
        &mut self,
        transaction: &mut Transaction,
        predicate: impl FnOnce(&T) -> bool,
    ) -> Result<Option<T>> {
        Ok(if self.peek(transaction)?.is_some_and(predicate) {
            self.page.pop_front()
        } else {
            None
        })
    }
}

pub struct TrailReader {
    batches: PagedReader<StoredBatch>,
    /// Each item is a manifest's number, its text, and the last position that it covers.
    manifests: PagedReader<(u64, String, u64)>,
}

impl Default for TrailReader {
    fn default() -> Self {
        let batches = |transaction: &mut Transaction, after| {
            batches::list_batches_after(transaction, after, RECORDS_PER_PAGE)
        };
        let manifests = |transaction: &mut Transaction, after| {
            let with_end_position = |(number, text): (_, String)| {
                let records = Manifest::parse(&text).map_or(0, |manifest| manifest.records);
                (number, text, records)
            };
            Ok(trail::list_manifests_after(transaction, after)?
                .into_iter()
                .map(with_end_position)
                .collect())
        };
        Self {
            batches: PagedReader::new(batches, |stored| stored.entry.position),
            manifests: PagedReader::new(manifests, |(number, ..)| *number),
        }
    }
}

impl TrailReader {
    /// Continues after the batch at `position` and after manifest `manifest_number`.
    pub(crate) fn seek_after(&mut self, position: u64, manifest_number: u64) {
        self.batches.seek_after(position);
        self.manifests.seek_after(manifest_number);
    }

    /// Must be called when the reader continues in a newer snapshot, which may have more rows.
    pub(crate) fn clear_end_of_input(&mut self) {
        (self.batches.is_at_end, self.manifests.is_at_end) = (false, false);
    }

    pub fn next(&mut self, transaction: &mut Transaction) -> Result<Option<TrailItem>> {
        let covered =
            self.manifests.peek(transaction)?.map_or(i64::MAX, |(.., records)| *records as i64);
        if let Some(stored) =
            self.batches.next_if(transaction, |stored| stored.entry.position as i64 <= covered)?
        {
            return Ok(Some(TrailItem::Batch(stored)));
        }
        let manifest = self.manifests.next_if(transaction, |_| true)?;
        Ok(manifest.map(|(number, text, _)| TrailItem::Manifest { number, text }))
    }
}
