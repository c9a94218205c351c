//! Redacts JSON text. In a large value, only the children that contain a secret are parsed.

use super::super::json::text::{JsonType, decode_string, get_offset, iter_elements, iter_members};
use super::{REDACTION_PLACEHOLDER, RedactionPolicy, Redactor};
use crate::runtime::Json;

/// The maximum size of JSON text to parse at once. A parsed value uses up to 75 times the memory of
/// its text.
const MAX_PARSED_BYTES: usize = 16_384;

impl Redactor {
    /// Returns `json` redacted, or `None` if it needs no redaction. `json` must be within
    /// serde_json's nesting limit.
    pub fn redact_json_text(&self, json: &str, policy: RedactionPolicy) -> Option<String> {
        if !self.contains_secret(json.as_bytes()) {
            return None;
        }
        let key_policy = policy.for_keys();
        let is_secret_key = |key| !self.find_matches(&decode_string(key), key_policy).is_empty();
        match (json.len() > MAX_PARSED_BYTES).then(|| JsonType::from_json_text(json)) {
            Some(JsonType::Array) => {
                self.redact_children(json, iter_elements(json).map(|element| (element, policy)))
            }
            Some(JsonType::Object) if !iter_members(json).any(|(key, _)| is_secret_key(key)) => {
                let values = iter_members(json).map(|(key, value)| {
                    (value, self.resolve_value_policy(&decode_string(key), key_policy))
                });
                self.redact_children(json, values)
            }
            _ => match serde_json::from_str::<Json>(json) {
                Ok(mut parsed_json) => {
                    self.redact_json(&mut parsed_json, policy).then(|| parsed_json.to_string())
                }
                // Parsing fails on a key that serde_json reserves, so the whole value is redacted.
                Err(_) => Some(Json::from(REDACTION_PLACEHOLDER).to_string()),
            },
        }
    }

    fn redact_children<'a>(
        &self,
        container: &'a str,
        children: impl Iterator<Item = (&'a str, RedactionPolicy)>,
    ) -> Option<String> {
        let (mut output, mut copied_end_offset) = (String::new(), 0);
        for (child, policy) in children {
            if let Some(redacted_child) = self.redact_json_text(child, policy) {
                let start_offset = get_offset(container, child);
                output.extend([&container[copied_end_offset..start_offset], &redacted_child]);
                copied_end_offset = start_offset + child.len();
            }
        }
        (copied_end_offset > 0).then(|| output + &container[copied_end_offset..])
    }
}
