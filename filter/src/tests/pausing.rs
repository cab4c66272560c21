//! Tests of paused bodies, for every order of chunks, trailers and acknowledgements.

use weir_audit::proto::Ending;
use weir_engine::limits::AUDIT_ACK_TIMEOUT;

use super::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Step<'a> {
    Chunk(&'a str),
    LastChunk(&'a str),
    Trailers,
    Ack,
    AckTimeout,
}

/// Lists each way to send `message` in two chunks followed by `suffixes`, with `ack` at each index
/// after the message is complete.
fn list_orders<'a>(message: &'a str, suffixes: &[&'a str], ack: Step<'a>) -> Vec<Vec<Step<'a>>> {
    let (first, second) = message.split_at(message.len() / 2);
    let chunks: Vec<_> = [first, second].iter().chain(suffixes).copied().collect();
    let open: Vec<_> = chunks.iter().copied().map(Step::Chunk).collect();
    let last_index = chunks.len() - 1;
    let bodies = [
        [&open[..last_index], &[Step::LastChunk(chunks[last_index])]].concat(),
        [&open[..], &[Step::LastChunk("")]].concat(),
        [&open[..], &[Step::Trailers]].concat(),
    ];
    let insert_ack = |body: Vec<Step<'a>>| {
        (2..=body.len()).map(move |index| [&body[..index], &[ack], &body[index..]].concat())
    };
    bodies.into_iter().flat_map(insert_ack).collect()
}

/// Runs `steps`, and asserts the invariants that hold in every order. Returns whether the call was
/// recorded as refused.
fn run_steps(worker: &mut Worker, message: &str, steps: &[Step], is_confirmed: bool) -> bool {
    let has_message =
        |worker: &Worker| worker.get_forwarded_text(Direction::Request).starts_with(message);
    for &step in steps {
        if worker.host.stream.borrow().reply_status.is_some() {
            break;
        }
        match step {
            Step::Chunk(chunk) => worker.send_chunk(Direction::Request, chunk, false),
            Step::LastChunk(chunk) => worker.send_chunk(Direction::Request, chunk, true),
            Step::Trailers => worker.send_trailers(Direction::Request),
            Step::Ack => worker.run_collector(),
            Step::AckTimeout => worker.run_tick(AUDIT_ACK_TIMEOUT),
        }
        assert!(
            !is_confirmed || !has_message(worker) || !worker.stored_calls.is_empty(),
            "forwarded before the acknowledgement"
        );
    }
    let (has_reply, is_complete) = {
        let stream = worker.host.stream.borrow();
        (stream.reply_status.is_some(), stream.request.is_end_forwarded)
    };
    assert_ne!(has_reply, is_complete, "the request must be either refused or forwarded");
    assert_eq!(has_message(worker), is_complete);
    assert!(!is_complete || worker.get_forwarded_text(Direction::Request).trim_end() == message);

    let records = worker.finish_stream();
    let start = records
        .iter()
        .find(|call| call.request.as_ref().is_some_and(|request| request.target.is_some()));
    let id = start.map_or(records[0].id, |start| start.id);
    let outcome =
        records.iter().filter(|call| call.id == id).find_map(|call| call.outcome.as_ref());
    assert_eq!(outcome.unwrap().ending() == Ending::Refused, has_reply);
    has_reply
}

#[test]
fn a_call_is_recorded_as_refused_exactly_if_the_server_lacks_its_last_byte() {
    let large = CALL.replacen(',', &format!(",{}", " ".repeat(20 << 10)), 1);
    for delivery in ["confirmed", "background"] {
        let worker = &mut Worker::new(&format!("audit: {{ delivery: {delivery} }}"));
        let is_confirmed = delivery == "confirmed";
        let connections =
            [("HTTP/1.1", &[][..]), ("HTTP/1.1", &[("trailer", "x")]), ("HTTP/2", &[])];
        for ((protocol, headers), message) in connections
            .into_iter()
            .flat_map(|connection| [(connection, CALL), (connection, &large)])
        {
            for suffixes in [&[][..], &[" "], &["x"], &[" ", "x"], &["", " ", " "]] {
                for steps in [Step::Ack, Step::AckTimeout]
                    .into_iter()
                    .flat_map(|ack| list_orders(message, suffixes, ack))
                {
                    println!(
                        "{delivery} {protocol} {headers:?} {} bytes: {:?}",
                        message.len(),
                        &steps[2..]
                    );
                    worker.open_stream(protocol, headers);
                    let is_refused = run_steps(worker, message, &steps, is_confirmed);
                    // The closing bracket of a large HTTP/1.1 message needs a later body callback.
                    let lacks_callback = (protocol, headers.len(), suffixes.len())
                        == ("HTTP/1.1", 0, 0)
                        && message == large
                        && steps.contains(&Step::Trailers);
                    let is_invalid = suffixes.contains(&"x")
                        || steps.contains(&Step::AckTimeout)
                        || lacks_callback;
                    assert_eq!(is_refused, is_confirmed && is_invalid);
                }
            }
        }
    }
}

#[test]
fn an_error_page_is_redacted_and_delivered_however_its_stream_ends() {
    let worker = &mut Worker::new("scan: [{ in: results, kinds: [email], action: redact }]");
    for (length, headers) in [(10, &[][..]), (100_000, &[("trailer", "x")])] {
        let page = format!("\nWrite to kim@example.com{}", " now".repeat(length / 4));
        for (offset, has_trailers) in
            [0, 1, 14, page.len()].into_iter().flat_map(|offset| [(offset, false), (offset, true)])
        {
            worker.open_stream("HTTP/2", &[]);
            worker.send_chunk(Direction::Request, CALL, true);
            worker.run_collector();
            worker.send_response_headers(&[&[(":status", "500")], headers].concat());
            worker.send_chunk(Direction::Response, &page[..offset], false);
            worker.send_chunk(Direction::Response, &page[offset..], !has_trailers);
            if has_trailers {
                worker.send_trailers(Direction::Response);
            }
            let text = worker.get_forwarded_text(Direction::Response);
            assert!(text.starts_with("\nWrite to ") && !text.contains("kim"), "{text:.80}");
            assert_eq!(text.matches(" now").count(), length / 4);
            assert_eq!(worker.finish_stream().len(), 2);
        }
    }
}

#[test]
fn a_stream_is_reset_after_a_response_with_an_unknown_id_is_withheld() {
    let worker = &mut Worker::new("");
    worker.open_stream("HTTP/2", &[]);
    worker.send_chunk(
        Direction::Request,
        r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#,
        true,
    );
    worker.send_response_headers(&[(":status", "200"), ("content-type", "text/event-stream")]);
    worker.send_chunk(Direction::Response, "data: {\"result\":{\"a\":\n\n", false);
    assert!(!worker.host.stream.borrow().is_reset);
    worker.run_tick(Duration::ZERO);
    assert!(worker.host.stream.borrow().is_reset);
}
