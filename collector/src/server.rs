//! Starts and stops a collector.

mod listeners;

use std::{
    io,
    net::SocketAddr,
    path::PathBuf,
    sync::{Arc, mpsc},
    thread::{self, JoinHandle},
    time::Duration,
};

use tokio::sync::oneshot;
use weir_audit::{chain::ChainId, keys::SigningKey};

use self::listeners::Listeners;
pub use self::listeners::TlsFiles;
use crate::{
    CollectorState, Database, Error, Result, Store,
    ingest::Ingest,
    maintenance::{Checkpointer, Maintenance},
    policy::PolicyHook,
    sinks::Sinks,
    trust::{ReloadingKeys, Role},
    verify::RunningMonitor,
};

pub struct Settings {
    /// The gRPC listen address. Port 0 selects a free port.
    pub listen: SocketAddr,
    pub database: Database,
    pub trusted_keys: PathBuf,
    pub checkpoint_key: SigningKey,
    pub checkpoint_file: PathBuf,
    pub checkpoint_interval: Duration,
    pub health: Option<SocketAddr>,
    pub tls: Option<TlsFiles>,
    /// The retention period of records. `None` disables pruning.
    pub retention_period: Option<Duration>,
    pub sinks: Sinks,
}

impl Settings {
    pub fn new(
        listen: SocketAddr,
        database: Database,
        trusted_keys: PathBuf,
        checkpoint_key: SigningKey,
        checkpoint_file: PathBuf,
    ) -> Self {
        Self {
            listen,
            database,
            trusted_keys,
            checkpoint_key,
            checkpoint_file,
            checkpoint_interval: Duration::from_secs(5),
            health: None,
            tls: None,
            retention_period: None,
            sinks: Sinks::default(),
        }
    }
}

/// A collector that runs on threads of its own until it is stopped or dropped.
pub struct Collector {
    address: SocketAddr,
    health: Option<SocketAddr>,
    state: Arc<CollectorState>,
    running: Option<(oneshot::Sender<()>, JoinHandle<Result<()>>)>,
}

impl Collector {
    /// Returns once the store is open and the ports are bound.
    pub fn start(settings: Settings) -> Result<Self> {
        let keys = ReloadingKeys::open(settings.trusted_keys.clone())?;
        let key = settings.checkpoint_key;
        let trusted = keys.get_current();
        let trusted_key = trusted.get(key.get_id()).filter(|key| key.role == Role::Collector);
        if trusted_key.is_none_or(|key| key.is_retired_at(jiff::Timestamp::now())) {
            let entry = format!("{{ key: {}, role: collector }}", key.get_public_key());
            let cause = format!("the checkpoint key is retired or not listed; expected {entry}");
            return Err(Error::in_file(&settings.trusted_keys, cause));
        }
        let listeners = Listeners::bind(settings.listen, settings.health, settings.tls.as_ref())?;
        let maintenance = Maintenance {
            checkpointer: Checkpointer::open(settings.checkpoint_file.clone())?,
            checkpoint_interval: settings.checkpoint_interval,
            retention_period: settings.retention_period,
        };
        let mut instance_id = ChainId::default();
        getrandom::fill(&mut instance_id).map_err(|cause| io::Error::other(cause.to_string()))?;
        let state = Arc::new(CollectorState {
            store: Store::create(settings.database)?,
            keys,
            signing_key: key,
            instance_id,
            verification: Default::default(),
        });

        let (address, health) = listeners.get_addresses()?;
        let sinks = settings.sinks.start(&state)?;
        let monitor = RunningMonitor::start(state.clone(), settings.checkpoint_file)?;
        let (stop, stopped) = oneshot::channel();
        let thread = thread::Builder::new().name("collector".into()).spawn({
            let state = state.clone();
            move || {
                let result = run_components(&state, listeners, maintenance, stopped);
                // The sinks stop last, so that they deliver the final checkpoint.
                drop((monitor, sinks));
                result
            }
        })?;
        Ok(Self { address, health, state, running: Some((stop, thread)) })
    }

    /// Returns the address of the gRPC listener.
    pub fn get_address(&self) -> SocketAddr {
        self.address
    }

    pub fn get_health_address(&self) -> Option<SocketAddr> {
        self.health
    }

    pub fn get_state(&self) -> &Arc<CollectorState> {
        &self.state
    }

    /// Commits the in-flight batches and signs a final checkpoint.
    pub fn stop(mut self) -> Result<()> {
        self.shut_down()
    }

    fn shut_down(&mut self) -> Result<()> {
        let Some((stop, thread)) = self.running.take() else { return Ok(()) };
        drop(stop);
        thread.join().unwrap_or_else(|_| Err(io::Error::other("the collector panicked").into()))
    }
}

impl Drop for Collector {
    fn drop(&mut self) {
        if let Err(error) = self.shut_down() {
            log::error!("the collector did not stop cleanly: {error}");
        }
    }
}

/// Runs ingest and maintenance until `stopped` is closed, and shuts them down in that order.
fn run_components(
    state: &Arc<CollectorState>,
    listeners: Listeners,
    maintenance: Maintenance,
    stopped: oneshot::Receiver<()>,
) -> Result<()> {
    thread::scope(|scope| {
        let (ingest_guard, ingest_finished) = mpsc::channel();
        let ingest_thread = scope.spawn(move || {
            let _ingest_guard = ingest_guard;
            let runtime = tokio::runtime::Runtime::new()?;
            let result = runtime.block_on(async {
                let ingest = Ingest::start(state.clone(), Box::new(PolicyHook));
                listeners.serve(ingest, state.clone(), stopped).await
            });
            // Dropping the runtime waits for the running commits. The final checkpoint covers them.
            drop(runtime);
            result.and(state.store.drain_inbox(Duration::ZERO))
        });
        // A batch that a terminated replica left in the inbox must precede the next manifest, whose
        // time may be after the retirement of the batch's key.
        if let Err(error) = state.store.drain_inbox(Duration::ZERO) {
            log::error!("{error}");
        }
        let maintenance_result = maintenance.run(state, ingest_finished);
        let ingest_result = ingest_thread.join();
        ingest_result
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            .and(maintenance_result)
    })
}
