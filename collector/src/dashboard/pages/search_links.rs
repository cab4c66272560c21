//! Links to the list of calls.

use jiff::Timestamp;
use maud::{Markup, html};

use super::{components::render_name, format::format_time};
use crate::{
    dashboard::{reports::period::Period, request_context::Parameters},
    model::{call_row::StringEnum, filter::NameField},
};

pub const CALLS_PATH: &str = "/calls";

/// The filters of the current page. Each link adds or replaces one, and keeps the others.
#[derive(Clone, Default)]
pub struct SearchLinks(pub Parameters);

impl SearchLinks {
    pub fn from_period(period: &Period) -> Self {
        Self::default().with_time("since", period.since)
    }

    pub fn with(&self, name: &str, value: &str) -> Self {
        Self(self.0.with(name, value))
    }

    pub fn with_time(&self, name: &str, time: Timestamp) -> Self {
        self.with(name, &format_time(time, "%FT%TZ"))
    }

    pub fn to_url(&self) -> String {
        self.0.to_url(CALLS_PATH)
    }

    pub fn render_link(&self, name: &str, value: &str) -> Markup {
        html! { a href=(self.with(name, value).to_url()) { (render_name(value)) } }
    }

    /// Links `value`, or the placeholder of `field` if the call has none.
    pub fn render_field(&self, field: NameField, value: Option<&str>) -> Markup {
        let link = self.render_link(field.as_str(), value.unwrap_or(field.get_placeholder()));
        html! { span.quiet[value.is_none()] { (link) } }
    }

    pub fn render_tool(&self, server: &str, tool: &str) -> Markup {
        let links = if server.is_empty() { self.clone() } else { self.with("server", server) };
        html! { (links.render_link("tool", tool)) " " span.quiet { (render_name(server)) } }
    }
}
