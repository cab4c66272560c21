//! Checks a store, an export or a sink's copy against the operator's keys and a checkpoint.
//!
//! Memory grows with the number of chains and of concurrent calls, not with the trail. Only a
//! sink's copy needs an index of its records.

mod columns;
mod dump;
mod lines;
mod monitor;
mod pass;
mod report;
mod signatures;
mod sums;
mod verifier;

use std::{
    io::{BufRead, Read},
    sync::Arc,
};

pub(crate) use monitor::RunningMonitor;
pub use report::{Findings, Report};

use crate::{
    Database, Error, Result, Store,
    store::{Transaction, chains, trail, walk::TrailReader},
    trust::TrustedKeys,
};
use columns::ColumnVerifier;
use dump::SinkDump;
use lines::{ExportReader, LineSource, TextLines};
use signatures::{SignatureCheck, read_checked_page};
use verifier::Verifier;

/// `checkpoint` must have been read before the call, so that a live store is not behind it.
/// `progress` receives the number of verified records and their total.
pub fn verify_store(
    database: Database,
    keys: &TrustedKeys,
    checkpoint: Option<&str>,
    progress: impl FnMut(u64, u64),
) -> Result<Report> {
    let mut verifier = Verifier::new(Arc::new(keys.clone()));
    verifier.set_checkpoint(checkpoint)?;
    let checked = Store::open(database).and_then(|store| {
        store.read(|transaction| check_store(transaction, &mut verifier, keys, progress))
    });
    finish_report(verifier, checked)
}

fn check_store(
    transaction: &mut Transaction,
    verifier: &mut Verifier,
    keys: &TrustedKeys,
    mut progress: impl FnMut(u64, u64),
) -> Result<()> {
    let trail = trail::get_trail(transaction)?;
    if let Some(own) = &trail.checkpoint {
        verifier.check_origin(own);
    }
    if let Some(statement) = &trail.prune {
        verifier.resume_after_prune(statement)?;
    }
    let pruned = verifier.get_position();
    let (mut reader, mut columns) = (TrailReader::default(), ColumnVerifier::default());
    let mut compared = Ok(());
    while let Some(page) =
        read_checked_page(keys, SignatureCheck::AllInParallel, || reader.next(transaction))?
    {
        for item in page {
            let (start, records) = verifier.verify_item(item);
            if verifier.has_no_errors() && compared.is_ok() {
                compared = (start..).zip(&records).try_for_each(|(position, record)| {
                    columns.verify_record(transaction, position, record)
                });
            }
            // On PostgreSQL, a failed statement aborts the snapshot transaction.
            if let Err(Error::Database(_)) = compared {
                return compared;
            }
        }
        progress(
            verifier.get_position().saturating_sub(pruned),
            trail.record_count.saturating_sub(pruned),
        );
    }
    verifier.check_store_end(&trail);
    // If records were modified, a mismatch in the derived tables is only a consequence.
    if verifier.has_no_errors() {
        compared?;
        columns.finish(transaction)?;
        verifier.compare_chains(
            &chains::list_newest_chains(transaction, i64::MAX)?,
            trail.record_count,
        )?;
    }
    Ok(())
}

/// Verifies the output of `weir export` or the events of a sink. Without `checkpoint`, a sink's
/// events are verified against the latest checkpoint among them.
pub fn verify_file(
    mut input: impl BufRead,
    keys: &TrustedKeys,
    checkpoint: Option<&str>,
) -> Result<Report> {
    let mut verifier = Verifier::new(Arc::new(keys.clone()));
    let (prefix, is_export) = lines::detect_export(&mut input)?;
    let lines = TextLines::new(prefix.as_slice().chain(input));
    let checked = if is_export {
        verifier.set_checkpoint(checkpoint)?;
        check_lines(lines, &mut verifier)
    } else {
        SinkDump::read(lines).and_then(|mut dump| {
            dump.initialize_verifier(&mut verifier, checkpoint)?;
            check_lines(dump, &mut verifier)
        })
    };
    finish_report(verifier, checked)
}

fn check_lines(lines: impl LineSource, verifier: &mut Verifier) -> Result<()> {
    let mut reader = ExportReader::new(lines);
    if let Some(statement) = reader.read_prune_statement()? {
        verifier.resume_after_prune(&statement)?;
    }
    while let Some(page) =
        read_checked_page(&verifier.keys, SignatureCheck::AllInParallel, || reader.read_item())?
    {
        page.into_iter().for_each(|item| _ = verifier.verify_item(item));
    }
    verifier.check_export_end();
    Ok(())
}

/// Converts `Error::Corrupt` into a finding. Any other error means that there is no verdict.
fn finish_report(verifier: Verifier, checked: Result<()>) -> Result<Report> {
    let mut report = verifier.build_report();
    match checked {
        Err(Error::Corrupt(message)) => report.errors.add(message),
        other => other?,
    }
    Ok(report)
}
