//! Resolves the type of a YAML scalar.

use granit_parser::{ScalarStyle, Tag};
use serde_json::Number;

use super::NodeKind;

/// Resolves `text` by the YAML 1.2 core schema, so `no` and `on` are strings. `007` is also a
/// string, to preserve its leading zeros.
pub fn resolve_scalar(text: String, style: ScalarStyle, tag: Option<&Tag>) -> NodeKind {
    let is_string = match tag {
        Some(tag) => !matches!(tag.core_suffix(), Some("int" | "float" | "bool" | "null")),
        None => !matches!(style, ScalarStyle::Plain { .. }),
    };
    match text.as_str() {
        _ if is_string => NodeKind::String(text),
        "" | "~" | "null" | "Null" | "NULL" => NodeKind::Null,
        "true" | "True" | "TRUE" => NodeKind::Boolean(true, text),
        "false" | "False" | "FALSE" => NodeKind::Boolean(false, text),
        _ => match parse_number(&text) {
            Some(number) => NodeKind::Number(number, text),
            None => NodeKind::String(text),
        },
    }
}

/// Parses JSON numbers and `.5`. A value with a leading `+` is a string, since it is usually a
/// phone number.
fn parse_number(text: &str) -> Option<Number> {
    let digits = text.trim_prefix('-');
    match digits.as_bytes() {
        [b'.', b'0'..=b'9', ..] => text.replacen('.', "0.", 1).parse().ok(),
        // Commit hashes such as 12e4567 have number syntax, but overflow `f64`.
        [b'0'..=b'9', ..]
            if !text.contains(['e', 'E']) || text.parse().is_ok_and(f64::is_finite) =>
        {
            text.parse().ok()
        }
        _ => None,
    }
}
