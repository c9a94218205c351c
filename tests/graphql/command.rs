//! Tests `from-graphql`, and schemas that are fetched from a URL.

use serde_json::{Value, json};

use crate::support::{
    CommandOutput, MockResponse, MockUpstream, Project, assert_contains, assert_contains_all,
    create_mcpgen_command,
};
use crate::{SCHEMA, list_tool_names, load_manifest};

const TOKEN: &str = "token-0123456789";

pub fn build_introspection(field_name: &str) -> Value {
    let integer_type = json!({"kind": "SCALAR", "name": "Int"});
    let list_type = json!({"kind": "LIST", "ofType": {"kind": "NON_NULL", "ofType": integer_type}});
    let argument = json!({"name": "limits", "type": list_type, "defaultValue": "[5]"});
    let field = json!({"name": field_name, "description": "Has \"\"\" and \\ in it.", "args": [argument], "type": integer_type});
    let root = json!({"kind": "OBJECT", "name": "Root", "fields": [field], "interfaces": []});
    json!({"data": {"__schema": {"queryType": {"name": "Root"}, "types": [root, integer_type]}}})
}

fn run_with_token(project: &Project, arguments: &[&str]) -> CommandOutput {
    CommandOutput::from_command(
        create_mcpgen_command()
            .current_dir(project.root())
            .env("SHOP_TOKEN", TOKEN)
            .args(arguments),
    )
}

#[test]
fn project_name_is_derived_from_the_schema_file_name() {
    let project = Project::empty();
    project.write("tracker.schema.graphql", SCHEMA);
    let output = project
        .run_mcpgen(&["from-graphql", "tracker.schema.graphql", "--read-only"])
        .assert_exit_code(0);
    assert_contains(&output.stderr, "Imported 7 operations");
    assert_contains(&output.stdout, "TRACKER_BASE_URL");
    project.run_mcpgen(&["generate", "tracker", "--check"]).assert_exit_code(0);
}

#[test]
fn an_introspected_schema_is_saved_and_changes_only_on_refresh() {
    let responses = std::sync::Mutex::new(vec![
        json!("<html>"),
        build_introspection("newCount"),
        build_introspection("oldCount"),
    ]);
    let api = MockUpstream::new(move |request| {
        let query = request.parse_json()["query"].to_string();
        if request.header("authorization") != Some(&format!("Bearer {TOKEN}")) {
            MockResponse::new(401, "")
        } else if query.contains("isOneOf") {
            MockResponse::json(400, r#"{"errors": [{"message": "Unknown field"}]}"#)
        } else if query.contains("args(includeDeprecated") {
            MockResponse::json(200, r#"{"errors": [{"message": "Unknown argument"}]}"#)
        } else {
            MockResponse::json(200, responses.lock().unwrap().pop().unwrap())
        }
    });
    let project = Project::empty();
    let import_arguments =
        ["from-graphql", &api.url, "--name", "shop", "--out", ".", "--auth", "bearer"];
    assert_contains(
        &project.run_mcpgen(&import_arguments).assert_exit_code(1).stderr,
        "SHOP_TOKEN",
    );
    assert_eq!(project.root().read_dir().unwrap().count(), 0);
    run_with_token(&project, &import_arguments).assert_exit_code(0);
    let request_count = api.get_requests().len();
    let manifest = load_manifest(&project);
    assert_eq!(list_tool_names(&manifest), ["old_count"]);
    assert_eq!(manifest.tools[0].description, "Has \"\"\" and \\ in it.");
    assert_eq!(manifest.tools[0].input.to_object()["properties"]["limits"]["default"], json!([5]));
    run_with_token(&project, &["generate"]).assert_exit_code(0);
    assert_eq!(api.get_requests().len(), request_count);

    run_with_token(&project, &["generate", "--refresh"]).assert_exit_code(0);
    run_with_token(&project, &["generate", "--refresh"]).assert_exit_code(1);
    assert_contains(&project.read("api.schema.graphql"), "newCount");
}

#[test]
fn a_credential_is_not_sent_to_a_schema_on_another_origin() {
    let (host, api) =
        (MockUpstream::new(|_| MockResponse::new(200, SCHEMA)), MockUpstream::json(json!({})));
    let url = format!("{}/schema.graphql", host.url);
    let import_arguments =
        ["from-graphql", &url, "--name", "shop", "--auth", "bearer", "--base-url", &api.url];
    run_with_token(&Project::empty(), &import_arguments).assert_exit_code(0);
    assert_eq!(
        (&*host.get_last_request().method, host.get_last_request().header("authorization")),
        ("GET", None)
    );
}

#[test]
fn disabled_introspection_is_reported() {
    let api = MockUpstream::json(json!({"errors": [{"message": "Introspection is off"}]}));
    let output = Project::empty().run_mcpgen(&["from-graphql", &api.url]).assert_exit_code(1);
    assert_contains_all(&output.stderr, &["Introspection is off", "SDL file"]);
}
