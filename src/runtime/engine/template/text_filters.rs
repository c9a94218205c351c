//! Filters for encodings, digests, truncation and regular expressions.
//!
//! Errors omit the input, which could be part of a secret that redaction would not match.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, Engine};
use minijinja::value::{Kwargs, ValueKind};
use minijinja::{Environment, Error, State, Value};
use serde::de::IgnoredAny;

use super::super::json::compact_json;
use super::dialect::MAX_OUTPUT_BYTES;
use super::document::Document;
use super::ordering::get_type_name;
use super::serialize::format_value;
use super::{RenderContext, create_error};
use crate::runtime::{CallError, Matcher, OutputValue};

pub fn register_text_filters(environment: &mut Environment<'static>) {
    environment.add_filter("b64encode", |state: &State<'_, '_>, value: &Value| {
        Ok::<_, Error>(BASE64_STANDARD.encode(&*format_scalar(state, value)?))
    });
    environment.add_filter("b64decode", decode_base64);
    environment.add_filter("fromjson", parse_json);
    environment.add_filter("sha256", compute_sha256);
    environment.add_filter("truncate", truncate_string);
    environment.add_filter("regex_search", search_regex);
    environment.add_filter(
        "regex_replace",
        |state: &State<'_, '_>, value: &Value, pattern: &str, replacement: &Value| {
            let replacement = format_scalar(state, replacement)?;
            apply_matcher(state, value, |matcher, text| {
                matcher.replace_matches(pattern, text, &replacement, MAX_OUTPUT_BYTES)
            })
        },
    );
    environment.add_test("matching", |state: &State<'_, '_>, value: &Value, pattern: &str| {
        let first_match =
            apply_matcher(state, value, |matcher, text| matcher.find_group(pattern, text, "0"))?;
        Ok::<_, Error>(first_match.is_some())
    });
}

pub fn require_string(value: &Value) -> Result<&str, Error> {
    value.as_str().ok_or_else(|| create_type_error(value))
}

/// Formats a string, number or boolean `value` as template output.
fn format_scalar<'a>(state: &State<'_, '_>, value: &'a Value) -> Result<Cow<'a, str>, Error> {
    match value.kind() {
        ValueKind::Undefined
        | ValueKind::None
        | ValueKind::Seq
        | ValueKind::Iterable
        | ValueKind::Map => Err(create_type_error(value)),
        _ => format_value(state, value),
    }
}

fn create_type_error(value: &Value) -> Error {
    let hint = match value.kind() {
        ValueKind::Undefined => {
            return create_error(
                "expected a string, but the field has no value; check its name, or apply \
                 `default('')` first if the field is optional",
            );
        }
        ValueKind::None => "; if null means empty, apply `default('', true)` first",
        _ => "",
    };
    create_error(format!("expected a string, found {}{hint}", get_type_name(value)))
}

/// Decodes `value` as base64. Accepts the standard and URL-safe alphabets, line breaks, and omitted
/// padding.
fn decode_base64(value: &Value) -> Result<String, Error> {
    let encoded_bytes = require_string(value)?.bytes().filter(|byte| !byte.is_ascii_whitespace());
    let standard_alphabet_bytes = Vec::from_iter(encoded_bytes.map(|byte| match byte {
        b'-' => b'+',
        b'_' => b'/',
        byte => byte,
    }));
    let engine = if standard_alphabet_bytes.ends_with(b"=") {
        BASE64_STANDARD
    } else {
        BASE64_STANDARD_NO_PAD
    };
    let bytes = engine
        .decode(standard_alphabet_bytes)
        .map_err(|_| create_error("the string is not base64"))?;
    String::from_utf8(bytes).map_err(|_| create_error("the decoded bytes are not UTF-8 text"))
}

fn parse_json(value: &Value) -> Result<Value, Error> {
    let text = require_string(value)?.trim_prefix('\u{feff}');
    serde_json::from_str::<IgnoredAny>(text)
        .map_err(|error| create_error(format!("the string is not JSON: {error}")))?;
    Ok(Document::new(OutputValue::JsonText(compact_json(text.to_owned()).into())).to_value())
}

fn compute_sha256(state: &State<'_, '_>, value: &Value) -> Result<String, Error> {
    let text = format_scalar(state, value)?;
    let compute_digest = RenderContext::try_from_state(state)?.scope.backends().compute_sha256;
    let compute_digest =
        compute_digest.ok_or_else(|| convert_error(CallError::missing_module("digest")))?;
    Ok(compute_digest(text.as_bytes()).iter().map(|byte| format!("{byte:02x}")).collect())
}

/// Truncates a string to at most `max_length` characters, including `ellipsis`.
fn truncate_string(
    state: &State<'_, '_>,
    value: &Value,
    max_length: usize,
    options: Kwargs,
) -> Result<String, Error> {
    let ellipsis = options.get::<Option<&str>>("end")?.unwrap_or("…");
    options.assert_all_used()?;
    let text = format_scalar(state, value)?;
    if text.chars().nth(max_length).is_none() {
        return Ok(text.into_owned());
    }
    let retained_length = max_length.saturating_sub(ellipsis.chars().count());
    Ok(text.chars().take(retained_length).chain(ellipsis.chars()).take(max_length).collect())
}

/// Returns the first match or its `group`, or null.
fn search_regex(
    state: &State<'_, '_>,
    value: &Value,
    pattern: &str,
    group: Option<Value>,
) -> Result<Value, Error> {
    let group = group.map_or_else(|| "0".to_owned(), |group| group.to_string());
    apply_matcher(state, value, |matcher, text| matcher.find_group(pattern, text, &group))
        .map(Value::from)
}

fn apply_matcher<T>(
    state: &State<'_, '_>,
    value: &Value,
    callback: impl FnOnce(&dyn Matcher, &str) -> Result<T, CallError>,
) -> Result<T, Error> {
    let (text, context) = (format_scalar(state, value)?, RenderContext::try_from_state(state)?);
    let matcher = context.scope.backends().matcher.as_deref();
    matcher
        .ok_or_else(|| CallError::missing_module("pattern"))
        .and_then(|matcher| callback(matcher, &text))
        .map_err(convert_error)
}

fn convert_error(error: CallError) -> Error {
    create_error(error.message)
}
