//! Four tools that search, describe and call the unlisted tools of a large API.

mod document;
mod entities;
mod index;
mod invoke;
mod kind;
mod lexicon;
mod query;
mod task;
mod words;

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use serde_json::json;

use invoke::InvokeAction;

use crate::runtime::manifest::SearchAction;
use crate::runtime::response_type::{MAX_RETURNS_LENGTH, TypeResolver};
use crate::runtime::{
    Action, ActionOutput, BoxFuture, CallContext, CallError, Json, Tool, find_closest_name,
    lock_mutex, protocol, truncate_with_ellipsis,
};
use index::SearchIndex;

const MAX_SUMMARY_LENGTH: usize = 160;
const MAX_CACHED_INDEXES: usize = 16;

pub fn create_action(action: SearchAction) -> Box<dyn Action> {
    match action {
        SearchAction::Search => Box::new(SearchToolsAction::default()),
        SearchAction::Describe => Box::new(DescribeToolAction),
        SearchAction::CallRead => Box::new(InvokeAction { allows_writes: false }),
        SearchAction::CallWrite => Box::new(InvokeAction { allows_writes: true }),
    }
}

#[derive(Default)]
struct SearchToolsAction {
    /// Cached search indexes, oldest first, keyed by the indexes of the tools that they omit.
    index_cache: Mutex<VecDeque<(Vec<usize>, Arc<SearchIndex>)>>,
}

impl SearchToolsAction {
    /// Returns the search index for the caller. It omits the tools that `allow` hides, because they
    /// would affect the ranks of other tools.
    fn get_index(&self, call: &CallContext) -> Arc<SearchIndex> {
        let manifest = &call.server.manifest;
        let is_hidden = |tool| is_searchable(tool) && !call.is_allowed(tool);
        let hidden_tool_indices = Vec::from_iter(
            (0..manifest.tools.len()).filter(|&index| is_hidden(&manifest.tools[index])),
        );
        let mut index_cache = lock_mutex(&self.index_cache);
        if let Some((_, index)) = index_cache
            .iter()
            .find(|(cached_hidden_indices, _)| *cached_hidden_indices == hidden_tool_indices)
        {
            return index.clone();
        }
        if index_cache.len() == MAX_CACHED_INDEXES {
            index_cache.pop_front();
        }
        let index = Arc::new(SearchIndex::new(manifest, &hidden_tool_indices));
        index_cache.push_back((hidden_tool_indices, index.clone()));
        index
    }
}

impl Action for SearchToolsAction {
    fn run<'a>(&'a self, call: &'a CallContext) -> BoxFuture<'a, Result<ActionOutput, CallError>> {
        Box::pin(async {
            let tools = &call.server.manifest.tools;
            let limit = call.input().get("limit").and_then(Json::as_f64).unwrap_or(10.0);
            let query = get_string_argument(call, "query").trim();
            let index = self.get_index(call);
            let ranked_tools = task::rank_tools_for_task(&index, query);
            let exact_match = tools.iter().find(|tool| is_searchable(tool) && tool.name == query);
            let other_tools = ranked_tools
                .into_iter()
                .map(|document| &tools[index.documents[document].tool_index])
                .filter(|tool| tool.name != query);
            let matching_tools =
                exact_match.into_iter().chain(other_tools).filter(|tool| is_callable(call, tool));
            let matching_tools: Vec<Json> =
                matching_tools.take(limit as usize).map(summarize_tool).collect();
            let mut result = json!({"tools": matching_tools});
            if matching_tools.is_empty() {
                result["advice"] =
                    "No tool matches the query. Retry with synonyms for the action and its object."
                        .into();
            }
            Ok(result.into())
        })
    }
}

struct DescribeToolAction;

impl Action for DescribeToolAction {
    fn run<'a>(&'a self, call: &'a CallContext) -> BoxFuture<'a, Result<ActionOutput, CallError>> {
        Box::pin(async {
            let tool = find_unlisted_tool(call)?;
            let mut entry: Json = serde_json::from_str(&protocol::listing::serialize_tool(tool))
                .map_err(|error| {
                    CallError::setup(format!("The schema of `{}` is invalid: {error}", tool.name))
                })?;
            let resolver = TypeResolver::new(&call.server.manifest.response_types);
            let return_type =
                tool.pipeline.returns.as_deref().map(|schema| resolver.parse_schema_text(schema));
            entry["returns"] = resolver
                .format_typescript(&return_type.unwrap_or_default(), MAX_RETURNS_LENGTH)
                .into();
            entry["call_with"] = get_invoke_tool_name(tool).into();
            Ok(entry.into())
        })
    }
}

fn get_string_argument<'a>(call: &'a CallContext, input: &str) -> &'a str {
    call.input().get(input).and_then(Json::as_str).unwrap_or_default()
}

/// Returns the unlisted tool that the `name` argument identifies.
fn find_unlisted_tool(call: &CallContext) -> Result<&Tool, CallError> {
    let name = get_string_argument(call, "name");
    let tool = call.server.manifest.client_tools().find(|tool| tool.name == name);
    let tool = call.require_allowed(tool, || {
        let unlisted_names =
            call.iter_allowed_tools().filter(|tool| tool.unlisted).map(|tool| &*tool.name);
        let hint = find_closest_name(name, unlisted_names)
            .map(|suggestion| format!(" Did you mean `{suggestion}`?"));
        CallError::not_found(format!(
            "There is no tool `{name}`.{} Find names with search_tools.",
            hint.unwrap_or_default()
        ))
    })?;
    if !tool.unlisted {
        return Err(CallError::input(format!("`{name}` is a listed tool: call it directly.")));
    }
    Ok(tool)
}

fn is_searchable(tool: &Tool) -> bool {
    tool.unlisted && !tool.internal
}

/// Whether the caller may call `tool`. Search results include only callable tools.
fn is_callable(call: &CallContext, tool: &Tool) -> bool {
    (tool.is_read_only() || !call.server.is_read_only)
        && call.caller.find_missing_scope(tool).is_none()
        && call.is_allowed(tool)
}

fn get_invoke_tool_name(tool: &Tool) -> &'static str {
    if tool.is_read_only() { "call_read_tool" } else { "call_write_tool" }
}

fn summarize_tool(tool: &Tool) -> Json {
    let line = tool.description.lines().next().unwrap_or_default();
    let required_names = tool.input.to_object().remove("required").unwrap_or_else(|| json!([]));
    json!({
        "name": tool.name,
        "description": truncate_with_ellipsis(line, MAX_SUMMARY_LENGTH),
        "required": required_names,
        "call_with": get_invoke_tool_name(tool),
    })
}
