//! A temporary PostgreSQL server, and a PgBouncer in front of it.

use std::{
    env, fs,
    os::unix::{
        fs::{PermissionsExt, chown},
        process::CommandExt,
    },
    path::{Path, PathBuf},
    process::Command,
};

use rustix::process::{Signal, geteuid};
use tempfile::TempDir;
use tokio::net::TcpSocket;
use tokio_postgres::{NoTls, SimpleQueryMessage};

use crate::{RUNTIME, process::Daemon, wait_until};

/// PostgreSQL and PgBouncer refuse to run as root.
const NOBODY: u32 = 65534;

/// A server with the superuser `weir`, who needs no password. It listens on a Unix socket.
pub struct Postgres {
    daemon: Daemon,
    directory: TempDir,
    /// Bound but not listening, so that no other process is assigned the server's port.
    port_reservation: TcpSocket,
}

impl Postgres {
    /// Returns `None` if `WEIR_POSTGRES_BIN`, the directory of the server's binaries, is unset.
    pub fn start() -> Option<Self> {
        Self::start_on_host("")
    }

    /// Like `start`, but the server also listens on TCP if `host` is not empty.
    pub fn start_on_host(host: &str) -> Option<Self> {
        let programs = PathBuf::from(env::var_os("WEIR_POSTGRES_BIN")?);
        let directory = TempDir::new().unwrap();
        let create_command =
            |program| create_unprivileged_command(&programs.join(program), &directory);
        let output = create_command("initdb")
            .args(["-Ddata", "-Uweir", "-Atrust", "-EUTF8", "--no-locale", "--no-sync"])
            .output()
            .unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let port_reservation = TcpSocket::new_v4().unwrap();
        port_reservation.set_reuseaddr(true).unwrap();
        port_reservation.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let port = port_reservation.local_addr().unwrap().port().to_string();
        let arguments = ["-Ddata", "-h", host, "-p", &port, "-k"];
        let daemon =
            Daemon::start(create_command("postgres").args(arguments).arg(directory.path()));
        wait_until("PostgreSQL", || daemon.read_log().contains("ready to accept connections"));
        Some(Self { daemon, directory, port_reservation })
    }

    pub fn get_port(&self) -> u16 {
        self.port_reservation.local_addr().unwrap().port()
    }

    pub fn get_process_id(&self) -> u32 {
        self.daemon.id()
    }

    pub fn get_socket_path(&self) -> PathBuf {
        self.directory.path().join(format!(".s.PGSQL.{}", self.get_port()))
    }

    pub fn get_url(&self, database: &str) -> String {
        let (host, port) = (self.directory.path().display(), self.get_port());
        format!("postgres:///{database}?host={host}&port={port}&user=weir")
    }

    /// Creates an empty schema and returns a URL that selects it.
    pub fn create_schema(&self) -> String {
        let schema = format!("trail_{:x}", fastrand::u64(..));
        self.run_sql("postgres", &format!("CREATE SCHEMA {schema}"));
        format!("{}&options=-csearch_path%3D{schema}", self.get_url("postgres"))
    }

    /// Creates an empty database and returns its name. Unlike a schema, it has locks of its own.
    pub fn create_database(&self) -> String {
        let database = format!("trail_{:x}", fastrand::u64(..));
        self.run_sql("postgres", &format!("CREATE DATABASE {database}"));
        database
    }

    /// Runs `statements` in a new session, and returns the first column of their rows.
    #[track_caller]
    pub fn run_sql(&self, database: &str, statements: &str) -> Vec<String> {
        let messages = RUNTIME.block_on(async {
            let (client, socket) = tokio_postgres::connect(&self.get_url(database), NoTls).await?;
            tokio::spawn(socket);
            client.simple_query(statements).await
        });
        let get_first_column = |message| match message {
            SimpleQueryMessage::Row(row) => row.get(0).map(str::to_owned),
            _ => None,
        };
        messages.unwrap().into_iter().filter_map(get_first_column).collect()
    }

    /// Writes `files`, each a name and its text, to the data directory, and reloads the server.
    pub fn reconfigure(&self, files: &[(&str, &str)]) {
        for (name, text) in files {
            let path = self.directory.path().join("data").join(name);
            fs::write(&path, text).unwrap();
            fs::set_permissions(&path, PermissionsExt::from_mode(0o600)).unwrap();
            chown_to_unprivileged_user(&path);
        }
        let count_reloads = || self.daemon.read_log().matches("reloading configuration").count();
        let reload_count = count_reloads();
        self.daemon.send_signal(Signal::HUP);
        wait_until("a reload", || count_reloads() > reload_count);
    }
}

impl Drop for Postgres {
    /// Sends SIGQUIT, which unlike SIGKILL lets the server free its shared memory.
    fn drop(&mut self) {
        self.daemon.send_signal(Signal::QUIT);
        self.daemon.wait();
    }
}

/// A PgBouncer in transaction mode, which gives consecutive transactions different sessions.
pub struct PgBouncer {
    _daemon: Daemon,
    directory: TempDir,
}

impl PgBouncer {
    /// Runs the program that `WEIR_PGBOUNCER` names, or else `pgbouncer`.
    pub fn start(server: &Postgres) -> Self {
        let directory = TempDir::new().unwrap();
        let configuration = format!(
            "[databases]\n* = host={} port={} user=weir\n[pgbouncer]\nunix_socket_dir = {}\n\
             auth_type = any\npool_mode = transaction\ndefault_pool_size = 4\n\
             server_round_robin = 1\nserver_reset_query_always = 1\n",
            server.directory.path().display(),
            server.get_port(),
            directory.path().display(),
        );
        fs::write(directory.path().join("pgbouncer.ini"), configuration).unwrap();
        let program = PathBuf::from(env::var_os("WEIR_PGBOUNCER").unwrap_or("pgbouncer".into()));
        let daemon =
            Daemon::start(create_unprivileged_command(&program, &directory).arg("pgbouncer.ini"));
        wait_until("PgBouncer", || daemon.read_log().contains("process up"));
        Self { _daemon: daemon, directory }
    }

    pub fn get_url(&self, database: &str) -> String {
        let host = self.directory.path().display();
        format!("postgres:///{database}?host={host}&port=6432&user=weir")
    }
}

fn create_unprivileged_command(program: &Path, directory: &TempDir) -> Command {
    let mut command = Command::new(program);
    command.current_dir(directory.path());
    chown_to_unprivileged_user(directory.path());
    if geteuid().is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    command
}

fn chown_to_unprivileged_user(path: &Path) {
    if geteuid().is_root() {
        chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
    }
}
