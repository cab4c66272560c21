//! JWTs for tests, and the Envoy filter that verifies them.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};

pub const SECRET: &[u8] = b"a key that signs tokens in tests only";
const ISSUER: &str = "https://login.example.com";

/// Builds a `jwt_authn` filter that allows a missing or invalid token, except under `/strict`.
pub fn build_filter() -> Value {
    let keys = json!({ "keys": [{ "kty": "oct", "alg": "HS256", "k": BASE64.encode(SECRET) }] });
    json!({
        "name": "envoy.filters.http.jwt_authn",
        "typed_config": {
            "@type": "type.googleapis.com/envoy.extensions.filters.http.jwt_authn.v3.JwtAuthentication",
            "providers": { "login": {
                "issuer": ISSUER,
                "local_jwks": { "inline_string": keys.to_string() },
                "payload_in_metadata": "payload",
            } },
            "rules": [
                { "match": { "prefix": "/strict" }, "requires": { "provider_name": "login" } },
                { "match": { "prefix": "/" }, "requires": { "allow_missing_or_failed": {} } },
            ],
        },
    })
}

/// Returns an `authorization` header value with `claims` signed by `secret`.
pub fn build_bearer_header(mut claims: Value, secret: &[u8]) -> String {
    claims["iss"] = ISSUER.into();
    let signed =
        [json!({ "alg": "HS256" }), claims].map(|part| BASE64.encode(part.to_string())).join(".");
    let signature = Hmac::<sha2::Sha256>::new_from_slice(secret).unwrap().chain_update(&signed);
    format!("Bearer {signed}.{}", BASE64.encode(signature.finalize().into_bytes()))
}
