use super::*;
use crate::time::{DAY, MINUTE, SECOND};

fn parse_filter(pairs: &[(&str, &str)]) -> Result<Filter, String> {
    let mut filter = Filter::default();
    let result = pairs.iter().try_for_each(|(name, value)| filter.set(name, value));
    result.map(|()| filter).map_err(|error| error.to_string())
}

#[test]
fn same_time_at_both_ends_selects_the_displayed_unit() {
    for (text, expected_length) in [
        ("today", DAY),
        ("2027-01-06", DAY),
        ("2027-01-06 06:16", MINUTE),
        ("2027-01-06 06:16:03", SECOND),
        ("2027-01-06 06:16:03 UTC", SECOND),
        ("2027-01-06T06:16:03.000250Z", 1),
    ] {
        let filter = parse_filter(&[("until", text), ("since", text)]).unwrap();
        assert_eq!(filter.until.unwrap() - filter.since.unwrap(), expected_length, "{text}");
    }
}

#[test]
fn since_after_until_is_rejected() {
    for (since, until) in [("2027-01-07", "2027-01-06"), ("1h", "2 h ago"), ("today", "3 days")] {
        let error = parse_filter(&[("since", since), ("until", until)]).unwrap_err();
        assert!(error.contains("to be before `until`"), "{error}");
    }
}

#[test]
fn names_match_as_they_are_displayed() {
    let digest = "0123456789abcdef".repeat(4);
    for (name, value, stored, expected) in [
        ("finding", "Secret", "secret", true),
        ("finding", "secrets", "secret", true),
        ("finding", "secret OR card", "card", true),
        ("finding", "email phone", "phone", true),
        ("finding", "mail", "email", false),
        ("tool", "delete_*", "delete_issue", true),
        ("tool", "delete_*", "undelete_issue", false),
        ("caller", "anonymous", "", true),
        ("caller", "CN=a,O=b", "cn=a,o=b", true),
        ("caller", "0123456789abcdef", &digest, true),
        ("caller", "#0123456789ABCDEF…", &format!("#{digest}"), true),
    ] {
        let filter = parse_filter(&[(name, value)]).unwrap();
        assert_eq!(filter.names.values().all(|names| names.matches(stored)), expected, "{value}");
    }
}

#[test]
fn error_names_the_unknown_finding_and_lists_known_ones() {
    let known_names = ["card", "github-token", "secret"].map(String::from).into();
    let check = |value| parse_filter(&[("finding", value)]).unwrap().check_findings(&known_names);
    for value in ["any", "Secrets, card", "github-*"] {
        assert_eq!(check(value), Ok(()));
    }
    let message = check("card or token").unwrap_err().to_string();
    assert!(message.contains("\"token\"") && message.ends_with("github-token, card, secret"));
}
