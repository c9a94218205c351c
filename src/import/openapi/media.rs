//! Classifies and ranks media types.

use std::borrow::Cow;

use crate::runtime::manifest::Format;

/// Returns `media_type` without its parameters, in lower case.
pub fn get_essence(media_type: &str) -> Cow<'_, str> {
    let essence = media_type.split(';').next().unwrap_or_default().trim();
    let has_uppercase = essence.bytes().any(|byte| byte.is_ascii_uppercase());
    if has_uppercase { essence.to_ascii_lowercase().into() } else { essence.into() }
}

pub fn is_json(media_type: &str) -> bool {
    let essence = get_essence(media_type);
    essence.ends_with("/json")
        || essence.ends_with("+json")
        || essence.contains("/x-amz-json")
        || essence == "json"
}

/// Returns whether `media_type` is a valid header value with no wildcard.
pub fn is_concrete(media_type: &str) -> bool {
    let essence = get_essence(media_type);
    essence.contains('/')
        && !essence.contains(['*', ','])
        && media_type.bytes().all(|byte| matches!(byte, b' '..=b'~'))
}

/// Returns the body format of `media_type`, or `None` for a wildcard, whose format depends on the
/// schema.
pub fn detect_format(media_type: &str) -> Option<Format> {
    let essence = get_essence(media_type);
    let text_suffixes = [
        "xml",
        "yaml",
        "ndjson",
        "jsonl",
        "json-seq",
        "graphql",
        "sql",
        "javascript",
        "/jwt",
        "csv",
    ];
    Some(match &*essence {
        _ if is_json(media_type) => Format::Json,
        "application/x-www-form-urlencoded" => Format::Form,
        "*/*" | "application/*" => return None,
        _ if !essence.contains('/') => return None,
        _ if essence.starts_with("multipart/") => Format::Multipart,
        _ if essence.starts_with("text/")
            || text_suffixes.iter().any(|suffix| essence.ends_with(suffix)) =>
        {
            Format::Text
        }
        _ => Format::Bytes,
    })
}

/// Ranks `media_type`, where lower is preferred. Models write JSON most reliably, and a merge patch
/// more reliably than a JSON Patch.
pub fn rank_media_type(media_type: &str) -> u8 {
    match (detect_format(media_type), &*get_essence(media_type)) {
        (_, "application/json") => 0,
        (_, "application/merge-patch+json") => 1,
        (Some(Format::Json), other_type)
            if is_concrete(other_type) && other_type != "application/json-patch+json" =>
        {
            2
        }
        (Some(Format::Json), _) => 3,
        (Some(Format::Form), _) => 4,
        (Some(Format::Multipart), _) => 5,
        (None, _) => 6,
        (Some(Format::Text), _) => 7,
        (Some(Format::Bytes), _) => 8,
    }
}
