//! The JSON API. It shows the same reports as the pages.

use axum::{Json, response::IntoResponse};
use serde::Serialize;

use super::{
    http_error::HttpError,
    reports::{
        approvals, calls, feedback::Feedback, health::Health, overview::Overview,
        savings::SavingsReport,
    },
    request_context::{HttpResult, RequestContext},
};

fn respond_json(report: impl Serialize) -> HttpResult {
    Ok(Json(report).into_response())
}

pub fn get_overview(context: &RequestContext) -> HttpResult {
    respond_json(Overview::load(context)?)
}

pub fn list_calls(context: &RequestContext) -> HttpResult {
    respond_json(calls::search_calls(context)?)
}

pub fn get_call(context: &RequestContext) -> HttpResult {
    respond_json(calls::CallDetail::load(context)?)
}

pub fn get_filter_values(context: &RequestContext) -> HttpResult {
    respond_json(calls::FilterValues::load(context)?)
}

pub fn get_savings(context: &RequestContext) -> HttpResult {
    respond_json(SavingsReport::load(context)?)
}

pub fn get_health(context: &RequestContext) -> HttpResult {
    respond_json(Health::load(context)?)
}

pub fn get_feedback(context: &RequestContext) -> HttpResult {
    respond_json(Feedback::load(context)?)
}

pub fn list_approvals(context: &RequestContext) -> HttpResult {
    respond_json(approvals::Queue::load(context)?)
}

pub fn get_approval(context: &RequestContext) -> HttpResult {
    respond_json(approvals::get_request(context)?)
}

pub fn decide_approval(context: &RequestContext) -> HttpResult {
    let decision = serde_json::from_slice(&context.body).map_err(|cause| {
        HttpError::bad_request(format!("expected a body such as {{\"approved\": true}}: {cause}"))
    })?;
    respond_json(approvals::decide_request(context, context.user.as_ref(), &decision)??)
}
