//! Sends OCSF events as JSON Lines, to a file or over HTTP.

use std::{
    fs::File,
    io::{self, Write},
    os::unix::fs::{FileExt, OpenOptionsExt},
    path::{Path, PathBuf},
};

use super::{
    http::Endpoint,
    receiver::{DeliveryError, EncodedEvent, Receiver, join_lines},
};
use crate::{
    Error,
    model::view::{event::Event, ocsf::OcsfEvent},
};

pub enum Ocsf {
    File(PathBuf),
    Http(Endpoint),
}

impl Ocsf {
    pub fn from_path(path: PathBuf) -> Result<Self, String> {
        append_lines(&path, &[]).map_err(|cause| Error::in_file(&path, cause).to_string())?;
        Ok(Self::File(path))
    }
}

impl Receiver for Ocsf {
    fn encode(&self, event: &Event<'_>) -> serde_json::Result<Vec<u8>> {
        serde_json::to_vec(&OcsfEvent::new(event))
    }

    fn send(&self, events: &[EncodedEvent]) -> Result<u64, DeliveryError> {
        let lines = join_lines(events);
        match self {
            Self::File(path) => {
                append_lines(path, &lines).map_err(|cause| Error::in_file(path, cause))?
            }
            Self::Http(endpoint) => {
                endpoint
                    .post(&[("content-type", "application/x-ndjson")], &lines)?
                    .check_batch_status()?;
            }
        }
        Ok(0)
    }
}

/// Appends `lines` to `path`. The file is reopened on each call, so that it can be rotated by
/// renaming.
fn append_lines(path: &Path, lines: &[u8]) -> io::Result<()> {
    let mut file = File::options().create(true).read(true).append(true).mode(0o640).open(path)?;
    let before = file.metadata()?;
    if !before.is_file() {
        return file.write_all(lines);
    }
    // Terminate a partial line left by a crash, so that it does not corrupt the next line.
    let mut last = *b"\n";
    if let Some(offset) = before.len().checked_sub(1) {
        file.read_exact_at(&mut last, offset)?;
    }
    if last != *b"\n" {
        file.write_all(b"\n")?;
    }
    file.write_all(lines).inspect_err(|_| _ = file.set_len(before.len()))?;
    file.sync_data()
}
