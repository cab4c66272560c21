//! Detects that a running collector's SQLite file was deleted, replaced or overwritten.
//!
//! SQLite keeps writing to its open file descriptors, so it would report commits that nobody can
//! read at the configured path.

use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard, OnceLock, PoisonError},
    time::SystemTime,
};

use super::{Access, Database, Transaction};
use crate::{Error, Result};

/// A device number and an inode number.
type FileId = (u64, u64);

/// Guards the database file of one `Store`, which calls `check_path` before each connection or
/// read, and runs each write through `transact`.
///
/// A failure is permanent. The write-ahead log at the path belongs to the old file, so a new
/// connection could corrupt its replacement.
pub(super) struct FileGuard {
    path: PathBuf,
    database_id: Option<FileId>,
    last_commit: Mutex<Option<FileState>>,
    failure: OnceLock<&'static str>,
}

/// The state of the files after a commit of the current writer connection.
#[derive(Clone, Copy)]
struct FileState {
    log_id: Option<FileId>,
    length: u64,
    modified: SystemTime,
    /// SQLite changes this value when another connection commits.
    data_version: i64,
}

fn get_file_id(path: &Path) -> Option<FileId> {
    fs::metadata(path).ok().map(|file| (file.dev(), file.ino()))
}

fn get_data_version(connection: &mut Transaction) -> Result<i64> {
    Ok(connection.query_optional("PRAGMA data_version", &[], |row| row.take())?.unwrap_or(0))
}

impl FileGuard {
    pub fn new(path: &Path) -> Self {
        let (last_commit, failure) = Default::default();
        Self { path: path.to_owned(), database_id: get_file_id(path), last_commit, failure }
    }

    pub fn check_path(&self) -> Result<()> {
        match self.failure.get() {
            Some(cause) => Err(self.build_error(cause)),
            None if self.is_moved() => Err(self.build_error("deleted or replaced")),
            None => Ok(()),
        }
    }

    /// Runs one write transaction, and fails unless its commit is in the file at the path.
    pub fn transact<T>(
        &self,
        connection: &mut Transaction,
        work: impl FnOnce(&mut Transaction) -> Result<T>,
    ) -> Result<T> {
        // After an error the store closes the connection, which may recreate the log.
        let last_commit = self.lock_last_commit().take();
        self.check_identity(connection, last_commit)?;
        let checked = self.check_contents(connection, last_commit)?;
        let (result, data_version) = connection.transact(Access::Write, |transaction| {
            let result = work(transaction)?;
            self.check_contents(transaction, checked)?;
            Ok((result, get_data_version(transaction)?))
        })?;
        self.check_identity(connection, last_commit)?;
        *self.lock_last_commit() = Some(self.read_state(data_version)?);
        Ok(result)
    }

    fn lock_last_commit(&self) -> MutexGuard<'_, Option<FileState>> {
        self.last_commit.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn is_moved(&self) -> bool {
        get_file_id(&self.path) != self.database_id
    }

    /// SQLite resolves symbolic links before it derives the name of the log.
    fn get_log_id(&self) -> Option<FileId> {
        let mut path = self.path.clone().into_os_string();
        if self.path.is_symlink() {
            path = self.path.canonicalize().ok()?.into_os_string();
        }
        path.push("-wal");
        get_file_id(path.as_ref())
    }

    fn read_state(&self, data_version: i64) -> Result<FileState> {
        let file = fs::metadata(&self.path).map_err(|_| self.build_error("deleted or replaced"))?;
        let (log_id, length, modified) = (self.get_log_id(), file.len(), file.modified()?);
        Ok(FileState { log_id, length, modified, data_version })
    }

    fn check_identity(&self, connection: &mut Transaction, last: Option<FileState>) -> Result<()> {
        let is_moved = self.is_moved() || last.is_some_and(|last| last.log_id != self.get_log_id());
        if is_moved && self.failure.set("deleted or replaced").is_ok() {
            // This completes the old file, which may only have been renamed, and empties the log,
            // which the next collector would otherwise apply to the replacement.
            _ = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)", &[]);
        }
        self.check_path()
    }

    /// Detects a write to the file that did not come from SQLite, and returns the current state.
    fn check_contents(
        &self,
        connection: &mut Transaction,
        last: Option<FileState>,
    ) -> Result<Option<FileState>> {
        let Some(last) = last else { return Ok(None) };
        let current = self.read_state(last.data_version)?;
        if (current.length, current.modified) == (last.length, last.modified)
            || get_data_version(connection).is_ok_and(|version| version != last.data_version)
        {
            return Ok(Some(current));
        }
        // Another program may only have run a checkpoint or changed the modification time.
        if current.length < last.length || !self.is_consistent() {
            _ = self.failure.set("overwritten");
        }
        self.check_path()?;
        connection.execute("PRAGMA shrink_memory", &[]).map(|()| Some(current))
    }

    /// Checks the file and its log through a new connection, which has no cached pages.
    fn is_consistent(&self) -> bool {
        let result =
            Database::Sqlite(self.path.clone()).connect(Access::Read).and_then(|mut connection| {
                connection.query_optional("PRAGMA quick_check(1)", &[], |row| row.take::<String>())
            });
        result.is_ok_and(|message| message.as_deref() == Some("ok"))
    }

    fn build_error(&self, cause: &str) -> Error {
        Error::Database(format!(
            "{} or its log was {cause} while the collector was running, so no batch is \
             acknowledged. Stop the collector before restoring a backup, and then restart it",
            self.path.display()
        ))
    }
}
