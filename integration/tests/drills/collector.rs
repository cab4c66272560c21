//! Fault injection in the collector, its store and its network connection.

use std::{fs, net::SocketAddr, process::Command, thread, time::Duration};

use rustix::process::{Pid, Resource, Rlimit, Signal, getrlimit, prlimit};
use tokio::net::TcpSocket;
use weir_audit::proto::Refusal;
use weir_integration::{LinkState, postgres::Postgres, process::Daemon, wait_until};

use crate::drill::{self, CONFIRMED, Drill, wait_for_delivery_failures};

#[test]
fn collector_is_killed_during_commit_and_restarted() {
    let mut gateway = drill::lock_shared_gateway(CONFIRMED);
    let drill = Drill::begin(&gateway);
    let load = drill.start_load(&gateway);
    for _ in 0..4 {
        suspend_during_commit(gateway.get_collector());
        gateway.kill_collector();
        gateway.start_collector();
        load.wait_for_successful_calls();
    }
    gateway.stop_collector();
    gateway.start_collector();
    load.wait_for_successful_calls();
    let results = load.finish();
    results.assert_none_failed();
    drill.assert_calls_recorded(&gateway, &results);
}

/// Sends SIGSTOP to the collector while it holds SQLite's write lock.
fn suspend_during_commit(collector: &Daemon) {
    /// The offset in the `-shm` file that SQLite locks for writing.
    const WRITE_LOCK: &str = "120";
    let id = collector.id().to_string();
    let is_writing = || {
        fs::read_to_string("/proc/locks").unwrap().lines().any(|line| {
            let fields: Vec<_> = line.split_whitespace().collect();
            matches!(fields[..], [_, _, _, "WRITE", owner, _, WRITE_LOCK, _] if owner == id)
        })
    };
    wait_until("a commit", || {
        collector.send_signal(Signal::STOP);
        thread::sleep(Duration::from_millis(2));
        is_writing() || {
            collector.send_signal(Signal::CONT);
            false
        }
    });
}

#[test]
fn collector_is_unavailable_for_longer_than_the_ack_timeout() {
    let mut gateway = drill::lock_shared_gateway(CONFIRMED);
    let drill = Drill::begin(&gateway);
    let load = drill.start_load(&gateway);
    gateway.kill_collector();
    load.wait_for_refused_calls();
    gateway.start_collector();
    load.wait_for_successful_calls();
    let results = load.finish();
    assert_eq!(results.failed, [""; 0]);
    assert!(results.refused.iter().all(|message| message.contains("collector is unreachable")));

    let calls = drill.assert_calls_recorded(&gateway, &results);
    let judgements = calls.values().flat_map(|call| &call.ends).flat_map(|end| &end.judgement);
    let refusals = judgements.filter(|judgement| judgement.refusal() == Refusal::CollectorAway);
    assert_eq!(refusals.count(), results.refused.len());
    assert_eq!(drill.list_request_ids(&gateway, "refused").len(), results.refused.len());
}

#[test]
fn the_collector_is_slow() {
    let gateway = drill::lock_shared_gateway(CONFIRMED);
    let drill = Drill::begin(&gateway);
    let load = drill.start_load(&gateway);
    for _ in 0..8 {
        gateway.get_collector().send_signal(Signal::STOP);
        thread::sleep(Duration::from_millis(200));
        gateway.get_collector().send_signal(Signal::CONT);
        thread::sleep(Duration::from_millis(20));
    }
    // Suspend the collector until a batch is resent while its first copy is still unread.
    let failures = gateway.get_stat("weir_delivery_failures");
    gateway.get_collector().send_signal(Signal::STOP);
    wait_until("a timeout", || gateway.get_stat("weir_delivery_failures") > failures);
    thread::sleep(Duration::from_millis(300));
    gateway.get_collector().send_signal(Signal::CONT);
    load.wait_for_successful_calls();
    let results = load.finish();
    assert_eq!(results.failed, [""; 0]);
    drill.assert_calls_recorded(&gateway, &results);
}

#[test]
fn acknowledgements_are_lost() {
    let gateway = drill::lock_shared_gateway(CONFIRMED);
    let drill = Drill::begin(&gateway);
    let load = drill.start_load(&gateway);
    for _ in 0..3 {
        gateway.tap.set_link_state(LinkState::DropsAcks);
        wait_for_delivery_failures(&gateway);
        gateway.tap.set_link_state(LinkState::Up);
        load.wait_for_successful_calls();
    }
    let results = load.finish();
    results.assert_none_failed();
    drill.assert_calls_recorded(&gateway, &results);
}

/// Simulates a full disk with `RLIMIT_FSIZE`, which fails the same writes and needs no privileges.
#[test]
fn the_disk_is_full() {
    let mut gateway = drill::create_gateway_without_collector();
    let collect = drill::build_command(&gateway, None, &["collect", "--listen=127.0.0.1:0"]);
    let mut shell = Command::new("sh");
    shell.args(["-c", r#"trap '' XFSZ; exec "$@""#, "sh"]).arg(collect.get_program());
    let mut collector = Daemon::start(shell.args(collect.get_args()));
    gateway.connect_collectors(&[collector.wait_for_address("listening on")]);
    let drill = Drill::begin(&gateway);
    let load = drill.start_load(&gateway);

    let default_limit = getrlimit(Resource::Fsize);
    let limit = |current| {
        let process = Pid::from_raw(collector.id() as i32);
        prlimit(process, Resource::Fsize, Rlimit { current, ..default_limit }).unwrap();
    };
    limit(Some(
        fs::metadata(gateway.get_data_directory().join("trail.db-wal")).unwrap().len() + 10_000,
    ));
    wait_until("a failed commit", || collector.read_log().contains("storing records failed"));
    wait_for_delivery_failures(&gateway);
    drill.assert_starts_recorded(&gateway);

    limit(default_limit.current);
    load.wait_for_successful_calls();
    let results = load.finish();
    assert_eq!(results.failed, [""; 0]);
    drill.assert_calls_recorded(&gateway, &results);
}

#[test]
#[ignore = "needs PostgreSQL: set WEIR_POSTGRES_BIN"]
fn replicas_behind_envoy_are_killed() {
    let postgres = Postgres::start().expect("WEIR_POSTGRES_BIN is set");
    let url = postgres.create_schema();
    let mut gateway = drill::create_gateway_without_collector();
    let start = |_| {
        let mut command =
            drill::build_command(&gateway, Some(&url), &["collect", "--listen=127.0.0.1:0"]);
        let mut replica = Daemon::start(&mut command);
        (replica.wait_for_address("listening on"), replica)
    };
    let mut replicas: Vec<_> = (0..3).map(start).collect();
    gateway.connect_collectors(&replicas.iter().map(|(address, _)| *address).collect::<Vec<_>>());
    let drill = Drill::begin_on(&gateway, Some(url));
    let load = drill.start_load(&gateway);
    let clusters = gateway.get_admin().get("/clusters").unwrap();
    for (address, _) in &replicas {
        let served = format!("weir-collector::{address}::rq_total::");
        assert!(
            clusters.contains(&served) && !clusters.contains(&format!("{served}0")),
            "{clusters}"
        );
    }

    let mut reserved_sockets = Vec::new();
    for (address, replica) in replicas.drain(1..) {
        drop(replica);
        reserved_sockets.push(reserve_port(address));
        wait_for_delivery_failures(&gateway);
        load.wait_for_successful_calls();
    }
    let results = load.finish();
    results.assert_none_failed();
    drill.assert_calls_recorded(&gateway, &results);
}

/// Binds `address` without listening, so that connections are refused and no other process takes
/// the port.
fn reserve_port(address: SocketAddr) -> TcpSocket {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_reuseaddr(true).unwrap();
    socket.bind(address).unwrap();
    socket
}
