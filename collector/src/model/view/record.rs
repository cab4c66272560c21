//! The view of one signed record: its readable fields, its bytes, and the data that verifies them.

use std::rc::Rc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize, Serializer, ser::SerializeMap};
use weir_audit::{
    chain::Head,
    proto::{Record, record::Event},
};

use super::{AsJson, readable::Hex};
use crate::{
    Error, Result,
    model::batch::{StoredBatch, decode_record},
    time,
};

/// The fields that are common to all records of one batch.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BatchView {
    pub first: u64,
    pub last: u64,
    pub previous: String,
    pub key_id: String,
    pub signature: String,
    pub received_micros: i64,
    pub missing: u64,
    pub fork: bool,
}

pub struct RecordView<'a> {
    pub position: u64,
    /// The record's chain, number and hash.
    pub head: Head,
    pub record: Record,
    pub bytes: &'a [u8],
    pub batch: Rc<BatchView>,
}

impl<'a> RecordView<'a> {
    /// The version of the JSON form.
    pub const VERSION: u32 = 1;

    pub fn from_batch(stored: &'a StoredBatch) -> Result<Vec<Self>> {
        let StoredBatch { entry, batch } = stored;
        let shared = Rc::new(BatchView {
            first: entry.first,
            last: entry.head.number,
            previous: hex::encode(&batch.previous),
            key_id: entry.key.to_string(),
            signature: BASE64_STANDARD.encode(&batch.signature),
            received_micros: entry.received,
            missing: entry.placement.missing,
            fork: entry.placement.fork,
        });
        let mut head =
            batch.get_base_head().map_err(|cause| Error::Corrupt(format!("{entry}: {cause}")))?;
        let view = |(position, bytes)| {
            head = head.append_record(bytes);
            let record = decode_record(position, bytes)?;
            Ok(Self { position, head, record, bytes, batch: shared.clone() })
        };
        stored.records().map(view).collect()
    }
}

impl Serialize for RecordView<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut fields = out.serialize_map(None)?;
        fields.serialize_entry("version", &Self::VERSION)?;
        fields.serialize_entry("position", &self.position)?;
        fields.serialize_entry("chain", &Hex(&self.head.chain))?;
        fields.serialize_entry("number", &self.head.number)?;
        fields.serialize_entry("hash", &Hex(&self.head.hash))?;
        fields.serialize_entry(
            "time",
            &time::format_rfc3339(time::clamp_record_time(self.record.time_micros)),
        )?;
        fields.serialize_entry("workload", &AsJson(&self.record.workload))?;
        match &self.record.event {
            Some(Event::Open(status)) => fields.serialize_entry("open", &AsJson(status))?,
            Some(Event::Heartbeat(status)) => {
                fields.serialize_entry("heartbeat", &AsJson(status))?
            }
            Some(Event::Call(call)) => fields.serialize_entry("call", &AsJson(call))?,
            Some(Event::Approval(approval)) => {
                fields.serialize_entry("approval", &AsJson(approval))?
            }
            None => {}
        }
        fields.serialize_entry("bytes", &BASE64_STANDARD.encode(self.bytes))?;
        fields.serialize_entry("batch", &*self.batch)?;
        fields.end()
    }
}
