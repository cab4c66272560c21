//! Finds credentials that have no format of their own, by parsing the syntax around their label.
//!
//! A detector in `rules/detectors/secrets.yaml` names one of the `parse_*` functions as its `parser`.
//! Each function appends its matches to `Candidate::spans`, and returns `None` to stop early.

mod assignment;
mod cookie;
mod literal;
mod name;
mod record;
mod snapshot;
mod url;
mod value;

pub use assignment::{parse_assignment, parse_token_assignment};
pub use cookie::parse_cookie_header;
pub use literal::{is_masked, is_password, is_stand_in};
pub use snapshot::parse_snapshot_field;
pub use url::parse_url_password;
