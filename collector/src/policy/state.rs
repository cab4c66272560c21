//! The rows of `policy_state` that one transaction reads and changes, in memory.

use std::collections::HashMap;

use crate::store::{policy_state::StateRow, totals::MINUTE};

/// A type of value in `policy_state`.
pub trait StateValue: Default {
    /// The two highest bits of the key, which keep the rows of each type apart.
    const KIND: u64;

    fn from_bytes(bytes: &[u8]) -> Option<Self>;
    fn to_bytes(&self) -> Vec<u8>;

    fn get_key(id: u64) -> i64 {
        (Self::KIND << 62 | id & (u64::MAX >> 2)) as i64
    }
}

#[derive(Default)]
struct CachedRow<T> {
    value: T,
    expires_at: i64,
    is_changed: bool,
}

/// The values of one type. A row that is absent or cannot be decoded has the default value.
#[derive(Default)]
pub struct StateCache<T>(HashMap<i64, CachedRow<T>>);

impl<T: StateValue> StateCache<T> {
    /// Decodes the rows of type `T` and ignores the others.
    pub fn new(rows: &[StateRow]) -> Self {
        let own_rows = rows.iter().filter(|row| row.key as u64 >> 62 == T::KIND);
        let decode = |row: &StateRow| {
            let value = T::from_bytes(&row.value).unwrap_or_default();
            (row.key, CachedRow { value, expires_at: row.expires_at, is_changed: false })
        };
        Self(own_rows.map(decode).collect())
    }

    pub fn get(&self, id: u64) -> Option<&T> {
        self.0.get(&T::get_key(id)).map(|row| &row.value)
    }

    /// Changes the value of `id`. `change` returns the time until which the row must be kept.
    pub fn update(&mut self, id: u64, change: impl FnOnce(&mut T) -> i64) {
        let row = self.0.entry(T::get_key(id)).or_default();
        // Rounding up leaves the indexed column unchanged in most updates.
        let expires_at = (change(&mut row.value) / MINUTE).saturating_add(1).saturating_mul(MINUTE);
        (row.expires_at, row.is_changed) = (row.expires_at.max(expires_at), true);
    }

    pub fn into_changed_rows(self) -> impl Iterator<Item = StateRow> {
        let changed = self.0.into_iter().filter(|(_, row)| row.is_changed);
        changed.map(|(key, row)| StateRow {
            key,
            expires_at: row.expires_at,
            value: row.value.to_bytes(),
        })
    }
}
