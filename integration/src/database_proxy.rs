//! A loopback proxy in front of PostgreSQL that adds latency, counts round trips, and can stall a
//! connection in the middle of a transaction.

use std::{
    io::{self, Read, Write},
    net::{Shutdown, SocketAddr, TcpListener, TcpStream},
    os::unix::net::UnixStream,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
        mpsc,
    },
    thread,
    time::{Duration, Instant},
};

use memchr::memmem;

use crate::postgres::Postgres;

/// It uses threads, because Tokio's timers round up to a millisecond.
pub struct DatabaseProxy {
    address: SocketAddr,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    stall_point: Option<(&'static str, &'static str)>,
    /// The number of round trips of each transaction that inserted into `inbox`.
    round_trip_counts: Vec<usize>,
    is_closed: bool,
}

impl DatabaseProxy {
    /// Forwards to `server`, and delays the bytes of each direction by `delay`.
    pub fn start(server: &Postgres, delay: Duration) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self { address: listener.local_addr().unwrap(), state: Arc::default() };
        let (state, socket_path) = (proxy.state.clone(), server.get_socket_path());
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                if state.lock().unwrap().is_closed {
                    return;
                }
                if let Ok(server) = UnixStream::connect(&socket_path) {
                    serve_connection(client, server, delay, state.clone());
                }
            }
        });
        proxy
    }

    pub fn get_url(&self, database: &str) -> String {
        format!("postgres://weir@{}/{database}?sslmode=disable", self.address)
    }

    /// Stalls the next connection that sends `statement` together with `marker`. The server gets the
    /// bytes before `marker` and no others, and the connection stays open.
    pub fn stall_at(&self, statement: &'static str, marker: &'static str) {
        self.state.lock().unwrap().stall_point = Some((statement, marker));
    }

    pub fn has_stalled(&self) -> bool {
        self.state.lock().unwrap().stall_point.is_none()
    }

    /// Returns the number of round trips of each ingest transaction since the previous call.
    pub fn take_round_trip_counts(&self) -> Vec<usize> {
        std::mem::take(&mut self.state.lock().unwrap().round_trip_counts)
    }
}

impl Drop for DatabaseProxy {
    /// Wakes the thread that accepts connections, which then ends.
    fn drop(&mut self) {
        self.state.lock().unwrap().is_closed = true;
        _ = TcpStream::connect(self.address);
    }
}

fn serve_connection(
    client: TcpStream,
    server: UnixStream,
    delay: Duration,
    state: Arc<Mutex<State>>,
) {
    client.set_nodelay(true).unwrap();
    let [client_reader, mut client_writer] = [(); 2].map(|()| client.try_clone().unwrap());
    let [server_reader, mut server_writer] = [(); 2].map(|()| server.try_clone().unwrap());
    let has_response = Arc::new(AtomicBool::new(false));
    let write_response = {
        let has_response = has_response.clone();
        move |bytes: &[u8]| {
            has_response.store(true, Ordering::Relaxed);
            client_writer.write_all(bytes)
        }
    };
    let (mut round_trip_count, mut is_ingest, mut is_stalled) = (0, false, false);
    let inspect_request = move |bytes: &[u8]| {
        let find = |text: &str| memmem::find(bytes, text.as_bytes());
        let mut state = state.lock().unwrap();
        if is_stalled {
            return 0;
        }
        if let Some(offset) =
            state.stall_point.and_then(|(statement, marker)| find(statement).and(find(marker)))
        {
            (state.stall_point, is_stalled) = (None, true);
            return offset;
        }
        if find("BEGIN ").is_some() {
            (round_trip_count, is_ingest) = (0, false);
        }
        round_trip_count += usize::from(has_response.swap(false, Ordering::Relaxed));
        is_ingest |= find("INSERT INTO inbox").is_some();
        if is_ingest && find("COMMIT\0").is_some() {
            state.round_trip_counts.push(round_trip_count);
        }
        bytes.len()
    };
    forward(
        client_reader,
        move |bytes| server_writer.write_all(bytes),
        delay,
        inspect_request,
        move || _ = server.shutdown(Shutdown::Both),
    );
    forward(server_reader, write_response, delay, <[u8]>::len, move || {
        _ = client.shutdown(Shutdown::Both)
    });
}

/// Passes the bytes of `reader` to `write` with a delay, and then calls `close`. `inspect` returns how many
/// bytes of each chunk to forward.
fn forward(
    mut reader: impl Read + Send + 'static,
    mut write: impl FnMut(&[u8]) -> io::Result<()> + Send + 'static,
    delay: Duration,
    mut inspect: impl FnMut(&[u8]) -> usize + Send + 'static,
    close: impl FnOnce() + Send + 'static,
) {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(length @ 1..) = reader.read(&mut buffer) {
            let length = inspect(&buffer[..length]);
            _ = sender.send((Instant::now() + delay, buffer[..length].to_vec()));
        }
    });
    thread::spawn(move || {
        _ = receiver.iter().try_for_each(|(deadline, bytes): (Instant, Vec<u8>)| {
            thread::sleep(deadline.saturating_duration_since(Instant::now()));
            write(&bytes)
        });
        close();
    });
}
