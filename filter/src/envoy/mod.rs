//! Connects the SDK's callbacks to [`Root`] and [`Stream`].

mod hostcalls;
mod wasi;

use std::{cell::RefCell, collections::BTreeSet, time::Duration};

use proxy_wasm::traits::{Context, HttpContext, RootContext};
use proxy_wasm::types::{Action, ContextType, LogLevel};

use weir_engine::exchange::LocalReply;

use crate::host::{Flow, Host};
use crate::root::{Root, Vm};
use crate::stream::{Stream, StreamHandle};
use hostcalls::EnvoyHost;

/// The maximum delay of a record that no call waits for. Records of one interval share a signature.
const TICK_INTERVAL: Duration = Duration::from_millis(100);

thread_local! {
    static VM: Vm = Vm::new(&EnvoyHost);
    /// The context ids of the streams whose last callback paused them. The panic hook reads it, so
    /// it is not part of the state that may be borrowed during a panic.
    static PAUSED_STREAMS: RefCell<BTreeSet<u32>> = RefCell::default();
}

proxy_wasm::main! {{
    proxy_wasm::set_log_level(LogLevel::Info);
    // The SDK's hook logs the panic message, which quotes the string in a slicing panic.
    std::panic::set_hook(Box::new(|panic| {
        match panic.location() {
            Some(location) => log::error!("mcp-weir: panic at {location}"),
            None => log::error!("mcp-weir: panic"),
        }
        fail_paused_streams();
    }));
    proxy_wasm::set_root_context(|_| Box::new(RootFilter(None)));
}}

/// After a trap, Envoy fails a stream in its next callback, and a paused stream has none.
fn fail_paused_streams() {
    let body = br#"{"jsonrpc":"2.0","id":null,"error":{"code":-31000,"message":"mcp-weir failed and is restarting."}}"#;
    let reply = LocalReply { status: 503, body: body.into() };
    let ids =
        PAUSED_STREAMS.with(|ids| ids.try_borrow().map(|ids| ids.clone()).unwrap_or_default());
    for id in ids {
        if EnvoyHost.select_stream(id) {
            EnvoyHost.send_local_reply(&reply);
        }
    }
}

/// `None` before a valid configuration, and after `on_done`.
struct RootFilter(Option<Root>);

impl Context for RootFilter {
    fn on_grpc_call_response(&mut self, _token: u32, status: u32, size: usize) {
        let reply = match (status, size) {
            (0, 1..) => self.get_grpc_call_response_body(0, size).ok_or(status),
            _ => Err(status),
        };
        if let Some(root) = &self.0 {
            root.handle_submit_result(reply);
        }
    }

    fn on_done(&mut self) -> bool {
        if let Some(root) = self.0.take() {
            root.shut_down();
        }
        true
    }
}

impl RootContext for RootFilter {
    fn on_configure(&mut self, _size: usize) -> bool {
        let json = self.get_plugin_configuration().unwrap_or_default();
        match VM.with(|vm| vm.create_root(&json)) {
            Ok(root) => self.0.replace(root).map_or((), Root::shut_down),
            Err(error) => {
                log::error!("mcp-weir: {error}");
                return false;
            }
        }
        self.set_tick_period(TICK_INTERVAL);
        true
    }

    fn on_tick(&mut self) {
        // An operator can change Envoy's level at run time. Debug messages are formatted only then.
        let level = proxy_wasm::hostcalls::get_log_level();
        let is_debug = matches!(level, Ok(LogLevel::Trace | LogLevel::Debug));
        proxy_wasm::set_log_level(if is_debug { LogLevel::Debug } else { LogLevel::Info });
        if let Some(root) = &self.0 {
            root.handle_tick();
        }
    }

    fn on_queue_ready(&mut self, _queue: u32) {
        if let Some(root) = &self.0 {
            root.handle_queue_ready();
        }
    }

    fn get_type(&self) -> Option<ContextType> {
        Some(ContextType::HttpContext)
    }

    fn create_http_context(&self, id: u32) -> Option<Box<dyn HttpContext>> {
        Some(Box::new(HttpFilter {
            id,
            stream: self.0.as_ref()?.create_stream(id),
            is_paused: false,
        }))
    }
}

struct HttpFilter {
    id: u32,
    stream: StreamHandle,
    /// True while `id` is in `PAUSED_STREAMS`.
    is_paused: bool,
}

impl HttpFilter {
    fn run_callback(&mut self, callback: impl FnOnce(&mut Stream) -> Flow) -> Action {
        if self.is_paused {
            PAUSED_STREAMS.with_borrow_mut(|ids| ids.remove(&self.id));
        }
        self.is_paused = callback(&mut self.stream.borrow_mut()) == Flow::Pause;
        if self.is_paused {
            PAUSED_STREAMS.with_borrow_mut(|ids| ids.insert(self.id));
            return Action::Pause;
        }
        Action::Continue
    }

    fn finish(&mut self) {
        self.run_callback(|stream| {
            stream.finish();
            Flow::Continue
        });
    }
}

impl Context for HttpFilter {
    /// Envoy may end a stream without calling `on_log`.
    fn on_done(&mut self) -> bool {
        self.finish();
        true
    }
}

impl HttpContext for HttpFilter {
    fn on_http_request_headers(&mut self, _count: usize, is_last: bool) -> Action {
        self.run_callback(|stream| stream.handle_request_headers(is_last))
    }

    fn on_http_request_body(&mut self, size: usize, is_last: bool) -> Action {
        self.run_callback(|stream| stream.handle_request_body(size, is_last))
    }

    fn on_http_request_trailers(&mut self, _count: usize) -> Action {
        self.run_callback(|stream| stream.handle_request_trailers())
    }

    fn on_http_response_headers(&mut self, _count: usize, is_last: bool) -> Action {
        self.run_callback(|stream| stream.handle_response_headers(is_last))
    }

    fn on_http_response_body(&mut self, size: usize, is_last: bool) -> Action {
        self.run_callback(|stream| stream.handle_response_body(size, is_last))
    }

    fn on_http_response_trailers(&mut self, _count: usize) -> Action {
        self.run_callback(|stream| stream.handle_response_trailers())
    }

    fn on_log(&mut self) {
        self.finish();
    }
}
