//! The collector's error type and error logging.

use std::{io, iter, path::Path};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The database is unavailable or rejected a statement. A retry may succeed.
    #[error("the database failed: {0}")]
    Database(String),
    /// The store contains data that no collector wrote.
    #[error("the store is damaged: {0}")]
    Corrupt(String),
    /// A configuration error that the operator must correct.
    #[error("{0}")]
    Config(String),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Error {
    pub(crate) fn in_file(path: &Path, cause: impl std::fmt::Display) -> Self {
        Self::Config(format!("{}: {cause}", path.display()))
    }
}

/// Formats `error` and its sources on one line.
pub(crate) fn format_with_sources(error: &dyn std::error::Error) -> String {
    let causes = iter::successors(Some(error), |error| (*error).source());
    causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(rusqlite::ErrorCode::DatabaseCorrupt | rusqlite::ErrorCode::NotADatabase) => {
                Self::Corrupt(error.to_string())
            }
            _ => Self::Database(error.to_string()),
        }
    }
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        Self::Database(format_with_sources(&error))
    }
}

/// Logs a recurring error only when it first occurs, when its message changes, and when it ends.
#[derive(Default)]
pub(crate) struct ErrorLogDeduplicator(Option<String>);

impl ErrorLogDeduplicator {
    pub fn log_result<T>(&mut self, task: &str, result: &Result<T>) {
        let failure = result.as_ref().err().map(ToString::to_string);
        match &failure {
            _ if failure == self.0 => {}
            Some(failure) => log::error!("{task} failed: {failure}"),
            None => log::info!("{task} works again"),
        }
        self.0 = failure;
    }
}
