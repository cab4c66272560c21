//! Digests of the canonical form of arguments and of tool definitions.

use sha2::{Digest as _, Sha256};
use weir_audit::{Digest, DigestKey, DigestKind};

use super::write_canonical;
use crate::wire::{INTENT_ARGUMENT, json::Value};

/// Digests `arguments` without `weir_intent`. Absent or `null` arguments are treated as `{}`.
pub fn digest_arguments(key: &DigestKey, arguments: Option<Value<'_>>) -> Digest {
    compute_keyed_digest(key, arguments, INTENT_ARGUMENT)
}

/// Digests the parameters of a method without `arguments`. `_meta` is excluded because it differs
/// between retries.
pub fn digest_parameters(key: &DigestKey, parameters: Option<Value<'_>>) -> Digest {
    compute_keyed_digest(key, parameters, "_meta")
}

/// Returns the unkeyed SHA-256 of a tool definition in hex, without `_meta`, which no model reads.
pub fn digest_definition(tool: Value<'_>) -> String {
    let mut hash = Sha256::new();
    write_canonical(Some(tool), "_meta", &mut |chunk| hash.update(chunk));
    hex::encode(hash.finalize())
}

fn compute_keyed_digest(key: &DigestKey, value: Option<Value<'_>>, excluded_key: &str) -> Digest {
    let mut digester = key.create_digester(DigestKind::Arguments);
    write_canonical(value, excluded_key, &mut |chunk| digester.update(chunk));
    digester.finish()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::json::Document;

    fn create_key() -> DigestKey {
        DigestKey::parse(&"11".repeat(32)).unwrap()
    }

    fn compute_fingerprint(json: &str) -> Digest {
        digest_arguments(&create_key(), Some(Document::parse(json.as_bytes()).unwrap().root()))
    }

    #[test]
    fn digests_the_documented_form() {
        let encoded =
            r#"{ "b": [1.50, -0.0, 1200, 7], "weir_intent": "x", "\u0061": "\u00e9\/\n" }"#;
        let canonical = r#"{"a":"é/\n","b":[15e-1,0,12e2,7]}"#;
        assert_eq!(
            compute_fingerprint(encoded),
            create_key().compute_digest(DigestKind::Arguments, canonical.as_bytes())
        );
    }

    #[test]
    fn equivalent_encodings_have_equal_digests() {
        assert_eq!(
            compute_fingerprint("[100,0.15E1,1e+2]"),
            compute_fingerprint("[1e2,1.5,100.00]")
        );
        assert_eq!(compute_fingerprint("null"), digest_arguments(&create_key(), None));
        assert_eq!(compute_fingerprint(r#"{"weir_intent":null}"#), compute_fingerprint("{}"));
    }

    #[test]
    fn different_values_have_different_digests() {
        for (left, right) in [
            ("1234567890123456789", "1234567890123456788"),
            ("1", r#""1""#),
            ("-1", "1"),
            ("101", "11"),
            (r#"["a","b"]"#, r#"["a\",\"b"]"#),
            (r#"{"a":{"weir_intent":1}}"#, r#"{"a":{}}"#),
            (r#"{"a":1,"a":2}"#, r#"{"a":2,"a":1}"#),
            (r#""\ud800""#, r#""\ud801""#),
        ] {
            assert_ne!(compute_fingerprint(left), compute_fingerprint(right), "{left} {right}");
        }
    }
}
