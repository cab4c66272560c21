//! The approval requests, and the form that decides one.

use axum::response::{IntoResponse, Redirect};
use maud::{Markup, html};

use super::{
    APPROVALS_PATH,
    components::{
        Column::{Number, Text},
        Severity, render_badge, render_card, render_name, render_notice, render_relative_time,
        render_table, render_time,
    },
};
use crate::{
    approvals::{DecisionError, Request, State},
    dashboard::{
        access::User,
        http_error::HttpError,
        reports::approvals::{self, DecisionBody, Queue},
        request_context::{HttpResult, Parameters, RequestContext},
    },
    model::call_row::StringEnum,
    time::from_micros,
};

const LIFETIME_OPTIONS: [(&str, &str); 3] =
    [("15m", "15 minutes"), ("1h", "1 hour"), ("24h", "24 hours")];

fn render_optional_name(name: Option<&impl ToString>) -> Markup {
    html! {
        @if let Some(name) = name { (render_name(&name.to_string())) } @else { span.quiet { "none" } }
    }
}

fn format_url(request: &Request) -> String {
    format!("{APPROVALS_PATH}/{}", request.id)
}

fn render_state(request: &Request) -> Markup {
    let severity = match request.state {
        State::Pending => Severity::Warning,
        State::Approved | State::Used => Severity::Success,
        State::Denied => Severity::Error,
        State::Expired => Severity::Neutral,
    };
    render_badge(severity, request.state.as_str())
}

fn render_missing_approver_notice(context: &RequestContext) -> Markup {
    let message =
        "Nobody can approve yet. Create an approver's token with `weir keygen --approver NAME`.";
    html! { @if !context.access.has_approvers() { (render_notice(Severity::Neutral, message)) } }
}

/// Returns the cells that both lists share, followed by `other_cells`.
fn render_cells(request: &Request, other_cells: [Markup; 3]) -> [Markup; 7] {
    let [fifth, sixth, seventh] = other_cells;
    let [tool, server] = [&request.call.target, &request.call.server]
        .map(|name| render_optional_name(name.as_ref()));
    [
        html! { a href=(format_url(request)) { code { (request.id) } } },
        render_name(request.get_user()),
        html! { (tool) " " span.quiet { (server) } },
        render_optional_name(request.get_rule()),
        fifth,
        sixth,
        seventh,
    ]
}

pub fn render_list(context: &RequestContext) -> HttpResult {
    let queue = Queue::load(context)?;
    let render_age = |micros| render_relative_time(from_micros(micros), context.now);
    let pending = queue.pending.iter().map(|request| {
        let fingerprint = render_optional_name(request.call.fingerprint.as_ref());
        let button = html! { a.button href=(format_url(request)) { "Review" } };
        render_cells(request, [fingerprint, render_age(request.requested_at), button])
    });
    let decided = queue.decided.iter().map(|request| {
        let approver = render_optional_name(request.approver.as_ref());
        let age = request.decided_at.map(render_age).unwrap_or_default();
        render_cells(request, [render_state(request), approver, age])
    });
    let list_columns = |[fifth, sixth, seventh]: [_; 3]| {
        [Text("Request"), Text("Caller"), Text("Tool"), Text("Rule"), fifth, sixth, seventh]
    };
    let pending = render_table(
        list_columns([Text("Fingerprint"), Text("Requested"), Number("")]),
        pending,
        "Nothing is waiting. A call that matches a rule with the action `approve` appears here.",
    );
    let decided = render_table(
        list_columns([Text("State"), Text("Approver"), Text("Decided")]),
        decided,
        "No decisions yet.",
    );
    let hint = match queue.pending.len() as u64 {
        count if count < queue.pending_count => {
            format!("The newest {count} of {}.", queue.pending_count)
        }
        _ => String::new(),
    };
    let content = html! {
        (render_missing_approver_notice(context))
        (render_card("Waiting for a decision", &hint, pending))
        (render_card("Recently decided", "", decided))
    };
    super::render_page(context, "Approvals", html! {}, content)
}

pub fn render_request(context: &RequestContext) -> HttpResult {
    render_request_page(context, &Parameters::default(), None)
}

pub fn submit_decision(context: &RequestContext) -> HttpResult {
    let form = Parameters::parse(&context.body);
    Ok(match apply_decision(context, &form) {
        Ok(request) => Redirect::to(&format_url(&request)).into_response(),
        Err(error) => {
            (error.status, render_request_page(context, &form, Some(&error))?).into_response()
        }
    })
}

/// A token in `form` takes precedence over the request's own credential. Repeating the decision
/// that is in effect, as a double click does, succeeds and changes nothing.
fn apply_decision(context: &RequestContext, form: &Parameters) -> HttpResult<Request> {
    let unknown_token = || HttpError::forbidden("This token is not in the access file.");
    let user = match form.get("token") {
        Some(token) => Some(context.access.find_user_by_token(token).ok_or_else(unknown_token)?),
        None => context.user.as_ref(),
    };
    let (approved, resulting_states) = match form.get("decision").unwrap_or("") {
        "approve" => (true, &[State::Approved, State::Used][..]),
        "deny" => (false, &[State::Denied][..]),
        other => return Err(HttpError::bad_parameter("decision", other, "approve or deny")),
    };
    let decision = DecisionBody { approved, valid_for: form.get("valid_for").map(Into::into) };
    match approvals::decide_request(context, user, &decision)? {
        Err(DecisionError::Closed(_, state))
            if resulting_states.iter().any(|it| it.as_str() == state) =>
        {
            approvals::get_request(context)
        }
        result => Ok(result?),
    }
}

/// `form` has the values of a submission that failed with `error`.
fn render_request_page(
    context: &RequestContext,
    form: &Parameters,
    error: Option<&HttpError>,
) -> HttpResult {
    let request = approvals::get_request(context)?;
    let render_call_link = |id: &str| {
        html! {
            @if context.may_read { a href={ "/calls/" (id) } { code { (id) } } }
            @else { code { (id) } }
        }
    };
    let fields = html! {
        dl {
            dt { "State" } dd { (render_state(&request)) }
            dt { "Caller" } dd { bdi { (request.get_user()) } }
            dt { "Workspace" } dd { (render_optional_name(request.get_workspace())) }
            dt { "Server" } dd { (render_optional_name(request.call.server.as_ref())) }
            dt { "Tool" } dd { @if let Some(tool) = &request.call.target { bdi { (tool) } } }
            dt { "Rule" } dd { (render_optional_name(request.get_rule())) }
            dt { "Fingerprint" }
            dd { @if let Some(digest) = &request.call.fingerprint { code { (digest) } } }
            dt { "Requested" }
            dd { (render_time(from_micros(request.requested_at))) ", by call " (render_call_link(&request.id)) }
            @if let Some((approver, time)) = request.approver.as_ref().zip(request.decided_at) {
                dt { "Decided" } dd { (render_time(from_micros(time))) ", by " (render_name(approver)) }
            }
            @if let Some(id) = &request.used_by { dt { "Used by call" } dd { (render_call_link(id)) } }
            @else { dt { "Expires" } dd { (render_relative_time(from_micros(request.expires_at), context.now)) } }
        }
    };
    let content = html! {
        @if let Some(error) = error { (render_notice(Severity::Error, &error.message)) }
        (render_missing_approver_notice(context))
        .columns { (render_card("Request", "", fields)) (render_decision_form(context, &request, form)) }
    };
    super::render_page(context, "Approval request", html! { code { (request.id) } }, content)
}

fn render_decision_form(context: &RequestContext, request: &Request, form: &Parameters) -> Markup {
    let approver = context.user.as_ref().and_then(User::as_approver);
    let token_field = html! {
        @if approver.is_none() {
            label {
                "Your approver's token"
                input type="password" name="token" required autocomplete="off";
            }
        }
    };
    let error = approver.and_then(|approver| approver.check_may_approve(request).err());
    html! {
        @if request.state == State::Pending {
            (render_card("Decision", "An approval lets this caller make this exact call, once.", html! {
                p { "The trail never holds arguments. Ask the caller for them, and check them:" }
                pre { "weir approve " (request.id) " --check --arguments FILE" }
                @if let Some(error) = &error { (render_notice(Severity::Warning, &error.to_string())) }
                form.decision method="post" action=(format_url(request)) {
                    // Enter activates a form's first button, which must not decide the request.
                    button hidden disabled {}
                    (token_field)
                    label { "The decision holds for" select name="valid_for" {
                        @for (value, label) in LIFETIME_OPTIONS {
                            option value=(value) selected[form.get("valid_for") == Some(value)] { (label) }
                        }
                    } }
                    .actions {
                        button.primary name="decision" value="approve" disabled[error.is_some()] { "Approve once" }
                        button name="decision" value="deny" { "Deny" }
                    }
                }
            }))
        } @else if request.state == State::Approved {
            (render_card("Approved", "Until the caller repeats the call, you can revoke this.", html! {
                form.decision method="post" action=(format_url(request)) {
                    (token_field)
                    .actions { button name="decision" value="deny" { "Deny after all" } }
                }
            }))
        }
    }
}
