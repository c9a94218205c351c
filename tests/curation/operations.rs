//! Tests `require`, imported names, internal tools, and `list --filter`.

use serde_json::json;

use crate::run_call;
use crate::support::{MockUpstream, Project, ServerMode, assert_contains, assert_contains_all};

const DOCUMENT: &str = r#"openapi: 3.1.0
info: { title: Users, version: "1" }
paths:
  /users/me: { get: { operationId: read_me_users_me_get, summary: Read the caller } }
  /users: { get: { operationId: list_all_users_get, parameters: [{ name: q, in: query, schema: { type: string, default: a } }] } }
  /teams: { get: { operationId: list_all_teams_get } }
"#;

fn create_project(tools: &str) -> Project {
    let project = Project::new(&format!(
        "mcpgen: 1\nname: curation\nenv: {{ API_URL: {{}} }}\nsources:\n  api: {{ openapi: api.yaml, url: '{{{{ env.API_URL }}}}', expose: none }}\ntools:\n  {tools}\n"
    ));
    project.write("api.yaml", DOCUMENT);
    project
}

#[test]
fn require_makes_an_optional_argument_required() {
    let project = create_project(
        "find: { operation: { id: GET /users, require: [q], rename: { q: words } } }",
    );
    let api = MockUpstream::json(json!([]));
    assert_contains(&run_call(&project, &api.url, &["find"]).assert_exit_code(1).stderr, "words");
    run_call(&project, &api.url, &["find", "words=b"]).assert_exit_code(0);
    assert_eq!(api.get_last_request().target, "/users?q=b");
    let project =
        create_project("find: { operation: { id: GET /users, require: [q, x], hide: [q] } }");
    let stderr = project.run_mcpgen(&["validate"]).assert_exit_code(1).stderr;
    assert_contains_all(&stderr, &["also fixed or hidden", "no argument `x`"]);
}

#[test]
fn a_route_suffix_is_dropped_unless_the_name_is_ambiguous_or_locked() {
    let project = create_project("ping: { text: pong }");
    let list_matches =
        || project.run_mcpgen(&["list", "--filter", "GET /"]).assert_exit_code(0).stdout;
    assert_contains_all(
        &list_matches(),
        &["read_me()", "list_all_users_get(", "list_all_teams_get("],
    );
    assert!(!list_matches().contains("ping"));
    project.run_mcpgen(&["generate"]).assert_exit_code(0);
    project.write(
        "mcpgen.lock",
        project.read("mcpgen.lock").replace("\"read_me\"", "\"read_me_users_me_get\""),
    );
    assert_contains(&list_matches(), "read_me_users_me_get()");
}

#[test]
fn only_the_command_line_and_handlers_can_call_an_unexposed_operation() {
    let api = MockUpstream::json(json!({"name": "Ada"}));
    let project = create_project("ping: { text: pong }");
    assert_contains(
        &run_call(&project, &api.url, &["read_me", "--record"]).assert_exit_code(0).stdout,
        "Ada",
    );
    project.run_mcpgen(&["test"]).assert_exit_code(0);
    let mut client = project.connect(ServerMode::Served, &[("API_URL", &api.url)]);
    assert!(client.send_request("tools/call", json!({"name": "read_me"}))["error"].is_object());
}

#[test]
fn a_compiled_handler_is_traced_and_recorded() {
    let api = MockUpstream::json(json!({"name": "Ada"}));
    let project = create_project(
        "greet: { rust: true }\n  hash: { text: \"{{ 'a' | sha256 | regex_search('^.{4}') }}\" }",
    );
    project.write(
        "src/handlers/greet.rs",
        r#"use crate::inputs::greet::Input;
use crate::runtime::handler::{Context, Reply, Result, json};

pub async fn run(_: Input, context: Context) -> Result<Reply> {
    let user = context.call("read_me", json!({})).await?;
    Ok(format!("{} {}", user["name"], context.call("hash", json!({})).await?).into())
}
"#,
    );
    let output =
        run_call(&project, &api.url, &["greet", "--trace", "--record"]).assert_exit_code(0);
    assert_eq!(output.stdout, "\"Ada\" \"ca97\"\n");
    assert_contains_all(&output.stderr, &["/users/me", "status 200"]);
    project.run_mcpgen(&["test"]).assert_exit_code(0);
    let mut client = project.connect(ServerMode::Served, &[("API_URL", &api.url)]);
    assert_eq!(client.list_tools().len(), 2);
    assert!(client.send_request("tools/call", json!({"name": "read_me"}))["error"].is_object());
}
