//! The output of an action.

use std::borrow::Cow;
use std::sync::Arc;

use rmcp::model::ContentBlock;
use serde::de::IgnoredAny;

use super::json::{compact_json, serialize_json, text::exceeds_depth};
use super::redact::{DerivedContent, SplitBinding};
use crate::runtime::{Json, Response};

/// serde_json's recursion limit.
pub(super) const MAX_JSON_DEPTH: usize = 127;

pub(super) fn describe_depth_error() -> String {
    format!("the response exceeds the JSON nesting limit of {MAX_JSON_DEPTH} levels.")
}

#[derive(Clone, Debug, PartialEq)]
pub enum OutputValue {
    Json(Json),
    /// Valid, compact JSON text, shared with template variables. It is parsed only if an expression
    /// reads it, which preserves number precision and avoids parsing large responses.
    JsonText(Arc<String>),
    /// Text that has a JSON form, such as a `text/plain` body that is valid JSON. Expressions read
    /// the compact `json`, and `text` is delivered unchanged if no expression is applied.
    VerbatimJson {
        text: String,
        json: Arc<String>,
    },
    /// Non-JSON text, which has no fields. A JSON string uses the `Json` variant.
    Text(String),
    Bytes(Vec<u8>),
    /// MCP content from a handler or another server.
    Blocks(Vec<ContentBlock>),
}

/// An action's raw output, before redaction and truncation.
#[derive(Clone, Debug)]
pub struct ActionOutput {
    pub value: OutputValue,
    pub mime_type: Option<String>,
    pub response: Option<Response>,
    /// Messages that follow the data, such as a notice of omitted rows.
    pub notices: Vec<String>,
    /// The rendered `text`, which is sent instead of the data.
    pub text: Option<String>,
    /// The message that a tool returns instead of empty text.
    pub empty_result_text: Option<String>,
    /// Replaces the tool's own `result_chars`, for a tool that runs another tool.
    pub result_chars: Option<usize>,
    /// Each step's result by name, which templates read as `steps`.
    pub steps: Option<SplitBinding>,
    /// Whether the caller can pass `select` to reduce the result.
    pub accepts_select: bool,
    /// Replaces `value` and `text` for the client, if expressions computed them from a secret.
    pub derived_content: Option<Box<DerivedContent>>,
}

impl OutputValue {
    /// Returns `JsonText` if `text` is valid JSON, and `Text` otherwise.
    pub fn from_json_or_text(text: String) -> Self {
        match serde_json::from_str::<IgnoredAny>(&text) {
            Ok(_) => Self::JsonText(compact_json(text).into()),
            Err(_) => Self::Text(text),
        }
    }

    /// Like [`Self::from_json_or_text`], but the original text is kept for delivery.
    pub fn from_plain_text(text: String) -> Self {
        match Self::from_json_or_text(text.clone()) {
            Self::JsonText(json) => Self::VerbatimJson { text, json },
            _ => Self::Text(text),
        }
    }

    pub(super) fn discard_verbatim_text(&mut self) {
        if let Self::VerbatimJson { json, .. } = self {
            *self = Self::JsonText(std::mem::take(json));
        }
    }

    pub fn is_json_object(&self) -> bool {
        match self {
            Self::Json(json) => json.is_object(),
            Self::JsonText(json) | Self::VerbatimJson { json, .. } => json.starts_with('{'),
            Self::Text(_) | Self::Bytes(_) | Self::Blocks(_) => false,
        }
    }

    /// Returns the size in bytes of data that is stored as text or bytes. A parsed value counts as
    /// zero.
    pub(super) fn count_unparsed_bytes(&self) -> usize {
        match self {
            Self::JsonText(json) | Self::VerbatimJson { json, .. } => json.len(),
            Self::Text(text) | Self::Json(Json::String(text)) => text.len(),
            Self::Bytes(bytes) => bytes.len(),
            Self::Json(_) | Self::Blocks(_) => 0,
        }
    }

    /// Whether this value is valid JSON text that is nested too deeply to parse.
    pub fn exceeds_max_depth(&self) -> bool {
        self.as_json_text().is_some_and(|json| exceeds_depth(json, MAX_JSON_DEPTH))
    }

    /// Converts this value to JSON. Text becomes a string, and bytes become a `data:` URL.
    pub fn to_json(&self, mime_type: Option<&str>) -> Cow<'_, Json> {
        use base64::prelude::{BASE64_STANDARD, Engine};
        Cow::Owned(match self {
            Self::Json(json) => return Cow::Borrowed(json),
            // Valid JSON fails to parse only if it exceeds serde_json's nesting limit.
            Self::JsonText(text) | Self::VerbatimJson { json: text, .. } => {
                serde_json::from_str(text).unwrap_or_else(|_| text.as_str().into())
            }
            Self::Text(text) => text.as_str().into(),
            Self::Bytes(bytes) => {
                let mime_type = mime_type.unwrap_or("application/octet-stream");
                format!("data:{mime_type};base64,{}", BASE64_STANDARD.encode(bytes)).into()
            }
            Self::Blocks(blocks) => serde_json::to_value(blocks).unwrap_or_default(),
        })
    }

    /// Returns the JSON text that `select` and templates read, if the value is stored as JSON text.
    pub fn as_json_text(&self) -> Option<&str> {
        match self {
            Self::JsonText(text) | Self::VerbatimJson { json: text, .. } => Some(text),
            _ => None,
        }
    }

    /// Like [`Self::to_json`], but returns compact text.
    pub fn into_json_text(self) -> String {
        match self {
            Self::JsonText(json) | Self::VerbatimJson { json, .. } => Arc::unwrap_or_clone(json),
            output_value => serialize_json(&output_value.to_json(None)),
        }
    }
}

impl ActionOutput {
    pub fn to_json(&self) -> Cow<'_, Json> {
        self.value.to_json(self.mime_type.as_deref())
    }

    /// Returns the JSON for a handler: the rendered `text` if present, otherwise `value`.
    pub fn into_json(self) -> Json {
        match (self.text, self.value) {
            (Some(text), _) | (None, OutputValue::Text(text)) => text.into(),
            (None, OutputValue::Json(json)) => json,
            (None, output_value) => output_value.to_json(self.mime_type.as_deref()).into_owned(),
        }
    }

    /// Returns the data as compact JSON text.
    pub fn into_json_text(self) -> String {
        match self.value {
            OutputValue::Bytes(_) => self.to_json().to_string(),
            other_value => other_value.into_json_text(),
        }
    }

    /// Replaces the data with the rendered `text`, if there is one.
    pub fn apply_text(&mut self) {
        if let Some(text) = self.text.take() {
            (self.value, self.mime_type) = (OutputValue::Json(text.into()), None);
            self.derived_content
                .iter_mut()
                .for_each(|derived_content| derived_content.apply_text());
        }
    }

    /// Discards `text` and any verbatim text, for a consumer that requires JSON.
    pub fn discard_text(&mut self) {
        self.text = None;
        self.value.discard_verbatim_text();
        self.derived_content.iter_mut().for_each(|derived_content| derived_content.discard_text());
    }

    #[must_use]
    pub fn with_mime_type(mut self, mime_type: impl Into<String>) -> Self {
        self.mime_type = Some(mime_type.into());
        self
    }
}

impl From<OutputValue> for ActionOutput {
    fn from(output_value: OutputValue) -> Self {
        Self {
            value: output_value,
            mime_type: None,
            response: None,
            notices: Vec::new(),
            text: None,
            empty_result_text: None,
            result_chars: None,
            steps: None,
            accepts_select: false,
            derived_content: None,
        }
    }
}

impl From<Json> for ActionOutput {
    fn from(json: Json) -> Self {
        OutputValue::Json(json).into()
    }
}
