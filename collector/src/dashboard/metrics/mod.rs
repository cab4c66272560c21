//! Prometheus metrics. They describe the whole trail, so every replica reports the same traffic.

mod counters;
mod gauges;

use axum::{http::header, response::IntoResponse};
pub use counters::Metrics;
use prometheus::{Registry, TextEncoder, core::Collector};

use super::request_context::{HttpResult, RequestContext};

fn register<T: Collector + Clone + 'static>(
    registry: &Registry,
    metric: prometheus::Result<T>,
) -> T {
    let metric = metric.expect("the metric name is valid");
    registry.register(Box::new(metric.clone())).expect("the metric name is unique");
    metric
}

/// Responds even if the store is unavailable, since that must raise an alert.
pub fn get_metrics(context: &RequestContext) -> HttpResult {
    let families = [context.state.metrics.registry.gather(), gauges::read_gauges(context).gather()];
    let text = TextEncoder.encode_to_string(&families.concat()).expect("no metric family is empty");
    Ok(([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], text).into_response())
}
