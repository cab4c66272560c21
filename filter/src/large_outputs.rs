//! Bounds the large results that clients have not read yet.
//!
//! The filter writes a complete result to Envoy's buffer, regardless of backpressure, and Envoy needs
//! more than a second to drop a client that does not read it. So the filter limits how fast such
//! results are written, and resets the open streams that Envoy's overload actions cannot release.

use std::time::Duration;

use weir_audit::Timestamp;

use crate::host::Host;
use crate::shared_state::SharedCounter;

/// The socket buffers absorb a smaller output, so it does not stay in Envoy's memory.
pub const MIN_LARGE_OUTPUT_BYTES: usize = 4 << 20;
/// The limit for each of the two totals below, over all workers of one Envoy.
const MAX_UNREAD_BYTES: usize = 56 << 20;
/// The time that Envoy needs to close the connection of a stalled reader under memory pressure.
const RELEASE_DELAY: Duration = Duration::from_millis(1500);

struct RecentOutput {
    connection_id: u64,
    bytes: usize,
    time: Timestamp,
}

/// One plugin's large outputs. The plugin state owns it, and calls `handle_tick` on each tick.
pub struct LargeOutputs {
    host: &'static dyn Host,
    /// The HTTP/1.1 outputs of the last `RELEASE_DELAY` whose connection has sent no further request.
    recent: Vec<RecentOutput>,
    recent_bytes: SharedCounter,
    /// The last outputs of the open streams that have had no callback since.
    open_stream_bytes: SharedCounter,
}

impl LargeOutputs {
    pub fn new(host: &'static dyn Host) -> Self {
        Self {
            host,
            recent: Vec::new(),
            recent_bytes: SharedCounter::new("mcp-weir/recent-outputs"),
            open_stream_bytes: SharedCounter::new("mcp-weir/open-stream-outputs"),
        }
    }

    /// Whether responses that may be large must wait. It uses the total of the last update.
    pub fn is_over_limit(&self) -> bool {
        self.recent_bytes.get_total() >= MAX_UNREAD_BYTES
    }

    /// Counts an output of the current stream.
    pub fn add_output(&mut self, bytes: usize) {
        let (connection_id, time) = (self.host.get_connection_id(), self.host.get_time());
        self.recent.push(RecentOutput { connection_id, bytes, time });
        self.update_total(time);
    }

    /// A new request shows that the client has read the earlier responses of its connection.
    pub fn handle_request(&mut self) {
        if !self.recent.is_empty() {
            let id = self.host.get_connection_id();
            if self.recent.extract_if(.., |output| output.connection_id == id).count() > 0 {
                self.update_total(self.host.get_time());
            }
        }
    }

    pub fn handle_tick(&mut self, now: Timestamp) {
        self.recent.retain(|output| now.abs_diff(output.time) < RELEASE_DELAY);
        self.update_total(now);
    }

    fn update_total(&self, now: Timestamp) {
        let bytes = self.recent.iter().map(|output| output.bytes).fold(0, usize::saturating_add);
        self.recent_bytes.try_set_share(self.host, now, |_| Some(bytes));
    }

    /// Returns how many of the open streams with unread outputs of `sizes` fit the limit. The first
    /// always does, so that other workers cannot exclude this one.
    pub fn count_retained_streams(&self, sizes: &[usize]) -> usize {
        if sizes.is_empty() && self.open_stream_bytes.get_share() == 0 {
            return 0;
        }
        let add_size = |total: &mut usize, &size: &usize| {
            *total = total.saturating_add(size);
            Some(*total)
        };
        let totals: Vec<_> = sizes.iter().scan(0, add_size).collect();
        self.open_stream_bytes.try_set_share(self.host, self.host.get_time(), |others| {
            let fitting =
                totals.iter().rfind(|&&total| total <= MAX_UNREAD_BYTES.saturating_sub(others));
            Some(*fitting.or(totals.first()).unwrap_or(&0))
        });
        totals.partition_point(|&total| total <= self.open_stream_bytes.get_share())
    }
}
