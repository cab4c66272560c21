//! Tests of parsing and validating the sinks file.

use std::fs;

use weir_collector::sinks::Sinks;
use weir_integration::get_repository_root;

use crate::fixture::*;

fn parse_sinks_file(fixture: &Fixture, text: &str) -> Result<(), String> {
    fixture.write_file("sinks.yaml", text);
    Sinks::read(&fixture.installation.get_path("sinks.yaml"))
        .map(drop)
        .map_err(|error| error.to_string())
}

#[test]
fn config_errors_name_the_cause_and_omit_secrets() {
    let fixture = Fixture::new([]);
    fixture.write_file("blank", "\n");
    fixture.write_file("two-lines", &format!("{TOKEN}\n{TOKEN}"));
    fixture.write_file("short", "whsec_c2hvcnQ=");
    let url = "url: 'http://127.0.0.1:1'";
    let sinks = [
        ("type: otlp".to_owned(), "sink \"a\": it needs `url`"),
        ("type: syslog".into(), "`otlp`, `splunk`"),
        ("type: ocsf".into(), "`path` or `url`"),
        ("type: ocsf, path: no/directory".into(), "no/directory"),
        (format!("type: ocsf, path: out, {url}"), "`url` does not apply"),
        (format!("type: otlp, {url}, index: main"), "`index` does not apply"),
        (format!("type: otlp, {url}, tokne: {TOKEN}"), "line 3"),
        (format!("type: otlp, url: 'example.com/{TOKEN}'"), "http:// or https://"),
        (format!("type: otlp, {url}, timeout: 30"), "such as 30s"),
        (format!("type: otlp, {url}, ca_file: token"), "no PEM certificate"),
        (format!("type: otlp, {url}, headers: {{ 'a b': c }}"), "not a valid HTTP header name"),
        (format!("type: otlp, {url}, headers: {TOKEN}"), "line 3"),
        (
            format!("type: otlp, {url}, token: {{ file: token }}, headers: {{ Authorization: x }}"),
            "twice",
        ),
        (format!("type: splunk, {url}"), "it needs `token`"),
        (format!("type: splunk, {url}, token: {TOKEN}"), "`token` is a secret"),
        (format!("type: splunk, {url}, token: {{ value: {TOKEN} }}"), "{ file: PATH }"),
        (format!("type: splunk, {url}, token: {{ file: absent }}"), "absent"),
        (format!("type: splunk, {url}, token: {{ file: blank }}"), "`token` is empty"),
        (format!("type: splunk, {url}, token: {{ file: two-lines }}"), "not one line"),
        (format!("type: splunk, {url}, token: {{ env: WEIR_NOT_SET }}"), "WEIR_NOT_SET is not set"),
        (format!("type: webhook, {url}"), "it needs `secret`"),
        (format!("type: webhook, {url}, secret: {{ file: token }}"), "whsec_"),
        (format!("type: webhook, {url}, secret: {{ file: short }}"), "at least 24 bytes"),
        (format!("type: otlp, {url}, filter: []"), "this list is empty"),
        (format!("type: otlp, {url}, filter: [{{ tools: [] }}]"), "this list is empty"),
        (format!("type: otlp, {url}, filter: [{{ tool: [a] }}]"), "`tool`"),
        (format!("type: otlp, {url}, filter: [{{ statuses: [denied] }}]"), "ok, error, refused"),
        (format!("type: otlp, {url} }}\n  - {{ name: a, type: otlp, {url}"), "used twice"),
        (format!("type: otlp, {url} }}\n  - {{ name: a b, type: otlp, {url}"), "letters, digits"),
    ];
    let files = sinks.map(|(sink, expected_message)| {
        (format!("version: 1\nsinks:\n  - {{ name: a, {sink} }}\n"), expected_message)
    });
    let others = [
        ("version: 2\nsinks: []", "version 2"),
        ("sinks: []", "version"),
        ("", ""),
        (TOKEN, "line 1"),
    ];
    let mut failures = Vec::new();
    for (text, expected_message) in
        files.iter().map(|(text, expected_message)| (&text[..], *expected_message)).chain(others)
    {
        let error = parse_sinks_file(&fixture, text).err().unwrap_or_default();
        if !error.contains("sinks.yaml: ")
            || !error.contains(expected_message)
            || error.contains(TOKEN)
        {
            failures.push(format!("{text} gave {error:?}, not {expected_message:?}"));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));

    let output = fixture
        .installation
        .create_command("collect")
        .arg("--listen=127.0.0.1:0")
        .arg("--sinks")
        .arg(fixture.installation.get_path("sinks.yaml"))
        .output();
    assert_eq!(output.unwrap().status.code(), Some(2));
}

#[test]
fn documented_example_parses_with_bom_and_crlf() {
    let fixture = Fixture::new([]);
    let manual = fs::read_to_string(get_repository_root().join("docs/sinks.md")).unwrap();
    let example = manual.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap();
    let example = example.replace("env: OTLP_TOKEN", "file: token").replace("/var/log/weir/", "");
    fixture.write_file("hec-token", TOKEN);
    fixture.write_file("webhook-secret", &encode_webhook_secret(WEBHOOK_KEY));
    let on_windows = format!("\u{feff}{}", example.replace('\n', "\r\n\r\n"));
    for text in [format!("---\n{example}"), on_windows, example] {
        assert_eq!(parse_sinks_file(&fixture, &text), Ok(()));
    }
}
