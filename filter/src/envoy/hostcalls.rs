//! Implements [`Host`] with the SDK's host calls.
//!
//! The ignored results are never errors: the SDK panics instead, and only for a call outside its
//! callback or for a queue that does not exist.

use std::ops::Range;
use std::time::{Duration, UNIX_EPOCH};

use proxy_wasm::hostcalls;
use proxy_wasm::types::{BufferType, MapType, MetricType};
use weir_audit::{Timestamp, outbox::SharedMemory};
use weir_engine::exchange::{HeaderEdit, LocalReply};

use super::wasi;
use crate::host::{Direction, Host, MetricKind};

pub struct EnvoyHost;

fn to_map_type(direction: Direction) -> MapType {
    match direction {
        Direction::Request => MapType::HttpRequestHeaders,
        Direction::Response => MapType::HttpResponseHeaders,
    }
}

fn to_buffer_type(direction: Direction) -> BufferType {
    match direction {
        Direction::Request => BufferType::HttpRequestBody,
        Direction::Response => BufferType::HttpResponseBody,
    }
}

impl Host for EnvoyHost {
    fn get_time(&self) -> Timestamp {
        let time = hostcalls::get_current_time().unwrap_or(UNIX_EPOCH);
        Timestamp::default() + time.duration_since(UNIX_EPOCH).unwrap_or_default()
    }

    fn get_property(&self, path: &[&str]) -> Option<Vec<u8>> {
        hostcalls::get_property(path.to_vec()).ok().flatten().filter(|value| !value.is_empty())
    }

    fn get_environment_variable(&self, name: &str) -> Option<String> {
        wasi::get_environment_variable(name)
    }

    fn generate_random_bytes(&self) -> Option<[u8; 16]> {
        let mut bytes = [0; _];
        getrandom::fill(&mut bytes).ok().map(|()| bytes)
    }

    fn get_headers(&self, direction: Direction) -> Vec<(String, Vec<u8>)> {
        hostcalls::get_map_bytes(to_map_type(direction)).unwrap_or_default()
    }

    fn edit_header(&self, direction: Direction, edit: &HeaderEdit) {
        let map = to_map_type(direction);
        let _ = match edit {
            HeaderEdit::Remove(name) => hostcalls::remove_map_value(map, name),
            HeaderEdit::Set(name, value) => hostcalls::set_map_value(map, name, Some(value)),
        };
    }

    fn read_body(&self, direction: Direction, range: Range<usize>) -> Vec<u8> {
        if range.is_empty() {
            return Vec::new();
        }
        let bytes = hostcalls::get_buffer(to_buffer_type(direction), range.start, range.len());
        bytes.ok().flatten().unwrap_or_default()
    }

    fn replace_body(&self, direction: Direction, size: usize, bytes: &[u8]) {
        if size > 0 || !bytes.is_empty() {
            let _ = hostcalls::set_buffer(to_buffer_type(direction), 0, size, bytes);
        }
    }

    fn send_local_reply(&self, reply: &LocalReply) {
        let headers = vec![("content-type", "application/json")];
        let _ = hostcalls::send_http_response(reply.status, headers, Some(&reply.body));
    }

    fn select_stream(&self, id: u32) -> bool {
        hostcalls::set_effective_context(id).is_ok()
    }

    fn resume_request(&self) {
        let _ = hostcalls::resume_http_request();
    }

    fn resume_response(&self) {
        let _ = hostcalls::resume_http_response();
    }

    fn reset_stream(&self) {
        let _ = hostcalls::reset_http_response();
    }

    fn submit_batch(&self, service: &str, batch: &[u8], timeout: Duration) -> bool {
        let (name, method) = ("weir.v1.Collector", "Submit");
        hostcalls::dispatch_grpc_call(service, name, method, vec![], Some(batch), timeout).is_ok()
    }

    fn define_metric(&self, kind: MetricKind, name: &str) -> Option<u32> {
        let metric_type = match kind {
            MetricKind::Counter => MetricType::Counter,
            MetricKind::Gauge => MetricType::Gauge,
        };
        hostcalls::define_metric(metric_type, name).ok()
    }

    fn increment_metric(&self, id: u32, amount: i64) {
        let _ = hostcalls::increment_metric(id, amount);
    }
}

impl SharedMemory for EnvoyHost {
    fn get(&self, key: &str) -> Option<(Vec<u8>, u32)> {
        let (value, version) = hostcalls::get_shared_data(key).ok()?;
        Some((value.unwrap_or_default(), version?))
    }

    fn set(&self, key: &str, value: &[u8]) {
        let _ = hostcalls::set_shared_data(key, Some(value), None);
    }

    fn compare_and_swap(&self, key: &str, value: &[u8], version: Option<u32>) -> bool {
        // Without a version, Envoy overwrites the key. With a wrong one, it only creates a new key.
        hostcalls::set_shared_data(key, Some(value), version.or(Some(u32::MAX))).is_ok()
    }

    fn open_queue(&self, name: &str) -> u32 {
        hostcalls::register_shared_queue(name).unwrap_or_default()
    }

    fn push(&self, queue: u32, item: &[u8]) {
        let _ = hostcalls::enqueue_shared_queue(queue, Some(item));
    }

    fn pop(&self, queue: u32) -> Option<Vec<u8>> {
        hostcalls::dequeue_shared_queue(queue).ok().flatten()
    }
}
