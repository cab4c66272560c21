//! Stores the trail in SQLite or PostgreSQL. All of the collector's SQL is in this module.

pub(crate) mod approvals;
mod backfill;
pub mod batches;
pub mod call_columns;
pub mod calls;
pub mod chains;
pub mod cursors;
mod file_guard;
pub mod health;
pub(crate) mod inbox;
pub mod ledger;
pub mod policy_state;
mod postgres;
pub(crate) mod pruning;
pub mod related;
pub(crate) mod scans;
mod schema;
pub mod search;
pub(crate) mod sinks;
mod sql;
mod sqlite;
pub mod totals;
pub mod trail;
mod value;
pub mod walk;

use std::{
    path::PathBuf,
    sync::{
        Mutex, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

pub use sql::{LockKey, Transaction};
pub use value::{FromValue, Row, Value};

use crate::{Error, Result};
use file_guard::FileGuard;

/// How long `Store::open` waits for a running collector to empty the inbox.
const INBOX_TIMEOUT: Duration = Duration::from_secs(2);
const INBOX_POLL_INTERVAL: Duration = Duration::from_millis(20);

#[derive(Clone)]
pub enum Database {
    Sqlite(PathBuf),
    Postgres(Box<postgres::PostgresConfig>),
}

impl Database {
    /// Parses `url`. The error omits the URL, which may contain a password.
    pub fn postgres(url: &str) -> Result<Self> {
        Ok(Self::Postgres(Box::new(postgres::PostgresConfig::parse(url)?)))
    }

    fn connect(&self, access: Access) -> Result<Transaction> {
        Ok(Transaction(match self {
            Self::Sqlite(path) => Box::new(sqlite::Sqlite::open(path, access)?),
            Self::Postgres(config) => Box::new(postgres::Postgres::open(config)?),
        }))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Access {
    Read,
    /// Read access for a running collector, which memory-maps the file for faster searches.
    Serve,
    /// Write access under the trail lock.
    Write,
    /// Write access without the trail lock, which only PostgreSQL has.
    Ingest,
}

/// The connections to one database.
///
/// A collector calls `create` and a command calls `open`. After that, any thread may call `read`,
/// `write` and `ingest`, each of which runs one transaction. Every method blocks, so async code
/// calls them through `spawn_blocking`.
pub struct Store {
    database: Database,
    read_access: Access,
    /// Declared before the writer, which must close last to merge SQLite's log into the file.
    idle_connections: Mutex<Vec<Transaction>>,
    /// Tokio's lock is fair, so that a busy ingest cannot starve the checkpoints.
    writer: tokio::sync::Mutex<Option<Transaction>>,
    is_writable: AtomicBool,
    /// Present in a collector that uses SQLite.
    file_guard: Option<FileGuard>,
}

impl Store {
    /// Opens the store for writing, and creates or migrates its schema.
    pub fn create(database: Database) -> Result<Self> {
        let mut connection = database.connect(Access::Write)?;
        if let Database::Sqlite(_) = database {
            // Sorting a large table for a new index must not need memory in proportion to it.
            connection.0.execute_script("PRAGMA temp_store = FILE")?;
        }
        connection.transact(Access::Write, schema::apply_migrations)?;
        let file_guard = match &database {
            Database::Sqlite(path) => Some(FileGuard::new(path)),
            Database::Postgres(_) => None,
        };
        Ok(Self { file_guard, ..Self::new(database, Access::Serve) })
    }

    /// Opens an existing store without migrating it. Later reads see every batch that was
    /// acknowledged before the call.
    pub fn open(database: Database) -> Result<Self> {
        if let Database::Sqlite(path) = &database {
            path.metadata().map_err(|cause| Error::in_file(path, format!("no trail: {cause}")))?;
        }
        let store = Self::new(database, Access::Read);
        match store.read(schema::get_schema_version)? {
            0 => Err(Error::Corrupt(
                "it holds no trail at all; it was emptied, or no collector has used this database"
                    .into(),
            )),
            schema::MIN_READABLE_VERSION.. => store.drain_inbox(INBOX_TIMEOUT).map(|()| store),
            _ => Err(Error::Config("the store's schema is old; `weir collect` updates it".into())),
        }
    }

    fn new(database: Database, read_access: Access) -> Self {
        let (writer, idle_connections) = Default::default();
        Self {
            database,
            read_access,
            writer,
            idle_connections,
            is_writable: AtomicBool::new(true),
            file_guard: None,
        }
    }

    /// Returns when the batches that are in the inbox now are in the trail. It waits up to `timeout`
    /// for a collector to append them, and then appends them itself. If the database refuses that,
    /// as it does for a read-only role, it logs a warning.
    pub(crate) fn drain_inbox(&self, timeout: Duration) -> Result<()> {
        let deadline = Instant::now() + timeout;
        let Some((_, last_id)) = self.read(inbox::get_id_range)? else { return Ok(()) };
        while self.read(inbox::get_id_range)?.is_some_and(|(first_id, _)| first_id <= last_id) {
            if Instant::now() < deadline {
                thread::sleep(INBOX_POLL_INTERVAL);
                continue;
            }
            match self.write(inbox::sequence_page) {
                Err(Error::Database(cause)) => {
                    log::warn!(
                        "some acknowledged records are omitted until a running collector appends \
                         them to the trail ({cause})"
                    );
                    break;
                }
                result => _ = result?,
            }
        }
        Ok(())
    }

    /// Runs `work` on one snapshot. Readers block neither each other nor a writer.
    pub fn read<T>(&self, work: impl FnOnce(&mut Transaction) -> Result<T>) -> Result<T> {
        self.transact_pooled(self.read_access, work)
    }

    /// Runs `work` under the trail lock, which excludes every other `write` of every replica, and
    /// returns when the commit is durable. After an error the transaction may still have been
    /// committed, so `work` must be idempotent.
    pub fn write<T>(&self, work: impl FnOnce(&mut Transaction) -> Result<T>) -> Result<T> {
        let mut writer = self.writer.blocking_lock();
        let connection = writer.take().map_or_else(
            || self.check_file().and_then(|()| self.database.connect(Access::Write)),
            Ok,
        );
        self.update_writability(connection.and_then(|mut connection| {
            let result = match &self.file_guard {
                Some(guard) => guard.transact(&mut connection, work)?,
                None => connection.transact(Access::Write, work)?,
            };
            *writer = Some(connection);
            Ok(result)
        }))
    }

    /// Like `write`, but if `has_concurrent_ingest`, it runs concurrently with other transactions.
    /// So `work` must call `Transaction::lock_keys` before it reads state that it will change.
    pub(crate) fn ingest<T>(&self, work: impl FnOnce(&mut Transaction) -> Result<T>) -> Result<T> {
        if self.has_concurrent_ingest() {
            self.update_writability(self.transact_pooled(Access::Ingest, work))
        } else {
            self.write(work)
        }
    }

    pub(crate) fn has_concurrent_ingest(&self) -> bool {
        matches!(self.database, Database::Postgres(_))
    }

    /// Returns false if the latest write failed with a database error.
    pub fn is_writable(&self) -> bool {
        self.is_writable.load(Ordering::Relaxed)
    }

    fn check_file(&self) -> Result<()> {
        self.file_guard.as_ref().map_or(Ok(()), FileGuard::check_path)
    }

    fn update_writability<T>(&self, result: Result<T>) -> Result<T> {
        self.is_writable.store(!matches!(result, Err(Error::Database(_))), Ordering::Relaxed);
        result
    }

    fn transact_pooled<T>(
        &self,
        access: Access,
        work: impl FnOnce(&mut Transaction) -> Result<T>,
    ) -> Result<T> {
        self.check_file()?;
        let lock_pool = || self.idle_connections.lock().unwrap_or_else(PoisonError::into_inner);
        let idle_connection = lock_pool().pop();
        let mut connection = idle_connection.map_or_else(|| self.database.connect(access), Ok)?;
        let result = connection.transact(access, work)?;
        lock_pool().push(connection);
        Ok(result)
    }
}
