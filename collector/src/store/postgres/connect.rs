//! Parses a libpq connection string, and connects with or without TLS as its `sslmode` demands.

use std::{collections::HashMap, env, sync::Once, time::Duration};

use percent_encoding::percent_decode_str;
use regex_lite::{Captures, Regex};
use tokio::task::JoinHandle;
use tokio_postgres::{
    Client, Config, NoTls,
    config::{Host, SslMode as Negotiation},
    error::SqlState,
};

use super::{
    Response,
    tls::{SslMode, TlsOptions},
};
use crate::{Error, Result, error::format_with_sources, net::is_loopback};

const CONNECTION_TIMEOUT: Duration = Duration::from_secs(5);
/// The parameters that this module handles, because `tokio_postgres` rejects them or their values.
const TLS_PARAMETERS: [&str; 4] = ["sslmode", "sslrootcert", "sslcert", "sslkey"];

/// A connected client, and the task that serves its socket.
type Connection = (Client, JoinHandle<Response<()>>);

#[derive(Clone)]
pub struct PostgresConfig {
    config: Config,
    tls: TlsOptions,
}

impl PostgresConfig {
    /// Parses a URL or a list of `key=value` pairs. Errors omit `text`, which may have a password.
    pub fn parse(text: &str) -> Result<Self> {
        let (remainder, parameters) = extract_tls_parameters(text.trim());
        let mut config: Config = remainder.parse().map_err(|error| {
            let expected = "the database is a URL such as postgres://user:password@host/name";
            Error::Config(format!("{expected}: {}", format_with_sources(&error)))
        })?;
        config
            .connect_timeout(CONNECTION_TIMEOUT)
            .tcp_user_timeout(CONNECTION_TIMEOUT)
            .keepalives_idle(CONNECTION_TIMEOUT);
        if config.get_hosts().is_empty() {
            // A TLS handshake needs a server name.
            for address in config.get_hostaddrs().to_vec() {
                config.host(address.to_string());
            }
        }
        let tls = TlsOptions::from_parameters(|name| {
            let from_environment = || env::var(format!("PG{}", name.to_uppercase())).ok();
            parameters
                .get(name)
                .cloned()
                .or_else(from_environment)
                .filter(|value| !value.is_empty())
        })?;
        Ok(Self { config, tls })
    }

    pub(super) async fn connect(&self) -> Result<Connection> {
        // As in libpq, `sslmode` does not apply to Unix sockets.
        if self.list_tcp_hosts().next().is_none() {
            return Ok(self.connect_without_tls().await?);
        }
        let attempt_order: &[bool] = match self.tls.mode {
            SslMode::Disable => &[false],
            SslMode::Allow => &[false, true],
            SslMode::Prefer => &[true, false],
            SslMode::Require | SslMode::VerifyCa | SslMode::VerifyFull => &[true],
        };
        let mut errors: Vec<String> = Vec::new();
        for &uses_tls in attempt_order {
            let attempt = match uses_tls {
                true => self.connect_with_tls().await?,
                false => self.connect_without_tls().await,
            };
            match attempt {
                Ok(connection) => {
                    if let (false, Some(tls_error)) = (uses_tls, errors.first()) {
                        self.warn_about_plaintext(tls_error);
                    }
                    return Ok(connection);
                }
                Err(error) => {
                    errors.push(format_with_sources(&error));
                    if !is_transport_rejected(&error) {
                        break;
                    }
                }
            }
        }
        Err(Error::Database(errors.join("; then: ")))
    }

    /// The outer error is one of configuration, which no other attempt can avoid.
    async fn connect_with_tls(&self) -> Result<Response<Connection>> {
        let connector = self.tls.build_connector()?;
        let attempt = self.config.clone().ssl_mode(Negotiation::Require).connect(connector).await;
        Ok(attempt.map(|(client, socket)| (client, tokio::spawn(socket))))
    }

    async fn connect_without_tls(&self) -> Response<Connection> {
        let attempt = self.config.clone().ssl_mode(Negotiation::Disable).connect(NoTls).await;
        attempt.map(|(client, socket)| (client, tokio::spawn(socket)))
    }

    fn list_tcp_hosts(&self) -> impl Iterator<Item = &str> {
        let hosts = self.config.get_hosts().iter();
        hosts.filter_map(|host| if let Host::Tcp(name) = host { Some(name.as_str()) } else { None })
    }

    fn warn_about_plaintext(&self, tls_error: &str) {
        static WARNING: Once = Once::new();
        if !self.list_tcp_hosts().all(is_loopback) {
            WARNING.call_once(|| {
                log::warn!(
                    "the database connection is not encrypted ({tls_error}); set \
                     sslmode=verify-full to require TLS, or sslmode=disable to accept plaintext"
                );
            });
        }
    }
}

/// Returns whether the handshake failed or `pg_hba.conf` rejected the connection. Other errors are
/// not retried, so that a temporary one cannot downgrade a connection to plaintext.
fn is_transport_rejected(error: &tokio_postgres::Error) -> bool {
    error.code() == Some(&SqlState::INVALID_AUTHORIZATION_SPECIFICATION)
        || error.to_string().contains("TLS handshake")
}

/// Returns `text` without its `TLS_PARAMETERS`, and their decoded values.
fn extract_tls_parameters(text: &str) -> (String, HashMap<String, String>) {
    let is_url = text.starts_with("postgres://") || text.starts_with("postgresql://");
    let (start, pattern) = if is_url {
        let host_start = text.find('@').unwrap_or(0);
        let query_start = text[host_start..].find('?').map(|index| host_start + index + 1);
        (query_start.unwrap_or(text.len()), r"([^=&]+)=([^&]*)&?")
    } else {
        (0, r"(\w+)\s*=\s*(?:'((?:\\.|[^\\'])*)'|((?:\\.|[^\\\s])*))")
    };
    let mut parameters = HashMap::new();
    let compile = |pattern| Regex::new(pattern).expect("the pattern is valid");
    let remainder = compile(pattern).replace_all(&text[start..], |pair: &Captures<'_>| {
        let (whole, [name, value]) = pair.extract();
        if !TLS_PARAMETERS.contains(&name) {
            return whole.to_owned();
        }
        let value = match is_url {
            true => percent_decode_str(value).decode_utf8_lossy(),
            false => compile(r"\\(.)").replace_all(value, "$1"),
        };
        parameters.insert(name.to_owned(), value.into_owned());
        String::new()
    });
    (format!("{}{remainder}", &text[..start]), parameters)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn extracts_tls_parameters_from_both_syntaxes() {
        for text in [
            "postgres://jo:a?sslmode=b@db/trail?sslmode=verify-ca&port=7&sslrootcert=%2Fmy%20ca+1",
            "postgresql://jo:a?sslmode=b@db:7/trail?sslrootcert=/my%20ca+1&sslmode=verify-ca",
            "sslrootcert = '/my ca+1' host=db port=7 password='a?sslmode=b' sslmode=verify-ca",
            r"host=db port=7 password=a?sslmode=b sslrootcert=/my\ ca+1 sslmode=verify-ca",
        ] {
            let (remainder, parameters) = extract_tls_parameters(text);
            assert_eq!(parameters["sslmode"], "verify-ca", "{text}");
            assert_eq!(parameters["sslrootcert"], "/my ca+1", "{text}");
            let config: Config = remainder.parse().unwrap();
            assert_eq!(config.get_password(), Some(&b"a?sslmode=b"[..]), "{text}");
            assert_eq!(config.get_ports().last(), Some(&7), "{text}");
        }
    }
}
