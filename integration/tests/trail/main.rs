//! Tests the collector and the trail's commands, with input over gRPC. Every test that uses the
//! store runs on both SQLite and PostgreSQL.

mod calls;
mod database_file;
mod database_tls;
mod envoy;
mod exports;
mod format;
mod ingest;
mod keys;
mod monitor;
mod released;
mod replicas;
mod retention;
mod tampering;

macro_rules! on_both_stores {
    ($($module:ident::$test:ident),* $(,)?) => {
        mod sqlite {
            $(#[test]
            fn $test() {
                crate::$module::$test(&weir_integration::installation::fixture::Backend::Sqlite);
            })*
        }

        mod postgres {
            $(#[test]
            #[ignore = "needs PostgreSQL: set WEIR_POSTGRES_BIN"]
            fn $test() {
                if let Some(backend) = weir_integration::installation::fixture::Backend::start_postgres() {
                    crate::$module::$test(&backend);
                }
            })*
        }
    };
}

on_both_stores! {
    tampering::each_store_modification_is_detected_and_located,
    tampering::modification_of_any_column_is_detected,
    tampering::rolled_back_store_is_detected_and_never_signed,
    calls::records_join_in_any_order,
    calls::sessions_and_tasks_are_joined,
    calls::filters_and_pagination_return_matching_calls,
    calls::follow_prints_each_call_as_it_ends,
    calls::extreme_values_are_stored_and_escaped,
    ingest::duplicates_are_ignored_and_forks_and_gaps_are_stored,
    ingest::a_failed_commit_is_not_acknowledged,
    ingest::killing_a_replica_under_load_loses_and_duplicates_no_record,
    ingest::approvals_get_permits_and_a_signed_record,
    ingest::newer_schema_is_not_modified,
    monitor::new_records_are_verified_and_dropped_records_are_counted,
    monitor::modification_of_a_verified_record_is_detected,
    monitor::concurrent_ingest_and_pruning_cause_no_false_finding,
    released::released_store_verifies_before_and_after_migration,
    retention::idle_chain_continues_without_a_gap_after_it_was_pruned,
    retention::one_large_manifest_is_deleted_in_several_transactions,
    retention::pruning_at_any_point_leaves_a_trail_that_verifies,
}
