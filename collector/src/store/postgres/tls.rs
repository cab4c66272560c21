//! The TLS parameters of libpq, and the certificate checks that each `sslmode` makes.

use std::{
    env,
    path::{Path, PathBuf},
    sync::Arc,
};

use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{self, WebPkiSupportedAlgorithms},
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
};
use tokio_postgres_rustls::MakeRustlsConnect;
use x509_cert::{
    Certificate,
    der::{Decode, Encode},
    ext::pkix::{BasicConstraints, SubjectAltName},
};

use crate::{Error, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SslMode {
    Disable,
    Allow,
    Prefer,
    /// Unlike in libpq, it makes the same checks as `VerifyFull`.
    Require,
    VerifyCa,
    VerifyFull,
}

#[derive(Clone)]
pub struct TlsOptions {
    pub mode: SslMode,
    /// The PEM file of the trusted CAs. `None` selects those of the system.
    root_file: Option<PathBuf>,
    /// The PEM files of the client's certificate and private key.
    client_files: Option<(PathBuf, PathBuf)>,
}

impl TlsOptions {
    pub fn from_parameters(get_parameter: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let fail = |message: &str| Err(Error::Config(format!("the database URL: {message}")));
        let root = get_parameter("sslrootcert");
        let uses_system_roots = root.as_deref() == Some("system");
        let mode = match get_parameter("sslmode").as_deref() {
            None if uses_system_roots => SslMode::VerifyFull,
            Some("disable") => SslMode::Disable,
            Some("allow") => SslMode::Allow,
            None | Some("prefer") => SslMode::Prefer,
            Some("require") => SslMode::Require,
            Some("verify-ca") => SslMode::VerifyCa,
            Some("verify-full") => SslMode::VerifyFull,
            Some(_) => {
                return fail(
                    "sslmode must be disable, allow, prefer, require, verify-ca or verify-full",
                );
            }
        };
        let default_root = || Some(env::home_dir()?.join(".postgresql/root.crt"));
        let root_file = match (root, mode) {
            (_, SslMode::Require | SslMode::VerifyFull) if uses_system_roots => None,
            _ if uses_system_roots => return fail("sslrootcert=system needs sslmode=verify-full"),
            (None, SslMode::VerifyCa | SslMode::VerifyFull) => {
                default_root().filter(|path| path.exists())
            }
            (root, _) => root.map(PathBuf::from),
        };
        // Anyone can get a certificate from a public CA, so its signature alone proves nothing.
        if mode == SslMode::VerifyCa && root_file.is_none() {
            return fail("sslmode=verify-ca needs sslrootcert, the path of the CA's certificate");
        }
        let client_files = match (get_parameter("sslcert"), get_parameter("sslkey")) {
            (Some(certificate), Some(key)) => Some((certificate.into(), key.into())),
            (None, None) => None,
            _ => return fail("sslcert and sslkey must be given together"),
        };
        Ok(Self { mode, root_file, client_files })
    }

    /// Reads the certificate files. Each connection does so, which picks up rotated files.
    pub fn build_connector(&self) -> Result<MakeRustlsConnect> {
        #[expect(deprecated, reason = "ring is the provider of every TLS connection of `weir`")]
        let provider = Arc::new(crypto::ring::default_provider());
        let checks_host_name = matches!(self.mode, SslMode::Require | SslMode::VerifyFull);
        let private_roots = self.root_file.as_deref().map(read_certificates).transpose()?;
        let mut roots = RootCertStore::empty();
        match &private_roots {
            Some(certificates) => roots.add_parsable_certificates(certificates.clone()),
            None if checks_host_name => {
                roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs)
            }
            None => (0, 0),
        };
        let checks_issuer = checks_host_name || private_roots.is_some();
        if checks_issuer && roots.is_empty() {
            let message = "no CA certificates found for the database; set sslrootcert in its URL";
            return Err(Error::Config(message.into()));
        }
        let verifier = Verifier {
            roots: checks_issuer.then_some(roots),
            private_roots,
            checks_host_name,
            algorithms: provider.signature_verification_algorithms,
        };
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .expect("the provider supports the default versions")
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match &self.client_files {
            None => builder.with_no_client_auth(),
            Some((certificate_path, key_path)) => {
                let key = PrivateKeyDer::from_pem_file(key_path)
                    .map_err(|cause| Error::in_file(key_path, cause))?;
                builder
                    .with_client_auth_cert(read_certificates(certificate_path)?, key)
                    .map_err(|cause| Error::in_file(certificate_path, cause))?
            }
        };
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok(MakeRustlsConnect::new(config))
    }
}

fn read_certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let text = std::fs::read_to_string(path).map_err(|cause| Error::in_file(path, cause))?;
    let pem = text.trim_start_matches('\u{feff}').as_bytes();
    match CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>() {
        Ok(certificates) if !certificates.is_empty() => Ok(certificates),
        _ => Err(Error::in_file(path, "expected one or more certificates in PEM format")),
    }
}

/// Checks a server's certificate by the rules of the web PKI.
///
/// With a root file, it also accepts the certificates that PostgreSQL's manual creates and libpq
/// accepts: self-signed CAs, X.509 version 1, and a host name that is only in the common name.
#[derive(Debug)]
struct Verifier {
    /// `None` accepts any certificate.
    roots: Option<RootCertStore>,
    /// The certificates of the root file.
    private_roots: Option<Vec<CertificateDer<'static>>>,
    checks_host_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    /// Returns whether `certificate` is valid at `now`, is a CA or has no extensions, and is signed
    /// by a certificate of the root file.
    fn is_legacy_certificate_trusted(&self, certificate: &Certificate, now: UnixTime) -> bool {
        let fields = certificate.tbs_certificate();
        let validity = fields.validity();
        let [start, end] =
            [validity.not_before, validity.not_after].map(|time| time.to_unix_duration().as_secs());
        let is_ca =
            matches!(fields.get_extension(), Ok(Some((_, BasicConstraints { ca: true, .. }))));
        let Ok(signed_bytes) = fields.to_der() else { return false };
        let is_issuer = |root: Certificate| {
            let key =
                root.tbs_certificate().subject_public_key_info().subject_public_key.raw_bytes();
            let signature = certificate.signature().raw_bytes();
            let mut algorithms = self.algorithms.all.iter();
            algorithms
                .any(|algorithm| algorithm.verify_signature(key, &signed_bytes, signature).is_ok())
        };
        let roots = self.private_roots.iter().flatten();
        (is_ca || fields.extensions().is_none())
            && (start..=end).contains(&now.as_secs())
            && roots.filter_map(|root| Certificate::from_der(root).ok()).any(is_issuer)
    }
}

/// Returns whether `certificate` has no subject alternative name, and `host` as its common name.
fn has_only_common_name(certificate: &Certificate, host: &ServerName<'_>) -> bool {
    let fields = certificate.tbs_certificate();
    matches!(fields.get_extension::<SubjectAltName>(), Ok(None))
        && matches!(fields.subject().common_name(),
            Ok(Some(name)) if name.value().eq_ignore_ascii_case(&host.to_str()))
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        end_entity: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let Some(roots) = &self.roots else { return Ok(ServerCertVerified::assertion()) };
        let parse = || ParsedCertificate::try_from(end_entity);
        let legacy =
            self.private_roots.as_ref().and_then(|_| Certificate::from_der(end_entity).ok());
        if !legacy.as_ref().is_some_and(|legacy| self.is_legacy_certificate_trusted(legacy, now)) {
            let algorithms = self.algorithms.all;
            verify_server_cert_signed_by_trust_anchor(
                &parse()?,
                roots,
                intermediates,
                now,
                algorithms,
            )?;
        }
        if self.checks_host_name
            && !legacy.is_some_and(|legacy| has_only_common_name(&legacy, host))
        {
            verify_server_name(&parse().map_err(|_| CertificateError::NotValidForName)?, host)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    /// Extracts the public key itself, because rustls cannot parse a version 1 certificate.
    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let key = match ParsedCertificate::try_from(certificate) {
            Ok(parsed) => parsed.subject_public_key_info(),
            Err(error) => Certificate::from_der(certificate)
                .and_then(|legacy| legacy.tbs_certificate().subject_public_key_info().to_der())
                .map_err(|_| error)?
                .into(),
        };
        crypto::verify_tls13_signature_with_raw_key(message, &key, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
