//! Helpers for standard input and output.

use std::{
    fmt, fs,
    io::{self, Write},
    path::Path,
};

use anyhow::Context;

/// Reads the file at `path`, or standard input if `path` is `-`.
pub fn read_input(path: &Path) -> anyhow::Result<String> {
    let text = match path.to_str() {
        Some("-") => io::read_to_string(io::stdin()),
        _ => fs::read_to_string(path),
    };
    text.with_context(|| format!("cannot read {}", path.display()))
}

/// Prints a line and ignores a broken pipe, so the command completes and keeps its exit code.
#[macro_export]
macro_rules! print_line {
    ($($line:tt)*) => {
        $crate::support::terminal::write_line(format_args!($($line)*))
    };
}
pub use print_line;

pub fn write_line(line: fmt::Arguments<'_>) -> io::Result<()> {
    writeln!(io::stdout(), "{line}")
        .or_else(|error| if is_closed_pipe(&error) { Ok(()) } else { Err(error) })
}

/// Returns whether `error` was caused by closed standard output, as in `weir events | head`.
pub fn is_stdout_closed(error: &anyhow::Error) -> bool {
    match error.downcast_ref() {
        Some(weir_collector::Error::Io(cause)) => is_closed_pipe(cause),
        _ => error.downcast_ref().is_some_and(is_closed_pipe),
    }
}

fn is_closed_pipe(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::BrokenPipe
}
