//! Runs `weir collect` with its dashboard, and submits batches to it as a gateway does.

use std::{net::SocketAddr, process::Command, thread, time::Duration};

use serde_json::Value;
use tonic::transport::Channel;
use weir_audit::proto::{Ack, Batch, Receipt, Record};
use weir_collector::ingest;
use weir_integration::{
    Client, RUNTIME, Request, Response,
    installation::{self, Installation},
    poll_until,
    process::Daemon,
    traffic::Chain,
    wait_until,
};

pub const DASHBOARD: &str = "--dashboard=127.0.0.1:0";
const POLL_INTERVAL: Duration = Duration::from_millis(100);

pub struct Replica {
    pub web: WebClient,
    pub daemon: Daemon,
    channel: Channel,
}

impl Replica {
    pub fn start(installation: &Installation) -> Self {
        Self::start_with(installation, &[DASHBOARD])
    }

    /// Waits for the first checkpoint, which is signed shortly after the ports open.
    pub fn start_with(installation: &Installation, arguments: &[&str]) -> Self {
        let (mut daemon, address) = installation.spawn_collector(arguments);
        let web = WebClient::new(daemon.wait_for_address("dashboard at"));
        wait_until("a checkpoint", || installation.get_path("checkpoint").exists());
        Self { web, daemon, channel: installation::connect_to_collector(address) }
    }

    #[track_caller]
    pub fn send(&self, batch: &Batch) -> Ack {
        let ack =
            RUNTIME.block_on(ingest::submit_batch(self.channel.clone(), batch.clone())).unwrap();
        assert_eq!(ack.receipt(), Receipt::Stored);
        ack
    }

    #[track_caller]
    pub fn store(&self, chain: &mut Chain, records: &[Record]) {
        records.chunks(500).for_each(|records| _ = self.send(&chain.sign_records(records)));
    }
}

/// Runs `weir keygen` with these arguments, and returns the token.
#[track_caller]
pub fn generate_token(mut keygen: Command, arguments: &[&str]) -> String {
    let output = keygen.args(arguments).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

#[derive(Clone)]
pub struct WebClient(pub Client);

impl WebClient {
    pub fn new(address: SocketAddr) -> Self {
        Self(Client::new(address))
    }

    pub fn format_url(&self, path: &str) -> String {
        format!("http://{}{path}", self.0.address)
    }

    pub fn header(&self, name: &str, value: &str) -> Self {
        Self(self.0.clone().header(name, value))
    }

    pub fn bearer(&self, token: &str) -> Self {
        self.header("authorization", &format!("Bearer {token}"))
    }

    pub fn request(&self, path: &str) -> Request {
        self.0.request("GET").path(path)
    }

    pub fn get(&self, path: &str) -> Response {
        self.request(path).send()
    }

    pub fn post(&self, path: &str, body: impl ToString) -> Response {
        self.0.post(body.to_string()).path(path).send()
    }

    pub fn decide(&self, id: impl ToString, decision: Value) -> Response {
        self.post(&format!("/api/v1/approvals/{}", id.to_string()), decision)
    }

    #[track_caller]
    pub fn get_text(&self, path: &str) -> String {
        let response = self.get(path);
        assert_eq!(response.status, 200, "{path}: {}", response.text());
        response.text()
    }

    #[track_caller]
    pub fn get_json(&self, path: &str) -> Value {
        serde_json::from_str(&self.get_text(&format!("/api/v1/{path}"))).unwrap()
    }

    /// Polls `path` until `is_ready`, since the totals and the feedback lag behind the trail.
    #[track_caller]
    pub fn wait_for_json(&self, path: &str, is_ready: impl Fn(&Value) -> bool) -> Value {
        poll_until(path, || {
            thread::sleep(POLL_INTERVAL);
            Some(self.get_json(path)).filter(&is_ready)
        })
    }
}

#[track_caller]
pub fn assert_response(response: &Response, status: u16, expected_text: &str) {
    let text = response.text();
    assert!(
        response.status == status && text.contains(expected_text),
        "{}: {text}",
        response.status
    );
}

pub fn extract_column(rows: &Value, field: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[field].clone()).collect()
}

pub fn encode_query_value(value: &str) -> String {
    value.bytes().map(|byte| format!("%{byte:02x}")).collect()
}
