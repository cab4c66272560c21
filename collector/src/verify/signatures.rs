//! Checks the signatures of a page of batches.

use std::{collections::HashMap, num::NonZero, panic::resume_unwind, thread};

use weir_audit::chain::Span;

use crate::{
    Result,
    store::{batches::StoredBatch, walk::TrailItem},
    trust::TrustedKeys,
};

const RECORDS_PER_PAGE: usize = 4096;

/// An item and, if it is a batch with a valid signature of a trusted key, its span.
pub type CheckedItem = (TrailItem, Option<Span>);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SignatureCheck {
    /// Verifies every signature, on all cores.
    AllInParallel,
    /// Verifies every signature, on the calling thread.
    All,
    /// Verifies only the last signature of consecutive batches with the same chain and key. It
    /// authenticates the records of all of them, because it covers the chain's hash.
    LastOfEachChain,
}

/// Reads and checks the next page of items. Returns `None` at the end of the input.
pub fn read_checked_page(
    keys: &TrustedKeys,
    check: SignatureCheck,
    mut next: impl FnMut() -> Result<Option<TrailItem>>,
) -> Result<Option<Vec<CheckedItem>>> {
    let (mut page, mut size) = (Vec::new(), 0);
    while size < RECORDS_PER_PAGE
        && let Some(item) = next()?
    {
        size +=
            1 + if let TrailItem::Batch(stored) = &item { stored.batch.records.len() } else { 0 };
        page.push(item);
    }
    if page.is_empty() {
        return Ok(None);
    }
    let spans = match check {
        SignatureCheck::AllInParallel => check_in_parallel(keys, &page),
        SignatureCheck::All => check_all(keys, &page),
        SignatureCheck::LastOfEachChain => check_last_of_each_chain(keys, &page),
    };
    Ok(Some(page.into_iter().zip(spans).collect()))
}

fn check_item(keys: &TrustedKeys, item: &TrailItem) -> Option<Span> {
    let TrailItem::Batch(StoredBatch { entry, batch }) = item else { return None };
    batch.verify(&keys.get(entry.key)?.key).ok().filter(|span| span.head == entry.head)
}

fn check_all(keys: &TrustedKeys, items: &[TrailItem]) -> Vec<Option<Span>> {
    items.iter().map(|item| check_item(keys, item)).collect()
}

fn check_in_parallel(keys: &TrustedKeys, page: &[TrailItem]) -> Vec<Option<Span>> {
    let chunk_size = page.len().div_ceil(thread::available_parallelism().map_or(1, NonZero::get));
    thread::scope(|scope| {
        let workers: Vec<_> =
            page.chunks(chunk_size).map(|items| scope.spawn(|| check_all(keys, items))).collect();
        workers
            .into_iter()
            .flat_map(|worker| worker.join().unwrap_or_else(|panic| resume_unwind(panic)))
            .collect()
    })
}

fn check_last_of_each_chain(keys: &TrustedKeys, page: &[TrailItem]) -> Vec<Option<Span>> {
    // For each chain, the head before its earliest authenticated batch, and that batch's key.
    let mut authenticated = HashMap::new();
    let check = |item: &TrailItem| {
        let TrailItem::Batch(StoredBatch { entry, batch }) = item else { return None };
        let span = if authenticated.get(&entry.head.chain) == Some(&(entry.head, entry.key)) {
            let span = Span::from_records(batch.get_base_head().ok()?, &batch.records);
            Some(span).filter(|span| span.head == entry.head)?
        } else {
            check_item(keys, item)?
        };
        authenticated.insert(entry.head.chain, (span.base, entry.key));
        Some(span)
    };
    let mut spans: Vec<_> = page.iter().rev().map(check).collect();
    spans.reverse();
    spans
}
