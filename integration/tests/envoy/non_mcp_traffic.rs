//! Tests requests that are not MCP.

use serde_json::json;

use crate::common::*;

const FORM_CONTENT_TYPE: &str = "application/x-www-form-urlencoded";

#[test]
fn an_oauth_login_is_forwarded_unchanged() {
    let gateway = Gateway::shared(RULES);
    let client = gateway.create_client();
    let challenge =
        r#"Bearer resource_metadata="http://localhost/.well-known/oauth-protected-resource""#;
    let tokens = json!({ "access_token": CARD, "token_type": "Bearer", "email": "jo@example.com" });
    let client_metadata = json!({ "redirect_uris": ["http://localhost/callback"] }).to_string();
    let get = |path| {
        (client.request("GET").path(path).header("accept", "application/json"), String::new())
    };
    let post = |path, body: &str, content_type| {
        (client.post(body).path(path).header("content-type", content_type), body.to_owned())
    };
    let invalid =
        json!({ "error": "invalid_token", "error_description": "Authentication required" });
    for ((request, sent), status, returned) in [
        (
            post("/mcp", &build_initialize("2025-11-25", "agent").to_string(), "application/json"),
            401,
            invalid.to_string(),
        ),
        (
            get("/.well-known/oauth-protected-resource/mcp"),
            200,
            json!({ "resource": "x" }).to_string(),
        ),
        (get("/.well-known/oauth-authorization-server"), 200, json!({ "issuer": "x" }).to_string()),
        (
            post("/register", &client_metadata, "application/json"),
            201,
            json!({ "client_id": "c" }).to_string(),
        ),
        (get("/authorize?client_id=c&state=s"), 302, "Found".to_owned()),
        (
            post("/token", "grant_type=authorization_code&code=c", FORM_CONTENT_TYPE),
            200,
            tokens.to_string(),
        ),
        (post("/oauth/revoke?hint=1", "token=t", FORM_CONTENT_TYPE), 200, String::new()),
    ] {
        gateway
            .server
            .set_reply(Reply::json(&returned).status(status).header("www-authenticate", challenge));
        let response = request.send();
        assert_eq!((response.status, response.text()), (status, returned));
        assert_eq!(response.get_header("www-authenticate"), Some(challenge));
        assert_eq!(gateway.server.get_last_request().text(), sent);
    }
}

#[test]
fn a_non_mcp_post_is_refused_unless_its_path_is_in_pass_paths() {
    let mut gateway = Gateway::shared(DEFAULT_RULES);
    let bodies = ["a=1", r#"{"event":"push"}"#];
    for body in bodies {
        let response = gateway.create_client().post(body).path("/hooks/build").send();
        assert!(response.status == 400 && response.text().contains("pass_paths"), "{response:?}");
    }
    assert_nothing_forwarded(&gateway);
    assert!(
        gateway
            .wait_for_calls(2)
            .iter()
            .all(|call| call.get_request_judgement().refusal() == Refusal::NotMcp)
    );

    gateway.push_rules("version: 1\npass_paths: [/hooks/*]\n");
    for body in bodies {
        assert_eq!(gateway.create_client().post(body).path("/hooks/build").send().status, 202);
        assert_eq!(gateway.server.get_last_request().text(), body);
    }
}

#[test]
fn json_rpc_is_inspected_on_any_path_and_under_any_method() {
    let gateway = Gateway::shared(RULES);
    let denied = mcp::build_call(DENIED_TOOL, json!({})).to_string();
    for (method, path) in
        [("POST", "/"), ("POST", "/token"), ("POST", "/oauth/x"), ("PUT", "/mcp"), ("GET", "/mcp")]
    {
        let response = gateway.create_client().request(method).path(path).body(&*denied).send();
        assert!(response.text().contains("mcp-weir refused"), "{method} {path}: {response:?}");
    }
    assert_nothing_forwarded(&gateway);
}

#[test]
fn an_unparsable_call_is_refused_on_a_pass_path() {
    let gateway = Gateway::shared(RULES);
    let denied = mcp::build_call(DENIED_TOOL, json!({ "x": 0 })).to_string();
    let utf16: Vec<u8> = denied.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for path in
        ["/mcp?next=/token", "/oauth/../mcp", "/oauth/%2e%2e/mcp", "/mcp;/token", "/mcp/token"]
    {
        let post = |body: Vec<u8>| gateway.create_client().post(body).path(path);
        for request in [
            post(denied.replace(":0", ":NaN").into()),
            post(utf16.clone()),
            post(compress_gzip(&denied)).header("content-encoding", "gzip"),
        ] {
            let response = request.send();
            assert!(response.status >= 400, "{path}: {:?}", gateway.server.get_last_request());
        }
    }
    assert_nothing_forwarded(&gateway);
}

#[test]
fn an_upgrade_is_refused_unless_its_path_is_in_pass_paths() {
    let mut gateway = Gateway::shared(DEFAULT_RULES);
    let upgrade = gateway
        .create_client()
        .request("GET")
        .path("/live")
        .header("connection", "upgrade")
        .header("upgrade", "websocket");
    let response = upgrade.clone().send();
    assert!(response.status == 400 && response.text().contains("pass_paths"), "{response:?}");
    assert_nothing_forwarded(&gateway);

    gateway.push_rules("version: 1\npass_paths: [/live]\n");
    gateway.server.set_reply(
        Reply::new(101, "").header("connection", "upgrade").header("upgrade", "websocket"),
    );
    assert_eq!(upgrade.open().wait_for_status(), 101);
}

#[test]
fn requests_without_a_body_are_forwarded() {
    let gateway = Gateway::shared(DEFAULT_RULES);
    gateway.server.set_reply(Reply::new(200, "fine").header("content-type", "text/plain"));
    for method in ["GET", "HEAD", "OPTIONS", "DELETE"] {
        let response =
            gateway.create_client().header("accept", "*/*").request(method).path("/healthz").send();
        assert_eq!(
            (response.status, response.text().is_empty()),
            (200, method == "HEAD"),
            "{method}"
        );
    }
}

#[test]
fn an_uninspected_body_is_recorded_and_the_default_paths_allow_only_small_ones() {
    let mut gateway = Gateway::shared(DEFAULT_RULES);
    let client = gateway.create_client().http(HttpVersion::Two);
    let post = |body: Body| client.post(body).path("/mcp/x/token").send().status;
    let large = "a".repeat(65 << 10);
    assert_eq!(post("grant_type=code".into()), 202);
    let call = gateway.wait_for_call();
    assert_eq!(
        (call.request.shape(), call.request.bytes, call.outcome.ending()),
        (Shape::Uninspected, 15, Ending::Passed)
    );
    assert_eq!(gateway.find_event(&call)["request"]["shape"], "uninspected");
    for body in [
        large.as_str().into(),
        Body::chunks(&large, 1 << 10),
        json!({ "a": large }).to_string().into(),
    ] {
        assert_eq!(post(body), 413);
    }
    let upgrade =
        gateway.create_client().request("GET").path("/token").header("connection", "upgrade");
    assert_eq!(upgrade.header("upgrade", "websocket").send().status, 400);
    assert_eq!(gateway.server.list_requests().len(), 1);

    gateway.push_rules("version: 1\npass_paths: ['*/token']\n");
    assert_eq!(post(large.into()), 202);
}
