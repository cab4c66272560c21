//! Queries over the records that a gateway has stored.

use std::{collections::HashMap, time::Instant};

use serde_json::Value;
use weir_audit::proto::{Judgement, Outcome, Request, Status, record::Event};

use super::Gateway;
use crate::{TEST_TIMEOUT, poll_until};

/// A start record joined to its end, or the one record of another message.
#[derive(Clone, Debug)]
pub struct Call {
    pub id: String,
    pub request: Request,
    pub outcome: Outcome,
}

impl Call {
    pub fn get_method(&self) -> &str {
        get_name_text(&self.request.method)
    }

    pub fn get_target(&self) -> &str {
        get_name_text(&self.request.target)
    }

    pub fn get_request_judgement(&self) -> Judgement {
        self.request.judgement.clone().unwrap_or_default()
    }

    pub fn get_outcome_judgement(&self) -> Judgement {
        self.outcome.judgement.clone().unwrap_or_default()
    }

    /// Returns true if the request or the response had a finding of `kind`.
    pub fn has_finding(&self, kind: &str) -> bool {
        let sides = [self.get_request_judgement(), self.get_outcome_judgement()];
        sides
            .iter()
            .flat_map(|side| &side.findings)
            .any(|finding| get_name_text(&finding.kind) == kind)
    }
}

/// Returns `name` as a string, or an empty string if it is `None`.
pub fn get_name_text(name: &Option<weir_audit::Name>) -> &str {
    name.as_ref().map_or("", weir_audit::Name::as_str)
}

impl Gateway {
    /// Lists the calls whose start and end records are both stored, in start order.
    pub fn list_calls(&self) -> Vec<Call> {
        let (mut starts, mut ends) = (Vec::new(), HashMap::new());
        for record in self.tap.list_records() {
            let Some(Event::Call(call)) = record.event else { continue };
            let id = call.id.expect("a call has an id").to_string();
            ends.extend(call.outcome.map(|outcome| (id.clone(), outcome)));
            if record.time_micros >= self.since_micros {
                starts.extend(call.request.map(|request| (id, request)));
            }
        }
        let join = |(id, request)| Some(Call { outcome: ends.remove(&id)?, id, request });
        starts.into_iter().filter_map(join).collect()
    }

    /// Waits until there are at least `count` completed calls.
    #[track_caller]
    pub fn wait_for_calls(&self, count: usize) -> Vec<Call> {
        self.poll_calls(|calls| (calls.len() >= count).then(|| calls.to_vec()))
    }

    /// Waits for the first call.
    #[track_caller]
    pub fn wait_for_call(&self) -> Call {
        self.wait_for_calls(1).remove(0)
    }

    /// Waits for a call that satisfies `predicate`.
    #[track_caller]
    pub fn find_call(&self, predicate: impl Fn(&Call) -> bool) -> Call {
        self.poll_calls(|calls| calls.iter().find(|call| predicate(call)).cloned())
    }

    #[track_caller]
    fn poll_calls<T>(&self, probe: impl Fn(&[Call]) -> Option<T>) -> T {
        let start = Instant::now();
        poll_until("records", || {
            let calls = self.list_calls();
            let found = probe(&calls);
            let is_late = start.elapsed() > TEST_TIMEOUT / 2;
            assert!(found.is_some() || !is_late, "not among the {} of {calls:?}", calls.len());
            found
        })
    }

    /// Lists the heartbeats that are stored so far.
    pub fn list_heartbeats(&self) -> Vec<Status> {
        let heartbeat = |event| match event {
            Event::Heartbeat(status) => Some(status),
            _ => None,
        };
        self.tap.list_records().into_iter().filter_map(|record| heartbeat(record.event?)).collect()
    }

    /// Returns the output of `weir events --json`, including earlier tests' on a shared gateway.
    pub fn list_events(&self) -> Vec<Value> {
        let output = self.run_weir(&["events", "--json"]);
        assert!(output.status.success(), "{output:?}");
        serde_json::Deserializer::from_slice(&output.stdout)
            .into_iter()
            .map(Result::unwrap)
            .collect()
    }

    /// Returns the line of `weir events --json` for `call`.
    #[track_caller]
    pub fn find_event(&self, call: &Call) -> Value {
        let mut events = self.list_events().into_iter();
        events.find(|event| event["id"] == call.id).expect("`weir events` lists the call")
    }
}
