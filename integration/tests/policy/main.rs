//! Tests the policy through real Envoys: limits, `after` conditions, enforced pins and resources.

mod after;
mod cluster;
mod commands;
mod fixtures;
mod limits;
mod pins;
mod reporting;
mod resources;
