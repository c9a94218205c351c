//! Lists the tools of a running MCP server.

use super::ToolList;
use crate::import::fetch::{Fetcher, SOURCE_NAME, run_with_timeout};
use crate::runtime::mcp::client;
use crate::runtime::{CallError, Source, Variable, manifest};

const MAX_LIST_BYTES: usize = 64_000_000;

/// Returns the tool list as the JSON text to save, with secrets redacted.
pub fn fetch_tool_list(
    source: &manifest::McpSource,
    variables: Vec<Variable>,
) -> Result<String, CallError> {
    let source = manifest::McpSource::new(source.transport.clone());
    let call = Fetcher::new(variables, MAX_LIST_BYTES).create_call(source)?;
    let tools = run_with_timeout(async {
        let source = call.get_source::<client::McpSource>(SOURCE_NAME)?;
        let tools = source.list_tools(&call).await;
        source.close().await;
        tools
    });
    let tools =
        tools.map_err(|error| CallError::new(error.kind, call.redact_string(error.message)))?;
    let tool_list = call.redact_output(serde_json::json!(ToolList { tools }).into())?;
    // The list is pretty-printed, so that a change produces a line-based diff.
    Ok(format!("{:#}\n", tool_list.into_inner().to_json()))
}
