//! Imports the tools of another MCP server from its saved `tools/list` result.

mod remote;
mod schema;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

pub use remote::fetch_tool_list;
use rmcp::model::Tool;
use serde::{Deserialize, Serialize};

use super::operation::{ImportedOperation, OperationEntry, Route, ToolHints};
use crate::diagnostic::Diagnostic;
use crate::runtime::manifest::{McpCall, Schema};
use crate::runtime::{Json, read_text};

/// The values that a filter's `methods` key accepts.
pub const METHODS: &[&str] = &["read", "write"];

#[derive(Serialize, Deserialize)]
struct ToolList {
    tools: Vec<Tool>,
}

pub fn get_saved_path(directory: &Path, source: &str) -> PathBuf {
    directory.join(format!("{source}.mcp.json"))
}

/// Imports the tools of a saved tool list. `rewrite_schema` converts an input schema to the form
/// that clients receive.
pub fn import_tools(
    path: &Path,
    source: &str,
    rewrite_schema: fn(&mut Json),
) -> Result<Vec<OperationEntry>, String> {
    let text = read_text(path).map_err(|error| error.to_string())?;
    let ToolList { tools } = serde_json::from_str(&text).map_err(|error| error.to_string())?;
    let mut names = HashSet::new();
    if let Some(duplicate_tool) = tools.iter().find(|tool| !names.insert(&tool.name)) {
        return Err(format!("duplicate tool name `{}`", duplicate_tool.name));
    }
    Ok(tools.iter().map(|tool| import_tool(tool, source, rewrite_schema)).collect())
}

fn import_tool(tool: &Tool, source: &str, rewrite_schema: fn(&mut Json)) -> OperationEntry {
    let annotations = tool.annotations.clone().unwrap_or_default();
    let is_read_only = annotations.read_only_hint == Some(true);
    let name = tool.name.to_string();
    let imported_operation =
        schema::import_input_schema(&tool.input_schema).map(|enforced_schema| {
            let mut advertised_schema = schema::remove_root_combinators(enforced_schema.clone());
            rewrite_schema(&mut advertised_schema);
            let mut input = Schema::imported(advertised_schema.to_string());
            input.enforced =
                (advertised_schema != enforced_schema).then(|| enforced_schema.to_string().into());
            let title = tool.title.clone().or(annotations.title);
            let description = tool.description.as_deref().filter(|text| !text.trim().is_empty());
            ImportedOperation {
                description: description.or(title.as_deref()).unwrap_or(&name).to_owned(),
                input,
                action: McpCall::new(source.to_owned(), name.clone())
                    .read_only(is_read_only)
                    .into(),
                response_schema: tool
                    .output_schema
                    .as_ref()
                    .map(|schema| serde_json::json!(schema).to_string().into()),
                hints: ToolHints {
                    title: title.map(Into::into),
                    destructive: annotations.destructive_hint,
                    idempotent: annotations.idempotent_hint,
                    open_world: annotations.open_world_hint,
                },
            }
        });
    let imported_operation = imported_operation.map_err(|reason| {
        Diagnostic::warning(format!("the tool `{name}` of `{source}` is skipped: {reason}"))
            .hint("add the tool to `exclude`, or correct its `inputSchema` on the server")
    });
    let method = if is_read_only { "read" } else { "write" }.to_owned();
    let route = Route { method, path: name.clone(), id: Some(name), is_id_tool_name: true };
    OperationEntry { route, tags: Vec::new(), import_result: imported_operation }
}
