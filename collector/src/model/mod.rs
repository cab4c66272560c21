//! The collector's data types: stored batches, call rows, filters and JSON views. It has no SQL.

pub mod batch;
pub mod call_row;
pub mod filter;
pub mod view;
