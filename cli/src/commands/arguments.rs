//! Command-line arguments that several commands share.

use std::{net::SocketAddr, path::PathBuf, time::Duration};

use anyhow::Result;
use weir_audit::keys::SigningKey;
use weir_collector::{Database, Settings, files, sinks::Sinks, time};

use crate::{
    data_dir::DataDir,
    keys::{CHECKPOINT_KEY, Keyring},
    support::address,
};

/// The arguments that select the database of a trail.
#[derive(clap::Args)]
pub struct StoreArgs {
    #[command(flatten)]
    pub data: DataDir,
    /// A PostgreSQL URL, instead of SQLite in the data directory
    #[arg(long, env = "WEIR_DATABASE", value_name = "URL", hide_env_values = true)]
    database: Option<String>,
}

impl StoreArgs {
    pub fn resolve_database(&self) -> Result<Database> {
        Ok(match &self.database {
            Some(url) => Database::postgres(url)?,
            None => Database::Sqlite(self.data.require_existing()?.get_sqlite_path()),
        })
    }
}

/// The collector's settings, which `weir collect` and `weir run` both accept.
#[derive(clap::Args)]
pub struct CollectorArgs {
    #[command(flatten)]
    pub store: StoreArgs,
    /// Serves /healthz and /readyz on this address
    #[arg(long, env = "WEIR_HEALTH", value_name = "ADDR")]
    #[arg(value_parser = address::parse_socket_address)]
    health: Option<SocketAddr>,
    /// Serves the dashboard, its API and /metrics on this address. Any address other than loopback
    /// requires a token: see `weir keygen --reader`
    #[arg(long, env = "WEIR_DASHBOARD", value_name = "ADDR")]
    #[arg(value_parser = address::parse_socket_address)]
    pub dashboard: Option<SocketAddr>,
    /// The file that lists the dashboard's readers and approvers [default: DIR/access.yaml]
    #[arg(long, env = "WEIR_ACCESS", value_name = "FILE")]
    access: Option<PathBuf>,
    /// The public keys to trust [default: DIR/trusted-keys.yaml, created on first use]
    #[arg(long, env = "WEIR_TRUSTED_KEYS", value_name = "FILE")]
    trusted_keys: Option<PathBuf>,
    /// Prunes records older than this, such as 90d [default: keeps all]
    #[arg(long, env = "WEIR_RETAIN", value_name = "AGE", value_parser = time::parse_duration)]
    retain: Option<Duration>,
    /// Forwards the trail to the SIEMs and webhooks that this file lists
    #[arg(long, env = "WEIR_SINKS", value_name = "FILE")]
    sinks: Option<PathBuf>,
}

impl CollectorArgs {
    /// Only the default file may be absent, so that a mistyped `--access` cannot disable
    /// authentication.
    pub fn resolve_access_path(&self) -> Result<PathBuf> {
        Ok(match &self.access {
            Some(path) => files::read_text(path).map(|_| path.clone())?,
            None => self.store.data.get_access_path(),
        })
    }

    /// Creates the data directory, and also its keys unless `--trusted-keys` is given.
    pub fn build_settings(&self, listen: SocketAddr) -> Result<Settings> {
        let sinks = self.sinks.as_deref().map(Sinks::read).transpose()?.unwrap_or_default();
        let data = &self.store.data;
        let keyring = Keyring::new(data.get_keys_directory());
        let _lock = data.lock_directory()?;
        let trusted_keys = match &self.trusted_keys {
            Some(path) => path.clone(),
            None => {
                keyring.initialize_keys(&data.get_trusted_keys_path())?;
                data.get_trusted_keys_path()
            }
        };
        let key = SigningKey::parse(&keyring.load_key(CHECKPOINT_KEY)?)?;
        let database = self.store.resolve_database()?;
        Ok(Settings {
            health: self.health,
            retention_period: self.retain,
            sinks,
            ..Settings::new(listen, database, trusted_keys, key, data.get_checkpoint_path())
        })
    }
}
