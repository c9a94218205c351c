//! Removes whitespace and unnecessary string escapes from valid JSON text.

use super::{replace_lone_surrogates, scan::find_string_end};

/// Compacts `json`, which must be valid. A lone surrogate becomes U+FFFD.
pub fn compact_json(json: String) -> String {
    let bytes = json.as_bytes();
    let has_escapes = memchr::memchr(b'\\', bytes).is_some();
    let has_whitespace = || {
        memchr::memchr2(b' ', b'\n', bytes)
            .or_else(|| memchr::memchr2(b'\t', b'\r', bytes))
            .is_some()
    };
    if !has_escapes && !has_whitespace() {
        return json;
    }
    let (mut output, mut copied_end, mut offset) = (String::new(), 0, 0);
    while offset < bytes.len() {
        let start_offset = offset;
        offset += 1;
        let replacement = match bytes[start_offset] {
            b'"' => {
                offset = find_string_end(bytes, offset);
                if !has_escapes || !has_optional_escape(&bytes[start_offset..offset]) {
                    continue;
                }
                Some(normalize_escapes(&bytes[start_offset..offset]))
            }
            ..=b' ' => {
                offset = bytes.len() - bytes[offset..].trim_ascii_start().len();
                None
            }
            _ => continue,
        };
        if copied_end == 0 {
            output.reserve(json.len());
        }
        output.push_str(&json[copied_end..start_offset]);
        output.extend(replacement);
        copied_end = offset;
    }
    if copied_end == 0 { json } else { output + &json[copied_end..] }
}

/// Whether `literal` has an escape such as `\u65e9` or `\/`. Such escapes are less readable for a
/// model, and could prevent redaction from matching a secret.
fn has_optional_escape(mut literal: &[u8]) -> bool {
    while let Some(index) = memchr::memchr(b'\\', literal) {
        if matches!(literal[index + 1], b'u' | b'/') {
            return true;
        }
        literal = &literal[index + 2..];
    }
    false
}

fn normalize_escapes(literal: &[u8]) -> String {
    serde_json::from_slice::<String>(&replace_lone_surrogates(literal))
        .and_then(|string| serde_json::to_string(&string))
        .expect("a string literal in valid JSON can be parsed")
}
