//! Tests shorthands and aliases that are equivalent to the canonical syntax.

use serde_json::json;

use crate::support::{Project, ServerMode};

const SPEC: &str = r#"mcpgen: 1
name: demo
env: { DIRECTORY: { default: /srv } }
sources:
  one: { url: "http://one.test" }
  two: { url: "http://two.test" }
  db: { sqlite: /a.db }
  other_db: { sqlite: /b.db }
  files: { directory: "{{ env.DIRECTORY }}" }
tools:
  get_items:
    source: two
    input: { tags: { type: array, optional: true } }
    annotations: { readOnlyHint: false, destructiveHint: false, idempotentHint: true, openWorldHint: false }
    steps:
      - { name: a, http: { path: /a }, repeat: { until: result | length == 2, every: 1ms } }
      - { each: steps.a, when: item > 1, source: one, http: { path: "/{{ item }}" }, fail: { when: result.ok is false, message: Not so } }
  get_rows: { source: db, sql: SELECT 1 }
  list_files: { file: { list: true } }
resources:
  page: { uri: "page://{id}", source: one, http: { path: "/{{ input.id }}" } }
prompts:
  review: { source: db, sql: SELECT 1, text: "{{ result[0].a }}" }
tests:
  - call: get_items
    mock: [{ json: [1] }, { json: [1, 2], sent: two.test }, { json: { ok: true }, sent: one.test/2 }]
    expect: { contains: '"ok":true' }
  - { call: get_items, mock: [{ json: [1, 2] }, { json: { ok: false } }], expect: { error: true, contains: Not so } }
  - { call: get_rows, mock: { json: [{ a: 1 }] }, expect: { json: [{ a: 1 }] } }
  - { read: "page://7", mock: { text: Seven, sent: one.test/7 }, expect: { text: Seven } }
  - { prompt: review, mock: { json: [{ a: Look }] }, expect: { contains: Look } }
"#;

#[test]
fn alternative_syntax_is_equivalent_to_canonical_syntax() {
    let project = Project::new(SPEC);
    project.run_mcpgen(&["test"]).assert_exit_code(0);
    assert!(
        project
            .run_mcpgen(&["validate"])
            .assert_exit_code(0)
            .stderr
            .contains("this array has no `items`")
    );
    let mut client =
        project.connect(ServerMode::Served, &[("DIRECTORY", project.root().to_str().unwrap())]);
    assert!(client.call_tool_ok("list_files", json!({})).contains("mcpgen.yaml"));
    let tool = &client.list_tools()[0];
    assert_eq!(tool["inputSchema"]["properties"]["tags"], json!({"type": "array", "items": {}}));
    assert_eq!(
        tool["annotations"],
        json!({"readOnlyHint": false, "destructiveHint": false, "idempotentHint": true, "openWorldHint": false})
    );
}

#[test]
fn editor_schema_accepts_alternative_syntax() {
    let schema = Project::empty().run_mcpgen(&["schema"]).assert_exit_code(0).stdout;
    let schema = serde_json::from_str(&schema).unwrap();
    let validator = jsonschema::validator_for(&schema).unwrap();
    validator.validate(&serde_saphyr::from_str(SPEC).unwrap()).unwrap();
}
