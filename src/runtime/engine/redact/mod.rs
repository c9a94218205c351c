//! Removes secrets from all server output, in each encoding that upstreams echo.

mod encoding;
mod json_text;
mod output;
mod weak_secrets;

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use base64::prelude::{BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD, Engine};
use encoding::SecretPattern;
pub use output::{DerivedContent, ListBuilder, RedactedOutput, SplitBinding};
pub use weak_secrets::{is_credential_key, is_in_credential_context};

use crate::runtime::{Json, JsonObject};

pub const REDACTION_PLACEHOLDER: &str = "[redacted]";
/// The minimum length of a redacted secret. A shorter secret, such as the placeholder password `x`
/// of some APIs, would match unrelated text.
const MIN_SECRET_LENGTH: usize = 4;
const MIN_FRAGMENT_LENGTH: usize = 8;

/// Selects which occurrences of a weak secret are redacted. Strong secrets are always redacted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RedactionPolicy {
    /// Redacts every occurrence. Used for errors, logs, traces and dry runs.
    Diagnostic,
    /// Redacts occurrences in a credential context. Used for a successful result.
    Result,
    /// Redacts every whole-word occurrence. Used for a credential key's value in a successful
    /// result.
    CredentialValue,
}

impl RedactionPolicy {
    /// Returns the policy for the keys of an object. `CredentialValue` does not propagate to the
    /// members of a credential key's value.
    fn for_keys(self) -> Self {
        if self == Self::CredentialValue { Self::Result } else { self }
    }
}

#[derive(Default)]
pub struct Redactor {
    strong_patterns: Vec<SecretPattern>,
    /// The patterns of the unencoded weak secrets.
    weak_patterns: Vec<SecretPattern>,
    /// The patterns of the hex and base64 encodings of each weak secret.
    encoded_weak_patterns: Vec<SecretPattern>,
}

impl Redactor {
    pub fn new<'a>(secrets: impl IntoIterator<Item = &'a str>) -> Self {
        let secrets = secrets.into_iter().map(str::trim).flat_map(list_secret_components);
        let (weak_secrets, strong_secrets): (Vec<_>, Vec<_>) = secrets
            .filter(|secret| secret.len() >= MIN_SECRET_LENGTH)
            .map(str::to_owned)
            .partition(|secret| weak_secrets::is_weak_secret(secret));
        let encode_secrets = |secrets: &[String]| -> Vec<String> {
            secrets.iter().flat_map(|secret| list_encodings(secret)).collect()
        };
        Self {
            strong_patterns: compile_patterns(
                [encode_secrets(&strong_secrets), strong_secrets].concat(),
            ),
            encoded_weak_patterns: compile_patterns(encode_secrets(&weak_secrets)),
            weak_patterns: compile_patterns(weak_secrets),
        }
    }

    pub fn contains_strong_secret(&self, bytes: &[u8]) -> bool {
        find_pattern_matches(&self.strong_patterns, bytes).next().is_some()
    }

    /// Returns whether `bytes` contains a secret, regardless of context. Under
    /// [`RedactionPolicy::Result`], a match only indicates that redaction may be needed.
    pub fn contains_secret(&self, bytes: &[u8]) -> bool {
        self.contains_strong_secret(bytes)
            || find_pattern_matches(&self.weak_patterns, bytes).next().is_some()
            || find_pattern_matches(&self.encoded_weak_patterns, bytes).next().is_some()
    }

    fn find_matches(&self, text: &str, policy: RedactionPolicy) -> Vec<Range<usize>> {
        let bytes = text.as_bytes();
        let weak_matches =
            find_pattern_matches(&self.weak_patterns, bytes).filter(|range| match policy {
                RedactionPolicy::Diagnostic => true,
                RedactionPolicy::Result => weak_secrets::is_in_credential_context(text, range),
                RedactionPolicy::CredentialValue => weak_secrets::is_whole_word(text, range),
            });
        let mut matches: Vec<_> =
            find_pattern_matches(&self.strong_patterns, bytes).chain(weak_matches).collect();
        if policy != RedactionPolicy::Result {
            matches.extend(find_pattern_matches(&self.encoded_weak_patterns, bytes));
        }
        matches
    }

    /// Redacts `text` in place, and returns whether it changed.
    pub fn redact_text(&self, text: &mut String, policy: RedactionPolicy) -> bool {
        let mut matches = self.find_matches(text, policy);
        if matches.is_empty() {
            return false;
        }
        // Overlapping matches become one placeholder, so that no part of either remains.
        matches.sort_unstable_by_key(|range| range.start);
        let (mut redacted_text, mut offset) = (String::new(), 0);
        for Range { start, end } in matches {
            if start >= offset {
                redacted_text += &text[offset..start];
                redacted_text += REDACTION_PLACEHOLDER;
            }
            offset = offset.max(end);
        }
        *text = redacted_text + &text[offset..];
        true
    }

    /// Redacts `json` in place, and returns whether it changed.
    pub fn redact_json(&self, json: &mut Json, policy: RedactionPolicy) -> bool {
        let should_replace_value = match json {
            // Replacing part of a `data:` URL would corrupt the bytes that it encodes.
            Json::String(text) if is_data_url(text) => !self.find_matches(text, policy).is_empty(),
            Json::Number(number) => !self.find_matches(number.as_str(), policy).is_empty(),
            Json::String(text) => return self.redact_text(text, policy),
            Json::Array(items) => {
                return items
                    .iter_mut()
                    .fold(false, |is_changed, item| self.redact_json(item, policy) | is_changed);
            }
            Json::Object(object) => return self.redact_object(object, policy),
            Json::Null | Json::Bool(_) => false,
        };
        if should_replace_value {
            *json = REDACTION_PLACEHOLDER.into();
        }
        should_replace_value
    }

    fn redact_object(&self, object: &mut JsonObject, policy: RedactionPolicy) -> bool {
        let policy = policy.for_keys();
        let (mut is_changed, mut has_secret_key) = (false, false);
        for (key, value) in object.iter_mut() {
            is_changed |= self.redact_json(value, self.resolve_value_policy(key, policy));
            has_secret_key |= !self.find_matches(key, policy).is_empty();
        }
        if has_secret_key {
            self.redact_keys(object, policy);
        }
        is_changed || has_secret_key
    }

    /// Returns the policy for the value of `key`, in an object whose keys have `policy`.
    fn resolve_value_policy(&self, key: &str, policy: RedactionPolicy) -> RedactionPolicy {
        let should_check_key = policy == RedactionPolicy::Result && !self.weak_patterns.is_empty();
        if should_check_key && weak_secrets::is_credential_key(key) {
            RedactionPolicy::CredentialValue
        } else {
            policy
        }
    }

    /// Redacts the keys of `object`. A numeric suffix is appended to a key that collides with
    /// another, so that no entry is lost.
    fn redact_keys(&self, object: &mut JsonObject, policy: RedactionPolicy) {
        let mut used_keys: HashSet<String> = object.keys().cloned().collect();
        let mut collision_counts = HashMap::new();
        for (mut key, value) in std::mem::take(object) {
            if self.redact_text(&mut key, policy) {
                let base_key = key.clone();
                let collision_count = collision_counts.entry(base_key.clone()).or_insert(1);
                while !used_keys.insert(key.clone()) {
                    *collision_count += 1;
                    key = format!("{base_key} ({collision_count})");
                }
            }
            object.insert(key, value);
        }
    }
}

fn is_data_url(text: &str) -> bool {
    text.starts_with("data:") && text.contains(";base64,")
}

fn compile_patterns(mut secret_strings: Vec<String>) -> Vec<SecretPattern> {
    secret_strings.sort();
    secret_strings.dedup();
    secret_strings.iter().map(|text| SecretPattern::new(text)).collect()
}

fn find_pattern_matches<'a>(
    patterns: &'a [SecretPattern],
    bytes: &'a [u8],
) -> impl Iterator<Item = Range<usize>> {
    patterns.iter().flat_map(move |pattern| pattern.find_matches(bytes))
}

/// Returns `secret`, and the substrings that an upstream may echo separately: the token of `Bearer
/// TOKEN`, and a URL's `user:password`.
fn list_secret_components(secret: &str) -> impl Iterator<Item = &str> {
    let token = secret
        .split_once(' ')
        .map(|(_, token)| token)
        .filter(|token| token.len() >= MIN_FRAGMENT_LENGTH && !token.contains(' '));
    let user_info = secret
        .split_once("://")
        .and_then(|(_, authority_and_path)| {
            Some(authority_and_path.split('/').next()?.rsplit_once('@')?.0)
        })
        .filter(|user_info| user_info.contains(':'));
    std::iter::once(secret).chain(token).chain(user_info)
}

fn list_encodings(secret: &str) -> Vec<String> {
    let hex_encoding: String = secret.bytes().map(|byte| format!("{byte:02x}")).collect();
    let mut encodings = vec![hex_encoding.to_uppercase(), hex_encoding];
    // Inside longer base64 text, as in `user:password`, a secret starts at one of three offsets.
    for offset in 0..3 {
        let suffix = &secret.as_bytes()[offset..];
        for bytes in [suffix, &suffix[..suffix.len() / 3 * 3]] {
            let base64_encodings =
                [BASE64_STANDARD_NO_PAD.encode(bytes), BASE64_URL_SAFE_NO_PAD.encode(bytes)];
            encodings.extend(
                base64_encodings.into_iter().filter(|text| text.len() >= MIN_FRAGMENT_LENGTH),
            );
        }
    }
    encodings
}
