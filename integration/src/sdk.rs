//! The official Python and TypeScript SDKs, as clients and as servers.
//!
//! They are installed by `scripts/tools.sh sdks`, which also puts Node.js 26 on the path.

use std::{env, process::Command};

use serde_json::{Value, json};

use crate::{get_repository_root, process::Daemon};

/// Major version 1 implements the revisions up to 2025-11-25; version 2 adds 2026-07-28.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sdk {
    Python(u8),
    TypeScript(u8),
}

impl Sdk {
    pub const ALL: [Self; 4] =
        [Self::Python(1), Self::Python(2), Self::TypeScript(1), Self::TypeScript(2)];

    /// Returns the client's declared name, which is also the server's path prefix.
    pub fn get_name(self) -> String {
        match self {
            Self::Python(major) => format!("python-{major}"),
            Self::TypeScript(major) => format!("typescript-{major}"),
        }
    }

    /// Connects to each URL in turn, over the 2024 transport if it ends in `/sse`, and sends the
    /// requests: `tools/list`, `tools/call`, `resources/read` or `prompts/get`, as [`crate::mcp`]
    /// builds them. Returns each result, or `{"thrown": message}`. The client accepts every
    /// elicitation, with the name Ada.
    #[track_caller]
    pub fn run_client(self, urls: &[String], requests: &[Value]) -> Vec<Vec<Value>> {
        let sessions: Value =
            urls.iter().map(|url| json!({ "url": url, "steps": requests })).collect();
        let mut command = match self {
            Self::Python(major) => create_python_command(major, "client.py"),
            Self::TypeScript(major) => create_node_command(&["client.mjs", &major.to_string()]),
        };
        let mut client = Daemon::start(command.arg(sessions.to_string()));
        let (status, log) = (client.wait(), client.read_log());
        assert!(status.success(), "{self:?} failed:\n{log}");
        let results = log.lines().rfind(|line| line.starts_with("[["));
        serde_json::from_str(results.expect(&log)).unwrap()
    }

    /// Serves `/NAME/mcp`, and in the first major version also `/NAME/sse`.
    pub fn start_server(self) -> Daemon {
        Daemon::start(&mut match self {
            Self::Python(major) => create_python_command(major, "server.py"),
            Self::TypeScript(major) => create_node_command(&[&format!("server-{major}.mjs")]),
        })
    }
}

pub fn create_node_command(arguments: &[&str]) -> Command {
    let mut command = isolate_environment(Command::new("node"));
    command.args(arguments);
    command
}

fn create_python_command(major: u8, script: &str) -> Command {
    let program = get_repository_root().join(format!(".tools/sdk-python-{major}/bin/python"));
    let mut command = isolate_environment(Command::new(program));
    command.arg(script);
    command
}

/// Clears the environment, so that proxy variables cannot redirect loopback requests.
fn isolate_environment(mut command: Command) -> Command {
    command.env_clear().env("PATH", env::var_os("PATH").unwrap_or_default());
    command.current_dir(get_repository_root().join("integration/sdk"));
    command
}
