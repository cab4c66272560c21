//! Reads an export back into batches and manifests, and checks each line's readable fields.

use std::{
    io::{BufRead, Read},
    rc::Rc,
};

use base64::prelude::{BASE64_STANDARD, Engine};
use hex::FromHex;
use prost::Message;
use serde::Deserialize;
use serde_json::Value;
use weir_audit::{
    MAX_BATCH_BYTES,
    keys::KeyId,
    proto::{Batch, Record},
};

use crate::{
    Error, Result, export,
    model::view::{BatchView, RecordView},
    proof::{Entry, Placement},
    store::{batches::StoredBatch, walk::TrailItem},
};

const MAX_LINE_BYTES: u64 = 64 << 20;

/// The fields of any export line. Readable fields are not parsed; they are regenerated and
/// compared.
#[derive(Deserialize)]
struct Line {
    version: u32,
    prune: Option<String>,
    manifest: Option<String>,
    number: Option<u64>,
    position: Option<u64>,
    chain: Option<String>,
    bytes: Option<String>,
    batch: Option<BatchView>,
}

/// A sequence of lines in the format of an export.
pub trait LineSource {
    /// Replaces `text` with the next line. Returns false at the end of the input.
    fn read_line(&mut self, text: &mut Vec<u8>) -> Result<bool>;

    /// Returns the number in the input file of the last line that was read.
    fn get_line_number(&self) -> u64;

    /// Compares what the input says beyond the last line with that line's `record`, and returns the
    /// path of the first field that differs.
    fn find_modified_field(&mut self, _record: &RecordView<'_>) -> Option<String> {
        None
    }
}

/// The non-blank lines of a UTF-8 file, without byte-order marks and surrounding whitespace.
pub struct TextLines<R> {
    input: R,
    line_number: u64,
}

impl<R: BufRead> TextLines<R> {
    pub fn new(input: R) -> Self {
        Self { input, line_number: 0 }
    }
}

impl<R: BufRead> LineSource for TextLines<R> {
    fn read_line(&mut self, text: &mut Vec<u8>) -> Result<bool> {
        text.clear();
        while text.is_empty() {
            self.line_number += 1;
            if self.input.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', text)? == 0 {
                return Ok(false);
            }
            if self.line_number == 1 && text.starts_with(&[0xff, 0xfe]) {
                return Err(Error::Config("the file is saved as UTF-16; it must be UTF-8".into()));
            }
            text.truncate(text.trim_ascii_end().len());
            let content =
                text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text).trim_ascii_start();
            text.drain(..text.len() - content.len());
        }
        Ok(true)
    }

    fn get_line_number(&self) -> u64 {
        self.line_number
    }
}

/// Reads the first line of `input`. Returns an equivalent of the consumed bytes, and true if the
/// input is empty or starts like an export.
pub fn detect_export(input: impl BufRead) -> Result<(Vec<u8>, bool)> {
    let (mut lines, mut text) = (TextLines::new(input), Vec::new());
    let is_export = !lines.read_line(&mut text)?
        || serde_json::from_slice::<Line>(&text)
            .is_ok_and(|line| line.prune.or(line.manifest).or(line.bytes).is_some());
    let blank_lines = vec![b'\n'; lines.line_number as usize - 1];
    Ok(([blank_lines, text, vec![b'\n']].concat(), is_export))
}

pub struct ExportReader<L> {
    lines: L,
    text: Vec<u8>,
    /// A line that was parsed and must be returned again by `read_line`.
    unread: Option<Line>,
    expected: Vec<u8>,
}

impl<L: LineSource> ExportReader<L> {
    pub fn new(lines: L) -> Self {
        Self { lines, text: Vec::new(), unread: None, expected: Vec::new() }
    }

    pub fn read_prune_statement(&mut self) -> Result<Option<String>> {
        self.unread = self.read_line()?;
        let Some(signed) = self.unread.as_mut().and_then(|line| line.prune.take()) else {
            return Ok(None);
        };
        self.unread = None;
        self.compare_line(&export::build_prune_line(&signed))?;
        Ok(Some(signed))
    }

    pub fn read_item(&mut self) -> Result<Option<TrailItem>> {
        match self.read_line()? {
            None => Ok(None),
            Some(Line { manifest: Some(text), number: Some(number), .. }) => {
                self.compare_line(&export::build_manifest_line(number, &text))?;
                Ok(Some(TrailItem::Manifest { number, text }))
            }
            Some(first) => self.read_batch(first).map(|stored| Some(TrailItem::Batch(stored))),
        }
    }

    fn build_error(&self, message: impl std::fmt::Display) -> Error {
        Error::Corrupt(format!("line {}: {message}", self.lines.get_line_number()))
    }

    fn check_difference(&self, path: Option<String>) -> Result<()> {
        let Some(path) = path else { return Ok(()) };
        Err(self
            .build_error(format!("`{}` disagrees with the record's bytes", path.escape_debug())))
    }

    fn read_line(&mut self) -> Result<Option<Line>> {
        if self.unread.is_some() || !self.lines.read_line(&mut self.text)? {
            return Ok(self.unread.take());
        }
        let line: Line = serde_json::from_slice(&self.text)
            .map_err(|_| self.build_error("it is not a whole line of an export"))?;
        if line.version > RecordView::VERSION {
            let (number, version) = (self.lines.get_line_number(), line.version);
            return Err(Error::Config(format!(
                "line {number} has version {version}, which needs a newer `weir`"
            )));
        }
        Ok(Some(line))
    }

    fn read_batch(&mut self, first: Line) -> Result<StoredBatch> {
        let malformed = "its chain fields are missing or malformed";
        let (mut stored, batch_view) =
            start_batch(&first).ok_or_else(|| self.build_error(malformed))?;
        let StoredBatch { entry, batch } = &mut stored;
        let (chain, mut size) = (hex::encode(entry.head.chain), 0);
        self.unread = Some(first);
        for (offset, number) in (batch_view.first..=batch_view.last).enumerate() {
            let is_next =
                |line: &Line| line.number == Some(number) && line.chain.as_ref() == Some(&chain);
            let Some(line) = self.read_line()?.filter(is_next) else {
                return Err(
                    self.build_error(format!("record {number} of chain {chain} should come next"))
                );
            };
            let bytes =
                line.bytes.and_then(|text| BASE64_STANDARD.decode(text).ok()).unwrap_or_default();
            size += bytes.len();
            let record = Record::decode(&bytes[..])
                .ok()
                .filter(|_| !bytes.is_empty() && size <= MAX_BATCH_BYTES);
            let record = record.ok_or_else(|| self.build_error("its `bytes` are not a record"))?;
            entry.head = entry.head.append_record(&bytes);
            let position = entry.position.wrapping_add(offset as u64);
            let view = RecordView {
                position,
                head: entry.head,
                record,
                bytes: &bytes,
                batch: batch_view.clone(),
            };
            self.compare_line(&view)?;
            let modified_field = self.lines.find_modified_field(&view);
            self.check_difference(modified_field)?;
            batch.records.push(bytes);
        }
        Ok(stored)
    }

    fn compare_line(&mut self, expected: &impl serde::Serialize) -> Result<()> {
        self.expected.clear();
        serde_json::to_writer(&mut self.expected, expected).map_err(std::io::Error::from)?;
        if self.expected == self.text {
            return Ok(());
        }
        // Another program may have changed the line's whitespace or key order.
        let parse = |text| serde_json::from_slice::<Value>(text).unwrap_or_default();
        self.check_difference(find_difference(&parse(&self.text), &parse(&self.expected)))
    }
}

/// Creates an empty batch whose `entry.head` is the head before its first record.
fn start_batch(line: &Line) -> Option<(StoredBatch, Rc<BatchView>)> {
    let batch_view = line.batch.clone().filter(|batch_view| batch_view.first <= batch_view.last)?;
    let batch = Batch {
        chain_id: hex::decode(line.chain.as_ref()?).ok()?,
        first: batch_view.first,
        previous: hex::decode(&batch_view.previous).ok()?,
        records: Vec::new(),
        key_id: u64::from_be_bytes(FromHex::from_hex(&batch_view.key_id).ok()?),
        signature: BASE64_STANDARD.decode(&batch_view.signature).ok()?,
    };
    let head = weir_audit::chain::Head {
        chain: batch.chain_id[..].try_into().ok()?,
        number: batch_view.first.checked_sub(1)?,
        hash: batch.previous[..].try_into().ok()?,
    };
    let entry = Entry {
        position: line.position?,
        received: batch_view.received_micros,
        first: batch_view.first,
        head,
        key: KeyId(batch.key_id),
        placement: Placement { missing: batch_view.missing, fork: batch_view.fork },
    };
    Some((StoredBatch { entry, batch }, Rc::new(batch_view)))
}

/// Returns the path of the first differing field. A field with a default value may be absent, so
/// that an export stays valid when a later release adds fields.
pub fn find_difference(actual: &Value, expected: &Value) -> Option<String> {
    let join_path = |key: &str, path: String| {
        if path.is_empty() { key.to_owned() } else { format!("{key}.{path}") }
    };
    match (actual, expected) {
        (Value::Object(actual), Value::Object(expected)) => {
            let differing = expected.iter().find_map(|(key, expected)| match actual.get(key) {
                Some(actual) => find_difference(actual, expected).map(|path| join_path(key, path)),
                None => (!is_default_value(expected)).then(|| key.clone()),
            });
            differing.or_else(|| actual.keys().find(|key| !expected.contains_key(*key)).cloned())
        }
        (Value::Array(actual), Value::Array(expected)) if actual.len() == expected.len() => actual
            .iter()
            .zip(expected)
            .find_map(|(actual, expected)| find_difference(actual, expected)),
        _ => (actual != expected).then(String::new),
    }
}

fn is_default_value(value: &Value) -> bool {
    value.is_null() || *value == false || *value == 0 || value.as_array().is_some_and(Vec::is_empty)
}
