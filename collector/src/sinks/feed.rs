//! Reads the store as events.

use std::collections::HashMap;

use weir_audit::proto::{CallId, Record, Shape};

use crate::{
    Result,
    model::view::event::Event,
    model::{call_row::CallPart, view::RecordView},
    query,
    store::{
        Transaction,
        batches::{self, RecordFetcher},
        sinks,
    },
};

const RECORDS_PER_PAGE: u64 = 1000;
/// Bounds the cache when end records are lost. A cache miss costs one query.
const MAX_CACHED_STARTS: usize = 10_000;

#[derive(Default)]
pub struct EventReader {
    starts: HashMap<(u64, u64), (u64, Record)>,
}

impl EventReader {
    /// Calls `each` for the next records after `cursor`. Returns the last position, if there were
    /// any.
    pub fn read_page(
        &mut self,
        transaction: &mut Transaction,
        cursor: u64,
        mut each: impl FnMut(&Event<'_>) -> Result<()>,
    ) -> Result<Option<u64>> {
        let first = sinks::find_batch_start(transaction, cursor + 1)?;
        let (mut fetcher, mut last) = (RecordFetcher::default(), None);
        let records = RECORDS_PER_PAGE + (cursor + 1).saturating_sub(first);
        for stored in batches::list_batches_after(transaction, first.saturating_sub(1), records)? {
            if stored.entry.get_last_position() <= cursor {
                continue;
            }
            for view in
                RecordView::from_batch(&stored)?.iter().filter(|view| view.position > cursor)
            {
                let start = self.find_start_record(transaction, &mut fetcher, view)?;
                let start = start
                    .as_ref()
                    .and_then(|(position, record)| CallPart::from_record(*position, record));
                each(&Event::from_record(view, start))?;
                last = Some(view.position);
            }
        }
        Ok(last)
    }

    /// Returns the position and start record of the call that `view` ends or responds to.
    fn find_start_record(
        &mut self,
        transaction: &mut Transaction,
        fetcher: &mut RecordFetcher,
        view: &RecordView<'_>,
    ) -> Result<Option<(u64, Record)>> {
        let Some(part) = CallPart::from_record(view.position, &view.record) else {
            return Ok(None);
        };
        let id = match (part.request, part.outcome) {
            (None, _) => part.id,
            (Some(request), _) if request.shape() == Shape::Answer => {
                query::resolve_call_id(transaction, view.position, &view.record)?.unwrap_or(part.id)
            }
            (Some(_), Some(_)) => return Ok(None),
            (Some(_), None) => {
                self.cache_start(part.id, view);
                return Ok(None);
            }
        };
        // A record is joined only to a call of the same workload.
        let cached = self.starts.remove(&(id.origin, id.serial));
        if let Some(start) = cached.filter(|(_, start)| start.workload == view.record.workload) {
            return Ok(Some(start));
        }
        let position = sinks::find_request_position(transaction, id, part.workload)?;
        position
            .map(|position| Ok((position, fetcher.fetch_record(transaction, position)?.1)))
            .transpose()
    }

    fn cache_start(&mut self, id: CallId, start: &RecordView<'_>) {
        if self.starts.len() == MAX_CACHED_STARTS {
            self.starts.clear();
        }
        self.starts.insert((id.origin, id.serial), (start.position, start.record.clone()));
    }
}
