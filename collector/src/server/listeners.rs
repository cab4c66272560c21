//! The TCP listeners for the gRPC service and the health probes.

use std::{
    fs, io,
    net::{SocketAddr, TcpListener},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use tokio::sync::oneshot;
use tonic::transport::{Certificate, Identity, Server, ServerTlsConfig, server::TcpIncoming};

use crate::{
    CollectorState, Error, Result, error::format_with_sources, health, ingest::Ingest,
    net::bind_listener,
};

/// The time that in-flight requests get to finish at shutdown. Gateways retry the others.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(2);
const TCP_KEEPALIVE_INTERVAL: Duration = Duration::from_secs(60);

/// The paths of the PEM files for the gRPC listener.
pub struct TlsFiles {
    pub certificate: PathBuf,
    pub key: PathBuf,
    /// If set, a gateway must present a client certificate issued by this CA.
    pub client_ca: Option<PathBuf>,
}

/// The bound sockets of a collector. `bind` runs first, so that a port conflict fails startup.
pub struct Listeners {
    server: Server,
    grpc: TcpListener,
    health: Option<TcpListener>,
}

impl Listeners {
    pub fn bind(
        grpc: SocketAddr,
        health: Option<SocketAddr>,
        tls: Option<&TlsFiles>,
    ) -> Result<Self> {
        let server = build_grpc_server(tls)?;
        Ok(Self {
            server,
            grpc: bind_listener(grpc)?,
            health: health.map(bind_listener).transpose()?,
        })
    }

    /// Returns the bound addresses of the gRPC listener and of the health listener.
    pub fn get_addresses(&self) -> io::Result<(SocketAddr, Option<SocketAddr>)> {
        let health = self.health.as_ref().map(TcpListener::local_addr).transpose()?;
        Ok((self.grpc.local_addr()?, health))
    }

    pub async fn serve(
        self,
        ingest: Ingest,
        state: Arc<CollectorState>,
        stopped: oneshot::Receiver<()>,
    ) -> Result<()> {
        if let Some(listener) = self.health {
            let listener = tokio::net::TcpListener::from_std(listener)?;
            tokio::spawn(axum::serve(listener, health::build_router(state)).into_future());
        }
        let incoming = TcpIncoming::from(tokio::net::TcpListener::from_std(self.grpc)?)
            .with_nodelay(Some(true))
            .with_keepalive(Some(TCP_KEEPALIVE_INTERVAL));
        let (drain, draining) = oneshot::channel::<()>();
        let draining = async { _ = draining.await };
        let serving =
            self.server.serve_with_incoming_shutdown(ingest.into_routes(), incoming, draining);
        let deadline = async {
            _ = stopped.await;
            drop(drain);
            tokio::time::sleep(DRAIN_TIMEOUT).await;
        };
        tokio::select! {
            served = serving => Ok(served.map_err(io::Error::other)?),
            () = deadline => Ok(()),
        }
    }
}

fn build_grpc_server(tls: Option<&TlsFiles>) -> Result<Server> {
    let server = Server::builder();
    let Some(tls) = tls else { return Ok(server) };
    let read = |path: &PathBuf| fs::read(path).map_err(|cause| Error::in_file(path, cause));
    let identity = Identity::from_pem(read(&tls.certificate)?, read(&tls.key)?);
    let mut config = ServerTlsConfig::new().identity(identity).timeout(Duration::from_secs(10));
    if let Some(ca_path) = &tls.client_ca {
        config = config.client_ca_root(Certificate::from_pem(read(ca_path)?));
    }
    server.tls_config(config).map_err(|cause| {
        Error::Config(format!(
            "the TLS certificate, key or CA is invalid: {}",
            format_with_sources(&cause)
        ))
    })
}
