//! A query with its values converted to SQLite's types, so that it can move to another thread.

use std::collections::HashSet;
use std::sync::{Arc, atomic::AtomicBool};

use rusqlite::types::Value;

use crate::runtime::sql::query::{BYTES_MEDIA_TYPE, Dialect, Query, decode_data_url, tokenize_sql};
use crate::runtime::{CallError, Json, Limits, to_plain_text};

const MAX_SHORT_VALUE_LENGTH: usize = 1000;

pub struct QueryJob {
    pub sql: String,
    /// The values in SQLite's parameter order. Each has its `:name`, unless it is a list element.
    pub values: Vec<(Option<String>, Value)>,
    /// `sql` with its double quotes replaced by backticks, if it has any. SQLite treats an unknown
    /// double-quoted identifier as a string literal, and disabling that fallback would break the
    /// views that rely on it.
    pub strictly_quoted_sql: Option<String>,
    pub limits: Limits,
    pub is_write: bool,
    /// False for reads, and for statements that SQLite rejects inside a transaction.
    pub needs_transaction: bool,
    pub is_cancelled: Arc<AtomicBool>,
}

impl QueryJob {
    pub fn new(query: &Query<'_>, limits: Limits) -> Result<Self, CallError> {
        let (mut values, mut bound_names, mut invalid_argument) =
            (Vec::new(), HashSet::new(), None);
        let sql = query.render_sql(|sql, argument| {
            if argument.is_compared_collection() {
                invalid_argument = Some(argument);
            }
            let name = (!argument.is_list_element)
                .then(|| &query.statement.text[argument.parameter.range.clone()]);
            sql.push_str(name.unwrap_or("?"));
            if name.is_none_or(|name| bound_names.insert(name)) {
                let value =
                    convert_value(argument.value, query.is_real_parameter(argument.parameter));
                values.push((name.map(str::to_owned), value));
            }
        })?;
        if let Some(argument) = invalid_argument {
            return Err(argument.build_comparison_error(Dialect::Sqlite));
        }
        let needs_transaction =
            query.is_write && !matches!(&*query.statement.keyword, "VACUUM" | "PRAGMA");
        let is_cancelled = Arc::default();
        // A `PRAGMA` may take effect when prepared, and `CREATE` and `ALTER` definitions are stored
        // verbatim.
        let needs_quote_check = sql.contains('"')
            && !matches!(&*query.statement.keyword, "PRAGMA" | "CREATE" | "ALTER");
        let strictly_quoted_sql = needs_quote_check.then(|| replace_double_quotes(&sql));
        Ok(Self {
            sql,
            strictly_quoted_sql,
            values,
            limits,
            is_write: query.is_write,
            needs_transaction,
            is_cancelled,
        })
    }

    /// Whether the value count and each value's length are within `MAX_SHORT_VALUE_LENGTH`. A VM
    /// instruction such as LIKE can be slow on a long value and cannot be interrupted.
    pub fn has_short_values(&self) -> bool {
        self.values.len() <= MAX_SHORT_VALUE_LENGTH
            && self.values.iter().all(|(_, value)| match value {
                Value::Text(text) => text.len() <= MAX_SHORT_VALUE_LENGTH,
                Value::Blob(bytes) => bytes.len() <= MAX_SHORT_VALUE_LENGTH,
                _ => true,
            })
    }
}

fn replace_double_quotes(sql: &str) -> String {
    let (mut rewritten_sql, mut copied_end_offset) = (String::with_capacity(sql.len()), 0);
    let tokens = tokenize_sql(sql, Dialect::Sqlite).into_iter().flatten();
    for token in tokens.filter(|token| token.text.starts_with('"')) {
        // A doubled quote scans as two adjacent tokens.
        if copied_end_offset > 0 && copied_end_offset == token.start_offset {
            rewritten_sql.pop();
            rewritten_sql.push('"');
        } else {
            rewritten_sql.extend([&sql[copied_end_offset..token.start_offset], "`"]);
        }
        rewritten_sql.extend([&*token.text.trim_matches('"').replace('`', "``"), "`"]);
        copied_end_offset = token.end_offset();
    }
    rewritten_sql + &sql[copied_end_offset..]
}

/// Lists, objects and integers that exceed 64 bits are bound as JSON text.
fn convert_value(json: &Json, is_real: bool) -> Value {
    let value = match json {
        Json::Null => Some(Value::Null),
        Json::Bool(boolean) => Some(Value::from(*boolean)),
        // Parameters have no declared type, so only `data:` URLs with `BYTES_MEDIA_TYPE` are
        // decoded.
        Json::String(text) => decode_data_url(text)
            .filter(|(media_type, _)| *media_type == BYTES_MEDIA_TYPE)
            .map(|(_, bytes)| Value::Blob(bytes)),
        Json::Number(number) if number.as_str().contains(['.', 'e', 'E']) => {
            number.as_str().parse().ok().map(Value::Real)
        }
        _ => json.as_i64().map(|integer| {
            let is_exact = integer.unsigned_abs() <= 1 << f64::MANTISSA_DIGITS;
            if is_real && is_exact { Value::Real(integer as f64) } else { Value::Integer(integer) }
        }),
    };
    value.unwrap_or_else(|| Value::Text(to_plain_text(json).into_owned()))
}
