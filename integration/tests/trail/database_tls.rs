//! Tests each `sslmode` against a PostgreSQL server with TLS.

use std::process::Command;

use weir_collector::Store;
use weir_integration::{installation::Installation, pki::Authority, postgres::Postgres};

const TLS_ENABLED: (&str, &str) = ("postgresql.auto.conf", "ssl = on");
const TLS_ONLY: (&str, &str) = ("pg_hba.conf", "local all all trust\nhostssl all all all trust");
const PLAINTEXT_ONLY: (&str, &str) = ("pg_hba.conf", "hostnossl all all all trust");

struct Fixture {
    server: Postgres,
    installation: Installation,
}

impl Fixture {
    fn start() -> Self {
        let server = Postgres::start_on_host("127.0.0.1").expect("WEIR_POSTGRES_BIN is set");
        let installation = Installation::new(Some(server.get_url("postgres")));
        Store::create(installation.get_database()).unwrap();
        Self { server, installation }
    }

    /// Runs `weir events` with the URL `parameters` for the server name `host`, and asserts that it
    /// succeeds, or fails with `expected_error`. Returns its standard error. The system trusts only
    /// the CA in `system.pem`.
    #[track_caller]
    fn assert_connection(
        &self,
        host: &str,
        parameters: &str,
        expected_error: Option<&str>,
    ) -> String {
        let port = self.server.get_port();
        let url = format!("postgres://weir@{host}:{port}/postgres?hostaddr=127.0.0.1&{parameters}");
        let mut command = self.installation.create_command("events");
        command
            .current_dir(self.installation.get_path(""))
            .env("HOME", self.installation.get_path(""));
        command.env("SSL_CERT_FILE", "system.pem").env_remove("SSL_CERT_DIR");
        let output = command.args(["--database", &url]).output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.success(), expected_error.is_none(), "{url}: {message}");
        assert!(message.contains(expected_error.unwrap_or("")), "{url}: {message}");
        message.into_owned()
    }

    fn run_openssl(&self, arguments: &str) {
        let mut command = Command::new("openssl");
        let output = command
            .args(arguments.split(' '))
            .current_dir(self.installation.get_path(""))
            .output()
            .unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }

    fn install_certificate(&self, certificate: &str, key: &str) {
        self.server.reconfigure(&[
            ("server.crt", certificate),
            ("server.key", key),
            TLS_ENABLED,
            TLS_ONLY,
        ]);
    }
}

#[test]
#[ignore = "needs PostgreSQL: set WEIR_POSTGRES_BIN"]
fn each_sslmode_makes_its_checks() {
    let fixture = Fixture::start();
    let (authority, other_authority) = (Authority::generate(), Authority::generate());
    fixture
        .installation
        .write_file("ca.pem", &format!("\u{feff}{}", authority.to_pem().replace('\n', "\r\n")));
    fixture.installation.write_file("other.pem", &other_authority.to_pem());
    fixture.installation.write_file("system.pem", &other_authority.to_pem());
    assert!(fixture.assert_connection("db.test", "", None).contains("is not encrypted"));
    fixture.assert_connection("db.test", "sslmode=require", Some("does not support TLS"));

    let leaf = authority.issue("db.test");
    fixture.install_certificate(&leaf.certificate.pem(), &leaf.key.serialize_pem());
    let (untrusted, wrong_name) = (Some("invalid peer certificate"), Some("not valid for name"));
    for (host, parameters, expected_error) in [
        ("other.test", "", None),
        ("other.test", "sslmode=prefer", None),
        ("other.test", "sslmode=allow", None),
        ("db.test", "sslmode=disable", Some("no encryption")),
        ("db.test", "sslrootcert=other.pem", untrusted),
        ("db.test", "sslmode=require", untrusted),
        ("db.test", "sslmode=require&sslrootcert=ca.pem", None),
        ("other.test", "sslmode=require&sslrootcert=ca.pem", wrong_name),
        ("other.test", "sslmode=verify-ca&sslrootcert=ca.pem", None),
        ("db.test", "sslmode=verify-ca&sslrootcert=other.pem", untrusted),
        ("db.test", "sslmode=verify-ca", Some("needs sslrootcert")),
        ("db.test", "sslmode=verify-full&sslrootcert=ca.pem", None),
        ("other.test", "sslmode=verify-full&sslrootcert=ca.pem", wrong_name),
        ("db.test", "sslmode=verify-full&sslrootcert=other.pem", untrusted),
        ("db.test", "sslrootcert=system", untrusted),
        ("db.test", "sslmode=verify-full&sslrootcert=absent.pem", Some("absent.pem")),
        ("db.test", "sslmode=verify-full&sslrootcert=trusted-keys.yaml", Some("PEM format")),
        ("db.test", "sslmode=full", Some("sslmode must be")),
    ] {
        fixture.assert_connection(host, parameters, expected_error);
    }

    fixture.installation.write_file("system.pem", &authority.to_pem());
    for parameters in ["sslmode=require", "sslmode=verify-full", "sslrootcert=system"] {
        fixture.assert_connection("db.test", parameters, None);
        fixture.assert_connection("other.test", parameters, wrong_name);
    }

    fixture.server.run_sql("postgres", "ALTER ROLE weir PASSWORD 'secret'");
    fixture.server.reconfigure(&[("pg_hba.conf", "host all all all scram-sha-256")]);
    fixture.assert_connection("db.test", "password=secret&channel_binding=require", None);
    let message = fixture.assert_connection("db.test", "password=wrong", Some("password"));
    assert!(!message.contains("then:"), "a wrong password is not retried in plaintext");

    fixture.installation.write_file("client.pem", &leaf.certificate.pem());
    fixture.installation.write_file("client.key", &leaf.key.serialize_pem());
    fixture.server.reconfigure(&[
        ("ca.pem", &authority.to_pem()),
        ("postgresql.auto.conf", "ssl = on\nssl_ca_file = 'ca.pem'"),
        ("pg_hba.conf", "hostssl all all all trust clientcert=verify-ca"),
    ]);
    fixture.assert_connection("db.test", "sslmode=require", Some("valid client certificate"));
    fixture.assert_connection(
        "db.test",
        "sslmode=require&sslcert=client.pem&sslkey=client.key",
        None,
    );

    fixture.server.reconfigure(&[PLAINTEXT_ONLY]);
    fixture.assert_connection("db.test", "sslmode=prefer", None);
    fixture.assert_connection("db.test", "sslmode=require", Some("SSL encryption"));
}

/// PostgreSQL's manual creates a self-signed CA certificate, or one without extensions. Both have
/// the host name only in their common name.
#[test]
#[ignore = "needs PostgreSQL and openssl: set WEIR_POSTGRES_BIN"]
fn certificates_from_the_postgres_manual_are_verified() {
    let fixture = Fixture::start();
    let request = "req -new -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=db.test";
    for name in ["self-signed", "other"] {
        fixture.run_openssl(&format!("{request} -x509 -out {name}.pem -keyout {name}.key"));
    }
    fixture.run_openssl(&format!(
        "{} -x509 -out ca.pem -keyout ca.key",
        request.replace("db.test", "ca")
    ));
    fixture.run_openssl(&format!("{request} -out issued.csr -keyout issued.key"));
    fixture.run_openssl(
        "x509 -req -in issued.csr -CA ca.pem -CAkey ca.key -CAcreateserial -out issued.pem",
    );
    for (name, root) in [("self-signed", "self-signed"), ("issued", "ca")] {
        let [certificate, key] = ["pem", "key"]
            .map(|extension| fixture.installation.read_file(&format!("{name}.{extension}")));
        fixture.install_certificate(&certificate, &key);
        let invalid = Some("invalid peer certificate");
        fixture.assert_connection("other.test", "", None);
        fixture.assert_connection(
            "other.test",
            &format!("sslmode=verify-ca&sslrootcert={root}.pem"),
            None,
        );
        let verify_full = format!("sslmode=verify-full&sslrootcert={root}.pem");
        fixture.assert_connection("db.test", &verify_full, None);
        fixture.assert_connection("other.test", &verify_full, invalid);
        fixture.assert_connection("db.test", "sslmode=verify-full&sslrootcert=other.pem", invalid);
    }
}
