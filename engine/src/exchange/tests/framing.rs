//! Framing tests: chunk boundaries, encodings, limits and non-MCP traffic.

use std::io::Write;

use flate2::{Compression, write::GzEncoder};
use weir_audit::proto::{Ending, Refusal, Shape};

use super::*;
use crate::limits::{MAX_BATCH_MESSAGES, MAX_DEPTH, MAX_ENTRIES, MAX_MESSAGE_BYTES};

const ALL_FEATURE_RULES: &str = "
reshape:
  objects:
    - { object: note, tools: [get_note], keep: [title], on_demand: { history: { fields: [history] } }, noise: [self] }
scan: [{ kinds: [email], action: redact }]
policy: { rules: [{ id: no-wipe, action: deny, tools: [wipe] }] }
";

fn compress_gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn with_gzip_response(scenario: Scenario) -> Scenario {
    Scenario { response: compress_gzip(&scenario.response), ..scenario }
        .with_response_header(("content-encoding", "gzip"))
}

fn build_fixtures() -> Vec<(&'static str, Scenario)> {
    let history = vec!["renamed é😀 \"twice\" \\"; 12];
    let note = json!({"title": "a\nb kim@example.com", "self": "https://example.com/1", "history": history});
    let result = build_text_response(&note.to_string());
    let get_note =
        || build_post(build_call("get_note", json!({"id": "é😀", "weir_intent": "title"})));
    let progress = json!({"jsonrpc": "2.0", "method": "notifications/progress", "params": {}});
    let events = |end: &str| {
        let lines = [": hi", "id: 0", "data:", "", &format!("data:{progress}"), ""].join(end);
        let multiline_json = format!("{result:#}").replace('\n', &format!("{end}data: "));
        get_note()
            .with_response(format!(
                "\u{feff}{lines}{end}id: 1{end}data: {multiline_json}{end}{end}"
            ))
            .with_response_header(SSE)
    };
    let second = json!({"jsonrpc": "2.0", "id": "b", "method": "tools/list"});
    let batch = json!([build_call("get_note", json!({"weir_intent": null})), second]);
    let scenarios = [
        ("json", get_note().with_response(&result)),
        (
            "padded",
            build_post(format!("\u{feff} {}", build_call("x", json!({}))))
                .with_response(format!("\u{feff}\n{result}")),
        ),
        ("lf", events("\n")),
        ("cr", events("\r")),
        ("crlf", events("\r\n")),
        ("gzip", with_gzip_response(get_note().with_response(&result))),
        ("gzip events", with_gzip_response(events("\n"))),
        ("json labelled as events", get_note().with_response(&result).with_response_header(SSE)),
        ("trailing data", get_note().with_response(format!("{result}{result}"))),
        (
            "batch",
            build_post(batch)
                .with_response(json!([{"jsonrpc": "2.0", "id": "b", "result": {}}, result])),
        ),
        ("denied", build_post(build_call("wipe", json!({})))),
        ("malformed request", build_post(r#"{"method":"tools/call","id":1,]"#)),
        ("malformed response", get_note().with_response(r#"{"id":1,"result":{"a":NaN}}"#)),
        (
            "error page",
            get_note()
                .with_response("no kim@example.com here")
                .with_response_header((":status", "502")),
        ),
        (
            "form",
            build_post("grant_type=code")
                .with_header(":path", "/token")
                .with_response("{\"a\":\"kim@example.com\"}"),
        ),
        (
            "stream",
            build_get_stream(&format!(
                "event: endpoint\ndata: /m?sessionId=1\n\ndata: {result}\n\n"
            )),
        ),
    ];
    scenarios
        .into_iter()
        .map(|(name, scenario)| (name, scenario.with_rules(ALL_FEATURE_RULES)))
        .collect()
}

#[test]
fn every_fixture_gives_the_same_output_and_records_when_split_at_any_byte() {
    for (name, scenario) in build_fixtures() {
        let worker = &mut Worker::new(&scenario.rules);
        let whole = scenario.run_chunked(worker, Chunking::Whole, Chunking::Whole);
        assert!(!whole.downstream_body.is_empty(), "{name}");
        let splits =
            (1..scenario.request.len().max(scenario.response.len())).map(Chunking::SplitAt);
        for (index, chunking) in splits.chain([1, 2, 7, 64].map(Chunking::FixedSize)).enumerate() {
            assert_eq!(
                scenario.run_chunked(worker, chunking, chunking),
                whole,
                "{name}, chunking {index}"
            );
        }
    }
}

#[test]
fn a_body_with_trailers_is_forwarded_when_its_message_is_complete() {
    let is_framed = |name: &str| !["malformed request"].contains(&name);
    for (name, scenario) in build_fixtures().into_iter().filter(|(name, _)| is_framed(name)) {
        let worker = &mut Worker::new(&scenario.rules);
        assert_eq!(
            scenario.run_chunked(worker, Chunking::Trailers, Chunking::Trailers),
            scenario.run(),
            "{name}"
        );
    }
}

#[test]
fn an_unmodified_message_is_forwarded_byte_for_byte() {
    for (name, scenario) in build_fixtures() {
        if name.contains("gzip") || name.contains("malformed") || name.contains("trailing") {
            continue;
        }
        let scenario = scenario.with_rules("");
        assert_eq!(scenario.run().downstream_body, scenario.response, "{name}");
    }
    let encoded = "\u{feff} {\"params\":{\"n\\u0061me\":\"x\",\"arguments\":{\"n\":1.50}},\"method\":\"tools\\/call\",\"id\":12345678901234567890}\n";
    assert_eq!(build_post(encoded).run().upstream_body.unwrap(), encoded.as_bytes());
}

#[test]
fn a_declared_length_is_kept_when_the_intent_is_stripped() {
    let scenario = build_post(build_call("x", json!({"a": 1, "weir_intent": "why"})));
    let observed =
        scenario.clone().with_header("content-length", &scenario.request.len().to_string()).run();
    assert_eq!(observed.upstream_body.as_ref().unwrap().len(), scenario.request.len());
    assert_eq!(observed.parse_upstream_json()["params"]["arguments"], json!({"a": 1}));
}

#[test]
fn an_unparsable_or_ambiguous_request_is_refused_and_recorded() {
    let ping = build_request("ping", json!({}));
    let named =
        |params: &str| build_post(format!(r#"{{"id":1,"method":"tools/call","params":{params}}}"#));
    let bytes = |request: &[u8]| Scenario { request: request.into(), ..build_post("") };
    let utf16: Vec<u8> = ping.to_string().encode_utf16().flat_map(u16::to_be_bytes).collect();
    let too_long = (0..=MAX_BATCH_MESSAGES).map(|id| json!({"id": id, "method": "ping"}));
    let cases = [
        (named(r#"{"name":"read","name":"wipe"}"#), 400, Refusal::Ambiguous),
        (named(r#"{"name":"read","NAME":"wipe"}"#), 400, Refusal::Ambiguous),
        (named(r#"{"name":"read","argumentſ":{}}"#), 400, Refusal::Ambiguous),
        (
            build_post(build_request(
                "completion/complete",
                json!({"ref": {"name": "a", "uri": "b:c"}}),
            )),
            400,
            Refusal::Ambiguous,
        ),
        (
            build_post(r#"{"id":1,"Method":"tools/call"}"#).with_header(":path", "/token"),
            400,
            Refusal::Ambiguous,
        ),
        (build_post(r#"{"id":1,"Method":"tools/call"}"#), 400, Refusal::Ambiguous),
        (build_post(json!([ping, {"id": "1", "method": "tools/list"}])), 400, Refusal::Ambiguous),
        (named(r#"{"name":["wipe"]}"#), 400, Refusal::Malformed),
        (named(r#"["wipe"]"#), 400, Refusal::Malformed),
        (named(r#"{"name":"x","arguments":{"n":NaN}}"#), 400, Refusal::Malformed),
        (build_post(format!("{ping}{ping}")), 400, Refusal::Malformed),
        (build_post(json!([ping, 1])), 400, Refusal::Malformed),
        (bytes(b"{\"method\":\"\xff\"}"), 400, Refusal::Malformed),
        (bytes(&utf16).with_header(":path", "/token"), 400, Refusal::Malformed),
        (named(&"[".repeat(MAX_DEPTH)), 400, Refusal::TooDeep),
        (build_post(Tree::from_iter(too_long)), 400, Refusal::BatchTooLong),
        (build_post(&ping).with_header("content-encoding", "gzip"), 415, Refusal::Coding),
        (
            build_post(&ping).with_header("content-type", "application/json; charset=utf-7"),
            415,
            Refusal::Coding,
        ),
        (build_post(&ping).with_header("content-length", "99999999999"), 413, Refusal::TooLarge),
        (bytes(&vec![b'['; MAX_MESSAGE_BYTES + 1]), 413, Refusal::TooLarge),
        (build_post("a=b"), 400, Refusal::NotMcp),
        (build_post("{}"), 400, Refusal::NotMcp),
        (build_post(""), 400, Refusal::NotMcp),
        (build_post("a=b").with_header(":path", "/oauth/../mcp"), 400, Refusal::NotMcp),
        (
            build_post("").with_header(":method", "GET").with_header("upgrade", "websocket"),
            400,
            Refusal::NotMcp,
        ),
    ];
    for (index, (scenario, status, refusal)) in cases.into_iter().enumerate() {
        let observed = scenario.run();
        assert_eq!(
            (observed.status, observed.get_request_judgement().refusal()),
            (status, refusal),
            "case {index}"
        );
        assert_eq!((observed.records.len(), &observed.upstream_body), (1, &None), "case {index}");
        assert_eq!(
            observed.get_downstream_text().contains("pass_paths"),
            refusal == Refusal::NotMcp
        );

        let in_observe_mode = scenario.clone().with_rules("mode: observe").run();
        assert_eq!(in_observe_mode.upstream_body, Some(scenario.request), "case {index}");
        assert!(
            in_observe_mode.get_request_judgement().observed
                && in_observe_mode.get_request_judgement().refusal() == refusal
        );
    }
}

#[test]
fn json_rpc_is_inspected_on_a_pass_path_and_under_any_http_method() {
    let wipe = build_post(build_call("wipe", json!({}))).with_rules(ALL_FEATURE_RULES);
    for scenario in
        [wipe.clone().with_header(":path", "/token"), wipe.with_header(":method", "PUT")]
    {
        assert_eq!(scenario.run().get_request_judgement().refusal(), Refusal::Policy);
    }
    let registration =
        build_post(json!({"client_name": "x"})).with_header(":path", "/auth/register?a=b");
    let observed = registration.run();
    assert_eq!(observed.get_request().shape(), Shape::Uninspected);
    assert_eq!(observed.upstream_body, Some(registration.request));
}

#[test]
fn an_unparsable_response_becomes_a_tool_error() {
    let tool = || build_post(build_call("x", json!({})));
    let oversized = format!("{{\"a\":\"{}", "x".repeat(MAX_MESSAGE_BYTES));
    let cases = [
        (tool().with_response(r#"{"id":1,"result":"#), Refusal::Malformed),
        (tool().with_response(r#"{"id":1,"method":"ping","result":{}}"#), Refusal::Ambiguous),
        (tool().with_response("<html>"), Refusal::Malformed),
        (tool().with_response(r#"{"id":1,"result":{},"result":{}}"#), Refusal::Ambiguous),
        (tool().with_response("[".repeat(300) + &"]".repeat(300)), Refusal::TooDeep),
        (tool().with_response(&oversized), Refusal::TooLarge),
        (tool().with_response_header(("content-length", "99999999999")), Refusal::TooLarge),
        (with_gzip_response(tool().with_response(&oversized)), Refusal::TooLarge),
        (tool().with_response_header(("content-encoding", "gzip")), Refusal::Malformed),
        (tool().with_response_header(("content-encoding", "br")), Refusal::Coding),
    ];
    for (index, (scenario, refusal)) in cases.into_iter().enumerate() {
        let observed = scenario.run();
        assert_eq!(observed.parse_downstream_json()["result"]["isError"], true, "case {index}");
        assert_eq!(observed.get_outcome_judgement().refusal(), refusal, "case {index}");
        assert_eq!((observed.status, observed.get_outcome().ending()), (200, Ending::Withheld));
        assert_eq!(observed.get_downstream_text().contains("`br`"), refusal == Refusal::Coding);
    }
}

#[test]
fn a_stream_continues_after_an_oversized_event() {
    let after = "id: 2\ndata: {\"method\":\"notifications/tools/list_changed\"}\n\n";
    let scenario =
        build_get_stream(&format!("data: \"{}\"\n\n{after}", "x".repeat(MAX_MESSAGE_BYTES)));
    let observed =
        scenario.run_chunked(&mut Worker::default(), Chunking::Whole, Chunking::FixedSize(1 << 20));
    let (replacement, rest) = observed.get_downstream_text().split_once("\n\n").unwrap();
    assert!(replacement.contains("larger than 32 MiB"), "{replacement}");
    assert_eq!((rest, observed.records.len()), (after, 2));
}

#[test]
fn invalid_utf8_and_a_lone_surrogate_in_a_response_are_delivered() {
    let response = b"{\"id\":\"1\",\"result\":{\"a\":\"\xff\\ud800\"}}".to_vec();
    let observed =
        Scenario { response: response.clone(), ..build_post(build_call("x", json!({}))) }.run();
    assert_eq!(
        (observed.get_outcome().ending(), &observed.downstream_body),
        (Ending::Answered, &response)
    );
}

#[test]
fn non_rpc_json_with_an_rpc_key_is_not_parsed_as_a_message() {
    for body in [
        json!({"statusCode": 401, "error": "Unauthorized", "method": "POST"}),
        json!({"Error": "token expired", "Id": "x"}),
        json!({"message": "declined", "method": "account-of-kim"}),
    ] {
        let observed = build_post(build_call("x", json!({})))
            .with_response(&body)
            .with_response_header((":status", "401"))
            .run();
        assert_eq!((observed.parse_downstream_json(), observed.records.len()), (body.clone(), 2));
        assert!(observed.get_outcome().message_withheld, "{body}");
        let observed = build_post(&body).with_header(":path", "/oauth/login").run();
        assert_eq!(
            (observed.parse_upstream_json(), observed.get_request().shape()),
            (body, Shape::Uninspected)
        );
    }
}

#[test]
fn an_error_page_that_ends_with_trailers_is_delivered_and_scanned() {
    let page = build_post(build_call("x", json!({})))
        .with_response("no kim@example.com")
        .with_response_header((":status", "500"));
    let observed = page.run_chunked(&mut Worker::default(), Chunking::Whole, Chunking::Trailers);
    assert_eq!(
        (&observed.downstream_body, observed.get_outcome_judgement().findings.len()),
        (&page.response, 1)
    );
}

#[test]
fn an_event_with_an_indented_line_is_normalized_to_the_inspected_data() {
    let server_request = r#"{"jsonrpc":"2.0","id":9,"method":"sampling/createMessage"}"#;
    for start in [" ", "\u{feff}", ": hi\n\n\u{feff}"] {
        let observed =
            build_get_stream(&format!("{start}data: x\ndata: {server_request}\n\n")).run();
        let data =
            observed.get_downstream_text().lines().filter_map(|line| line.strip_prefix("data: "));
        assert_eq!(Vec::from_iter(data), ["x", server_request], "{start:?}");
    }
    let late =
        "event: endpoint\ndata: /m?sessionId=1\n\nevent: endpoint\ndata: kim@example.com\n\n";
    assert_eq!(build_get_stream(late).run().get_request_judgement().findings.len(), 1);
}

#[test]
fn a_malformed_notification_does_not_end_the_call_and_replacements_are_bounded() {
    let broken =
        r#"data: {"jsonrpc":"2.0","method":"notifications/progress","params":{"progress":NaN}}"#;
    let result = format!("data: {}\n\n", build_text_response("done"));
    let events = format!("{broken}\n\n{result}");
    let observed = build_post(build_call("x", json!({})))
        .with_response(events)
        .with_response_header(SSE)
        .run();
    assert!(
        observed.get_downstream_text().ends_with(&result)
            && !observed.get_downstream_text().contains("isError")
    );
    assert_eq!(observed.get_outcome().ending(), Ending::Answered);

    let malformed_events = "data:{\n\n".repeat(200_000);
    assert!(
        build_get_stream(&malformed_events).run().downstream_body.len()
            < malformed_events.len() * 5 / 4
    );
}

#[test]
fn a_message_with_too_many_index_entries_is_refused() {
    // The envelope has 9 entries.
    for (item, count, refusal) in [
        ("[],", MAX_ENTRIES * 5 / 8, Refusal::TooLarge),
        (r#""","#, MAX_ENTRIES - 8, Refusal::TooLarge),
        (r#""","#, MAX_ENTRIES - 9, Refusal::None),
    ] {
        let message = format!(r#"{{"id":1,"method":"ping","padding":[{}0]}}"#, item.repeat(count));
        let result = crate::wire::json::Document::parse(message.as_bytes());
        assert_eq!(result.err().map_or(Refusal::None, Refusal::from), refusal);
    }
}
