//! The reports that the pages and the API present. Each is read from one snapshot.

pub mod approvals;
pub mod calls;
pub mod feedback;
pub mod gateways;
pub mod health;
pub mod overview;
pub mod period;
pub mod refetches;
pub mod savings;
pub mod statistics;
