//! Values that the sinks file references by path or variable name. No error message contains one.

use std::{
    env,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Deserializer, de::Error as _};
use serde_json::Value;

use crate::files;

#[derive(Clone)]
pub enum ValueSource {
    Literal(String),
    File(PathBuf),
    Variable(String),
}

impl<'de> Deserialize<'de> for ValueSource {
    /// A derived implementation would include a mistyped secret in its error message.
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(input)?;
        let get_single_field =
            |key| value.as_object().filter(|map| map.len() == 1)?.get(key)?.as_str();
        let source = (value.as_str().map(|text| Self::Literal(text.into())))
            .or_else(|| get_single_field("file").map(|path| Self::File(path.into())))
            .or_else(|| get_single_field("env").map(|name| Self::Variable(name.into())));
        source.ok_or_else(|| {
            D::Error::custom("expected quoted text, { file: PATH } or { env: NAME }")
        })
    }
}

impl ValueSource {
    pub fn relative_to(self, base_directory: &Path) -> Self {
        if let Self::File(path) = self { Self::File(base_directory.join(path)) } else { self }
    }

    /// Rejects a literal value for `key`, because the sinks file is often a ConfigMap.
    pub fn reject_literal(self, key: &str) -> Result<Self, String> {
        match self {
            Self::Literal(_) => {
                Err(format!("`{key}` is a secret: give {{ file: PATH }} or {{ env: NAME }}"))
            }
            named => Ok(named),
        }
    }

    /// Reads the value on every call, so that a secret can be rotated without a restart.
    pub fn read(&self, key: &str) -> Result<String, String> {
        let text = match self {
            Self::Literal(text) => text.clone(),
            Self::File(path) => {
                files::read_text(path).map_err(|cause| format!("`{key}`: {cause}"))?
            }
            Self::Variable(name) => {
                env::var(name).map_err(|_| format!("`{key}`: the variable {name} is not set"))?
            }
        };
        let text = Some(text.trim()).filter(|text| !text.is_empty());
        Ok(text.ok_or_else(|| format!("`{key}` is empty"))?.to_owned())
    }
}
