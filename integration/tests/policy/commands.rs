use std::{fs, process::Output};

use weir_integration::create_weir_command;

const RULES: &str = "version: 1
policy:
  rules:
    - { id: typo, action: deny, methods: [tool/call] }
    - { id: open, action: allow, tools: ['*'] }
    - { id: late, action: deny, tools: [pay] }
  examples:
    - { tool: pay, expect: deny }
";

#[track_caller]
fn assert_reports_problems(output: &Output, exit_code: i32) {
    let text = String::from_utf8_lossy(&output.stderr);
    let expected = [
        "line 4: rule `typo` cannot act",
        "line 6: rule `late` cannot act",
        "line 8: policy example",
    ];
    assert!(
        expected.iter().all(|part| text.contains(part)) && output.status.code() == Some(exit_code),
        "{output:?}"
    );
}

#[test]
fn check_rejects_the_problems_that_sync_only_reports() {
    let directory = tempfile::tempdir().unwrap();
    let [rules, filter] = ["rules.yaml", "filter.json"].map(|name| directory.path().join(name));
    fs::write(&rules, RULES).unwrap();
    assert_reports_problems(
        &create_weir_command().args(["rules", "check"]).arg(&rules).output().unwrap(),
        1,
    );
    let mut sync = create_weir_command();
    sync.args(["sync", "--once", "--rules"]).arg(&rules).arg("--filter").arg(&filter);
    assert_reports_problems(&sync.output().unwrap(), 0);
    assert!(fs::read_to_string(filter).unwrap().contains("tool/call"));
}
