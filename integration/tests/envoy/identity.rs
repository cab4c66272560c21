//! Caller identity from Envoy's `jwt_authn` filter and from client certificates.

use std::sync::{LazyLock, Mutex};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use serde_json::json;
use weir_audit::proto::Caller;

use crate::common::{
    jwt::{SECRET, build_bearer_header},
    pki::Authority,
    *,
};

const PEER: &str = "spiffe://example.com/ns/agents/sa/planner";

static AUTHORITY: LazyLock<Authority> = LazyLock::new(Authority::generate);

/// Acquires a gateway that accepts an optional client certificate and an optional JWT.
fn acquire_gateway(rules: &str) -> SharedGateway {
    static SLOT: Mutex<Option<Gateway>> = Mutex::new(None);
    let options = Options::new(rules).filter_before(jwt::build_filter()).adjust(|config| {
        let leaf = AUTHORITY.issue("localhost");
        config.0["node"]["metadata"] = json!({ "NAMESPACE": "billing", "WORKLOAD_NAME": "tracker" });
        config.listener_mut()["filter_chains"][0]["transport_socket"] = json!({
            "name": "envoy.transport_sockets.tls",
            "typed_config": {
                "@type": "type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.DownstreamTlsContext",
                "common_tls_context": {
                    "tls_certificates": [{
                        "certificate_chain": { "inline_string": leaf.certificate.pem() },
                        "private_key": { "inline_string": leaf.key.serialize_pem() },
                    }],
                    "validation_context": { "trusted_ca": { "inline_string": AUTHORITY.to_pem() } },
                },
            },
        });
    });
    SharedGateway::acquire(&SLOT, options)
}

fn build_anonymous_client(gateway: &Gateway) -> Client {
    gateway.create_client().tls(AUTHORITY.build_client_config(None))
}

fn record_caller(gateway: &mut Gateway, client: Client) -> Caller {
    gateway.clear_calls();
    assert_eq!(client.send(build_plain_call()).get_result_text(), "ok");
    gateway.wait_for_call().request.caller.unwrap_or_default()
}

#[test]
fn user_peer_api_key_and_workspace_are_recorded_separately() {
    let mut gateway = acquire_gateway(DEFAULT_RULES);
    let client = gateway
        .create_client()
        .tls(AUTHORITY.build_client_config(Some(&AUTHORITY.issue(PEER))))
        .header("authorization", &build_bearer_header(json!({ "sub": "jo@example.com" }), SECRET))
        .header("x-api-key", "first-key");
    let first = record_caller(&mut gateway, client.clone());
    assert_eq!(
        [&first.user, &first.peer, &first.workspace].map(get_name_text),
        ["jo@example.com", PEER, "billing"]
    );
    assert_eq!(
        get_name_text(&gateway.tap.list_records().pop().unwrap().workload),
        "billing/tracker"
    );

    assert!(first.api_key.is_some());
    assert_eq!(record_caller(&mut gateway, client.clone().http(HttpVersion::Two)), first);
    assert_ne!(
        record_caller(&mut gateway, client.header("x-api-key", "second-key")).api_key,
        first.api_key
    );
}

#[test]
fn unverified_headers_are_not_used_as_identity() {
    let mut gateway = acquire_gateway("version: 1\nidentity: { workspace_claim: tenant }\n");
    let claims = json!({ "sub": "admin", "tenant": "admin" });
    let client = build_anonymous_client(&gateway)
        .header(
            "authorization",
            &build_bearer_header(claims.clone(), b"another key than the issuer's own"),
        )
        .header("x-jwt-payload", &BASE64.encode(claims.to_string()))
        .header("x-forwarded-user", "admin")
        .header("x-forwarded-client-cert", &format!("URI={PEER}"))
        .header("x-envoy-peer-metadata-id", "admin");
    let caller = record_caller(&mut gateway, client);
    assert_eq!((&caller.user, &caller.peer), (&None, &None));
    assert_ne!(get_name_text(&caller.workspace), "admin");
}

#[test]
fn the_rules_select_the_claims_and_can_digest_the_user() {
    let mut gateway =
        acquire_gateway("version: 1\nidentity: { workspace_claim: tenant, user_claim: email }\n");
    let claims = json!({ "sub": "u-1", "email": "jo@example.com", "tenant": "acme" });
    let client = build_anonymous_client(&gateway)
        .header("authorization", &build_bearer_header(claims, SECRET));
    let by_claim = record_caller(&mut gateway, client.clone());
    assert_eq!(
        [&by_claim.workspace, &by_claim.user].map(get_name_text),
        ["acme", "jo@example.com"]
    );

    gateway.push_rules("version: 1\nidentity: { workspace: support, digest_user: true }\n");
    let by_setting = record_caller(&mut gateway, client);
    assert_eq!(get_name_text(&by_setting.workspace), "support");
    assert!(get_name_text(&by_setting.user).starts_with('#'), "{by_setting:?}");
}

#[test]
fn policy_rules_match_verified_identity() {
    let gateway = acquire_gateway(&format!(
        "version: 1\npolicy:\n  default: deny\n  rules:\n\
         \x20   - {{ id: admins, action: allow, claims: {{ groups: [admin] }} }}\n\
         \x20   - {{ id: planner, action: allow, peers: [\"{PEER}\"] }}\n"
    ));
    let member = |group, secret| {
        let token = build_bearer_header(json!({ "sub": "u", "groups": ["staff", group] }), secret);
        build_anonymous_client(&gateway).header("authorization", &token)
    };
    let peer =
        |id| gateway.create_client().tls(AUTHORITY.build_client_config(Some(&AUTHORITY.issue(id))));
    let clients = [
        member("admin", SECRET),
        member("guest", SECRET),
        member("admin", b"another key than the issuer's own"),
        peer(PEER),
        peer("spiffe://example.com/ns/agents/sa/other"),
    ];
    let refused = clients.map(|client| client.send(build_plain_call()).is_tool_error());
    assert_eq!(refused, [false, true, true, false, true]);
}

#[test]
fn a_request_rejected_by_an_earlier_filter_does_not_affect_later_requests() {
    let gateway = acquire_gateway(DEFAULT_RULES);
    let response = build_anonymous_client(&gateway)
        .post(build_plain_call().to_string())
        .path("/strict")
        .send();
    assert_eq!((response.status, &*response.text()), (401, "Jwt is missing"));
    assert_eq!(build_anonymous_client(&gateway).send(build_plain_call()).get_result_text(), "ok");
}
