//! Truncates a result that exceeds `result_chars`, preserving its structure where possible, and
//! describes the retained part.

use super::json::text::{JsonType, decode_string, iter_elements, iter_members};
use crate::runtime::{Json, JsonObject};

const MAX_TRUNCATION_COUNT: usize = 8;
/// The maximum depth to search, because each nesting level requires another pass over the text.
const MAX_SEARCH_DEPTH: usize = 16;
/// The minimum length of a truncatable string. Shorter strings are usually names or identifiers,
/// which truncation would corrupt.
const MIN_TRUNCATED_STRING_LENGTH: usize = 200;

/// Truncates `text` to `max_length` characters, and appends an ellipsis if it was longer.
pub fn truncate_with_ellipsis(text: &str, max_length: usize) -> String {
    find_char_offset(text, max_length)
        .map_or_else(|| text.to_owned(), |end_offset| format!("{}…", &text[..end_offset]))
}

/// Returns the byte offset of the character at `index`, or `None` if `index` is out of bounds.
fn find_char_offset(text: &str, index: usize) -> Option<usize> {
    let mut remaining_chars = Some(text).filter(|text| text.len() > index)?.chars();
    let indexed_char = remaining_chars.nth(index)?;
    Some(text.len() - remaining_chars.as_str().len() - indexed_char.len_utf8())
}

pub fn is_within_limit(text: &str, max_length: usize) -> bool {
    text.len() <= max_length || text.chars().count() <= max_length
}

/// Truncates `text` to `max_length` at a line boundary, unless that would retain less than half of
/// `max_length`. Returns a description of the retained part.
pub fn truncate_text(text: &mut String, max_length: usize) -> Option<String> {
    let end_offset = find_char_offset(text, max_length)?;
    Some(
        match text[..end_offset]
            .rfind('\n')
            .filter(|&line_end_offset| line_end_offset >= end_offset / 2)
        {
            Some(line_end_offset) => {
                let line_count = text.lines().count();
                text.truncate(line_end_offset);
                format!("the first {} of {line_count} lines", text.lines().count())
            }
            None => {
                let char_count = text.chars().count();
                text.truncate(end_offset);
                format!("the first {max_length} of {char_count} characters")
            }
        },
    )
}

/// Truncates the largest array or string until `original_json` has at most `max_total_length`
/// characters, and describes the retained part. Returns `None` if `max_total_length` cannot be met.
pub fn truncate_json(original_json: &str, max_total_length: usize) -> Option<(String, String)> {
    let (mut json, mut descriptions) = (std::borrow::Cow::from(original_json), Vec::new());
    while let excess_length @ 1.. = json.chars().count().saturating_sub(max_total_length) {
        let node = find_largest_node(&json, MAX_SEARCH_DEPTH)
            .filter(|_| descriptions.len() < MAX_TRUNCATION_COUNT)?;
        let max_length = node.text.chars().count().saturating_sub(excess_length);
        let (truncated_node, description) = match JsonType::from_json_text(node.text) {
            JsonType::Array => truncate_array(node.text, max_length),
            _ => truncate_string(node.text, max_length)?,
        };
        descriptions.push(match &*node.path {
            "" => description,
            path => format!("{description} of `{}`", &path[1..]),
        });
        let range = json.substr_range(node.text)?;
        json = [&json[..range.start], &truncated_node, &json[range.end..]].concat().into();
    }
    Some((json.into_owned(), descriptions.join(", and ")))
}

/// Keeps the required keys of the object `original_json`, and as many leading optional keys as fit
/// in `max_length`.
pub fn truncate_object(
    original_json: &str,
    max_length: usize,
    is_required: impl Fn(&str) -> bool,
) -> Option<(String, String)> {
    let mut object: JsonObject = serde_json::from_str(original_json).ok()?;
    let key_count = object.len();
    let measure_entry = |key: &str, value: &Json| {
        key.chars().count() + value.to_string().chars().count() + r#""":,"#.len()
    };
    let required_entries = object.iter().filter(|(key, _)| is_required(key));
    let mut total_length =
        1 + required_entries.map(|(key, value)| measure_entry(key, value)).sum::<usize>();
    object.retain(|key, value| {
        is_required(key) || {
            total_length += measure_entry(key, value);
            total_length <= max_length
        }
    });
    let description = format!("{} of {key_count} keys", object.len());
    let json = serde_json::to_string(&object).ok().filter(|_| object.len() < key_count)?;
    Some(match truncate_json(&json, max_length) {
        Some((json, nested_description)) if !nested_description.is_empty() => {
            (json, format!("{description}, and {nested_description}"))
        }
        _ => (json, description),
    })
}

/// An array or string that can be truncated.
struct TruncationCandidate<'a> {
    text: &'a str,
    /// The keys and indexes from the root to this node, each prefixed with a dot.
    path: String,
}

fn find_largest_node(text: &str, max_depth: usize) -> Option<TruncationCandidate<'_>> {
    let find_in_child = |child| find_largest_node(child, max_depth.checked_sub(1)?);
    let (key, node) = match JsonType::from_json_text(text) {
        JsonType::String if text.len() > MIN_TRUNCATED_STRING_LENGTH + 2 => {
            return Some(TruncationCandidate { text, path: String::new() });
        }
        JsonType::Array => {
            let mut items = iter_elements(text);
            let first_item = items.next()?;
            if items.next().is_some() {
                return Some(TruncationCandidate { text, path: String::new() });
            }
            ("0".into(), find_in_child(first_item)?)
        }
        JsonType::Object => {
            let nodes =
                iter_members(text).filter_map(|(key, child)| Some((key, find_in_child(child)?)));
            let (key, node) = nodes.max_by_key(|(_, node)| node.text.len())?;
            (decode_string(key), node)
        }
        _ => return None,
    };
    Some(TruncationCandidate { path: format!(".{key}{}", node.path), ..node })
}

/// Truncates `array` to `max_length`. The first item is retained regardless of its size.
fn truncate_array(array: &str, max_length: usize) -> (String, String) {
    let (mut retained_items, mut item_count, mut total_length) = (Vec::new(), 0, 2);
    for item in iter_elements(array) {
        item_count += 1;
        if total_length <= max_length || item_count == 1 {
            total_length += item.chars().count() + 1;
            retained_items.extend((total_length <= max_length || item_count == 1).then_some(item));
        }
    }
    (
        format!("[{}]", retained_items.join(",")),
        format!("the first {} of {item_count} items", retained_items.len()),
    )
}

fn truncate_string(json: &str, max_length: usize) -> Option<(String, String)> {
    let (text, mut total_length) = (serde_json::from_str::<String>(json).ok()?, 2);
    let prefix = text.chars().take_while(|character| {
        total_length += match character {
            '"' | '\\' | '\n' | '\r' | '\t' | '\u{8}' | '\u{c}' => 2,
            '\0'..='\u{1f}' => 6,
            _ => 1,
        };
        total_length <= max_length
    });
    let retained_text: String = prefix.collect();
    let description = format!(
        "the first {} of {} characters",
        retained_text.chars().count(),
        text.chars().count()
    );
    Some((serde_json::to_string(&retained_text).ok()?, description))
}
