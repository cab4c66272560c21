//! A collector with sinks, and mock receivers that decode each format independently.

use std::{
    collections::BTreeSet,
    fs,
    sync::{Arc, Mutex},
};

use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use prost::encoding::{WireType, decode_key, decode_varint};
use serde_json::{Value, json};
use tonic::transport::Channel;
use weir_audit::proto::{Receipt, Record};
use weir_collector::{
    Store, ingest,
    sinks::{self, SinkStatus},
    time,
};
use weir_integration::{
    MockServer, RUNTIME, ReceivedRequest, Reply,
    installation::{self, Installation},
    poll_until,
    process::Daemon,
    traffic::Chain,
    wait_until,
};

pub const TOKEN: &str = "token-that-must-stay-secret";
pub const WEBHOOK_KEY: &[u8] = b"a made-up key of thirty-two bytes";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Otlp,
    Splunk,
    Ocsf,
    Webhook,
}

impl Format {
    pub const ALL: [Self; 4] = [Self::Otlp, Self::Splunk, Self::Ocsf, Self::Webhook];

    pub fn get_name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    /// Extracts the events from the envelopes in `request`.
    pub fn decode_events(self, request: &ReceivedRequest) -> Vec<Value> {
        let envelopes = || parse_json_lines(&request.body).into_iter();
        match self {
            Self::Otlp => find_log_records(&request.body)
                .into_iter()
                .map(|record| serde_json::from_slice(find_fields(record, &[5, 1])[0]).unwrap())
                .collect(),
            Self::Splunk => envelopes().map(|mut it| it["event"].take()).collect(),
            Self::Ocsf => envelopes().map(|mut it| it["unmapped"].take()).collect(),
            Self::Webhook => envelopes().map(|mut it| it["data"].take()).collect(),
        }
    }

    fn build_success_response(self) -> Reply {
        match self {
            Self::Splunk => Reply::json(json!({ "text": "Success", "code": 0 })),
            _ => Reply::new(200, ""),
        }
    }
}

pub fn parse_json_lines(bytes: &[u8]) -> Vec<Value> {
    str::from_utf8(bytes).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The length-delimited fields at the end of a path of protobuf field numbers.
pub fn find_fields<'a>(mut message: &'a [u8], path: &[u32]) -> Vec<&'a [u8]> {
    let Some((field_number, remaining_path)) = path.split_first() else { return vec![message] };
    let mut found = Vec::new();
    while !message.is_empty() {
        let (number, kind) = decode_key(&mut message).unwrap();
        let length = match kind {
            WireType::LengthDelimited => decode_varint(&mut message).unwrap() as usize,
            WireType::Varint => decode_varint(&mut message).map(|_| 0).unwrap(),
            _ => 8,
        };
        let field = message.split_off(..length).unwrap();
        if number == *field_number && kind == WireType::LengthDelimited {
            found.extend(find_fields(field, remaining_path));
        }
    }
    found
}

pub fn find_log_records(request: &[u8]) -> Vec<&[u8]> {
    find_fields(request, &[1, 2, 2])
}

pub fn encode_webhook_secret(key: &[u8]) -> String {
    format!("whsec_{}", BASE64_STANDARD.encode(key))
}

pub fn is_signed_with(request: &ReceivedRequest, key: &[u8]) -> bool {
    let header = |name| request.get_header(name).unwrap();
    let signed =
        format!("{}.{}.{}", header("webhook-id"), header("webhook-timestamp"), request.text());
    let mac = Hmac::<sha2::Sha256>::new_from_slice(key).unwrap().chain_update(signed).finalize();
    let expected = format!("v1,{}", BASE64_STANDARD.encode(mac.into_bytes()));
    header("webhook-signature").split(' ').any(|signature| signature == expected)
}

pub fn get_position(event: &Value) -> Option<u64> {
    event["record"]["position"].as_u64()
}

pub struct Receiver {
    pub format: Format,
    pub mock: MockServer,
    accepted_events: Arc<Mutex<Vec<Value>>>,
}

impl Receiver {
    pub fn start(format: Format) -> Self {
        Self::from_mock(format, MockServer::start())
    }

    pub fn from_mock(format: Format, mock: MockServer) -> Self {
        let this = Self { format, mock, accepted_events: Arc::default() };
        this.recover();
        this
    }

    /// Responds with the result of `rejection`, and accepts the request's events if that is `None`.
    pub fn reject_with(
        &self,
        rejection: impl Fn(&ReceivedRequest) -> Option<Reply> + Send + Sync + 'static,
    ) {
        let (format, taken) = (self.format, self.accepted_events.clone());
        self.mock.set_handler(move |request| {
            rejection(request).unwrap_or_else(|| {
                taken.lock().unwrap().extend(format.decode_events(request));
                format.build_success_response()
            })
        });
    }

    pub fn fail(&self, reply: Reply) {
        self.mock.set_reply(reply);
    }

    pub fn recover(&self) {
        self.reject_with(|_| None);
    }

    /// Returns this receiver's entry in the sinks file, named after its format.
    pub fn build_config(&self) -> Value {
        let (name, url) = (self.format.get_name(), format!("http://{}", self.mock.address));
        let mut sink =
            json!({ "name": name, "type": name, "url": url, "token": { "file": "token" } });
        if self.format == Format::Webhook {
            sink["secret"] = json!({ "file": "secret" });
        }
        sink
    }

    pub fn build_config_with(&self, overrides: Value) -> Value {
        let mut sink = self.build_config();
        sink.as_object_mut().unwrap().extend(overrides.as_object().unwrap().clone());
        sink
    }

    pub fn list_events(&self) -> Vec<Value> {
        self.accepted_events.lock().unwrap().clone()
    }

    pub fn list_positions(&self) -> Vec<u64> {
        self.accepted_events.lock().unwrap().iter().filter_map(get_position).collect()
    }

    /// Waits for every record up to `last`.
    #[track_caller]
    pub fn wait_for_records(&self, last: u64) {
        let description = format!("{last} records at {:?}", self.format);
        wait_until(&description, || {
            BTreeSet::from_iter(self.list_positions()).into_iter().eq(1..=last)
        });
    }
}

pub struct Fixture {
    pub installation: Installation,
    pub chain: Chain,
}

pub struct Collector {
    pub daemon: Daemon,
    channel: Channel,
}

impl Collector {
    pub fn stop(self) {
        drop(self.channel);
        installation::stop_collector(self.daemon);
    }
}

impl Fixture {
    pub fn new(sinks: impl IntoIterator<Item = Value>) -> Self {
        Self::from_installation(Installation::new(None), sinks)
    }

    pub fn from_installation(
        installation: Installation,
        sinks: impl IntoIterator<Item = Value>,
    ) -> Self {
        let this = Self { chain: Chain::new(1, installation.read_key("signing")), installation };
        this.write_file("token", &format!("{TOKEN}\n"));
        this.write_file("secret", &encode_webhook_secret(WEBHOOK_KEY));
        this.set_sinks(sinks);
        this
    }

    pub fn set_sinks(&self, sinks: impl IntoIterator<Item = Value>) {
        self.write_file(
            "sinks.yaml",
            &json!({ "version": 1, "sinks": Value::from_iter(sinks) }).to_string(),
        );
    }

    pub fn write_file(&self, file: &str, text: &str) {
        weir_collector::files::replace_atomically(&self.installation.get_path(file), text).unwrap();
    }

    pub fn read_file(&self, file: &str) -> String {
        fs::read_to_string(self.installation.get_path(file)).unwrap_or_default()
    }

    pub fn start_collector(&self) -> Collector {
        self.start_collector_with(&[], "info")
    }

    pub fn start_collector_with(&self, arguments: &[&str], log_level: &str) -> Collector {
        let mut command = self.installation.create_command("collect");
        command
            .args(["--listen=127.0.0.1:0", "--sinks"])
            .arg(self.installation.get_path("sinks.yaml"));
        let mut daemon = Daemon::start(command.args(arguments).env("WEIR_LOG", log_level));
        Collector {
            channel: installation::connect_to_collector(daemon.wait_for_address("listening on")),
            daemon,
        }
    }

    /// Stores one batch, and returns the position of its last record.
    pub fn store_records(&mut self, collector: &Collector, records: &[Record]) -> u64 {
        let stored =
            ingest::submit_batch(collector.channel.clone(), self.chain.sign_records(records));
        assert_eq!(RUNTIME.block_on(stored).unwrap().receipt(), Receipt::Stored);
        self.chain.head.number
    }

    /// Stores the ends of the open calls, and the starts of `calls` more.
    pub fn store_calls(&mut self, collector: &Collector, calls: usize) -> u64 {
        let records = self.chain.generate_records(time::now(), calls);
        self.store_records(collector, &records)
    }

    #[track_caller]
    pub fn wait_for_status(
        &self,
        name: &str,
        predicate: impl Fn(&SinkStatus) -> bool,
    ) -> SinkStatus {
        let store = Store::open(self.installation.get_database()).unwrap();
        poll_until(&format!("a status of {name}"), || {
            let mut all = store.read(sinks::list_statuses).unwrap().into_iter();
            all.find(|status| status.name == name && predicate(status))
        })
    }

    #[track_caller]
    pub fn wait_for_error(&self, name: &str, expected_message: &str) -> SinkStatus {
        self.wait_for_status(name, |status| {
            status.trouble.as_ref().is_some_and(|it| it.contains(expected_message))
        })
    }
}
