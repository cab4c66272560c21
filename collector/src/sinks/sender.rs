//! Delivers one sink's events to its receiver, in order.

use std::{
    io,
    sync::{
        Arc,
        mpsc::{self, RecvTimeoutError, TryRecvError},
    },
    time::{Duration, Instant},
};

use super::{
    config::Sink,
    feed::EventReader,
    manifests::ManifestReader,
    progress::{Progress, State},
    receiver::{DeliveryError, EncodedEvent, RetryAction},
};
use crate::{
    CollectorState, Result,
    model::view::event::{Event, SignedCheckpoint},
    proof::{Checkpoint, SignedNote},
    store::{Transaction, sinks::SinkCursor, trail},
};

const POLL_INTERVAL: Duration = Duration::from_millis(200);
const INITIAL_RETRY_DELAY: Duration = Duration::from_millis(500);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(60);
/// Half of 1 MB, the smallest common request size limit.
const MAX_REQUEST_BYTES: usize = 500_000;
/// The interval between checkpoints that cover no new record. They serve as a liveness signal.
const IDLE_CHECKPOINT_INTERVAL: Duration = Duration::from_secs(300);

/// The delivery loop of one sink. It owns the receiver, runs on its own thread, and sends only
/// while `progress` holds the lease.
pub struct Sender {
    sink: Sink,
    collector: Arc<CollectorState>,
    progress: Arc<Progress>,
    reader: EventReader,
    manifests: ManifestReader,
    /// The value of `State::rewind_count` when the current page was read.
    rewind_count: u64,
    request_bytes: usize,
    retry_delay: Duration,
    /// The next checkpoint to send. It waits until all that it covers has been sent.
    pending_checkpoint: Option<SignedCheckpoint>,
    /// The record count of the last checkpoint sent, and the time of sending.
    checkpoint_sent: Option<(u64, Instant)>,
}

struct Page {
    events: Vec<EncodedEvent>,
    /// The cursor after `events` and after the records that were filtered out.
    end: SinkCursor,
    /// The store's latest checkpoint, if the sink sends checkpoints.
    note: Option<String>,
}

impl Sender {
    pub fn new(sink: Sink, collector: Arc<CollectorState>, progress: Arc<Progress>) -> Self {
        let (reader, manifests, pending_checkpoint, checkpoint_sent) = Default::default();
        Self {
            sink,
            collector,
            progress,
            reader,
            manifests,
            rewind_count: 0,
            request_bytes: MAX_REQUEST_BYTES,
            retry_delay: INITIAL_RETRY_DELAY,
            pending_checkpoint,
            checkpoint_sent,
        }
    }

    /// Sends events until `stop` is closed and the sink has either caught up or failed.
    pub fn run(mut self, stop: &mpsc::Receiver<()>) {
        loop {
            let is_last = stop.try_recv() == Err(TryRecvError::Disconnected);
            match self.send_page() {
                Ok(true) => {}
                Ok(false) if is_last => return,
                Ok(false) => _ = stop.recv_timeout(POLL_INTERVAL),
                Err(failure) => {
                    let Some(delay) = self.handle_failure(failure) else { return };
                    if stop.recv_timeout(delay) != Err(RecvTimeoutError::Timeout) {
                        return;
                    }
                }
            }
        }
    }

    /// Sends the next page, and returns false if there was nothing to send or to filter out.
    fn send_page(&mut self) -> Result<bool, DeliveryError> {
        if !self.progress.holds_lease() {
            return Ok(false);
        }
        let State { cursor: start, rewind_count, .. } = *self.progress.lock_state();
        if rewind_count != self.rewind_count {
            (self.reader, self.manifests, self.pending_checkpoint) = Default::default();
            self.rewind_count = rewind_count;
        }
        let collector = self.collector.clone();
        let Page { mut events, end, note } =
            collector.store.read(|transaction| self.read_page(transaction, start))?;
        let checkpoint = self.pending_checkpoint.clone().filter(|checkpoint| {
            checkpoint.records <= end.position && checkpoint.size <= end.manifest_number
        });
        if let Some(checkpoint) = &checkpoint {
            events.push(encode_event(&self.sink, &Event::from_checkpoint(checkpoint))?);
        }
        if self.send_all(&events, note.as_deref())? {
            self.handle_success(end, 0);
            if let Some(checkpoint) = checkpoint {
                self.checkpoint_sent = Some((checkpoint.records, Instant::now()));
                self.pending_checkpoint = None;
            }
        }
        Ok(!events.is_empty() || end.position > start.position)
    }

    /// Encodes the next records after `cursor`, followed by the manifests that cover them.
    fn read_page(&mut self, transaction: &mut Transaction, mut cursor: SinkCursor) -> Result<Page> {
        let (trail, sink, mut events) = (trail::get_trail(transaction)?, &self.sink, Vec::new());
        let pruned_position = trail.parse_prune().map_or(0, |prune| prune.records);
        cursor.position = cursor.position.max(pruned_position.min(trail.record_count));
        let last_position = self.reader.read_page(transaction, cursor.position, |event| {
            if sink.filter.is_empty()
                || sink.filter.iter().any(|condition| condition.matches_event(event))
            {
                events.push(encode_event(sink, event)?);
            }
            Ok(())
        })?;
        cursor.position = last_position.unwrap_or(cursor.position);
        let note = trail.checkpoint.clone().filter(|_| sink.checkpoints);
        if self.pending_checkpoint.is_none()
            && let Some(note) = &note
        {
            self.pending_checkpoint =
                self.verify_checkpoint_if(note, |new| self.is_checkpoint_due(new));
        }
        // A filtered copy cannot be verified. Idle manifests wait for a record or a checkpoint.
        if !sink.checkpoints || !sink.filter.is_empty() {
            cursor.manifest_number = trail.get_manifest_count();
        } else if (last_position.is_some() || self.pending_checkpoint.is_some())
            && let Some(list) = self.manifests.read_list(
                transaction,
                &trail,
                cursor.manifest_number,
                cursor.position,
            )?
        {
            cursor.manifest_number = list.get_last_number();
            events.push(encode_event(sink, &Event::from_manifests(&list))?);
        }
        Ok(Page { events, end: cursor, note })
    }

    fn is_checkpoint_due(&self, checkpoint: &Checkpoint) -> bool {
        self.checkpoint_sent.is_none_or(|(records, sent)| {
            records != checkpoint.records || sent.elapsed() >= IDLE_CHECKPOINT_INTERVAL
        })
    }

    /// Verifies `note` if `predicate` accepts it. An invalid checkpoint is not sent; the
    /// checkpointer logs it.
    fn verify_checkpoint_if(
        &self,
        note: &str,
        predicate: impl Fn(&Checkpoint) -> bool,
    ) -> Option<SignedCheckpoint> {
        Checkpoint::parse(note).ok().filter(predicate)?;
        let (checkpoint, _) = Checkpoint::open(note, &self.collector.keys.get_current()).ok()?;
        Some(SignedCheckpoint::new(checkpoint, note.to_owned()))
    }

    /// Sends `events`, and returns false if the lease was lost before the last one.
    fn send_all(
        &mut self,
        mut events: &[EncodedEvent],
        note: Option<&str>,
    ) -> Result<bool, DeliveryError> {
        let mut max_events = usize::MAX;
        while !events.is_empty() && self.progress.holds_lease() {
            let (request, rest) =
                events.split_at(self.count_request_events(events).min(max_events));
            let rejected = match self.sink.receiver.send(request) {
                Ok(rejected) => {
                    max_events = max_events.saturating_mul(2);
                    rejected
                }
                Err(failure) => match (failure.action, request) {
                    (RetryAction::Wait(_) | RetryAction::Stop, _) => return Err(failure),
                    (_, [_]) => self.retry_after_probe(request, failure, note)?,
                    (RetryAction::SplitRequest, _) => {
                        self.request_bytes =
                            request.iter().map(|it| it.bytes.len()).sum::<usize>() / 2;
                        continue;
                    }
                    (RetryAction::Bisect, _) => {
                        max_events = request.len() / 2;
                        continue;
                    }
                },
            };
            let mut end = SinkCursor::default();
            request.iter().for_each(|event| end.advance_to(event.cursor));
            if rejected > 0 {
                let (name, first, last) =
                    (&self.sink.name, request[0].cursor.position, end.position);
                log::error!(
                    "sink {name}: the receiver rejected {rejected} of the events at positions \
                     {first} to {last} permanently; they remain in the store"
                );
            }
            self.handle_success(end, rejected);
            events = rest;
        }
        Ok(events.is_empty())
    }

    /// Returns the number of `events` that fit into the next request, at least 1.
    fn count_request_events(&self, events: &[EncodedEvent]) -> usize {
        let mut size = 0;
        let fits = |event: &&EncodedEvent| {
            size += event.bytes.len();
            size <= self.request_bytes
        };
        events.iter().take(self.sink.receiver.max_events()).take_while(fits).count().max(1)
    }

    /// Sends a checkpoint as a probe and then retries `event`. A misconfigured receiver rejects
    /// everything, so an event is skipped only if it is rejected directly after an accepted probe.
    /// Returns the number of skipped events.
    fn retry_after_probe(
        &self,
        event: &[EncodedEvent],
        failure: DeliveryError,
        note: Option<&str>,
    ) -> Result<u64, DeliveryError> {
        let Some(checkpoint) = note.and_then(|note| self.verify_checkpoint_if(note, |_| true))
        else {
            return Err(failure);
        };
        let receiver = &self.sink.receiver;
        if receiver.send(&[encode_event(&self.sink, &Event::from_checkpoint(&checkpoint))?])? > 0 {
            return Err(failure);
        }
        match receiver.send(event) {
            Err(DeliveryError {
                action: RetryAction::SplitRequest | RetryAction::Bisect, ..
            }) => Ok(1),
            other => other,
        }
    }

    fn handle_success(&mut self, cursor: SinkCursor, rejected: u64) {
        self.retry_delay = INITIAL_RETRY_DELAY;
        let mut state = self.progress.lock_state();
        if state.rewind_count == self.rewind_count {
            state.cursor.advance_to(cursor);
        }
        state.rejected += rejected;
        if state.error.take().is_some() {
            log::info!("sink {} recovered", self.sink.name);
        }
    }

    /// Returns the delay before the next attempt, or `None` for `RetryAction::Stop`.
    fn handle_failure(
        &mut self,
        DeliveryError { action, reason }: DeliveryError,
    ) -> Option<Duration> {
        let name = &self.sink.name;
        let previous = self.progress.lock_state().error.replace(reason.clone());
        let requested_delay = match action {
            RetryAction::Stop => {
                log::error!("sink {name} is disabled until the collector restarts: {reason}");
                return None;
            }
            RetryAction::Wait(delay) => delay,
            RetryAction::SplitRequest | RetryAction::Bisect => Duration::ZERO,
        };
        if previous.as_ref() != Some(&reason) {
            log::warn!("sink {name}: {reason}; its events will be retried");
        }
        let jittered = self.retry_delay.mul_f64(0.5 + fastrand::f64() / 2.0);
        self.retry_delay = (self.retry_delay * 2).min(MAX_RETRY_DELAY);
        self.request_bytes = MAX_REQUEST_BYTES;
        Some(requested_delay.max(jittered))
    }
}

fn encode_event(sink: &Sink, event: &Event<'_>) -> Result<EncodedEvent> {
    let bytes = sink.receiver.encode(event).map_err(io::Error::from)?;
    let cursor = SinkCursor {
        position: event.record.map_or(0, |view| view.position),
        manifest_number: event.manifests.map_or(0, |list| list.get_last_number()),
    };
    Ok(EncodedEvent { id: event.id.clone(), cursor, bytes })
}
