//! General-purpose helpers that import no other module of this crate.

pub mod address;
pub mod http;
pub mod process_group;
pub mod rule_watch;
pub mod signals;
pub mod terminal;
