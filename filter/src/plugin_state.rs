//! The state of one plugin in one VM. It outlives configuration pushes, each of which creates a root.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use weir_audit::outbox::{Delivery, Outbox, Priority};
use weir_audit::proto::{Call, CallId, Id128};
use weir_audit::{DigestKey, Name, Timestamp};
use weir_engine::exchange::{AuditAck, EventContext, RecordBuffer};
use weir_engine::limits::AUDIT_ACK_TIMEOUT;

use crate::collector_client::{CollectorClient, SubmitResult};
use crate::config::{Config, ConfigError, Keys};
use crate::host::Host;
use crate::large_outputs::LargeOutputs;
use crate::metrics::Metrics;
use crate::shared_state::{BufferBudget, EventEnvironment, RejectedRules};

/// The acknowledgement, or its timeout, that the root must pass to `stream`.
pub struct CallAck<S> {
    pub stream: S,
    pub call: CallId,
    pub ack: AuditAck,
}

struct Waiter<S> {
    stream: S,
    call: CallId,
    start_time: Timestamp,
}

impl<S> Waiter<S> {
    fn into_ack(self, ack: AuditAck) -> CallAck<S> {
        CallAck { stream: self.stream, call: self.call, ack }
    }
}

/// The records, the collector connection and the paused calls of one plugin.
///
/// Its roots and streams share it. A root calls `add_root` first, `handle_*` from its callbacks, and
/// `remove_root` last. A stream runs each engine event in `dispatch_event`, and identifies itself
/// with a reference of type `S`, which is returned with its acknowledgements.
pub struct PluginState<S> {
    host: &'static dyn Host,
    pub budget: Rc<BufferBudget>,
    /// The configurations of the live roots, by root id. A later push has a greater id.
    roots: BTreeMap<u32, Rc<Config>>,
    /// True after a root is destroyed; the next tick registers the shared queue again.
    needs_queue_registration: bool,
    digest_key: DigestKey,
    records: RecordBuffer,
    client: CollectorClient,
    /// The paused calls by serial.
    waiters: BTreeMap<u64, Waiter<S>>,
    /// The streams that must be called on the next tick, by context id.
    pub tick_subscribers: BTreeMap<u32, S>,
    pub large_outputs: LargeOutputs,
    metrics: Metrics,
    rejected_rules: RejectedRules,
}

impl<S: Clone> PluginState<S> {
    /// Also runs in a canary VM and on the main thread, so it does not access shared memory.
    pub fn new(
        host: &'static dyn Host,
        budget: Rc<BufferBudget>,
        namespace: &str,
        config: &Config,
    ) -> Result<Self, ConfigError> {
        let keys = Keys::read(host)?;
        let generate_id = || host.generate_random_bytes().ok_or(ConfigError::NoRandomness);
        let outbox =
            Outbox::new(host, namespace, generate_id()?, keys.signing, config.to_record_source());
        Ok(Self {
            host,
            budget,
            roots: BTreeMap::new(),
            needs_queue_registration: false,
            digest_key: keys.digest,
            records: RecordBuffer::new(u128::from_le_bytes(generate_id()?) as u64),
            client: CollectorClient::new(host, outbox),
            waiters: BTreeMap::new(),
            tick_subscribers: BTreeMap::new(),
            large_outputs: LargeOutputs::new(host),
            metrics: Metrics::define(host),
            rejected_rules: RejectedRules::new(namespace),
        })
    }

    pub fn add_root(&mut self, root: u32, config: Rc<Config>) {
        self.client.outbox.set_source(config.to_record_source());
        self.client.outbox.register_queue();
        self.roots.insert(root, config);
    }

    /// Envoy drops a gRPC call that a root starts while it ends, so nothing is sent here.
    pub fn remove_root(&mut self, root: u32) {
        let now = self.host.get_time();
        self.records.flush();
        self.move_records_to_outbox(None, true);
        self.roots.remove(&root);
        self.needs_queue_registration = true;
        self.client.cancel_call(root, now);
        self.metrics.report(self.host);
        match self.roots.last_key_value() {
            Some((_, newest)) => self.client.outbox.set_source(newest.to_record_source()),
            None => self.client.outbox.shut_down(now),
        }
    }

    /// Returns the id and the configuration of the most recent root.
    pub fn get_newest_root(&self) -> Option<(u32, &Rc<Config>)> {
        self.roots.last_key_value().map(|(&root, config)| (root, config))
    }

    /// Calls `handle_event` for an exchange of `stream`, then moves its records to the outbox.
    pub fn dispatch_event<T>(
        &mut self,
        config: &Config,
        stream: &S,
        handle_event: impl FnOnce(&mut EventContext<'_>) -> T,
    ) -> T {
        self.records.backlog = self.client.get_backlog();
        let result = handle_event(&mut EventContext {
            rules: &config.rules,
            key: &self.digest_key,
            records: &mut self.records,
            environment: &EventEnvironment::new(self.host, &self.budget),
        });
        self.move_records_to_outbox(Some(stream), config.rules.is_enforcing());
        result
    }

    fn move_records_to_outbox(&mut self, stream: Option<&S>, is_enforcing: bool) {
        // The time is read again, because an inspection can outlast the lease on the spool.
        let now = LazyCell::new(|| self.host.get_time());
        for (record, priority) in self.records.records.drain(..) {
            log_record(&record, priority);
            self.metrics.count_record(&record, is_enforcing);
            if let (Priority::Blocking, Some(call), Some(stream)) = (priority, record.id, stream) {
                self.waiters
                    .insert(call.serial, Waiter { stream: stream.clone(), call, start_time: *now });
            }
            self.client.outbox.append(record, priority, *now);
        }
        let counts = std::mem::take(&mut self.records.counts);
        self.metrics.refusals.add(counts.refused_unrecorded);
        self.metrics.refusals.add(if is_enforcing { counts.malformed } else { 0 });
        self.client.outbox.counts += counts;
    }

    /// Returns the calls whose acknowledgement has timed out.
    pub fn handle_tick(&mut self, root: u32) -> Vec<CallAck<S>> {
        let now = self.host.get_time();
        if std::mem::take(&mut self.needs_queue_registration) {
            self.client.outbox.register_queue();
        }
        self.budget.renew_claim(self.host, now);
        self.large_outputs.handle_tick(now);
        self.client.outbox.set_rejected_rules_hash(self.rejected_rules.get_hash(self.host));
        self.records.backlog = self.client.get_backlog();
        self.records.handle_tick(now);
        self.move_records_to_outbox(None, true);
        self.metrics.backlog_bytes.add(self.client.outbox.handle_tick(now));
        self.send_next_batch(root, now);
        self.metrics.report(self.host);
        let expired = self
            .waiters
            .extract_if(.., |_, waiter| now.abs_diff(waiter.start_time) >= AUDIT_ACK_TIMEOUT);
        expired.map(|(_, waiter)| waiter.into_ack(AuditAck::CollectorUnavailable)).collect()
    }

    /// All calls of one event loop iteration have been spooled by now, so they share a batch.
    pub fn handle_queue_ready(&mut self, root: u32) {
        if self.client.outbox.is_ready() {
            self.send_next_batch(root, self.host.get_time());
        }
    }

    /// Returns the acknowledgements for the paused calls of the submitted batch.
    pub fn handle_submit_result(&mut self, root: u32, result: SubmitResult) -> Vec<CallAck<S>> {
        let now = self.host.get_time();
        let delivery = self.client.process_submit_result(result, &mut self.metrics, now);
        self.send_next_batch(root, now);
        match delivery {
            Delivery::Stored { blocked_calls, permits } => {
                self.records.handle_permits(&permits);
                self.take_waiters(blocked_calls, |call| {
                    AuditAck::Stored(
                        permits.iter().find(|permit| permit.call == Some(call)).copied(),
                    )
                })
            }
            Delivery::Rejected { blocked_calls, .. } => {
                self.take_waiters(blocked_calls, |_| AuditAck::CollectorUnavailable)
            }
            Delivery::KeyRefused | Delivery::Failed => Vec::new(),
        }
    }

    fn send_next_batch(&mut self, root: u32, now: Timestamp) {
        if let Some((_, config)) = self.roots.last_key_value() {
            self.client.send_next_batch(root, &config.collector, &mut self.metrics, now);
        }
    }

    fn take_waiters(
        &mut self,
        calls: Vec<CallId>,
        build_ack: impl Fn(CallId) -> AuditAck,
    ) -> Vec<CallAck<S>> {
        // An adopted record has another VM's origin, and its serial may equal that of a local call.
        let local = calls.into_iter().filter(|call| call.origin == self.records.get_origin());
        local
            .filter_map(|call| Some(self.waiters.remove(&call.serial)?.into_ack(build_ack(call))))
            .collect()
    }
}

/// Logs only record fields, which contain no payload.
fn log_record(record: &Call, priority: Priority) {
    if !log::log_enabled!(log::Level::Debug) {
        return;
    }
    let id = record.id.unwrap_or_default();
    if let Some(request) = &record.request {
        let [method, target] =
            [&request.method, &request.target].map(|name| name.as_ref().map_or("-", Name::as_str));
        let judgement = request.judgement.clone().unwrap_or_default();
        log::debug!(
            "mcp-weir: call {id}: inspected: request_id={} method={method} target={target} bytes={} \
             decision={:?} refusal={:?} findings={} paused={}",
            request.request_id.map_or("-".into(), Id128::to_uuid),
            request.bytes,
            judgement.decision(),
            judgement.refusal(),
            judgement.findings.len(),
            priority == Priority::Blocking,
        );
    }
    if let Some(outcome) = &record.outcome {
        log::debug!(
            "mcp-weir: call {id}: ended: ending={:?} http_status={} refusal={:?} bytes_received={} \
             bytes_delivered={} duration_micros={}",
            outcome.ending(),
            outcome.http_status,
            outcome.judgement.as_ref().map(|judgement| judgement.refusal()).unwrap_or_default(),
            outcome.bytes_received,
            outcome.bytes_delivered,
            outcome.duration_micros,
        );
    }
}
