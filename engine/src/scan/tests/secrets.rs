//! Tests the secret detectors on generated credentials.

use fastrand::Rng;

use super::samples::{self, PlantedSecret, fill_template, list_cases, list_secret_formats};
use super::*;
use crate::scan::detect::SPECS;

const REDACT_SECRETS: &str = "scan: [{action: redact, kinds: [secret]}]";

#[test]
fn each_format_is_detected_and_redacted_whole() {
    let (rules, mut rng) = (compile_rules(REDACT_SECRETS), Rng::with_seed(1));
    let failures = list_secret_formats().filter_map(|(detector, template)| {
        let marked = fill_template(template, &mut rng);
        let text = format!("Use:\n{}", marked.replace(['«', '»'], ""));
        let outcome = scan(&rules, build_text_result(text), &RESULT);
        let before = marked.split_once('«').map_or("", |(before, _)| before);
        let after = marked.split_once('»').map_or("", |(_, after)| after);
        let is_correct = outcome.detectors() == [detector]
            && outcome.text() == format!("Use:\n{before}weir-redacted-secret-1{after}");
        (!is_correct).then(|| format!("{detector}: {:?} {}", outcome.detectors(), outcome.text()))
    });
    assert_no_failures(failures);
}

#[test]
fn each_detector_has_a_case() {
    for spec in SPECS.iter().filter(|spec| spec.kind == "secret") {
        assert!(list_secret_formats().any(|(detector, _)| detector == spec.id), "{}", spec.id);
    }
}

#[test]
fn in_each_layout_exactly_the_secret_is_redacted() {
    let (rules, mut rng) = (compile_rules(REDACT_SECRETS), Rng::with_seed(2));
    let failures = list_cases(samples::SECRET_LAYOUTS).filter_map(|layout| {
        (0..6).find_map(|round| {
            let PlantedSecret { before, secret, after } = samples::plant_secret(layout, &mut rng);
            let newline = if round % 2 == 0 { "\n" } else { "\r\n" };
            let build_text =
                |secret: &str| format!("Output:\n{before}{secret}{after}\n").replace('\n', newline);
            let delivered = scan(&rules, build_text_result(build_text(&secret)), &RESULT).text();
            let expected = build_text("weir-redacted-secret-1");
            (delivered != expected && delivered != expected.replace("django-insecure-", ""))
                .then(|| format!("{secret} in {delivered:?}"))
        })
    });
    assert_no_failures(failures);
}

#[test]
fn stand_ins_and_code_are_not_secrets() {
    let (rules, mut rng) = (compile_rules(REDACT_SECRETS), Rng::with_seed(3));
    let failures = list_cases(include_str!("not-secrets.txt")).filter_map(|template| {
        let text = fill_template(template, &mut rng);
        let delivered = scan(&rules, build_text_result(&text), &RESULT).text();
        (delivered != text).then_some(delivered)
    });
    assert_no_failures(failures);
}

#[test]
fn a_password_is_redacted_elsewhere_only_if_it_is_distinctive() {
    let rules = compile_rules(REDACT_SECRETS);
    for (password, is_distinctive) in [
        ("postgres", false),
        ("wordpress", false),
        ("my_app_db1", false),
        ("12345678", false),
        ("Winter2031", true),
    ] {
        let build_text = |password: &str, copy: &str| {
            format!("image: {copy}:17\nurl: postgres://app:{password}@db")
        };
        let copy = if is_distinctive { "weir-redacted-secret-1" } else { password };
        let outcome = scan(&rules, build_text_result(build_text(password, password)), &RESULT);
        assert_eq!(outcome.text(), build_text("weir-redacted-secret-1", copy));
    }
}

#[test]
fn a_password_variable_needs_no_digit_or_symbol() {
    let rules = compile_rules(REDACT_SECRETS);
    for (template, password) in [
        ("DB_PASSWORD={}", "CorrectHorse"),
        (r#"{"name": "DB_PASSWORD", "value": "{}"}"#, "correct horse battery"),
    ] {
        let outcome = scan(&rules, build_text_result(template.replace("{}", password)), &RESULT);
        assert_eq!(outcome.text(), template.replace("{}", "weir-redacted-secret-1"));
    }
}

#[test]
fn a_wrapped_base64_value_is_redacted_whole() {
    use base64::{Engine, engine::general_purpose::STANDARD};
    let rules = compile_rules(REDACT_SECRETS);
    for padding_len in 0..60 {
        let encoded =
            STANDARD.encode(format!("{} {}\n", "#".repeat(padding_len), build_fake_token()));
        let lines: Vec<_> =
            encoded.as_bytes().chunks(60).map(|line| str::from_utf8(line).unwrap()).collect();
        let text = format!("file: |\n  {}\nkind: Secret", lines.join("\n  "));
        let delivered = scan(&rules, build_text_result(text), &RESULT).text();
        assert_eq!(delivered, "file: |\n  weir-redacted-secret-1\nkind: Secret");
    }
}

#[track_caller]
fn assert_no_failures(failures: impl Iterator<Item = String>) {
    let failures: Vec<_> = failures.collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
