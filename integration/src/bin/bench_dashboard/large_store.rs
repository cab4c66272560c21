//! Enlarges the `calls` table by copying its rows in SQL, which is much faster than ingest.
//!
//! The copies refer to the records of the originals, so they can be searched and displayed, but the
//! store no longer verifies.

use weir_collector::{
    Result, Store,
    store::{Transaction, call_columns::COLUMNS, trail},
    time::SECOND,
};
use weir_integration::installation::Installation;

/// The caller, tool, rule and detector id of calls that are not copied, and so become rare.
pub const RARE_NAME: &str = "rare";

/// Appends copies of all calls until there are `factor` times as many. Each copy has later
/// positions and times, and its own ids and fingerprints.
pub fn multiply_calls(installation: &Installation, factor: u64) {
    let index_query = match installation.url {
        Some(_) => "SELECT CAST(indexname AS TEXT), indexdef FROM pg_indexes
            WHERE tablename = 'calls' AND schemaname = current_schema() AND indexname <> 'calls_pkey'",
        None => "SELECT name, sql FROM sqlite_schema WHERE tbl_name = 'calls' AND type = 'index'",
    };
    let store = Store::open(installation.get_database()).unwrap();
    let result = store.write(|transaction| {
        let indexes: Vec<(String, String)> =
            transaction.query_all(index_query, &[], |row| Ok((row.take()?, row.take()?)))?;
        for (name, _) in &indexes {
            transaction.execute(&format!("DROP INDEX {name}"), &[])?;
        }
        let record_count = trail::get_trail(transaction)?.record_count;
        (1..factor).try_for_each(|copy| copy_calls(transaction, record_count, copy))?;
        transaction.execute("UPDATE trail SET records = ?1", &[(record_count * factor).into()])?;
        indexes.iter().try_for_each(|(_, definition)| transaction.execute(definition, &[]))
    });
    result.unwrap();
}

fn copy_calls(transaction: &mut Transaction, record_count: u64, copy: u64) -> Result<()> {
    let expressions = COLUMNS.map(|column| match column {
        "position" | "serial" | "fingerprint" => format!("{column} + {}", copy * record_count),
        "time" => format!("time + {}", copy as i64 * SECOND),
        _ => column.into(),
    });
    let statement = format!(
        "INSERT INTO calls SELECT {} FROM calls WHERE position <= {record_count} AND tool <> '{RARE_NAME}'",
        expressions.join(", ")
    );
    transaction.execute(&statement, &[])
}
