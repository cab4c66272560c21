//! A temporary data directory and database to run `weir` on, shared by tests and benchmarks.

pub mod fixture;

use std::{
    fs,
    net::SocketAddr,
    path::{Path, PathBuf},
    process::Command,
};

use crate::{RUNTIME, create_weir_command, process::Daemon};
use rustix::process::Signal;
use tempfile::TempDir;
use tonic::transport::{Channel, Endpoint};
use weir_audit::keys::SigningKey;
use weir_collector::Database;

pub struct Installation {
    directory: TempDir,
    /// The PostgreSQL URL, or `None` for SQLite.
    pub url: Option<String>,
}

impl Installation {
    pub fn new(url: Option<String>) -> Self {
        let installation = Self { directory: TempDir::new().unwrap(), url };
        assert!(installation.create_command("keygen").output().unwrap().status.success());
        installation
    }

    pub fn get_path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.directory.path().join(name)
    }

    pub fn read_key(&self, name: &str) -> SigningKey {
        SigningKey::parse(&fs::read_to_string(self.get_path(format!("keys/{name}.key"))).unwrap())
            .unwrap()
    }

    pub fn get_database(&self) -> Database {
        let sqlite = Database::Sqlite(self.get_path("trail.db"));
        self.url.as_deref().map_or(sqlite, |url| Database::postgres(url).unwrap())
    }

    pub fn create_command(&self, subcommand: &str) -> Command {
        let mut command = create_weir_command();
        command
            .arg(subcommand)
            .arg("--data")
            .arg(self.directory.path())
            .env_remove("WEIR_DATABASE");
        command.envs(self.url.iter().map(|url| ("WEIR_DATABASE", url)));
        command
    }

    pub fn spawn_collector(&self, arguments: &[&str]) -> (Daemon, SocketAddr) {
        let mut daemon = Daemon::start(
            self.create_command("collect").arg("--listen=127.0.0.1:0").args(arguments),
        );
        let address = daemon.wait_for_address("listening on");
        (daemon, address)
    }
}

pub fn connect_to_collector(address: SocketAddr) -> Channel {
    let _inside = RUNTIME.enter();
    Endpoint::from_shared(format!("http://{address}")).unwrap().connect_lazy()
}

pub fn stop_collector(mut collector: Daemon) {
    collector.send_signal(Signal::TERM);
    assert!(collector.wait().success(), "{}", collector.read_log());
}
