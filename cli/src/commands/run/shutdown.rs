//! Graceful shutdown: open calls complete and their end records are delivered.

use std::{
    thread,
    time::{Duration, Instant},
};

use crate::{envoy::AdminClient, support::signals::Signals};

/// The maximum wait for open calls. An open event stream always delays shutdown by this duration.
const OPEN_CALL_TIMEOUT: Duration = Duration::from_secs(4);
/// The backlog gauge includes an end record only after the filter's next tick, which takes 100 ms,
/// or longer on a loaded machine.
const TICK_DELAY: Duration = Duration::from_secs(1);
const BACKLOG_TIMEOUT: Duration = Duration::from_secs(3);
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// Blocks until Envoy can be killed. Each additional signal ends the current wait.
pub fn drain_envoy(admin: &AdminClient, signals: &Signals) -> anyhow::Result<()> {
    let wait_for_zero = |gauge, timeout| {
        let deadline = Instant::now() + timeout;
        while admin.get_stat(gauge)? > 0
            && Instant::now() < deadline
            && !signals.wait_for_signal(POLL_INTERVAL)
        {}
        anyhow::Ok(())
    };
    // The first request closes the listener; the second closes each connection after its response.
    admin.post("/drain_listeners")?;
    admin.post("/healthcheck/fail")?;
    wait_for_zero("http.mcp.downstream_rq_active", OPEN_CALL_TIMEOUT)?;
    thread::sleep(TICK_DELAY);
    wait_for_zero("wasmcustom.weir_backlog_bytes", BACKLOG_TIMEOUT)
}
