//! Tests interoperability with a GraphQL Yoga server, GitHub's schema, and graphql-js.

use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{
    Client, CommandOutput, Project, ServerMode, assert_contains, assert_contains_all,
    get_repository_root,
};
use crate::{create_project, get_operation, load_manifest};

fn get_client_path(relative_path: &str) -> PathBuf {
    get_repository_root().join("tests/clients").join(relative_path)
}

/// Returns the process, which is killed when dropped, and its `HOST:PORT`.
fn start_server(port: &str) -> (Client, String) {
    let mut command = Command::new("node");
    command.arg(get_client_path("graphql-server.ts")).arg(port);
    let server =
        Client::spawn(command.arg(get_repository_root().join("tests/graphql/tracker.graphql")));
    let log_line = server.wait_for_log(" is listening");
    let address =
        log_line.lines().find_map(|line| line.strip_suffix(" is listening")).unwrap().to_owned();
    (server, address)
}

fn import_endpoint(address: &str) -> Project {
    let (project, url) = (Project::empty(), format!("http://{address}/graphql"));
    project
        .run_mcpgen(&["from-graphql", &url, "--name", "tracker", "--out", "."])
        .assert_exit_code(0);
    project
}

#[test]
#[ignore = "requires node and graphql-yoga"]
fn every_introspected_operation_runs_on_a_real_server() {
    let (_server, address) = start_server("0");
    let project = import_endpoint(&address);
    assert_eq!(load_manifest(&project).tools, load_manifest(&create_project("", "")).tools);
    let mut client = project.connect(ServerMode::Served, &[]);
    let title = "Crash \"on\" 名\n$start";
    let mut call_tool = |tool, arguments| {
        serde_json::from_str::<Value>(&client.call_tool_ok(tool, arguments)).unwrap()
    };
    assert_eq!(
        call_tool("create_issue", json!({"input": {"title": title}}))["createIssue"]["title"],
        title
    );
    assert_eq!(
        call_tool("issue", json!({"id": 1}))["issue"]["labels"],
        json!([{"name": "priority 3"}])
    );
    let page = call_tool("all_issues", json!({"filter": {"and": [{"state": "OPEN"}]}}));
    assert_eq!(page["allIssues"]["edges"][0]["node"]["title"], title);
    assert_eq!(call_tool("node", json!({"id": "1"}))["node"]["__typename"], "Issue");
    assert_eq!(call_tool("search", json!({"text": "a"}))["search"][1]["state_Milestone"], 10);
    assert_eq!(call_tool("api_version", json!({})), json!({"apiVersion": "1"}));
    assert_eq!(call_tool("delete_issue", json!({"id": "1"})), json!({"deleteIssue": true}));
    assert_contains(&client.call_tool_err("issue", json!({"id": "1"})), "No issue 1 (at issue)");
    let partial_result = client.call_tool_ok("user", json!({"by": {"login": "ada"}}));
    assert_contains_all(
        &partial_result,
        &[r#""login":"ada""#, "The email is private (at user.email)"],
    );
}

#[test]
#[ignore = "requires node and graphql-yoga"]
fn the_next_call_succeeds_after_the_server_is_killed_mid_call() {
    let (mut server, address) = start_server("0");
    let project = import_endpoint(&address);
    let mut client = project.connect(ServerMode::Served, &[]);
    let id = client.start_request(
        "tools/call",
        json!({"name": "sleep", "arguments": {"milliseconds": 600_000}}),
    );
    server.wait_for_log("sleeping");
    server.child.kill().unwrap();
    let result = client.wait_for_response(id)["result"].take();
    assert_eq!(result["isError"], true);
    assert!(!result.to_string().contains("may have happened"), "{result}");
    let _restarted_server = start_server(address.rsplit(':').next().unwrap());
    assert_eq!(client.call_tool_ok("sleep", json!({"milliseconds": 0})), r#"{"sleep":true}"#);
}

#[test]
#[ignore = "requires node, graphql-js and @octokit/graphql-schema"]
fn every_operation_of_githubs_schema_is_valid() {
    let package_path = get_client_path("node_modules/@octokit/graphql-schema");
    for file in ["schema.graphql", "schema.json"] {
        let project = create_project("", "");
        project.write("schema.graphql", std::fs::read(package_path.join(file)).unwrap());
        let manifest = load_manifest(&project);
        let documents =
            Vec::from_iter(manifest.tools.iter().map(|tool| &get_operation(tool).document));
        project.write("documents.json", json!(documents).to_string());
        let mut command = Command::new("node");
        command.arg(get_client_path("graphql-validate.ts")).arg(package_path.join(file));
        let output =
            CommandOutput::from_command(command.arg(project.resolve_path("documents.json")))
                .assert_exit_code(0);
        let expected = json!({"rootFieldCount": documents.len(), "errors": []});
        assert_eq!(serde_json::from_str::<Value>(&output.stdout).unwrap(), expected);
    }
}
