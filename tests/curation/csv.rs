//! Tests `format: csv`.

use serde_json::{Value, json};

use crate::support::{CommandOutput, MockUpstream, assert_contains, assert_contains_all};
use crate::{TOKEN, create_project, run_call};

fn call_tool(response: Value) -> CommandOutput {
    let tools = "tools:\n  list_rows: { http: { path: /rows }, format: csv, limits: { result_chars: 200 } }\n";
    run_call(&create_project(tools), &MockUpstream::json(response).url, &["list_rows"])
}

#[test]
fn objects_with_different_keys_share_one_header_and_text_is_quoted() {
    let rows =
        json!([{"id": 1, "a,b": "say \"hi\"\nnow"}, {"tags": ["x", "y"], "id": null, "a,b": ""}]);
    let expected = "id,\"a,b\",tags\n1,\"say \"\"hi\"\"\nnow\",\n,\"\",\"[\"\"x\"\",\"\"y\"\"]\"\n";
    assert_eq!(call_tool(rows).assert_exit_code(0).stdout, expected);
}

#[test]
fn formulas_are_escaped_and_secrets_are_redacted_with_a_notice() {
    let output = call_tool(json!([{"a": "=1+A1", "b": "-5", "c": -5, "d": TOKEN}])).stdout;
    assert_contains_all(&output, &["\n'=1+A1,-5,-5,[redacted]\n", "apostrophe", "redaction"]);
}

#[test]
fn truncation_preserves_complete_rows() {
    let output =
        call_tool(vec![json!({"text": format!("a\n{}", "b".repeat(56))}); 9].into()).stdout;
    assert_contains(&output, "b\"\nShowing the first 3 of 9 rows");
}

#[test]
fn a_result_that_is_not_a_list_of_objects_is_an_error() {
    assert_contains(
        &call_tool(json!([{}, 2])).assert_exit_code(1).stderr,
        "element 1 is a JSON number",
    );
    assert_eq!(call_tool(json!([])).assert_exit_code(0).stdout, "No rows.\n");
}
