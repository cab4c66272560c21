//! The HTTP server that the mock server and the tap are built on.

use std::{io, net::SocketAddr};

use hyper::{Request, Response, body::Incoming, service::service_fn};
use hyper_util::{
    rt::{TokioExecutor, TokioIo},
    server::conn::auto,
};
use tokio::{
    net::TcpSocket,
    task::{JoinHandle, JoinSet},
};
use tokio_rustls::TlsAcceptor;
use tokio_util::either::Either;

use crate::{RUNTIME, body::BoxedBody};

/// Closes its port and its connections on drop.
pub(crate) struct Server {
    pub address: SocketAddr,
    accept_task: JoinHandle<()>,
}

impl Server {
    pub fn start<F>(
        tls: Option<TlsAcceptor>,
        handle: impl Fn(Request<Incoming>) -> F + Clone + Send + 'static,
    ) -> Self
    where
        F: Future<Output = io::Result<Response<BoxedBody>>> + Send + 'static,
    {
        let _runtime = RUNTIME.enter();
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let listener = socket.listen(4096).unwrap();
        let address = listener.local_addr().unwrap();
        let accept_task = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((socket, _)) = listener.accept().await {
                while connections.try_join_next().is_some() {}
                let (tls, handle) = (tls.clone(), handle.clone());
                connections.spawn(async move {
                    socket.set_nodelay(true)?;
                    let stream = match tls {
                        Some(tls) => Either::Left(tls.accept(socket).await?),
                        None => Either::Right(socket),
                    };
                    auto::Builder::new(TokioExecutor::new())
                        .serve_connection(TokioIo::new(stream), service_fn(handle))
                        .await
                });
            }
        });
        Self { address, accept_task }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.accept_task.abort();
    }
}
