//! Constant sets of bytes and of words, with fast membership tests.

/// A set of bytes that is tested with one table lookup.
pub struct ByteSet([bool; 256]);

#[expect(clippy::indexing_slicing, reason = "a `u8` indexes 256 entries")]
impl ByteSet {
    pub const fn new(bytes: &[u8]) -> Self {
        let (mut members, mut index) = ([false; 256], 0);
        while index < bytes.len() {
            members[bytes[index] as usize] = true;
            index += 1;
        }
        Self(members)
    }

    /// Returns the ASCII letters and digits, plus `extra_bytes`.
    pub const fn from_alphanumeric(extra_bytes: &[u8]) -> Self {
        let (Self(mut members), mut index) = (Self::new(extra_bytes), 0);
        while index < 256 {
            members[index] |= (index as u8).is_ascii_alphanumeric();
            index += 1;
        }
        Self(members)
    }

    #[inline(always)]
    pub fn contains(&self, byte: u8) -> bool {
        self.0[usize::from(byte)]
    }
}

/// The union of the standard and the URL-safe base64 alphabets, without padding.
pub static BASE64_BYTES: ByteSet = ByteSet::from_alphanumeric(b"+/-_");

pub static NAME_BYTES: ByteSet = ByteSet::from_alphanumeric(b"_-.");
pub static UUID_BYTES: ByteSet = ByteSet::new(b"0123456789abcdefABCDEF-");

/// A 64-bit FNV-1a hash of a word that ignores ASCII case.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct WordHash(u64);

impl WordHash {
    const EMPTY: Self = Self(0xcbf2_9ce4_8422_2325);

    pub fn new(word: &[u8]) -> Self {
        word.iter().fold(Self::EMPTY, |hash, &byte| hash.append(byte))
    }

    const fn append(self, byte: u8) -> Self {
        Self((self.0 ^ (byte | 0x20) as u64).wrapping_mul(0x0100_0000_01b3))
    }
}

/// A set of up to 64 words, stored as an open-addressing table of their hashes.
pub struct WordList([u64; 128]);

#[expect(clippy::indexing_slicing, reason = "each index is reduced modulo the table's length")]
impl WordList {
    /// `words` is separated by single spaces.
    pub const fn new(words: &str) -> Self {
        let (mut list, bytes) = (Self([0; _]), words.as_bytes());
        let (mut hash, mut index) = (WordHash::EMPTY, 0);
        while index <= bytes.len() {
            if index == bytes.len() || bytes[index] == b' ' {
                list.0[list.find_slot(hash)] = hash.0;
                hash = WordHash::EMPTY;
            } else {
                hash = hash.append(bytes[index]);
            }
            index += 1;
        }
        list
    }

    const fn find_slot(&self, hash: WordHash) -> usize {
        let mut slot = (hash.0 >> 32) as usize % self.0.len();
        while self.0[slot] != 0 && self.0[slot] != hash.0 {
            slot = (slot + 1) % self.0.len();
        }
        slot
    }

    pub fn contains(&self, hash: WordHash) -> bool {
        self.0[self.find_slot(hash)] != 0
    }
}
