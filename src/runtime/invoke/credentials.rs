//! Finds the credentials that no variable declares, such as a login response's `access_token`, so
//! that traces and recordings redact them wherever they recur.

use percent_encoding::percent_decode_str;

use crate::runtime::{
    ActionOutput, CallContext, Effect, Json, is_credential_key, is_in_credential_context,
};

/// The minimum length at which the value of a key such as `token` or `password` is treated as a
/// credential.
const MIN_CREDENTIAL_LENGTH: usize = 6;
/// The minimum length at which a response body is treated as a token. A shorter body is more likely
/// a status or an identifier.
const MIN_BARE_TOKEN_LENGTH: usize = 16;
/// Words that mark a key as an identifier or page cursor, despite a credential-like suffix.
const NON_SECRET_KEY_WORDS: [&str; 5] = ["page", "next", "continuation", "cursor", "sync"];

pub fn is_credential_header(name: &str) -> bool {
    name.ends_with("cookie") || is_credential_key(name)
}

/// Registers the credentials in the headers and the body of `output` as secrets of `call`.
pub fn register_output_credentials(call: &CallContext, output: &ActionOutput) {
    for (name, value) in output.response.iter().flat_map(|response_head| &response_head.headers) {
        register_field_credential(call, name, value);
    }
    register_credentials(call, &output.to_json());
}

/// Returns the body of `output` if it is one word that may be a token, as `gh auth token` prints.
/// No key identifies such a value as a credential.
pub fn find_bare_token(output: &ActionOutput) -> Option<String> {
    let json = output.to_json();
    let candidate_token = json.as_str()?.trim();
    let is_token = candidate_token.len() >= MIN_BARE_TOKEN_LENGTH
        && candidate_token.bytes().all(|byte| byte.is_ascii_graphic())
        && !candidate_token.starts_with(['{', '[', '<'])
        && !candidate_token.contains("://");
    is_token.then(|| candidate_token.to_owned())
}

/// Returns whether `effect` sends `token` in a header, parameter, field or variable whose name is
/// a credential key.
pub fn is_sent_as_credential(effect: &Effect, token: &str) -> bool {
    let is_in_header = |line: &str| {
        line.split_once(": ")
            .is_some_and(|(name, value)| is_credential_header(name) && value.contains(token))
    };
    let is_in_field = |text: &str| {
        text.match_indices(token).any(|(start_offset, _)| {
            is_in_credential_context(text, &(start_offset..start_offset + token.len()))
        })
    };
    effect.details.lines().any(is_in_header)
        || is_in_field(&percent_decode_str(&effect.details).decode_utf8_lossy())
}

/// Registers the values of the credential keys in `json` as secrets of `call`.
pub fn register_credentials(call: &CallContext, json: &Json) {
    match json {
        Json::Array(items) => items.iter().for_each(|item| register_credentials(call, item)),
        Json::Object(fields) => {
            for (key, value) in fields {
                register_field_credential(call, key, value.as_str().unwrap_or_default());
                register_credentials(call, value);
            }
        }
        Json::String(text) => register_text_credentials(call, text.trim()),
        Json::Null | Json::Bool(_) | Json::Number(_) => {}
    }
}

/// Registers the credentials in `text`, which may be JSON (as in an MCP content block), a form body
/// or a URL with a query.
fn register_text_credentials(call: &CallContext, text: &str) {
    if text.starts_with(['{', '['])
        && let Ok(json) = serde_json::from_str(text)
    {
        register_credentials(call, &json);
    } else if !text.contains(char::is_whitespace) {
        for (key, value) in text.split(['?', '&', '#']).filter_map(|pair| pair.split_once('=')) {
            register_field_credential(call, key, &percent_decode_str(value).decode_utf8_lossy());
        }
    }
}

fn register_field_credential(call: &CallContext, key: &str, value: &str) {
    let is_non_secret_key = |key: &str| {
        key == "key" || NON_SECRET_KEY_WORDS.iter().any(|keyword| key.contains(keyword))
    };
    if value.len() >= MIN_CREDENTIAL_LENGTH
        && is_credential_key(key)
        && !is_non_secret_key(&key.to_lowercase())
    {
        call.register_secret(value);
    }
}
