//! The paths of the files in a data directory.

use std::{
    fs::{DirBuilder, File},
    os::unix::fs::DirBuilderExt,
    path::PathBuf,
};

use anyhow::{Context, Result, ensure};

#[derive(Clone, clap::Args)]
pub struct DataDir {
    /// The directory that holds the trail, its checkpoint and the keys
    #[arg(long = "data", env = "WEIR_DATA", value_name = "DIR", default_value = "weir-data")]
    path: PathBuf,
}

impl DataDir {
    pub fn get_trusted_keys_path(&self) -> PathBuf {
        self.path.join("trusted-keys.yaml")
    }

    pub fn get_checkpoint_path(&self) -> PathBuf {
        self.path.join("checkpoint")
    }

    pub fn get_access_path(&self) -> PathBuf {
        self.path.join("access.yaml")
    }

    pub fn get_verification_path(&self) -> PathBuf {
        self.path.join("verification.json")
    }

    pub fn get_dashboard_url_path(&self) -> PathBuf {
        self.path.join("dashboard-url")
    }

    pub fn get_keys_directory(&self) -> PathBuf {
        self.path.join("keys")
    }

    pub fn get_sqlite_path(&self) -> PathBuf {
        self.path.join("trail.db")
    }

    /// Fails if the directory does not exist, which usually indicates a wrong working directory.
    pub fn require_existing(&self) -> Result<&Self> {
        let path = self.path.display();
        ensure!(
            self.path.is_dir(),
            "data directory {path} does not exist; set it with --data or WEIR_DATA"
        );
        Ok(self)
    }

    /// Creates the directory and returns an exclusive lock that serializes changes to its keys.
    pub fn lock_directory(&self) -> Result<File> {
        let lock = || {
            DirBuilder::new().recursive(true).mode(0o700).create(&self.path)?;
            let directory = File::open(&self.path)?;
            directory.lock().map(|()| directory)
        };
        lock().with_context(|| format!("cannot use {} as a data directory", self.path.display()))
    }
}
