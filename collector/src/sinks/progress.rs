//! Each sink's cursor, and the lease that selects the replica that sends to it.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    CollectorState, Result,
    store::{
        Transaction,
        sinks::{self, Lease, SinkCursor, SinkRow},
        trail,
    },
};

/// A replica that has not renewed its lease for this long is considered terminated. A larger clock
/// skew causes duplicate events but no loss.
pub(super) const LEASE_DURATION: Duration = Duration::from_secs(8);
/// A lease that was written by a clock that is further ahead is taken over at once.
const MAX_CLOCK_SKEW: Duration = Duration::from_secs(30);
/// A sink that no collector has run for this long has no status.
const INACTIVE_SINK_TIMEOUT: Duration = Duration::from_secs(600);

/// The initial cursor of a sink that is not yet registered in the store.
#[derive(Clone, Copy, Default, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
pub(super) enum InitialCursor {
    #[default]
    Oldest,
    Now,
}

/// The state that a sender shares with the cursor-saving thread, so that senders never write to the
/// store.
pub(super) struct Progress {
    name: String,
    state: Mutex<State>,
}

#[derive(Clone, Default)]
pub(super) struct State {
    pub cursor: SinkCursor,
    /// The number of times that `cursor` was moved back. A page that was read before a rewind must
    /// not advance it.
    pub rewind_count: u64,
    /// The value of `cursor` that the store had after the last save.
    saved_cursor: SinkCursor,
    /// The number of events that the receiver rejected permanently since the last save.
    pub rejected: u64,
    pub error: Option<String>,
    lease_expiry: Option<Instant>,
}

struct SaveResult {
    cursor: SinkCursor,
    /// True if the database lost an earlier save, as after a restore or a failover. It then reuses
    /// positions that the sink has already passed.
    is_rolled_back: bool,
    holds_lease: bool,
}

impl Progress {
    pub fn new(name: &str) -> Self {
        Self { name: name.to_owned(), state: Mutex::default() }
    }

    pub fn lock_state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn holds_lease(&self) -> bool {
        self.lock_state().lease_expiry.is_some_and(|end| Instant::now() < end)
    }

    /// Saves `state`, and acquires or renews the lease.
    fn save(
        &self,
        transaction: &mut Transaction,
        state: &State,
        instance_id: &[u8],
        lease: Duration,
    ) -> Result<SaveResult> {
        let name = self.name.as_str();
        let mut cursor = sinks::get_cursor(transaction, name)?;
        let is_rolled_back = cursor.position < state.saved_cursor.position
            || cursor.manifest_number < state.saved_cursor.manifest_number;
        if !is_rolled_back {
            cursor.advance_to(state.cursor);
            sinks::advance_cursor(transaction, name, cursor)?;
        }
        sinks::add_rejected(transaction, name, state.rejected)?;
        let start = Timestamp::now();
        let (expiry, max_expiry) = (start + lease, start + MAX_CLOCK_SKEW + LEASE_DURATION);
        let lease = Lease { holder: instance_id, start, expiry, max_expiry };
        let holds_lease = sinks::acquire_lease(transaction, name, &lease, state.error.as_deref())?;
        Ok(SaveResult { cursor, is_rolled_back, holds_lease })
    }
}

/// Saves every sink's progress in one transaction, and acquires each free lease for `lease`.
pub(super) fn save(
    collector: &CollectorState,
    all_progress: &[Arc<Progress>],
    lease: Duration,
) -> Result<()> {
    let requested_at = Instant::now();
    let states: Vec<_> =
        all_progress.iter().map(|progress| progress.lock_state().clone()).collect();
    let results = collector.store.write(|transaction| {
        let each = all_progress.iter().zip(&states);
        each.map(|(progress, state)| {
            progress.save(transaction, state, &collector.instance_id, lease)
        })
        .collect::<Result<Vec<_>>>()
    })?;
    for ((progress, saved), result) in all_progress.iter().zip(states).zip(results) {
        let mut state = progress.lock_state();
        state.rejected -= saved.rejected;
        if result.is_rolled_back {
            log::warn!(
                "sink {}: the store was rolled back; resuming from its cursor",
                progress.name
            );
            (state.cursor, state.rewind_count) = (result.cursor, state.rewind_count + 1);
        }
        state.cursor.advance_to(result.cursor);
        state.saved_cursor = result.cursor;
        state.lease_expiry = result.holds_lease.then_some(requested_at + lease);
    }
    Ok(())
}

/// Adds the sink `name` to the store, and sets the parts of its cursor that have no value yet.
pub(super) fn register(
    transaction: &mut Transaction,
    name: &str,
    from: InitialCursor,
) -> Result<()> {
    let is_new = sinks::register_sink(transaction, name)?;
    if from == InitialCursor::Now && sinks::get_cursor(transaction, name)?.manifest_number == 0 {
        let trail = trail::get_trail(transaction)?;
        let position = if is_new { trail.record_count } else { 0 };
        let cursor = SinkCursor { position, manifest_number: trail.get_manifest_count() };
        sinks::advance_cursor(transaction, name, cursor)?;
    }
    Ok(())
}

/// A sink's stored status, written about once a second by the replica that holds its lease.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct SinkStatus {
    pub name: String,
    /// The position of the last record that was delivered or filtered out.
    pub position: u64,
    /// The number of records after `position`.
    pub behind: u64,
    /// The age of the oldest record after `position`.
    pub lag_seconds: u64,
    /// The number of events that the receiver rejected permanently.
    pub rejected: u64,
    /// The current delivery error. It contains no URL, secret or response body.
    pub trouble: Option<String>,
}

/// Returns the status of every active sink, ordered by name.
pub fn list_statuses(transaction: &mut Transaction) -> Result<Vec<SinkStatus>> {
    let newest = trail::get_trail(transaction)?.record_count;
    let now = Timestamp::now();
    let rows = sinks::list_sinks_leased_after(transaction, now - INACTIVE_SINK_TIMEOUT)?;
    let status = |SinkRow { name, rejected_count, error, .. }| {
        let position = sinks::get_cursor(transaction, &name)?.position;
        let behind = newest.saturating_sub(position);
        let received = sinks::find_receive_time(transaction, position + 1)?.filter(|_| behind > 0);
        let lag_seconds =
            received.map_or(0, |time| now.duration_since(time).as_secs().max(0) as u64);
        let (rejected, trouble) = (rejected_count, error);
        Ok(SinkStatus { name, position, behind, lag_seconds, rejected, trouble })
    };
    rows.into_iter().map(status).collect()
}
