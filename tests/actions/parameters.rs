//! Assertions for the parameter binding rules that are common to all databases.

use serde_json::json;

use crate::support::{Client, assert_contains};
use crate::{build_sql_input, parse_json};

/// `pets` must have the rows `(1, 'Rex')` and `(2, …)`.
pub fn assert_list_binding(client: &mut Client, tool: &str) {
    let params = json!({
        "ids": [2, 9], "names": ["Rex", "a'), ('b"], "empty": [], "absent": null,
        "with_null": [1, null], "nested": [[1]], "object": {"a": 1},
    });
    let build_input = |condition: &str| json!({"sql": format!("SELECT id FROM pets WHERE {condition} ORDER BY id"), "params": params});
    for (condition, expected_ids) in [
        ("id IN (:ids)", &[2][..]),
        ("name NOT IN ( /* c */ :names )", &[2]),
        ("id IN (:empty)", &[]),
        ("id not in(:empty)", &[1, 2]),
        ("id IN (:empty, :empty)", &[]),
        ("id IN (:empty, :empty, 1, :empty)", &[1]),
        ("id IN (1, :empty, :ids) AND id IN (:ids)", &[2]),
        ("id IN (:with_null)", &[1]),
        ("id NOT IN (:with_null)", &[]),
        (":absent IS NULL OR id IN (:absent)", &[1, 2]),
        (":ids IS NULL OR id IN (:ids)", &[2]),
    ] {
        let expected = Vec::from_iter(expected_ids.iter().map(|id| json!({"id": id})));
        let rows = parse_json(&client.call_tool_ok(tool, build_input(condition)));
        assert_eq!(rows, json!(expected), "{condition}");
    }
    for condition in [
        "name <> :names",
        ":object <> name",
        "lower(name) <> lower(:names)",
        "name NOT LIKE :names",
        "name NOT IN (SELECT :names)",
        "name <> CAST(:names AS text)",
    ] {
        assert_contains(
            &client.call_tool_err(tool, build_input(condition)),
            "compares it with a scalar",
        );
    }
    assert_contains(&client.call_tool_err(tool, build_input("id IN (:nested)")), "expects scalars");
    let oversized_list = json!({"sql": "SELECT 1 IN (:ids)", "params": {"ids": vec![1; 40_000]}});
    assert_contains(&client.call_tool_err(tool, oversized_list), "at most 32766");
}

/// `literal` is the SQL literal for the bytes `00 ff`.
pub fn assert_data_url_binds_as_bytes(client: &mut Client, tool: &str, literal: &str) {
    let rows =
        parse_json(&client.call_tool_ok(tool, build_sql_input(&format!("SELECT {literal} AS b"))));
    let statement = format!("SELECT 1 AS n WHERE {literal} = :url AND {literal} IN (:urls)");
    let params = json!({"url": rows[0]["b"], "urls": [rows[0]["b"]]});
    assert_eq!(
        client.call_tool_ok(tool, json!({"sql": statement, "params": params})),
        r#"[{"n":1}]"#
    );
    let text = json!({"sql": "SELECT :url AS t", "params": {"url": "data:image/png;base64,AP8="}});
    assert_eq!(client.call_tool_ok(tool, text), r#"[{"t":"data:image/png;base64,AP8="}]"#);
}
