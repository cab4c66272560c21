//! A proxy between Envoy and the collector that captures gRPC traffic and injects faults.

use std::{
    collections::HashSet,
    io,
    net::SocketAddr,
    sync::{Arc, Mutex},
};

use http_body_util::{BodyExt, Full};
use hyper::{
    Request, Response,
    body::{Bytes, Incoming},
};
use hyper_util::{
    client::legacy::{Client, connect::HttpConnector},
    rt::TokioExecutor,
};
use prost::Message;
use weir_audit::proto::{Ack, Batch, Receipt, Record};

use crate::{body::BoxedBody, server::Server};

/// The length of the compression flag and the length field that precede each gRPC message.
const GRPC_PREFIX: usize = 5;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum LinkState {
    #[default]
    Up,
    /// Batches fail immediately and do not reach the collector.
    Down,
    /// Batches get no response and do not reach the collector.
    Unresponsive,
    /// The collector stores each batch, but Envoy receives a failure.
    DropsAcks,
}

#[derive(Default)]
struct State {
    link: LinkState,
    collector: Option<SocketAddr>,
    sent: Vec<Batch>,
    bytes: Vec<u8>,
    stored: Vec<Record>,
    stored_positions: HashSet<(Vec<u8>, u64)>,
}

pub struct Tap {
    state: Arc<Mutex<State>>,
    server: Server,
}

impl Tap {
    pub(crate) fn start() -> Self {
        let state = Arc::<Mutex<State>>::default();
        let mut connector = HttpConnector::new();
        connector.set_nodelay(true);
        let client = Client::builder(TokioExecutor::new()).http2_only(true).build(connector);
        let shared = state.clone();
        let server = Server::start(None, move |request| {
            relay_request(shared.clone(), client.clone(), request)
        });
        Self { state, server }
    }

    pub(crate) fn get_address(&self) -> SocketAddr {
        self.server.address
    }

    pub(crate) fn set_collector(&self, collector: Option<SocketAddr>) {
        self.state.lock().unwrap().collector = collector;
    }

    pub fn set_link_state(&self, link: LinkState) {
        self.state.lock().unwrap().link = link;
    }

    /// Lists every batch that Envoy sent, including retries.
    pub fn list_batches(&self) -> Vec<Batch> {
        self.state.lock().unwrap().sent.clone()
    }

    /// Returns the headers and bodies of all requests that Envoy sent.
    pub fn get_captured_bytes(&self) -> Vec<u8> {
        self.state.lock().unwrap().bytes.clone()
    }

    /// Lists the acknowledged records in order. A retried batch counts once.
    pub fn list_records(&self) -> Vec<Record> {
        self.state.lock().unwrap().stored.clone()
    }

    /// Discards the captured traffic.
    pub fn clear(&self) {
        let mut state = self.state.lock().unwrap();
        (state.sent, state.bytes, state.stored) = Default::default();
    }
}

async fn relay_request(
    state: Arc<Mutex<State>>,
    client: Client<HttpConnector, Full<Bytes>>,
    request: Request<Incoming>,
) -> io::Result<Response<BoxedBody>> {
    let connection_reset = || io::Error::from(io::ErrorKind::ConnectionReset);
    let (mut head, body) = request.into_parts();
    let body = body.collect().await.map_err(io::Error::other)?.to_bytes();
    let batch = Batch::decode(&body[GRPC_PREFIX..])?;
    let (link, collector) = {
        let mut state = state.lock().unwrap();
        state.bytes.extend(format!("{head:?}").bytes().chain(body.clone()));
        state.sent.push(batch.clone());
        (state.link, state.collector)
    };
    let collector = match link {
        LinkState::Up | LinkState::DropsAcks => collector.ok_or_else(connection_reset)?,
        LinkState::Down => return Err(connection_reset()),
        LinkState::Unresponsive => std::future::pending().await,
    };
    head.uri = format!("http://{collector}{}", head.uri.path()).parse().unwrap();

    // A separate task records the batch even if Envoy cancels the request meanwhile.
    let forwarding = tokio::spawn(async move {
        let response = client.request(Request::from_parts(head, Full::new(body))).await?;
        let (head, body) = response.into_parts();
        let body = body.collect().await?;
        let (trailers, ack) = (body.trailers().cloned(), body.to_bytes());
        let receipt = Ack::decode(ack.get(GRPC_PREFIX..).unwrap_or_default())?.receipt();
        if receipt == Receipt::Stored {
            let mut state = state.lock().unwrap();
            for (number, record) in (batch.first..).zip(&batch.records) {
                if state.stored_positions.insert((batch.chain_id.to_vec(), number)) {
                    state.stored.push(Record::decode(&record[..])?);
                }
            }
        }
        let body = Full::new(ack).with_trailers(async { trailers.map(Ok) });
        anyhow::Ok(Response::from_parts(head, body.map_err(|never| match never {}).boxed_unsync()))
    });
    let response = forwarding.await?.map_err(io::Error::other)?;
    if link == LinkState::DropsAcks { Err(connection_reset()) } else { Ok(response) }
}
