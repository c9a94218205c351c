//! Builds a tool's response: its content, its `structuredContent`, or its error text.

use std::fmt::Display;

use rmcp::model::{CallToolResult, ContentBlock};

use super::content::{ContentBody, ResultContent};
use super::csv::{CsvTable, FORMULA_NOTICE};
use super::truncate::{is_within_limit, truncate_json, truncate_object, truncate_text};
use crate::runtime::{ActionOutput, CallContext, CallError, Json, OutputValue, SchemaValidator};

/// The maximum length of an error message, which limits the model context that an upstream error
/// page can consume.
const MAX_ERROR_LENGTH: usize = 4000;
const NOTICES_KEY: &str = "_notes";
/// The key of `structuredContent` that contains a result that is not an object.
pub const WRAPPED_RESULT_KEY: &str = "result";

pub struct ToolResponse {
    pub content: Vec<ContentBlock>,
    /// `structuredContent`, as compact JSON text.
    pub structured_content: Option<String>,
    pub is_error: bool,
}

impl ToolResponse {
    /// Builds a tool's response. Some clients pass only `structuredContent` to the model, so it is
    /// omitted when there is `text` or a notice, unless the tool declares `output`.
    pub(super) fn new(
        mut output: ActionOutput,
        schema: Option<&SchemaValidator>,
        call: &CallContext,
        max_length: usize,
        create_uri: impl FnOnce() -> String,
    ) -> Result<Self, CallError> {
        describe_empty_output(&mut output);
        if let Some(schema) = schema {
            return Self::with_schema(output, schema, call, max_length, create_uri);
        }
        let content = ResultContent::new(call.redact_output(output)?).truncate(max_length);
        let structured_content =
            content.get_json_object().filter(|_| content.notices.is_empty()).map(str::to_owned);
        Ok(Self { content: content.into_blocks(create_uri), structured_content, is_error: false })
    }

    /// Builds the response of a tool with `format: csv`.
    pub(super) fn from_table(
        mut output: ActionOutput,
        call: &CallContext,
        max_length: usize,
        create_uri: impl FnOnce() -> String,
    ) -> Result<Self, CallError> {
        output.discard_text();
        let mut content = ResultContent::new(call.redact_output(output)?);
        let json =
            if let ContentBody::Json(json) = &content.body { Some(json.clone()) } else { None };
        let table = json.as_deref().ok_or("not JSON".to_owned());
        let table = match table.and_then(|json| CsvTable::new(json, max_length)) {
            Ok(table) => table,
            Err(actual_type) => {
                let mut blocks = vec![ContentBlock::text(format!(
                    "The action ran, but `format: csv` requires an array of objects, and the result is {actual_type}. The result follows."
                ))];
                blocks.extend(content.truncate(max_length).into_blocks(create_uri));
                return Ok(Self { content: blocks, structured_content: None, is_error: true });
            }
        };
        let (row_count, total_row_count) = (table.count_rows(), table.total_row_count);
        content.body = ContentBody::Text(match (row_count, total_row_count) {
            (0, 0) => "No rows.".to_owned(),
            (0, _) => format!("The first row exceeds the limit of {max_length} characters."),
            _ => table.to_text(),
        });
        if row_count < total_row_count {
            content
                .add_truncation_notice(&format!("the first {row_count} of {total_row_count} rows"));
        }
        content.notices.extend(table.has_escaped_formula.then(|| FORMULA_NOTICE.to_owned()));
        Ok(Self {
            content: content.into_blocks(create_uri),
            structured_content: None,
            is_error: false,
        })
    }

    /// Builds the response under `output_schemas`. Clients require `structuredContent` to be an
    /// object.
    pub(super) fn with_structured_content(
        mut output: ActionOutput,
        call: &CallContext,
        max_length: usize,
        create_uri: impl FnOnce() -> String,
    ) -> Result<Self, CallError> {
        describe_empty_output(&mut output);
        let content = ResultContent::new(call.redact_output(output)?).truncate(max_length);
        let wrap_json = |json: &dyn Display| format!("{{\"{WRAPPED_RESULT_KEY}\":{json}}}");
        let object_json = match &content.body {
            ContentBody::Json(json) if json.starts_with('{') => json.clone(),
            ContentBody::Json(json) => wrap_json(json),
            ContentBody::Text(text) => wrap_json(&Json::from(&**text)),
            ContentBody::Bytes(_) | ContentBody::Blocks(_) => {
                wrap_json(&Json::from("[The result is in `content`.]"))
            }
        };
        let structured_content =
            embed_notices(&object_json, &content.notices).or(Some(object_json));
        Ok(Self { content: content.into_blocks(create_uri), structured_content, is_error: false })
    }

    fn with_schema(
        mut output: ActionOutput,
        schema: &SchemaValidator,
        call: &CallContext,
        max_length: usize,
        create_uri: impl FnOnce() -> String,
    ) -> Result<Self, CallError> {
        let text_output = output.text.is_some().then(|| call.redact_output(output.clone()));
        let text =
            text_output.transpose()?.map(|text| ResultContent::new(text).truncate(max_length));
        output.discard_text();
        let mut result_content = ResultContent::new(call.redact_output(output)?);
        let find_violation = |json: &str| match serde_json::from_str(json) {
            Ok(json) => schema.find_violation(&json, call.server.create_schema_context()),
            Err(error) => Ok(Some(format!("The result cannot be parsed: {error}."))),
        };
        let is_valid = |json: &str| matches!(find_violation(json), Ok(None));
        let violation = match result_content.get_json_object() {
            Some(json) => find_violation(json)?,
            None => Some("The result is not a JSON object.".to_owned()),
        };
        // Clients discard a result that violates its output schema, and report no reason.
        if let Some(violation) = violation {
            let mut content = vec![ContentBlock::text(format!(
                "The action ran, but its result does not match the tool's output schema. {violation} The result follows."
            ))];
            content.extend(
                text.unwrap_or_else(|| result_content.truncate(max_length)).into_blocks(create_uri),
            );
            return Ok(Self { content, structured_content: None, is_error: true });
        }
        truncate_within_schema(&mut result_content, schema, max_length, is_valid);
        let json = result_content.get_json_object().map(str::to_owned);
        let content = match text {
            Some(mut text) => {
                result_content.notices.retain(|notice| !text.notices.contains(notice));
                text.notices.append(&mut result_content.notices);
                text
            }
            None => result_content,
        };
        let structured_content = json.map(|json| {
            embed_notices(&json, &content.notices).filter(|json| is_valid(json)).unwrap_or(json)
        });
        Ok(Self { content: content.into_blocks(create_uri), structured_content, is_error: false })
    }

    pub fn from_error(error: &CallError, call: &CallContext) -> Self {
        Self {
            content: vec![ContentBlock::text(format_error(error, call))],
            structured_content: None,
            is_error: true,
        }
    }

    pub fn into_result(self) -> CallToolResult {
        let mut result = CallToolResult::success(self.content);
        result.is_error = Some(self.is_error);
        result.structured_content =
            self.structured_content.and_then(|text| serde_json::from_str(&text).ok());
        result
    }
}

fn describe_empty_output(output: &mut ActionOutput) {
    if matches!(&output.value, OutputValue::Text(text) if text.is_empty()) {
        output.text = output.text.take().or(output.empty_result_text.take());
    }
}

/// Truncates lists and strings, falling back to dropping optional keys. If both strategies would
/// violate `schema`, the content is not truncated.
fn truncate_within_schema(
    content: &mut ResultContent,
    schema: &SchemaValidator,
    max_length: usize,
    is_valid: impl Fn(&str) -> bool,
) {
    let Some(json) = content.get_json_object().filter(|json| !is_within_limit(json, max_length))
    else {
        return;
    };
    let truncated_json =
        truncate_json(json, max_length).filter(|(json, _)| is_valid(json)).or_else(|| {
            let required_names = schema.to_object().remove("required");
            let required_names = required_names.as_ref().and_then(Json::as_array);
            let is_required_key = |key: &str| {
                required_names
                    .is_some_and(|keys| keys.iter().any(|required_key| required_key == key))
            };
            truncate_object(json, max_length, is_required_key).filter(|(json, _)| is_valid(json))
        });
    match truncated_json {
        Some((json, description)) => {
            content.body = ContentBody::Json(json);
            content.add_truncation_notice(&description);
        }
        None => content.notices.push(format!(
            "The result exceeds the limit of {max_length} characters. The result was not truncated, because truncation would violate the tool's output schema."
        )),
    }
}

/// Adds `notices` to a JSON object, where a partial result would otherwise appear complete.
fn embed_notices(object: &str, notices: &[String]) -> Option<String> {
    if notices.is_empty() {
        return None;
    }
    let mut json: Json = serde_json::from_str(object).ok()?;
    json.as_object_mut()?.entry(NOTICES_KEY).or_insert_with(|| notices.into());
    Some(json.to_string())
}

pub(super) fn format_error(error: &CallError, call: &CallContext) -> String {
    let mut text = call.redact_string(error.message.clone());
    if truncate_text(&mut text, MAX_ERROR_LENGTH).is_some() {
        text +=
            &format!("\n[The message exceeds {MAX_ERROR_LENGTH} characters, and is truncated.]");
    }
    text.extend(error.notices.iter().map(|notice| call.redact_string(format!("\n{notice}"))));
    text.extend(call.get_write_notice().map(|notice| format!("\n{notice}")));
    text
}
