//! Streams all calls that match a filter. Each page has its own snapshot and reader permit, so a
//! slow client holds neither.

use std::io;

use axum::{body::Body, http::header, response::IntoResponse};
use futures::{StreamExt, stream};
use weir_audit::Digest;

use super::{
    AppState, ReaderPool,
    reports::calls,
    request_context::{HttpResult, RequestContext},
};
use crate::{
    Result,
    model::{
        call_row::StringEnum,
        filter::Filter,
        view::{CallView, write_json_line},
    },
    query::{self, Page},
    time,
};

const CALLS_PER_PAGE: u32 = 1000;
const CSV_HEADER: &str = "id,time,workload,workspace,caller,server,method,tool,decision,rule,\
    status,findings,duration_micros,bytes_saved,fingerprint,cause,observed,bytes_would_save\n";

type Encode = fn(&[CallView]) -> io::Result<Vec<u8>>;

pub fn export_csv(context: &RequestContext) -> HttpResult {
    stream_download(context, "csv", "text/csv; charset=utf-8", CSV_HEADER, |calls| {
        let mut out = csv::Writer::from_writer(Vec::new());
        for call in calls {
            out.write_record(format_cells(call).map(escape_formulas))?;
        }
        out.into_inner().map_err(csv::IntoInnerError::into_error)
    })
}

pub fn export_json_lines(context: &RequestContext) -> HttpResult {
    stream_download(context, "jsonl", "application/jsonl", "", |calls| {
        let mut out = Vec::new();
        calls.iter().try_for_each(|call| write_json_line(&mut out, call))?;
        Ok(out)
    })
}

fn stream_download(
    context: &RequestContext,
    extension: &str,
    content_type: &str,
    preamble: &str,
    encode: Encode,
) -> HttpResult {
    let filter = calls::parse_filter(context, &[])?;
    // An error in the first page sets the status code. A later error aborts the connection.
    let (first, next) = encode_page(&context.state, &filter, u64::MAX, encode)?;
    let first = [preamble.as_bytes(), &first].concat();
    let state = context.state.clone();
    let rest = stream::try_unfold(next, move |before| {
        let (state, filter) = (state.clone(), filter.clone());
        state.run_blocking(ReaderPool::Searches, move |state| {
            before.map(|before| encode_page(state, &filter, before, encode)).transpose()
        })
    });
    let disposition = format!("attachment; filename=\"calls.{extension}\"");
    let headers =
        [(header::CONTENT_TYPE, content_type), (header::CONTENT_DISPOSITION, &disposition)];
    Ok((headers, Body::from_stream(stream::iter([Ok(first)]).chain(rest))).into_response())
}

/// Returns the encoded calls, and the `before` of the next page.
fn encode_page(
    state: &AppState,
    filter: &Filter,
    before: u64,
    encode: Encode,
) -> Result<(Vec<u8>, Option<u64>)> {
    let read = |transaction: &mut _| {
        query::list_calls(transaction, filter, Page::Before(before), CALLS_PER_PAGE)
    };
    let calls = state.collector.store.read(read)?;
    Ok((encode(&calls)?, calls.get(CALLS_PER_PAGE as usize - 1).map(CallView::get_position)))
}

fn format_cells(call: &CallView) -> [String; 18] {
    let (row, savings) = (&call.row, call.row.get_savings());
    let text = |text: &Option<String>| text.clone().unwrap_or_default();
    [
        row.id.to_string(),
        time::format_rfc3339(row.time),
        row.workload.clone(),
        text(&row.workspace),
        text(&row.caller),
        text(&row.server),
        text(&row.method),
        text(&row.tool),
        row.get_decision().as_str().into(),
        call.get_rule().unwrap_or_default().into(),
        row.status.as_str().into(),
        row.iter_finding_kinds().collect::<Vec<_>>().join(" "),
        row.duration.map(|micros| micros.to_string()).unwrap_or_default(),
        savings.saved.to_string(),
        call.get_fingerprint().map(Digest::to_string).unwrap_or_default(),
        row.details.cause.map(|cause| cause.to_string()).unwrap_or_default(),
        row.details.observed.to_string(),
        savings.would_save.to_string(),
    ]
}

/// Inserts `'` wherever a spreadsheet could start a formula, which includes the text after a
/// semicolon or a tab, since some split cells there.
fn escape_formulas(cell: String) -> String {
    let mut text = String::with_capacity(cell.len());
    for piece in cell.split_inclusive([';', '\t', '\r', '\n']) {
        if piece.trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@', '\t', '\r']) {
            text.push('\'');
        }
        text.push_str(piece);
    }
    text
}
