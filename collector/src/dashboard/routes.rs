//! The routes of the dashboard and the roles that each requires.

use std::sync::Arc;

use axum::{
    Json, Router,
    body::Bytes,
    extract::{DefaultBodyLimit, State},
    http::{HeaderName, HeaderValue, StatusCode, header, request::Parts},
    middleware::map_response,
    response::{IntoResponse, Response},
    routing::{MethodFilter, MethodRouter, get, on},
};

use super::{
    AppState, ReaderPool, api,
    auth::Audience::{self, Readers, ReadersAndApprovers},
    download,
    http_error::HttpError,
    metrics, pages,
    request_context::{HttpResult, RequestContext},
};
use crate::health;

const MAX_BODY_BYTES: usize = 4096;

const HEADERS: [(HeaderName, &str); 4] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; \
         base-uri 'none'; frame-ancestors 'none'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    // `no-referrer` would blank the `Origin` of the dashboard's own forms.
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
];

type Handler = fn(&RequestContext) -> HttpResult;

pub fn build_router(state: Arc<AppState>) -> Router {
    use ReaderPool::{Monitoring, Pages, Searches};
    let read = |handler| build_route(MethodFilter::GET, Readers, Pages, handler);
    let search = |handler| build_route(MethodFilter::GET, Readers, Searches, handler);
    let review = |handler| build_route(MethodFilter::GET, ReadersAndApprovers, Pages, handler);
    let decide = |handler| build_route(MethodFilter::POST, ReadersAndApprovers, Pages, handler);
    let asset =
        |content_type, text: &'static str| get(([(header::CONTENT_TYPE, content_type)], text));
    Router::new()
        .route("/", review(pages::overview::render_page))
        .route("/calls", search(pages::calls::render_page))
        .route("/calls.csv", search(download::export_csv))
        .route("/calls.jsonl", search(download::export_json_lines))
        .route("/calls/{id}", read(pages::call::render_page))
        .route("/savings", read(pages::savings::render_page))
        .route("/health", read(pages::health::render_page))
        .route("/feedback", read(pages::feedback::render_page))
        .route("/approvals", review(pages::approvals::render_list))
        .route("/approvals/{id}", review(pages::approvals::render_request))
        .route("/approvals/{id}", decide(pages::approvals::submit_decision))
        .route("/api/v1/overview", read(api::get_overview))
        .route("/api/v1/calls", search(api::list_calls))
        .route("/api/v1/filter-values", read(api::get_filter_values))
        .route("/api/v1/savings", read(api::get_savings))
        .route("/api/v1/calls/{id}", read(api::get_call))
        .route("/api/v1/health", read(api::get_health))
        .route("/api/v1/feedback", read(api::get_feedback))
        .route("/api/v1/approvals", review(api::list_approvals))
        .route("/api/v1/approvals/{id}", review(api::get_approval))
        .route("/api/v1/approvals/{id}", decide(api::decide_approval))
        .route(
            "/metrics",
            build_route(MethodFilter::GET, Readers, Monitoring, metrics::get_metrics),
        )
        .route("/style.css", asset("text/css; charset=utf-8", include_str!("pages/style.css")))
        .route("/icon.svg", asset("image/svg+xml", include_str!("pages/icon.svg")))
        .fallback(review(|_| Err(HttpError::not_found("There is no such page."))))
        .with_state(state.clone())
        .merge(health::build_router(state.collector.clone()))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(map_response(async |mut response: Response| {
            let headers = HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value)));
            response.headers_mut().extend(headers);
            response
        }))
}

fn build_route(
    method: MethodFilter,
    audience: Audience,
    pool: ReaderPool,
    handler: Handler,
) -> MethodRouter<Arc<AppState>> {
    on(method, move |State(state): State<Arc<AppState>>, request: Parts, body: Bytes| {
        state.run_blocking(pool, move |state| {
            match RequestContext::authorize(state, &request, body, audience) {
                Ok(context) => handler(&context)
                    .unwrap_or_else(|error| render_error(&request, Some(&context), &error)),
                Err(error) => render_error(&request, None, &error),
            }
        })
    })
}

fn render_error(request: &Parts, context: Option<&RequestContext>, error: &HttpError) -> Response {
    let path = request.uri.path();
    let mut response = if path.starts_with("/api/") || path == "/metrics" {
        (error.status, Json(serde_json::json!({ "error": error.message }))).into_response()
    } else {
        pages::render_error_page(context, error)
    };
    if error.status == StatusCode::UNAUTHORIZED {
        let challenge = HeaderValue::from_static("Basic realm=\"mcp-weir\", charset=\"UTF-8\"");
        response.headers_mut().insert(header::WWW_AUTHENTICATE, challenge);
    }
    response
}
