//! Binds values as literals whose syntax is the same in every `sql_mode`.
//!
//! The driver's prepared statements have no DECIMAL or binary parameter type, and the server
//! discards them whenever a session is reset.

use std::fmt::Write;

use crate::runtime::sql::query::{
    Argument, BYTES_MEDIA_TYPE, Dialect, ParameterUsage, Query, decode_data_url, tokenize_sql,
};
use crate::runtime::{CallError, Json, to_plain_text};

/// Renders `query` with its values as literals, and `null_sql` for a null value.
pub fn render_sql(query: &Query<'_>, null_sql: &str) -> Result<String, CallError> {
    let mut invalid_argument = None;
    let sql = query.render_sql(|sql, argument| {
        if argument.is_compared_collection() && !is_member_of_operand(argument) {
            invalid_argument = Some(argument);
        }
        // Without surrounding spaces, `x:a` would render as one hexadecimal literal, and `-:n`
        // could start a comment.
        sql.push(' ');
        write_literal(sql, argument.value, null_sql);
        sql.push(' ');
    })?;
    match invalid_argument {
        Some(argument) => Err(argument.build_comparison_error(Dialect::Mysql)),
        None => Ok(convert_escaped_quotes(sql)),
    }
}

fn is_member_of_operand(argument: Argument<'_>) -> bool {
    matches!(&argument.parameter.usage, ParameterUsage::Argument(function) if function == "of")
}

fn write_literal(sql: &mut String, value: &Json, null_sql: &str) {
    match value {
        Json::Null => sql.push_str(null_sql),
        Json::Bool(boolean) => sql.push_str(if *boolean { "TRUE" } else { "FALSE" }),
        Json::Number(number) => sql.push_str(number.as_str()),
        // Literals have no declared type, so only `data:` URLs with `BYTES_MEDIA_TYPE` are decoded.
        Json::String(text) => match decode_data_url(text) {
            Some((BYTES_MEDIA_TYPE, bytes)) => write_hexadecimal(sql, "_binary", &bytes),
            _ => write_string(sql, text),
        },
        Json::Array(_) | Json::Object(_) => write_string(sql, &to_plain_text(value)),
    }
}

/// Appends `text` as a string literal without escape sequences: a string that contains any
/// delimiter is written in hexadecimal.
pub fn write_string(sql: &mut String, text: &str) {
    if text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b" _-+.,:@/%$".contains(&byte)) {
        sql.extend(["'", text, "'"]);
    } else {
        write_hexadecimal(sql, "_utf8mb4", text.as_bytes());
    }
}

fn write_hexadecimal(sql: &mut String, character_set: &str, bytes: &[u8]) {
    sql.extend([character_set, " X'"]);
    for byte in bytes {
        write!(sql, "{byte:02X}").expect("writing to a string cannot fail");
    }
    sql.push('\'');
}

/// Rewrites `\'` as `''`, and `\"` as `""`, so that the server and the lexer end each quoted token
/// at the same offset, even under `NO_BACKSLASH_ESCAPES` and `ANSI_QUOTES`.
fn convert_escaped_quotes(sql: String) -> String {
    if !sql.contains('\\') {
        return sql;
    }
    let mut bytes = sql.clone().into_bytes();
    for token in tokenize_sql(&sql, Dialect::Mysql).into_iter().flatten() {
        let quote @ (b'\'' | b'"') = bytes[token.start_offset] else { continue };
        let mut offset = token.start_offset;
        while offset < token.end_offset() {
            let is_escape = bytes[offset] == b'\\';
            if is_escape && bytes[offset + 1] == quote {
                bytes[offset] = quote;
            }
            offset += if is_escape { 2 } else { 1 };
        }
    }
    String::from_utf8(bytes).expect("only ASCII bytes were replaced")
}
