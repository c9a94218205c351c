//! Operations on JSON text that do not build a tree of `serde_json` values.

mod compact;
pub mod number;
mod scan;
mod surrogate;
pub mod text;

use std::borrow::Cow;

pub use compact::compact_json;
pub use surrogate::replace_lone_surrogates;

use crate::runtime::Json;

/// Returns a string unquoted, and any other value as compact JSON.
pub fn to_plain_text(json: &Json) -> Cow<'_, str> {
    json.as_str().map_or_else(|| serialize_json(json).into(), Cow::Borrowed)
}

/// Returns an array's elements, or any other value as a one-element slice.
pub fn as_list(json: &Json) -> &[Json] {
    json.as_array().map_or(std::slice::from_ref(json), Vec::as_slice)
}

/// Returns compact JSON text. `Json::to_string` is slower, because it writes through `fmt`.
pub fn serialize_json(json: &Json) -> String {
    serde_json::to_string(json).expect("a JSON value is serializable")
}
