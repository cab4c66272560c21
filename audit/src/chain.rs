//! The hash chain of records, and the signature that covers one batch of it.

use sha2::{Digest as _, Sha256};

use crate::keys::{KeyId, PublicKey, SigningKey};
use crate::proto::Batch;

const RECORD_LABEL: &[u8] = b"mcp-weir/record/v1\0";
const BATCH_LABEL: &[u8] = b"mcp-weir/batch/v1\0";

pub type ChainId = [u8; 16];
pub type Hash = [u8; 32];

/// The state of a chain: the sequence number and hash of its latest record.
///
/// A writer starts from [`Head::before_first_record`] and calls [`Head::sign_batch`] for each batch
/// in order. A verifier recomputes the same heads with [`Head::append_record`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Head {
    pub chain: ChainId,
    pub number: u64,
    pub hash: Hash,
}

impl Head {
    /// Returns the head of an empty chain.
    pub fn before_first_record(chain: ChainId) -> Self {
        Self { chain, number: 0, hash: [0; 32] }
    }

    /// Returns the head that results from appending the encoded `record`.
    #[must_use]
    pub fn append_record(&self, record: &[u8]) -> Self {
        let number = self.number.saturating_add(1);
        let hash = Sha256::new()
            .chain_update(RECORD_LABEL)
            .chain_update(self.chain)
            .chain_update(number.to_be_bytes())
            .chain_update(self.hash)
            .chain_update(record);
        Self { chain: self.chain, number, hash: hash.finalize().into() }
    }

    /// Signs `records` as the chain's next batch and advances the head past them.
    pub fn sign_batch(&mut self, records: Vec<Vec<u8>>, key: &SigningKey) -> Batch {
        let span = Span::from_records(*self, &records);
        *self = span.head;
        Batch {
            chain_id: span.base.chain.to_vec(),
            first: span.base.number.saturating_add(1),
            previous: span.base.hash.to_vec(),
            records,
            key_id: key.get_id().0,
            signature: key.sign(&span.encode_signed_message(key.get_id())).to_vec(),
        }
    }
}

/// The range of a chain that one signature covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    /// The head before the first record of the range.
    pub base: Head,
    pub head: Head,
}

impl Span {
    pub fn from_records(base: Head, records: &[impl AsRef<[u8]>]) -> Self {
        Self {
            base,
            head: records.iter().fold(base, |head, record| head.append_record(record.as_ref())),
        }
    }

    pub fn encode_signed_message(&self, key: KeyId) -> Vec<u8> {
        [
            BATCH_LABEL,
            &key.0.to_be_bytes(),
            &self.base.chain,
            &self.base.number.saturating_add(1).to_be_bytes(),
            &self.head.number.to_be_bytes(),
            &self.base.hash,
            &self.head.hash,
        ]
        .concat()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidBatchError {
    #[error("the batch is empty, or its chain id, range or previous hash is malformed")]
    Malformed,
    #[error("the signature does not match the records")]
    Signature,
}

impl Batch {
    /// Returns the head that precedes the batch, according to its unverified fields.
    pub fn get_base_head(&self) -> Result<Head, InvalidBatchError> {
        // Stores represent record numbers as signed integers, so `last` must fit in an `i64`.
        let last = self.first.checked_add(self.records.len() as u64);
        if self.records.is_empty() || last.is_none_or(|last| i64::try_from(last).is_err()) {
            return Err(InvalidBatchError::Malformed);
        }
        Ok(Head {
            chain: self.chain_id.as_slice().try_into().map_err(|_| InvalidBatchError::Malformed)?,
            number: self.first.checked_sub(1).ok_or(InvalidBatchError::Malformed)?,
            hash: self.previous.as_slice().try_into().map_err(|_| InvalidBatchError::Malformed)?,
        })
    }

    pub fn verify(&self, key: &PublicKey) -> Result<Span, InvalidBatchError> {
        let span = Span::from_records(self.get_base_head()?, &self.records);
        let signed = span.encode_signed_message(KeyId(self.key_id));
        if key.verify_signature(&signed, &self.signature) {
            Ok(span)
        } else {
            Err(InvalidBatchError::Signature)
        }
    }
}
