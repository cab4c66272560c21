//! Determines from its keys which of the packs' objects a JSON object is.

use super::memo::Memo;
use super::normalize::Term;
use super::pack::{Pack, Shape, ShapeIndex, ShapeKey};
use super::pattern::Parent;
use crate::wire::json::Value;

/// Matches objects against one `ShapeIndex`, and caches the key lookups for one copy of a result.
pub struct Recognizer<'r> {
    index: &'r ShapeIndex,
    packs: Vec<&'r Pack>,
    /// For each shape, the bit set of its keys that the current object has.
    seen_keys: Vec<u64>,
    cache: Memo<&'r [ShapeKey]>,
}

impl<'r> Recognizer<'r> {
    /// `packs` are the packs that `index` covers.
    pub fn new(index: &'r ShapeIndex, packs: Vec<&'r Pack>) -> Self {
        Self { index, packs, seen_keys: vec![0; index.shapes.len()], cache: Memo::default() }
    }

    /// Returns the pack and the object index of the shape that `value` completes first.
    /// `is_repeated` is true if its keys are likely to occur again.
    pub fn recognize_object(
        &mut self,
        value: Value<'_>,
        is_repeated: bool,
    ) -> Option<(&'r Pack, usize)> {
        let shape = self.find_shape(value, is_repeated)?;
        Some((self.packs.get(shape.pack_index)?, shape.object_index))
    }

    fn find_shape(&mut self, value: Value<'_>, is_repeated: bool) -> Option<&'r Shape> {
        if self.index.keys.is_empty() {
            return self.index.shapes.first();
        }
        let (parent, mut is_reset) = (&mut Parent::new(value), false);
        for member in value.members() {
            for key in self.get_shape_keys(member.key, is_repeated) {
                if key.test.as_ref().is_none_or(|test| test.matches(member.value, parent)) {
                    if !std::mem::replace(&mut is_reset, true) {
                        self.seen_keys.fill(0);
                    }
                    let seen_keys = self.seen_keys.get_mut(key.shape_index)?;
                    let shape = self.index.shapes.get(key.shape_index)?;
                    *seen_keys |= key.bit;
                    if seen_keys.count_ones() >= shape.required_count {
                        return Some(shape);
                    }
                }
            }
        }
        None
    }

    #[inline(always)]
    fn get_shape_keys(&mut self, key: Value<'_>, is_repeated: bool) -> &'r [ShapeKey] {
        self.cache.get(0, key.raw()).copied().unwrap_or_else(|| {
            let term = Term::key(&key.text().unwrap_or_default());
            let keys = self.index.keys.get(&term).map_or(&[][..], Vec::as_slice);
            if is_repeated {
                self.cache.insert(0, key.raw(), keys);
            }
            keys
        })
    }
}
