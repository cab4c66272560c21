//! The harness of the real-Envoy tests, the benchmarks and the demo: a scriptable MCP server, a
//! low-level HTTP client, and a gateway of child processes. Everything listens on loopback.
//!
//! The interface is blocking, and panics on errors that a test cannot recover from.

mod body;
mod client;
pub mod database_proxy;
mod gateway;
pub mod installation;
pub mod isolation;
pub mod jwt;
pub mod load;
mod locate;
pub mod mcp;
mod mock;
pub mod pki;
pub mod postgres;
pub mod process;
mod response;
pub mod sample;
pub mod sdk;
mod server;
mod tap;
pub mod traffic;

use std::{
    sync::LazyLock,
    thread,
    time::{Duration, Instant},
};

pub use body::{Body, Latch};
pub use client::{Client, HttpVersion, Request};
pub use gateway::{Call, Gateway, Options, SharedGateway, get_name_text};
pub use locate::{
    create_weir_command, find_module, find_shared_data, get_repository_root, report_skipped,
};
pub use mock::{MockServer, ReceivedRequest, Reply};
pub use response::{Response, Stream};
pub use tap::{LinkState, Tap};

/// The timeout of every blocking operation. It is long enough for a heavily loaded machine.
pub const TEST_TIMEOUT: Duration = Duration::from_secs(120);

/// The Tokio runtime of every mock server, tap and client in this process.
pub static RUNTIME: LazyLock<tokio::runtime::Runtime> =
    LazyLock::new(|| tokio::runtime::Runtime::new().expect("a runtime"));

/// Polls until `probe` returns `Some`, and panics after `TEST_TIMEOUT`.
#[track_caller]
pub fn poll_until<T>(description: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + TEST_TIMEOUT;
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(Instant::now() < deadline, "timed out waiting for {description}");
        thread::sleep(Duration::from_millis(10));
    }
}

/// Polls until `condition` returns true, and panics after `TEST_TIMEOUT`.
#[track_caller]
pub fn wait_until(description: &str, mut condition: impl FnMut() -> bool) {
    poll_until(description, || condition().then_some(()));
}
