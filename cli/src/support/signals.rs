//! Handlers for SIGINT and SIGTERM.

use std::{
    sync::mpsc::{self, Receiver},
    thread,
    time::Duration,
};

use tokio::signal::unix::{SignalKind, signal};

pub struct Signals(Receiver<()>);

impl Signals {
    pub fn install_handlers() -> anyhow::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
        let (sender, receiver) = mpsc::channel();
        for kind in [SignalKind::interrupt(), SignalKind::terminate()] {
            let _runtime_guard = runtime.enter();
            let (mut signal, sender) = (signal(kind)?, sender.clone());
            runtime.spawn(async move {
                while signal.recv().await.is_some() && sender.send(()).is_ok() {}
            });
        }
        thread::spawn(move || runtime.block_on(std::future::pending::<()>()));
        Ok(Self(receiver))
    }

    /// Returns whether a signal arrived within `timeout`.
    pub fn wait_for_signal(&self, timeout: Duration) -> bool {
        self.0.recv_timeout(timeout).is_ok()
    }
}
