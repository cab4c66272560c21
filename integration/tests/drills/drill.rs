//! The fixture of the fault-injection tests, and the assertions that end each test.

use std::{
    collections::{BTreeMap, BTreeSet},
    process::Command,
    sync::Mutex,
    time::Duration,
};

use serde_json::Value;
use weir_audit::proto::{Call, Ending, Outcome, Record, record::Event};
use weir_collector::{
    Database, Store,
    store::{batches, trail},
    time,
};
use weir_integration::{
    Gateway, Options, ReceivedRequest, Reply, SharedGateway, create_weir_command, mcp, poll_until,
    wait_until,
};

use crate::load::{Load, Results};

pub const CONFIRMED: &str = "version: 1\n";
pub const BACKGROUND: &str = "version: 1\naudit: { delivery: background }\n";

/// Locks the shared gateway. It has two workers, so that one VM can trap while the other runs.
pub fn lock_shared_gateway(rules: &str) -> SharedGateway {
    static SLOT: Mutex<Option<Gateway>> = Mutex::new(None);
    SharedGateway::acquire(&SLOT, Options::new(rules).workers(2))
}

/// Creates a gateway for a test that starts its own collectors and calls [`Gateway::connect_collectors`].
pub fn create_gateway_without_collector() -> Gateway {
    Gateway::with_keys_only(Options::new(CONFIRMED))
}

pub fn get_request_id(request: &ReceivedRequest) -> String {
    request.get_header("x-request-id").unwrap().to_owned()
}

/// Responds after a random delay, so that some calls are always in flight.
pub fn build_delayed_response(request: &ReceivedRequest) -> Reply {
    let result = mcp::build_text_result(get_request_id(request));
    Reply::json(request.build_response(result)).delay(Duration::from_millis(fastrand::u64(..40)))
}

/// Waits until six more delivery attempts have failed.
#[track_caller]
pub fn wait_for_delivery_failures(gateway: &Gateway) {
    let target_count = gateway.get_stat("weir_delivery_failures") + 6;
    wait_until("deliveries to fail", || gateway.get_stat("weir_delivery_failures") >= target_count);
}

/// The stored records of one call.
#[derive(Default)]
pub struct StoredCall {
    starts: usize,
    pub ends: Vec<Outcome>,
}

/// One fault-injection run. It considers only calls that start after `begin`, because an earlier
/// test's records may still be arriving.
pub struct Drill {
    postgres: Option<String>,
    store: Store,
    after: u64,
    since: i64,
}

impl Drill {
    pub fn begin(gateway: &Gateway) -> Self {
        Self::begin_on(gateway, None)
    }

    pub fn begin_on(gateway: &Gateway, postgres: Option<String>) -> Self {
        gateway.server.set_handler(build_delayed_response);
        let sqlite = Database::Sqlite(gateway.get_data_directory().join("trail.db"));
        let database = postgres.as_deref().map_or(sqlite, |url| Database::postgres(url).unwrap());
        let store = Store::open(database).unwrap();
        let after = store.read(trail::get_trail).unwrap().record_count;
        Self { postgres, store, after, since: time::now() }
    }

    pub fn start_load(&self, gateway: &Gateway) -> Load {
        Load::start(gateway.get_envoy().address)
    }

    pub fn read_records(&self) -> Vec<Record> {
        let stored = self
            .store
            .read(|transaction| {
                batches::list_batches_after(transaction, self.after, u32::MAX.into())
            })
            .unwrap();
        let records = stored.iter().flat_map(|stored| stored.records());
        records.map(|(position, bytes)| batches::decode_record(position, bytes).unwrap()).collect()
    }

    /// Returns the calls by request id. It reads the signed records, because `weir events` merges
    /// duplicates.
    pub fn read_calls(&self) -> BTreeMap<String, StoredCall> {
        let (mut calls, mut ends) = (BTreeMap::<_, StoredCall>::new(), Vec::new());
        let mut request_ids = BTreeMap::new();
        for record in self.read_records() {
            let Some(Event::Call(Call { id: Some(id), request, outcome })) = record.event else {
                continue;
            };
            let is_own = time::clamp_record_time(record.time_micros) >= self.since;
            if let Some(request) = request.filter(|_| is_own) {
                let request_id = request.request_id.unwrap().to_uuid();
                calls.entry(request_id.clone()).or_default().starts += 1;
                request_ids.insert(id.to_string(), request_id);
            }
            ends.extend(outcome.map(|outcome| (id.to_string(), outcome)));
        }
        for (id, outcome) in ends {
            let call = request_ids.get(&id).and_then(|request_id| calls.get_mut(request_id));
            call.into_iter().for_each(|call| call.ends.push(outcome.clone()));
        }
        calls
    }

    /// Runs [`Drill::assert_starts_recorded`] after every successful call has an end record.
    #[track_caller]
    pub fn assert_calls_recorded(
        &self,
        gateway: &Gateway,
        results: &Results,
    ) -> BTreeMap<String, StoredCall> {
        let forwarded: Vec<_> = gateway.server.list_requests().iter().map(get_request_id).collect();
        poll_until("every record to be delivered", || {
            let calls = self.read_calls();
            let has_end = |id| calls.get(id).is_some_and(|call| !call.ends.is_empty());
            let is_complete = results.succeeded.iter().all(has_end)
                && forwarded.iter().all(|id| calls.contains_key(id))
                && gateway.get_stat("weir_backlog_bytes") == 0;
            std::thread::sleep(Duration::from_millis(100));
            is_complete.then_some(())
        });
        self.assert_starts_recorded(gateway)
    }

    /// Asserts that every forwarded call has exactly one start record and that the trail verifies.
    #[track_caller]
    pub fn assert_starts_recorded(&self, gateway: &Gateway) -> BTreeMap<String, StoredCall> {
        let (received, calls) = (gateway.server.list_requests(), self.read_calls());
        let forwarded: BTreeSet<_> = received.iter().map(get_request_id).collect();
        assert!(
            !forwarded.is_empty() && forwarded.len() == received.len(),
            "a call ran twice, or none ran"
        );
        let missing: Vec<_> = forwarded.iter().filter(|id| !calls.contains_key(*id)).collect();
        assert!(
            missing.is_empty(),
            "of {} calls, these ran unrecorded: {missing:?}",
            forwarded.len()
        );
        for (id, call) in &calls {
            assert!(call.starts == 1 && call.ends.len() <= 1, "{id} is duplicated");
            let was_refused = call.ends.iter().any(|end| end.ending() == Ending::Refused);
            assert!(
                !(was_refused && forwarded.contains(id)),
                "{id} ran, and is recorded as refused"
            );
        }
        let report = self.run_weir(gateway, &["verify"]);
        assert!(report.starts_with("intact"), "{report}");
        calls
    }

    /// The request ids of the calls that `weir events` lists with this status.
    pub fn list_request_ids(&self, gateway: &Gateway, status: &str) -> BTreeSet<String> {
        let since = time::format_rfc3339(self.since);
        let lines =
            self.run_weir(gateway, &["events", "--json", "--since", &since, "--status", status]);
        let request_id = |line| {
            let call: Value = serde_json::from_str(line).unwrap();
            call["request"]["request_id"].as_str().unwrap().to_owned()
        };
        lines.lines().map(request_id).collect()
    }

    #[track_caller]
    pub fn run_weir(&self, gateway: &Gateway, arguments: &[&str]) -> String {
        let output = build_command(gateway, self.postgres.as_deref(), arguments).output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(output.status.success(), "{text}");
        text
    }
}

pub fn build_command(gateway: &Gateway, postgres: Option<&str>, arguments: &[&str]) -> Command {
    let mut command = create_weir_command();
    command.args(arguments).arg("--data").arg(gateway.get_data_directory());
    command.args(postgres.into_iter().flat_map(|url| ["--database", url]));
    command
}
