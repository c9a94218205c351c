//! Tests `operations`: named operations and fragments in files, and their response types.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{CommandOutput, Project, assert_contains, assert_contains_all};
use crate::{create_project, find_tool, get_operation, list_tool_names, load_manifest};

pub const QUERIES: &str = "\
# Gets an issue's title and author.
query GetIssue($id: ID!, $withLabels: Boolean = false) {
  issue(id: $id) { ...IssueFields labels @include(if: $withLabels) { name } }
}

mutation OpenIssue($title: String!) {
  created: createIssue(input: { title: $title }) { id }
}
";
pub const FRAGMENTS: &str = "\
fragment IssueFields on Issue { title author { ...UserFields } }
fragment UserFields on User { login }
fragment Unused on Label { name }
";

fn create_operations_project(spec_suffix: &str) -> Project {
    let project = create_project("operations: [queries/]", spec_suffix);
    project.write("queries/issues.graphql", QUERIES);
    project.write("queries/shared/fragments.GQL", FRAGMENTS);
    project
}

#[test]
fn each_named_operation_is_a_tool_with_only_its_fragments() {
    let manifest = load_manifest(&create_operations_project(""));
    assert_eq!(list_tool_names(&manifest), ["get_issue", "open_issue"]);
    let (query, mutation) = (&manifest.tools[0], &manifest.tools[1]);
    assert_eq!(query.description, "Gets an issue's title and author.");
    assert_contains_all(
        &get_operation(query).document,
        &["fragment IssueFields", "fragment UserFields"],
    );
    assert!(!get_operation(query).document.contains("Unused"));
    assert!(!get_operation(mutation).document.contains("fragment"));
    let expected = json!({
        "type": "object",
        "properties": {
            "id": {"type": "string", "description": "The issue's id."},
            "withLabels": {"type": "boolean", "default": false},
        },
        "required": ["id"],
    });
    assert_eq!(Value::from(query.input.to_object()), expected);
    assert_eq!(
        mutation.input.to_object()["properties"]["title"]["description"],
        "The issue's title."
    );
}

#[test]
fn a_selection_is_the_response_type() {
    let manifest = load_manifest(&create_operations_project(""));
    let return_type = find_tool(&manifest, "get_issue").pipeline.returns.as_deref().unwrap();
    let issue_schema = &serde_json::from_str::<Value>(return_type).unwrap()["properties"]["issue"];
    assert_eq!(
        (&issue_schema["nullable"], &issue_schema["required"]),
        (&json!(true), &json!(["title", "author"]))
    );
    assert_eq!(
        issue_schema["properties"]["author"]["properties"],
        json!({"login": {"type": "string"}})
    );
    assert_eq!(issue_schema["properties"]["labels"]["type"], "array");
}

#[test]
fn invalid_operations_are_reported_at_their_file_and_line() {
    let cases: [(&str, &[&str]); 8] = [
        ("query A {\n  issue(id: 1) { titel }\n}", &["bad.graphql:2:18", "did you mean `title`?"]),
        ("query A {\n  issue { id }\n}", &["bad.graphql:2:3", "issue(id:)"]),
        ("query A($id: Boolean) {\n  issue(id: $id) { id }\n}", &["bad.graphql:2:", "$id"]),
        ("query A {\n  issue(id: 1) { ...Missing }\n}", &["bad.graphql:2:", "Missing"]),
        ("\n{ apiVersion }", &["bad.graphql:2:1", "has no name"]),
        ("query A {\n  issue(id: ) { id }\n}", &["bad.graphql:2:", "syntax error"]),
        ("query GetIssue { apiVersion }", &["`GetIssue` is defined multiple times"]),
        (
            "query A { issue(id: 1) { ...B } }\nfragment B on Issue { ...B }",
            &["bad.graphql:2:", "`B`"],
        ),
    ];
    let project = create_operations_project("");
    for (document, expected) in cases {
        project.write("queries/bad.graphql", document);
        assert_contains_all(
            &project.run_mcpgen(&["validate"]).assert_exit_code(1).stderr,
            expected,
        );
    }
}

#[test]
fn a_missing_or_empty_directory_is_an_error() {
    let project = create_project("operations: queries", "");
    assert_contains(&project.run_mcpgen(&["validate"]).assert_exit_code(1).stderr, "cannot read");
    project.write("queries/fragments.graphql", FRAGMENTS);
    assert_contains(
        &project.run_mcpgen(&["validate"]).assert_exit_code(1).stderr,
        "contains no operation",
    );
}

#[test]
fn a_subscription_is_skipped_with_a_warning() {
    let project = create_operations_project("");
    project.write("queries/events.graphql", "subscription Watch { issueCreated { id } }");
    let output = project.run_mcpgen(&["validate"]).assert_exit_code(0);
    assert_contains(&output.stderr, "skipped subscription Watch");
}

#[test]
#[ignore = "requires git"]
fn diff_against_a_revision_reports_a_deleted_operations_file() {
    let project = create_operations_project("");
    project.write("queries/version.graphql", "query GetVersion { apiVersion }");
    for arguments in ["init", "add .", "-c user.name=a -c user.email=a@example.com commit -m a"] {
        let mut git_command = Command::new("git");
        CommandOutput::from_command(
            git_command.current_dir(project.root()).args(arguments.split(' ')),
        )
        .assert_exit_code(0);
    }
    std::fs::remove_file(project.resolve_path("queries/version.graphql")).unwrap();
    assert_contains(
        &project.run_mcpgen(&["diff", "--against", "HEAD"]).assert_exit_code(1).stdout,
        "get_version",
    );
}
