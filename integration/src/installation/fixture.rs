//! An in-process collector, with helpers to submit records and run commands.

use std::{
    fs,
    sync::{Arc, Mutex, Weak},
    time::Duration,
};

use crate::{RUNTIME, wait_until};
use serde_json::Value;
use tonic::transport::Channel;
use weir_audit::proto::{Batch, Receipt, Record};
use weir_collector::{Collector, Settings, Store, ingest, proof::Checkpoint, store::trail};

use crate::{
    installation::{self, Installation},
    postgres::Postgres,
    traffic::Chain,
};

pub enum Backend {
    Sqlite,
    Postgres(Arc<Postgres>),
}

impl Backend {
    /// Starts PostgreSQL, or reuses the server of a concurrent test.
    pub fn start_postgres() -> Option<Self> {
        static RUNNING: Mutex<Weak<Postgres>> = Mutex::new(Weak::new());
        let mut running = RUNNING.lock().unwrap();
        let Some(server) = running.upgrade().or_else(|| Postgres::start().map(Arc::new)) else {
            crate::report_skipped("WEIR_POSTGRES_BIN is not set");
            return None;
        };
        *running = Arc::downgrade(&server);
        Some(Self::Postgres(server))
    }

    pub fn create_installation(&self) -> Installation {
        Installation::new(if let Self::Postgres(server) = self {
            Some(server.create_schema())
        } else {
            None
        })
    }
}

pub struct RunningCollector {
    pub collector: Collector,
    channel: Channel,
}

impl RunningCollector {
    pub fn submit_batch(&self, batch: &Batch) -> Result<weir_audit::proto::Ack, tonic::Status> {
        RUNTIME.block_on(ingest::submit_batch(self.channel.clone(), batch.clone()))
    }

    pub fn get_receipt(&self, batch: &Batch) -> Receipt {
        self.submit_batch(batch).unwrap().receipt()
    }

    #[track_caller]
    pub fn store_records(&self, chain: &mut Chain, records: &[Record]) -> Batch {
        let batch = chain.sign_records(records);
        assert_eq!(self.get_receipt(&batch), Receipt::Stored);
        batch
    }

    /// Stores one batch with the end records of the chain's open calls and `calls` new start
    /// records.
    #[track_caller]
    pub fn store_calls(&self, chain: &mut Chain, calls: usize) -> Batch {
        let records = chain.generate_records(weir_collector::time::now(), calls);
        self.store_records(chain, &records)
    }

    pub fn stop(self) {
        drop(self.channel);
        self.collector.stop().unwrap();
    }
}

impl Installation {
    pub fn create_chain(&self, seed: u64) -> Chain {
        Chain::new(seed, self.read_key("signing"))
    }

    pub fn start_collector(&self) -> RunningCollector {
        self.start_collector_with(|_| {})
    }

    /// Starts a collector and waits for a checkpoint. By default, the next one is signed at
    /// shutdown.
    pub fn start_collector_with(&self, adjust: impl FnOnce(&mut Settings)) -> RunningCollector {
        let mut settings = Settings::new(
            ([127, 0, 0, 1], 0).into(),
            self.get_database(),
            self.get_path("trusted-keys.yaml"),
            self.read_key("checkpoint"),
            self.get_path("checkpoint"),
        );
        settings.checkpoint_interval = Duration::from_secs(3600);
        adjust(&mut settings);
        let collector = Collector::start(settings).unwrap();
        wait_until("a checkpoint", || self.get_path("checkpoint").exists());
        RunningCollector {
            channel: installation::connect_to_collector(collector.get_address()),
            collector,
        }
    }

    pub fn read_file(&self, file: &str) -> String {
        fs::read_to_string(self.get_path(file)).unwrap()
    }

    pub fn write_file(&self, file: &str, text: &str) -> String {
        fs::write(self.get_path(file), text).unwrap();
        self.get_path(file).display().to_string()
    }

    pub fn read_checkpoint(&self) -> Checkpoint {
        Checkpoint::parse(&self.read_file("checkpoint")).unwrap()
    }

    pub fn open_store(&self) -> Store {
        Store::open(self.get_database()).unwrap()
    }

    pub fn count_records(&self) -> u64 {
        self.open_store().read(trail::get_trail).unwrap().record_count
    }

    /// Executes `statements` directly on the database.
    #[track_caller]
    pub fn execute_sql(&self, statements: &str) {
        self.open_store()
            .write(|transaction| {
                statements.split(';').try_for_each(|one| transaction.execute(one, &[]))
            })
            .unwrap();
    }

    /// Runs `weir` and returns its exit code and its combined stdout and stderr.
    pub fn run_command(&self, arguments: &[&str]) -> (i32, String) {
        let output = self.create_command(arguments[0]).args(&arguments[1..]).output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        (output.status.code().unwrap(), text)
    }

    #[track_caller]
    pub fn assert_command(&self, arguments: &[&str], code: i32, expected_message: &str) -> String {
        let (actual_code, text) = self.run_command(arguments);
        assert!(
            actual_code == code && text.contains(expected_message),
            "expected {code} and {expected_message:?}, got {actual_code}:\n{text}"
        );
        text
    }

    #[track_caller]
    pub fn list_events(&self, filters: &[&str]) -> Vec<Value> {
        let text = self.assert_command(&[&["events", "--json"], filters].concat(), 0, "");
        text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Asserts that the store and its export both verify with exit code `code`.
    #[track_caller]
    pub fn assert_verdict(&self, code: i32, expected_message: &str) {
        self.assert_command(&["verify"], code, expected_message);
        let export = self.write_file("export.jsonl", &self.assert_command(&["export"], 0, ""));
        self.assert_command(&["verify", "--file", &export], code, expected_message);
    }
}

const TABLES: [&str; 8] =
    ["trail", "batches", "manifests", "chains", "calls", "repeats", "totals", "pending_totals"];

impl Installation {
    pub fn back_up_tables(&self) {
        self.execute_sql(
            &TABLES
                .map(|table| format!("CREATE TABLE old_{table} AS SELECT * FROM {table}"))
                .join(";"),
        );
    }

    pub fn restore_tables(&self) {
        let restore =
            |table| format!("DELETE FROM {table}; INSERT INTO {table} SELECT * FROM old_{table}");
        self.execute_sql(&TABLES.map(restore).join(";"));
    }

    /// Stores alternating two-record batches of chains A and B. Manifest 2 covers positions 1 to 8,
    /// and manifest 3 covers 9 to 12.
    pub fn store_sample(&self) -> [Chain; 2] {
        let mut chains = [1, 2].map(|seed| self.create_chain(seed));
        for call_counts in [&[2, 0][..], &[2]] {
            let collector = self.start_collector();
            for &calls in call_counts {
                chains.iter_mut().for_each(|chain| _ = collector.store_calls(chain, calls));
            }
            collector.stop();
        }
        assert!(!self.get_path("trail.db-wal").exists(), "a clean stop leaves all in one file");
        chains
    }
}

pub fn format_chain_id(chain: &Chain) -> String {
    hex::encode(chain.head.chain)
}
