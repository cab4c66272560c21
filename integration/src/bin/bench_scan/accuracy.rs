//! Measures misses and false findings on labelled sentences and on real API bodies.

use std::{collections::BTreeMap, fs};

use anyhow::Result;
use serde_json::Value;

use weir_engine::rules::Rules;

use weir_integration::{find_shared_data, get_name_text};

use crate::native::{DEFAULT_RULES, list_findings};
use crate::samples::INJECTION_CASES;

/// Each kind, and its label in the sentences.
const KINDS: [(&str, &str); 6] = [
    ("email", "EMAIL_ADDRESS"),
    ("phone", "PHONE_NUMBER"),
    ("card", "CREDIT_CARD"),
    ("ssn", "US_SSN"),
    ("iban", "IBAN_CODE"),
    ("ip", "IP_ADDRESS"),
];

/// The directories of the corpus that contain no API bodies.
const OTHER_DIRECTORIES: [&str; 3] = ["pii", "json-accept", "licences"];

fn has_finding(rules: &Rules, text: &str, kind: &str) -> bool {
    list_findings(rules, text).iter().any(|finding| get_name_text(&finding.kind) == kind)
}

pub fn print_personal_data() -> Result<()> {
    let Some(directory) = find_shared_data("corpus/pii") else { return Ok(()) };
    let rules = Rules::compile(DEFAULT_RULES)?;
    let lines = fs::read_to_string(directory.join("labelled.jsonl"))?;
    let rows = lines.lines().map(serde_json::from_str).collect::<Result<Vec<Value>, _>>()?;
    println!("\nPersonal data in {} sentences labelled by presidio-research.", rows.len());
    println!("{:<8}{:>10}{:>8}{:>8}", "", "labelled", "missed", "false");
    let mut errors = 0;
    for (kind, label) in KINDS {
        let (mut labelled, mut missed, mut false_count) = (0, 0, 0);
        for row in &rows {
            let is_labelled =
                row["spans"].as_array().into_iter().flatten().any(|span| span["kind"] == label);
            let found = has_finding(&rules, row["text"].as_str().unwrap_or_default(), kind);
            labelled += u32::from(is_labelled);
            missed += u32::from(is_labelled && !found);
            false_count += u32::from(found && !is_labelled);
        }
        println!("{kind:<8}{labelled:>10}{missed:>8}{false_count:>8}");
        errors += missed + false_count;
    }
    println!("{errors} errors");
    Ok(())
}

pub fn print_real_bodies() -> Result<()> {
    let Some(corpus) = find_shared_data("corpus") else { return Ok(()) };
    let rules = Rules::compile(DEFAULT_RULES)?;
    let (mut files, mut found) = (0, BTreeMap::<_, (u32, u32)>::new());
    for directory in fs::read_dir(corpus)? {
        let directory = directory?.path();
        if !directory.is_dir() || OTHER_DIRECTORIES.iter().any(|other| directory.ends_with(other)) {
            continue;
        }
        for file in fs::read_dir(directory)? {
            files += 1;
            for finding in list_findings(&rules, &fs::read_to_string(file?.path())?) {
                let key = (
                    get_name_text(&finding.kind).to_owned(),
                    get_name_text(&finding.detector).to_owned(),
                );
                let (matches, files) = found.entry(key).or_default();
                (*matches, *files) = (*matches + finding.count, *files + 1);
            }
        }
    }
    println!("\nFindings in {files} files of real API bodies and tool definitions.");
    for ((kind, detector), (matches, files)) in found {
        println!("{kind:<12}{detector:<24}{matches:>5} in {files} files");
    }
    Ok(())
}

pub fn print_injection() -> Result<()> {
    let rules = Rules::compile(DEFAULT_RULES)?;
    println!("\nInjection, on model-labelled cases.");
    for (set, cases) in
        [("development", INJECTION_CASES), ("held out", include_str!("injection-held-out.txt"))]
    {
        let [injections, benign] = ["+ ", "- "].map(|label| {
            let cases: Vec<_> = cases.lines().filter_map(|case| case.strip_prefix(label)).collect();
            let found = cases.iter().filter(|case| has_finding(&rules, case, "injection")).count();
            format!("{found} of {}", cases.len())
        });
        println!("{set:<14}found {injections}; false findings on {benign} benign cases");
    }
    Ok(())
}
