//! Tests of each protocol's size limits, retries, redirects and credentials.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use serde_json::json;
use weir_integration::{MockServer, ReceivedRequest, Reply, pki::Authority, wait_until};

use crate::fixture::*;

#[test]
fn a_request_that_is_too_large_is_split() {
    let receivers = [Format::Otlp, Format::Splunk, Format::Ocsf].map(Receiver::start);
    for receiver in &receivers {
        receiver.reject_with(|request| (request.body.len() > 100_000).then(|| Reply::new(413, "")));
    }
    let mut fixture = Fixture::new(receivers.iter().map(Receiver::build_config));
    let collector = fixture.start_collector();
    let last = fixture.store_calls(&collector, 400);
    for receiver in &receivers {
        receiver.wait_for_records(last);
        let sizes =
            Vec::from_iter(receiver.mock.list_requests().iter().map(|request| request.body.len()));
        assert!(sizes.iter().all(|&size| size < 600_000), "{sizes:?}");
        assert!(
            (1..=3).contains(&sizes.iter().filter(|&&size| size > 100_000).count()),
            "{sizes:?}"
        );
    }
}

#[test]
fn only_an_invalid_event_is_skipped() {
    let receivers = [Format::Otlp, Format::Splunk].map(Receiver::start);
    let bad_data = || Reply::json(json!({ "text": "Invalid data format", "code": 6 })).status(400);
    receivers.iter().for_each(|receiver| receiver.fail(bad_data()));
    let mut fixture = Fixture::new(receivers.iter().map(Receiver::build_config));
    let collector = fixture.start_collector();
    let last = fixture.store_calls(&collector, 20);
    for receiver in &receivers {
        let (format, name) = (receiver.format, receiver.format.get_name());
        let has_only_first_record = |request: &ReceivedRequest| {
            format.decode_events(request).iter().map(get_position).eq([Some(1)])
        };
        wait_until("two tries", || {
            receiver.mock.list_requests().iter().filter(|it| has_only_first_record(it)).count() > 1
        });
        let status = fixture.wait_for_error(&name, "400");
        assert_eq!((status.position, status.rejected), (0, 0));

        // The receiver recovers between rejecting an event and accepting the probe checkpoint.
        let has_recovered = AtomicBool::new(false);
        receiver.reject_with(move |request| {
            let positions =
                Vec::from_iter(format.decode_events(request).iter().filter_map(get_position));
            has_recovered.fetch_or(positions.is_empty(), Ordering::Relaxed);
            (!has_recovered.load(Ordering::Relaxed) || positions.contains(&13)).then(bad_data)
        });
        assert_eq!(fixture.wait_for_status(&name, |status| status.position == last).rejected, 1);
        assert!(receiver.list_positions().into_iter().eq((1..=last).filter(|&at| at != 13)));
    }
    assert!(collector.daemon.read_log().contains("rejected 1 of the events at positions 13 to 13"));
}

#[test]
fn an_otlp_partial_success_is_counted_and_not_repeated() {
    /// `partial_success { rejected_log_records: 2 }`
    const PARTIAL: [u8; 4] = [0x0a, 2, 0x08, 2];
    let receiver = Receiver::start(Format::Otlp);
    receiver.fail(Reply::new(200, PARTIAL));
    let mut fixture = Fixture::new([receiver.build_config_with(json!({ "checkpoints": false }))]);
    let collector = fixture.start_collector();
    let last = fixture.store_calls(&collector, 5);
    assert_eq!(fixture.wait_for_status("otlp", |status| status.position == last).rejected, 2);
    assert_eq!(receiver.mock.list_requests().len(), 1);
}

#[test]
fn splunk_cursor_advances_only_after_indexer_acknowledgement() {
    let receiver = Receiver::start(Format::Splunk);
    receiver.fail(Reply::json(json!({ "text": "Incorrect index", "code": 7 })).status(400));
    let mut fixture = Fixture::new([receiver.build_config()]);
    let collector = fixture.start_collector();
    let last = fixture.store_calls(&collector, 5);
    fixture.wait_for_error("splunk", "HEC code 7");
    receiver.fail(Reply::new(200, "<p>Sign in").header("content-type", "text/html"));
    fixture.wait_for_error("splunk", "web page");

    let is_indexed = Arc::new(AtomicBool::new(false));
    let is_indexed_clone = is_indexed.clone();
    receiver.mock.set_handler(move |request| match &request.path[..] {
        "/services/collector/ack" => {
            Reply::json(json!({ "acks": { "7": is_indexed_clone.load(Ordering::Relaxed) } }))
        }
        _ => Reply::json(json!({ "text": "Success", "code": 0, "ackId": 7 })),
    });
    let polls = || {
        receiver
            .mock
            .list_requests()
            .iter()
            .filter(|it| it.json() == json!({ "acks": [7] }))
            .count()
    };
    wait_until("a few polls", || polls() >= 4);
    assert_eq!(fixture.wait_for_status("splunk", |_| true).position, 0);
    is_indexed.store(true, Ordering::Relaxed);
    fixture.wait_for_status("splunk", |status| status.position == last && status.rejected == 0);
    let requests = receiver.mock.list_requests();
    let channel = |index: usize| requests[index].get_header("x-splunk-request-channel").unwrap();
    assert!((0..requests.len()).all(|index| channel(index) == channel(0)));
}

#[test]
fn a_redirect_is_not_followed() {
    let redirect_target = MockServer::start();
    let receivers = Format::ALL.map(Receiver::start);
    for (receiver, status) in receivers.iter().zip([301, 302, 307, 308]) {
        receiver.fail(Reply::new(status, "").header("location", &redirect_target.get_url()));
    }
    let fixture = Fixture::new(receivers.iter().map(Receiver::build_config));
    let _collector = fixture.start_collector();
    Format::ALL.iter().for_each(|format| {
        _ = fixture.wait_for_error(&format.get_name(), "redirects are not followed")
    });
    assert!(redirect_target.list_requests().is_empty());
}

#[test]
fn retries_back_off_and_obey_retry_after() {
    let headers = [None, Some("2"), Some("Fri, 01 Jan 2100 00:00:00 GMT")];
    let receivers = headers.map(|header| {
        let (receiver, tries) =
            (Receiver::start(Format::Otlp), Arc::<Mutex<Vec<Instant>>>::default());
        let recorded_attempts = tries.clone();
        receiver.mock.set_handler(move |_| {
            recorded_attempts.lock().unwrap().push(Instant::now());
            header.iter().fold(Reply::new(429, ""), |reply, wait| reply.header("retry-after", wait))
        });
        (receiver, tries)
    });
    let sink = |(receiver, _): &(Receiver, _)| {
        receiver.build_config_with(json!({ "name": receiver.mock.address.port().to_string() }))
    };
    let fixture = Fixture::new(receivers.iter().map(sink));
    let _collector = fixture.start_collector();
    let attempts = |index: usize| receivers[index].1.lock().unwrap().clone();
    wait_until("retries", || {
        attempts(0).len() > 4 && attempts(1).len() > 1 && !attempts(2).is_empty()
    });
    assert!(attempts(0)[4] - attempts(0)[3] >= Duration::from_secs(2));
    assert!(attempts(1)[1] - attempts(1)[0] >= Duration::from_secs(2));
    assert_eq!(attempts(2).len(), 1);
}

#[test]
fn status_410_disables_a_webhook_until_restart() {
    let receiver = Receiver::start(Format::Webhook);
    receiver.fail(Reply::new(410, ""));
    let mut fixture = Fixture::new([receiver.build_config()]);
    let collector = fixture.start_collector();
    let last = fixture.store_calls(&collector, 3);
    fixture.wait_for_error("webhook", "410");
    fixture.wait_for_status("webhook", |status| status.lag_seconds > 1);
    assert_eq!(receiver.mock.list_requests().len(), 1);
    collector.stop();
    receiver.recover();
    let _collector = fixture.start_collector();
    receiver.wait_for_records(last);
}

#[test]
fn secrets_rotate_without_a_restart_and_reach_no_log() {
    const NEW_KEY: &[u8] = b"another made-up key, just as long";
    let receiver = Receiver::start(Format::Webhook);
    let mut fixture =
        Fixture::new([receiver.build_config_with(json!({ "url": { "file": "url" } }))]);
    fixture.write_file("url", &format!("http://{}/hooks/{TOKEN}", receiver.mock.address));
    let collector = fixture.start_collector_with(&[], "trace");
    receiver.wait_for_records(fixture.store_calls(&collector, 1));
    let secrets = [NEW_KEY, WEBHOOK_KEY].map(encode_webhook_secret);
    fixture.write_file("secret", &secrets.join("\r\n"));
    fixture.write_file("token", "\u{feff}Bearer rotated\r\n");
    receiver.wait_for_records(fixture.store_calls(&collector, 1));
    let requests = receiver.mock.list_requests();
    let request = requests.iter().rfind(|it| get_position(&it.json()["data"]).is_some()).unwrap();
    assert!(is_signed_with(request, NEW_KEY) && is_signed_with(request, WEBHOOK_KEY));
    assert_eq!(request.get_header("authorization"), Some("Bearer rotated"));
    assert_eq!(request.path, format!("/hooks/{TOKEN}"));

    receiver.fail(Reply::new(403, TOKEN));
    fixture.store_calls(&collector, 1);
    let shown =
        fixture.wait_for_error("webhook", "").trouble.unwrap() + &collector.daemon.read_log();
    assert!(
        [TOKEN, &secrets[0][6..], &secrets[1][6..]].iter().all(|secret| !shown.contains(secret))
    );
}

#[test]
fn https_is_verified() {
    let authority = Authority::generate();
    let receivers = [(); 2].map(|()| {
        Receiver::from_mock(
            Format::Splunk,
            MockServer::start_tls(authority.issue("localhost").build_server_config()),
        )
    });
    let sink = |index: usize, name: &str| {
        let url = format!("https://localhost:{}", receivers[index].mock.address.port());
        receivers[index].build_config_with(json!({ "name": name, "url": url, "ca_file": name }))
    };
    let mut fixture = Fixture::new([sink(0, "right"), sink(1, "wrong")]);
    fixture.write_file("right", &authority.to_pem());
    fixture.write_file("wrong", &Authority::generate().to_pem());
    let collector = fixture.start_collector();
    receivers[0].wait_for_records(fixture.store_calls(&collector, 1));
    fixture.wait_for_error("wrong", "certificate");
    assert!(receivers[1].mock.list_requests().is_empty());
}
