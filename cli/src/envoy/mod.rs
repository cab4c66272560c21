//! A standalone Envoy: its generated configuration, its process and its admin interface.

mod admin;
mod bootstrap;
mod filter_resource;
mod hosts;
mod process;
mod upstream;

pub use admin::AdminClient;
pub use bootstrap::Bootstrap;
pub use filter_resource::FilterResource;
pub use hosts::{configure_hosts, parse_host_name};
pub use process::{Envoy, build_command};
pub use upstream::Upstream;
