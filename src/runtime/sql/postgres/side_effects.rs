//! Functions that a read-only transaction allows, although a rollback does not undo their effects.
//!
//! This module rejects a caller's statement that references such a function. Only role privileges
//! can restrict a user-defined function that has the same effect.

use crate::runtime::CallError;
use crate::runtime::sql::query::{Statement, build_read_only_error};

/// Name prefixes of the denied functions. Before PostgreSQL 16, `set_config` can disable read-only
/// mode. `query_to_xml` through `dblink` execute SQL from a string, which could call any other
/// denied function.
const DENIED_FUNCTION_PREFIXES: &str = "set_config \
    query_to_xml ts_stat ts_rewrite crosstab connectby xpath_table dblink \
    lo_export lo_import pg_file_write pg_file_rename pg_file_unlink \
    pg_terminate_backend pg_cancel_backend pg_reload_conf pg_rotate_logfile pg_promote \
    pg_switch_wal pg_wal_replay_ pg_backup_st pg_start_backup pg_stop_backup \
    pg_create_ pg_copy_ pg_drop_replication_slot pg_replication_slot_advance pg_logical_emit \
    pg_logical_slot_get pg_replication_origin_advance pg_stat_reset pg_stat_statements_reset";

pub fn check_statement(statement: &Statement) -> Result<(), CallError> {
    // An identifier with Unicode escapes could encode the name of any denied function.
    if ["U&\"", "u&\""].iter().any(|escape| statement.text.contains(escape)) {
        return Err(build_read_only_error("identifiers may not be written with `U&`"));
    }
    let is_denied = |name: &&str| {
        DENIED_FUNCTION_PREFIXES.split(' ').any(|prefix| {
            name.get(..prefix.len())
                .is_some_and(|name_prefix| name_prefix.eq_ignore_ascii_case(prefix))
        })
    };
    match statement.list_identifiers().find(is_denied) {
        Some(name) => Err(build_read_only_error(&format!(
            "`{name}` can have effects that persist after the query"
        ))),
        None => Ok(()),
    }
}
