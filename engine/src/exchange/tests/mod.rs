//! Tests that run complete exchanges, in the call order of the host.

mod framing;
mod isolation;
mod policy;
mod records;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::time::Duration;

use serde_json::{Map, Value as Tree, json};
use weir_audit::outbox::{MAX_BACKLOG_BYTES, Priority};
use weir_audit::proto::{Call, Judgement, Outcome, Request};
use weir_audit::{Digest, DigestKey, Timestamp};

use super::*;
use crate::config::Label;
use crate::identity::Claims;
use crate::limits::SHARED_BUFFER_BYTES;
use crate::rules::{DEFAULT_RULES, Rules};

const SSE: (&str, &str) = ("content-type", "text/event-stream");

pub(super) struct FakeEnvironment {
    time: Cell<Timestamp>,
    connection_id: u64,
    pub shared_buffer_bytes: usize,
    cancellations: RefCell<HashMap<Vec<u8>, Timestamp>>,
}

impl FakeEnvironment {
    pub fn advance_time(&self, duration: Duration) {
        self.time.update(|time| time + duration);
    }
}

impl Environment for FakeEnvironment {
    fn get_time(&self) -> Timestamp {
        self.time.get()
    }

    fn get_connection_id(&self) -> u64 {
        self.connection_id
    }

    fn try_claim_buffer_bytes(&self, bytes: usize) -> bool {
        bytes <= self.shared_buffer_bytes
    }

    fn store_cancellation(&self, key: &Digest) {
        self.cancellations.borrow_mut().insert(key.as_bytes().into(), self.time.get());
    }

    fn get_cancellation_time(&self, key: &Digest) -> Option<Timestamp> {
        self.cancellations.borrow().get(key.as_bytes()).copied()
    }
}

/// The state that the exchanges of one worker share.
pub(super) struct Worker {
    rules: Rules,
    key: DigestKey,
    records: RecordBuffer,
    pub pool: BufferPool,
    pub environment: FakeEnvironment,
}

impl Default for Worker {
    fn default() -> Self {
        Self::new(DEFAULT_RULES)
    }
}

impl Worker {
    fn new(rules: &str) -> Self {
        Self {
            rules: Rules::compile(rules).unwrap(),
            key: DigestKey::parse(&"22".repeat(32)).unwrap(),
            records: RecordBuffer::new(1),
            pool: BufferPool::default(),
            environment: FakeEnvironment {
                time: Timestamp::from_micros(1_000_000).into(),
                connection_id: 0,
                shared_buffer_bytes: SHARED_BUFFER_BYTES,
                cancellations: RefCell::default(),
            },
        }
    }

    pub fn create_context(&mut self) -> EventContext<'_> {
        let Self { rules, key, records, environment, .. } = self;
        EventContext { rules, key, records, environment }
    }
}

/// The inputs of one exchange. The default is a POST to `/mcp` with response status 200.
#[derive(Clone)]
struct Scenario {
    rules: String,
    request_headers: Vec<(&'static str, String)>,
    request: Vec<u8>,
    response_headers: Vec<(&'static str, String)>,
    response: Vec<u8>,
    claims: Map<String, Tree>,
    audit_ack: AuditAck,
    is_backlog_full: bool,
    /// Envoy's `response.code_details`, if the response is reset before its end.
    reset_details: Option<&'static str>,
}

#[derive(Debug, Default, PartialEq)]
struct Observed {
    /// `None` if the server did not receive the complete request.
    upstream_body: Option<Vec<u8>>,
    request_edits: Vec<HeaderEdit>,
    status: u32,
    downstream_body: Vec<u8>,
    records: Vec<(Call, Priority)>,
    pings: u64,
    is_reset: bool,
}

/// How a body is split into chunks, and whether it ends with trailers.
#[derive(Clone, Copy)]
enum Chunking {
    Whole,
    SplitAt(usize),
    FixedSize(usize),
    Trailers,
}

impl Chunking {
    fn split_body(self, body: &[u8]) -> Vec<(Vec<u8>, bool)> {
        match self {
            Self::Whole => vec![(body.into(), true)],
            Self::Trailers => vec![(body.into(), false)],
            Self::SplitAt(at) => {
                let (first, second) = body.split_at(at.min(body.len()));
                vec![(first.into(), false), (second.into(), true)]
            }
            Self::FixedSize(size) => {
                let chunks = body.chunks(size).map(|chunk| (chunk.into(), false));
                chunks.chain([(Vec::new(), true)]).collect()
            }
        }
    }
}

fn build_post(request: impl ToString) -> Scenario {
    Scenario {
        rules: DEFAULT_RULES.into(),
        request_headers: vec![(":method", "POST".into()), (":path", "/mcp".into())],
        request: request.to_string().into(),
        response_headers: vec![(":status", "200".into())],
        response: build_response(json!({"content": []})).to_string().into(),
        claims: Map::new(),
        audit_ack: AuditAck::Stored(None),
        is_backlog_full: false,
        reset_details: None,
    }
}

fn build_get_stream(events: &str) -> Scenario {
    build_post("").with_header(":method", "GET").with_response(events).with_response_header(SSE)
}

fn build_request(method: &str, params: Tree) -> Tree {
    json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
}

fn build_call(tool: &str, arguments: Tree) -> Tree {
    build_request("tools/call", json!({"name": tool, "arguments": arguments}))
}

fn build_response(result: Tree) -> Tree {
    json!({"jsonrpc": "2.0", "id": 1, "result": result})
}

fn build_text_response(text: &str) -> Tree {
    build_response(json!({"content": [{"type": "text", "text": text}]}))
}

fn set_header(headers: &mut Vec<(&'static str, String)>, name: &'static str, value: &str) {
    headers.retain(|(known, _)| *known != name);
    headers.push((name, value.into()));
}

fn to_header_pairs(headers: &[(&str, String)]) -> Vec<(String, Vec<u8>)> {
    headers.iter().map(|(name, value)| ((*name).into(), value.clone().into())).collect()
}

impl Scenario {
    fn with_rules(self, sections: &str) -> Self {
        Self { rules: format!("version: 1\n{sections}"), ..self }
    }

    fn with_header(mut self, name: &'static str, value: &str) -> Self {
        set_header(&mut self.request_headers, name, value);
        self
    }

    fn with_response(self, response: impl ToString) -> Self {
        Self { response: response.to_string().into(), ..self }
    }

    fn with_response_header(mut self, (name, value): (&'static str, &str)) -> Self {
        set_header(&mut self.response_headers, name, value);
        self
    }

    fn with_user(mut self, user: &str) -> Self {
        self.claims.insert("sub".into(), user.into());
        self
    }

    fn run(&self) -> Observed {
        self.run_chunked(&mut Worker::new(&self.rules), Chunking::Whole, Chunking::Whole)
    }

    /// Runs the exchange with the rules of `worker`, after resetting its record buffer.
    fn run_chunked(&self, worker: &mut Worker, request: Chunking, response: Chunking) -> Observed {
        worker.records = RecordBuffer::new(1);
        if self.is_backlog_full {
            worker.records.backlog =
                Backlog { bytes: MAX_BACKLOG_BYTES, is_collector_unavailable: true };
        }
        self.run_on(worker, request, response)
    }

    fn run_on(&self, worker: &mut Worker, request: Chunking, response: Chunking) -> Observed {
        let pool = worker.pool.clone();
        let context = &mut worker.create_context();
        let attributes = VerifiedAttributes {
            server: Label::from_static("tracker"),
            namespace: None,
            peer: None,
            claims: Claims(self.claims.clone()),
        };
        let (headers, has_body) =
            (to_header_pairs(&self.request_headers), !self.request.is_empty());
        let (mut exchange, action) = Exchange::handle_request_headers(
            Headers(&headers),
            has_body,
            attributes,
            &pool,
            context,
        );
        let mut observed = Observed::default();
        let result = into_header_edits(action).and_then(|edits| {
            observed.request_edits = edits;
            observed.upstream_body = Some(self.send_request(&mut exchange, request, context)?);
            self.receive_response(&mut exchange, response, context)
        });
        (observed.status, observed.downstream_body) = match result {
            Ok(body) => (
                Headers(&to_header_pairs(&self.response_headers)).get_number(":status").unwrap(),
                body,
            ),
            Err(reply) => (reply.status, reply.body),
        };
        observed.is_reset = matches!(exchange.handle_tick(context), Some(TickAction::Reset));
        exchange.finish(
            self.reset_details.unwrap_or("via_upstream"),
            self.reset_details.is_none(),
            context,
        );
        let records = std::mem::take(&mut worker.records.records);
        Observed { records, pings: worker.records.counts.pings, ..observed }
    }

    fn send_request(
        &self,
        exchange: &mut Exchange,
        chunking: Chunking,
        context: &mut EventContext,
    ) -> Result<Vec<u8>, LocalReply> {
        let mut sent = Vec::new();
        for (chunk, is_last) in
            chunking.split_body(&self.request).into_iter().filter(|_| !self.request.is_empty())
        {
            sent.extend(match exchange.needs_request_chunk(chunk.is_empty()) {
                false => chunk,
                true => match exchange.handle_request_body(chunk, is_last, context) {
                    RequestAction::Forward(output) | RequestAction::Pause(output) => {
                        output.into_bytes()
                    }
                    RequestAction::Reply(reply) => return Err(reply),
                },
            });
        }
        let blocking =
            context.records.records.iter().filter(|(_, priority)| *priority == Priority::Blocking);
        for id in blocking.filter_map(|(call, _)| call.id).collect::<Vec<_>>() {
            if let AckAction::Reply(reply) = exchange.handle_audit_ack(id, self.audit_ack, context)
            {
                return Err(reply);
            }
        }
        Ok(sent)
    }

    fn receive_response(
        &self,
        exchange: &mut Exchange,
        chunking: Chunking,
        context: &mut EventContext,
    ) -> Result<Vec<u8>, LocalReply> {
        let headers = to_header_pairs(&self.response_headers);
        into_header_edits(exchange.handle_response_headers(Headers(&headers), true, context))?;
        let mut received = Vec::new();
        for (chunk, is_last) in chunking.split_body(&self.response) {
            let is_last = is_last && self.reset_details.is_none();
            let output = (exchange.needs_response_chunk(chunk.is_empty()))
                .then(|| exchange.handle_response_body(chunk.clone(), is_last, context));
            // The host does not write the bytes of an unchanged chunk.
            received.extend(if let Some(BodyChunk::Replaced(bytes)) = output {
                bytes
            } else {
                chunk
            });
        }
        if matches!(chunking, Chunking::Trailers) && exchange.needs_response_end() {
            received.extend(exchange.handle_response_body(Vec::new(), true, context).into_bytes());
        }
        Ok(received)
    }
}

fn into_header_edits(action: HeaderAction) -> Result<Vec<HeaderEdit>, LocalReply> {
    match action {
        HeaderAction::Forward(edits) => Ok(edits),
        HeaderAction::Reply(reply) => Err(reply),
    }
}

impl Observed {
    fn parse_upstream_json(&self) -> Tree {
        serde_json::from_slice(self.upstream_body.as_ref().unwrap()).unwrap()
    }

    fn parse_downstream_json(&self) -> Tree {
        serde_json::from_slice(&self.downstream_body).unwrap()
    }

    fn get_downstream_text(&self) -> &str {
        str::from_utf8(&self.downstream_body).unwrap()
    }

    fn get_request(&self) -> &Request {
        self.records.iter().find_map(|(call, _)| call.request.as_ref()).unwrap()
    }

    fn get_outcome(&self) -> &Outcome {
        self.records.iter().rev().find_map(|(call, _)| call.outcome.as_ref()).unwrap()
    }

    fn get_request_judgement(&self) -> &Judgement {
        self.get_request().judgement.as_ref().unwrap()
    }

    fn get_outcome_judgement(&self) -> &Judgement {
        self.get_outcome().judgement.as_ref().unwrap()
    }
}
