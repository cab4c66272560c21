//! Validates a batch's key, signature and records before it is stored.

use std::sync::atomic::{AtomicI64, Ordering};

use prost::Message;
use weir_audit::{
    Name,
    chain::InvalidBatchError,
    keys::KeyId,
    proto::{Batch, Receipt, Record},
};

use crate::{
    store::ledger::AdmittedBatch,
    time,
    trust::{Role, TrustedKey, TrustedKeys},
};

/// Every valid record is larger. The limit bounds the memory that decoding a batch can allocate.
const MIN_RECORD_BYTES: usize = 8;

#[derive(Debug, thiserror::Error)]
pub enum AdmissionError {
    #[error("key {0} is not a gateway's key in the trusted keys")]
    UnknownKey(KeyId),
    #[error("key {0} is retired")]
    RetiredKey(KeyId),
    #[error("key {0} may not sign this record of the workload {1:?}")]
    WrongWorkload(KeyId, String),
    #[error("under key {0}, {1}")]
    InvalidBatch(KeyId, InvalidBatchError),
    #[error("key {0} signed bytes that are not a record")]
    InvalidRecord(KeyId),
}

impl AdmissionError {
    pub fn to_receipt(&self) -> Receipt {
        match self {
            Self::UnknownKey(_) | Self::RetiredKey(_) | Self::WrongWorkload(..) => {
                Receipt::KeyRefused
            }
            Self::InvalidBatch(..) | Self::InvalidRecord(_) => Receipt::Rejected,
        }
    }
}

pub fn validate_batch(
    batch: Batch,
    keys: &TrustedKeys,
    now: i64,
) -> Result<(AdmittedBatch, &TrustedKey), AdmissionError> {
    let id = KeyId(batch.key_id);
    let key = keys
        .get(id)
        .filter(|key| key.role == Role::Gateway)
        .ok_or(AdmissionError::UnknownKey(id))?;
    if key.is_retired_at(time::from_micros(now)) {
        return Err(AdmissionError::RetiredKey(id));
    }
    let span = batch.verify(&key.key).map_err(|cause| AdmissionError::InvalidBatch(id, cause))?;
    let mut records = Vec::new();
    for bytes in &batch.records {
        let record = Record::decode(&bytes[..]).ok().filter(|_| bytes.len() >= MIN_RECORD_BYTES);
        let record = record.ok_or(AdmissionError::InvalidRecord(id))?;
        if !key.may_sign(&record) {
            let workload = record.workload.as_ref().map_or("", Name::as_str);
            return Err(AdmissionError::WrongWorkload(id, workload.chars().take(200).collect()));
        }
        records.push(record);
    }
    Ok((AdmittedBatch { batch, span, records, received: now }, key))
}

/// Logs at most one rejection per second, because an unauthenticated client can cause them.
#[derive(Default)]
pub struct RejectionLogLimiter(AtomicI64);

impl RejectionLogLimiter {
    pub fn log_rejection(&self, refusal: &AdmissionError) {
        let second = time::now() / time::SECOND;
        if self.0.swap(second, Ordering::Relaxed) != second {
            log::warn!("refused a batch: {refusal}");
        }
    }
}
