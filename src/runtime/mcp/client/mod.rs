//! The action that calls a tool of another MCP server.

mod connection;
mod result;
mod source;
mod transport;

pub use connection::Connection;
pub use source::McpSource;
pub use transport::{DeliveryStatus, Endpoint, ServerProcess, Transport, TransportError};

use rmcp::model::{CallToolRequestParams, CallToolResult, ContentBlock};
use serde::Deserialize;
use serde_json::json;

use crate::runtime::manifest::McpCall;
use crate::runtime::{
    Action, ActionOutput, ArgumentResolver, BoxFuture, CallContext, CallError, CowStr, Effect,
    EffectKind, JsonObject, WriteStatus, to_plain_text,
};

const RESULT_KEYS: [&str; 5] = ["content", "structuredContent", "isError", "resultType", "_meta"];

pub struct McpAction {
    source: CowStr,
    tool: CowStr,
    is_read_only: bool,
    arguments: ArgumentResolver,
}

impl McpAction {
    pub fn new(config: &McpCall) -> Self {
        let McpCall { source, tool, read_only, binding } = config;
        Self {
            source: source.clone(),
            tool: tool.clone(),
            is_read_only: *read_only,
            arguments: ArgumentResolver::new(binding.as_deref()),
        }
    }

    async fn call_tool(&self, call: &CallContext) -> Result<ActionOutput, CallError> {
        let arguments = self.arguments.resolve_arguments(call)?.into_owned();
        if let Some(interceptor) = call.interceptor() {
            let mock_output = interceptor.intercept_effect(&self.create_effect(&arguments))?;
            return result::convert_result(convert_mock_output(&mock_output), &self.tool);
        }
        let span = call.begin_effect(|| self.create_effect(&arguments));
        let request = CallToolRequestParams::new(self.tool.clone()).with_arguments(arguments);
        let source = call.get_source::<McpSource>(&self.source)?;
        let result = source.call_tool(call, &request).await.map_err(|transport_error| {
            if transport_error.delivery_status == DeliveryStatus::Unknown && !self.is_read_only {
                call.record_write(WriteStatus::Unknown);
            }
            transport_error.error
        });
        if let Some(span) = span {
            let output = result.as_ref().map(|result| ActionOutput::from(json!(result)));
            span.finish_span(output.as_ref().map_err(|error| *error));
        }
        result::convert_result(result?, &self.tool)
    }

    fn create_effect(&self, arguments: &JsonObject) -> Effect {
        let Self { source, tool, .. } = self;
        let details = format!("tools/call {tool}\nsource: {source}\n\n{}\n", json!(arguments));
        Effect { kind: EffectKind::Mcp, summary: tool.to_string(), details }
    }
}

impl Action for McpAction {
    fn run<'a>(&'a self, call: &'a CallContext) -> BoxFuture<'a, Result<ActionOutput, CallError>> {
        Box::pin(self.call_tool(call))
    }
}

/// Converts `mock` to a tool result. A body with `content` blocks is a complete `CallToolResult`;
/// any other body is the result's data. A nonzero `status` sets `isError`.
fn convert_mock_output(mock: &ActionOutput) -> CallToolResult {
    let json = mock.to_json();
    let is_result_key = |key: &String| RESULT_KEYS.contains(&key.as_str());
    let is_call_result = json["content"].is_array()
        && json.as_object().is_some_and(|fields| fields.keys().all(is_result_key));
    let call_result = is_call_result.then(|| CallToolResult::deserialize(&*json).ok());
    let mut result = call_result.flatten().unwrap_or_else(|| {
        let mut result = CallToolResult::success(vec![ContentBlock::text(to_plain_text(&json))]);
        result.structured_content = json.is_object().then(|| json.clone().into_owned());
        result
    });
    result.is_error =
        mock.response.as_ref().map(|response| response.status != 0).or(result.is_error);
    result
}
