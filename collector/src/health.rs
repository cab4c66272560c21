//! Liveness and readiness probes. They need no authentication and expose no trail data.

use std::sync::Arc;

use axum::{Router, extract::State, http::StatusCode, routing::get};

use crate::CollectorState;

pub fn build_router(state: Arc<CollectorState>) -> Router {
    Router::new()
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(handle_readiness_probe))
        .with_state(state)
}

async fn handle_readiness_probe(
    State(state): State<Arc<CollectorState>>,
) -> (StatusCode, &'static str) {
    if state.store.is_writable() {
        (StatusCode::OK, "ok\n")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "the last database write failed\n")
    }
}
