//! An in-memory host with Envoy's buffering behaviour, for one stream at a time.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, VecDeque};
use std::{ops::Range, time::Duration};

use weir_audit::{Timestamp, outbox::SharedMemory};
use weir_engine::exchange::{HeaderEdit, LocalReply};

use crate::host::{Direction, Host, MetricKind};

#[derive(Default)]
pub struct FakeHost {
    pub time: Cell<Timestamp>,
    pub stream: RefCell<FakeStream>,
    /// The batch of the gRPC call that is in flight.
    pub submitted_batch: RefCell<Option<Vec<u8>>>,
    values: RefCell<HashMap<String, (Vec<u8>, u32)>>,
    queues: RefCell<Vec<(String, VecDeque<Vec<u8>>)>>,
    random_counter: Cell<u8>,
}

#[derive(Default)]
pub struct FakeStream {
    pub protocol: &'static str,
    pub request: FakeMessage,
    pub response: FakeMessage,
    /// The direction whose body or trailers callback is running.
    pub writable_direction: Option<Direction>,
    pub reply_status: Option<u32>,
    pub is_resumed: bool,
    pub is_reset: bool,
}

#[derive(Default)]
pub struct FakeMessage {
    pub headers: Vec<(String, Vec<u8>)>,
    pub buffer: Vec<u8>,
    pub is_paused: bool,
    pub forwarded: Vec<u8>,
    pub is_end_forwarded: bool,
}

impl FakeStream {
    pub fn get_message(&mut self, direction: Direction) -> &mut FakeMessage {
        match direction {
            Direction::Request => &mut self.request,
            Direction::Response => &mut self.response,
        }
    }
}

impl Host for FakeHost {
    fn get_time(&self) -> Timestamp {
        self.time.get()
    }

    fn get_property(&self, path: &[&str]) -> Option<Vec<u8>> {
        (path == ["request", "protocol"]).then(|| self.stream.borrow().protocol.into())
    }

    fn get_environment_variable(&self, _name: &str) -> Option<String> {
        Some("11".repeat(32))
    }

    fn generate_random_bytes(&self) -> Option<[u8; 16]> {
        self.random_counter.update(|counter| counter + 1);
        Some([self.random_counter.get(); _])
    }

    fn get_headers(&self, direction: Direction) -> Vec<(String, Vec<u8>)> {
        self.stream.borrow_mut().get_message(direction).headers.clone()
    }

    fn edit_header(&self, _direction: Direction, _edit: &HeaderEdit) {}

    fn read_body(&self, direction: Direction, range: Range<usize>) -> Vec<u8> {
        self.stream.borrow_mut().get_message(direction).buffer[range].to_vec()
    }

    fn replace_body(&self, direction: Direction, size: usize, bytes: &[u8]) {
        let mut stream = self.stream.borrow_mut();
        assert_eq!(stream.writable_direction, Some(direction), "the body is not writable");
        let message = stream.get_message(direction);
        assert!(
            !message.is_paused || bytes.len() <= size.max(32 << 10),
            "the paused body may overflow"
        );
        assert_eq!(size, message.buffer.len());
        message.buffer = bytes.into();
    }

    fn send_local_reply(&self, reply: &LocalReply) {
        assert_eq!(self.stream.borrow_mut().reply_status.replace(reply.status), None);
    }

    fn select_stream(&self, _id: u32) -> bool {
        true
    }

    fn resume_request(&self) {
        self.stream.borrow_mut().is_resumed = true;
    }

    fn resume_response(&self) {
        self.stream.borrow_mut().is_resumed = true;
    }

    fn reset_stream(&self) {
        self.stream.borrow_mut().is_reset = true;
    }

    fn submit_batch(&self, _service: &str, batch: &[u8], _timeout: Duration) -> bool {
        assert_eq!(self.submitted_batch.replace(Some(batch.into())), None);
        true
    }

    fn define_metric(&self, _kind: MetricKind, _name: &str) -> Option<u32> {
        Some(0)
    }

    fn increment_metric(&self, _id: u32, amount: i64) {
        assert_ne!(amount, 0);
    }
}

impl SharedMemory for FakeHost {
    fn get(&self, key: &str) -> Option<(Vec<u8>, u32)> {
        self.values.borrow().get(key).cloned()
    }

    fn set(&self, key: &str, value: &[u8]) {
        let version = self.get(key).map_or(1, |(_, version)| version + 1);
        self.values.borrow_mut().insert(key.into(), (value.into(), version));
    }

    fn compare_and_swap(&self, key: &str, value: &[u8], version: Option<u32>) -> bool {
        let is_current = self.get(key).map(|(_, version)| version) == version;
        is_current.then(|| self.set(key, value)).is_some()
    }

    fn open_queue(&self, name: &str) -> u32 {
        let mut queues = self.queues.borrow_mut();
        let index = queues.iter().position(|(known, _)| known == name).unwrap_or(queues.len());
        if index == queues.len() {
            queues.push((name.into(), VecDeque::new()));
        }
        index as u32
    }

    fn push(&self, queue: u32, item: &[u8]) {
        self.queues.borrow_mut()[queue as usize].1.push_back(item.into());
    }

    fn pop(&self, queue: u32) -> Option<Vec<u8>> {
        self.queues.borrow_mut()[queue as usize].1.pop_front()
    }
}
