//! Lists and decides approval requests.

use serde::{Deserialize, Serialize};

use crate::{
    approvals::{self, DecisionError, Request},
    dashboard::{
        access::User,
        http_error::HttpError,
        request_context::{HttpResult, RequestContext},
    },
    time::{self, DAY},
};

const MAX_PENDING_ROWS: u64 = 200;
const MAX_DECIDED_ROWS: u64 = 50;
const DEFAULT_LIFETIME: &str = "15m";

#[derive(Serialize)]
pub struct Queue {
    pub pending_count: u64,
    pub pending: Vec<Request>,
    pub decided: Vec<Request>,
}

impl Queue {
    pub fn load(context: &RequestContext) -> HttpResult<Self> {
        context.read(|transaction| {
            Ok(Self {
                pending_count: approvals::count_pending(transaction, context.now.as_microsecond())?,
                pending: approvals::list_pending(
                    transaction,
                    context.now.as_microsecond(),
                    MAX_PENDING_ROWS,
                )?,
                decided: approvals::list_decided(
                    transaction,
                    context.now.as_microsecond(),
                    MAX_DECIDED_ROWS,
                )?,
            })
        })
    }
}

pub fn get_request(context: &RequestContext) -> HttpResult<Request> {
    let id = context.parse_path_id()?;
    Ok(context
        .read(|transaction| approvals::get_request(transaction, id, context.now.as_microsecond()))?
        .ok_or(DecisionError::Unknown(id))?)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DecisionBody {
    pub approved: bool,
    pub valid_for: Option<String>,
}

/// Records the decision of `user`. The inner error means that the request does not permit it.
pub fn decide_request(
    context: &RequestContext,
    user: Option<&User>,
    decision: &DecisionBody,
) -> HttpResult<Result<Request, DecisionError>> {
    let user = user.ok_or_else(|| HttpError::forbidden("Deciding needs an approver's token."))?;
    let approver = user.as_approver().ok_or_else(|| {
        HttpError::forbidden(format!("{} does not have the role `approver`.", user.name))
    })?;
    let text = decision.valid_for.as_deref().unwrap_or(DEFAULT_LIFETIME);
    let lifetime =
        time::parse_duration(text).ok().and_then(|age| i64::try_from(age.as_micros()).ok());
    let lifetime = lifetime.filter(|&micros| micros <= DAY).ok_or_else(|| {
        HttpError::bad_parameter("valid_for", text, "a length of time up to 24h, such as 15m")
    })?;
    let (id, collector) = (context.parse_path_id()?, &context.state.collector);
    let decide = |transaction: &mut _| {
        collector.decide_request(transaction, id, &approver, decision.approved, lifetime)
    };
    let failure_message =
        "The store failed, so the decision may not be recorded. Look at the request again.";
    collector.store.write(decide).map_err(|cause| HttpError::unavailable(failure_message, &cause))
}
