//! The server-rendered pages. They use no script, and `maud` escapes every value in them.

pub mod approvals;
pub mod call;
mod call_summary;
pub mod calls;
mod chart;
mod components;
pub mod feedback;
mod filter_form;
mod format;
pub mod health;
pub mod overview;
pub mod savings;
mod search_links;

use axum::response::{Html, IntoResponse, Response};
use components::{Severity, render_notice};
use maud::{DOCTYPE, Markup, html};

use super::{
    http_error::HttpError,
    request_context::{HttpResult, RequestContext},
};

const APPROVALS_PATH: &str = "/approvals";
const SECTIONS: [(&str, &str); 6] = [
    ("/", "Overview"),
    ("/calls", "Calls"),
    (APPROVALS_PATH, "Approvals"),
    ("/savings", "Savings"),
    ("/feedback", "Rule feedback"),
    ("/health", "Trail health"),
];

/// Renders `content` in the layout, with `actions` beside the title.
fn render_page(
    context: &RequestContext,
    title: &str,
    actions: Markup,
    content: Markup,
) -> HttpResult {
    let pending_count = context.read(|transaction| {
        crate::approvals::count_pending(transaction, context.now.as_microsecond())
    })?;
    let main = html! { .heading { h1 { (title) } (actions) } (content) };
    Ok(render_layout(Some(context), pending_count, title, main).into_response())
}

pub fn render_error_page(context: Option<&RequestContext>, error: &HttpError) -> Response {
    let title = error.status.canonical_reason().unwrap_or("Error");
    let main =
        html! { .heading { h1 { (title) } } (render_notice(Severity::Error, &error.message)) };
    (error.status, render_layout(context, 0, title, main)).into_response()
}

fn render_layout(
    context: Option<&RequestContext>,
    pending_count: u64,
    title: &str,
    main: Markup,
) -> Html<String> {
    let is_current = |context: &RequestContext, path: &str| {
        context.path.strip_prefix(path).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    };
    let markup = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · mcp-weir" }
                link rel="stylesheet" href="/style.css";
                link rel="icon" href="/icon.svg";
            }
            body {
                header {
                    a.brand href="/" {
                        img src="/icon.svg" alt="" width="24" height="24"; "mcp-weir"
                    }
                    @if let Some(context) = context {
                        nav aria-label="Sections" {
                            @for (path, label) in SECTIONS {
                                @if context.may_read || path == APPROVALS_PATH {
                                    @let current = is_current(context, path).then_some("page");
                                    a href=(path) aria-current=[current] {
                                        (label)
                                        @if path == APPROVALS_PATH && pending_count > 0 {
                                            span.count title="Waiting for a decision" { (pending_count) }
                                        }
                                    }
                                }
                            }
                        }
                        @if let Some(user) = &context.user { span.user { (user.name) } }
                    }
                }
                main { (main) }
                footer {
                    "Times are UTC. The trail holds no arguments and no results. "
                    "mcp-weir " (env!("CARGO_PKG_VERSION"))
                }
            }
        }
    };
    Html(markup.into_string())
}
