//! Reading and writing of the configuration and checkpoint files in the data directory.

use std::{
    fs::{self, File},
    io::Write,
    path::Path,
    process,
};

use serde::{Deserialize, de::DeserializeOwned};

use crate::{Error, Result};

/// Reads a UTF-8 file, removing a byte-order mark and converting CRLF to LF.
pub fn read_text(path: &Path) -> Result<String> {
    let text = fs::read_to_string(path).map_err(|cause| Error::in_file(path, cause))?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

/// The `version` field of a settings file.
#[derive(Debug, Default, Deserialize)]
#[serde(try_from = "u32")]
pub(crate) struct Version;

impl TryFrom<u32> for Version {
    type Error = String;

    fn try_from(number: u32) -> Result<Self, String> {
        let unknown = || format!("version {number} is unknown; this program reads 1");
        (number == 1).then_some(Self).ok_or_else(unknown)
    }
}

/// Parses YAML. The error omits the source snippet, which could contain a key or a token.
pub(crate) fn parse_yaml<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    serde_saphyr::from_str(text).map_err(|error| {
        let error = error.without_snippet();
        match text.lines().position(|line| line.contains('\u{a0}')) {
            Some(index) => format!("{error} (line {} has a no-break space)", index + 1),
            None if text.trim().is_empty() => "the file is empty".into(),
            None => error.to_string(),
        }
    })
}

/// Replaces the contents of `path` by renaming a temporary file, so that readers never see a
/// partial write. Permissions and symbolic links are preserved.
pub fn replace_atomically(path: &Path, text: &str) -> Result<()> {
    let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let temporary_path = target.with_added_extension(format!("{}.new", process::id()));
    let write = || {
        let mut file = File::create(&temporary_path)?;
        if let Ok(old) = target.metadata() {
            file.set_permissions(old.permissions())?;
        }
        file.write_all(text.as_bytes())?;
        file.sync_data()?;
        fs::rename(&temporary_path, &target)
    };
    write()
        .inspect_err(|_| _ = fs::remove_file(&temporary_path))
        .map_err(|cause| Error::in_file(path, cause))
}
