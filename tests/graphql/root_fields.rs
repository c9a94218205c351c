//! Tests the tools of a schema without `operations`: names, default selections and input schemas.

use std::fmt::Write;

use serde_json::{Value, json};

use crate::support::{assert_contains, assert_contains_all};
use crate::{create_project, find_tool, get_operation, list_tool_names, load_manifest};

#[test]
fn each_query_and_mutation_field_is_a_tool() {
    let manifest = load_manifest(&create_project("", ""));
    let summaries = manifest.tools.iter().map(|tool| (&*tool.name, tool.is_read_only()));
    let expected = [
        ("issue", true),
        ("all_issues", true),
        ("user", true),
        ("node", true),
        ("search", true),
        ("sleep", true),
        ("api_version", true),
        ("create_issue", false),
        ("delete_issue", false),
    ];
    assert_eq!(Vec::from_iter(summaries), expected);
    assert_eq!(find_tool(&manifest, "issue").description, "Gets an issue.");
    assert!(find_tool(&manifest, "api_version").description.starts_with("Deprecated. "));
    assert_eq!(find_tool(&manifest, "delete_issue").destructive, Some(true));
}

#[test]
fn default_selections_omit_deprecated_parameterized_and_nested_paged_fields() {
    let manifest = load_manifest(&create_project("", ""));
    let get_document = |name| &*get_operation(find_tool(&manifest, name)).document;
    let issue_selection = "id title state createdAt author { id login email } labels { name }";
    assert_eq!(
        get_document("issue"),
        format!("query issue($id: ID!) {{ issue(id: $id) {{ {issue_selection} }} }}")
    );
    assert_contains(
        get_document("all_issues"),
        &format!(
            "{{ totalCount edges {{ cursor node {{ {issue_selection} }} }} pageInfo {{ hasNextPage endCursor }} }}"
        ),
    );
    assert_contains(
        get_document("search"),
        &format!(
            "{{ __typename ... on Issue {{ {issue_selection} }} ... on Milestone {{ id title state_Milestone: state }} }}"
        ),
    );
    assert_contains(
        get_document("node"),
        "{ __typename id ... on User { login email } ... on Issue { title",
    );
}

#[test]
fn default_selection_of_a_dense_schema_is_bounded() {
    let project = create_project("", "");
    let mut schema = "type Query { start: T0 }\n".to_owned();
    for index in 0..60 {
        let fields: String =
            (0..60).map(|field| format!(" link{field}: T{field} value{field}: Int")).collect();
        writeln!(schema, "type T{index} {{ id: ID {fields} }}").unwrap();
    }
    project.write("schema.graphql", schema);
    let manifest = load_manifest(&project);
    let document = &get_operation(&manifest.tools[0]).document;
    assert_contains(document, "value59");
    assert!(document.split(' ').filter(|word| !"{}".contains(word)).count() < 160, "{document}");
}

#[test]
fn a_credential_is_selected_only_as_the_direct_result_of_a_mutation() {
    let project = create_project("", "");
    project.write(
        "schema.graphql",
        "type Query { me: User } type Mutation { login: Session }
         type Session { token: String, user: User } type User { id: ID, apiKey: String, nextToken: String }",
    );
    let manifest = load_manifest(&project);
    let documents =
        Vec::from_iter(manifest.tools.iter().map(|tool| &*get_operation(tool).document));
    let expected = [
        "query me { me { id nextToken } }",
        "mutation login { login { token user { id nextToken } } }",
    ];
    assert_eq!(documents, expected);
}

#[test]
fn input_types_become_schemas_without_references() {
    let manifest = load_manifest(&create_project("", ""));
    let get_schema = |name| Value::from(find_tool(&manifest, name).input.to_object());
    let expected_input = json!({
        "type": "object",
        "properties": {
            "title": {"type": "string", "description": "The issue's title."},
            "assignee": {"type": "string"},
            "priority": {"type": "integer", "default": 3},
            "metadata": {"description": "A `JSON` value."},
        },
        "required": ["title"],
    });
    assert_eq!(get_schema("create_issue")["properties"]["input"], expected_input);
    let expected_filter = json!({
        "state": {"type": "string", "enum": ["OPEN", "CLOSED"]},
        "since": {"type": "string", "description": "`DateTime`: An ISO 8601 timestamp."},
        "and": {
            "type": "array",
            "items": {"type": "object", "additionalProperties": true},
            "description": "Has the same fields as the enclosing `IssueFilter`.",
        },
    });
    assert_eq!(get_schema("all_issues")["properties"]["filter"]["properties"], expected_filter);
    assert_eq!(get_schema("user")["properties"]["by"]["maxProperties"], 1);
    assert_eq!(get_schema("search")["required"], json!(["text"]));
    assert_eq!(get_schema("search")["properties"]["limit"]["default"], 10);
}

#[test]
fn mutually_recursive_inputs_produce_a_small_schema() {
    let project = create_project("", "");
    let mut schema = "type Query { find(where: F0): Int }\n".to_owned();
    for index in 0..40 {
        let fields: String = (0..40).map(|field| format!(" filter{field}: F{field}")).collect();
        writeln!(schema, "input F{index} {{ equals: Int {fields} }}").unwrap();
    }
    project.write("schema.graphql", schema);
    let manifest = load_manifest(&project);
    let advertised_schema = &manifest.tools[0].input.advertised;
    assert_contains(advertised_schema, "filter39");
    assert!(advertised_schema.len() < 25_000, "{} bytes", advertised_schema.len());
}

#[test]
fn a_mutation_namespace_is_skipped() {
    let project = create_project("", "");
    project.write(
        "schema.graphql",
        "type Query { a: Int } type Mutation { admin: AdminMutations }
         type AdminMutations { resetAll: Boolean }",
    );
    assert_eq!(list_tool_names(&load_manifest(&project)), ["a"]);
    assert_contains(&project.run_mcpgen(&["validate"]).stderr, "skipped mutation admin");
}

#[test]
fn filters_select_by_operation_type_and_id() {
    let project = create_project("include: { methods: mutation }, exclude: { ids: 'delete*' }", "");
    assert_eq!(list_tool_names(&load_manifest(&project)), ["create_issue"]);
    let output = create_project("exclude: { methods: POST }", "").run_mcpgen(&["validate"]);
    assert_contains_all(
        &output.assert_exit_code(1).stderr,
        &["no operation has the method `POST`", "`mutation`"],
    );
}

#[test]
fn schema_errors_and_limits_are_reported() {
    let deep_type = format!("type Query {{ a: {}Int{} }}", "[".repeat(5_000), "]".repeat(5_000));
    let cases: [(&str, &[&str]); 6] = [
        ("type Query {\n  a: Missing\n}", &["`Missing` is not defined", "schema.graphql:2:6"]),
        ("type Query {\n  a(b: Query): Int\n}", &["`Query` is not an input type"]),
        ("type Query {\n  a Int\n}", &["syntax error", "schema.graphql:2:"]),
        ("query A { a }", &["has no query or mutation type"]),
        (r#"{"openapi": "3.1.0"}"#, &["is not a GraphQL introspection result"]),
        (&deep_type, &["nesting exceeds the limit of 64 levels"]),
    ];
    let project = create_project("", "");
    for (schema, expected) in cases {
        project.write("schema.graphql", schema);
        assert_contains_all(
            &project.run_mcpgen(&["validate"]).assert_exit_code(1).stderr,
            expected,
        );
    }
    std::fs::File::create(project.resolve_path("schema.graphql"))
        .unwrap()
        .set_len(65_000_000)
        .unwrap();
    assert_contains(&project.run_mcpgen(&["validate"]).stderr, "exceeds the limit of 64 MB");
}

#[test]
fn utf16_with_crlf_produces_the_same_tools() {
    let project = create_project("", "");
    let expected = load_manifest(&project);
    let text = format!("\u{feff}{}", crate::SCHEMA.replace('\n', "\r\n"));
    project.write("schema.graphql", Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes)));
    assert_eq!(load_manifest(&project).tools, expected.tools);
}
