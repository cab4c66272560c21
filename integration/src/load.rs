//! A load generator over persistent HTTP/1.1 connections.

use std::{
    net::SocketAddr,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::ensure;
use http_body_util::{BodyExt, Full};
use hyper::{Request, body::Bytes, client::conn::http1};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

use crate::{RUNTIME, TEST_TIMEOUT};

/// The prefix of a response that is searched for `isError`, since a refusal also has status 200.
const REFUSAL_BYTES: usize = 2048;

/// Each connection sends `body` once, and then again while `should_continue` is true. Returns the
/// latency of each call, or the first failure: a status other than 200, or a tool error.
pub fn run_load(
    address: SocketAddr,
    connections: usize,
    body: &str,
    should_continue: impl Fn() -> bool + Send + Sync + 'static,
) -> anyhow::Result<Vec<Duration>> {
    let (body, should_continue) = (Bytes::from(body.to_owned()), Arc::new(should_continue));
    let connection = |_| {
        let (body, should_continue) = (body.clone(), should_continue.clone());
        RUNTIME.spawn(async move {
            let mut connection = Connection::open(address).await?;
            let mut latencies = Vec::new();
            while latencies.is_empty() || should_continue() {
                let start = Instant::now();
                let (status, response) = connection.post(body.clone()).await?;
                latencies.push(start.elapsed());
                let text = String::from_utf8_lossy(&response[..response.len().min(REFUSAL_BYTES)]);
                ensure!(status == 200 && !text.contains(r#""isError":true"#), "{status} {text}");
            }
            Ok(latencies)
        })
    };
    let tasks = futures::future::try_join_all((0..connections).map(connection));
    Ok(RUNTIME.block_on(tasks)?.into_iter().collect::<anyhow::Result<Vec<_>>>()?.concat())
}

/// Returns a `should_continue` predicate for [`run_load`] that is true for `duration`.
pub fn continue_for(duration: Duration) -> impl Fn() -> bool + Send + Sync {
    let end = Instant::now() + duration;
    move || Instant::now() < end
}

/// A connection that reconnects when Envoy closes it, which may follow a refusal.
pub struct Connection {
    address: SocketAddr,
    sender: http1::SendRequest<Full<Bytes>>,
}

impl Connection {
    pub async fn open(address: SocketAddr) -> anyhow::Result<Self> {
        let socket = TcpStream::connect(address).await?;
        socket.set_nodelay(true)?;
        let (sender, driver) = http1::handshake(TokioIo::new(socket)).await?;
        tokio::spawn(driver);
        Ok(Self { address, sender })
    }

    pub async fn post(&mut self, body: Bytes) -> anyhow::Result<(u16, Bytes)> {
        if self.sender.ready().await.is_err() {
            *self = Self::open(self.address).await?;
        }
        let request = Request::post("/mcp")
            .header("host", "localhost")
            .header("content-type", "application/json")
            .header("accept", "application/json, text/event-stream")
            .body(Full::new(body))?;
        let exchange = async {
            let (head, body) = self.sender.send_request(request).await?.into_parts();
            Ok((head.status.into(), body.collect().await?.to_bytes()))
        };
        tokio::time::timeout(TEST_TIMEOUT, exchange).await?
    }
}
