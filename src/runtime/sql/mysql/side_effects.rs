//! Detects side effects that a read-only transaction allows: file access, locks and session state.

use crate::runtime::sql::query::{Statement, Token};

/// Built-in functions, and those of common plugins, that access files or take named locks.
const DENIED_FUNCTION_PREFIXES: &str = "load_file get_lock service_get_ version_tokens_ \
    sys_exec sys_eval spider_ keyring_ group_replication_ asynchronous_connection_failover_";
/// Functions that set or read a value that the session retains between statements.
const SESSION_FUNCTIONS: &[&str] = &["LAST_INSERT_ID", "FOUND_ROWS", "ROW_COUNT"];

/// Returns the reason that `statement` is not read-only, as a clause for an error message.
pub fn find_side_effect(statement: &Statement) -> Option<String> {
    statement.list_tokens().array_windows().find_map(|[current_token, next_token]| {
        if has_keyword_suffix(current_token, "INTO")
            && next_token.matches_any(&["OUTFILE", "DUMPFILE", "@"])
        {
            return Some("`INTO` writes a file or a variable".to_owned());
        }
        if (has_keyword_suffix(current_token, "FOR")
            && next_token.matches_any(&["UPDATE", "SHARE"]))
            || (current_token.matches_any(&["SHARE"]) && next_token.matches_any(&["MODE"]))
        {
            return Some(format!("`{} {}` locks rows", current_token.text, next_token.text));
        }
        let function_token =
            Token { text: current_token.text.trim_matches(['`', '"']), ..*current_token };
        let is_denied = next_token.text == "("
            && DENIED_FUNCTION_PREFIXES.split(' ').any(|prefix| function_token.has_prefix(prefix));
        is_denied.then(|| format!("`{}` accesses files or acquires locks", function_token.text))
    })
}

/// Whether `token` ends with `keyword`. MySQL requires no separator after a number, so `1e0INTO`
/// contains a keyword.
fn has_keyword_suffix(token: &Token<'_>, keyword: &str) -> bool {
    let suffix = token
        .text
        .len()
        .checked_sub(keyword.len())
        .and_then(|suffix_start| token.text.get(suffix_start..));
    suffix.is_some_and(|suffix| suffix.eq_ignore_ascii_case(keyword))
}

/// Returns whether `statement` uses session state directly. Views and stored functions are ignored.
pub fn uses_session_state(statement: &Statement) -> bool {
    statement
        .list_tokens()
        .iter()
        .any(|token| token.text == "@" || token.matches_any(SESSION_FUNCTIONS))
}
