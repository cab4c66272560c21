//! A gateway that tests share under a mutex, because Envoy needs seconds to compile the module.

use std::{
    fs, io,
    net::{Shutdown, TcpStream},
    ops::{Deref, DerefMut},
    sync::{Mutex, MutexGuard, PoisonError},
    thread,
    time::UNIX_EPOCH,
};

use weir::envoy::FilterResource;

use super::{Gateway, Options};
use crate::{LinkState, TEST_TIMEOUT, wait_until};

/// Exclusive access to a shared gateway, with a reset mock server and only this test's records.
pub struct SharedGateway(MutexGuard<'static, Option<Gateway>>);

impl Gateway {
    /// Locks the test binary's gateway, which has the shipped configuration, and applies `rules`.
    #[track_caller]
    pub fn shared(rules: &str) -> SharedGateway {
        static SLOT: Mutex<Option<Gateway>> = Mutex::new(None);
        SharedGateway::acquire(&SLOT, Options::new(rules))
    }
}

impl SharedGateway {
    /// Locks the gateway in `slot`. The first call creates it from `options`; later calls apply
    /// only `options.rules`.
    #[track_caller]
    pub fn acquire(slot: &'static Mutex<Option<Gateway>>, options: Options) -> Self {
        let mut this = Self(slot.lock().unwrap_or_else(PoisonError::into_inner));
        match &mut *this.0 {
            Some(gateway) => gateway.reset_for_test(options.rules),
            empty => *empty = Some(Gateway::start_with(options)),
        }
        this
    }
}

impl Gateway {
    #[track_caller]
    fn reset_for_test(&mut self, rules: String) {
        self.tap.set_link_state(LinkState::Up);
        if self.collector.is_none() {
            self.start_collector();
        }
        self.options.rules = rules;
        self.reset_filter();
        if self.envoy.is_none() {
            self.start_envoy();
        } else if !self.is_filter_applied() {
            self.push_filter().unwrap();
        }
        self.clear_calls();
        self.server.reset();
    }

    fn is_filter_applied(&self) -> bool {
        let written = FilterResource::parse(&fs::read_to_string(self.get_filter_path()).unwrap());
        let [written, expected] = [written.unwrap(), self.filter.clone()].map(|mut filter| {
            filter.settings.remove("revision");
            filter.plugin_mut()["configuration"].take();
            (filter.plugin_mut().take(), filter.settings)
        });
        written == expected
    }

    /// Excludes all calls so far from [`Gateway::list_calls`].
    pub fn clear_calls(&mut self) {
        self.wait_until_idle();
        self.wait_for_worker_event_loop();
        self.since_micros = UNIX_EPOCH.elapsed().unwrap().as_micros() as u64;
        self.tap.clear();
    }

    /// Envoy counts a request as ended just before the filter writes its last record. A worker
    /// that then closes an unused connection has finished that too.
    fn wait_for_worker_event_loop(&self) {
        let mut unused = TcpStream::connect(self.get_envoy().address).unwrap();
        unused.set_read_timeout(Some(TEST_TIMEOUT)).unwrap();
        unused.shutdown(Shutdown::Write).unwrap();
        // A connection reset is equivalent to a close here.
        _ = io::copy(&mut unused, &mut io::sink());
    }

    /// Waits until Envoy has no active request.
    #[track_caller]
    pub fn wait_until_idle(&self) {
        let count_active_requests =
            || self.get_admin().get_stat("http.mcp.downstream_rq_active").unwrap();
        wait_until("open requests to end", || count_active_requests() == 0);
    }
}

impl Deref for SharedGateway {
    type Target = Gateway;

    fn deref(&self) -> &Gateway {
        self.0.as_ref().unwrap()
    }
}

impl DerefMut for SharedGateway {
    fn deref_mut(&mut self) -> &mut Gateway {
        self.0.as_mut().unwrap()
    }
}

impl Drop for SharedGateway {
    /// Discards the gateway after a panic, because its state is then unknown.
    fn drop(&mut self) {
        if thread::panicking() {
            *self.0 = None;
        }
    }
}
