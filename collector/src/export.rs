//! The trail as JSON Lines, which can be checked with the public keys and a checkpoint alone.

use std::io::Write;

use serde_json::{Value, json};

use crate::{
    Result,
    model::view::{RecordView, write_json_line},
    proof::Checkpoint,
    store::{
        Transaction, trail,
        walk::{TrailItem, TrailReader},
    },
};

/// Writes the export to `out`, and returns the latest checkpoint of the same snapshot.
pub fn write_export(transaction: &mut Transaction, out: &mut impl Write) -> Result<Option<String>> {
    let trail = trail::get_trail(transaction)?;
    if let Some(prune) = &trail.prune {
        write_json_line(out, &build_prune_line(prune))?;
    }
    // Trailing idle manifests are omitted, because the checkpoint's `settled` head covers all
    // records.
    let latest_checkpoint =
        trail.checkpoint.as_deref().and_then(|signed| Checkpoint::parse(signed).ok());
    let latest_checkpoint =
        latest_checkpoint.filter(|checkpoint| checkpoint.records == trail.record_count);
    let last_needed = latest_checkpoint.map_or(u64::MAX, |checkpoint| checkpoint.settled.size);
    let pruned_position = trail.parse_prune().map_or(0, |prune| prune.records);
    let mut reader = TrailReader::default();
    while let Some(item) = reader.next(transaction)? {
        match item {
            // Retention deletes records some time after it has signed their prune statement.
            TrailItem::Batch(stored) if (1..=pruned_position).contains(&stored.entry.position) => {}
            TrailItem::Batch(stored) => {
                RecordView::from_batch(&stored)?
                    .iter()
                    .try_for_each(|view| write_json_line(out, view))?;
            }
            TrailItem::Manifest { number, text } if number <= last_needed => {
                write_json_line(out, &build_manifest_line(number, &text))?;
            }
            TrailItem::Manifest { .. } => {}
        }
    }
    out.flush()?;
    Ok(trail.checkpoint)
}

pub(crate) fn build_prune_line(signed: &str) -> Value {
    json!({ "version": RecordView::VERSION, "prune": signed })
}

pub(crate) fn build_manifest_line(number: u64, text: &str) -> Value {
    json!({ "version": RecordView::VERSION, "number": number, "manifest": text })
}
