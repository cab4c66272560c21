//! Rebuilds each call's query columns from the signed records and compares them with the stored
//! row.

use std::collections::{BTreeSet, HashMap};

use weir_audit::proto::Record;

use super::sums::TotalsChecksum;
use crate::{
    Error, Result,
    model::call_row::{CallDetails, CallPart, CallRow, PendingJoin},
    store::{
        Transaction,
        batches::RecordFetcher,
        call_columns::{COLUMNS, StoredCallRow},
        calls, scans,
        walk::{MIN_KEY, PagedReader},
    },
};

/// A stored row, and the values rebuilt from the records read so far.
struct RebuiltRow {
    stored: CallRow,
    waiting: Option<i64>,
    has_details: bool,
    call: Option<CallRow>,
    response: Option<CallRow>,
}

impl RebuiltRow {
    fn new(StoredCallRow { row, waiting, has_details }: StoredCallRow) -> Box<Self> {
        Box::new(Self { stored: row, waiting, has_details, call: None, response: None })
    }

    /// Adds the next record that the stored row references.
    fn add_part(&mut self, part: &CallPart<'_>) -> Result<()> {
        match &mut self.call {
            _ if self.stored.answer_at == Some(part.position) => {
                self.response = Some(CallRow::new(part));
            }
            None => self.call = Some(CallRow::new(part)),
            Some(call) if call.key() == part.key() => _ = call.merge_part(part),
            Some(_) => return Err(build_mismatch_error(self)),
        }
        Ok(())
    }
}

/// Compares `calls` with the records, which the owner passes to `verify_record` in order.
///
/// A verification of one snapshot ends with `finish`. One that spans several snapshots calls
/// `resume_after` at the start of each, and does not check the totals.
pub struct ColumnVerifier {
    rows: PagedReader<Box<RebuiltRow>>,
    /// Partially rebuilt rows, keyed by the position of the next record that each needs.
    incomplete_rows: HashMap<u64, Box<RebuiltRow>>,
    /// The rows up to this position were read in earlier snapshots.
    resume_position: u64,
    fetcher: RecordFetcher,
    checksum: Option<TotalsChecksum>,
}

impl Default for ColumnVerifier {
    fn default() -> Self {
        let read = |transaction: &mut Transaction, after: u64| {
            Ok(scans::list_calls_after(transaction, after)?
                .into_iter()
                .map(RebuiltRow::new)
                .collect())
        };
        Self {
            rows: PagedReader::new(read, |row| row.stored.position),
            incomplete_rows: HashMap::new(),
            resume_position: MIN_KEY,
            fetcher: RecordFetcher::default(),
            checksum: Some(TotalsChecksum::default()),
        }
    }
}

fn build_mismatch_error(row: &RebuiltRow) -> Error {
    let CallRow { id, position, .. } = row.stored;
    Error::Corrupt(format!("the row of call {id} (position {position}) does not match its records"))
}

impl ColumnVerifier {
    /// Continues after `position` in a newer snapshot, in which the records up to `pruned_position`
    /// may have been deleted. Fails if a row references a record beyond `record_count`.
    pub fn resume_after(
        &mut self,
        transaction: &mut Transaction,
        position: u64,
        pruned_position: u64,
        record_count: u64,
    ) -> Result<()> {
        (self.resume_position, self.checksum) = (position, None);
        self.fetcher = RecordFetcher::default();
        self.incomplete_rows.retain(|_, row| row.stored.position > pruned_position);
        self.rows.seek_after(record_count);
        let dangling = self.incomplete_rows.iter().find(|(next, _)| **next > record_count);
        if let Some(row) = self.rows.peek(transaction)?.or(dangling.map(|(_, row)| row)) {
            return Err(build_mismatch_error(row));
        }
        self.rows.seek_after(position);
        Ok(())
    }

    pub fn verify_record(
        &mut self,
        transaction: &mut Transaction,
        position: u64,
        record: &Record,
    ) -> Result<()> {
        let starting =
            self.rows.next_if(transaction, |row| row.stored.position as i64 <= position as i64)?;
        let (mut row, part) = match (
            starting,
            self.incomplete_rows.remove(&position),
            CallPart::from_record(position, record),
        ) {
            (None, None, None) => return Ok(()),
            (None, None, Some(part)) => return self.verify_unreferenced_record(transaction, &part),
            (Some(row), None, Some(part)) | (None, Some(row), Some(part)) => (row, part),
            (Some(row), ..) | (_, Some(row), _) => return Err(build_mismatch_error(&row)),
        };
        row.add_part(&part)?;
        match row.stored.iter_positions().filter(|&at| at > position).min() {
            Some(next) => self
                .incomplete_rows
                .insert(next, row)
                .map_or(Ok(()), |conflicting_row| Err(build_mismatch_error(&conflicting_row))),
            None => self.compare_row(transaction, &mut row),
        }
    }

    fn compare_row(&mut self, transaction: &mut Transaction, row: &mut RebuiltRow) -> Result<()> {
        let mut call = row.call.take().ok_or_else(|| build_mismatch_error(row))?;
        match &row.response {
            Some(response) if call.matches_response(response) => call.merge_response(response),
            Some(_) => return Err(build_mismatch_error(row)),
            None => {}
        }
        if !row.has_details {
            call.details = CallDetails::default();
        }
        let CallRow { id, position, .. } = call;
        if call != row.stored
            || call.get_pending_join().map(|waiting| waiting as i64) != row.waiting
        {
            let pairs = call.to_values().into_iter().zip(row.stored.to_values());
            let differing =
                COLUMNS.iter().zip(pairs).find(|(_, (signed, stored))| signed != stored);
            let column = differing.map_or("waiting", |(column, _)| column);
            return Err(Error::Corrupt(format!(
                "the column `{column}` of call {id} (position {position}) differs from the signed records"
            )));
        }
        if call.get_pending_join() == Some(PendingJoin::NeedsRequest)
            && calls::find_counterpart(transaction, &call)?.is_some()
        {
            return Err(Error::Corrupt(format!(
                "the response at position {position} is not joined with its call"
            )));
        }
        self.checksum.iter_mut().for_each(|checksum| checksum.add_call(&call));
        Ok(())
    }

    /// Checks a record that no row in progress references. It must be a duplicate of an earlier
    /// record, or have been added to a row after an earlier snapshot read that row.
    fn verify_unreferenced_record(
        &mut self,
        transaction: &mut Transaction,
        part: &CallPart<'_>,
    ) -> Result<()> {
        let CallPart { id, position, .. } = *part;
        let is_earlier = |other: Option<u64>| other.is_some_and(|other| other < position);
        for stored in scans::list_calls_of_record(transaction, id, position)? {
            let row = &stored.row;
            if row.position as i64 <= self.resume_position as i64
                && row.iter_positions().any(|other| other == position)
            {
                return self.verify_whole_row(transaction, RebuiltRow::new(stored));
            }
            if row.key() == part.key()
                && (part.request.is_none() || is_earlier(row.request_at))
                && (part.outcome.is_none() || is_earlier(row.outcome_at))
            {
                return Ok(());
            }
        }
        Err(Error::Corrupt(format!("the table of calls lacks call {id} (position {position})")))
    }

    fn verify_whole_row(
        &mut self,
        transaction: &mut Transaction,
        mut row: Box<RebuiltRow>,
    ) -> Result<()> {
        for position in BTreeSet::from_iter(row.stored.iter_positions()) {
            let (_, record) = self.fetcher.fetch_record(transaction, position)?;
            let part = CallPart::from_record(position, &record);
            row.add_part(&part.ok_or_else(|| build_mismatch_error(&row))?)?;
        }
        self.compare_row(transaction, &mut row)
    }

    pub fn finish(mut self, transaction: &mut Transaction) -> Result<()> {
        match self.rows.peek(transaction)?.or(self.incomplete_rows.values().next()) {
            Some(row) => Err(build_mismatch_error(row)),
            None => {
                self.checksum.map_or(Ok(()), |checksum| checksum.compare_with_totals(transaction))
            }
        }
    }
}
