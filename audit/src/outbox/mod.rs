//! Buffers a gateway's records until the collector has acknowledged them.
//!
//! Input goes to `append` and `handle_*`, output comes from `poll_send`, and the current time is an
//! argument. At most one batch is in flight, and a retry resends the same bytes.

mod spool;

use std::{collections::VecDeque, time::Duration};

use prost::Message;

pub use spool::{LEASE_DURATION, SharedMemory};

use crate::chain::{ChainId, Head};
use crate::keys::SigningKey;
use crate::proto::{Ack, Batch, Call, CallId, Permit, Receipt, Record, Status, record::Event};
use crate::{Digest, MAX_BATCH_BYTES, Name, Timestamp};
use spool::Spool;

/// Above this backlog size, records are dropped and counted in `Counts::gap`.
pub const MAX_BACKLOG_BYTES: usize = 16 << 20;
/// Above this backlog size, new calls are refused. The remainder is reserved for admitted calls.
pub const ADMISSION_LIMIT_BYTES: usize = MAX_BACKLOG_BYTES - (1 << 20);
/// The size at which a batch is closed. One more page cannot take it past `MAX_BATCH_BYTES`.
const TARGET_BATCH_BYTES: usize = MAX_BATCH_BYTES / 2;

const IDLE_HEARTBEAT_INTERVAL: Duration = Duration::from_secs(30);
const COUNTING_HEARTBEAT_INTERVAL: Duration = Duration::from_secs(2);
const INITIAL_RETRY_DELAY: Duration = Duration::from_millis(50);
/// The retry delay is capped low because paused calls may be waiting for a collector restart.
const MAX_RETRY_DELAY: Duration = Duration::from_millis(500);

/// The identity of the gateway that writes the records.
#[derive(Clone, PartialEq, Eq)]
pub struct RecordSource {
    pub workload: Name,
    pub node: Name,
    pub version: Name,
    pub rules_hash: Digest,
}

/// Counters that the next heartbeat reports for events without a record of their own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub pings: u64,
    pub malformed: u64,
    pub refused_unrecorded: u64,
    pub gap: u64,
}

impl std::ops::AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.pings += other.pings;
        self.malformed += other.malformed;
        self.refused_unrecorded += other.refused_unrecorded;
        self.gap += other.gap;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Priority {
    /// A paused call depends on this record, so it is sent immediately.
    Blocking,
    /// The record was admitted before the backlog was full, so it is never dropped.
    Required,
    BestEffort,
}

/// The result of submitting the in-flight batch.
#[derive(Debug, PartialEq, Eq)]
pub enum Delivery {
    Stored {
        blocked_calls: Vec<CallId>,
        permits: Vec<Permit>,
    },
    /// The request failed. The batch will be retried.
    Failed,
    /// The collector does not trust the current key. The batch will be retried.
    KeyRefused,
    /// The batch is dropped, so that it cannot block its chain.
    Rejected {
        blocked_calls: Vec<CallId>,
        records: usize,
    },
}

struct InFlightBatch {
    bytes: Vec<u8>,
    blocked_calls: Vec<CallId>,
    /// The time of the next attempt, or `None` while a response is outstanding.
    send_at: Option<Timestamp>,
    retry_delay: Duration,
}

/// The send queue of one VM. It owns the VM's chain, its signing key and its spool slot.
///
/// The owner calls `append` for each record and `handle_tick` periodically, then `poll_send`. Every
/// batch that `poll_send` returns needs one `handle_reply` call. `shut_down` is the last call.
pub struct Outbox<M> {
    spool: Spool<M>,
    key: SigningKey,
    source: RecordSource,
    head: Head,
    in_flight: Option<InFlightBatch>,
    /// Signed batches adopted from another VM. They are sent before any new batch.
    adopted: VecDeque<Vec<u8>>,
    /// True if spooled records must be sent as soon as no batch is in flight.
    needs_flush: bool,
    last_status_time: Timestamp,
    source_changed: bool,
    rejected_rules_hash: Option<Digest>,
    pub counts: Counts,
}

impl<M: SharedMemory> Outbox<M> {
    /// Creates an outbox without accessing `memory`. Outboxes with the same `namespace` deliver the
    /// records of a terminated one. `chain` must be random.
    pub fn new(
        memory: M,
        namespace: &str,
        chain: ChainId,
        key: SigningKey,
        source: RecordSource,
    ) -> Self {
        Self {
            spool: Spool::new(memory, namespace, chain),
            key,
            source,
            head: Head::before_first_record(chain),
            in_flight: None,
            adopted: VecDeque::new(),
            needs_flush: false,
            last_status_time: Timestamp::default(),
            source_changed: false,
            rejected_rules_hash: None,
            counts: Counts::default(),
        }
    }

    pub fn set_source(&mut self, source: RecordSource) {
        self.source_changed |= source != self.source;
        self.source = source;
    }

    /// Reports `hash` in every heartbeat from now on. A change causes a heartbeat.
    pub fn set_rejected_rules_hash(&mut self, hash: Option<Digest>) {
        self.source_changed |= hash != self.rejected_rules_hash;
        self.rejected_rules_hash = hash;
    }

    pub fn get_backlog_bytes(&self) -> usize {
        self.spool.get_byte_count() + self.in_flight.as_ref().map_or(0, |batch| batch.bytes.len())
    }

    pub fn append(&mut self, call: Call, priority: Priority, now: Timestamp) {
        let blocked_call = call.id.filter(|_| priority == Priority::Blocking);
        if priority == Priority::Required || self.get_backlog_bytes() < MAX_BACKLOG_BYTES {
            self.spool_record(self.encode_record(Event::Call(call), now), blocked_call, now);
        } else {
            self.counts.gap += 1;
        }
        if !self.needs_flush
            && (blocked_call.is_some() || self.spool.get_byte_count() >= TARGET_BATCH_BYTES)
        {
            self.needs_flush = true;
            // With a batch in flight, its response triggers the next batch instead.
            if self.in_flight.is_none() {
                self.spool.flush_page(now);
            }
        }
    }

    /// Returns the delta to apply to the namespace's backlog gauge.
    pub fn handle_tick(&mut self, now: Timestamp) -> i64 {
        self.spool.flush_page(now);
        let elapsed_since_status = now.duration_since(self.last_status_time);
        let has_counts = self.counts != Counts::default();
        // While the collector is unavailable, counters accumulate here and use no backlog capacity.
        if self.get_backlog_bytes() < TARGET_BATCH_BYTES
            && ((has_counts && elapsed_since_status >= COUNTING_HEARTBEAT_INTERVAL)
                || (self.head.number > 0
                    && (self.source_changed || elapsed_since_status >= IDLE_HEARTBEAT_INTERVAL)))
        {
            self.append_heartbeat(now);
        }
        let gauge_change = self.spool.maintain_leases(self.get_backlog_bytes(), now);
        self.needs_flush |= self.spool.get_byte_count() > 0;
        gauge_change
    }

    /// Returns the batch to send now, if any. Each batch requires one `handle_reply` call.
    pub fn poll_send(&mut self, now: Timestamp) -> Option<&[u8]> {
        if self.in_flight.is_none() && (self.needs_flush || !self.adopted.is_empty()) {
            self.in_flight =
                self.build_next_batch(now).map(|(bytes, blocked_calls)| InFlightBatch {
                    bytes,
                    blocked_calls,
                    send_at: Some(now),
                    retry_delay: INITIAL_RETRY_DELAY,
                });
            self.save_unacknowledged(now);
        }
        let batch = self.in_flight.as_mut()?;
        // The second condition prevents a backward clock step from stalling the chain.
        batch.send_at.take_if(|&mut at| at <= now || at > now + MAX_RETRY_DELAY)?;
        Some(&batch.bytes)
    }

    /// Returns true if `poll_send` may return a batch. It does not need the current time.
    pub fn is_ready(&self) -> bool {
        self.needs_flush && self.in_flight.is_none()
    }

    /// `reply` is the collector's encoded `Ack`, or `None` if the call failed.
    pub fn handle_reply(&mut self, reply: Option<&[u8]>, now: Timestamp) -> Delivery {
        let Some(mut batch) = self.in_flight.take() else { return Delivery::Failed };
        let ack = reply.and_then(|reply| Ack::decode(reply).ok()).unwrap_or_default();
        let delivery = match ack.receipt() {
            Receipt::Stored => {
                Delivery::Stored { blocked_calls: batch.blocked_calls, permits: ack.permits }
            }
            Receipt::Rejected => {
                let records = Batch::decode(&*batch.bytes).map_or(0, |batch| batch.records.len());
                self.counts.gap += records as u64;
                Delivery::Rejected { blocked_calls: batch.blocked_calls, records }
            }
            Receipt::KeyRefused if self.requeue_with_current_workload(&batch, now) => {
                Delivery::Failed
            }
            receipt @ (Receipt::KeyRefused | Receipt::Unspecified) => {
                let key_refused =
                    receipt == Receipt::KeyRefused && !self.sign_with_current_key(&mut batch);
                batch.send_at = Some(now + batch.retry_delay);
                batch.retry_delay = (batch.retry_delay * 2).min(MAX_RETRY_DELAY);
                self.in_flight = Some(batch);
                return if key_refused { Delivery::KeyRefused } else { Delivery::Failed };
            }
        };
        self.save_unacknowledged(now);
        delivery
    }

    /// Releases the lease before the VM terminates, so that another VM adopts the unsent records.
    pub fn shut_down(&mut self, now: Timestamp) {
        self.spool.flush_page(now);
        if self.counts != Counts::default() {
            self.append_heartbeat(now);
        }
        self.spool.release_lease();
    }

    /// Registers the shared queue for the VM's new root context.
    pub fn register_queue(&mut self) {
        self.spool.register_queue();
    }

    fn append_heartbeat(&mut self, now: Timestamp) {
        let counts = std::mem::take(&mut self.counts);
        let heartbeat = Event::Heartbeat(self.build_status(counts, now));
        self.spool_record(self.encode_record(heartbeat, now), None, now);
    }

    fn spool_record(&mut self, record: Vec<u8>, blocked_call: Option<CallId>, now: Timestamp) {
        self.counts.gap += u64::from(!self.spool.push_record(record, blocked_call, now));
    }

    fn build_next_batch(&mut self, now: Timestamp) -> Option<(Vec<u8>, Vec<CallId>)> {
        let (mut records, mut blocked_calls, mut size) = (Vec::new(), Vec::new(), 0);
        while size < TARGET_BATCH_BYTES && self.adopted.is_empty() {
            let Some(page) = self.spool.pop_page(now) else {
                self.needs_flush = false;
                break;
            };
            size += page.records.iter().map(Vec::len).sum::<usize>();
            records.extend(page.records);
            blocked_calls.extend(page.blocked_calls);
            self.adopted.extend(page.signed_batches);
        }
        if records.is_empty() {
            return self.adopted.pop_front().map(|batch| (batch, blocked_calls));
        }
        if self.head.number == 0 {
            let open = Event::Open(self.build_status(Counts::default(), now));
            records.insert(0, self.encode_record(open, now));
        }
        Some((self.head.sign_batch(records, &self.key).encode_to_vec(), blocked_calls))
    }

    /// Copies unacknowledged batches to shared memory. After a trap, another VM resends the same
    /// bytes and the collector ignores duplicates.
    fn save_unacknowledged(&mut self, now: Timestamp) {
        let in_flight = self.in_flight.iter().map(|batch| &batch.bytes);
        self.spool.save_signed_batches(in_flight.chain(&self.adopted), now);
    }

    /// Spools the records of a refused batch again, under the current workload. Otherwise a workload
    /// that the key may not sign for would block the outbox even after its rollback. Returns false
    /// if every record has the current workload already.
    fn requeue_with_current_workload(&mut self, in_flight: &InFlightBatch, now: Timestamp) -> bool {
        let batch = Batch::decode(&*in_flight.bytes).unwrap_or_default();
        let records: Vec<_> =
            batch.records.iter().flat_map(|bytes| Record::decode(&**bytes)).collect();
        let workload = Some(self.source.workload.clone());
        if records.iter().all(|record| record.workload == workload) {
            return false;
        }
        // An earlier attempt may have been stored, so reusing its sequence numbers could fork the chain.
        if batch.chain_id == self.head.chain {
            self.head = Head::before_first_record(
                self.head.hash.first_chunk().copied().unwrap_or_default(),
            );
        }
        for record in records {
            let blocked_call = match &record.event {
                Some(Event::Open(_)) => continue,
                Some(Event::Call(call)) => {
                    call.id.filter(|id| in_flight.blocked_calls.contains(id))
                }
                _ => None,
            };
            let record = Record { workload: workload.clone(), ..record };
            self.spool_record(record.encode_to_vec(), blocked_call, now);
        }
        self.spool.flush_page(now);
        self.needs_flush = true;
        true
    }

    /// Signs an adopted batch with the current key. Returns false if it already has that key.
    fn sign_with_current_key(&self, in_flight: &mut InFlightBatch) -> bool {
        let Ok(batch) = Batch::decode(&*in_flight.bytes) else { return false };
        let Some(mut base) =
            batch.get_base_head().ok().filter(|_| batch.key_id != self.key.get_id().0)
        else {
            return false;
        };
        in_flight.bytes = base.sign_batch(batch.records, &self.key).encode_to_vec();
        true
    }

    fn build_status(&mut self, counts: Counts, now: Timestamp) -> Status {
        (self.last_status_time, self.source_changed) = (now, false);
        Status {
            node: Some(self.source.node.clone()),
            version: Some(self.source.version.clone()),
            rules_hash: Some(self.source.rules_hash.clone()),
            backlog_bytes: self.get_backlog_bytes() as u64,
            pings: counts.pings,
            malformed: counts.malformed,
            refused_unrecorded: counts.refused_unrecorded,
            gap: counts.gap,
            rejected_rules_hash: self.rejected_rules_hash.clone(),
        }
    }

    fn encode_record(&self, event: Event, now: Timestamp) -> Vec<u8> {
        let workload = Some(self.source.workload.clone());
        Record { time_micros: now.as_micros(), workload, event: Some(event) }.encode_to_vec()
    }
}

#[cfg(test)]
mod tests;
