//! Tests `mcpgen describe` and `describe_tool`.

use serde_json::{Value, json};

use crate::create_project;
use crate::support::{Project, ServerMode, assert_contains, assert_contains_all};

fn get_return_type(project: &Project, tool: &str) -> String {
    let stdout = project.run_mcpgen(&["describe", tool, "--json"]).assert_exit_code(0).stdout;
    serde_json::from_str::<Value>(&stdout).unwrap()["returns"].as_str().unwrap().to_owned()
}

#[test]
fn describe_accepts_every_imported_operation() {
    for expose_mode in ["all", "search", "none"] {
        let project = create_project(&format!("expose: {expose_mode}"), "");
        assert_eq!(get_return_type(&project, "count_issues"), "{ total?: number }");
        assert_eq!(get_return_type(&project, "get_status"), "unknown");
        assert_contains_all(
            &project.run_mcpgen(&["describe", "get_issue"]).assert_exit_code(0).stdout,
            &[
                "GET /issues/{id}",
                "  id: string  // The issue's id",
                r#"returns: { id: number; title?: string; state?: "open" | "closed"; author?: { login: string; karma?: number }; parent?: object;"#,
                "watchers?: { [key: string]: { login: string; karma?: number } }",
                "target?: { branch?: string } | { tag?: string }",
            ],
        );
    }
    let error = create_project("", "").run_mcpgen(&["describe", "getIssue"]).assert_exit_code(1);
    assert_contains(&error.stderr, "did you mean `get_issue`?");
}

#[test]
fn return_type_reflects_select_and_text() {
    let project = create_project(
        "expose: none",
        "tools:
  selected: { operation: listIssues, select: '{names: items[].labels[].name, next: next}' }
  printed: { operation: listIssues, text: '{{ result.next }}' }
  declared: { operation: getStatus, output: { uptime: { type: integer } } }",
    );
    assert_eq!(get_return_type(&project, "selected"), "{ names: string[]; next: string | null }");
    assert_eq!(get_return_type(&project, "printed"), "string");
    assert_eq!(get_return_type(&project, "declared"), "{ uptime: number }");
}

#[test]
fn a_large_type_lists_field_names_within_the_limit() {
    for (field_count, expected_suffix) in [(120, "field_119 */ }"), (2000, " more */ }")] {
        let fields = (0..field_count).map(|index| format!("field_{index}: {{ type: string }}"));
        let project = create_project("", "");
        let fields = Vec::from_iter(fields).join(", ");
        project.write("api.yaml", crate::DOCUMENT.replace("total: { type: integer }", &fields));
        let return_type = get_return_type(&project, "count_issues");
        assert!((1900..=2000).contains(&return_type.len()), "{return_type}");
        assert!(return_type.ends_with(expected_suffix), "{return_type}");
    }
}

#[test]
fn describe_tool_includes_the_return_type() {
    let mut client = create_project("expose: search", "").connect(ServerMode::Served, &[]);
    let result = client.call_tool("describe_tool", json!({"name": "list_events"}));
    assert_eq!(
        result["structuredContent"]["returns"],
        "({ kind?: string } | { kind?: string; commit?: string })[]"
    );
}
