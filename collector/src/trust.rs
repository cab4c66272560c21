//! The operator's list of trusted public keys. It is stored outside the database that it verifies.

use std::{
    collections::HashMap,
    fs,
    num::NonZeroU32,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
};

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, de::Error as _};
use weir_audit::{
    Name,
    glob::{Glob, any_matches},
    keys::{KeyId, PublicKey},
    proto::{Record, record::Event},
};

use crate::{Error, Result, error::ErrorLogDeduplicator, files, time};

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// Signs calls and heartbeats.
    #[default]
    Gateway,
    /// Signs checkpoints, prune statements and approvals.
    Collector,
}

#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
pub struct TrustedKey {
    #[serde(deserialize_with = "deserialize_public_key")]
    pub key: PublicKey,
    #[serde(default)]
    pub role: Role,
    /// Glob patterns of the workloads that the key may sign for.
    #[serde(default)]
    pub workloads: Vec<Glob>,
    #[serde(default, deserialize_with = "deserialize_retired")]
    pub retired: Option<Timestamp>,
    pub records_per_second: Option<NonZeroU32>,
}

fn deserialize_public_key<'de, D: Deserializer<'de>>(text: D) -> Result<PublicKey, D::Error> {
    PublicKey::parse(&String::deserialize(text)?).map_err(D::Error::custom)
}

fn deserialize_retired<'de, D: Deserializer<'de>>(text: D) -> Result<Option<Timestamp>, D::Error> {
    let expected = |_| D::Error::custom("`retired` is a time such as 2027-01-31T12:00:00Z");
    time::rfc3339::deserialize(text).map(Some).map_err(expected)
}

impl TrustedKey {
    pub fn is_retired_at(&self, time: Timestamp) -> bool {
        self.retired.is_some_and(|retired| retired <= time)
    }

    pub fn may_sign(&self, record: &Record) -> bool {
        let is_approval = matches!(record.event, Some(Event::Approval(_)));
        let workload = record.workload.as_ref().map_or("", Name::as_str);
        match self.role {
            Role::Collector => is_approval,
            Role::Gateway => !is_approval && any_matches(&self.workloads, workload),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct TrustedKeys(HashMap<KeyId, TrustedKey>);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct KeyFile {
    #[serde(rename = "version")]
    _version: files::Version,
    keys: Vec<TrustedKey>,
}

impl TrustedKeys {
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(&files::read_text(path)?).map_err(|cause| Error::in_file(path, cause))
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        let file: KeyFile = files::parse_yaml(text)?;
        let mut keys = HashMap::new();
        for key in file.keys {
            let id = key.key.get_id();
            if key.role == Role::Gateway && key.workloads.is_empty() {
                return Err(format!("key {id} needs `workloads`; [\"*\"] allows all"));
            }
            if keys.insert(id, key).is_some() {
                return Err(format!("key {id} is listed twice"));
            }
        }
        Ok(Self(keys))
    }

    pub fn get(&self, id: KeyId) -> Option<&TrustedKey> {
        self.0.get(&id)
    }

    pub fn list_collector_keys(&self) -> impl Iterator<Item = &TrustedKey> {
        self.0.values().filter(|key| key.role == Role::Collector)
    }
}

/// The trusted keys, reloaded when their file changes. An invalid edit leaves the last valid list
/// active. One instance is shared by all threads of a collector.
pub struct ReloadingKeys {
    path: PathBuf,
    loaded: Mutex<(Option<FileVersion>, Arc<TrustedKeys>, ErrorLogDeduplicator)>,
}

type FileVersion = (u64, u64, i64, i64);

fn get_file_version(path: &Path) -> Option<FileVersion> {
    fs::metadata(path).ok().map(|file| (file.ino(), file.len(), file.ctime(), file.ctime_nsec()))
}

impl ReloadingKeys {
    pub fn open(path: PathBuf) -> Result<Self> {
        let loaded = (
            get_file_version(&path),
            Arc::new(TrustedKeys::read(&path)?),
            ErrorLogDeduplicator::default(),
        );
        Ok(Self { path, loaded: Mutex::new(loaded) })
    }

    /// Returns the current keys. Each call stats the file, which is much faster than the subsequent
    /// signature check.
    pub fn get_current(&self) -> Arc<TrustedKeys> {
        let current_version = get_file_version(&self.path);
        let (loaded_version, keys, error_log) =
            &mut *self.loaded.lock().unwrap_or_else(PoisonError::into_inner);
        if *loaded_version != current_version {
            *loaded_version = current_version;
            let reloaded = TrustedKeys::read(&self.path).map(|read| *keys = Arc::new(read));
            error_log.log_result("reloading the trusted keys", &reloaded);
        }
        keys.clone()
    }
}
