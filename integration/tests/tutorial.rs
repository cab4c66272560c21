//! Runs the commands of docs/tutorial.md in one shell, and compares their output with the page.

use std::{env, fs, path::Path, process::Command};

use regex_lite::Regex;
use tokio::net::TcpSocket;
use weir_integration::{create_weir_command, find_module, get_repository_root, process::Daemon};

const STEP_SEPARATOR: &str = "--- end of step ---";

/// One `sh` block of the page, and the `text` block that follows it, if any.
struct Step<'a> {
    commands: &'a str,
    expected_output: &'a str,
}

fn parse_steps(page: &str) -> Vec<Step<'_>> {
    let mut steps = Vec::new();
    for block in page.split("```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("sh", commands) => steps.push(Step { commands, expected_output: "" }),
            ("text", output) => steps.last_mut().unwrap().expected_output = output,
            (language, _) => panic!("this test cannot run a block of type {language:?}"),
        }
    }
    steps
}

/// In the page, `…` stands for any text, and the amount of white space is not significant.
fn build_output_pattern(expected_output: &str) -> Regex {
    let words = expected_output.split_whitespace().map(regex_lite::escape);
    Regex::new(&format!("(?s){}", Vec::from_iter(words).join(r"\s+").replace('…', ".*?"))).unwrap()
}

/// Reserves a loopback port, which a server that sets `SO_REUSEADDR` can still bind.
fn reserve_port() -> TcpSocket {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_reuseaddr(true).unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    socket
}

#[test]
#[ignore = "needs scripts/tools.sh node kube, curl and the npm registry"]
fn commands_print_the_documented_output() {
    let mut page = fs::read_to_string(get_repository_root().join("docs/tutorial.md")).unwrap();
    let sockets = [reserve_port(), reserve_port()];
    let get_port = |index: usize| sockets[index].local_addr().unwrap().port().to_string();
    page = Regex::new(r"\b(3000|8080)\b")
        .unwrap()
        .replace_all(&page, |port: &regex_lite::Captures| get_port(usize::from(&port[0] == "8080")))
        .into();
    let steps = parse_steps(&page);
    let script: String =
        steps.iter().flat_map(|step| [step.commands, "echo '", STEP_SEPARATOR, "'\n"]).collect();

    let directory = tempfile::tempdir().unwrap();
    let weir = create_weir_command();
    let weir_directory = Path::new(weir.get_program()).parent().unwrap();
    let path = format!("{}:{}", weir_directory.display(), env::var("PATH").unwrap());
    let mut command = Command::new("bash");
    command.args(["-eu", "-o", "pipefail", "-c", &script]).current_dir(&directory);
    command.env("PATH", path).env("WEIR_MODULE", find_module());
    let mut shell = Daemon::start(&mut command);
    let (status, log) = (shell.wait(), shell.read_log());
    assert!(status.success(), "{log}");

    let outputs: Vec<_> = log.split(STEP_SEPARATOR).collect();
    assert_eq!(outputs.len(), steps.len() + 1, "{log}");
    for (Step { commands, expected_output }, output) in steps.iter().zip(outputs) {
        assert!(
            build_output_pattern(expected_output).is_match(output),
            "{commands}\nexpected:\n{expected_output}\nthe whole output:\n{log}"
        );
    }
}
