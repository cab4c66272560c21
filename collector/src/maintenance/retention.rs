//! Removes the oldest part of the trail.
//!
//! One transaction stores a signed prune statement, and later ones delete the records that it
//! covers, a few at a time. After a crash between them the trail verifies, and deletion resumes.

use std::{
    collections::HashMap,
    thread,
    time::{Duration, Instant},
};

use jiff::Timestamp;

use super::clock::ManifestClock;
use crate::{
    CollectorState, Error, Result,
    proof::{Checkpoint, Manifest, PruneStatement, Tree},
    store::{
        Transaction, approvals, pruning,
        sinks::{self, SinkCursor},
        trail::{self, Trail},
    },
    time,
};

/// A sink whose lease no collector has renewed for this long counts as removed.
const INACTIVE_SINK_TIMEOUT: Duration = Duration::from_mins(10);

/// The pruning state of one collector. The maintenance thread calls `prune_until` after each
/// successful checkpoint renewal, and `reset_sink_timers` after each failed one.
pub struct Retention {
    period: Duration,
    clock: ManifestClock,
    /// For each active sink, its lease expiry and the monotonic time at which that was first read.
    sink_leases: HashMap<String, (Timestamp, Instant)>,
}

impl Retention {
    pub fn new(period: Duration) -> Self {
        Self { period, clock: ManifestClock::default(), sink_leases: HashMap::new() }
    }

    /// Prevents a database outage from making every sink look removed.
    pub fn reset_sink_timers(&mut self) {
        self.sink_leases.clear();
    }

    /// Prunes until `deadline`, and returns true if more may be expired. `clock` has the jumps that
    /// are new since the previous call.
    pub fn prune_until(
        &mut self,
        state: &CollectorState,
        clock: ManifestClock,
        deadline: Instant,
    ) -> Result<bool> {
        self.clock.append(clock);
        let sink_cursors = self.list_sink_cursors(state)?;
        while Instant::now() < deadline {
            let start = Instant::now();
            if !self.prune_once(state, &sink_cursors)? {
                return Ok(false);
            }
            // Sleep for the elapsed time, so that the write lock is available to ingest at least
            // half of the time.
            thread::sleep(start.elapsed());
        }
        Ok(true)
    }

    /// Returns the cursors of the active sinks, and deactivates the removed ones.
    fn list_sink_cursors(&mut self, state: &CollectorState) -> Result<Vec<SinkCursor>> {
        let list_sinks = |transaction: &mut _| {
            sinks::list_sinks_leased_after(transaction, Timestamp::UNIX_EPOCH)
        };
        let mut cursors = Vec::new();
        for sink in state.store.read(list_sinks)? {
            let current = (sink.lease_expiry, Instant::now());
            let lease = self.sink_leases.entry(sink.name.clone()).or_insert(current);
            if lease.0 != sink.lease_expiry {
                *lease = current;
            }
            if lease.1.elapsed() < INACTIVE_SINK_TIMEOUT {
                cursors.push(
                    state.store.read(|transaction| sinks::get_cursor(transaction, &sink.name))?,
                );
            } else {
                state.store.write(|transaction| sinks::deactivate_sink(transaction, &sink.name))?;
            }
        }
        Ok(cursors)
    }

    /// Runs one write transaction. Returns false if there is nothing to prune.
    fn prune_once(&mut self, state: &CollectorState, sink_cursors: &[SinkCursor]) -> Result<bool> {
        if state.delete_pruned_records()? {
            return Ok(true);
        }
        let is_prunable = |number, manifest: &Manifest| {
            let is_sent = |cursor: &SinkCursor| {
                manifest.records <= cursor.position && number <= cursor.manifest_number
            };
            sink_cursors.iter().all(is_sent)
                && self.clock.is_expired(number, manifest.get_time(), self.period)
        };
        let Some(statement) = state.prune_manifests(is_prunable)? else { return Ok(false) };
        self.clock.discard_jumps_before(statement.tree.get_size() + 1);
        let cutoff =
            statement.stored_by.min(time::subtract_duration(Timestamp::now(), self.period));
        state
            .store
            .write(|transaction| approvals::delete_expired(transaction, cutoff.as_microsecond()))?;
        Ok(true)
    }
}

impl CollectorState {
    /// Signs and stores a statement that prunes the oldest manifests that satisfy `is_prunable`.
    /// The latest manifest always remains, so that the latest checkpoint can be verified.
    pub fn prune_manifests(
        &self,
        is_prunable: impl Fn(u64, &Manifest) -> bool,
    ) -> Result<Option<PruneStatement>> {
        let (previous_note, statement) = self.store.read(|transaction| {
            let trail = trail::get_trail(transaction)?;
            let statement = self.build_statement(transaction, &trail, is_prunable)?;
            Ok((trail.prune, statement))
        })?;
        let Some(statement) = statement else { return Ok(None) };
        let note = statement.sign(&self.signing_key);
        self.store.write(|transaction| {
            // Another replica may have pruned since the read.
            if trail::get_trail(transaction)?.prune != previous_note {
                return Ok(None);
            }
            pruning::save_statement(transaction, &statement, &note)?;
            Ok(Some(statement))
        })
    }

    /// Deletes some of the records that the stored prune statement covers. Returns false if there
    /// is none.
    pub fn delete_pruned_records(&self) -> Result<bool> {
        let range = self.store.read(|transaction| {
            let Some(note) = trail::get_trail(transaction)?.prune else { return Ok(None) };
            let end = self.open_note::<PruneStatement>("prune statement", &note)?.records;
            Ok(pruning::find_oldest_pruned_batch(transaction, end)?.map(|start| (start, end)))
        })?;
        let Some((start, end)) = range else { return Ok(false) };
        self.store.write(|transaction| pruning::delete_pruned_records(transaction, start, end))?;
        Ok(true)
    }

    fn build_statement(
        &self,
        transaction: &mut Transaction,
        trail: &Trail,
        is_prunable: impl Fn(u64, &Manifest) -> bool,
    ) -> Result<Option<PruneStatement>> {
        let Some(note) = &trail.checkpoint else { return Ok(None) };
        let Checkpoint { origin, tree: latest, .. } = self.open_note("checkpoint", note)?;
        let time = Timestamp::now();
        let mut statement = match &trail.prune {
            Some(note) => PruneStatement { time, ..self.open_note("prune statement", note)? },
            None => {
                let (stored_by, tree) = (Timestamp::MIN, Tree::default());
                PruneStatement { origin, time, stored_by, records: 0, tree }
            }
        };
        let previous_size = statement.tree.get_size();
        // Most calls prune no manifest or one, so the first page is small.
        'pages: for limit in [2, 1000] {
            for (number, text) in
                trail::list_manifests(transaction, statement.tree.get_size(), limit)?
            {
                let manifest = Manifest::parse(&text)
                    .ok_or_else(|| Error::Corrupt(format!("manifest {number} is unreadable")))?;
                if number >= latest.size || !is_prunable(number, &manifest) {
                    break 'pages;
                }
                statement.tree.push(text.as_bytes());
                statement.records = manifest.records;
                statement.stored_by = statement.stored_by.max(manifest.get_time()).min(time);
            }
        }
        Ok((statement.tree.get_size() > previous_size).then_some(statement))
    }
}
