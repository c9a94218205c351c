//! The return value of a handler.

use rmcp::model::{ContentBlock, ResourceContents};

use crate::runtime::{ActionOutput, Json, OutputValue};

/// A handler's result. Text and JSON convert to `Reply` with `.into()`.
#[derive(Clone, Debug)]
pub struct Reply(ActionOutput);

impl Reply {
    pub fn text(text: impl Into<String>) -> Self {
        Self(OutputValue::Text(text.into()).into())
    }

    pub fn json(value: &impl serde::Serialize) -> super::Result {
        Ok(serde_json::to_value(value)?.into())
    }

    /// Creates an image, audio or other binary reply of type `mime_type`.
    pub fn bytes(mime_type: &str, bytes: impl Into<Vec<u8>>) -> Self {
        Self(ActionOutput::from(OutputValue::Bytes(bytes.into())).with_mime_type(mime_type))
    }

    /// Creates a reply that embeds `text` as the resource at `uri`.
    pub fn resource(uri: &str, mime_type: &str, text: impl Into<String>) -> Self {
        let block =
            ContentBlock::resource(ResourceContents::text(text, uri).with_mime_type(mime_type));
        Self(OutputValue::Blocks(vec![block]).into())
    }

    /// Appends `next` to this reply, as separate content blocks.
    #[must_use]
    pub fn and(self, next: impl Into<Self>) -> Self {
        let mut blocks = self.into_blocks();
        blocks.extend(next.into().into_blocks());
        Self(OutputValue::Blocks(blocks).into())
    }

    fn into_blocks(self) -> Vec<ContentBlock> {
        vec![match self.0.value {
            OutputValue::Blocks(blocks) => return blocks,
            OutputValue::Text(text)
            | OutputValue::VerbatimJson { text, .. }
            | OutputValue::Json(Json::String(text)) => ContentBlock::text(text),
            data @ (OutputValue::Json(_) | OutputValue::JsonText(_)) => {
                ContentBlock::text(data.into_json_text())
            }
            OutputValue::Bytes(bytes) => {
                crate::runtime::create_binary_block(&bytes, self.0.mime_type.as_deref(), || {
                    "result://handler".to_owned()
                })
            }
        }]
    }
}

impl From<String> for Reply {
    fn from(text: String) -> Self {
        Self::text(text)
    }
}

impl From<&str> for Reply {
    fn from(text: &str) -> Self {
        Self::text(text)
    }
}

impl From<Json> for Reply {
    fn from(json: Json) -> Self {
        Self(json.into())
    }
}

impl From<Reply> for ActionOutput {
    fn from(reply: Reply) -> Self {
        reply.0
    }
}
