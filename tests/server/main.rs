//! Tests the engine and the `http` action through a running server.

#[path = "../support/mod.rs"]
pub mod support;

mod arguments;
mod commands;
mod docs;
mod errors;
mod fallbacks;
mod handlers;
mod interop;
mod large_data;
mod protocol;
mod redaction;
mod requests;
mod responses;
mod results;
mod schemas;
mod secrets;
mod select;
mod templates;
mod watch;
mod writes;

use support::{Client, MockUpstream, Project, ServerMode};

const TOKEN: &str = "s3cr3t+tok/en=42";

/// Returns a spec that ends with `suffix`. Its source `api` uses `API_URL` and the bearer token
/// `API_TOKEN`.
fn build_api_spec(suffix: &str) -> String {
    format!(
        r#"mcpgen: 1
name: case
version: 1.0.0
description: A server for one test.
env:
  API_URL: {{ description: Where the API is }}
  API_TOKEN: {{ secret: true }}
sources:
  api:
    url: "{{{{ env.API_URL }}}}"
    auth: {{ bearer: "{{{{ env.API_TOKEN }}}}" }}
{suffix}"#
    )
}

/// Serves `tools`, a YAML mapping, with `api` as the upstream, and returns a client.
fn serve_tools(tools: &str, api: &MockUpstream) -> Client {
    let project =
        Project::new(&build_api_spec(&format!("tools:\n  {}", tools.trim().replace('\n', "\n  "))));
    project.connect(ServerMode::Served, &[("API_URL", &api.url), ("API_TOKEN", TOKEN)])
}

/// Returns the YAML of a tool `get_thing` that requests `/thing`, with additional `keys`.
fn build_get_thing_tool(keys: &str) -> String {
    format!("get_thing: {{description: Gets the thing., http: {{path: /thing}}, {keys}}}")
}
