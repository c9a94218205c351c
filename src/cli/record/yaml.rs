//! Formats a test as YAML in the style of the documentation.

use serde_json::json;

use crate::runtime::{Json, are_json_equal};
use crate::spec;

/// Plain scalars that YAML 1.1 or 1.2 parses as a boolean or null.
const KEYWORDS: [&str; 9] = ["true", "false", "null", "yes", "no", "on", "off", "y", "n"];

/// Returns `mapping` as the lines of one block sequence item, without indentation.
pub fn format_block_item(mapping: &Json) -> Vec<String> {
    let mut lines = Vec::new();
    for (key, value) in mapping.as_object().into_iter().flatten() {
        match value.as_array().filter(|_| key == "mock") {
            Some(mocks) => {
                lines.push(format!("{key}:"));
                lines.extend(
                    mocks.iter().flat_map(format_block_item).map(|line| format!("  {line}")),
                );
            }
            None => lines.push(format!("{key}: {}", format_flow_value(value))),
        }
    }
    let add_prefix = |(index, line)| format!("{} {line}", if index == 0 { '-' } else { ' ' });
    lines.into_iter().enumerate().map(add_prefix).collect()
}

/// Returns whether `value` is within the spec parser's limits on nesting and number range.
pub fn is_representable(value: &Json) -> bool {
    let nested_document = json!({"tests": [{"mock": [{"json": value}]}]});
    spec::to_json(&format_flow_value(&nested_document))
        .is_some_and(|parsed_document| are_json_equal(&parsed_document, &nested_document))
}

pub fn format_flow_value(value: &Json) -> String {
    match value {
        Json::String(text) => format_string(text),
        Json::Array(items) => {
            format!("[{}]", Vec::from_iter(items.iter().map(format_flow_value)).join(", "))
        }
        Json::Object(members) if !members.is_empty() => {
            let members = members.iter().map(|(key, value)| {
                format!("{}: {}", format_string(key), format_flow_value(value))
            });
            format!("{{ {} }}", Vec::from_iter(members).join(", "))
        }
        other_value => other_value.to_string(),
    }
}

fn format_string(text: &str) -> String {
    let is_plain_scalar = text
        .starts_with(|first_character: char| first_character.is_ascii_alphabetic())
        && !text.ends_with(' ')
        && text
            .chars()
            .all(|character| character.is_ascii_alphanumeric() || " _-./".contains(character))
        && !KEYWORDS.iter().any(|keyword| keyword.eq_ignore_ascii_case(text));
    if is_plain_scalar {
        return text.to_owned();
    }
    // JSON allows these characters unescaped, and YAML does not.
    let escape_character = |character| match character {
        '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
            format!("\\u{:04x}", u32::from(character))
        }
        _ => character.to_string(),
    };
    Json::from(text).to_string().chars().map(escape_character).collect()
}
