//! The regular expressions of schemas and templates, compiled on first use.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use fancy_regex::{Expander, Regex};

use crate::runtime::{CallError, Matcher, lock_mutex};

/// Bounds the cache, since a handler's forms can use any number of distinct patterns.
const MAX_CACHED_PATTERNS: usize = 4096;

#[derive(Default)]
pub struct RegexCache(Mutex<HashMap<String, Result<Arc<Regex>, String>>>);

impl RegexCache {
    pub fn new() -> Self {
        Self::default()
    }

    fn get_or_compile_regex(&self, pattern: &str) -> Result<Arc<Regex>, String> {
        let mut cache = lock_mutex(&self.0);
        if cache.len() >= MAX_CACHED_PATTERNS {
            cache.clear();
        }
        cache
            .entry(pattern.to_owned())
            .or_insert_with(|| compile_pattern(pattern).map(Arc::new))
            .clone()
    }

    /// Calls [`Self::get_or_compile_regex`] for the `pattern` argument of a template filter.
    fn compile_filter_pattern(&self, pattern: &str) -> Result<Arc<Regex>, CallError> {
        if pattern.contains('\u{8}') {
            return Err(CallError::setup(
                r"`\b` in a string literal is a backspace; write `\\b` for a word boundary",
            ));
        }
        self.get_or_compile_regex(pattern)
            .map_err(|reason| CallError::setup(format!("invalid pattern `{pattern}`: {reason}")))
    }
}

impl Matcher for RegexCache {
    fn is_match(&self, pattern: &str, text: &str) -> Result<bool, CallError> {
        let regex = self.get_or_compile_regex(pattern).map_err(CallError::setup)?;
        regex.is_match(text).map_err(convert_match_error)
    }

    fn find_group(
        &self,
        pattern: &str,
        text: &str,
        group: &str,
    ) -> Result<Option<String>, CallError> {
        let regex = self.compile_filter_pattern(pattern)?;
        let find_index_by_name = || regex.capture_names().position(|name| name == Some(group));
        let index = group.parse().ok().filter(|index| *index < regex.captures_len());
        let index = index.or_else(find_index_by_name).ok_or_else(|| {
            CallError::setup(format!("the pattern `{pattern}` has no group `{group}`"))
        })?;
        let captures = regex.captures(text).map_err(convert_match_error)?;
        Ok(captures.and_then(|captures| Some(captures.get(index)?.as_str().to_owned())))
    }

    fn replace_matches(
        &self,
        pattern: &str,
        text: &str,
        replacement: &str,
        max_bytes: usize,
    ) -> Result<String, CallError> {
        let regex = self.compile_filter_pattern(pattern)?;
        let (expander, replacement) = (Expander::default(), convert_backreferences(replacement));
        expander.check(&replacement, &regex).map_err(|_| {
            CallError::setup(format!(
                "the replacement refers to a group that `{pattern}` lacks; write `${{1}}` for group 1, and `$$` for a dollar sign"
            ))
        })?;
        let (mut output, mut offset) = (String::new(), 0);
        for captures in regex.captures_iter(text) {
            let captures = captures.map_err(convert_match_error)?;
            let range = captures.get(0).expect("group 0 is the whole match").range();
            output += &text[offset..range.start];
            expander.append_expansion(&mut output, &replacement, &captures);
            offset = range.end;
            if output.len() > max_bytes {
                return Err(CallError::input(format!(
                    "the result exceeds the limit of {max_bytes} bytes"
                )));
            }
        }
        Ok(output + &text[offset..])
    }
}

/// Converts Python's `\1` to `${1}`. In a template's string literal, `\1` is the character U+0001.
fn convert_backreferences(replacement: &str) -> String {
    (1..=7_u8).fold(replacement.to_owned(), |text, group| {
        let reference = format!("${{{group}}}");
        text.replace(&format!("\\{group}"), &reference).replace(char::from(group), &reference)
    })
}

fn convert_match_error(error: fancy_regex::Error) -> CallError {
    CallError::input(error.to_string())
}

/// Compiles an ECMAScript regular expression.
pub fn compile_pattern(pattern: &str) -> Result<Regex, String> {
    let translated_pattern = jsonschema_regex::to_rust_regex(pattern)
        .map_err(|()| "invalid ECMAScript regular expression")?;
    Regex::new(&translated_pattern).map_err(|error| error.to_string())
}
