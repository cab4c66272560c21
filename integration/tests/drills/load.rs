//! A load generator that records the result of each call.

use std::{
    collections::BTreeSet,
    net::SocketAddr,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use serde_json::{Value, json};
use tokio::task::JoinHandle;
use weir_integration::{RUNTIME, TEST_TIMEOUT, load::Connection, mcp, wait_until};

pub const CALLERS: usize = 8;

/// The results of a load run. The server responds with the `x-request-id` of each call.
#[derive(Debug, Default)]
pub struct Results {
    pub succeeded: BTreeSet<String>,
    /// The error messages of calls that the filter refused.
    pub refused: Vec<String>,
    pub failed: Vec<String>,
}

impl Results {
    #[track_caller]
    pub fn assert_none_failed(&self) {
        assert!(
            self.refused.is_empty() && self.failed.is_empty(),
            "{:?}",
            (&self.refused, &self.failed)
        );
    }

    fn add_response(&mut self, (status, body): (u16, impl AsRef<[u8]>)) {
        let message: Value = serde_json::from_slice(body.as_ref()).unwrap_or_default();
        match message["result"]["content"][0]["text"].as_str() {
            Some(text) if message["result"]["isError"] == true => self.refused.push(text.into()),
            Some(text) => assert!(self.succeeded.insert(text.into())),
            None => {
                self.failed.push(format!("{status} {}", String::from_utf8_lossy(body.as_ref())))
            }
        }
    }
}

pub struct Load {
    results: Arc<Mutex<Results>>,
    is_stopped: Arc<AtomicBool>,
    callers: Vec<JoinHandle<()>>,
}

impl Load {
    /// Starts the clients and waits for successful calls. They stop when Envoy refuses connections.
    pub fn start(envoy: SocketAddr) -> Self {
        let (results, is_stopped) = <(Arc<Mutex<Results>>, Arc<AtomicBool>)>::default();
        let caller = |_| RUNTIME.spawn(run_client(envoy, results.clone(), is_stopped.clone()));
        let callers = (0..CALLERS).map(caller).collect();
        let load = Self { results, is_stopped, callers };
        load.wait_for_successful_calls();
        load
    }

    #[track_caller]
    pub fn wait_for_successful_calls(&self) {
        let answered = || self.results.lock().unwrap().succeeded.len();
        let target_count = answered() + 5 * CALLERS;
        wait_until("calls to be answered", || answered() >= target_count);
    }

    #[track_caller]
    pub fn wait_for_refused_calls(&self) {
        wait_until("calls to be refused", || self.results.lock().unwrap().refused.len() >= CALLERS);
    }

    pub fn finish(mut self) -> Results {
        self.is_stopped.store(true, Ordering::Relaxed);
        self.callers.drain(..).for_each(|caller| RUNTIME.block_on(caller).unwrap());
        self.abandon()
    }

    /// Disconnects the clients without waiting for their responses.
    pub fn abandon(self) -> Results {
        std::mem::take(&mut self.results.lock().unwrap())
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        self.callers.iter().for_each(JoinHandle::abort);
    }
}

async fn run_client(envoy: SocketAddr, results: Arc<Mutex<Results>>, is_stopped: Arc<AtomicBool>) {
    let end = Instant::now() + 3 * TEST_TIMEOUT;
    let should_continue = || !is_stopped.load(Ordering::Relaxed) && Instant::now() < end;
    let call = mcp::build_call("transfer", json!({ "amount": 1 })).to_string();
    while should_continue()
        && let Ok(mut connection) = Connection::open(envoy).await
    {
        while should_continue() {
            // The random delay ensures that a fault hits calls at every stage.
            tokio::time::sleep(Duration::from_millis(fastrand::u64(..20))).await;
            match connection.post(call.clone().into()).await {
                Ok(response) => results.lock().unwrap().add_response(response),
                Err(error) => {
                    results.lock().unwrap().failed.push(error.to_string());
                    break;
                }
            }
        }
    }
}
