//! Simulates the two kubelet endpoints that `weir doctor` reaches through the API server.

use std::{net::SocketAddr, sync::Arc};

use futures::{SinkExt, StreamExt};
use serde_json::json;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};
use tokio_rustls::TlsAcceptor;
use tokio_tungstenite::tungstenite::{
    Message,
    handshake::server::{Request, Response},
};
use weir_integration::{MockServer, RUNTIME, Reply, pki::Authority};

use crate::cluster::Cluster;

fn build_tls_config() -> rustls::ServerConfig {
    Authority::generate().issue("localhost").build_server_config()
}

fn register_node(cluster: &Cluster, name: &str, kubelet_address: SocketAddr) {
    cluster.replace_object(&json!({
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": { "name": name },
        "status": {
            "addresses": [{ "type": "InternalIP", "address": kubelet_address.ip() }],
            "daemonEndpoints": { "kubeletEndpoint": { "Port": kubelet_address.port() } },
        },
    }));
}

/// Registers the node `name`. The reply of the returned server is the log of each of its pods.
pub fn start_log_node(cluster: &Cluster, name: &str) -> MockServer {
    let kubelet = MockServer::start_tls(build_tls_config());
    kubelet.set_reply(Reply::new(200, ""));
    register_node(cluster, name, kubelet.address);
    kubelet
}

/// Registers the node `name`, which forwards the port `pod_port` of its pods to `target`.
pub fn start_forwarding_node(cluster: &Cluster, name: &str, pod_port: u16, target: SocketAddr) {
    let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    register_node(cluster, name, listener.local_addr().unwrap());
    let acceptor = TlsAcceptor::from(Arc::new(build_tls_config()));
    RUNTIME.spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            tokio::spawn(forward_connection(acceptor.clone(), socket, pod_port, target));
        }
    });
}

/// Each WebSocket message starts with its channel: 0 for data, and 1 for errors. The first message
/// of each channel is the port number.
async fn forward_connection(
    acceptor: TlsAcceptor,
    socket: TcpStream,
    pod_port: u16,
    target: SocketAddr,
) -> anyhow::Result<()> {
    let accept_protocol = |_: &Request, mut response: Response| {
        response
            .headers_mut()
            .insert("sec-websocket-protocol", "v4.channel.k8s.io".parse().unwrap());
        Ok(response)
    };
    let mut websocket =
        tokio_tungstenite::accept_hdr_async(acceptor.accept(socket).await?, accept_protocol)
            .await?;
    let build_message = |channel: u8, bytes: &[u8]| Message::binary([&[channel], bytes].concat());
    for channel in [0, 1] {
        websocket.send(build_message(channel, &pod_port.to_le_bytes())).await?;
    }
    let (mut pod, mut buffer) = (TcpStream::connect(target).await?, [0; 4096]);
    loop {
        tokio::select! {
            Some(Ok(Message::Binary(bytes))) = websocket.next() => pod.write_all(&bytes[1..]).await?,
            Ok(length @ 1..) = pod.read(&mut buffer) => websocket.send(build_message(0, &buffer[..length])).await?,
            else => return Ok(()),
        }
    }
}
