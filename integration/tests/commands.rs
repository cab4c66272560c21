//! Tests the commands with common user errors.

use std::{
    fs, io,
    os::unix::fs::{PermissionsExt, symlink},
    process::Command,
};

use weir_audit::proto::{Ending, Outcome};
use weir_collector::time;
use weir_integration::{create_weir_command, installation::fixture::Backend, traffic};

/// Runs `command` and returns its exit code and standard error.
fn run_command(command: &mut Command) -> (Option<i32>, String) {
    let output = command.output().unwrap();
    (output.status.code(), String::from_utf8(output.stderr).unwrap())
}

#[test]
fn reports_a_checkpoint_of_another_database() {
    let installation = Backend::Sqlite.create_installation();
    installation.store_sample();
    let first = installation.read_file("checkpoint");
    let assert_mismatch_is_reported = || {
        let refusal = installation.start_collector().collector.stop().unwrap_err().to_string();
        assert!(refusal.contains("belongs to another database"), "{refusal}");
        assert_eq!(installation.read_file("checkpoint"), first);
        let report = installation.assert_command(&["verify"], 1, "belongs to another database");
        assert!(!report.contains("was cut"), "{report}");
    };
    fs::remove_file(installation.get_path("trail.db")).unwrap();
    assert_mismatch_is_reported();

    // The error is the same after the new database has its own trail.
    fs::remove_file(installation.get_path("checkpoint")).unwrap();
    installation.start_collector().stop();
    installation.assert_command(&["verify"], 0, "intact");
    installation.write_file("checkpoint", &first);
    assert_mismatch_is_reported();
}

#[test]
fn accepts_a_padded_checkpoint_and_reports_an_invalid_one() {
    let installation = Backend::Sqlite.create_installation();
    installation.store_sample();
    let export =
        installation.write_file("export.jsonl", &installation.assert_command(&["export"], 0, ""));
    let valid_checkpoint = installation.read_file("checkpoint");
    let verify = |note: &str, code, expected_message| {
        let copy = installation.write_file("copy", note);
        installation.assert_command(
            &["verify", "--file", &export, "--checkpoint", &copy],
            code,
            expected_message,
        );
    };
    verify(&valid_checkpoint.replace('\n', "  \r\n  "), 0, "intact");
    verify(&valid_checkpoint.replace('\n', "\r"), 0, "intact");
    verify("", 2, "copy: the checkpoint is not in the expected form");
}

#[test]
fn reports_the_cause_of_an_invalid_settings_file() {
    let installation = Backend::Sqlite.create_installation();
    for (text, expected_message) in [
        ("", "the file is empty"),
        ("version: 2\nauthorities: []\n", "version 2 is unknown"),
        ("version:\u{a0}1\nkeys: []\n", "line 1 has a no-break space"),
    ] {
        installation.assert_command(
            &["verify", "--trusted-keys", &installation.write_file("keys.yaml", text)],
            2,
            expected_message,
        );
    }
}

#[test]
fn edited_file_keeps_its_permissions_and_symlink() {
    let installation = Backend::Sqlite.create_installation();
    let real = installation.write_file("real.yaml", "version: 1\nusers:\n");
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&real, installation.get_path("access.yaml")).unwrap();
    installation.assert_command(&["keygen", "--reader", "prometheus"], 0, "weir_");
    assert!(installation.read_file("real.yaml").contains("prometheus"));
    assert_eq!(fs::metadata(&real).unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn closed_pipe_does_not_change_the_exit_code() {
    let installation = Backend::Sqlite.create_installation();
    installation.store_sample();
    let run_with_closed_stdout =
        |command: &mut Command| run_command(command.stdout(io::pipe().unwrap().1));
    installation.write_file("arguments.json", "{}");
    for name in ["events", "export", "verify", "keygen", "fingerprint"] {
        let input = fs::File::open(installation.get_path("arguments.json")).unwrap();
        assert_eq!(
            run_with_closed_stdout(installation.create_command(name).stdin(input)),
            (Some(0), String::new()),
            "{name}"
        );
    }
    let files = [
        installation.write_file("good.yaml", "version: 1"),
        installation.write_file("bad.yaml", "verison: 1"),
    ];
    assert_eq!(
        run_with_closed_stdout(create_weir_command().args(["rules", "check"]).args(files)).0,
        Some(1)
    );
}

#[test]
fn invalid_directory_or_address_error_names_the_option() {
    let directory = tempfile::tempdir().unwrap();
    for (line, expected_message) in [
        ("events", "--data"),
        ("export", "--data"),
        ("verify", "--data"),
        ("fingerprint", "--data"),
        ("keygen --retire 0123456789abcdef", "--data"),
        ("run --upstream http://localhost:8080/mcp", "the server's own address"),
        ("collect --listen 7410", "such as 127.0.0.1:8080"),
        ("rules pin rules.yaml --upstream localhost:3000", "expected a URL"),
        ("scan --rules -", "--rules must name a file"),
    ] {
        let (code, message) =
            run_command(create_weir_command().current_dir(&directory).args(line.split(' ')));
        assert!(code == Some(2) && message.contains(expected_message), "{line}: {message}");
    }
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 0);
}

#[test]
fn events_table_shows_the_failure_cause() {
    let installation = Backend::Sqlite.create_installation();
    let (collector, mut chain) = (installation.start_collector(), installation.create_chain(1));
    let failed = |ending: Ending, http_status| Outcome {
        ending: ending.into(),
        http_status,
        ..Outcome::default()
    };
    for (outcome, note) in [
        (failed(Ending::UpstreamDown, 503), "server unreachable"),
        (failed(Ending::Unanswered, 404), "HTTP 404"),
        (Outcome { rpc_code: Some(-32601), ..Outcome::default() }, "code -32601"),
        (Outcome { tool_error: true, ..Outcome::default() }, "tool error"),
    ] {
        let request = traffic::generate_request(&mut chain.random);
        let record =
            traffic::build_call_record(time::now(), chain.next_id(), Some(request), Some(outcome));
        collector.store_records(&mut chain, &[record]);
        installation.assert_command(&["events", "-n", "1"], 0, note);
    }
}
