//! Helpers for network addresses and TCP listeners.

use std::net::{IpAddr, SocketAddr, TcpListener};

use crate::{Error, Result};

/// Returns whether `host`, in URL syntax (IPv6 addresses in brackets), is a loopback host.
pub fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host.eq_ignore_ascii_case("localhost") || address.is_ok_and(|ip| ip.is_loopback())
}

pub(crate) fn bind_listener(address: SocketAddr) -> Result<TcpListener> {
    let listener = TcpListener::bind(address)
        .map_err(|cause| Error::Config(format!("cannot listen on {address}: {cause}")))?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}
