//! The dashboard, its JSON API and `/metrics`. It has its own runtime and reads snapshots, so no
//! reader blocks ingest.

pub mod access;
mod api;
mod auth;
mod bounded_map;
mod download;
mod follower;
mod http_error;
mod metrics;
mod pages;
mod reports;
mod request_context;
mod routes;

use std::{
    net::SocketAddr,
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use access::Access;
use reports::refetches::RefetchTracker;
pub use reports::statistics::estimate_tokens;
use tokio::{runtime::Runtime, sync::Semaphore};

use crate::{CollectorState, Error, Result, net::bind_listener, verification::Verification};

pub struct Settings {
    /// Port 0 selects a free port.
    pub listen: SocketAddr,
    /// The path of the access file. On loopback, the file need not exist.
    pub access: PathBuf,
    /// The path at which `weir verify` saves its result.
    pub verification: PathBuf,
    /// The finding kinds and detector ids that are valid filters even if no call has them.
    pub built_in_findings: Vec<String>,
}

/// The state of a gateway that runs in the same process, as under `weir run`.
#[derive(Default)]
pub struct LocalGateway {
    /// The URL to which MCP clients connect.
    pub client_url: Option<String>,
    /// The reason why the latest edit of the rule file was rejected.
    pub rule_file_error: Option<String>,
}

/// A class of blocking work. Each has its own permits, so that slow searches delay nothing else.
#[derive(Clone, Copy)]
enum ReaderPool {
    Searches,
    Pages,
    Monitoring,
}

/// The permits of each `ReaderPool`. They bound the cores and connections that readers use.
const READER_PERMITS: [usize; 3] = [3, 2, 2];

/// The state that all requests and the follower share.
struct AppState {
    collector: Arc<CollectorState>,
    settings: Settings,
    reader_pools: [Arc<Semaphore>; READER_PERMITS.len()],
    metrics: metrics::Metrics,
    refetches: Mutex<RefetchTracker>,
    local_gateway: Mutex<LocalGateway>,
}

impl AppState {
    fn lock_refetches(&self) -> MutexGuard<'_, RefetchTracker> {
        self.refetches.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn lock_local_gateway(&self) -> MutexGuard<'_, LocalGateway> {
        self.local_gateway.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn get_verification(&self) -> Verification {
        self.collector.verification.get_latest(&self.settings.verification)
    }

    /// Waits for a permit of `pool`, and runs `work` on a blocking thread.
    async fn run_blocking<T: Send + 'static>(
        self: Arc<Self>,
        pool: ReaderPool,
        work: impl FnOnce(&Arc<Self>) -> T + Send + 'static,
    ) -> T {
        let permit = self.reader_pools[pool as usize].clone().acquire_owned().await;
        let task = tokio::task::spawn_blocking(move || (work(&self), permit).0);
        match task.await.map_err(tokio::task::JoinError::try_into_panic) {
            Ok(result) => result,
            Err(Ok(panic)) => std::panic::resume_unwind(panic),
            // The runtime is shutting down, and is about to drop this task.
            Err(Err(_)) => std::future::pending().await,
        }
    }
}

/// A running dashboard server. It owns its runtime, and stops when it is dropped, which must happen
/// before the collector stops.
pub struct Dashboard {
    address: SocketAddr,
    _runtime: Runtime,
    /// Dropped after the runtime, inside which a PostgreSQL connection cannot be closed.
    state: Arc<AppState>,
}

impl Dashboard {
    pub fn start(settings: Settings, collector: Arc<CollectorState>) -> Result<Self> {
        let access = Access::read(&settings.access)?;
        if !settings.listen.ip().is_loopback() && !access.has_credentials() {
            return Err(Error::Config(format!(
                "the dashboard on {} is not on loopback, so it needs authentication, but {} \
                 has no credentials; run `weir keygen --reader NAME`",
                settings.listen,
                settings.access.display()
            )));
        }
        let listener = bind_listener(settings.listen)?;
        let address = listener.local_addr()?;
        let follower = collector.store.read(follower::Follower::new)?;
        let state = Arc::new(AppState {
            collector,
            settings,
            reader_pools: READER_PERMITS.map(|permits| Arc::new(Semaphore::new(permits))),
            metrics: metrics::Metrics::new(),
            refetches: Mutex::default(),
            local_gateway: Mutex::default(),
        });

        let mut builder = tokio::runtime::Builder::new_multi_thread();
        let runtime = builder.worker_threads(1).thread_name("dashboard").enable_all().build()?;
        let listener = runtime.block_on(async { tokio::net::TcpListener::from_std(listener) })?;
        let listener = axum::serve::ListenerExt::tap_io(listener, |tcp| _ = tcp.set_nodelay(true));
        let router = routes::build_router(state.clone());
        runtime.spawn(async { axum::serve(listener, router).await });
        runtime.spawn(follower.run(state.clone()));
        Ok(Self { address, _runtime: runtime, state })
    }

    pub fn get_address(&self) -> SocketAddr {
        self.address
    }

    pub fn lock_local_gateway(&self) -> MutexGuard<'_, LocalGateway> {
        self.state.lock_local_gateway()
    }
}
