//! Tests that ids and encoded binary data produce no findings.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use fastrand::Rng;

use super::samples::fill_template;
use super::*;

fn count_findings(rules: &Rules, text: &str) -> usize {
    scan(rules, build_text_result(text), &RESULT).report.findings.len()
}

#[test]
fn ids_with_a_valid_checksum_are_not_findings() {
    let rules = compile_rules("");
    for text in [
        "be090d41-3f13-418e-8a34-f4d128d5dbc4",
        "BE090D41-3F13-418E-8A34-F4D128D5DBC4",
        "span be68539007547034",
        "message 12345678-1234-4abc-8def-0123456789ab",
        "[110105194912310011]",
    ] {
        assert_eq!(count_findings(&rules, text), 0, "{text}");
    }
}

#[test]
fn a_card_number_in_a_list_of_ids_is_an_id() {
    let (rules, mut rng) = (compile_rules(""), Rng::with_seed(1));
    assert_eq!(count_findings(&rules, &fill_template(&"4<d15>\n".repeat(300), &mut rng)), 0);
    let mixed_ids = fill_template(&"<d19>, <h40>, <d9>, ".repeat(10), &mut rng);
    assert_eq!(count_findings(&rules, &format!("{mixed_ids}{CARD}, {mixed_ids}")), 0);
    let cards = [CARD, "5555555555554444", "4012888888881881"];
    let rows: String = (0..60)
        .map(|row| fill_template(&format!("1<d15>,{}\n", cards[row % 3]), &mut rng))
        .collect();
    assert_eq!(scan(&rules, build_text_result(rows), &RESULT).actions(), [(Action::Record, 60)]);
}

#[test]
fn a_token_format_inside_encoded_data_is_not_a_finding() {
    let (rules, mut rng) = (compile_rules(""), Rng::with_seed(2));
    for template in
        ["hf_<a34>", "sk-<a48>", "ghp_<a36>", "AIza<a35>", "LTAI<a16>", "DE89370400440532013000"]
    {
        let token = fill_template(template, &mut rng);
        assert_eq!(count_findings(&rules, &format!("{token}\n{token},{token}")), 1);
        assert_eq!(
            count_findings(&rules, &format!("https://example.com/projects/Reports/{token}")),
            1
        );
        for engine in [&STANDARD, &URL_SAFE_NO_PAD] {
            let mut encode = |len| engine.encode(Vec::from_iter((0..len).map(|_| rng.u8(..))));
            for (before, after) in [(300, 300), (300, 0), (0, 300), (12, 12)] {
                let text = format!("{}-{token}/{}", encode(before), encode(after));
                assert_eq!(count_findings(&rules, &text), 0, "{text}");
            }
        }
    }
}

#[test]
fn base85_has_no_findings() {
    let (rules, mut rng) = (compile_rules(""), Rng::with_seed(3));
    let mut generate = || String::from_iter((0..200).map(|_| rng.char('!'..='u')));
    for _ in 0..50 {
        assert_eq!(count_findings(&rules, &format!("{}(a@b.io){}", generate(), generate())), 0);
    }
}
