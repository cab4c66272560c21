//! JSON views of the trail, shared by the command line, the export, the API and the sinks.

mod call;
pub(crate) mod event;
pub(crate) mod ocsf;
mod readable;
mod record;

use std::io::{self, Write};

pub use call::{CallView, find_deciding_rule};
pub use readable::{AsJson, JsonView};
pub use record::{BatchView, RecordView};

/// Writes `value` as one line of JSON Lines.
pub fn write_json_line(out: &mut impl Write, value: &impl serde::Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *out, value)?;
    out.write_all(b"\n")
}
