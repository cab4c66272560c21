//! The SQLite driver.

use std::{path::Path, time::Duration};

use rusqlite::{
    Connection, OpenFlags, Statement, params_from_iter,
    types::{Assign, ValueRef},
};

use super::{
    Access, LockKey, Row, Value,
    sql::{Dialect, Driver, RowVisitor},
};
use crate::{Error, Result};

/// A statement opens each index of its table, so several rows share that cost. Its statement
/// journal is then the only temporary data of a write, which `temp_store` keeps in memory.
const ROWS_PER_INSERT: usize = 32;

pub struct Sqlite(Connection);

impl Sqlite {
    pub fn open(path: &Path, access: Access) -> Result<Self> {
        let (flags, pragmas) = match access {
            Access::Read => (OpenFlags::SQLITE_OPEN_READ_ONLY, ""),
            Access::Serve => (OpenFlags::SQLITE_OPEN_READ_ONLY, "PRAGMA mmap_size = 2147483648"),
            Access::Write | Access::Ingest => (
                OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE,
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
                 PRAGMA cache_size = -32768; PRAGMA wal_autocheckpoint = 4000;
                 PRAGMA journal_size_limit = 67108864; PRAGMA secure_delete = FAST;
                 PRAGMA temp_store = MEMORY",
            ),
        };
        let connection =
            Connection::open_with_flags(path, flags | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
        connection.busy_timeout(Duration::from_secs(5))?;
        connection.set_prepared_statement_cache_capacity(64);
        connection.execute_batch(pragmas)?;
        Ok(Self(connection))
    }
}

impl Driver for Sqlite {
    fn get_dialect(&self) -> Dialect {
        Dialect::Sqlite
    }

    fn begin(&mut self, access: Access) -> Result<()> {
        self.execute_script(match access {
            Access::Read | Access::Serve => "BEGIN",
            Access::Write | Access::Ingest => "BEGIN IMMEDIATE",
        })
    }

    fn commit(&mut self) -> Result<()> {
        self.execute_script("COMMIT")
    }

    /// A write transaction already excludes all others.
    fn lock_keys(&mut self, _: &[LockKey]) -> Result<()> {
        Ok(())
    }

    fn execute_script(&mut self, statements: &str) -> Result<()> {
        Ok(self.0.execute_batch(statements)?)
    }

    fn execute(&mut self, statement: &str, parameters: &[Value<'_>]) -> Result<()> {
        self.query(statement, parameters, &mut |_| Ok(()))
    }

    fn insert(
        &mut self,
        table: &str,
        width: usize,
        values: &[Value<'_>],
        on_conflict: &str,
    ) -> Result<()> {
        let row = format!("({}?)", "?,".repeat(width - 1));
        let (chunks, remainder) =
            values.split_at(values.len() - values.len() % (width * ROWS_PER_INSERT));
        for (values, row_count) in [(chunks, ROWS_PER_INSERT), (remainder, 1)] {
            if !values.is_empty() {
                let rows = vec![row.as_str(); row_count].join(",");
                let statement = format!("INSERT INTO {table} VALUES {rows} {on_conflict}");
                self.query_each(&statement, width * row_count, values, &mut |_| Ok(()))?;
            }
        }
        Ok(())
    }

    fn query(
        &mut self,
        query: &str,
        parameters: &[Value<'_>],
        visit: RowVisitor<'_>,
    ) -> Result<()> {
        visit_rows(&mut *self.0.prepare_cached(query)?, parameters, visit)
    }

    fn query_each(
        &mut self,
        query: &str,
        width: usize,
        values: &[Value<'_>],
        visit: RowVisitor<'_>,
    ) -> Result<()> {
        let mut statement = self.0.prepare_cached(query)?;
        values
            .chunks(width)
            .try_for_each(|parameters| visit_rows(&mut statement, parameters, visit))
    }
}

fn visit_rows(
    statement: &mut Statement<'_>,
    parameters: &[Value<'_>],
    visit: RowVisitor<'_>,
) -> Result<()> {
    let width = statement.column_count();
    let mut rows = statement.query(params_from_iter(parameters))?;
    while let Some(row) = rows.next()? {
        let mut values = Vec::with_capacity(width);
        for column in 0..width {
            values.push(convert_value(row.get_ref(column)?)?);
        }
        visit(&mut Row::new(&values))?;
    }
    Ok(())
}

fn convert_value(stored: ValueRef<'_>) -> Result<Value<'_>> {
    Ok(match stored {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => Value::Int(number),
        ValueRef::Text(text) => str::from_utf8(text).map_or(Value::Bytes(text), Value::Text),
        ValueRef::Blob(bytes) => Value::Bytes(bytes),
        ValueRef::Real(number) => {
            return Err(Error::Corrupt(format!("expected an INTEGER, found REAL {number}")));
        }
    })
}

impl rusqlite::ToSql for Value<'_> {
    fn to_sql(&self, slot: Assign<'_>) -> rusqlite::Result<()> {
        let value = match *self {
            Self::Null => ValueRef::Null,
            Self::Int(number) => ValueRef::Integer(number),
            Self::Text(text) => ValueRef::Text(text.as_bytes()),
            Self::Bytes(bytes) => ValueRef::Blob(bytes),
        };
        value.to_sql(slot)
    }
}
