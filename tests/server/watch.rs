//! Tests `serve --watch`.

use serde_json::json;

use crate::support::{Client, Project, ServerMode, assert_contains_all};

fn create_spec(greeting: &str) -> String {
    format!(
        "mcpgen: 1\nname: watched\nversion: 1.0.0\ntools:\n  say_hello: {{description: Says hello., {greeting}}}\n"
    )
}

#[test]
fn valid_change_reloads_and_invalid_change_keeps_the_previous_server() {
    let project = Project::new(&create_spec("text: Hello"));
    let mut client =
        Client::spawn(project.create_server_command(ServerMode::Served).arg("--watch"));
    assert_eq!(client.initialize(json!({}))["capabilities"]["tools"]["listChanged"], true);

    project.write("mcpgen.yaml", create_spec("text: Good morning"));
    client.wait_for_message(|message| message["method"] == "notifications/tools/list_changed");
    assert_eq!(client.call_tool_ok("say_hello", json!({})), "Good morning");

    project.write("mcpgen.yaml", create_spec("txt: Broken"));
    client.wait_for_log("Still serving the last valid version");
    assert_contains_all(&client.read_stderr(), &["mcpgen.yaml:5:", "`txt`"]);
    assert_eq!(client.call_tool_ok("say_hello", json!({})), "Good morning");
}

#[test]
fn creating_a_referenced_file_reloads() {
    let project = Project::new("mcpgen: 1\nname: watched\nsources: { api: { openapi: api.yaml } }");
    project.write(
        "api.yaml",
        "{openapi: 3.1.0, info: {title: A, version: '1'}, servers: [{url: 'http://127.0.0.1'}],
          paths: {/a: {get: {operationId: getA}}, /b: {$ref: b.yaml}}}",
    );
    let mut client =
        Client::spawn(project.create_server_command(ServerMode::Served).arg("--watch"));
    client.initialize(json!({}));
    assert_eq!(client.list_tools().len(), 1);

    project.write("b.yaml", "get: {operationId: getB}");
    client.wait_for_message(|message| message["method"] == "notifications/tools/list_changed");
    assert_eq!(client.list_tools().len(), 2);
}
