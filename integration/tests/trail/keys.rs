//! Tests of key authorization, rotation and storage.

use std::{fs, io::Write, os::unix::fs::PermissionsExt, process::Stdio};

use tonic::{
    Code,
    transport::{Certificate, ClientTlsConfig, Endpoint, Identity},
};
use weir_audit::{
    DigestKey, DigestKind,
    keys::SigningKey,
    proto::{Receipt, Record},
};
use weir_collector::{ingest, time, trust::TrustedKeys};
use weir_integration::{
    RUNTIME, installation,
    installation::fixture::Backend,
    pki::Authority,
    traffic::{Chain, build_name},
    wait_until,
};

#[test]
fn key_signs_only_for_its_workloads_and_can_be_rotated() {
    let installation = Backend::Sqlite.create_installation();
    let collector = installation.start_collector();
    let mut untrusted_chain = Chain::new(1, SigningKey::parse(&"5a".repeat(32)).unwrap());
    let records = untrusted_chain.generate_records(time::now(), 1);
    assert_eq!(collector.get_receipt(&untrusted_chain.sign_records(&records)), Receipt::KeyRefused);

    installation.assert_command(
        &["keygen", "--name", "shop", "--workload", "shop/*"],
        0,
        "shop.key",
    );
    let mut chain = Chain::new(2, installation.read_key("shop"));
    let other_workload_records =
        [records[0].clone(), Record { workload: build_name("bank/shop/x"), ..records[0].clone() }];
    assert_eq!(
        collector.get_receipt(&chain.clone().sign_records(&other_workload_records)),
        Receipt::KeyRefused
    );
    assert_eq!(installation.count_records(), 0);

    // The acknowledgement is lost, the key is retired, and the records are signed again.
    let mut retry = chain.clone();
    let batch = collector.store_records(&mut chain, &records);
    let old = chain.key.get_id().to_string();
    installation.assert_command(
        &["keygen", "--name", "next", "--workload", "s*/*er", "--retire", &old],
        0,
        "Retired",
    );
    assert_eq!(collector.get_receipt(&batch), Receipt::KeyRefused);
    retry.key = installation.read_key("next");
    collector.store_records(&mut retry, &records);
    collector.store_calls(&mut retry, 1);

    // An invalid edit leaves the previous keys active.
    let good = installation.read_file("trusted-keys.yaml");
    installation.write_file("trusted-keys.yaml", "version: 1\nkeys: [");
    collector.store_calls(&mut retry, 0);
    installation.write_file("trusted-keys.yaml", &good);
    collector.stop();
    installation.assert_verdict(0, "intact: read 3 records in 1 chain");

    installation.assert_command(
        &[
            "keygen",
            "--name",
            "notary",
            "--collector",
            "--retire",
            &installation.read_key("checkpoint").get_id().to_string(),
        ],
        0,
        "",
    );
    installation.assert_command(&["collect", "--listen=127.0.0.1:0"], 2, "retired or not listed");
    installation
        .start_collector_with(|settings| settings.checkpoint_key = installation.read_key("notary"))
        .stop();
    installation.assert_verdict(0, "intact");
}

#[test]
fn rate_limit_applies_to_each_key_separately() {
    let installation = Backend::Sqlite.create_installation();
    installation.assert_command(&["keygen", "--name", "slow"], 0, "");
    installation.write_file(
        "trusted-keys.yaml",
        &(installation.read_file("trusted-keys.yaml") + "    records_per_second: 1\n"),
    );
    let (collector, mut chain) =
        (installation.start_collector(), Chain::new(1, installation.read_key("slow")));
    collector.store_calls(&mut chain, 300);
    let records = chain.generate_records(time::now(), 0);
    assert_eq!(
        collector.submit_batch(&chain.sign_records(&records)).unwrap_err().code(),
        Code::ResourceExhausted
    );
    collector.store_calls(&mut installation.create_chain(2), 1);
    assert_eq!(installation.count_records(), 301);
}

#[test]
fn private_keys_stay_in_private_files() {
    let installation = Backend::Sqlite.create_installation();
    let mut printed = installation.assert_command(&["keygen", "--name", "extra"], 0, "");
    let (collector, _) = installation.spawn_collector(&[]);
    wait_until("a checkpoint", || installation.get_path("checkpoint").exists());
    printed += &(collector.read_log() + &installation.read_file("trusted-keys.yaml"));
    installation::stop_collector(collector);
    let store = hex::encode(fs::read(installation.get_path("trail.db")).unwrap());
    for name in ["signing", "digest", "checkpoint", "extra"] {
        let file = format!("keys/{name}.key");
        assert_eq!(
            installation.get_path(&file).metadata().unwrap().permissions().mode() & 0o777,
            0o600
        );
        let secret = installation.read_file(&file).trim().to_owned();
        assert!(
            !printed.contains(&secret)
                && !store.contains(&secret)
                && !store.contains(&hex::encode(secret))
        );
    }
    installation.assert_command(&["keygen", "--name", "extra"], 2, "exists");

    // The collector starts without the gateways' keys, and refuses its own key if it is
    // world-readable.
    ["keys/signing.key", "keys/digest.key"]
        .iter()
        .for_each(|file| fs::remove_file(installation.get_path(file)).unwrap());
    installation::stop_collector(installation.spawn_collector(&[]).0);
    fs::set_permissions(
        installation.get_path("keys/checkpoint.key"),
        PermissionsExt::from_mode(0o644),
    )
    .unwrap();
    installation.assert_command(&["collect", "--listen=127.0.0.1:0"], 2, "chmod 600");
}

#[test]
fn trusted_keys_file_accepts_bom_crlf_and_json() {
    let installation = Backend::Sqlite.create_installation();
    let (key, path) = (
        installation.read_key("signing").get_public_key(),
        installation.get_path("trusted-keys.yaml"),
    );
    let flow =
        format!("\u{feff}version: 1\r\n\r\nkeys:\r\n- {{key: {key}, workloads: [a]}} # mine\r\n");
    installation.write_file("trusted-keys.yaml", &flow);
    installation.assert_command(&["keygen", "--retire", &key.get_id().to_string()], 0, "Retired");
    assert!(installation.read_file("trusted-keys.yaml").contains("# mine"));
    installation.write_file(
        "trusted-keys.yaml",
        &format!(
            r#"{{"version":1,"keys":[{{"key":"{key}","workloads":["a"],"retired":"2026-01-01"}}]}}"#
        ),
    );
    assert_eq!(
        TrustedKeys::read(&path).unwrap().get(key.get_id()).unwrap().retired,
        "2026-01-01T00:00:00Z".parse().ok()
    );
    for (item, expected_message) in [
        (format!("{{key: {key}}}"), "needs `workloads`"),
        (format!("{{key: {key}, workload: a}}"), "line 3"),
        (format!("{{key: {key}, role: collector, retired: soon}}"), "`retired` is a time"),
        ("{key: abc}".into(), "64 hex digits"),
    ] {
        installation.write_file("trusted-keys.yaml", &format!("version: 1\nkeys:\n- {item}\n"));
        installation.assert_command(&["verify"], 2, expected_message);
    }
    installation.write_file("trusted-keys.yaml", &installation.read_file("keys/signing.key"));
    assert!(
        !installation
            .assert_command(&["verify"], 2, "")
            .contains(installation.read_file("keys/signing.key").trim())
    );
}

#[test]
fn mutual_tls_accepts_only_clients_of_the_ca() {
    let installation = Backend::Sqlite.create_installation();
    let authority = Authority::generate();
    let server = authority.issue("collector.example.com");
    let (collector, address) = installation.spawn_collector(&[
        "--tls-cert",
        &installation.write_file("cert.pem", &server.certificate.pem()),
        "--tls-key",
        &installation.write_file("key.pem", &server.key.serialize_pem()),
        "--tls-client-ca",
        &installation.write_file("ca.pem", &authority.to_pem()),
    ]);
    let mut chain = installation.create_chain(1);
    let records = chain.generate_records(time::now(), 1);
    let batch = chain.sign_records(&records);
    let send = |issuer: Option<&Authority>| {
        let mut tls = ClientTlsConfig::new().domain_name("collector.example.com");
        if let Some(leaf) = issuer.map(|issuer| issuer.issue("gateway.example.com")) {
            tls =
                tls.identity(Identity::from_pem(leaf.certificate.pem(), leaf.key.serialize_pem()));
        }
        let tls = tls.ca_certificate(Certificate::from_pem(authority.to_pem()));
        let endpoint =
            Endpoint::from_shared(format!("https://{address}")).unwrap().tls_config(tls).unwrap();
        RUNTIME
            .block_on(async { ingest::submit_batch(endpoint.connect_lazy(), batch.clone()).await })
    };
    assert!(send(None).is_err() && send(Some(&Authority::generate())).is_err());
    assert!(
        RUNTIME
            .block_on(ingest::submit_batch(
                installation::connect_to_collector(address),
                batch.clone()
            ))
            .is_err()
    );
    assert_eq!(installation.count_records(), 0);
    assert_eq!(send(Some(&authority)).unwrap().receipt(), Receipt::Stored);
    installation::stop_collector(collector);
}

#[test]
fn fingerprints_depend_on_values_and_not_on_encoding() {
    let installation = Backend::Sqlite.create_installation();
    let fingerprint = |kind: &str, input: &str| {
        let mut command = installation.create_command("fingerprint");
        command
            .args(["--kind", kind])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut child = command.spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap();
        output.status.success().then(|| String::from_utf8(output.stdout).unwrap().trim().to_owned())
    };
    let plain = fingerprint("arguments", r#"{"a":1,"b":"x"}"#).unwrap();
    assert_eq!(
        fingerprint("arguments", "\u{feff}{ \"b\": \"x\",\r\n \"a\": 1.0 }\r\n").unwrap(),
        plain
    );
    assert_ne!(fingerprint("arguments", r#"{"a":2,"b":"x"}"#).unwrap(), plain);
    assert_eq!((fingerprint("arguments", "{"), fingerprint("uri", "")), (None, None));
    let key = DigestKey::parse(&installation.read_file("keys/digest.key")).unwrap();
    assert_eq!(
        fingerprint("uri", "file:///a\n").unwrap(),
        key.compute_digest(DigestKind::Uri, b"file:///a").to_string()
    );
}
