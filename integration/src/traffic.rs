//! Generates synthetic gateway records for tests and benchmarks.

use prost::Message;
use weir_audit::{
    Digest, DigestKey, DigestKind, Name,
    chain::Head,
    keys::SigningKey,
    proto::{record::Event, *},
};

pub const WORKLOAD: &str = "shop/tracker";

#[expect(clippy::disallowed_methods, reason = "these names are synthetic")]
pub fn build_name(text: &str) -> Option<Name> {
    Some(Name::configured(text))
}

pub fn compute_digest(kind: DigestKind, value: &str) -> Option<Digest> {
    static KEY: std::sync::LazyLock<DigestKey> =
        std::sync::LazyLock::new(|| DigestKey::parse(&"d1".repeat(32)).unwrap());
    Some(KEY.compute_digest(kind, value.as_bytes()))
}

pub fn build_record(time: i64, event: Event) -> Record {
    Record { time_micros: time as u64, workload: build_name(WORKLOAD), event: Some(event) }
}

pub fn build_call_record(
    time: i64,
    id: CallId,
    request: Option<Request>,
    outcome: Option<Outcome>,
) -> Record {
    build_record(time, Event::Call(Call { id: Some(id), request, outcome }))
}

pub fn build_finding(kind: &str) -> Judgement {
    let found = Finding { kind: build_name(kind), detector: build_name(kind), count: 1, action: 0 };
    Judgement { findings: vec![found], ..Judgement::default() }
}

/// Generates a request for one of 100 tools by one of 200 users, with a unique fingerprint.
pub fn generate_request(random: &mut fastrand::Rng) -> Request {
    let (tool, user) = (pick_skewed_index(random, 100), pick_skewed_index(random, 200));
    let mut id = || Some(Id128 { high: random.u64(..), low: random.u64(..) });
    Request {
        method: build_name("tools/call"),
        target: build_name(&format!("get_thing_{tool}")),
        server: build_name(&format!("server-{}", tool % 5)),
        caller: Some(Caller {
            workspace: build_name(&format!("team-{}", user % 10)),
            user: build_name(&format!("user-{user}@example.com")),
            peer: build_name("spiffe://cluster.local/ns/shop/sa/agent"),
            ..Caller::default()
        }),
        request_id: id(),
        trace_id: id(),
        digest_key_id: 7,
        rules_hash: Some(Digest::from_rule_file("version: 1")),
        session: compute_digest(DigestKind::Session, &user.to_string()),
        link: compute_digest(DigestKind::Link, &random.u64(..).to_string()),
        fingerprint: compute_digest(DigestKind::Arguments, &random.u64(..).to_string()),
        revision: 20251125,
        bytes: random.u64(100..2000),
        judgement: Some(Judgement::default()),
        ..Request::default()
    }
}

/// Half of the results are trimmed, one in ten has a finding, and one in fifty is an error.
pub fn generate_outcome(random: &mut fastrand::Rng) -> Outcome {
    let bytes = random.u64(1000..100_000);
    let names = |names: &[&str]| names.iter().filter_map(|text| build_name(text)).collect();
    let trim = random.bool().then(|| Trim {
        status: TrimStatus::Trimmed.into(),
        objects: names(&["issue"]),
        groups_cut: names(&["history", "comments"]),
        patterns_cut: names(&["changelog", "comment", "*.avatarUrls", "*.self"]),
        bytes_saved: bytes / 2,
        ..Trim::default()
    });
    Outcome {
        http_status: 200,
        tool_error: random.u8(..50) == 0,
        duration_micros: 500 << random.u8(..14),
        bytes_received: bytes,
        bytes_delivered: bytes - trim.as_ref().map_or(0, |trim| trim.bytes_saved),
        judgement: (random.u8(..10) == 0).then(|| build_finding("email")),
        trim,
        ..Outcome::default()
    }
}

/// Returns a number below `count`. Lower numbers are more probable.
fn pick_skewed_index(random: &mut fastrand::Rng, count: u32) -> u32 {
    let bound = random.u32(..count);
    random.u32(..=bound)
}

/// Generates and signs the records of one simulated VM.
#[derive(Clone)]
pub struct Chain {
    pub head: Head,
    pub key: SigningKey,
    pub random: fastrand::Rng,
    last_call: CallId,
    unfinished: Vec<CallId>,
}

impl Chain {
    pub fn new(seed: u64, key: SigningKey) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let head = Head::before_first_record(random.u128(..).to_be_bytes());
        let last_call = CallId { origin: random.u64(..), serial: 0 };
        Self { head, key, random, last_call, unfinished: Vec::new() }
    }

    pub fn next_id(&mut self) -> CallId {
        self.last_call.serial += 1;
        self.last_call
    }

    pub fn sign_records(&mut self, records: &[Record]) -> Batch {
        self.head.sign_batch(records.iter().map(Message::encode_to_vec).collect(), &self.key)
    }

    /// Returns the outcomes of all open calls, followed by the requests of `calls` new ones.
    pub fn generate_records(&mut self, time: i64, calls: usize) -> Vec<Record> {
        let end = |id| build_call_record(time, id, None, Some(generate_outcome(&mut self.random)));
        let mut records: Vec<_> = self.unfinished.drain(..).map(end).collect();
        for _ in 0..calls {
            let id = self.next_id();
            self.unfinished.push(id);
            records.push(build_call_record(
                time,
                id,
                Some(generate_request(&mut self.random)),
                None,
            ));
        }
        records
    }
}
