//! Tests how `mcpgen diff` reports changes to a document's responses.

use serde_json::Value;

use crate::{DOCUMENT, create_project};

const TOOLS: &str = "
tools:
  list_logins: { operation: listIssues, select: 'items[].{id: id, login: author.login}' }
  print_titles: { operation: listIssues, text: '{{ result.items | map(attribute=\"title\") | join }}' }
  print_author: { operation: getIssue, text: '{{ result.author | tojson }}' }
  get_issue: { operation: getIssue }
";

/// Returns each breaking change as `TOOL: CHANGE`.
fn list_breaking_changes(edits: &[(&str, &str)], new_tools: &str) -> Vec<String> {
    let (old_project, new_project) =
        (create_project("expose: none", TOOLS), create_project("expose: none", new_tools));
    let apply_edit = |document: String, (old_text, new_text): &(&str, &str)| {
        assert!(document.contains(old_text), "{old_text}");
        document.replace(old_text, new_text)
    };
    new_project.write("api.yaml", edits.iter().fold(DOCUMENT.to_owned(), apply_edit));
    let output =
        new_project.run_mcpgen(&["diff", "--json", old_project.root().to_str().unwrap(), "."]);
    let changes: Value = serde_json::from_str(&output.stdout).expect(&output.stderr);
    let breaking_changes = changes["breaking"].as_array().unwrap();
    assert_eq!(output.exit_code, Some(i32::from(!breaking_changes.is_empty())));
    let format_change = |change: &Value| {
        format!("{}: {}", change["name"].as_str().unwrap(), change["change"].as_str().unwrap())
    };
    breaking_changes.iter().map(format_change).collect()
}

#[test]
fn a_renamed_field_breaks_the_tools_that_read_or_return_it() {
    assert_eq!(
        list_breaking_changes(&[("login", "handle")], TOOLS),
        [
            "list_logins: response field `items[].author.login`, which it reads, was removed",
            "print_author: response field `author.login`, which it reads, was removed",
            "get_issue: response field `author.login`, which it returns, was removed",
        ]
    );
}

#[test]
fn a_changed_type_is_breaking() {
    assert_eq!(
        list_breaking_changes(&[("id: { type: integer }", "id: { type: string }")], TOOLS),
        [
            "list_logins: response field `items[].id`, which it reads, changed type from `integer` to `string`",
            "get_issue: response field `id`, which it returns, changed type from `integer` to `string`",
        ]
    );
}

#[test]
fn a_tool_updated_for_a_renamed_field_is_not_breaking() {
    let tools = TOOLS.replace("author.login", "author.handle");
    let changes = list_breaking_changes(&[("login", "handle")], &tools);
    assert!(!changes.iter().any(|change| change.starts_with("list_logins")), "{changes:#?}");
}

#[test]
fn unused_added_and_narrowed_fields_are_not_breaking() {
    for edit in [
        ("next:", "cursor:"),
        ("karma: { type: integer }", "karma: { type: integer }, email: { type: string }"),
        ("title: { type: string }", "title: { enum: [a, b] }"),
        ("User", "Account"),
    ] {
        assert_eq!(list_breaking_changes(&[edit], TOOLS), [""; 0], "{edit:?}");
    }
}
