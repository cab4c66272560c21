//! The filter form of the list of calls.

use maud::{Markup, html};
use weir_audit::proto::Decision;

use super::{format::format_label, search_links::CALLS_PATH};
use crate::{
    dashboard::{reports::calls::FilterValues, request_context::Parameters},
    model::call_row::{Cause, Status, StringEnum},
};

/// The fields that a narrow screen shows even if they are empty.
const PRIMARY_FIELDS: [&str; 2] = ["tool", "finding"];

pub fn render_filter_form(filters: &Parameters, values: &FilterValues) -> Markup {
    let render_label = |name: &str, control: Markup| {
        let is_optional = filters.get(name).is_none() && !PRIMARY_FIELDS.contains(&name);
        html! { label.optional[is_optional] { (format_label(name)) (control) } }
    };
    let render_input = |name: &str, example: &str, suggestions: &[String]| {
        let list_id = (!suggestions.is_empty()).then(|| format!("{name}-values"));
        html! {
            (render_label(name, html! {
                input name=(name) value=[filters.get(name)] placeholder=(example) list=[&list_id]
                    spellcheck="false" autocapitalize="off";
            }))
            @if let Some(id) = &list_id {
                datalist id=(id) { @for value in suggestions { option value=(value) {} } }
            }
        }
    };
    let render_select = |name: &str, mut options: Vec<String>| {
        // A URL may give several values, or another spelling, which a new search must keep.
        let selected = filters.get(name);
        options
            .extend(selected.filter(|value| !options.iter().any(|it| it == value)).map(Into::into));
        render_label(
            name,
            html! {
                select name=(name) {
                    option value="" { "any" }
                    @for option in &options { option selected[selected == Some(option)] { (option) } }
                }
            },
        )
    };
    let causes = Cause::iter_all().map(|cause| cause.to_string().replace('_', " "));
    html! {
        form.card.filters action=(CALLS_PATH) role="search" {
            (render_input("since", "24h, or 2027-01-31", &[]))
            (render_input("until", "2027-01-31 12:00", &[]))
            (render_input("caller", "anonymous", &[]))
            (render_input("tool", "delete_*", &[]))
            (render_input("finding", "secret, card", &values.findings))
            (render_input("rule", "", &values.rules))
            (render_select("decision", list_names::<Decision>()))
            (render_select("status", list_names::<Status>()))
            (render_select("cause", causes.collect()))
            @for name in ["workspace", "server", "method", "fingerprint"] { (render_input(name, "", &[])) }
            @for name in ["workload", "id"] {
                @if filters.get(name).is_some() { (render_input(name, "", &[])) }
            }
            .actions {
                button.primary { "Filter" }
                @if !filters.pairs.is_empty() { a href=(CALLS_PATH) { "Clear" } }
                label.more { input type="checkbox"; "All filters" }
            }
        }
    }
}

fn list_names<T: StringEnum>() -> Vec<String> {
    T::ALL.iter().map(|&(_, name)| name.into()).collect()
}
