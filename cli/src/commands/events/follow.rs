//! Prints calls as their records arrive.

use std::{
    collections::{HashSet, VecDeque},
    io, thread,
    time::{Duration, Instant},
};

use weir_audit::proto::CallId;
use weir_collector::{
    Result, Store,
    model::{call_row::Status, filter::Filter, view::CallView},
    query,
    store::{Transaction, batches},
};

const POLL_INTERVAL: Duration = Duration::from_millis(200);
const RECORDS_PER_POLL: u64 = 2000;
/// A call that is unfinished after this timeout is printed, and printed again if it ends.
const UNFINISHED_CALL_TIMEOUT: Duration = Duration::from_secs(5);

pub fn run(
    store: &Store,
    filter: &Filter,
    after: u64,
    mut print: impl FnMut(&[CallView]) -> io::Result<()>,
) -> Result<()> {
    let mut follower = Follower { after, unfinished: VecDeque::new() };
    loop {
        let before = follower.after;
        print(&store.read(|transaction| follower.poll(transaction, filter))?)?;
        if follower.after == before {
            thread::sleep(POLL_INTERVAL);
        }
    }
}

struct Follower {
    after: u64,
    /// The unfinished calls, each with the time at which it is checked again.
    unfinished: VecDeque<(Instant, CallId)>,
}

impl Follower {
    fn poll(&mut self, transaction: &mut Transaction, filter: &Filter) -> Result<Vec<CallView>> {
        let now = Instant::now();
        let start = self.after;
        let mut updated_ids = Vec::new();
        for stored in batches::list_batches_after(transaction, start, RECORDS_PER_POLL)? {
            self.after = stored.entry.get_last_position();
            for (position, bytes) in stored.records() {
                updated_ids.extend(query::resolve_call_id(
                    transaction,
                    position,
                    &batches::decode_record(position, bytes)?,
                )?);
            }
        }
        let mut seen = HashSet::new();
        updated_ids.retain(|id| seen.insert(*id));
        let mut ready = Vec::new();
        for call in query::find_calls_by_ids(transaction, filter, &updated_ids)? {
            if !is_finished(&call) {
                self.unfinished.push_back((now + UNFINISHED_CALL_TIMEOUT, call.row.id));
            } else if call
                .row
                .iter_positions()
                .max()
                .is_some_and(|last| (start + 1..=self.after).contains(&last))
            {
                ready.push(call);
            }
        }
        let due = self.unfinished.partition_point(|(deadline, _)| *deadline <= now);
        let due: Vec<_> = self.unfinished.drain(..due).map(|(_, id)| id).collect();
        ready.extend(
            query::find_calls_by_ids(transaction, filter, &due)?
                .into_iter()
                .filter(|call| !is_finished(call)),
        );
        Ok(ready)
    }
}

fn is_finished(call: &CallView) -> bool {
    call.request.is_some() && !matches!(call.row.status, Status::Unknown | Status::Deferred)
}
