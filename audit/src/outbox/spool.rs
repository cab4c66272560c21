//! Unsent records, stored in the proxy's shared memory so that they survive the VM that wrote them.
//!
//! Each VM leases a slot: a page of its newest records, a queue of full pages, and a copy of its
//! unacknowledged batches. When a lease expires, another VM moves the slot's contents into its own.
//! Dequeuing is atomic, a VM uses its page only under a valid lease, and the collector ignores a
//! duplicate batch, so no record is duplicated even if the first VM was only suspended.

use std::time::Duration;

use prost::Message;

use crate::Timestamp;
use crate::chain::ChainId;
use crate::proto::CallId;

/// A VM that has not renewed its lease for this long is considered terminated.
pub const LEASE_DURATION: Duration = Duration::from_secs(4);
const RENEWAL_INTERVAL: Duration = Duration::from_millis(500);
/// The page size. Saving a record copies its page in one host call, whereas a queue push takes
/// three.
const PAGE_BYTES: usize = 4 << 10;
/// The host cannot delete keys, so slots are reused, and there is a fixed number of them.
const MAX_SLOTS: usize = 1024;

/// Memory that all VMs of one proxy share. It never holds a secret or payload.
pub trait SharedMemory {
    /// Returns the value of `key` and its version, or `None` if the key was never set.
    fn get(&self, key: &str) -> Option<(Vec<u8>, u32)>;
    fn set(&self, key: &str, value: &[u8]);
    /// Sets `key` only if its version equals `version`. `None` requires that it was never set.
    fn compare_and_swap(&self, key: &str, value: &[u8], version: Option<u32>) -> bool;
    /// Registers the queue `name`, so that each later push notifies this VM.
    fn open_queue(&self, name: &str) -> u32;
    fn push(&self, queue: u32, item: &[u8]);
    fn pop(&self, queue: u32) -> Option<Vec<u8>>;
}

impl<M: SharedMemory + ?Sized> SharedMemory for &M {
    fn get(&self, key: &str) -> Option<(Vec<u8>, u32)> {
        M::get(self, key)
    }

    fn set(&self, key: &str, value: &[u8]) {
        M::set(self, key, value);
    }

    fn compare_and_swap(&self, key: &str, value: &[u8], version: Option<u32>) -> bool {
        M::compare_and_swap(self, key, value, version)
    }

    fn open_queue(&self, name: &str) -> u32 {
        M::open_queue(self, name)
    }

    fn push(&self, queue: u32, item: &[u8]) {
        M::push(self, queue, item);
    }

    fn pop(&self, queue: u32) -> Option<Vec<u8>> {
        M::pop(self, queue)
    }
}

/// The ownership of a slot. An empty value means that the slot is free and empty. VMs of other
/// releases decode this message, so fields may only be added.
#[derive(Message)]
struct Lease {
    #[prost(bytes = "vec", tag = "1")]
    holder: Vec<u8>,
    #[prost(uint64, tag = "2")]
    expires_micros: u64,
    /// This slot's contribution to the backlog gauge.
    #[prost(int64, tag = "3")]
    gauge_value: i64,
}

/// The contents of a slot. Concatenating encoded pages merges them. As with `Lease`, fields may
/// only be added.
#[derive(Message)]
pub(super) struct Page {
    #[prost(bytes = "vec", repeated, tag = "1")]
    pub records: Vec<Vec<u8>>,
    /// The ids of the paused calls that depend on `records`.
    #[prost(message, repeated, tag = "2")]
    pub blocked_calls: Vec<CallId>,
    /// Signed batches. A page that has these has no `records`.
    #[prost(bytes = "vec", repeated, tag = "3")]
    pub signed_batches: Vec<Vec<u8>>,
}

struct Slot {
    index: usize,
    queue: u32,
    page_key: String,
    expires: Timestamp,
    gauge_value: i64,
}

pub(super) struct Spool<M> {
    memory: M,
    namespace: String,
    holder: ChainId,
    slot: Option<Slot>,
    /// The newest page, encoded.
    page: Vec<u8>,
    queued_bytes: usize,
    last_maintained: Timestamp,
}

impl<M: SharedMemory> Spool<M> {
    pub fn new(memory: M, family: &str, holder: ChainId) -> Self {
        let (namespace, page) = (family.into(), Vec::new());
        Self {
            memory,
            namespace,
            holder,
            slot: None,
            page,
            queued_bytes: 0,
            last_maintained: Timestamp::default(),
        }
    }

    pub fn get_byte_count(&self) -> usize {
        self.queued_bytes + self.page.len()
    }

    /// Appends `record`, and returns false if no slot is free. A record with a `blocked_call` is
    /// not saved to shared memory until the next record or `flush_page`: if a trap loses it, its
    /// call has not been forwarded.
    pub fn push_record(
        &mut self,
        record: Vec<u8>,
        blocked_call: Option<CallId>,
        now: Timestamp,
    ) -> bool {
        if !self.ensure_slot(now) {
            return false;
        }
        let page = Page {
            records: vec![record],
            blocked_calls: Vec::from_iter(blocked_call),
            signed_batches: vec![],
        };
        // Encoding into a `Vec` cannot fail.
        let _ = page.encode(&mut self.page);
        match &self.slot {
            _ if self.page.len() >= PAGE_BYTES => self.flush_page(now),
            Some(slot) if blocked_call.is_none() => self.memory.set(&slot.page_key, &self.page),
            _ => {}
        }
        true
    }

    /// Moves the newest page to the queue, which notifies this VM.
    pub fn flush_page(&mut self, now: Timestamp) {
        if let Some(page) = self.take_page(now) {
            self.enqueue_page(&page, now);
        }
    }

    /// Removes and returns the oldest page.
    pub fn pop_page(&mut self, now: Timestamp) -> Option<Page> {
        self.check_lease(now);
        let queued = self.memory.pop(self.slot.as_ref()?.queue);
        self.queued_bytes =
            queued.as_ref().map_or(0, |page| self.queued_bytes.saturating_sub(page.len()));
        Some(Page::decode(&*queued.or_else(|| self.take_page(now))?).unwrap_or_default())
    }

    pub fn save_signed_batches<'a>(
        &mut self,
        batches: impl Iterator<Item = &'a Vec<u8>>,
        now: Timestamp,
    ) {
        self.check_lease(now);
        if let Some(slot) = &self.slot {
            let page = Page { signed_batches: batches.cloned().collect(), ..Page::default() };
            self.memory.set(&self.format_key(slot.index, "sealed"), &page.encode_to_vec());
        }
    }

    /// Renews the lease and adopts expired slots. Returns the delta for the backlog gauge, which
    /// must be current because a graceful shutdown waits for it to reach zero.
    pub fn maintain_leases(&mut self, backlog: usize, now: Timestamp) -> i64 {
        let is_gauge_current =
            self.slot.as_ref().is_none_or(|slot| slot.gauge_value == backlog as i64);
        if is_gauge_current && now.abs_diff(self.last_maintained) < RENEWAL_INTERVAL {
            return 0;
        }
        self.last_maintained = now;
        let mut change = self.renew_lease(backlog as i64, now + LEASE_DURATION);
        for index in 0..MAX_SLOTS {
            let Some((lease, version)) = self.read_lease(index) else { break };
            if !lease.holder.is_empty()
                && lease.expires_micros < now.as_micros()
                && self.adopt_slot(index, version, now)
            {
                change -= lease.gauge_value;
            }
        }
        change
    }

    pub fn release_lease(&mut self) {
        self.renew_lease(
            self.slot.as_ref().map_or(0, |slot| slot.gauge_value),
            Timestamp::default(),
        );
    }

    pub fn register_queue(&self) {
        if let Some(slot) = &self.slot {
            self.memory.open_queue(&self.format_key(slot.index, "records"));
        }
    }

    fn take_page(&mut self, now: Timestamp) -> Option<Vec<u8>> {
        self.check_lease(now);
        let slot = self.slot.as_ref().filter(|_| !self.page.is_empty())?;
        self.memory.set(&slot.page_key, &[]);
        Some(std::mem::replace(&mut self.page, Vec::with_capacity(2 * PAGE_BYTES)))
    }

    fn enqueue_page(&mut self, page: &[u8], now: Timestamp) {
        if self.ensure_slot(now)
            && let Some(slot) = &self.slot
        {
            self.memory.push(slot.queue, page);
            self.queued_bytes += page.len();
        }
    }

    /// Renews a lease that is about to expire. After a long suspension, another VM may have adopted
    /// the slot and its contents.
    fn check_lease(&mut self, now: Timestamp) {
        if let Some(slot) = self.slot.as_ref().filter(|slot| slot.expires < now + RENEWAL_INTERVAL)
        {
            self.renew_lease(slot.gauge_value, now + LEASE_DURATION);
        }
    }

    fn ensure_slot(&mut self, now: Timestamp) -> bool {
        self.check_lease(now);
        if self.slot.is_none() {
            self.slot = self.claim_slot(now);
        }
        self.slot.is_some()
    }

    fn claim_slot(&self, now: Timestamp) -> Option<Slot> {
        let expires = now + LEASE_DURATION;
        let index = (0..MAX_SLOTS).find(|&index| match self.read_lease(index) {
            None => self.acquire_lease(index, None, expires, 0),
            Some((lease, version)) => {
                lease.holder.is_empty() && self.acquire_lease(index, Some(version), expires, 0)
            }
        })?;
        let queue = self.memory.open_queue(&self.format_key(index, "records"));
        Some(Slot {
            index,
            queue,
            page_key: self.format_key(index, "page"),
            expires,
            gauge_value: 0,
        })
    }

    /// Returns the delta for the backlog gauge. Releases the slot if another VM has adopted it.
    fn renew_lease(&mut self, gauge_value: i64, expires: Timestamp) -> i64 {
        let Some(slot) = self.slot.take() else { return 0 };
        let is_renewed = self.read_lease(slot.index).is_some_and(|(lease, version)| {
            lease.holder == self.holder
                && self.acquire_lease(slot.index, Some(version), expires, gauge_value)
        });
        if !is_renewed {
            (self.page, self.queued_bytes) = (Vec::new(), 0);
            return 0;
        }
        self.slot = Some(Slot { expires, gauge_value, ..slot });
        gauge_value - slot.gauge_value
    }

    fn adopt_slot(&mut self, index: usize, version: u32, now: Timestamp) -> bool {
        if !self.acquire_lease(index, Some(version), now + LEASE_DURATION, 0) {
            return false;
        }
        self.adopt_key(&self.format_key(index, "sealed"), now);
        let queue = self.memory.open_queue(&self.format_key(index, "records"));
        while let Some(page) = self.memory.pop(queue) {
            self.enqueue_page(&page, now);
        }
        self.adopt_key(&self.format_key(index, "page"), now);
        self.memory.set(&self.format_key(index, "lease"), &[]);
        true
    }

    fn adopt_key(&mut self, key: &str, now: Timestamp) {
        if let Some((page, _)) = self.memory.get(key).filter(|(page, _)| !page.is_empty()) {
            self.enqueue_page(&page, now);
            self.memory.set(key, &[]);
        }
    }

    fn read_lease(&self, index: usize) -> Option<(Lease, u32)> {
        let (lease, version) = self.memory.get(&self.format_key(index, "lease"))?;
        Some((Lease::decode(&*lease).unwrap_or_default(), version))
    }

    fn acquire_lease(
        &self,
        index: usize,
        version: Option<u32>,
        expires: Timestamp,
        gauge_value: i64,
    ) -> bool {
        let lease = Lease {
            holder: self.holder.to_vec(),
            expires_micros: expires.as_micros(),
            gauge_value,
        };
        self.memory.compare_and_swap(
            &self.format_key(index, "lease"),
            &lease.encode_to_vec(),
            version,
        )
    }

    /// Builds a shared-memory key. It has a product prefix because Istio gives all plugins one
    /// namespace.
    fn format_key(&self, index: usize, part: &str) -> String {
        format!("mcp-weir/{}/{index}/{part}", self.namespace)
    }
}
