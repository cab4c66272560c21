//! A client for Envoy's admin interface.

use std::{collections::BTreeMap, net::SocketAddr, path::PathBuf, time::Duration};

use anyhow::{Context, ensure};
use tokio::net::UnixStream;
use ureq::http::{Method, Request};

use crate::support::http::send_over_stream;

/// Envoy's main thread does not respond while it compiles the module.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Clone)]
pub struct AdminClient {
    socket_path: PathBuf,
}

impl AdminClient {
    pub fn new(socket_path: PathBuf) -> Self {
        Self { socket_path }
    }

    pub fn get(&self, path: &str) -> anyhow::Result<String> {
        self.send_request(Method::GET, path)
    }

    pub fn post(&self, path: &str) -> anyhow::Result<()> {
        self.send_request(Method::POST, path).map(drop)
    }

    fn send_request(&self, method: Method, path: &str) -> anyhow::Result<String> {
        let request = Request::builder().method(method).uri(path).body(String::new())?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let response = runtime.block_on(async {
            let stream = UnixStream::connect(&self.socket_path).await?;
            send_over_stream(stream, request, REQUEST_TIMEOUT).await
        })?;
        ensure!(response.status().is_success(), "{path} returned status {}", response.status());
        Ok(response.into_body())
    }

    /// Returns the counters and gauges whose names contain `substring`.
    pub fn get_stats(&self, substring: &str) -> anyhow::Result<BTreeMap<String, u64>> {
        let text = self.get(&format!("/stats?filter={substring}"))?;
        let pairs = text.lines().filter_map(|line| line.split_once(": "));
        Ok(pairs.filter_map(|(name, value)| Some((name.into(), value.parse().ok()?))).collect())
    }

    /// Returns the value of the stat `name`, or 0 if it is not defined yet.
    pub fn get_stat(&self, name: &str) -> anyhow::Result<u64> {
        Ok(self.get_stats(name)?.remove(name).unwrap_or(0))
    }

    pub fn get_listener_address(&self, name: &str) -> anyhow::Result<SocketAddr> {
        let listeners = self.get("/listeners")?;
        let address =
            listeners.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix("::"));
        Ok(address.with_context(|| format!("Envoy has no listener named {name}"))?.parse()?)
    }
}
