//! The authorizer callbacks. SQLite calls them while it prepares a statement, before a pragma takes
//! effect.

use rusqlite::hooks::{AuthAction, AuthContext, Authorization};

/// Pragmas that describe the table or index in their argument.
const SCHEMA_PRAGMAS: &str = "table_info table_xinfo table_list index_list index_info index_xinfo \
    foreign_key_list foreign_key_check integrity_check quick_check";
/// Pragmas that are read-only when they have no argument.
const STATUS_PRAGMAS: &str = "application_id auto_vacuum collation_list compile_options data_version \
    database_list encoding foreign_keys freelist_count function_list journal_mode module_list \
    page_count page_size pragma_list schema_version user_version";
/// Pragmas that modify the database, but no process or connection setting.
const MAINTENANCE_PRAGMAS: &str =
    "application_id incremental_vacuum journal_mode optimize user_version wal_checkpoint";

pub fn authorize_read(context: AuthContext<'_>) -> Authorization {
    to_authorization(match context.action {
        AuthAction::Select | AuthAction::Read { .. } | AuthAction::Recursive => true,
        AuthAction::Function { function_name } => is_allowed_function(function_name),
        AuthAction::Pragma { pragma_name, pragma_value } => {
            is_read_only_pragma(pragma_name, pragma_value)
        }
        // A virtual table prepares its own writes when it is opened. These writes cannot run: the
        // file is open read-only, and a statement that writes is rejected before its first step.
        AuthAction::Insert { .. } | AuthAction::Update { .. } | AuthAction::Delete { .. } => {
            context.database_name == Some("main")
        }
        _ => false,
    })
}

pub fn authorize_write(context: AuthContext<'_>) -> Authorization {
    to_authorization(match context.action {
        // VACUUM without INTO attaches a temporary database with an empty `filename`; any other
        // `filename` refers to another file.
        AuthAction::Attach { filename } => filename.is_empty(),
        AuthAction::Function { function_name } => is_allowed_function(function_name),
        AuthAction::Pragma { pragma_name, pragma_value } => {
            is_read_only_pragma(pragma_name, pragma_value)
                || contains_name(pragma_name, MAINTENANCE_PRAGMAS)
        }
        // Unknown actions include an ATTACH whose file name is an expression.
        AuthAction::Unknown { .. } => false,
        _ => true,
    })
}

fn is_read_only_pragma(pragma: &str, value: Option<&str>) -> bool {
    contains_name(pragma, SCHEMA_PRAGMAS)
        || (value.is_none() && contains_name(pragma, STATUS_PRAGMAS))
}

fn is_allowed_function(function: &str) -> bool {
    !contains_name(function, "load_extension fts3_tokenizer")
}

fn contains_name(name: &str, names: &str) -> bool {
    names.split(' ').any(|candidate| candidate.eq_ignore_ascii_case(name))
}

fn to_authorization(is_allowed: bool) -> Authorization {
    if is_allowed { Authorization::Allow } else { Authorization::Deny }
}
