//! Parses, trims and scans MCP messages, and evaluates the policy on them.
//!
//! The crate performs no I/O: callers pass in bytes and the current time, and receive decisions.

#![deny(clippy::expect_used, clippy::indexing_slicing, clippy::panic, clippy::unwrap_used)]

pub mod canonical;
pub mod config;
pub mod exchange;
pub mod identity;
pub mod limits;
pub mod pins;
pub mod policy;
pub mod reshape;
pub mod rules;
pub mod scan;
pub mod wire;
