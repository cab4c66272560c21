//! A minimal authenticating reverse proxy on loopback, which treats every client as one user.

use std::{
    fs,
    io::{self, BufRead, BufReader, Write},
    net::{Shutdown, SocketAddr, TcpListener, TcpStream},
    thread,
};

use serde_json::json;
use sha2::{Digest, Sha256};
use weir_integration::installation::Installation;

const PROXY_TOKEN: &str = "the token of the test proxy";

/// Makes the dashboard of `installation` trust the proxy, with `user` as an approver, and starts the proxy.
/// It runs until the test process exits.
pub fn start_sign_in_proxy(
    installation: &Installation,
    dashboard: SocketAddr,
    user: &'static str,
) -> SocketAddr {
    let token_hash = hex::encode(Sha256::digest(PROXY_TOKEN));
    let access = json!({
        "version": 1,
        "proxy": { "user_header": "x-forwarded-email", "token_sha256": token_hash, "everyone_reads": true },
        "users": [{ "name": user, "roles": ["approver"] }],
    });
    fs::write(installation.get_path("access.yaml"), access.to_string()).unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            thread::spawn(move || forward_request(&client, dashboard, user));
        }
    });
    address
}

/// Forwards one request with the upstream's `Host`, as most proxies do by default.
fn forward_request(client: &TcpStream, dashboard: SocketAddr, user: &str) -> io::Result<()> {
    let (mut reader, mut head) = (BufReader::new(client.try_clone()?), String::new());
    for line in (&mut reader).lines() {
        match line? {
            line if line.is_empty() => break,
            line if ["host:", "connection:"]
                .iter()
                .any(|name| line.to_lowercase().starts_with(name)) => {}
            line => head += &format!("{line}\r\n"),
        }
    }
    let mut upstream = TcpStream::connect(dashboard)?;
    write!(
        upstream,
        "{head}host: {dashboard}\r\nconnection: close\r\nx-forwarded-email: {user}\r\n\
         x-weir-proxy-token: {PROXY_TOKEN}\r\n\r\n"
    )?;
    let mut body_writer = upstream.try_clone()?;
    thread::spawn(move || io::copy(&mut reader, &mut body_writer));
    io::copy(&mut upstream, &mut &*client)?;
    client.shutdown(Shutdown::Both)
}
