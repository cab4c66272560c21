//! The sink for Splunk's HTTP Event Collector.

use std::{
    thread,
    time::{Duration, Instant},
};

use serde::Serialize;
use serde_json::{Value, json};
use weir_audit::proto::Id128;

use super::{
    http::Endpoint,
    receiver::{DeliveryError, EncodedEvent, Receiver, RetryAction, join_lines},
    secret::ValueSource,
};
use crate::model::view::event::Event;

/// The HEC codes for invalid data format, a missing or blank `event`, and invalid indexed fields.
/// Other codes with status 400, such as an incorrect index, are configuration errors.
const BAD_DATA_CODES: [u64; 4] = [6, 12, 13, 15];
/// Events that the indexer has not acknowledged within this time are resent.
const ACK_TIMEOUT: Duration = Duration::from_secs(300);
const INITIAL_ACK_POLL_INTERVAL: Duration = Duration::from_millis(100);
const MAX_ACK_POLL_INTERVAL: Duration = Duration::from_secs(10);

pub struct Splunk {
    endpoint: Endpoint,
    index: Option<String>,
    sourcetype: String,
}

#[derive(Serialize)]
struct Envelope<'a> {
    time: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    host: Option<&'a str>,
    source: &'static str,
    sourcetype: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    index: Option<&'a str>,
    event: &'a Event<'a>,
}

impl Splunk {
    pub fn new(
        mut endpoint: Endpoint,
        index: Option<String>,
        sourcetype: Option<String>,
    ) -> Result<Self, String> {
        // A token with indexer acknowledgement requires a channel. Other tokens ignore it.
        let channel = Id128 { high: fastrand::u64(..), low: fastrand::u64(..) }.to_uuid();
        endpoint.add_header("x-splunk-request-channel", "", ValueSource::Literal(channel))?;
        Ok(Self { endpoint, index, sourcetype: sourcetype.unwrap_or_else(|| "mcp:weir".into()) })
    }

    fn post(&self, url: &str, body: &[u8]) -> Result<Value, DeliveryError> {
        let response = self.endpoint.post_to(url, &[("content-type", "application/json")], body)?;
        let response_json: Value = serde_json::from_slice(&response.body).unwrap_or_default();
        response.check_batch_status().map_err(|mut failure| {
            if let Some(code) = response_json["code"].as_u64() {
                failure.reason += &format!(" (HEC code {code})");
                if response.status == 400 && BAD_DATA_CODES.contains(&code) {
                    failure.action = RetryAction::Bisect;
                }
            }
            failure
        })?;
        Ok(response_json)
    }

    /// Polls until the request `id` is indexed. Status 200 only confirms that it was received.
    fn await_ack(&self, id: u64) -> Result<(), DeliveryError> {
        let Some((base, _)) = self.endpoint.url.split_once("/services/collector") else {
            return Err("acknowledgements need a `url` with /services/collector".to_owned().into());
        };
        let (url, request_json) =
            (format!("{base}/services/collector/ack"), json!({ "acks": [id] }));
        let (deadline, mut poll_interval) =
            (Instant::now() + ACK_TIMEOUT, INITIAL_ACK_POLL_INTERVAL);
        while Instant::now() < deadline {
            thread::sleep(poll_interval);
            poll_interval = (poll_interval * 2).min(MAX_ACK_POLL_INTERVAL);
            let response_json = self.post(&url, request_json.to_string().as_bytes());
            // A failed poll must not mark the events as invalid, so only its message is kept.
            if response_json.map_err(|failure| failure.reason)?["acks"][id.to_string()] == true {
                return Ok(());
            }
        }
        Err("the indexer did not acknowledge the events".to_owned().into())
    }
}

impl Receiver for Splunk {
    fn encode(&self, event: &Event<'_>) -> serde_json::Result<Vec<u8>> {
        serde_json::to_vec(&Envelope {
            time: event.time.as_millisecond() as f64 / 1000.0,
            host: event.get_workload(),
            source: "mcp-weir",
            sourcetype: &self.sourcetype,
            index: self.index.as_deref(),
            event,
        })
    }

    fn send(&self, events: &[EncodedEvent]) -> Result<u64, DeliveryError> {
        let response_json = self.post(&self.endpoint.url, &join_lines(events))?;
        response_json["ackId"].as_u64().map_or(Ok(()), |id| self.await_ack(id)).map(|()| 0)
    }
}
