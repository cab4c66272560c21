//! The state that all workers of one Envoy share, other than unsent records.

use std::cell::{Cell, OnceCell};
use std::time::Duration;

use prost::Message;
use weir_audit::{Digest, Timestamp};
use weir_engine::exchange::{BufferPool, Environment};
use weir_engine::limits::SHARED_BUFFER_BYTES;

use crate::host::Host;

const RENEWAL_INTERVAL: Duration = Duration::from_secs(1);
/// The share of a VM that trapped or was replaced is removed after this time.
const LEASE_DURATION: Duration = Duration::from_secs(10);

/// The stored form of a [`SharedCounter`]. VMs of other releases decode it, so fields may only be added.
#[derive(Message)]
struct Shares {
    #[prost(message, repeated, tag = "1")]
    shares: Vec<Share>,
}

#[derive(Message)]
struct Share {
    #[prost(bytes = "vec", tag = "1")]
    holder: Vec<u8>,
    #[prost(uint64, tag = "2")]
    bytes: u64,
    #[prost(uint64, tag = "3")]
    expires_micros: u64,
}

/// One holder's share of a byte count that is summed over all VMs. A share expires unless it is set
/// again within `LEASE_DURATION`.
pub struct SharedCounter {
    key: &'static str,
    holder: OnceCell<[u8; 16]>,
    share: Cell<usize>,
    /// The total of the other holders, as of the last update.
    others: Cell<usize>,
    update_time: Cell<Timestamp>,
}

impl SharedCounter {
    pub fn new(key: &'static str) -> Self {
        Self {
            key,
            holder: OnceCell::new(),
            share: Cell::new(0),
            others: Cell::new(0),
            update_time: Cell::default(),
        }
    }

    pub fn get_share(&self) -> usize {
        self.share.get()
    }

    pub fn get_total(&self) -> usize {
        self.share.get().saturating_add(self.others.get())
    }

    /// Sets the share to `select_share` of the other holders' total, unless that is `None`.
    pub fn try_set_share(
        &self,
        host: &dyn Host,
        now: Timestamp,
        select_share: impl Fn(usize) -> Option<usize>,
    ) -> bool {
        let holder = self.holder.get_or_init(|| host.generate_random_bytes().unwrap_or_default());
        loop {
            let (value, version) = host.get(self.key).unzip();
            let mut shares = Shares::decode(&*value.unwrap_or_default()).unwrap_or_default().shares;
            shares.retain(|share| share.holder != holder && share.expires_micros > now.as_micros());
            let others = shares.iter().map(|share| share.bytes).sum::<u64>();
            self.others.set(usize::try_from(others).unwrap_or(usize::MAX));
            let Some(bytes) = select_share(self.others.get()) else { return false };
            if bytes == 0 && self.share.get() == 0 {
                return true;
            }
            let expires_micros = (now + LEASE_DURATION).as_micros();
            shares.push(Share { holder: holder.into(), bytes: bytes as u64, expires_micros });
            if host.compare_and_swap(self.key, &Shares { shares }.encode_to_vec(), version) {
                self.share.set(bytes);
                self.update_time.set(now);
                return true;
            }
        }
    }
}

/// The message buffers of one VM, and its claim on `SHARED_BUFFER_BYTES`. All plugins of the VM
/// share one, and call `renew_claim` on each tick.
pub struct BufferBudget {
    pub pool: BufferPool,
    claim: SharedCounter,
}

impl Default for BufferBudget {
    fn default() -> Self {
        Self { pool: BufferPool::default(), claim: SharedCounter::new("mcp-weir/buffer-claims") }
    }
}

impl BufferBudget {
    pub fn renew_claim(&self, host: &dyn Host, now: Timestamp) {
        let bytes = self.claim.get_share();
        if bytes > 0 && now.abs_diff(self.claim.update_time.get()) >= RENEWAL_INTERVAL {
            self.claim.try_set_share(host, now, |_| Some(bytes));
        }
    }

    /// Raises the claim to `bytes`, unless the other VMs have claimed too much.
    pub fn try_claim(&self, host: &dyn Host, bytes: usize, now: Timestamp) -> bool {
        let select_share =
            |others: usize| (others.saturating_add(bytes) <= SHARED_BUFFER_BYTES).then_some(bytes);
        self.claim.try_set_share(host, now, select_share)
    }
}

/// The hash of the rule file that a plugin rejected last. The VM that rejects it has no chain, so
/// it stores the hash, and the workers read it on each tick for their heartbeats.
pub struct RejectedRules {
    key: String,
}

impl RejectedRules {
    pub fn new(namespace: &str) -> Self {
        Self { key: format!("mcp-weir/rejected-rules/{namespace}") }
    }

    pub fn get_hash(&self, host: &dyn Host) -> Option<Digest> {
        let (value, _) = host.get(&self.key).filter(|(value, _)| !value.is_empty())?;
        Digest::decode(&*value).ok()
    }

    pub fn set_hash(&self, host: &dyn Host, hash: Option<&Digest>) {
        if self.get_hash(host).as_ref() != hash {
            host.set(&self.key, &hash.map(Message::encode_to_vec).unwrap_or_default());
        }
    }
}

/// The engine's view of the host during one event. It reads the time at most once.
pub struct EventEnvironment<'a> {
    host: &'a dyn Host,
    budget: &'a BufferBudget,
    time: OnceCell<Timestamp>,
}

impl<'a> EventEnvironment<'a> {
    pub fn new(host: &'a dyn Host, budget: &'a BufferBudget) -> Self {
        Self { host, budget, time: OnceCell::new() }
    }
}

/// Envoy cannot delete a key, so cancellations are stored in 256 slots, selected by digest. A
/// collision overwrites the older one, whose call is then recorded as unanswered.
fn format_cancellation_slot(key: &Digest) -> String {
    format!("mcp-weir/cancellations/{}", key.as_bytes().first().unwrap_or(&0))
}

impl Environment for EventEnvironment<'_> {
    fn get_time(&self) -> Timestamp {
        *self.time.get_or_init(|| self.host.get_time())
    }

    fn get_connection_id(&self) -> u64 {
        self.host.get_connection_id()
    }

    fn try_claim_buffer_bytes(&self, bytes: usize) -> bool {
        self.budget.try_claim(self.host, bytes, self.get_time())
    }

    fn store_cancellation(&self, key: &Digest) {
        let value = [key.as_bytes(), &self.get_time().as_micros().to_le_bytes()].concat();
        self.host.set(&format_cancellation_slot(key), &value);
    }

    fn get_cancellation_time(&self, key: &Digest) -> Option<Timestamp> {
        let (value, _) = self.host.get(&format_cancellation_slot(key))?;
        let micros = value.strip_prefix(key.as_bytes())?.try_into().ok()?;
        Some(Timestamp::from_micros(u64::from_le_bytes(micros)))
    }
}
