//! Watches a rule file and yields each completely written version after validation.

use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant, SystemTime},
};

use anyhow::Context;
use weir_engine::rules::Rules;

/// The interval between calls to [`RuleWatcher::poll`]. Unlike inotify, polling detects a replaced
/// symbolic link, as in a mounted ConfigMap, and works on network file systems.
pub const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// A partially written rule file is often valid and more permissive, so a file is read only after
/// it has been unchanged for this duration. That leaves Envoy one second to apply an edit within
/// two.
const DEBOUNCE_INTERVAL: Duration = Duration::from_millis(900);

#[derive(Clone, Copy, PartialEq, Eq)]
struct FileVersion {
    inode: u64,
    size: u64,
    modified: SystemTime,
    status_changed: (i64, i64),
}

impl FileVersion {
    fn read(path: &Path) -> Option<Self> {
        let file = fs::metadata(path).ok()?;
        Some(Self {
            inode: file.ino(),
            size: file.len(),
            modified: file.modified().ok()?,
            status_changed: (file.ctime(), file.ctime_nsec()),
        })
    }
}

/// Tracks the version of one rule file. Call `wait_for_initial_rules` once if the rules are needed
/// at startup, and then `poll` every `POLL_INTERVAL`.
pub struct RuleWatcher {
    path: PathBuf,
    version: Option<FileVersion>,
    /// The earliest time at which `version` may be read, or `None` after it has been read.
    read_at: Option<Instant>,
}

impl RuleWatcher {
    pub fn new(path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        let version = FileVersion::read(&path);
        let age =
            version.map_or(DEBOUNCE_INTERVAL, |stamp| stamp.modified.elapsed().unwrap_or_default());
        Self {
            path,
            version,
            read_at: Some(Instant::now() + DEBOUNCE_INTERVAL.saturating_sub(age)),
        }
    }

    /// Blocks until the initial version of the file can be read, and returns its text.
    pub fn wait_for_initial_rules(&mut self) -> anyhow::Result<String> {
        loop {
            if let Some(version) = self.poll() {
                return version;
            }
            thread::sleep(POLL_INTERVAL);
        }
    }

    /// Returns each version of the file once, as its text or its read or validation error.
    pub fn poll(&mut self) -> Option<anyhow::Result<String>> {
        if self.has_changed() || self.read_at.is_none_or(|due| Instant::now() < due) {
            return None;
        }
        let text = fs::read_to_string(&self.path);
        if self.has_changed() {
            return None;
        }
        self.read_at = None;
        let validated = text.map_err(anyhow::Error::from).and_then(|text| {
            for warning in Rules::compile(&text)?.find_policy_errors() {
                log::warn!("{}: {warning}", self.path.display());
            }
            Ok(text)
        });
        Some(validated.with_context(|| self.path.display().to_string()))
    }

    fn has_changed(&mut self) -> bool {
        let stamp = FileVersion::read(&self.path);
        let changed = stamp != self.version;
        if changed {
            self.version = stamp;
            self.read_at = Some(Instant::now() + DEBOUNCE_INTERVAL);
        }
        changed
    }
}
