//! The decisions on recent calls. They make a retried batch idempotent, and let a call that was not
//! forwarded be removed from its counters.

use prost::Message;
use sha2::{Digest, Sha256};

use super::state::StateValue;
use crate::{model::call_row::CallPart, store::totals::MINUTE};

/// Far longer than a call waits for its acknowledgement.
pub const DECISION_LIFETIME: i64 = 10 * MINUTE;
/// A gateway numbers its calls consecutively, so a batch usually writes one or two pages.
const CALLS_PER_PAGE: u64 = 32;

#[derive(Clone, PartialEq, Message)]
pub struct CallDecision {
    /// The index of the rule's check that matched.
    #[prost(uint32, optional, tag = "1")]
    pub rule_check: Option<u32>,
    /// The index of the limit's check that refused the call.
    #[prost(uint32, optional, tag = "2")]
    pub limit_check: Option<u32>,
    #[prost(uint32, optional, tag = "3")]
    pub observed_check: Option<u32>,
    #[prost(uint64, tag = "4")]
    pub retry_after_micros: u64,
    /// The time under which the call is in its counters.
    #[prost(int64, optional, tag = "5")]
    pub counted_at: Option<i64>,
    /// The counters that omit the call although it passed: their `after` condition did not hold,
    /// or they are observed and were full.
    #[prost(fixed64, repeated, tag = "6")]
    pub skipped_counters: Vec<u64>,
    /// True once the gateway has reported that it did not forward the call.
    #[prost(bool, tag = "7")]
    pub is_released: bool,
}

/// The decisions on up to `CALLS_PER_PAGE` consecutive calls of one gateway VM.
#[derive(Message)]
pub struct DecisionPage {
    #[prost(btree_map = "uint64, message", tag = "1")]
    pub decisions: std::collections::BTreeMap<u64, CallDecision>,
}

/// Returns the id of the call's page and its key in the page. The workload is hashed too, so that
/// a gateway cannot address the calls of another.
pub fn locate_decision(call: &CallPart<'_>) -> (u64, u64) {
    let hash = Sha256::new()
        .chain_update(call.id.origin.to_le_bytes())
        .chain_update(call.workload)
        .finalize();
    let first_page = hash.first_chunk().copied().map_or(0, u64::from_le_bytes);
    (first_page.wrapping_add(call.id.serial / CALLS_PER_PAGE), call.id.serial % CALLS_PER_PAGE)
}

impl StateValue for DecisionPage {
    const KIND: u64 = 2;

    fn from_bytes(bytes: &[u8]) -> Option<Self> {
        Self::decode(bytes).ok()
    }

    fn to_bytes(&self) -> Vec<u8> {
        self.encode_to_vec()
    }
}
