//! Tests of the filter in a real Envoy. They form one binary so that they can share Envoy processes.

mod common;
mod delivery;
mod encodings;
mod end_to_end;
mod identity;
mod isolation;
mod known_defects;
mod limits;
mod message_kinds;
mod no_payload;
mod non_mcp_traffic;
mod outcomes;
mod pushes;
mod refusals;
mod revisions;
mod sdks;
mod streams;
mod weir_run;
