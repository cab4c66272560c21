//! The client and the server of the `Collector` gRPC service.

use tonic::{Request, Response, Status, service::Routes, transport::Channel};
use weir_audit::{
    MAX_BATCH_BYTES,
    proto::{Ack, Batch},
};

use self::generated::{
    collector_client::CollectorClient,
    collector_server::{Collector, CollectorServer},
};
use super::Ingest;

mod generated {
    tonic::include_proto!("weir.v1");
}

impl Ingest {
    pub fn into_routes(self) -> Routes {
        Routes::new(CollectorServer::new(self).max_decoding_message_size(MAX_BATCH_BYTES))
    }
}

#[tonic::async_trait]
impl Collector for Ingest {
    async fn submit(&self, request: Request<Batch>) -> Result<Response<Ack>, Status> {
        Ingest::submit(self, request.into_inner()).await.map(Response::new)
    }
}

/// Sends `batch` to the collector behind `channel`, as a gateway does.
pub async fn submit_batch(channel: Channel, batch: Batch) -> Result<Ack, Status> {
    Ok(CollectorClient::new(channel).submit(batch).await?.into_inner())
}
