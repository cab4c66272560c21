//! The interface to both databases. Statements number their parameters `?1`, `?2` and so on.

use sha2::{Digest, Sha256};

use super::{Access, Row, Value};
use crate::Result;

/// The callback that receives each row of a query.
pub(super) type RowVisitor<'a> = &'a mut dyn FnMut(&mut Row<'_>) -> Result<()>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Dialect {
    Sqlite,
    Postgres,
}

/// One database connection. In `insert` and `query_each`, `values` holds rows of `width` values.
pub(super) trait Driver: Send {
    fn get_dialect(&self) -> Dialect;
    fn begin(&mut self, access: Access) -> Result<()>;
    fn commit(&mut self) -> Result<()>;
    fn lock_keys(&mut self, keys: &[LockKey]) -> Result<()>;
    fn execute_script(&mut self, statements: &str) -> Result<()>;
    fn execute(&mut self, statement: &str, parameters: &[Value<'_>]) -> Result<()>;
    fn insert(
        &mut self,
        table: &str,
        width: usize,
        values: &[Value<'_>],
        on_conflict: &str,
    ) -> Result<()>;
    fn query(&mut self, query: &str, parameters: &[Value<'_>], visit: RowVisitor<'_>)
    -> Result<()>;
    fn query_each(
        &mut self,
        query: &str,
        width: usize,
        values: &[Value<'_>],
        visit: RowVisitor<'_>,
    ) -> Result<()>;
}

/// Identifies state that only one transaction at a time may use, such as one caller's rate limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LockKey(pub(super) i64);

impl LockKey {
    /// Uses `hash`, which must be evenly distributed already, as the key.
    pub const fn from_hash(hash: i64) -> Self {
        Self(hash)
    }

    /// Hashes `bytes`. A collision only makes two unrelated transactions wait for each other.
    pub fn from_bytes(bytes: &[u8]) -> Self {
        let hash = Sha256::digest(bytes);
        Self(i64::from_be_bytes(std::array::from_fn(|index| hash[index])))
    }
}

/// An open transaction, which the `Store` lends to a closure and commits when the closure succeeds.
///
/// On PostgreSQL, `execute`, `insert` and `lock_keys` are pipelined: they are sent with the next
/// query or with the commit, which also returns their errors. Each query takes one round trip.
/// Statements must not create session state, because a connection pooler may run the next
/// transaction in another session.
pub struct Transaction(pub(super) Box<dyn Driver>);

impl Transaction {
    /// Runs `work` and commits. After an error the caller drops the connection, which rolls back.
    pub(super) fn transact<T>(
        &mut self,
        access: Access,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        self.0.begin(access)?;
        let result = work(self)?;
        self.0.commit()?;
        Ok(result)
    }

    /// Locks `keys` against every replica until the transaction ends. Later queries see what the
    /// previous holders committed. To avoid deadlocks, call it at most once per transaction.
    pub fn lock_keys(&mut self, keys: impl IntoIterator<Item = LockKey>) -> Result<()> {
        let mut keys: Vec<_> = keys.into_iter().collect();
        keys.sort_unstable();
        keys.dedup();
        if keys.is_empty() { Ok(()) } else { self.0.lock_keys(&keys) }
    }

    /// Returns the clause that makes a `SELECT` lock its rows and skip those that are locked.
    pub fn get_skip_locked_clause(&self) -> &'static str {
        match self.0.get_dialect() {
            Dialect::Sqlite => "",
            Dialect::Postgres => "FOR UPDATE SKIP LOCKED",
        }
    }

    pub fn has_table(&mut self, name: &str) -> Result<bool> {
        let query = match self.0.get_dialect() {
            Dialect::Sqlite => "SELECT name FROM sqlite_schema WHERE name = ?1",
            Dialect::Postgres => "SELECT ?1 WHERE to_regclass(?1) IS NOT NULL",
        };
        Ok(self.query_optional(query, &[name.into()], |_| Ok(()))?.is_some())
    }

    pub fn execute(&mut self, statement: &str, parameters: &[Value<'_>]) -> Result<()> {
        self.0.execute(statement, parameters)
    }

    /// Inserts `rows`, whose values are in the table's column order and whose keys are distinct.
    pub fn insert<const WIDTH: usize>(
        &mut self,
        table: &str,
        rows: &[[Value<'_>; WIDTH]],
        on_conflict: &str,
    ) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        self.0.insert(table, WIDTH, rows.as_flattened(), on_conflict)
    }

    pub fn for_each(
        &mut self,
        query: &str,
        parameters: &[Value<'_>],
        mut visit: impl FnMut(&mut Row<'_>) -> Result<()>,
    ) -> Result<()> {
        self.0.query(query, parameters, &mut visit)
    }

    pub fn query_all<T>(
        &mut self,
        query: &str,
        parameters: &[Value<'_>],
        mut read: impl FnMut(&mut Row<'_>) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        self.for_each(query, parameters, |row| read(row).map(|item| items.push(item)))?;
        Ok(items)
    }

    /// Runs a query that returns at most one row.
    pub fn query_optional<T>(
        &mut self,
        query: &str,
        parameters: &[Value<'_>],
        read: impl FnMut(&mut Row<'_>) -> Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.query_all(query, parameters, read)?.pop())
    }

    /// Runs a `SELECT` once for each of `parameter_sets`, all in one round trip, and returns the
    /// rows in no particular order. No parameter may be NULL.
    pub fn query_each<T, const WIDTH: usize>(
        &mut self,
        query: &str,
        parameter_sets: &[[Value<'_>; WIDTH]],
        mut read: impl FnMut(&mut Row<'_>) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        if !parameter_sets.is_empty() {
            let mut visit = |row: &mut Row<'_>| read(row).map(|item| items.push(item));
            self.0.query_each(query, WIDTH, parameter_sets.as_flattened(), &mut visit)?;
        }
        Ok(items)
    }
}
