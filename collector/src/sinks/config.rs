//! Parsing and validation of the sinks file.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use serde::Deserialize;

use super::{
    filter::{Condition, deserialize_non_empty},
    http::Endpoint,
    ocsf::Ocsf,
    otlp::Otlp,
    progress::InitialCursor,
    receiver::Receiver,
    secret::ValueSource,
    splunk::Splunk,
    webhook::Webhook,
};
use crate::{Error, Result, files, time};

const MAX_NAME_BYTES: usize = 64;

/// The validated sinks of one file. All their secrets were readable when it was parsed.
#[derive(Default)]
pub struct Sinks(pub(super) Vec<Sink>);

pub(super) struct Sink {
    pub name: String,
    pub from: InitialCursor,
    /// A record is sent if any condition matches, or if the list is empty.
    pub filter: Vec<Condition>,
    pub checkpoints: bool,
    pub receiver: Box<dyn Receiver>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SinksFile {
    #[serde(rename = "version")]
    _version: files::Version,
    sinks: Vec<SinkConfig>,
}

#[derive(Clone, Copy, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
enum Format {
    Otlp,
    Splunk,
    Ocsf,
    Webhook,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SinkConfig {
    name: String,
    r#type: Format,
    #[serde(default)]
    from: InitialCursor,
    #[serde(default, deserialize_with = "deserialize_non_empty")]
    filter: Vec<Condition>,
    checkpoints: Option<bool>,
    url: Option<ValueSource>,
    token: Option<ValueSource>,
    #[serde(default)]
    headers: BTreeMap<String, ValueSource>,
    ca_file: Option<PathBuf>,
    timeout: Option<String>,
    secret: Option<ValueSource>,
    path: Option<PathBuf>,
    index: Option<String>,
    sourcetype: Option<String>,
}

impl Sinks {
    /// Reads the file at `path`. Relative paths in it are resolved against its directory.
    pub fn read(path: &Path) -> Result<Self> {
        let base_directory = path.parent().unwrap_or(path);
        Self::parse(&files::read_text(path)?, base_directory)
            .map_err(|cause| Error::in_file(path, cause))
    }

    fn parse(text: &str, base_directory: &Path) -> Result<Self, String> {
        let file: SinksFile = files::parse_yaml(text)?;
        let mut names = BTreeSet::new();
        let sink = |entry: SinkConfig| {
            let name = entry.name.clone();
            let is_name_byte = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
            let built = if !(1..=MAX_NAME_BYTES).contains(&name.len())
                || !name.bytes().all(is_name_byte)
            {
                Err(format!("a name has 1 to {MAX_NAME_BYTES} letters, digits, `-`, `_` or `.`"))
            } else if names.insert(name.clone()) {
                entry.into_sink(base_directory)
            } else {
                Err("the name is used twice".into())
            };
            built.map_err(|cause| format!("sink {name:?}: {cause}"))
        };
        file.sinks.into_iter().map(sink).collect::<Result<_, _>>().map(Self)
    }
}

impl SinkConfig {
    /// Builds the sink. Each receiver consumes its own keys, so any remaining key is an error.
    fn into_sink(mut self, base_directory: &Path) -> Result<Sink, String> {
        let receiver: Box<dyn Receiver> = match self.r#type {
            Format::Otlp => {
                Box::new(Otlp(self.build_endpoint(base_directory, "Bearer", "/v1/logs")?))
            }
            Format::Splunk => {
                self.token.as_ref().ok_or("it needs `token`")?;
                let endpoint =
                    self.build_endpoint(base_directory, "Splunk", "/services/collector/event")?;
                Box::new(Splunk::new(endpoint, self.index.take(), self.sourcetype.take())?)
            }
            Format::Ocsf => match self.path.take() {
                Some(path) => Box::new(Ocsf::from_path(base_directory.join(path))?),
                None if self.url.is_none() => return Err("it needs `path` or `url`".into()),
                None => Box::new(Ocsf::Http(self.build_endpoint(base_directory, "Bearer", "/")?)),
            },
            Format::Webhook => {
                let secret =
                    self.secret.take().ok_or("it needs `secret`")?.reject_literal("secret")?;
                let endpoint = self.build_endpoint(base_directory, "Bearer", "/")?;
                Box::new(Webhook::new(endpoint, secret.relative_to(base_directory))?)
            }
        };
        let unused_keys = [
            ("url", self.url.is_some()),
            ("token", self.token.is_some()),
            ("headers", !self.headers.is_empty()),
            ("ca_file", self.ca_file.is_some()),
            ("timeout", self.timeout.is_some()),
            ("secret", self.secret.is_some()),
            ("path", self.path.is_some()),
            ("index", self.index.is_some()),
            ("sourcetype", self.sourcetype.is_some()),
        ];
        if let Some((key, _)) = unused_keys.iter().find(|(_, is_unused)| *is_unused) {
            return Err(format!("`{key}` does not apply to this kind of sink"));
        }
        let Self { name, from, filter, checkpoints, .. } = self;
        Ok(Sink { name, from, filter, checkpoints: checkpoints.unwrap_or(true), receiver })
    }

    fn build_endpoint(
        &mut self,
        base_directory: &Path,
        scheme: &str,
        default_path: &str,
    ) -> Result<Endpoint, String> {
        let url =
            self.url.take().ok_or("it needs `url`")?.relative_to(base_directory).read("url")?;
        let timeout = time::parse_duration(self.timeout.take().as_deref().unwrap_or("30s"))
            .map_err(|_| "`timeout` is a length of time, such as 30s")?;
        let ca_file = self.ca_file.take().map(|path| base_directory.join(path));
        let mut endpoint = Endpoint::new(&url, default_path, timeout, ca_file.as_deref())?;
        if let Some(token) = self.token.take() {
            let token = token.reject_literal("token")?.relative_to(base_directory);
            endpoint.add_header("authorization", &format!("{scheme} "), token)?;
        }
        for (name, value) in std::mem::take(&mut self.headers) {
            endpoint.add_header(&name, "", value.relative_to(base_directory))?;
        }
        Ok(endpoint)
    }
}
