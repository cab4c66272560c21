//! A map with bounded memory.

use std::{collections::HashMap, hash::Hash, mem};

const GENERATION_SIZE: usize = 28_000;

/// Retains at least the newest `GENERATION_SIZE` entries, and at most twice as many.
pub struct BoundedMap<K, V> {
    newer: HashMap<K, V>,
    older: HashMap<K, V>,
}

impl<K, V> Default for BoundedMap<K, V> {
    fn default() -> Self {
        Self { newer: HashMap::new(), older: HashMap::new() }
    }
}

impl<K: Eq + Hash, V> BoundedMap<K, V> {
    pub fn insert(&mut self, key: K, value: V) {
        if self.newer.len() == GENERATION_SIZE {
            self.older = mem::take(&mut self.newer);
        }
        self.newer.insert(key, value);
    }

    pub fn remove(&mut self, key: &K) -> Option<V> {
        self.newer.remove(key).or_else(|| self.older.remove(key))
    }
}
