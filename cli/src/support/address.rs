//! Parses the socket address of a listen option.

use std::net::SocketAddr;

pub fn parse_socket_address(text: &str) -> Result<SocketAddr, &'static str> {
    let numeric = text.replacen("localhost:", "127.0.0.1:", 1);
    numeric.parse().map_err(|_| "expected an address and a port, such as 127.0.0.1:8080")
}
