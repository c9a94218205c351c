//! Navigates JSON text without parsing it: a value is the slice of the text that encodes it.
//!
//! Every function requires valid JSON with no surrounding whitespace. No function is recursive.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use super::scan::{find_container_end, find_string_end};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JsonType {
    Null,
    Boolean,
    Number,
    String,
    Array,
    Object,
}

impl JsonType {
    #[inline]
    pub fn from_json_text(value: &str) -> Self {
        match value.as_bytes().first() {
            Some(b'{') => Self::Object,
            Some(b'[') => Self::Array,
            Some(b'"') => Self::String,
            Some(b't' | b'f') => Self::Boolean,
            Some(b'n') => Self::Null,
            _ => Self::Number,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Boolean => "boolean",
            Self::Number => "number",
            Self::String => "string",
            Self::Array => "array",
            Self::Object => "object",
        }
    }
}

/// Returns the value at the start of `text`.
pub fn read_value(text: &str) -> &str {
    &text[..find_value_end(text.as_bytes(), 0)]
}

#[inline(always)]
fn find_value_end(bytes: &[u8], start_offset: usize) -> usize {
    match bytes[start_offset] {
        b'"' => find_string_end(bytes, start_offset + 1),
        b'[' | b'{' => {
            start_offset
                + find_container_end(&bytes[start_offset..], usize::MAX)
                    .expect("the depth limit is usize::MAX")
        }
        _ => (start_offset + 1..bytes.len())
            .find(|&offset| matches!(bytes[offset], b',' | b']' | b'}' | ..=b' '))
            .unwrap_or(bytes.len()),
    }
}

/// Whether `value` has containers nested more than `max_depth` levels deep.
pub fn exceeds_depth(value: &str, max_depth: usize) -> bool {
    value.starts_with(['[', '{']) && find_container_end(value.as_bytes(), max_depth).is_none()
}

/// Iterates over an array's elements, or over an object's keys and values alternately.
pub fn iter_elements(container: &str) -> impl Iterator<Item = &str> {
    let (bytes, mut offset) = (container.as_bytes(), 1);
    std::iter::from_fn(move || {
        while matches!(bytes.get(offset)?, b',' | b':' | ..=b' ') {
            offset += 1;
        }
        if matches!(bytes[offset], b']' | b'}') {
            return None;
        }
        let start_offset = offset;
        offset = find_value_end(bytes, start_offset);
        Some(&container[start_offset..offset])
    })
}

/// Iterates over an object's quoted keys and their values, including duplicate keys.
pub fn iter_members(object: &str) -> impl Iterator<Item = (&str, &str)> {
    let mut elements = iter_elements(object);
    std::iter::from_fn(move || elements.next().zip(elements.next()))
}

/// Returns the value of the last member of `object` whose key is `name`.
pub fn find_member<'a>(object: &'a str, name: &str) -> Option<&'a str> {
    iter_members(object).filter(|(key, _)| is_literal_of(key, name)).last().map(|(_, value)| value)
}

/// Whether the quoted `literal` decodes to `string`.
#[inline]
pub fn is_literal_of(literal: &str, string: &str) -> bool {
    let content = &literal.as_bytes()[1..literal.len() - 1];
    // An escape is longer than the character that it encodes.
    match content.len().cmp(&string.len()) {
        Ordering::Less => false,
        Ordering::Equal => content == string.as_bytes() && !has_escape(content),
        Ordering::Greater => has_escape(content) && decode_string(literal) == string,
    }
}

#[inline]
fn has_escape(content: &[u8]) -> bool {
    content.contains(&b'\\')
}

pub fn is_empty_container(container: &str) -> bool {
    container[1..].trim_ascii_start().len() == 1
}

/// Returns the offset in `text` of `value`, which must be a slice of `text`.
pub fn get_offset(text: &str, value: &str) -> usize {
    value.as_ptr().addr() - text.as_ptr().addr()
}

pub fn decode_string(literal: &str) -> Cow<'_, str> {
    let content = &literal[1..literal.len() - 1];
    if !has_escape(content.as_bytes()) {
        return content.into();
    }
    serde_json::from_slice::<String>(&super::replace_lone_surrogates(literal.as_bytes()))
        .expect("a string literal in valid JSON can be parsed")
        .into()
}

pub fn encode_string(string: &str) -> String {
    serde_json::to_string(string).expect("a string is serializable as JSON")
}

/// Keeps the first position and the last value of each key, as JavaScript and Python do.
pub fn deduplicate_keys(object: &str) -> Cow<'_, str> {
    // Comparing hashes first needs far less memory than a map of the keys.
    let hasher = RandomState::new();
    let mut hashes: Vec<u64> =
        iter_members(object).map(|(key, _)| hasher.hash_one(decode_string(key))).collect();
    hashes.sort_unstable();
    if hashes.windows(2).all(|pair| pair[0] != pair[1]) {
        return object.into();
    }
    let mut values: HashMap<_, _> =
        iter_members(object).map(|(key, value)| (decode_string(key), value)).collect();
    let members: Vec<_> = iter_members(object)
        .filter_map(|(key, _)| Some(format!("{key}:{}", values.remove(&decode_string(key))?)))
        .collect();
    format!("{{{}}}", members.join(",")).into()
}
