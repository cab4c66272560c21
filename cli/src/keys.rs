//! Generates and reads private key files.

use std::{
    env,
    fs::{self, DirBuilder, File},
    io::Write,
    os::unix::fs::{DirBuilderExt, PermissionsExt},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use weir_audit::keys::{PublicKey, SigningKey};
use weir_collector::files;

/// One of the three keys of a data directory.
#[derive(Clone, Copy)]
pub struct StandardKey {
    /// The name of the key's file, without `.key`.
    pub name: &'static str,
    /// The environment variable that takes precedence over the file.
    pub variable: &'static str,
}

pub const SIGNING_KEY: StandardKey = StandardKey { name: "signing", variable: "WEIR_SIGNING_KEY" };
pub const DIGEST_KEY: StandardKey = StandardKey { name: "digest", variable: "WEIR_DIGEST_KEY" };
pub const CHECKPOINT_KEY: StandardKey =
    StandardKey { name: "checkpoint", variable: "WEIR_CHECKPOINT_KEY" };

const TRUSTED_KEYS_HEADER: &str = "\
# The public keys that the collector and `weir verify` trust. Edits apply at once.
# Retire a key rather than removing it, so that its records still verify.
version: 1
keys:
";

/// A directory of private key files. A caller that changes it holds the data directory's lock.
pub struct Keyring {
    directory: PathBuf,
}

impl Keyring {
    pub fn new(directory: PathBuf) -> Self {
        Self { directory }
    }

    pub fn get_key_path(&self, name: &str) -> PathBuf {
        self.directory.join(format!("{name}.key"))
    }

    /// Generates the standard keys and lists them in `trusted_keys_path`. If that file exists, a
    /// missing key is not regenerated, because a new digest key would change every fingerprint.
    pub fn initialize_keys(&self, trusted_keys_path: &Path) -> Result<()> {
        if trusted_keys_path.exists() {
            return Ok(());
        }
        for key in [SIGNING_KEY, DIGEST_KEY, CHECKPOINT_KEY] {
            if !self.get_key_path(key.name).exists() {
                self.generate_key(key.name)?;
            }
        }
        let gateway = format_key_entry(&self.read_public_key(SIGNING_KEY.name)?, &["*".into()]);
        let collector = format_key_entry(&self.read_public_key(CHECKPOINT_KEY.name)?, &[]);
        Ok(files::replace_atomically(
            trusted_keys_path,
            &[TRUSTED_KEYS_HEADER, &collector, &gateway].concat(),
        )?)
    }

    /// Writes the key `name` atomically, and fails if it already exists.
    pub fn generate_key(&self, name: &str) -> Result<()> {
        let path = self.get_key_path(name);
        let write = || -> Result<()> {
            DirBuilder::new().recursive(true).mode(0o700).create(&self.directory)?;
            let mut secret = [0; 32];
            getrandom::fill(&mut secret)?;
            // Temporary files are created with mode 0600.
            let mut file = tempfile::NamedTempFile::new_in(&self.directory)?;
            writeln!(file, "{}", hex::encode(secret))?;
            file.as_file().sync_all()?;
            file.persist_noclobber(&path).map_err(|error| error.error)?;
            Ok(File::open(&self.directory)?.sync_all()?)
        };
        write().with_context(|| format!("cannot create {}", path.display()))
    }

    pub fn read_public_key(&self, name: &str) -> Result<PublicKey> {
        Ok(SigningKey::parse(&self.read_private_key(name)?)?.get_public_key())
    }

    /// Returns `key` in hex, from its environment variable if that is set, or else from its file.
    pub fn load_key(&self, key: StandardKey) -> Result<String> {
        let Ok(text) = env::var(key.variable) else { return self.read_private_key(key.name) };
        SigningKey::parse(&text).context(key.variable)?;
        Ok(text)
    }

    fn read_private_key(&self, name: &str) -> Result<String> {
        ensure!(
            self.directory.exists(),
            "{} does not exist; set the data directory with --data or WEIR_DATA",
            self.directory.display()
        );
        let path = self.get_key_path(name);
        let text = files::read_text(&path)?.trim().to_owned();
        ensure!(
            fs::metadata(&path)?.permissions().mode() & 0o007 == 0,
            "{0} is a private key that every user can reach; run `chmod 600 {0}`",
            path.display()
        );
        SigningKey::parse(&text).with_context(|| path.display().to_string())?;
        Ok(text)
    }
}

/// Formats an entry of the trusted keys file. Empty `workloads` denotes a collector key.
pub fn format_key_entry(key: &PublicKey, workloads: &[String]) -> String {
    let scope = match workloads {
        [] => "role: collector".to_owned(),
        _ => format!("workloads: {}", serde_json::json!(workloads)),
    };
    format!("  - key: \"{key}\" # id {}\n    {scope}\n", key.get_id())
}
