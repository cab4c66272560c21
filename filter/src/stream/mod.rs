//! One HTTP stream: passes its callbacks to an exchange, and applies the exchange's actions.

mod hold;
mod request;
mod response;
mod slow_reader;

use std::cell::RefCell;
use std::rc::{Rc, Weak};

use weir_engine::exchange::{
    BodyChunk, EventContext, Exchange, HeaderAction, LocalReply, TickAction,
};

use crate::config::Config;
use crate::host::{Direction, Flow, Host};
use crate::plugin_state::PluginState;
use hold::HoldState;
use request::RequestState;
use response::ResponseState;
use slow_reader::ReaderState;
pub use slow_reader::drop_stalled_readers;

/// The smallest buffer limit in use, which is Envoy Gateway's. A paused body must fit the limit.
const MIN_BUFFER_LIMIT_BYTES: usize = 32 << 10;
/// A body of this size can be paused under any limit, with capacity left for its next chunk.
const MAX_SAFE_PAUSE_BYTES: usize = MIN_BUFFER_LIMIT_BYTES / 2;

pub type StreamHandle = Rc<RefCell<Stream>>;
pub type WeakStream = Weak<RefCell<Stream>>;
pub type Plugin = PluginState<WeakStream>;

/// The filter's state for one HTTP stream.
///
/// The host's HTTP context owns it, and calls `handle_request_*`, `handle_response_*` and finally
/// `finish`. The root calls `handle_audit_ack` and `handle_tick` through a weak reference. Those two
/// never write a body, and Envoy applies their actions after the root's callback has returned.
pub struct Stream {
    host: &'static dyn Host,
    id: u32,
    plugin: PluginHandle,
    /// `None` if an earlier filter responded to the request.
    exchange: Option<Exchange>,
    reader: ReaderState,
    request: RequestState,
    response: ResponseState,
    hold: HoldState,
}

/// A stream's access to its plugin and its current configuration.
struct PluginHandle {
    stream: WeakStream,
    state: Rc<RefCell<Plugin>>,
    config: Rc<Config>,
    /// The newest root that existed when `config` was selected.
    newest_root: u32,
}

impl PluginHandle {
    /// A stream starts with the configuration that Envoy selected, and follows every later push.
    fn dispatch_event<T>(&mut self, handle_event: impl FnOnce(&mut EventContext<'_>) -> T) -> T {
        let mut state = self.state.borrow_mut();
        if let Some((root, config)) =
            state.get_newest_root().filter(|(root, _)| *root > self.newest_root)
        {
            (self.newest_root, self.config) = (root, Rc::clone(config));
        }
        state.dispatch_event(&self.config, &self.stream, handle_event)
    }
}

impl Stream {
    pub fn create(
        host: &'static dyn Host,
        id: u32,
        config: Rc<Config>,
        state: Rc<RefCell<Plugin>>,
    ) -> StreamHandle {
        let newest_root = state.borrow().get_newest_root().map_or(0, |(root, _)| root);
        Rc::new_cyclic(|stream| {
            let plugin = PluginHandle { stream: stream.clone(), state, config, newest_root };
            let (reader, request, response, hold) = Default::default();
            RefCell::new(Self { host, id, plugin, exchange: None, reader, request, response, hold })
        })
    }

    pub fn handle_tick(&mut self) {
        self.update_hold();
        self.update_reader();
        let Some(exchange) = &mut self.exchange else { return };
        let action = self.plugin.dispatch_event(|context| exchange.handle_tick(context));
        match action.filter(|_| !self.response.has_ended && self.host.select_stream(self.id)) {
            Some(TickAction::Reply(reply)) => self.host.send_local_reply(&reply),
            Some(TickAction::Reset) => self.host.reset_stream(),
            None => self.subscribe_to_tick_if_needed(),
        }
    }

    pub fn finish(&mut self) {
        if let Some(mut exchange) = self.exchange.take().filter(Exchange::is_unfinished) {
            let details =
                self.host.get_string_property(&["response", "code_details"]).unwrap_or_default();
            self.plugin.dispatch_event(|context| {
                exchange.finish(&details, self.response.has_ended, context)
            });
        }
    }

    fn subscribe_to_tick_if_needed(&self) {
        if self.exchange.as_ref().is_some_and(Exchange::needs_tick)
            || self.needs_hold_update()
            || self.needs_reader_update()
        {
            self.plugin
                .state
                .borrow_mut()
                .tick_subscribers
                .insert(self.id, self.plugin.stream.clone());
        }
    }

    fn apply_header_action(&self, direction: Direction, action: HeaderAction) -> Flow {
        match action {
            HeaderAction::Forward(edits) => {
                edits.iter().for_each(|edit| self.host.edit_header(direction, edit));
                Flow::Continue
            }
            HeaderAction::Reply(reply) => self.send_local_reply(&reply),
        }
    }

    fn send_local_reply(&self, reply: &LocalReply) -> Flow {
        self.host.send_local_reply(reply);
        Flow::Pause
    }

    /// Writes `output` in place of the `size` bytes that the body callback received.
    fn write_chunk(&self, direction: Direction, size: usize, output: &BodyChunk) {
        if let BodyChunk::Replaced(bytes) = output {
            self.host.replace_body(direction, size, bytes);
        }
    }
}
