//! The Standard Webhooks sink: one event per request, signed with HMAC-SHA256.

use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use serde::Serialize;
use sha2::Sha256;
use ureq::http::StatusCode;

use super::{
    http::Endpoint,
    receiver::{DeliveryError, EncodedEvent, Receiver, RetryAction},
    secret::ValueSource,
};
use crate::{model::call_row::StringEnum, model::view::event::Event, time};

/// The minimum secret length in the Standard Webhooks specification.
const MIN_SECRET_BYTES: usize = 24;

pub struct Webhook {
    endpoint: Endpoint,
    secret: ValueSource,
}

#[derive(Serialize)]
struct Payload<'a> {
    r#type: &'static str,
    timestamp: String,
    data: &'a Event<'a>,
}

impl Webhook {
    pub fn new(endpoint: Endpoint, secret: ValueSource) -> Result<Self, String> {
        let webhook = Self { endpoint, secret };
        webhook.read_keys().map(|_| webhook)
    }

    /// Reads the signing keys. There is more than one during a secret rotation.
    fn read_keys(&self) -> Result<Vec<Hmac<Sha256>>, String> {
        let key = |text: &str| {
            let bytes = BASE64_STANDARD.decode(text.strip_prefix("whsec_").unwrap_or(text)).ok()?;
            Hmac::new_from_slice(&bytes).ok().filter(|_| bytes.len() >= MIN_SECRET_BYTES)
        };
        let keys: Option<_> = self.secret.read("secret")?.split_whitespace().map(key).collect();
        keys.ok_or_else(|| {
            format!("`secret` is `whsec_` and at least {MIN_SECRET_BYTES} bytes in base64")
        })
    }

    fn post(&self, EncodedEvent { id, bytes, .. }: &EncodedEvent) -> Result<(), DeliveryError> {
        let timestamp = jiff::Timestamp::now().as_second().to_string();
        let sign = |key: Hmac<Sha256>| {
            let signed = key.chain_update(format!("{id}.{timestamp}.")).chain_update(bytes);
            format!("v1,{}", BASE64_STANDARD.encode(signed.finalize().into_bytes()))
        };
        let signatures = self.read_keys()?.into_iter().map(sign).collect::<Vec<_>>().join(" ");
        let headers = [
            ("content-type", "application/json"),
            ("webhook-id", id),
            ("webhook-timestamp", &timestamp),
            ("webhook-signature", &signatures),
        ];
        let response = self.endpoint.post(&headers, bytes)?;
        match response.status {
            status if status.is_success() => Ok(()),
            StatusCode::GONE => Err(response.to_error_with_action(RetryAction::Stop)),
            _ => Err(response.to_error()),
        }
    }
}

impl Receiver for Webhook {
    fn encode(&self, event: &Event<'_>) -> serde_json::Result<Vec<u8>> {
        let (r#type, timestamp) =
            (event.kind.as_str(), time::format_rfc3339(event.time.as_microsecond()));
        serde_json::to_vec(&Payload { r#type, timestamp, data: event })
    }

    fn send(&self, events: &[EncodedEvent]) -> Result<u64, DeliveryError> {
        events.iter().try_for_each(|event| self.post(event)).map(|()| 0)
    }

    fn max_events(&self) -> usize {
        1
    }
}
