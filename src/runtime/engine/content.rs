//! Converts a redacted output to MCP content blocks or resource contents, truncated to the limit.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use rmcp::model::{ContentBlock, ResourceContents};

use super::redact::RedactedOutput;
use super::truncate::{is_within_limit, truncate_json, truncate_text};
use crate::runtime::{ActionOutput, Json, OutputValue};

const BINARY_MIME_TYPE: &str = "application/octet-stream";
const IMAGE_MIME_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

pub(super) struct ResultContent {
    pub body: ContentBody,
    pub notices: Vec<String>,
    mime_type: Option<String>,
    accepts_select: bool,
}

pub(super) enum ContentBody {
    Json(String),
    Text(String),
    Bytes(Vec<u8>),
    Blocks(Vec<ContentBlock>),
}

impl ResultContent {
    pub fn new(output: RedactedOutput) -> Self {
        let ActionOutput { value: output_value, mime_type, notices, accepts_select, .. } =
            output.into_inner();
        let body = match output_value {
            OutputValue::Text(text)
            | OutputValue::VerbatimJson { text, .. }
            | OutputValue::Json(Json::String(text)) => ContentBody::Text(text),
            OutputValue::Json(json) => ContentBody::Json(json.to_string()),
            OutputValue::JsonText(json) => ContentBody::Json(Arc::unwrap_or_clone(json)),
            OutputValue::Bytes(bytes) => ContentBody::Bytes(bytes),
            OutputValue::Blocks(blocks) => ContentBody::Blocks(blocks),
        };
        Self { body, notices, mime_type, accepts_select }
    }

    #[must_use]
    pub fn truncate(mut self, max_length: usize) -> Self {
        let mut descriptions = Vec::new();
        match &mut self.body {
            ContentBody::Json(json) if !is_within_limit(json, max_length) => {
                match truncate_json(json, max_length) {
                    Some((truncated_json, description)) => {
                        *json = truncated_json;
                        descriptions.push(description);
                    }
                    None => {
                        descriptions.extend(truncate_text(json, max_length));
                        self.body = ContentBody::Text(std::mem::take(json));
                        self.mime_type = None;
                    }
                }
            }
            ContentBody::Text(text) => descriptions.extend(truncate_text(text, max_length)),
            ContentBody::Blocks(blocks) => {
                let block_texts = blocks.iter_mut().filter_map(get_block_text);
                descriptions.extend(block_texts.filter_map(|text| truncate_text(text, max_length)));
            }
            ContentBody::Json(_) | ContentBody::Bytes(_) => {}
        }
        descriptions.iter().for_each(|description| self.add_truncation_notice(description));
        self
    }

    pub fn add_truncation_notice(&mut self, description: &str) {
        let hint = if self.accepts_select && matches!(self.body, ContentBody::Json(_)) {
            "Pass `select` to keep only the fields that you need, or use a filter or a smaller page."
        } else {
            "Use a filter or a smaller page to retrieve the remaining data."
        };
        self.notices.push(format!(
            "Showing {description} in this response. The source's total may be higher. {hint}"
        ));
    }

    pub fn get_json_object(&self) -> Option<&str> {
        match &self.body {
            ContentBody::Json(json) if json.starts_with('{') => Some(json),
            _ => None,
        }
    }

    /// Converts the content to MCP content blocks. `create_uri` generates the URI for binary data
    /// that is neither an image nor audio.
    pub fn into_blocks(self, create_uri: impl FnOnce() -> String) -> Vec<ContentBlock> {
        let mut blocks = match self.body {
            ContentBody::Json(text) | ContentBody::Text(text) => vec![ContentBlock::text(text)],
            ContentBody::Bytes(bytes) => {
                vec![create_binary_block(&bytes, self.mime_type.as_deref(), create_uri)]
            }
            ContentBody::Blocks(blocks) => blocks,
        };
        blocks.extend(self.notices.into_iter().map(ContentBlock::text));
        blocks
    }

    pub fn into_resource_contents(
        self,
        uri: &str,
        declared_type: Option<&str>,
    ) -> Vec<ResourceContents> {
        let mime_type = declared_type.or(self.mime_type.as_deref());
        let create_text_contents = |text: String, default_type: &str| {
            ResourceContents::text(text, uri).with_mime_type(mime_type.unwrap_or(default_type))
        };
        let create_blob_contents = |base64: String, mime_type: &str| {
            ResourceContents::blob(base64, uri).with_mime_type(mime_type)
        };
        let convert_block = |block| match block {
            ContentBlock::Text(block) => Some(create_text_contents(block.text, "text/plain")),
            ContentBlock::Image(block) => Some(create_blob_contents(block.data, &block.mime_type)),
            ContentBlock::Audio(block) => Some(create_blob_contents(block.data, &block.mime_type)),
            ContentBlock::Resource(block) => Some(block.resource),
            ContentBlock::ResourceLink(link) => {
                Some(create_text_contents(serde_json::json!(link).to_string(), "application/json"))
            }
            // Redaction has already rejected every other content block type.
            _ => None,
        };
        let mut contents = match self.body {
            ContentBody::Json(json) => vec![create_text_contents(json, "application/json")],
            ContentBody::Text(text) => vec![create_text_contents(text, "text/plain")],
            ContentBody::Bytes(bytes) => {
                let mime_type = declared_type
                    .unwrap_or_else(|| resolve_mime_type(&bytes, self.mime_type.as_deref()));
                vec![create_blob_contents(BASE64_STANDARD.encode(&bytes), mime_type)]
            }
            ContentBody::Blocks(blocks) => blocks.into_iter().filter_map(convert_block).collect(),
        };
        let notices = self.notices.into_iter();
        contents.extend(
            notices.map(|notice| ResourceContents::text(notice, uri).with_mime_type("text/plain")),
        );
        contents
    }
}

/// Returns an image or audio block, or else an embedded resource whose URI is `create_uri()`.
pub fn create_binary_block(
    bytes: &[u8],
    mime_type: Option<&str>,
    create_uri: impl FnOnce() -> String,
) -> ContentBlock {
    let (base64, mime_type) = (BASE64_STANDARD.encode(bytes), resolve_mime_type(bytes, mime_type));
    if IMAGE_MIME_TYPES.contains(&mime_type) {
        ContentBlock::image(base64, mime_type)
    } else if mime_type.starts_with("audio/") {
        ContentBlock::audio(base64, mime_type)
    } else {
        let contents = ResourceContents::blob(base64, create_uri());
        ContentBlock::resource(contents.with_mime_type(mime_type))
    }
}

/// Returns the MIME type of `bytes`. The file signature overrides `declared_mime_type`, because
/// model APIs reject an image that does not match its MIME type.
fn resolve_mime_type<'a>(bytes: &[u8], declared_mime_type: Option<&'a str>) -> &'a str {
    match bytes {
        [0x89, b'P', b'N', b'G', b'\r', b'\n', 0x1a, b'\n', ..] => "image/png",
        [0xff, 0xd8, 0xff, ..] => "image/jpeg",
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => "image/gif",
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => "image/webp",
        _ => declared_mime_type
            .filter(|declared_mime_type| !IMAGE_MIME_TYPES.contains(declared_mime_type))
            .unwrap_or(BINARY_MIME_TYPE),
    }
}

fn get_block_text(block: &mut ContentBlock) -> Option<&mut String> {
    match block {
        ContentBlock::Text(block) => Some(&mut block.text),
        ContentBlock::Resource(block) => match &mut block.resource {
            ResourceContents::TextResourceContents { text, .. } => Some(text),
            _ => None,
        },
        _ => None,
    }
}
