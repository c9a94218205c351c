//! Sends large JSON without parsing it, and large text without rmcp's serializer.
//!
//! rmcp's results contain parsed values. Building these values is most of the cost of a large
//! response or tool list, so a transport that serializes messages itself provides a slot for their
//! text.

use std::sync::{Arc, Mutex};

use rmcp::model::ServerJsonRpcMessage;

use crate::runtime::lock_mutex;

/// A shared slot for serialized JSON. A transport inserts a clone into the request's extensions,
/// and encodes the response with the original.
#[derive(Clone, Default)]
pub struct RawJsonSlot(Arc<Mutex<Replacements>>);

#[derive(Default)]
struct Replacements {
    text: Option<String>,
    field: Option<(&'static str, String)>,
}

impl RawJsonSlot {
    /// Sets the JSON that replaces the placeholder `[]` or `{}` of `field`. `json` must be valid
    /// and on one line, and `field` must follow the result's `content`.
    pub fn set_field(&self, field: &'static str, json: String) {
        lock_mutex(&self.0).field = Some((field, json));
    }

    /// Sets the text that replaces the first empty `text` of the result's `content`.
    pub fn set_text(&self, text: String) {
        lock_mutex(&self.0).text = Some(text);
    }

    /// Serializes `message` with the stored values spliced into its result.
    pub fn encode_message(&self, message: &ServerJsonRpcMessage) -> serde_json::Result<Vec<u8>> {
        let Replacements { text, field } = std::mem::take(&mut *lock_mutex(&self.0));
        if text.is_none() && field.is_none() {
            return serde_json::to_vec(message);
        }
        let encoded_message = serde_json::to_string(message)?;
        let (mut bytes, mut remaining_json) = (Vec::new(), encoded_message.as_str());
        if let Some(text) = text
            && let Some((prefix, suffix)) = split_at_placeholder(remaining_json, "text")
        {
            bytes.extend_from_slice(prefix.as_bytes());
            json_escape_simd::escape_into(&text, &mut bytes);
            remaining_json = suffix;
        }
        if let Some((field, json)) = field
            && let Some((prefix, suffix)) = split_at_placeholder(remaining_json, field)
        {
            bytes.reserve(remaining_json.len() + json.len());
            bytes.extend_from_slice(prefix.as_bytes());
            bytes.extend_from_slice(json.as_bytes());
            remaining_json = suffix;
        }
        bytes.extend_from_slice(remaining_json.as_bytes());
        Ok(bytes)
    }
}

/// Returns the text before and after the first value of `key`, which must be two bytes long.
fn split_at_placeholder<'a>(json: &'a str, key: &str) -> Option<(&'a str, &'a str)> {
    // Quotes inside a string value are escaped, so string contents cannot match `key`.
    let mut value_offsets =
        memchr::memchr_iter(b':', json.as_bytes()).map(|colon_index| colon_index + 1);
    let offset = value_offsets.find(|&offset| {
        let key_prefix =
            json[..offset].strip_suffix("\":").and_then(|prefix| prefix.strip_suffix(key));
        key_prefix.is_some_and(|prefix| prefix.ends_with(",\"") || prefix.ends_with("{\""))
    })?;
    Some((&json[..offset], &json[offset + 2..]))
}
