//! A temporary file of byte strings that are appended once and then read in any order.

use std::{
    fs::File,
    io::{BufWriter, Write},
    os::unix::fs::FileExt,
};

use crate::{Error, Result};

/// The location of one string. Entries sort by `key`, and then in input order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct SpoolEntry {
    pub key: u64,
    pub line_number: u64,
    offset: u64,
    length: usize,
}

pub struct Spool {
    file: BufWriter<File>,
    length: u64,
}

impl Spool {
    pub fn create() -> Result<Self> {
        let file = tempfile::tempfile().map_err(|cause| {
            Error::Config(format!("cannot create a temporary file; set TMPDIR: {cause}"))
        })?;
        Ok(Self { file: BufWriter::with_capacity(1 << 16, file), length: 0 })
    }

    pub fn append(&mut self, key: u64, line_number: u64, text: &[u8]) -> Result<SpoolEntry> {
        self.file.write_all(text)?;
        let entry = SpoolEntry { key, line_number, offset: self.length, length: text.len() };
        self.length += text.len() as u64;
        Ok(entry)
    }

    pub fn read(&mut self, entry: SpoolEntry) -> Result<Vec<u8>> {
        self.file.flush()?;
        let mut text = vec![0; entry.length];
        self.file.get_ref().read_exact_at(&mut text, entry.offset)?;
        Ok(text)
    }
}
