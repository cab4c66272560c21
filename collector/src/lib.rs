//! Verifies, stores, serves and exports the audit trail. The collector never receives a payload or
//! the digest key.

pub mod approvals;
pub mod dashboard;
mod error;
pub mod export;
pub mod files;
mod health;
pub mod ingest;
mod maintenance;
pub mod model;
pub mod net;
mod policy;
pub mod proof;
pub mod query;
mod server;
pub mod sinks;
mod state;
pub mod store;
pub mod time;
pub mod trust;
pub mod verification;
pub mod verify;

pub use error::{Error, Result};
pub use server::{Collector, Settings, TlsFiles};
pub use state::CollectorState;
pub use store::{Database, Store};
