//! Tests of throttling and summary records.

use weir_audit::proto::{Refusal, Shape};

use super::*;

fn run(scenario: &Scenario, worker: &mut Worker) -> Observed {
    scenario.run_on(worker, Chunking::Whole, Chunking::Whole)
}

fn take_summaries(worker: &mut Worker) -> Vec<(Request, Outcome)> {
    worker.environment.advance_time(Duration::from_secs(1));
    worker.records.handle_tick(worker.environment.get_time());
    let records = worker.records.records.drain(..);
    records.map(|(call, _)| (call.request.unwrap(), call.outcome.unwrap())).collect()
}

#[test]
fn a_sender_of_batches_is_throttled_by_connection_or_user_and_its_refusals_are_counted() {
    let worker = &mut Worker::default();
    let notification = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
    let batch = build_post(json!(vec![notification; 100]));
    let accepted = (0..50).filter(|_| run(&batch, worker).upstream_body.is_some()).count();
    let refused = run(&batch.clone().with_header("x-api-key", "another"), worker);
    assert!(refused.get_downstream_text().contains("throttled") && refused.records.is_empty());
    assert_eq!((accepted, refused.status), (40, 429));
    assert!(run(&batch.clone().with_user("kim"), worker).upstream_body.is_some());
    worker.environment.connection_id = 1;
    assert!(run(&batch, worker).upstream_body.is_some());

    let summaries = take_summaries(worker);
    assert_eq!(summaries.iter().map(|(_, outcome)| outcome.summarized).sum::<u64>(), 1100);
    assert_eq!(summaries[0].0.judgement.as_ref().unwrap().refusal(), Refusal::Throttled);
}

#[test]
fn under_congestion_a_sender_of_single_messages_is_throttled_with_the_true_cause() {
    let list = build_post(build_request("tools/list", json!({})));
    for (is_collector_unavailable, cause) in [(false, "throttled"), (true, "collector")] {
        let worker = &mut Worker::default();
        assert!((0..200).all(|_| run(&list, worker).upstream_body.is_some()));
        worker.records.backlog = Backlog { bytes: 2 << 20, is_collector_unavailable };
        assert_eq!((0..200).filter(|_| run(&list, worker).upstream_body.is_some()).count(), 100);
        assert!(run(&list, worker).get_downstream_text().contains(cause));
        assert!(run(&build_post(build_call("x", json!({}))), worker).upstream_body.is_some());
        worker.environment.connection_id = 1;
        assert!(run(&list, worker).upstream_body.is_some());
    }
}

#[test]
fn server_messages_above_the_rate_are_counted_with_their_findings_in_a_bounded_number_of_records() {
    let build_event = |index| {
        let params = json!({"note": "kim@example.com"});
        format!(
            "data: {}\n\n",
            json!({"method": format!("notifications/n{index}"), "params": params})
        )
    };
    let (worker, events) = (&mut Worker::default(), (0..1000).map(build_event).collect::<String>());
    let observed = run(&build_get_stream(&events), worker);
    assert_eq!((observed.get_downstream_text(), observed.records.len()), (&*events, 200));
    let summaries = take_summaries(worker);
    let count =
        |get_count: fn(&(Request, Outcome)) -> u32| summaries.iter().map(get_count).sum::<u32>();
    assert_eq!(count(|(_, outcome)| outcome.notifications), 800);
    assert_eq!(count(|(request, _)| request.judgement.as_ref().unwrap().findings[0].count), 800);
    assert!(summaries.len() < 100);
}

#[test]
fn uninspected_bodies_above_the_rate_are_counted() {
    let (worker, form) = (&mut Worker::default(), build_post("a=b").with_header(":path", "/token"));
    assert_eq!((0..300).map(|_| run(&form, worker).records.len()).sum::<usize>(), 200);
    let [(request, outcome)] = &take_summaries(worker)[..] else { panic!("expected one summary") };
    assert_eq!((request.shape(), outcome.summarized), (Shape::Uninspected, 100));
}

#[test]
fn an_unparsable_event_ends_only_the_call_that_it_responds_to() {
    for (data, expected_id, is_reset) in [
        (r#"{"id":7,"result":{"id":8,"n":NaN}}"#, json!(7), false),
        (r#"{"error":{"id":8,"n":NaN},"id":"7","jsonrpc":"2.0"}"#, json!("7"), false),
        (r#"{"result":{"n":NaN,"id":8}}"#, Tree::Null, true),
        (r#"{"id":7,"method":"ping","params":{"result":NaN}}"#, Tree::Null, false),
        (r#"{"method":"notifications/x","params":{"n":NaN},"id":7}"#, Tree::Null, false),
    ] {
        let observed = build_get_stream(&format!("data: {data}\n\n")).run();
        let message: Tree =
            serde_json::from_str(&observed.get_downstream_text()["data:".len()..]).unwrap();
        assert_eq!((&message["id"], observed.is_reset), (&expected_id, is_reset), "{data}");
    }
}
