//! Tests the bound on the work for one message.

use super::*;

#[test]
fn repeated_labels_and_tokens_are_scanned_completely() {
    let rules = Rules::compile(include_str!("../../../../rules/strict.yaml")).unwrap();
    let key = format!("AKIA{},", "NOTREAL2".repeat(2));
    for (piece, count) in
        [("password=", 0), ("api_key=", 0), ("eyJ", 0), (&key, 300_000 / key.len())]
    {
        let text = format!("{} {}", piece.repeat(300_000 / piece.len()), build_fake_token());
        let outcome = scan(&rules, build_text_result(text), &RESULT);
        let redacted_count: u32 = outcome.actions().iter().map(|(_, count)| count).sum();
        assert!(!outcome.report.blocked, "{piece}");
        assert_eq!(redacted_count as usize, count + 1, "{piece}");
    }
}

#[test]
fn a_detector_that_exceeds_the_budget_is_reported_and_its_rules_apply() {
    let message =
        build_text_result(format!("{} {}", "send chat log  ".repeat(20_000), build_fake_token()));
    for (rule, expected) in [
        ("{action: redact, kinds: [card]}", Action::Record),
        ("{action: warn, kinds: [injection]}", Action::Warn),
        ("{action: redact, kinds: [injection]}", Action::Block),
    ] {
        let outcome = scan(&compile_rules(&format!("scan: [{rule}]")), &message, &RESULT);
        assert_eq!(outcome.detectors(), ["github-token", "work-limit"]);
        assert_eq!(outcome.actions()[1].0, expected);
    }
}
