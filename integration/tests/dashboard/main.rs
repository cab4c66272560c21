//! The dashboard, its API, its metrics, and approvals.

mod access;
mod approvals;
mod browser;
mod chromium;
mod fixtures;
mod harness;
mod health;
mod live;
mod permits;
mod prometheus;
mod reports;
mod search;
mod sign_in_proxy;
mod token_estimate;
