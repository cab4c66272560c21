//! The inspection steps that apply to messages in both directions.

mod policy;
mod rewrite;

pub(super) use policy::apply_decision;
pub(super) use rewrite::{MessageRewriter, merge_findings, rewrite_messages};
