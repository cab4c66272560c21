//! Compares the tree and the notes with independent implementations of RFC 6962 and C2SP.

use base64::prelude::{BASE64_STANDARD, Engine};
use signed_note::{Note, StandardSigner, StandardVerifier, VerifierList};
use tlog_tiles::{Hash, HashReader};
use weir_audit::keys::SigningKey;

use super::{Checkpoint, SignedNote, Tree};
use crate::trust::TrustedKeys;

const ORIGIN: &str = "mcp-weir/example";

struct StoredHashes(Vec<Hash>);

impl HashReader for StoredHashes {
    fn read_hashes(&self, indexes: &[u64]) -> Result<Vec<Hash>, tlog_tiles::Error> {
        Ok(indexes.iter().map(|&index| self.0[index as usize]).collect())
    }
}

#[test]
fn tree_heads_match_tlog_tiles_at_every_size() {
    let mut random = fastrand::Rng::with_seed(1);
    let (mut tree, mut hashes) = (Tree::default(), StoredHashes(Vec::new()));
    for size in 0..300 {
        assert_eq!(tree.compute_head().root, tlog_tiles::tree_hash(size, &hashes).unwrap().0);
        let leaf: Vec<u8> = (0..random.usize(..80)).map(|_| random.u8(..)).collect();
        hashes.0.extend(tlog_tiles::stored_hashes(size, &leaf, &hashes).unwrap());
        tree = Tree::from_hex_subtrees(size, &tree.to_hex_subtrees()).unwrap();
        tree.push(&leaf);
    }
}

/// Returns the signing key of `seed`, and the oracle's signer and verifier for it under `name`.
fn create_keys(name: &str, seed: [u8; 32]) -> (SigningKey, StandardSigner, StandardVerifier) {
    let key = SigningKey::parse(&hex::encode(seed)).unwrap();
    let [private, public] =
        [&seed, key.get_public_key().as_bytes()].map(|bytes| [&[1], &bytes[..]].concat());
    let id = signed_note::key_id(name, &public);
    let encode = |bytes| format!("{name}+{id:08x}+{}", BASE64_STANDARD.encode(bytes));
    let signer = StandardSigner::new(&format!("PRIVATE+KEY+{}", encode(private))).unwrap();
    (key, signer, StandardVerifier::new(&encode(public)).unwrap())
}

#[test]
fn checkpoints_interoperate_with_signed_note() {
    let (key, signer, verifier) = create_keys(ORIGIN, [7; 32]);
    let mut tree = Tree::default();
    tree.push(b"manifest");
    let head = tree.compute_head();
    let checkpoint = Checkpoint { origin: ORIGIN.into(), tree: head, records: 3, settled: head };

    let note = Note::from_bytes(checkpoint.sign(&key).as_bytes()).unwrap();
    let (verified, _) = note.verify(&VerifierList::new(vec![Box::new(verifier)])).unwrap();
    assert_eq!(verified.len(), 1);
    let parsed = tlog_tiles::Checkpoint::from_bytes(note.text()).unwrap();
    assert_eq!((parsed.origin(), parsed.size(), parsed.hash().0), (ORIGIN, 1, head.root));

    let public_key = key.get_public_key();
    let keys = format!("version: 1\nkeys: [{{ key: '{public_key}', role: collector }}]");
    let keys = TrustedKeys::parse(&keys).unwrap();
    let (_, witness, _) = create_keys("witness.example", [8; 32]);
    let mut cosigned = Note::new(note.text(), &[]).unwrap();
    let open = |note: &Note| {
        Checkpoint::open(str::from_utf8(&note.to_bytes()).unwrap(), &keys).map(|(opened, _)| opened)
    };
    cosigned.add_sigs(&[&witness]).unwrap();
    assert!(open(&cosigned).is_err());
    cosigned.add_sigs(&[&signer]).unwrap();
    assert_eq!(open(&cosigned), Ok(checkpoint));
}
