//! The modules of `weir` that the integration tests also use.

pub mod envoy;
pub mod support;
