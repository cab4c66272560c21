//! `weir rules check`, `try` and `suggest`.

use std::fs;

use serde_json::json;
use weir_integration::{create_weir_command, mcp, sample};

use crate::TOOL;

/// Runs `weir rules` in a directory with `files`, and returns its exit code and all its output.
fn run_rules_command(files: &[(&str, &str)], arguments: &[&str]) -> (i32, String) {
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("issue.json"), sample::build_issue().to_string()).unwrap();
    for (name, text) in files {
        fs::write(directory.path().join(name), text).unwrap();
    }
    let output = create_weir_command()
        .current_dir(&directory)
        .arg("rules")
        .args(arguments)
        .output()
        .unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (output.status.code().unwrap(), text)
}

const WITH_EXAMPLE: &str = "version: 1
reshape:
  objects:
    - object: issue
      tools: [get_issue]
      keep: [key, title]
      on_demand:
        history: { fields: [history] }
        comments: { fields: [comments] }
  examples:
    - tool: get_issue
      sample_file: issue.json
      question: Who commented?
      survive: [key, comments.body]
      cut: [history]
";

#[test]
fn check_runs_the_examples_and_names_the_line_of_an_error() {
    let check = |text: &str| run_rules_command(&[("r.yaml", text)], &["check", "r.yaml"]);
    let passed = (0, "r.yaml: valid; examples passed: 1\n".into());
    assert_eq!(check(WITH_EXAMPLE), passed);
    assert_eq!(check(&format!("\u{feff}{}", WITH_EXAMPLE.replace('\n', "\r\n"))), passed);
    for (old, new, line, message) in [
        ("Who commented?", "Who owns it?", 14, "`comments.body` is lost"),
        ("Who commented?", "Hmm?", 15, "`history.at` is kept"),
        ("comments.body", "coments.body", 14, "did you mean `comments.body`?"),
        ("tool: get_issue", "tool: get_isue", 11, "no rule names the tool"),
        ("issue.json", "absent.json", 11, "cannot read absent.json"),
        ("keep:", "kepe:", 6, "did you mean `keep`?"),
    ] {
        let (code, output) = check(&WITH_EXAMPLE.replace(old, new));
        assert!(output.starts_with(&format!("r.yaml: line {line}: ")), "{output}");
        assert!(code == 1 && output.contains(message), "{output}");
    }
    assert_eq!(run_rules_command(&[], &["check", "absent.yaml"]).0, 2);
}

#[test]
fn try_shows_what_is_kept_what_is_cut_and_why() {
    let response = mcp::build_response(mcp::build_text_result(sample::build_issue())).to_string();
    let files = [("r.yaml", sample::RULES), ("response.json", &response)];
    let arguments =
        ["try", "response.json", "--rules", "r.yaml", "--tool", TOOL, "-q", "Who commented?"];
    let (code, output) = run_rules_command(&files, &arguments);
    let (kept, cut) = output.split_once("\nCut:\n").unwrap();
    let has_row = |row: [&str; 2]| cut.lines().any(|line| line.split_whitespace().skip(1).eq(row));
    assert_eq!(code, 0);
    assert!(kept.contains("\n  comments.body\n") && !kept.contains("history"), "{output}");
    assert!(kept.contains("groups asked for: comments\n") && kept.contains("% saved)"), "{output}");
    assert!(cut.contains(r#""enum":["comments","#) && cut.contains("Compact form"), "{output}");
    assert!(has_row(["history", "history"]) && has_row(["(noise)", "*.avatar_*"]), "{output}");
}

#[test]
fn suggest_drafts_rules_that_answer_the_questions_given() {
    let mut issue = sample::build_issue();
    issue["render_cache"] = sample::generate_prose(sample::ENGLISH, 400).into();
    issue["x\n  policy: {default: deny}"] = 1.into();
    let list = json!({ "total": 2, "issues": [issue, issue] }).to_string();
    let arguments = ["suggest", "list.json", "--tool", "list_tickets", "-q", "Who owns it?"];
    let (code, draft) = run_rules_command(&[("list.json", &list)], &arguments);
    let mut rule_lines = draft.lines().filter(|line| !line.starts_with('#'));
    assert!(code == 0 && !rule_lines.any(|line| line.contains("policy")), "{draft}");
    assert!(draft.contains("weir_intent: {") && draft.contains("Compact form"), "{draft}");

    let examples = "  examples:
    - { tool: list_tickets, sample_file: list.json, question: 'Who owns it?',
        survive: [total, issues.assignee.display_name, issues.description, issues.story_points],
        cut: [issues.history, issues.render_cache, issues.self] }
    - { tool: list_tickets, sample_file: list.json, question: 'How did it change?',
        survive: [issues.history.to, issues.render_cache], cut: [issues.comments] }
";
    let checked = run_rules_command(
        &[("list.json", &list), ("r.yaml", &(draft + examples))],
        &["check", "r.yaml"],
    );
    assert_eq!(checked, (0, "r.yaml: valid; examples passed: 2\n".into()));
    assert_eq!(
        run_rules_command(&[("cut.json", "{\"a\":")], &["suggest", "cut.json", "--tool", "t"]).0,
        2
    );
}

#[test]
fn suggest_keeps_identifiers_and_answers_under_other_names() {
    let prose = sample::generate_prose(sample::ENGLISH, 300);
    let incident = json!({ "id": prose, "title": "Disk full", "assigned_via": "policy", "log": [prose],
        "assignments": [{ "at": "2026-01-01", "note": prose }], "rota": [{ "label": prose }] });
    let files = [("list.json", &*json!([incident, incident]).to_string())];
    for (question, field) in
        [("Who is it assigned to?", "assignments"), ("What is the deadline?", "rota")]
    {
        let (_, draft) = run_rules_command(
            &files,
            &["suggest", "list.json", "--tool", "list_incidents", "-q", question],
        );
        let arguments = [
            "try",
            "list.json",
            "--rules",
            "r.yaml",
            "--tool",
            "list_incidents",
            "-q",
            question,
            "--output",
        ];
        let (_, output) = run_rules_command(&[files[0], ("r.yaml", &draft)], &arguments);
        let delivered: serde_json::Value =
            serde_json::from_str(output.lines().next().unwrap()).unwrap();
        assert_eq!(
            (&delivered[0][field], &delivered[0]["id"]),
            (&incident[field], &incident["id"]),
            "{draft}"
        );
    }
}

#[test]
fn expand_restores_a_compact_result_and_leaves_other_json_unchanged() {
    let rows = json!(
        [1, 2, 3]
            .map(|id| json!({ "id": id, "text": sample::generate_prose(sample::ENGLISH, 100) }))
    );
    let arguments =
        ["try", "rows.json", "--tool", "list_rows_of_mine", "--intent", "[]", "--output"];
    let (_, compact) = run_rules_command(&[("rows.json", &rows.to_string())], &arguments);
    assert!(compact.starts_with("{\"_compact\""), "{compact}");
    let run_expand = |input: &str| {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, input).unwrap();
        let output =
            create_weir_command().arg("expand").stdin(file.reopen().unwrap()).output().unwrap();
        (output.status.code().unwrap(), String::from_utf8(output.stdout).unwrap())
    };
    assert_eq!(run_expand(&compact).1.parse::<serde_json::Value>().unwrap(), rows);
    assert_eq!(run_expand("{ \"a\": null }\n"), (0, "{ \"a\": null }\n".into()));
    assert_eq!(run_expand("{\"a\":"), (2, String::new()));
}
