//! The PostgreSQL driver. It pipelines statements, and keeps no session state, so that it also
//! works through a connection pooler in transaction mode.

mod connect;
mod encoding;
mod tls;

use std::{sync::Arc, time::Duration};

pub use connect::PostgresConfig;
use futures::{FutureExt, TryStreamExt, future::BoxFuture};
use tokio::{runtime::Runtime, task::JoinHandle};
use tokio_postgres::{Client, error::SqlState};

use self::encoding::{Parameters, encode_columns, encode_parameters};
use super::{
    Access, LockKey, Row, Value,
    sql::{Dialect, Driver, RowVisitor},
};
use crate::Result;

const BEGIN_READ: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL jit = off";
/// Sequential scans are disabled because a table's statistics can lag far behind its growth.
const BEGIN_WRITE: &str = "BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL synchronous_commit = on; SET LOCAL enable_seqscan = off; SET LOCAL jit = off";
/// Takes the trail lock, under which positions are committed in order and without gaps.
const LOCK_TRAIL: &str = "SET LOCAL idle_in_transaction_session_timeout = '5s';
    SET LOCAL lock_timeout = '15s'; SELECT pg_advisory_xact_lock(hashtext('mcp-weir'))";
/// Calls wait for the keys of an ingest transaction, so a stalled replica loses them sooner.
const SET_INGEST_TIMEOUTS: &str =
    "SET LOCAL idle_in_transaction_session_timeout = '2s'; SET LOCAL lock_timeout = '5s'";

const LOCK_KEYS: &str = "SELECT pg_advisory_xact_lock_shared(0, hashtext('mcp-weir'));
    SELECT count(pg_advisory_xact_lock(key)) FROM unnest";
const LOCK_ALL_KEYS: &str = "SELECT pg_advisory_xact_lock(0, hashtext('mcp-weir'))";
/// The server's lock table is small, so a transaction with more keys uses `LOCK_ALL_KEYS`.
const MAX_LOCKED_KEYS: usize = 256;

/// Ends the sessions that hold one of the locks above while their replica is stalled in the middle
/// of a message. They are not idle, so `idle_in_transaction_session_timeout` does not end them.
const END_STALLED_SESSIONS: &str = "ROLLBACK;
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND usename = current_user
      AND wait_event IN ('ClientRead', 'ClientWrite') AND state_change < now() - interval '4s'
      AND pid IN (SELECT pid FROM pg_locks
        WHERE locktype = 'advisory' AND granted AND objid = hashtext('mcp-weir')::oid)";

/// Bounds the memory of the statements that are pipelined.
const MAX_PIPELINED_STATEMENTS: usize = 4096;
const CLOSE_TIMEOUT: Duration = Duration::from_millis(100);

type Response<T> = Result<T, tokio_postgres::Error>;

/// A PostgreSQL connection. Fields drop in declaration order, so the client is dropped before
/// `socket_task` closes.
pub struct Postgres {
    config: PostgresConfig,
    /// The responses to the statements that were pipelined since the last round trip.
    pipeline: Vec<BoxFuture<'static, Response<()>>>,
    client: Arc<Client>,
    socket_task: SocketTask,
}

/// The task that reads and writes the socket. It runs only while `runtime` is blocked on.
struct SocketTask {
    runtime: Runtime,
    handle: JoinHandle<Response<()>>,
}

impl Drop for SocketTask {
    /// Lets the task send `Terminate`, without which the server logs a lost connection.
    fn drop(&mut self) {
        let Self { runtime, handle } = self;
        _ = runtime.block_on(async { tokio::time::timeout(CLOSE_TIMEOUT, handle).await });
    }
}

impl Postgres {
    pub fn open(config: &PostgresConfig) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let (client, handle) = runtime.block_on(config.connect())?;
        let socket_task = SocketTask { runtime, handle };
        Ok(Self {
            config: config.clone(),
            pipeline: Vec::new(),
            client: Arc::new(client),
            socket_task,
        })
    }

    /// Returns whether the server closed the idle connection, as it does when it restarts.
    fn is_closed(&self) -> bool {
        self.socket_task.runtime.block_on(async {
            // The first yield polls the socket, and the second lets its task read it.
            tokio::task::yield_now().await;
            tokio::task::yield_now().await;
        });
        self.client.is_closed()
    }

    /// Adds `request` to the pipeline. The first poll queues its message, which fixes the order.
    fn enqueue(
        &mut self,
        request: impl Future<Output = Response<()>> + Send + 'static,
    ) -> Result<()> {
        let mut request = request.boxed();
        match (&mut request).now_or_never() {
            Some(response) => response?,
            None => self.pipeline.push(request),
        }
        if self.pipeline.len() < MAX_PIPELINED_STATEMENTS {
            return Ok(());
        }
        self.flush(async { Ok(()) })
    }

    fn enqueue_statement(&mut self, statement: String, parameters: Parameters) -> Result<()> {
        let client = self.client.clone();
        self.enqueue(async move {
            client
                .query_typed_raw(&statement, parameters)
                .await?
                .try_for_each(|_| async { Ok(()) })
                .await
        })
    }

    /// Sends the pipeline and `request` in one round trip. Returns the first error among them.
    fn flush<T>(&mut self, request: impl Future<Output = Response<T>>) -> Result<T> {
        let Self { pipeline, client, socket_task, .. } = self;
        let response = socket_task.runtime.block_on(async {
            let mut request = std::pin::pin!(futures::future::maybe_done(request));
            _ = futures::poll!(&mut request);
            for response in pipeline.drain(..) {
                response.await?;
            }
            (&mut request).await;
            request.take_output().expect("the request has completed")
        });
        if response.as_ref().is_err_and(|error| error.code() == Some(&SqlState::LOCK_NOT_AVAILABLE))
        {
            socket_task.runtime.block_on(client.batch_execute(END_STALLED_SESSIONS))?;
        }
        Ok(response?)
    }

    fn run_query(
        &mut self,
        query: &str,
        parameters: Parameters,
        visit: RowVisitor<'_>,
    ) -> Result<()> {
        let client = self.client.clone();
        let mut rows = std::pin::pin!(self.flush(client.query_typed_raw(query, parameters))?);
        // `visit` runs outside the runtime, so that it may block.
        while let Some(row) = self.socket_task.runtime.block_on(rows.try_next())? {
            let values = (0..row.len()).map(|column| row.try_get(column));
            visit(&mut Row::new(&values.collect::<Response<Vec<_>>>()?))?;
        }
        Ok(())
    }
}

impl Driver for Postgres {
    fn get_dialect(&self) -> Dialect {
        Dialect::Postgres
    }

    fn begin(&mut self, access: Access) -> Result<()> {
        if self.is_closed() {
            *self = Self::open(&self.config)?;
        }
        self.execute_script(&match access {
            Access::Read | Access::Serve => BEGIN_READ.to_owned(),
            Access::Write => format!("{BEGIN_WRITE}; {LOCK_TRAIL}"),
            Access::Ingest => format!("{BEGIN_WRITE}; {SET_INGEST_TIMEOUTS}"),
        })
    }

    /// If a pipelined statement fails, the server executes the `COMMIT` as a `ROLLBACK`.
    fn commit(&mut self) -> Result<()> {
        let client = self.client.clone();
        self.flush(client.batch_execute("COMMIT"))
    }

    fn lock_keys(&mut self, keys: &[LockKey]) -> Result<()> {
        if keys.len() > MAX_LOCKED_KEYS {
            return self.execute_script(LOCK_ALL_KEYS);
        }
        let keys: Vec<_> = keys.iter().map(|key| key.0.to_string()).collect();
        self.execute_script(&format!("{LOCK_KEYS}('{{{}}}'::bigint[]) AS key", keys.join(",")))
    }

    fn execute_script(&mut self, statements: &str) -> Result<()> {
        let (client, statements) = (self.client.clone(), statements.to_owned());
        self.enqueue(async move { client.batch_execute(&statements).await })
    }

    fn execute(&mut self, statement: &str, parameters: &[Value<'_>]) -> Result<()> {
        self.enqueue_statement(statement.replace('?', "$"), encode_parameters(parameters)?)
    }

    fn insert(
        &mut self,
        table: &str,
        width: usize,
        values: &[Value<'_>],
        on_conflict: &str,
    ) -> Result<()> {
        let (columns, parameters) = encode_columns(width, values)?;
        let statement = format!("INSERT INTO {table} SELECT {columns} {on_conflict}");
        self.enqueue_statement(statement, parameters)
    }

    fn query(
        &mut self,
        query: &str,
        parameters: &[Value<'_>],
        visit: RowVisitor<'_>,
    ) -> Result<()> {
        self.run_query(&query.replace('?', "$"), encode_parameters(parameters)?, visit)
    }

    /// `OFFSET 0` keeps the planner from flattening the subquery into a join, so that it runs once
    /// per parameter set, with the plan of a single lookup.
    fn query_each(
        &mut self,
        query: &str,
        width: usize,
        values: &[Value<'_>],
        visit: RowVisitor<'_>,
    ) -> Result<()> {
        let (columns, parameters) = encode_columns(width, values)?;
        let query = format!(
            "SELECT matched.* FROM (SELECT {columns}) AS parameters,
             LATERAL (SELECT * FROM ({}) AS lookup OFFSET 0) AS matched",
            query.replace('?', "parameters.p")
        );
        self.run_query(&query, parameters, visit)
    }
}
