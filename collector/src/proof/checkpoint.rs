//! The signed head of the tree of manifests, as a C2SP checkpoint.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use weir_audit::keys::SigningKey;

use super::{InvalidNoteError, SignedNote, TreeHead, note};
use crate::{Error, Result, files};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checkpoint {
    /// Identifies the trail. It does not change when the key is rotated.
    pub origin: String,
    pub tree: TreeHead,
    /// The number of records that the checkpoint covers.
    pub records: u64,
    /// The tree head at the first manifest that covered all `records`. Later manifests are idle, so
    /// an export stays valid until a record is added.
    pub settled: TreeHead,
}

impl Checkpoint {
    pub fn sign(&self, key: &SigningKey) -> String {
        let Self { origin, tree, records, settled } = self;
        let [root, settled_root] = [tree, settled].map(|head| BASE64_STANDARD.encode(head.root));
        let (size, settled_size) = (tree.size, settled.size);
        let text =
            format!("{origin}\n{size}\n{root}\nrecords {records} {settled_size} {settled_root}\n");
        note::sign(&text, origin, key)
    }

    /// Returns the unverified checkpoint in `path` and its signed note. Each line is trimmed,
    /// because text copied from a terminal may be padded.
    pub fn read_file(path: &Path) -> Result<(Self, String)> {
        let text = files::read_text(path)?;
        let note = text.split(['\n', '\r']).map(str::trim).collect::<Vec<_>>().join("\n");
        let to_error = |cause| Error::in_file(path, format!("the checkpoint {cause}"));
        Ok((Self::parse(&note).map_err(to_error)?, note))
    }

    /// Parses a checkpoint without verifying its signature.
    pub fn parse(signed: &str) -> Result<Self, InvalidNoteError> {
        note::parse(signed)
    }
}

impl SignedNote for Checkpoint {
    fn get_origin(&self) -> &str {
        &self.origin
    }

    fn from_text(text: &str) -> Option<Self> {
        let parse_head = |size: &str, root: &str| {
            let root = BASE64_STANDARD.decode(root).ok()?.try_into().ok()?;
            Some(TreeHead { size: size.parse().ok()?, root })
        };
        let mut lines = text.lines();
        let (origin, tree) = (lines.next()?.to_owned(), parse_head(lines.next()?, lines.next()?)?);
        let mut fields = lines.next()?.strip_prefix("records ")?.split(' ');
        let (records, settled) =
            (fields.next()?.parse().ok()?, parse_head(fields.next()?, fields.next()?)?);
        Some(Self { origin, tree, records, settled })
    }
}
