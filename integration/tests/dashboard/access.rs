//! Tests of authentication and authorization.

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use sha2::{Digest, Sha256};
use weir_integration::installation::Installation;

use crate::harness::{Replica, assert_response, generate_token};

const REQUEST: &str = "0000000000000001-1";
const READER_PATHS: [&str; 12] = [
    "/calls",
    "/calls.csv",
    "/calls.jsonl",
    "/calls/0000000000000001-1",
    "/health",
    "/feedback",
    "/metrics",
    "/api/v1/overview",
    "/api/v1/calls",
    "/api/v1/calls/0000000000000001-1",
    "/api/v1/health",
    "/api/v1/feedback",
];
const APPROVER_PATHS: [&str; 4] =
    ["/", "/approvals", "/api/v1/approvals", "/api/v1/approvals/0000000000000001-1"];

#[test]
fn non_loopback_listener_requires_tokens_and_enforces_roles() {
    let installation = Installation::new(None);
    let wildcard_listener = "--dashboard=0.0.0.0:0";
    let refused = installation
        .create_command("collect")
        .args(["--listen=127.0.0.1:0", wildcard_listener])
        .output()
        .unwrap();
    assert_eq!(refused.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&refused.stderr).contains("needs authentication"));

    let reader = generate_token(installation.create_command("keygen"), &["--reader", "auditor"]);
    let approver = generate_token(installation.create_command("keygen"), &["--approver", "lead"]);
    let file = fs::read_to_string(installation.get_path("access.yaml")).unwrap();
    assert!(!file.contains(&reader) && !file.contains(&approver));
    let replica = Replica::start_with(&installation, &[wildcard_listener]);
    let web = &replica.web;
    let status = |token: &str, path| web.bearer(token).get(path).status;
    for path in READER_PATHS.into_iter().chain(APPROVER_PATHS) {
        assert_eq!([web.get(path).status, status("wrong", path)], [401; 2], "{path}");
        assert!([200, 404].contains(&status(&reader, path)), "{path}");
        assert_eq!(status(&approver, path) == 403, READER_PATHS.contains(&path), "{path}");
    }
    assert_eq!(web.bearer(&approver).get("/").get_header("location"), Some("/approvals"));
    assert_response(
        &web.bearer(&reader).decide(REQUEST, json!({ "approved": true })),
        403,
        "`approver`",
    );
    assert!(web.get("/").get_header("www-authenticate").unwrap().starts_with("Basic"));
    let basic = format!("Basic {}", BASE64_STANDARD.encode(format!("anyone:{reader}")));
    assert_response(&web.header("authorization", &basic).get("/"), 200, "auditor");

    // Revoke the reader's token, and format the file as if saved on Windows.
    let revoked = file.replace(&hex::encode(Sha256::digest(&reader)), &"0".repeat(64));
    fs::write(
        installation.get_path("access.yaml"),
        format!("\u{feff}{}", revoked.replace('\n', "\r\n")),
    )
    .unwrap();
    assert_eq!([status(&reader, "/approvals"), status(&approver, "/approvals")], [401, 200]);
    fs::write(installation.get_path("access.yaml"), format!("{file}rols: []\n")).unwrap();
    assert_response(&web.bearer(&reader).get("/"), 503, "access file");
    assert!(replica.daemon.read_log().contains("rols"));
    fs::remove_file(installation.get_path("access.yaml")).unwrap();
    assert_eq!([web.get("/").status, web.get("/healthz").status], [401, 200]);
}

#[test]
fn loopback_listener_rejects_foreign_hosts_and_origins() {
    let installation = Installation::new(None);
    let approver = generate_token(installation.create_command("keygen"), &["--approver", "lead"]);
    let replica = Replica::start(&installation);
    let web = &replica.web;
    for host in ["localhost:1", "127.0.0.1", "[::1]:80"] {
        assert_eq!(web.header("host", host).get("/").status, 200, "{host}");
    }
    for host in ["example.com", "localhost.example.com", "127.0.0.1.example.com:80"] {
        for path in READER_PATHS.into_iter().chain(APPROVER_PATHS) {
            assert_response(&web.header("host", host).get(path), 403, "loopback");
        }
    }
    let approve_body = || json!({ "approved": true });
    assert_response(&web.decide(REQUEST, approve_body()), 403, "token");

    let signed_in = web.bearer(&approver);
    assert_response(
        &signed_in.header("origin", &web.format_url("")).decide(REQUEST, approve_body()),
        404,
        REQUEST,
    );
    for (header, value) in [
        ("origin", "https://example.com"),
        ("origin", "http://127.0.0.1:1"),
        ("origin", "null"),
        ("sec-fetch-site", "cross-site"),
        ("sec-fetch-site", "same-site"),
    ] {
        let cross_site_client = signed_in.header(header, value);
        assert_response(
            &cross_site_client.header("sec-fetch-dest", "document").decide(REQUEST, approve_body()),
            403,
            "site",
        );
        assert_response(&cross_site_client.get("/api/v1/calls"), 403, "Another site");
    }
    let link =
        web.header("sec-fetch-site", "cross-site").header("sec-fetch-dest", "document").get("/");
    assert_eq!(link.status, 200);
    assert!(link.get_header("content-security-policy").unwrap().contains("frame-ancestors 'none'"));
}

#[test]
fn proxy_user_header_requires_the_proxy_token() {
    let installation = Installation::new(None);
    let hash = hex::encode(Sha256::digest("the proxy's token"));
    let file = json!({
        "version": 1,
        "proxy": {
            "user_header": "X-Forwarded-Email", "token_sha256": hash, "everyone_reads": true
        },
        "users": [{ "name": "lead@example.com", "roles": ["approver"] }],
    });
    fs::write(installation.get_path("access.yaml"), file.to_string()).unwrap();
    let replica = Replica::start(&installation);
    let claims = |user| replica.web.header("x-forwarded-email", user);
    assert_eq!(claims("lead@example.com").get("/").status, 401);
    assert_eq!(
        claims("lead@example.com").header("x-weir-proxy-token", "guess").get("/").status,
        403
    );

    let proxied = |user| claims(user).header("x-weir-proxy-token", "the proxy's token");
    assert_response(&proxied("guest@example.com").get("/"), 200, "guest@example.com");
    let decides = |user| proxied(user).decide(REQUEST, json!({ "approved": true })).status;
    assert_eq!(["guest@example.com", "Lead@example.com"].map(decides), [403, 404]);
    let appended = proxied("lead@example.com").request("/");
    assert_eq!(appended.repeat_header("x-forwarded-email", "guest@example.com").send().status, 401);
}
