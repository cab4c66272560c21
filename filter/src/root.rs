//! The root contexts of a VM. Only a root calls the collector, because Envoy delivers the result to
//! the calling context, and a stream may have ended by then.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::{Rc, Weak};

use weir_engine::config::Label;

use crate::collector_client::SubmitResult;
use crate::config::{Config, ConfigError};
use crate::host::Host;
use crate::plugin_state::{CallAck, PluginState};
use crate::shared_state::{BufferBudget, RejectedRules};
use crate::stream::{Plugin, Stream, StreamHandle, WeakStream, drop_stalled_readers};

/// The plugins of one VM. Istio runs all plugins that have the same module in one VM.
pub struct Vm {
    host: &'static dyn Host,
    budget: Rc<BufferBudget>,
    /// The plugins by namespace, which consists of the plugin's name and its `server`.
    plugins: RefCell<BTreeMap<String, Weak<RefCell<Plugin>>>>,
    /// Root ids are counted here, because Envoy's context ids wrap around and cannot be ordered.
    last_root_id: Cell<u32>,
}

impl Vm {
    pub fn new(host: &'static dyn Host) -> Self {
        Self {
            host,
            budget: Rc::default(),
            plugins: RefCell::default(),
            last_root_id: Cell::new(0),
        }
    }

    /// Creates the root for one configuration push, and the plugin's state if it is the first.
    pub fn create_root(&self, json: &[u8]) -> Result<Root, ConfigError> {
        let name = self.host.get_string_property(&["plugin_name"]).unwrap_or_default();
        let format_namespace = |server: &Option<Label>| {
            format!("{name}/{}", server.as_ref().map_or("", Label::as_str))
        };
        let config = Rc::new(Config::parse(self.host, json).inspect_err(|error| {
            if let ConfigError::Rules { hash, server, .. } = error {
                RejectedRules::new(&format_namespace(server)).set_hash(self.host, Some(hash));
            }
        })?);
        let namespace = format_namespace(&config.server);
        RejectedRules::new(&namespace).set_hash(self.host, None);
        let mut plugins = self.plugins.borrow_mut();
        let plugin = match plugins.get(&namespace).and_then(Weak::upgrade) {
            Some(plugin) => plugin,
            None => Rc::new(
                PluginState::new(self.host, Rc::clone(&self.budget), &namespace, &config)?.into(),
            ),
        };
        plugins.insert(namespace, Rc::downgrade(&plugin));
        self.last_root_id.update(|id| id + 1);
        let id = self.last_root_id.get();
        plugin.borrow_mut().add_root(id, Rc::clone(&config));
        Ok(Root { host: self.host, id, config, plugin })
    }
}

/// One configuration of a plugin. Envoy keeps it until a newer one exists and its streams have
/// ended, and then calls `shut_down`.
pub struct Root {
    host: &'static dyn Host,
    id: u32,
    config: Rc<Config>,
    plugin: Rc<RefCell<Plugin>>,
}

impl Root {
    pub fn create_stream(&self, id: u32) -> StreamHandle {
        Stream::create(self.host, id, Rc::clone(&self.config), Rc::clone(&self.plugin))
    }

    pub fn handle_tick(&self) {
        let timeouts = self.plugin.borrow_mut().handle_tick(self.id);
        dispatch_acks(timeouts);
        let subscribers = std::mem::take(&mut self.plugin.borrow_mut().tick_subscribers);
        let streams: Vec<_> = subscribers.values().filter_map(Weak::upgrade).collect();
        streams.iter().for_each(|stream| stream.borrow_mut().handle_tick());
        drop_stalled_readers(&streams, |sizes| {
            self.plugin.borrow().large_outputs.count_retained_streams(sizes)
        });
    }

    pub fn handle_queue_ready(&self) {
        self.plugin.borrow_mut().handle_queue_ready(self.id);
    }

    pub fn handle_submit_result(&self, result: SubmitResult) {
        let acks = self.plugin.borrow_mut().handle_submit_result(self.id, result);
        dispatch_acks(acks);
    }

    pub fn shut_down(self) {
        self.plugin.borrow_mut().remove_root(self.id);
    }
}

fn dispatch_acks(acks: Vec<CallAck<WeakStream>>) {
    for CallAck { stream, call, ack } in acks {
        if let Some(stream) = stream.upgrade() {
            stream.borrow_mut().handle_audit_ack(call, ack);
        }
    }
}
