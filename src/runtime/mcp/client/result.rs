//! Converts an upstream server's tool result to an action's output.

use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};

use crate::runtime::{
    ActionOutput, CallError, Json, OutputValue, Response, are_json_equal, as_list, to_plain_text,
};

/// The `status` of a result with `isError`, analogous to the exit code of a failed command.
const ERROR_STATUS: u16 = 1;

pub fn convert_result(result: CallToolResult, tool: &str) -> Result<ActionOutput, CallError> {
    let CallToolResult { mut content, structured_content, is_error, .. } = result;
    content.iter_mut().for_each(remove_metadata);
    let structured_json = structured_content.filter(|json| !json.is_null());
    let mut output = ActionOutput::from(merge_content(content, structured_json));
    let status = if is_error == Some(true) { ERROR_STATUS } else { 0 };
    output.response = Some(Response::new(status, Vec::new()));
    if status == 0 {
        output.empty_result_text = Some(format!("`{tool}` succeeded, with no content."));
        return Ok(output);
    }
    let message = match &output.value {
        OutputValue::Text(text) | OutputValue::VerbatimJson { text, .. } => text.clone(),
        OutputValue::Blocks(blocks) => extract_text_content(blocks).join("\n"),
        output_value => output_value.to_json(None).to_string(),
    };
    let message =
        if message.is_empty() { format!("`{tool}` failed, with no message.") } else { message };
    Err(CallError::upstream(message).with_response(status, output))
}

/// Merges `content` and `structured_value`. Expressions read `structured_value` if every block of
/// `content` is text. The client receives both values, unless they are duplicates.
fn merge_content(mut content: Vec<ContentBlock>, structured_value: Option<Json>) -> OutputValue {
    let texts = extract_text_content(&content);
    let is_all_text = texts.len() == content.len();
    let Some(structured_value) = structured_value else {
        return match texts[..] {
            [] if is_all_text => OutputValue::Text(String::new()),
            [text] if is_all_text => OutputValue::from_plain_text(text.to_owned()),
            _ => OutputValue::Blocks(content),
        };
    };
    if is_all_text && texts.iter().all(|text| is_serialization(text, &structured_value)) {
        return OutputValue::JsonText(structured_value.to_string().into());
    }
    let is_duplicate = texts.iter().any(|text| is_serialization(text, &structured_value))
        || wraps_content(&structured_value, &content);
    let json = structured_value.to_string();
    if is_all_text {
        let mut lines = texts;
        lines.extend((!is_duplicate).then_some(&*json));
        return OutputValue::VerbatimJson { text: lines.join("\n"), json: json.into() };
    }
    content.extend((!is_duplicate).then(|| ContentBlock::text(json)));
    OutputValue::Blocks(content)
}

/// Whether `structured_value` only wraps `content` in a single field, as SDKs do for a non-object
/// value because MCP required `structuredContent` to be an object.
fn wraps_content(structured_value: &Json, content: &[ContentBlock]) -> bool {
    let fields = structured_value.as_object().filter(|fields| fields.len() == 1);
    let Some(value) = fields.and_then(|fields| fields.values().next()) else { return false };
    let represents_value = |block: &ContentBlock, value: &Json| {
        block.as_text().is_some_and(|block| is_serialization(&block.text, value))
            || serde_json::to_value(block).is_ok_and(|block| are_json_equal(&block, value))
    };
    let items = as_list(value);
    matches!(content, [block] if represents_value(block, value))
        || (items.len() == content.len()
            && content.iter().zip(items).all(|(block, item)| represents_value(block, item)))
}

fn is_serialization(text: &str, json: &Json) -> bool {
    text == to_plain_text(json)
        || serde_json::from_str(text).is_ok_and(|parsed_json| are_json_equal(&parsed_json, json))
}

fn extract_text_content(content: &[ContentBlock]) -> Vec<&str> {
    content.iter().filter_map(|block| Some(&*block.as_text()?.text)).collect()
}

/// Removes `_meta` and icons, which apply only to the upstream server's direct client and are not
/// redacted.
fn remove_metadata(block: &mut ContentBlock) {
    match block {
        ContentBlock::Text(block) => block.meta = None,
        ContentBlock::Image(block) => block.meta = None,
        ContentBlock::Audio(block) => block.meta = None,
        ContentBlock::ResourceLink(link) => (link.meta, link.icons) = (None, None),
        ContentBlock::Resource(block) => {
            block.meta = None;
            if let ResourceContents::TextResourceContents { meta, .. }
            | ResourceContents::BlobResourceContents { meta, .. } = &mut block.resource
            {
                *meta = None;
            }
        }
        _ => {}
    }
}
