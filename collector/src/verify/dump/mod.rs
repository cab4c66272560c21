//! Converts a file of a sink's events into the lines of an export.
//!
//! The events may be in any order, duplicated, and wrapped in any JSON envelopes. They are copied
//! to a temporary file and read back in the order of the trail.

mod events;
mod spool;

use std::collections::{BTreeSet, VecDeque};

use serde_json::Value;

use super::{lines::LineSource, verifier::Verifier};
use crate::{
    Error, Result, export,
    model::view::{RecordView, event::ManifestList},
    proof::{Checkpoint, Manifest},
};
use events::{
    EventChecker, EventContent, RecordLocation, find_record_text, for_each_event, get_event,
};
use spool::{Spool, SpoolEntry};

/// An index of the events in a file. The owner calls `initialize_verifier`, and then reads it as a
/// `LineSource`.
pub struct SinkDump {
    spool: Spool,
    /// The record events, keyed and sorted by position.
    records: VecDeque<SpoolEntry>,
    /// The manifest events, keyed and sorted by the number of their first manifest.
    manifest_lists: VecDeque<SpoolEntry>,
    /// The size and the note of the largest checkpoint.
    checkpoint: Option<(u64, String)>,
    ignored_lines: u64,
    /// The unread manifests of the current list: number, text, and last covered position.
    manifests: VecDeque<(u64, String, u64)>,
    /// The number of the last manifest that was added to `manifests`.
    manifest_number: u64,
    /// The position of the last record that was read.
    position: u64,
    /// Every copy of that record's event, each with its line number.
    copies: Vec<(u64, Vec<u8>)>,
    checker: EventChecker,
    line_number: u64,
}

impl SinkDump {
    pub fn read(mut lines: impl LineSource) -> Result<Self> {
        let mut spool = Spool::create()?;
        let (mut records, mut manifest_lists) = (Vec::new(), Vec::new());
        let (mut checkpoint, mut ignored_lines, mut text) = (None, 0, Vec::new());
        let mut origins = BTreeSet::new();
        while lines.read_line(&mut text)? {
            let line_number = lines.get_line_number();
            if let Some(location) = RecordLocation::from_event(&text) {
                records.push(spool.append(location.position, line_number, &text)?);
                continue;
            }
            // A crash can leave a partial line, whose event is sent again.
            let line: Value = serde_json::from_slice(&text).unwrap_or_default();
            let mut has_event = false;
            for_each_event(&line, &mut |content, envelope| {
                has_event = true;
                match content {
                    EventContent::Record { position } => {
                        records.push(spool.append(
                            position,
                            line_number,
                            envelope.to_string().as_bytes(),
                        )?);
                    }
                    EventContent::Manifests { first } => {
                        manifest_lists.push(spool.append(
                            first,
                            line_number,
                            envelope.to_string().as_bytes(),
                        )?);
                    }
                    EventContent::Checkpoint { note } => {
                        let parsed = Checkpoint::parse(note).ok();
                        let size = parsed.as_ref().map_or(0, |parsed| parsed.tree.size);
                        origins.extend(parsed.map(|parsed| parsed.origin));
                        checkpoint = checkpoint.take().max(Some((size, note.to_owned())));
                    }
                }
                Ok(())
            })?;
            if line["manifest"].is_string() && records.is_empty() {
                let message = "its first line is not a whole line of an export";
                return Err(Error::Corrupt(message.into()));
            }
            ignored_lines += u64::from(!has_event);
        }
        if manifest_lists.is_empty() {
            let cause = if records.is_empty() && checkpoint.is_none() {
                "expected the output of `weir export` or a sink's events, with one JSON value on \
                 each line"
            } else {
                "the file has no `manifests.written` event, so a removal cannot be detected. A \
                 sink sends none if it has a `filter` or `checkpoints: false`"
            };
            return Err(Error::Config(cause.into()));
        }
        if origins.len() > 1 {
            return Err(Error::Config(format!(
                "the file has checkpoints of {} different trails, as after a change of database; \
                 verify each trail's events separately",
                origins.len()
            )));
        }
        records.sort_unstable();
        manifest_lists.sort_unstable();
        let (manifests, copies, checker) = Default::default();
        Ok(Self {
            spool,
            records: records.into(),
            manifest_lists: manifest_lists.into(),
            checkpoint,
            ignored_lines,
            manifests,
            manifest_number: 0,
            position: 0,
            copies,
            checker,
            line_number: 0,
        })
    }

    /// Sets the checkpoint of `verifier` and the point at which it starts, and discards the records
    /// at both ends that cannot be verified.
    pub fn initialize_verifier(
        &mut self,
        verifier: &mut Verifier,
        checkpoint: Option<&str>,
    ) -> Result<()> {
        verifier
            .set_checkpoint(checkpoint.or(self.checkpoint.as_ref().map(|(_, note)| &note[..])))?;
        verifier.report.ignored_lines = self.ignored_lines;
        let list = self.read_manifest_list(self.manifest_lists[0])?;
        let mut tree = list.decode_tree().ok_or_else(|| self.build_list_error())?;
        self.manifest_number = tree.get_size();
        if let Some(note) = &list.prune {
            verifier.resume_after_prune(note)?;
            self.position = verifier.get_position();
        } else if tree.get_size() > 0 {
            // A rotated file may lack some of the records that its first manifests cover.
            self.position = list.previous_position;
            let first_position = self.records.front().map_or(0, |entry| entry.key);
            while self.position.saturating_add(1) < first_position
                && self.peek_manifest()?.is_some()
                && let Some((_, text, position)) = self.manifests.pop_front()
            {
                tree.push(text.as_bytes());
                self.position = position;
            }
            verifier.resume_after_prefix(tree, self.position);
        }
        let event_count = self.records.len();
        self.discard_partial_batch()?;
        while self.records.pop_front_if(|entry| entry.key <= self.position).is_some() {}
        verifier.report.unverified_records = (event_count - self.records.len()) as u64;
        Ok(())
    }

    /// Discards the last batch if the sink had not yet sent all its records.
    fn discard_partial_batch(&mut self) -> Result<()> {
        let Some(&last) = self.records.back() else { return Ok(()) };
        if let Some(RecordLocation { number, batch, .. }) =
            RecordLocation::from_event(&self.spool.read(last)?)
            && number < batch.last
        {
            let start = last.key.saturating_sub(number.saturating_sub(batch.first));
            while self.records.pop_back_if(|entry| entry.key >= start).is_some() {}
        }
        Ok(())
    }

    fn build_list_error(&self) -> Error {
        Error::Corrupt(format!("line {}: its `manifests` are malformed", self.line_number))
    }

    fn read_manifest_list(&mut self, entry: SpoolEntry) -> Result<ManifestList> {
        self.line_number = entry.line_number;
        let envelope = serde_json::from_slice(&self.spool.read(entry)?).unwrap_or_default();
        serde_json::from_value(get_event(&envelope)["manifests"].clone())
            .map_err(|_| self.build_list_error())
    }

    /// Returns the last position that the next manifest covers.
    fn peek_manifest(&mut self) -> Result<Option<u64>> {
        while self.manifests.is_empty()
            && let Some(entry) = self.manifest_lists.pop_front()
        {
            let list = self.read_manifest_list(entry)?;
            for (number, text) in (list.first..u64::MAX).zip(list.texts) {
                if number > self.manifest_number {
                    let position = Manifest::parse(&text).map_or(0, |manifest| manifest.records);
                    self.manifests.push_back((number, text, position));
                    self.manifest_number = number;
                }
            }
        }
        Ok(self.manifests.front().map(|(.., position)| *position))
    }

    fn read_record(&mut self, position: u64) -> Result<String> {
        let expected = self.position.saturating_add(1);
        if position != expected {
            let last = position - 1;
            return Err(Error::Corrupt(format!(
                "the records at positions {expected} to {last} are missing"
            )));
        }
        self.position = position;
        self.copies.clear();
        while let Some(entry) = self.records.pop_front_if(|entry| entry.key == position) {
            self.copies.push((entry.line_number, self.spool.read(entry)?));
        }
        let (line_number, envelope) = &self.copies[0];
        self.line_number = *line_number;
        Ok(find_record_text(envelope).unwrap_or_default().to_owned())
    }
}

impl LineSource for SinkDump {
    fn read_line(&mut self, text: &mut Vec<u8>) -> Result<bool> {
        let covered = self.peek_manifest()?.unwrap_or(u64::MAX);
        let line = match self.records.front() {
            Some(entry) if entry.key <= covered => self.read_record(entry.key)?,
            _ if covered > self.position && covered < u64::MAX => self.read_record(covered + 1)?,
            _ => match self.manifests.pop_front() {
                Some((number, manifest, _)) => {
                    export::build_manifest_line(number, &manifest).to_string()
                }
                None => return Ok(false),
            },
        };
        *text = line.into_bytes();
        Ok(true)
    }

    fn get_line_number(&self) -> u64 {
        self.line_number
    }

    fn find_modified_field(&mut self, record: &RecordView<'_>) -> Option<String> {
        let (line_number, path) = self.checker.find_modified_field(record, &self.copies)?;
        self.line_number = line_number;
        Some(path)
    }
}
