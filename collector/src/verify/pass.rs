//! One verification of the store that is spread over many short read transactions.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use super::{
    Report,
    columns::ColumnVerifier,
    signatures::{SignatureCheck, read_checked_page},
    sums::TotalsChecksum,
    verifier::Verifier,
};
use crate::{
    CollectorState, Error, Result,
    store::{
        Transaction, chains, scans,
        trail::{self, Trail},
        walk::{MIN_KEY, PagedReader, TrailItem, TrailReader},
    },
    trust::TrustedKeys,
};

/// The time after which a transaction reads no further page. A long snapshot would make SQLite's
/// write-ahead log grow and delay PostgreSQL's vacuum.
const STEP_DURATION: Duration = Duration::from_millis(100);
/// The totals can only be checked in one snapshot, so a larger store leaves them to `weir verify`.
const MAX_TOTALS_CHECK_RECORDS: u64 = 2_000_000;

/// Verifies the store from its oldest record up to a checkpoint, and stops at the first error.
///
/// The owner calls `run_step` until `is_finished`. A further call continues to a newer checkpoint.
/// Batches and manifests never change, so consecutive snapshots agree on all that was verified.
pub struct Pass {
    pub signature_check: SignatureCheck,
    verifier: Verifier,
    reader: TrailReader,
    columns: ColumnVerifier,
    /// The keys of the last batch and the last manifest that were verified.
    cursor: (u64, u64),
    prune_note: Option<String>,
}

impl Pass {
    pub fn new(keys: Arc<TrustedKeys>, signature_check: SignatureCheck) -> Self {
        let (reader, columns, prune_note) = Default::default();
        let (verifier, cursor) = (Verifier::new(keys), (MIN_KEY, MIN_KEY));
        Self { signature_check, verifier, reader, columns, cursor, prune_note }
    }

    pub fn build_report(&self) -> Report {
        self.verifier.build_report()
    }

    /// Returns true if the pass has reached its checkpoint or has found an error.
    pub fn is_finished(&self) -> bool {
        self.is_finished_for(self.verifier.get_checkpoint_size().max(1))
    }

    /// Returns true if the pass has verified `manifest_count` manifests or has found an error.
    pub fn is_finished_for(&self, manifest_count: u64) -> bool {
        !self.verifier.has_no_errors() || self.verifier.get_manifest_count() >= manifest_count
    }

    /// Runs one transaction, and returns the number of records in the store. `checkpoint` is the
    /// latest signed note, which becomes the goal unless an earlier one is still to be reached.
    pub fn run_step(&mut self, state: &CollectorState, checkpoint: &str) -> Result<u64> {
        let result = state.store.read(|transaction| {
            let trail = trail::get_trail(transaction)?;
            // The keys are loaded after the snapshot began, so they include the key of every batch.
            self.verifier.keys = state.keys.get_current();
            self.begin_step(transaction, &trail, checkpoint)?;
            self.verify_pages(transaction, &trail)?;
            Ok(trail.record_count)
        });
        match result {
            Err(Error::Corrupt(message)) => {
                // After another error, a mismatch in the derived tables is only its consequence.
                if self.verifier.has_no_errors() {
                    self.verifier.report.errors.add(message);
                }
                Ok(self.verifier.get_position())
            }
            Err(error) => {
                self.reader.seek_after(self.cursor.0, self.cursor.1);
                self.columns = ColumnVerifier::default();
                Err(error)
            }
            record_count => record_count,
        }
    }

    fn begin_step(
        &mut self,
        transaction: &mut Transaction,
        trail: &Trail,
        checkpoint: &str,
    ) -> Result<()> {
        let verifier = &mut self.verifier;
        let (pruned_manifests, pruned_position) =
            trail.parse_prune().map_or((0, 0), |prune| (prune.tree.get_size(), prune.records));
        let verified_manifests = verifier.get_manifest_count();
        if verified_manifests.max(pruned_manifests) >= verifier.get_checkpoint_size() {
            verifier.report.unchecked = None;
            verifier.set_checkpoint(Some(checkpoint))?;
            trail.checkpoint.iter().for_each(|note| verifier.check_origin(note));
        }
        if trail.prune != self.prune_note {
            verifier.resume_after_prune(trail.prune.as_deref().unwrap_or_default())?;
            self.prune_note.clone_from(&trail.prune);
        }
        // Rows that were read ahead may have been pruned since.
        if verified_manifests < pruned_manifests || (self.cursor.0 as i64) < pruned_position as i64
        {
            self.reader.seek_after(self.cursor.0, self.cursor.1);
        }
        self.reader.clear_end_of_input();
        self.columns.resume_after(transaction, self.cursor.0, pruned_position, trail.record_count)
    }

    fn verify_pages(&mut self, transaction: &mut Transaction, trail: &Trail) -> Result<()> {
        let (deadline, goal) =
            (Instant::now() + STEP_DURATION, self.verifier.get_checkpoint_size());
        let mut is_goal_read = self.is_finished_for(goal);
        while !self.is_finished_for(goal) {
            let read_item = || {
                let item = if is_goal_read { None } else { self.reader.next(transaction)? };
                is_goal_read |=
                    matches!(item, Some(TrailItem::Manifest { number, .. }) if number == goal);
                Ok(item)
            };
            let Some(page) =
                read_checked_page(&self.verifier.keys, self.signature_check, read_item)?
            else {
                self.verifier.check_store_end(trail);
                break;
            };
            for item in page {
                match &item.0 {
                    TrailItem::Batch(stored) => self.cursor.0 = stored.entry.get_last_position(),
                    TrailItem::Manifest { number, .. } => self.cursor.1 = *number,
                }
                let (start, records) = self.verifier.verify_item(item);
                for (position, record) in (start..).zip(&records) {
                    self.columns.verify_record(transaction, position, record)?;
                }
            }
            if Instant::now() >= deadline {
                break;
            }
        }
        if self.signature_check == SignatureCheck::All && self.is_finished() {
            let chains = chains::list_newest_chains(transaction, i64::MAX)?;
            self.verifier.compare_chains(&chains, trail.record_count)?;
            let pruned_position = trail.parse_prune().map_or(0, |prune| prune.records);
            if trail.record_count.saturating_sub(pruned_position) <= MAX_TOTALS_CHECK_RECORDS {
                check_totals(transaction)?;
            }
        }
        Ok(())
    }
}

/// Compares the totals with the rows of `calls`, which the pass has compared with the records.
fn check_totals(transaction: &mut Transaction) -> Result<()> {
    let mut checksum = TotalsChecksum::default();
    let mut rows = PagedReader::new(scans::list_calls_after, |stored| stored.row.position);
    while let Some(stored) = rows.next_if(transaction, |_| true)? {
        checksum.add_call(&stored.row);
    }
    checksum.compare_with_totals(transaction)
}
