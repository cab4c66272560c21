//! Submits the outbox's batches to the collector, and logs when delivery fails or recovers.

use std::time::Duration;

use weir_audit::Timestamp;
use weir_audit::outbox::{Delivery, Outbox};
use weir_engine::exchange::Backlog;

use crate::host::Host;
use crate::metrics::Metrics;

/// Shorter than half of `AUDIT_ACK_TIMEOUT`, so that a paused call's batch can be retried.
const SUBMIT_TIMEOUT: Duration = Duration::from_secs(4);
/// With one replica down, failures and successes alternate, which must not flood the log.
const FAILURE_LOG_INTERVAL: Duration = Duration::from_secs(30);
const GRPC_UNAVAILABLE: u32 = 14;

/// The collector's encoded `Ack`, or the gRPC status of a failed call.
pub type SubmitResult = Result<Vec<u8>, u32>;

/// The gRPC client of one plugin. At most one call is in flight: after `send_next_batch` starts one,
/// either `process_submit_result` or `cancel_call` follows.
pub struct CollectorClient {
    host: &'static dyn Host,
    pub outbox: Outbox<&'static dyn Host>,
    /// The root whose call is in flight. Envoy delivers the result to that root only.
    calling_root: Option<u32>,
    is_unavailable: bool,
    failure_log: DeliveryFailureLog,
}

impl CollectorClient {
    pub fn new(host: &'static dyn Host, outbox: Outbox<&'static dyn Host>) -> Self {
        let failure_log = DeliveryFailureLog::default();
        Self { host, outbox, calling_root: None, is_unavailable: false, failure_log }
    }

    pub fn get_backlog(&self) -> Backlog {
        Backlog {
            bytes: self.outbox.get_backlog_bytes(),
            is_collector_unavailable: self.is_unavailable,
        }
    }

    /// Submits the next batch to `service`, if one is due. `root` is the root whose callback runs.
    pub fn send_next_batch(
        &mut self,
        root: u32,
        service: &str,
        metrics: &mut Metrics,
        now: Timestamp,
    ) {
        let Some(batch) = self.outbox.poll_send(now) else { return };
        log::debug!("mcp-weir: submitting a batch of {} bytes", batch.len());
        if self.host.submit_batch(service, batch, SUBMIT_TIMEOUT) {
            self.calling_root = Some(root);
        } else {
            self.process_submit_result(Err(GRPC_UNAVAILABLE), metrics, now);
        }
    }

    /// Envoy cancels the call of a root that ends, without a callback.
    pub fn cancel_call(&mut self, root: u32, now: Timestamp) {
        if self.calling_root.take_if(|caller| *caller == root).is_some() {
            self.outbox.handle_reply(None, now);
        }
    }

    pub fn process_submit_result(
        &mut self,
        result: SubmitResult,
        metrics: &mut Metrics,
        now: Timestamp,
    ) -> Delivery {
        self.calling_root = None;
        let delivery = self.outbox.handle_reply(result.as_deref().ok(), now);
        let failure = match &delivery {
            Delivery::Stored { .. } => {
                self.failure_log.log_success();
                None
            }
            Delivery::Rejected { records, .. } => {
                log::error!(
                    "mcp-weir: the collector rejected an invalid batch; {records} records are lost"
                );
                metrics.batches_rejected.add(1);
                None
            }
            Delivery::KeyRefused => {
                Some("the collector does not trust the signing key for this workload")
            }
            Delivery::Failed => Some("the collector cannot be reached"),
        };
        self.is_unavailable = failure.is_some();
        if let Some(cause) = failure {
            metrics.delivery_failures.add(1);
            self.failure_log.log_failure(cause, result.err().unwrap_or(0), now);
        }
        delivery
    }
}

#[derive(Default)]
struct DeliveryFailureLog {
    /// The cause that was logged last, and its time.
    last_entry: Option<(&'static str, Timestamp)>,
    /// True from a logged failure until the next success.
    is_failing: bool,
}

impl DeliveryFailureLog {
    fn log_failure(&mut self, cause: &'static str, status: u32, now: Timestamp) {
        let is_duplicate = self.last_entry.is_some_and(|(last_cause, time)| {
            last_cause == cause && (self.is_failing || now.abs_diff(time) < FAILURE_LOG_INTERVAL)
        });
        if !is_duplicate {
            (self.last_entry, self.is_failing) = (Some((cause, now)), true);
            log::warn!(
                "mcp-weir: {cause} (gRPC status {status}); records are buffered and retried"
            );
        }
    }

    fn log_success(&mut self) {
        if std::mem::take(&mut self.is_failing) {
            log::info!("mcp-weir: the collector stores records again");
        }
    }
}
