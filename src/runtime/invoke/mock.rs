//! Mocks that replace HTTP requests, SQL statements, commands and MCP tool calls in `mcpgen test`.

use std::borrow::Cow;
use std::sync::{Arc, Mutex};

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};

use crate::runtime::{
    ActionOutput, CallError, CallErrorKind, Effect, EffectKind, Interceptor, Json, OutputValue,
    Response, lock_mutex,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum MockKind {
    Http,
    Sql,
    Command,
    Mcp,
}

impl MockKind {
    pub const ALL: [Self; 4] = [Self::Http, Self::Sql, Self::Command, Self::Mcp];

    /// The spec key that declares a mock of this kind.
    pub fn get_spec_key(self) -> &'static str {
        match self {
            Self::Http => "http",
            Self::Sql => "sql",
            Self::Command => "command",
            Self::Mcp => "mcp",
        }
    }

    /// Returns `None` for a handler, which is the code under test and is never mocked.
    pub(super) fn from_effect_kind(kind: EffectKind) -> Option<Self> {
        match kind {
            EffectKind::Http => Some(Self::Http),
            EffectKind::Sql => Some(Self::Sql),
            EffectKind::Command => Some(Self::Command),
            EffectKind::Mcp => Some(Self::Mcp),
            EffectKind::Handler => None,
        }
    }

    /// Returns the payload substrings of an effect's `details`, which its summary omits: the SQL
    /// parameters or the body.
    pub(super) fn list_payload_segments(self, details: &str) -> Vec<&str> {
        match self {
            Self::Sql => details.lines().filter(|line| line.starts_with(':')).collect(),
            Self::Command => Vec::new(),
            // The body follows a blank line.
            _ => details.split_once("\n\n").map(|(_, body)| body.trim()).into_iter().collect(),
        }
    }

    /// Percent-decodes HTTP text. In statements and commands, `%` is a literal character.
    fn decode_text(self, text: &str) -> Cow<'_, str> {
        match self {
            Self::Http => percent_decode_str(text).decode_utf8_lossy(),
            Self::Sql | Self::Command | Self::Mcp => text.into(),
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Mock {
    pub kind: MockKind,
    /// The pattern for `Effect::summary`, in which `*` matches any substring.
    pub pattern: String,
    pub status: Option<u16>,
    pub headers: Vec<(String, String)>,
    pub body: MockBody,
    /// Substrings that `Effect::details` must contain.
    pub sent: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum MockBody {
    /// Valid JSON text.
    Json(String),
    /// A text body, which is parsed if it is valid JSON.
    Text(String),
    Bytes(Vec<u8>),
    /// The effect fails with this message, without a response.
    Error(String),
}

impl Mock {
    fn list_unsent_substrings(&self, details: &str) -> Vec<&String> {
        let decoded_details = self.kind.decode_text(details);
        self.sent
            .iter()
            .filter(|text| !details.contains(*text) && !decoded_details.contains(*text))
            .collect()
    }

    fn matches_summary(&self, mut summary: &str) -> bool {
        let collapse_whitespace =
            |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
        let pattern = collapse_whitespace(&self.pattern);
        if self.kind == MockKind::Http && !pattern.contains('?') {
            summary = summary.split('?').next().unwrap_or_default();
        }
        let decoded_summary = match self.kind {
            MockKind::Http => decode_request_line(summary).into(),
            MockKind::Sql | MockKind::Command | MockKind::Mcp => Cow::from(summary),
        };
        [summary, &decoded_summary]
            .into_iter()
            .any(|summary| matches_wildcard(&pattern, &collapse_whitespace(summary)))
    }

    fn into_output(self) -> Result<ActionOutput, CallError> {
        let default_status = match self.kind {
            MockKind::Http => Some(200),
            kind => (kind == MockKind::Command).then_some(0),
        };
        let response =
            self.status.or(default_status).map(|status| Response::new(status, self.headers));
        let content_type =
            response.as_ref().and_then(|response_head| response_head.get_header("content-type"));
        let mime_type = content_type.and_then(|value| value.split(';').next());
        let mime_type = mime_type.map(|media_type| media_type.trim().to_ascii_lowercase());
        let output_value = match self.body {
            MockBody::Text(text) if self.kind == MockKind::Command => OutputValue::Text(text),
            MockBody::Text(text) if mime_type.as_deref() == Some("text/plain") => {
                OutputValue::from_plain_text(text)
            }
            MockBody::Json(text) | MockBody::Text(text) => OutputValue::from_json_or_text(text),
            MockBody::Bytes(bytes) => OutputValue::Bytes(bytes),
            MockBody::Error(message) => return Err(CallError::upstream(message)),
        };
        Ok(ActionOutput { response, mime_type, ..output_value.into() })
    }
}

/// Percent-decodes a request line except for its delimiters, so that the pattern `/a/b` does not
/// match the single path segment `a%2Fb`.
fn decode_request_line(line: &str) -> String {
    let decode_except_escape = |text: &str, escape: &str| {
        let decoded_segments =
            text.split(escape).map(|segment| percent_decode_str(segment).decode_utf8_lossy());
        decoded_segments.collect::<Vec<_>>().join(escape)
    };
    match line.split_once('?') {
        Some((path, query)) => {
            format!("{}?{}", decode_except_escape(path, "%2F"), decode_except_escape(query, "%26"))
        }
        None => decode_except_escape(line, "%2F"),
    }
}

/// Whether `text` matches `pattern`, in which `*` matches any substring.
pub fn matches_wildcard(pattern: &str, text: &str) -> bool {
    let Some((prefix, remaining_text)) = pattern.split_once('*') else {
        return pattern == text;
    };
    let (inner_pattern, suffix) = remaining_text.rsplit_once('*').unwrap_or(("", remaining_text));
    text.strip_circumfix(prefix, suffix)
        .and_then(|inner_text| {
            inner_pattern.split('*').try_fold(inner_text, |remaining_text, literal| {
                Some(remaining_text.split_once(literal)?.1)
            })
        })
        .is_some()
}

#[derive(Clone, Default)]
pub(super) struct MockInterceptor(Arc<Mutex<MockState>>);

#[derive(Default)]
struct MockState {
    unused_mocks: Vec<Mock>,
    failures: Vec<String>,
    has_unmatched_effect: bool,
}

impl MockInterceptor {
    pub fn set_mocks(&self, mocks: Vec<Mock>) {
        lock_mutex(&self.0).unused_mocks = mocks;
    }

    pub fn has_unmatched_effect(&self) -> bool {
        lock_mutex(&self.0).has_unmatched_effect
    }

    /// Returns the recorded failures, followed by a failure for each unused mock.
    pub fn collect_failures(&self) -> Vec<String> {
        let state = lock_mutex(&self.0);
        let unused_mocks = state.unused_mocks.iter().map(|mock| {
            format!("the mock `{}: {}` was not used", mock.kind.get_spec_key(), mock.pattern)
        });
        state.failures.iter().cloned().chain(unused_mocks).collect()
    }
}

impl Interceptor for MockInterceptor {
    fn intercept_effect(&self, effect: &Effect) -> Result<ActionOutput, CallError> {
        let Some(kind) = MockKind::from_effect_kind(effect.kind) else {
            return Ok(Json::Null.into());
        };
        let state = &mut *lock_mutex(&self.0);
        let is_match = |mock: &Mock| mock.kind == kind && mock.matches_summary(&effect.summary);
        // Concurrent requests with the same summary differ only in their `details`.
        let is_full_match =
            |mock: &Mock| is_match(mock) && mock.list_unsent_substrings(&effect.details).is_empty();
        let index = state.unused_mocks.iter().position(is_full_match);
        let Some(index) = index.or_else(|| state.unused_mocks.iter().position(is_match)) else {
            state.has_unmatched_effect = true;
            state.failures.push(format!(
                "no mock matches `{}: {}`",
                kind.get_spec_key(),
                effect.summary
            ));
            return Err(CallError::new(CallErrorKind::Halted, "No mock matches the request."));
        };
        let mock = state.unused_mocks.remove(index);
        state.failures.extend(mock.list_unsent_substrings(&effect.details).into_iter().map(
            |text| {
                format!("`{text}` was not sent. The request was:\n{}", effect.details.trim_end())
            },
        ));
        mock.into_output()
    }
}
