//! Tests of the callback logic, in the call orders that Envoy can produce.

mod fake_host;
mod pausing;

use std::time::Duration;

use prost::Message;
use serde_json::json;
use weir_audit::Timestamp;
use weir_audit::proto::{Ack, Batch, Call, Receipt, Record, record::Event};
use weir_engine::limits::SHARED_BUFFER_BYTES;

use crate::host::{Direction, Flow};
use crate::root::{Root, Vm};
use crate::shared_state::BufferBudget;
use crate::stream::StreamHandle;
use fake_host::{FakeHost, FakeStream};

const CALL: &str = r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"pay"}}"#;

/// One worker with one stream, and a collector that stores batches on request.
struct Worker {
    host: &'static FakeHost,
    vm: Vm,
    root: Root,
    stream: StreamHandle,
    stored_calls: Vec<Call>,
}

fn build_config(rules: &str, workload: &str) -> Vec<u8> {
    let rules = format!("version: 1\n{rules}");
    json!({"rules": rules, "collector": {"cluster": "c"}, "workload": workload}).to_string().into()
}

impl Worker {
    fn new(rules: &str) -> Self {
        let host: &FakeHost = Box::leak(Box::default());
        let vm = Vm::new(host);
        let root = vm.create_root(&build_config(rules, "trusted")).unwrap();
        Self { host, vm, stream: root.create_stream(0), root, stored_calls: Vec::new() }
    }

    fn push_workload(&mut self, workload: &str) {
        let root = self.vm.create_root(&build_config("", workload)).unwrap();
        std::mem::replace(&mut self.root, root).shut_down();
        self.host.submitted_batch.take();
    }

    fn open_stream(&mut self, protocol: &'static str, headers: &[(&str, &str)]) {
        self.host.stream.replace(FakeStream { protocol, ..FakeStream::default() });
        self.stream = self.root.create_stream(1);
        self.set_headers(
            Direction::Request,
            &[&[(":method", "POST"), (":path", "/mcp")], headers].concat(),
        );
        assert_eq!(self.stream.borrow_mut().handle_request_headers(false), Flow::Continue);
    }

    fn send_response_headers(&self, headers: &[(&str, &str)]) {
        self.set_headers(Direction::Response, headers);
        assert_eq!(self.stream.borrow_mut().handle_response_headers(false), Flow::Continue);
    }

    fn set_headers(&self, direction: Direction, headers: &[(&str, &str)]) {
        let pairs = headers.iter().map(|&(name, value)| (name.into(), value.into()));
        self.host.stream.borrow_mut().get_message(direction).headers = pairs.collect();
    }

    fn send_chunk(&self, direction: Direction, chunk: &str, is_last: bool) {
        let size = {
            let mut stream = self.host.stream.borrow_mut();
            stream.writable_direction = Some(direction);
            let buffer = &mut stream.get_message(direction).buffer;
            buffer.extend(chunk.as_bytes());
            buffer.len()
        };
        let flow = match direction {
            Direction::Request => self.stream.borrow_mut().handle_request_body(size, is_last),
            Direction::Response => self.stream.borrow_mut().handle_response_body(size, is_last),
        };
        self.apply_flow(direction, flow, is_last);
    }

    fn send_trailers(&self, direction: Direction) {
        {
            let mut stream = self.host.stream.borrow_mut();
            stream.writable_direction =
                stream.get_message(direction).is_paused.then_some(direction);
        }
        let flow = match direction {
            Direction::Request => self.stream.borrow_mut().handle_request_trailers(),
            Direction::Response => self.stream.borrow_mut().handle_response_trailers(),
        };
        self.apply_flow(direction, flow, true);
    }

    fn apply_flow(&self, direction: Direction, flow: Flow, is_last: bool) {
        let mut stream = self.host.stream.borrow_mut();
        stream.writable_direction = None;
        let message = stream.get_message(direction);
        message.is_paused = flow == Flow::Pause;
        if flow == Flow::Continue {
            message.forwarded.append(&mut message.buffer);
            message.is_end_forwarded = is_last;
        }
    }

    fn run_tick(&self, elapsed: Duration) {
        self.host.time.update(|time| time + elapsed);
        self.root.handle_tick();
    }

    /// Responds to every batch that is due. The key may sign only for the workload `trusted`.
    fn run_collector(&mut self) {
        self.root.handle_queue_ready();
        while let Some(batch) = self.host.submitted_batch.take() {
            let records = Batch::decode(&*batch).unwrap().records;
            let records: Vec<_> =
                records.iter().map(|bytes| Record::decode(&**bytes).unwrap()).collect();
            let is_trusted = records
                .iter()
                .all(|record| record.workload.as_ref().unwrap().as_str() == "trusted");
            for record in records.into_iter().filter(|_| is_trusted) {
                if let Some(Event::Call(call)) = record.event {
                    self.stored_calls.push(call);
                }
            }
            let receipt = if is_trusted { Receipt::Stored } else { Receipt::KeyRefused };
            let ack = Ack { receipt: receipt.into(), ..Ack::default() };
            self.root.handle_submit_result(Ok(ack.encode_to_vec()));
        }
        if std::mem::take(&mut self.host.stream.borrow_mut().is_resumed) {
            self.apply_flow(Direction::Request, Flow::Continue, true);
        }
    }

    /// Ends the stream, and returns the records that were stored since the previous call.
    fn finish_stream(&mut self) -> Vec<Call> {
        self.stream.borrow_mut().finish();
        self.run_tick(Duration::from_secs(1));
        self.run_collector();
        std::mem::take(&mut self.stored_calls)
    }

    fn get_forwarded_text(&self, direction: Direction) -> String {
        String::from_utf8(self.host.stream.borrow_mut().get_message(direction).forwarded.clone())
            .unwrap()
    }
}

#[test]
fn a_call_is_forwarded_after_an_untrusted_workload_is_rolled_back() {
    let mut worker = Worker::new("");
    worker.push_workload("untrusted");
    worker.open_stream("HTTP/2", &[]);
    worker.send_chunk(Direction::Request, CALL, true);
    worker.run_collector();
    assert_eq!(worker.get_forwarded_text(Direction::Request), "");

    worker.push_workload("trusted");
    worker.run_tick(Duration::from_secs(1));
    worker.run_collector();
    assert_eq!(worker.get_forwarded_text(Direction::Request), CALL);
    assert_eq!(worker.finish_stream().len(), 2);
}

#[test]
fn workers_share_one_buffer_budget_and_an_expired_claim_is_released() {
    let (host, start) = (FakeHost::default(), Timestamp::default());
    let [first, second] = [(); 2].map(|()| BufferBudget::default());
    assert!(first.try_claim(&host, SHARED_BUFFER_BYTES - 1, start));
    assert!(!second.try_claim(&host, 2, start) && second.try_claim(&host, 1, start));
    for seconds in 1..30 {
        first.renew_claim(&host, start + Duration::from_secs(seconds));
    }
    assert!(!second.try_claim(&host, 2, start + Duration::from_secs(30)));
    assert!(second.try_claim(&host, SHARED_BUFFER_BYTES, start + Duration::from_secs(60)));
}
