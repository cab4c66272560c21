//! An ephemeral certificate authority for tests.

use std::sync::Arc;

use rcgen::{
    BasicConstraints, Certificate, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair,
    SanType,
};
use rustls::{
    ClientConfig, RootCertStore, ServerConfig, crypto::CryptoProvider, pki_types::PrivateKeyDer,
};

pub struct Authority(CertifiedIssuer<'static, KeyPair>);

pub struct Leaf {
    pub certificate: Certificate,
    pub key: KeyPair,
}

impl Authority {
    pub fn generate() -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, "test authority");
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    pub fn to_pem(&self) -> String {
        self.0.pem()
    }

    /// `name` is a DNS name, or a URI such as a SPIFFE id.
    pub fn issue(&self, name: &str) -> Leaf {
        let mut params = CertificateParams::default();
        let kind = if name.contains("://") { SanType::URI } else { SanType::DnsName };
        params.subject_alt_names.push(kind(name.try_into().unwrap()));
        let key = KeyPair::generate().unwrap();
        Leaf { certificate: params.signed_by(&key, &self.0).unwrap(), key }
    }

    /// Builds a TLS configuration that trusts this authority and presents `leaf`, if given.
    pub fn build_client_config(&self, leaf: Option<&Leaf>) -> ClientConfig {
        let mut roots = RootCertStore::empty();
        roots.add(self.0.der().clone()).unwrap();
        let config = ClientConfig::builder_with_provider(create_crypto_provider())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(roots);
        match leaf {
            Some(leaf) => config
                .with_client_auth_cert(vec![leaf.certificate.der().clone()], leaf.get_private_key())
                .unwrap(),
            None => config.with_no_client_auth(),
        }
    }
}

impl Leaf {
    pub fn build_server_config(&self) -> ServerConfig {
        let mut config = ServerConfig::builder_with_provider(create_crypto_provider())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![self.certificate.der().clone()], self.get_private_key())
            .unwrap();
        config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        config
    }

    fn get_private_key(&self) -> PrivateKeyDer<'static> {
        PrivateKeyDer::Pkcs8(self.key.serialize_der().into())
    }
}

#[expect(deprecated, reason = "ring has no post-quantum algorithms, which tests do not need")]
fn create_crypto_provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}
