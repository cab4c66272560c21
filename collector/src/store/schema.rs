//! Creates and migrates the schema.

use super::{Transaction, backfill, call_columns, sql::Dialect};
use crate::{Error, Result};

/// An append-only list. A store's schema version is the number of migrations applied to it.
///
/// Migrations are written for PostgreSQL. The line `-- only: postgres`, `-- only: sqlite` or
/// `-- only: all` selects the database of the statements below it.
const MIGRATIONS: &[&str] = &[
    include_str!("migrations/1.sql"),
    include_str!("migrations/2.sql"),
    include_str!("migrations/3_inbox.sql"),
    include_str!("migrations/4_policy_state.sql"),
    include_str!("migrations/5_search.sql"),
];
/// The oldest version that can be read without a migration.
pub const MIN_READABLE_VERSION: usize = 2;

pub fn apply_migrations(transaction: &mut Transaction) -> Result<()> {
    let create_table = "CREATE TABLE IF NOT EXISTS migrations (version BIGINT PRIMARY KEY)";
    transaction.0.execute_script(create_table)?;
    let old_version = get_schema_version(transaction)?;
    let needs_backfill = old_version > 0 && !call_columns::has_detail_columns(transaction)?;
    for (version, migration) in (1u64..).zip(MIGRATIONS).skip(old_version) {
        let script = translate_migration(migration, transaction.0.get_dialect());
        transaction.0.execute_script(&script)?;
        transaction.insert("migrations", &[[version.into()]], "")?;
    }
    if needs_backfill { backfill::backfill_call_details(transaction) } else { Ok(()) }
}

fn translate_migration(migration: &str, dialect: Dialect) -> String {
    let mut sections = migration.split("-- only: ");
    let mut script = sections.next().unwrap_or_default().to_owned();
    script.extend(sections.filter_map(|section| match (section.split_once('\n')?, dialect) {
        (("all", statements), _)
        | (("sqlite", statements), Dialect::Sqlite)
        | (("postgres", statements), Dialect::Postgres) => Some(statements),
        _ => None,
    }));
    match dialect {
        Dialect::Postgres => script,
        Dialect::Sqlite => script
            .replace("BIGINT", "INTEGER")
            .replace("BYTEA", "BLOB")
            .replace("/* WITHOUT ROWID */", "WITHOUT ROWID"),
    }
}

/// Returns the schema version: 0 for an empty database, or an error for an unsupported version.
pub fn get_schema_version(transaction: &mut Transaction) -> Result<usize> {
    if !transaction.has_table("migrations")? {
        return Ok(0);
    }
    let version = transaction.query_all("SELECT version FROM migrations", &[], |_| Ok(()))?.len();
    if version > MIGRATIONS.len() {
        return Err(Error::Config(format!("the store's schema, {version}, needs a newer `weir`")));
    }
    Ok(version)
}
