//! Tests `mcpgen validate` and `mcpgen schema`.

use serde_json::{Value, json};

use crate::support::Project;
use crate::{build_spec, build_tool_spec};

#[test]
fn error_shows_file_line_column_snippet_and_hint() {
    let output = Project::new(&build_tool_spec("text: \"你好 {{ input.idd }}\""))
        .run_mcpgen(&["validate"])
        .assert_exit_code(1);
    let expected = r#"error: `get_thing` has no input `idd`
 --> mcpgen.yaml:9:18
  |
9 |     text: "你好 {{ input.idd }}"
  |                    ^^^^^^^^^
  |
  = help: did you mean `id`?

error: mcpgen.yaml has 1 error
"#;
    assert_eq!((&*output.stdout, &*output.stderr), ("", expected));
}

#[test]
fn warnings_fail_only_when_strict() {
    let project = Project::new(&build_spec("tools: { get_a: { text: x } }"));
    assert_eq!(
        project.run_mcpgen(&["validate"]).assert_exit_code(0).stdout,
        "mcpgen.yaml is valid: 1 tool, 1 warning\n"
    );
    assert!(
        project
            .run_mcpgen(&["validate", "--strict"])
            .assert_exit_code(1)
            .stderr
            .contains("error: tool `get_a` has no description")
    );
}

#[test]
fn json_output_contains_the_diagnostics() {
    let output = Project::new(&build_spec("titel: A"))
        .run_mcpgen(&["validate", "--json"])
        .assert_exit_code(1);
    assert_eq!(
        serde_json::from_str::<Value>(&output.stdout).unwrap(),
        json!({"valid": false, "diagnostics": [{
            "severity": "error", "message": "unknown key `titel` in the spec", "hint": "did you mean `title`?",
            "file": "mcpgen.yaml", "line": 3, "column": 1, "end_line": 3, "end_column": 6,
        }]})
    );
}

#[test]
fn schema_validates_specs_and_describes_every_key() {
    let schema: Value =
        serde_json::from_str(&Project::empty().run_mcpgen(&["schema"]).assert_exit_code(0).stdout)
            .unwrap();
    let validator = jsonschema::validator_for(&schema).unwrap();
    let build_spec_with_tool =
        |tool: Value| json!({"mcpgen": 1, "name": "a", "tools": {"get_a": tool}});
    assert!(
        validator.is_valid(&build_spec_with_tool(json!({"steps": [{"http": {"path": "/a"}}]})))
    );
    assert!(
        !validator.is_valid(&build_spec_with_tool(json!({"steps": [{"http": {"pth": "/a"}}]})))
    );
    assert!(!validator.is_valid(&build_spec_with_tool(json!({"input": {"n": {"type": "strng"}}}))));
    assert!(!validator.is_valid(&json!({"mcpgen": 1})));
    for (name, key) in collect_keys(&schema) {
        assert!(
            key["description"].as_str().is_some_and(|description| description.len() > 5),
            "`{name}` is undescribed"
        );
    }
}

/// Returns every key that `schema` declares, at any depth.
pub fn collect_keys(schema: &Value) -> Vec<(&String, &Value)> {
    let is_closed = schema["additionalProperties"] == false;
    let direct_keys = schema["properties"].as_object().filter(|_| is_closed).into_iter().flatten();
    let children = schema
        .as_object()
        .into_iter()
        .flat_map(|map| map.values())
        .chain(schema.as_array().into_iter().flatten());
    direct_keys.chain(children.flat_map(collect_keys)).collect()
}

#[test]
fn error_in_long_line_reports_its_column() {
    let spec =
        format!(r#"{{"mcpgen":1,"name":"a","description":"{}","titel":"A"}}"#, "é".repeat(5000));
    let rendered_diagnostics =
        Project::new(&spec).run_mcpgen(&["validate"]).assert_exit_code(1).stderr;
    assert!(
        rendered_diagnostics.contains("mcpgen.yaml:1:5041")
            && rendered_diagnostics.contains(r#""titel""#)
            && rendered_diagnostics.len() < 1500,
        "{rendered_diagnostics}"
    );
}

#[test]
fn the_docs_mention_every_key() {
    let pages = std::fs::read_dir(crate::support::get_repository_root().join("docs")).unwrap();
    let docs: String =
        pages.filter_map(|page| std::fs::read_to_string(page.unwrap().path()).ok()).collect();
    let schema = mcpgen::spec::build_json_schema();
    let is_mentioned =
        |name: &str| docs.contains(&format!("`{name}`")) || docs.contains(&format!("{name}:"));
    let missing_keys: Vec<_> = collect_keys(&schema)
        .into_iter()
        .map(|(name, _)| name)
        .filter(|name| !is_mentioned(name))
        .collect();
    assert!(missing_keys.is_empty(), "{missing_keys:?}");
}
