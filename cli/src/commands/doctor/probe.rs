//! Sends one `tools/list` request with a random trace ID, and waits for its record.

use std::{
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use ureq::http::Request;

use super::{
    cluster::{get_items, get_text},
    report::Diagnosis,
    trail::TrailReader,
};
use crate::{
    envoy::Upstream,
    support::http::{self, Header},
};

const METHOD: &str = "tools/list";
/// A record that does not block its call is normally stored within 100 ms.
const RECORD_TIMEOUT: Duration = Duration::from_secs(5);
const POLL_INTERVAL: Duration = Duration::from_millis(200);

pub fn parse_url(text: &str) -> Result<String> {
    text.parse::<Upstream>().map(|_| text.into())
}

pub fn check_url(url: &str, headers: &[Header], trail: &TrailReader) -> Result<Vec<Diagnosis>> {
    let mut random_bytes = [0; 16];
    getrandom::fill(&mut random_bytes)?;
    let trace_id = hex::encode(random_bytes);
    let status = match http::build_agent(url).run(build_request(url, headers, &trace_id)?) {
        Ok(response) => response.status().as_u16(),
        Err(error) => {
            let fix =
                "check --url, and that the gateway is running and reachable from this machine";
            return Ok(vec![Diagnosis::error(format!("the request failed: {error}"), fix)]);
        }
    };
    let diagnosis = match wait_for_record(trail, &trace_id)? {
        Some(call) => diagnose_stored_call(status, &call),
        None => Diagnosis::error(
            format!(
                "the response had status {status}, but no record was stored within {RECORD_TIMEOUT:?}"
            ),
            suggest_fix_for_missing_record(status),
        ),
    };
    Ok(vec![diagnosis])
}

fn build_request(url: &str, headers: &[Header], trace_id: &str) -> Result<Request<String>> {
    let traceparent = format!("00-{trace_id}-{}-00", &trace_id[..16]);
    let mut request = Request::post(url)
        .header("content-type", "application/json")
        .header("accept", "application/json, text/event-stream")
        .header("traceparent", &traceparent);
    for (name, value) in headers {
        request = request.header(name, value);
    }
    // The filter reads the trace ID from `_meta` if a proxy removes the header.
    let params = json!({ "_meta": { "traceparent": traceparent } });
    let message =
        json!({ "jsonrpc": "2.0", "id": "weir-doctor", "method": METHOD, "params": params });
    Ok(request.body(message.to_string())?)
}

fn wait_for_record(trail: &TrailReader, trace_id: &str) -> Result<Option<Value>> {
    let deadline = Instant::now() + RECORD_TIMEOUT;
    loop {
        let calls = trail.list_recent_calls(METHOD).context("cannot read the stored records")?;
        let is_probe = |call: &&Value| call["request"]["trace_id"] == trace_id;
        let call = get_items(&calls).iter().find(is_probe);
        if call.is_some() || Instant::now() >= deadline {
            return Ok(call.cloned());
        }
        thread::sleep(POLL_INTERVAL);
    }
}

fn diagnose_stored_call(status: u16, call: &Value) -> Diagnosis {
    let message = format!(
        "the response had status {status}, and its record is stored as call {} (workload {}, server {})",
        get_text(&call["id"]),
        get_text(&call["workload"]),
        get_text(&call["server"]),
    );
    match status {
        404 | 405 => Diagnosis::warning(message, "check the path in --url"),
        500.. => Diagnosis::error(
            message,
            "the filter works, but the MCP server failed or is unreachable",
        ),
        // A server that requires a session or credentials responds with 400 or 401.
        _ => Diagnosis::ok(message),
    }
}

fn suggest_fix_for_missing_record(status: u16) -> &'static str {
    match status {
        300..=399 => "give the URL that the response redirects to",
        401 => "authentication runs before the filter, so give credentials with --header",
        403 => {
            "give credentials with --header; on Istio, every request also gets 403 if the proxy \
             could not pull the module"
        }
        500.. => {
            "read the proxy's log: the filter has no keys or valid rules, or the MCP server or the \
             collector is unreachable"
        }
        _ => {
            "either this URL bypasses the filter, or its records do not reach this collector; the \
             proxy's metrics weir_calls and weir_delivery_failures show which"
        }
    }
}
