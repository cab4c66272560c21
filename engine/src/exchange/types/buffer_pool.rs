//! The memory budget for the incomplete messages of one worker.
//!
//! Envoy's backpressure does not apply to bytes that the filter has removed from a stream, so this
//! pool is their only bound. Wasm memory never shrinks, so a worker's peak usage stays resident.
//! Capacity above `WORKER_BUFFER_BYTES` is therefore claimed from a budget that all workers share,
//! and is not returned while the VM runs.

use std::{cell::RefCell, collections::BTreeMap, rc::Rc, time::Duration};

use weir_audit::{Timestamp, proto::Refusal};

use super::EventContext;
use crate::limits::{MAX_MESSAGE_BYTES, SMALL_MESSAGE_BYTES, WORKER_BUFFER_BYTES};

/// The capacity that only messages of up to `SMALL_MESSAGE_BYTES` can use.
const SMALL_RESERVE_BYTES: usize = WORKER_BUFFER_BYTES - MAX_MESSAGE_BYTES;
/// A larger message is buffered in pages, which any other message can reuse. With one contiguous
/// allocation for each message, fragmentation would multiply the VM's resident memory.
const MAX_FIRST_PAGE_BYTES: usize = 1 << 20;
const PAGE_BYTES: usize = 256 << 10;
const CLAIM_STEP_BYTES: usize = 4 << 20;
/// The age at which a message is evicted before younger ones. It is measured from the first byte,
/// so a slow sender does not count as making progress.
const STALL_TIMEOUT: Duration = Duration::from_secs(1);

/// A handle to the buffers of one worker, which every [`MessageBuffer`] of that worker clones.
#[derive(Clone, Default)]
pub struct BufferPool(Rc<RefCell<PoolState>>);

#[derive(Default)]
struct PoolState {
    entries: BTreeMap<u64, Entry>,
    last_id: u64,
    total_bytes: usize,
    large_bytes: usize,
    /// This worker's share of `SHARED_BUFFER_BYTES`.
    claimed_bytes: usize,
}

struct Entry {
    /// Empty for a paused message, which is stored in Envoy's buffer and cannot be evicted.
    pages: Vec<Vec<u8>>,
    size: usize,
    start_time: Timestamp,
}

impl Entry {
    fn append(&mut self, mut chunk: &[u8], content_length: Option<usize>) {
        self.size += chunk.len();
        if self.pages.is_empty() {
            self.pages.push(Vec::new());
        }
        if let [first] = &mut *self.pages
            && self.size > first.capacity()
        {
            // `content_length` is untrusted, so the capacity approaches it in factors of four.
            let limit = content_length.filter(|&length| length >= self.size).unwrap_or(usize::MAX);
            let limit = limit.min(MAX_FIRST_PAGE_BYTES);
            let steps = std::iter::successors(Some(limit), |step| Some(step / 4));
            let capacity = steps.take_while(|&step| step >= self.size).last().unwrap_or(limit);
            first.reserve_exact(capacity.saturating_sub(first.len()));
        }
        while let Some(page) = self.pages.last_mut() {
            let length = chunk.len().min(page.capacity() - page.len());
            page.extend_from_slice(chunk.split_off(..length).unwrap_or_default());
            if chunk.is_empty() {
                break;
            }
            self.pages.push(Vec::with_capacity(PAGE_BYTES));
        }
    }

    fn into_bytes(self) -> Vec<u8> {
        match <[_; 1]>::try_from(self.pages) {
            Ok([page]) => page,
            Err(pages) => {
                // The spare capacity takes the bytes that follow the message in its last chunk.
                let length = pages.iter().map(Vec::len).sum::<usize>();
                let mut bytes = Vec::with_capacity(length + length.min(1 << 10));
                pages.into_iter().for_each(|page| bytes.extend_from_slice(&page));
                bytes
            }
        }
    }
}

fn count_large_bytes(size: usize) -> usize {
    if size > SMALL_MESSAGE_BYTES { size } else { 0 }
}

impl PoolState {
    fn allocate_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    fn insert(&mut self, id: u64, entry: Entry) {
        self.total_bytes += entry.size;
        self.large_bytes += count_large_bytes(entry.size);
        self.entries.insert(id, entry);
    }

    fn remove(&mut self, id: u64) -> Option<Entry> {
        let entry = self.entries.remove(&id)?;
        self.total_bytes -= entry.size;
        self.large_bytes -= count_large_bytes(entry.size);
        Some(entry)
    }

    /// Claims capacity, or evicts other messages, until a message of `size` bytes fits. Stalled
    /// messages are evicted first, largest first. Returns false if the message itself is next.
    fn evict_until_fits(
        &mut self,
        size: usize,
        start_time: Timestamp,
        context: &EventContext,
    ) -> bool {
        let now = context.get_time();
        let rank = |size: usize, start_time| (now.duration_since(start_time) > STALL_TIMEOUT, size);
        loop {
            let is_large = size > SMALL_MESSAGE_BYTES;
            let large_demand =
                if is_large { self.large_bytes + size + SMALL_RESERVE_BYTES } else { 0 };
            let demand = large_demand.max(self.total_bytes + size);
            let claim =
                demand.saturating_sub(WORKER_BUFFER_BYTES).next_multiple_of(CLAIM_STEP_BYTES);
            if claim <= self.claimed_bytes || context.environment.try_claim_buffer_bytes(claim) {
                self.claimed_bytes = self.claimed_bytes.max(claim);
                return true;
            }
            let victim = (self.entries.iter())
                .filter(|(_, entry)| context.is_enforcing() && !entry.pages.is_empty())
                .filter(|(_, entry)| large_demand < demand || entry.size > SMALL_MESSAGE_BYTES)
                .map(|(&id, entry)| (rank(entry.size, entry.start_time), id))
                .max();
            match victim {
                Some((victim_rank, id)) if victim_rank >= rank(size, start_time) => self.remove(id),
                _ => return false,
            };
        }
    }
}

/// The bytes of one message that have arrived so far.
///
/// A reader owns one buffer and reuses it for each message: `push` for each chunk, then `take`. The
/// pool owns the bytes, so that it can evict them while their stream is idle.
pub(in crate::exchange) struct MessageBuffer {
    pool: BufferPool,
    id: Option<u64>,
    pub content_length: Option<usize>,
    received_bytes: usize,
}

impl MessageBuffer {
    pub fn new(pool: &BufferPool) -> Self {
        Self { pool: pool.clone(), id: None, content_length: None, received_bytes: 0 }
    }

    pub fn is_empty(&self) -> bool {
        self.id.is_none()
    }

    /// Counts a chunk of the body, buffered or not. Returns true if it completes `content_length`.
    pub fn count_chunk(&mut self, chunk: &[u8]) -> bool {
        self.received_bytes = self.received_bytes.saturating_add(chunk.len());
        self.content_length == Some(self.received_bytes)
    }

    /// Returns the declared body size, or the size received so far if none is declared.
    pub fn get_body_size(&self) -> usize {
        self.content_length.unwrap_or(self.received_bytes)
    }

    pub fn is_evicted(&self) -> bool {
        self.id.is_some_and(|id| !self.pool.0.borrow().entries.contains_key(&id))
    }

    /// Appends `chunk`. On failure, the earlier chunks stay buffered unless they were evicted.
    pub fn push(&mut self, chunk: &[u8], context: &EventContext<'_>) -> Result<(), Refusal> {
        let mut pool = self.pool.0.borrow_mut();
        let (id, mut entry) = match self.id {
            Some(id) => (id, pool.remove(id).ok_or(Refusal::Overloaded)?),
            None => {
                let start_time = context.get_time();
                (pool.allocate_id(), Entry { pages: Vec::new(), size: 0, start_time })
            }
        };
        let size = entry.size.saturating_add(chunk.len());
        let result = if size > MAX_MESSAGE_BYTES {
            Err(Refusal::TooLarge)
        } else if !pool.evict_until_fits(size, entry.start_time, context) {
            Err(Refusal::Overloaded)
        } else {
            entry.append(chunk, self.content_length);
            Ok(())
        };
        pool.insert(id, entry);
        self.id = Some(id);
        result
    }

    /// Counts a large message that is paused in Envoy's buffer, until the next `take`.
    pub fn count_paused_message(&mut self, size: usize, context: &EventContext<'_>) {
        if size > SMALL_MESSAGE_BYTES {
            let mut pool = self.pool.0.borrow_mut();
            let id = *self.id.insert(pool.allocate_id());
            pool.insert(id, Entry { pages: Vec::new(), size, start_time: context.get_time() });
        }
    }

    /// Removes and returns the buffered bytes, or `None` if they were evicted.
    pub fn take(&mut self) -> Option<Vec<u8>> {
        match self.id.take() {
            Some(id) => self.pool.0.borrow_mut().remove(id).map(Entry::into_bytes),
            None => Some(Vec::new()),
        }
    }
}

impl Drop for MessageBuffer {
    fn drop(&mut self) {
        self.take();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::exchange::tests::Worker;
    use crate::limits::SHARED_BUFFER_BYTES;

    const MIB: usize = 1 << 20;

    fn fill_buffer(worker: &mut Worker, size: usize) -> (MessageBuffer, Result<(), Refusal>) {
        let mut buffer = MessageBuffer::new(&worker.pool);
        let result = buffer.push(&vec![0; size], &worker.create_context());
        (buffer, result)
    }

    #[test]
    fn a_stalled_message_is_evicted_for_a_larger_active_one() {
        let worker = &mut Worker::default();
        let count = (MAX_MESSAGE_BYTES + SHARED_BUFFER_BYTES) / (8 * MIB) - 1;
        let mut stalled: Vec<_> = (0..count).map(|n| fill_buffer(worker, 8 * MIB + n).0).collect();
        assert_eq!(fill_buffer(worker, 9 * MIB).1, Err(Refusal::Overloaded));
        worker.environment.advance_time(2 * STALL_TIMEOUT);
        assert_eq!(fill_buffer(worker, 9 * MIB).1, Ok(()));
        let context = worker.create_context();
        assert_eq!(stalled[count - 1].push(b" ", &context), Err(Refusal::Overloaded));
        assert_eq!(stalled[0].push(b" ", &context), Ok(()));
    }

    #[test]
    fn large_messages_leave_capacity_for_small_ones_and_all_bytes_are_released() {
        let worker = &mut Worker::default();
        let large: Vec<_> = (0..200).map(|_| fill_buffer(worker, MIB)).collect();
        assert_eq!(worker.pool.0.borrow().large_bytes, MAX_MESSAGE_BYTES + SHARED_BUFFER_BYTES);
        let small: Vec<_> = (0..100).map(|_| fill_buffer(worker, SMALL_MESSAGE_BYTES)).collect();
        assert!(small.iter().all(|(buffer, result)| result.is_ok() && !buffer.is_evicted()));
        drop((large, small));
        let pool = worker.pool.0.borrow();
        assert_eq!((pool.total_bytes, pool.entries.len()), (0, 0));
    }

    #[test]
    fn a_message_is_reassembled_from_its_pages_for_any_chunk_size() {
        let worker = &mut Worker::default();
        let message: Vec<_> = (0..2 * MIB + 1).map(|index| (index % 251) as u8).collect();
        for chunk_size in [1000, PAGE_BYTES, MIB + 1, message.len()] {
            let mut buffer = MessageBuffer::new(&worker.pool);
            for chunk in message.chunks(chunk_size) {
                buffer.push(chunk, &worker.create_context()).unwrap();
            }
            assert!(buffer.take().unwrap() == message, "{chunk_size}");
        }
    }

    #[test]
    fn a_worker_without_a_claim_buffers_exactly_one_message_of_the_maximum_size() {
        let worker = &mut Worker::default();
        worker.environment.shared_buffer_bytes = 0;
        let (mut buffer, result) = fill_buffer(worker, MAX_MESSAGE_BYTES);
        assert_eq!(result, Ok(()));
        assert_eq!(buffer.push(b" ", &worker.create_context()), Err(Refusal::TooLarge));
        assert_eq!(fill_buffer(worker, MIB).1, Ok(()));
        assert!(buffer.is_evicted());
    }
}
