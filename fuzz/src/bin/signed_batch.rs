//! Checks that merging arbitrary bytes into a signed batch neither panics nor yields another valid
//! batch.

#![no_main]

use std::sync::LazyLock;

use prost::Message;
use weir_audit::{
    chain::Head,
    keys::SigningKey,
    proto::{Batch, Record},
};

static SIGNED: LazyLock<(SigningKey, Batch)> = LazyLock::new(|| {
    let key = SigningKey::parse(&"7".repeat(64)).unwrap();
    let batch =
        Head::before_first_record([1; 16]).sign_batch(vec![b"one".into(), b"two".into()], &key);
    (key, batch)
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (key, original) = &*SIGNED;
    let mut batch = original.clone();
    if batch.merge(bytes).is_ok() && batch != *original {
        assert!(batch.verify(&key.get_public_key()).is_err());
    }
    if let Ok(record) = Record::decode(bytes) {
        assert_eq!(Record::decode(&*record.encode_to_vec()), Ok(record));
    }
});
