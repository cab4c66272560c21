//! The `policy_state` table, a key-value store whose rows expire.

use std::time::{Duration, Instant};

use super::{Store, Transaction, Value};
use crate::Result;

/// Bounds how long one deletion delays ingest.
const MAX_DELETED_ROWS: usize = 2000;
const MAX_SWEEP_DURATION: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub struct StateRow {
    pub key: i64,
    pub expires_at: i64,
    pub value: Vec<u8>,
}

/// Returns the rows that exist for `keys`, including expired ones.
pub fn load_rows(transaction: &mut Transaction, mut keys: Vec<i64>) -> Result<Vec<StateRow>> {
    keys.sort_unstable();
    keys.dedup();
    let parameters: Vec<_> = keys.into_iter().map(|key| [key.into()]).collect();
    let query = "SELECT key, expires, value FROM policy_state WHERE key = ?1";
    transaction.query_each(query, &parameters, |row| {
        Ok(StateRow { key: row.take()?, expires_at: row.take()?, value: row.take()? })
    })
}

pub fn save_rows(transaction: &mut Transaction, mut rows: Vec<StateRow>) -> Result<()> {
    rows.sort_unstable_by_key(|row| row.key);
    let values: Vec<_> = rows
        .iter()
        .map(|row| [row.key.into(), row.expires_at.into(), Value::Bytes(&row.value)])
        .collect();
    let on_conflict =
        "ON CONFLICT (key) DO UPDATE SET expires = excluded.expires, value = excluded.value";
    transaction.insert("policy_state", &values, on_conflict)
}

/// Deletes some of the rows that expired before `now`, and returns true if more may remain.
fn delete_expired_rows(transaction: &mut Transaction, now: i64) -> Result<bool> {
    let statement = format!(
        "DELETE FROM policy_state WHERE key IN (SELECT key FROM policy_state WHERE expires < ?1
         LIMIT {MAX_DELETED_ROWS} {}) RETURNING key",
        transaction.get_skip_locked_clause()
    );
    Ok(transaction.query_all(&statement, &[now.into()], |_| Ok(()))?.len() == MAX_DELETED_ROWS)
}

/// Deletes expired rows in short transactions, for at most `MAX_SWEEP_DURATION`.
pub fn sweep_expired_rows(store: &Store, now: i64) -> Result<()> {
    let deadline = Instant::now() + MAX_SWEEP_DURATION;
    while store.write(|transaction| delete_expired_rows(transaction, now))?
        && Instant::now() < deadline
    {}
    Ok(())
}
