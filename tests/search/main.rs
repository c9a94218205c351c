//! Tests the four search tools and the ranking quality of `expose: search`.

#[path = "../support/mod.rs"]
pub mod support;

mod ranking;
mod tasks;
mod tools;

use serde_json::json;
use support::{Client, Project};

/// Creates a project that exposes the OpenAPI document at `path` through search.
fn import_document(path: &std::path::Path) -> Project {
    let project = Project::empty();
    let flags = ["--name", "api", "--out", ".", "--expose", "search"];
    project
        .run_mcpgen(&[&["from-openapi", path.to_str().unwrap()], &flags[..]].concat())
        .assert_exit_code(0);
    project
}

/// Returns the names of the tools that match `query`, in rank order.
fn search_tools(client: &mut Client, query: &str) -> Vec<String> {
    let result = client.call_tool("search_tools", json!({"query": query}));
    let tools =
        result["structuredContent"]["tools"].as_array().unwrap_or_else(|| panic!("{result}"));
    tools.iter().map(|tool| tool["name"].as_str().unwrap().to_owned()).collect()
}
