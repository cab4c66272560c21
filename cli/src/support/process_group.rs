//! Child processes that terminate with this process, even after SIGKILL.

use std::{
    fs::Permissions,
    io,
    os::unix::{fs::PermissionsExt, process::CommandExt},
    path::Path,
    process::{Child, Command, Stdio},
};

use tempfile::TempDir;

/// `read` returns when the kernel closes the owner's end of the pipe at process exit. Process ID 0
/// addresses the watchdog's whole process group.
const WATCHDOG_SCRIPT: &str = r#"read -r _; rm -rf -- "$1"; kill -KILL 0"#;

/// A process group and a private temporary directory. A watchdog process removes both when this value
/// is dropped or this process exits.
///
/// SIGINT from the terminal is not delivered to the group, so the owner controls the shutdown
/// order.
pub struct ProcessGroup {
    watchdog: Child,
    directory: TempDir,
}

impl ProcessGroup {
    pub fn new() -> io::Result<Self> {
        let directory = tempfile::Builder::new()
            .prefix("weir-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir()?;
        let watchdog = Command::new("/bin/sh")
            .args(["-c", WATCHDOG_SCRIPT, "weir-watchdog"])
            .arg(directory.path())
            .env("PATH", "/usr/bin:/bin")
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        Ok(Self { watchdog, directory })
    }

    pub fn get_directory(&self) -> &Path {
        self.directory.path()
    }

    pub fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        command.stdin(Stdio::null()).process_group(self.watchdog.id().cast_signed()).spawn()
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        // `wait` first closes the watchdog's standard input, which triggers the cleanup.
        let _ = self.watchdog.wait();
    }
}
