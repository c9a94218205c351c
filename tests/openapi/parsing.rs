//! Tests parsing: encodings, non-conforming YAML, multi-file documents and unresolved references.

use crate::support::{Project, assert_contains};
use crate::{create_project, format_diagnostics, list_tool_names, load_manifest, load_spec};

const PETS_DOCUMENT: &str = "openapi: 3.0.3
paths:
  /pets/{id}:
    get:
      operationId: getPet
      description: |
        Finds a pet.
        Größe: 大
      parameters:
        - {name: id, in: path, schema: {type: integer, maximum: 1.5e3}}
";

/// Returns the tool definitions that `tools/list` would send.
fn render_tool_list(project: &Project) -> String {
    load_manifest(project)
        .tools
        .iter()
        .map(mcpgen::runtime::protocol::listing::serialize_tool)
        .collect()
}

#[test]
fn all_encodings_and_syntaxes_produce_the_same_tools() {
    let json = format!("{:#}", crate::parse_yaml(&PETS_DOCUMENT.replace("1.5e3", "1500")));
    let normalized_document = PETS_DOCUMENT.replace("1.5e3", "1500");
    let utf16_bytes: Vec<u8> = format!("\u{feff}{normalized_document}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let variants = [
        format!("\u{feff}{normalized_document}").into_bytes(),
        normalized_document.replace('\n', "\r\n").into(),
        format!("%YAML 1.1\n---\n{normalized_document}...\n").into(),
        format!("---\n---\n{normalized_document}").into(),
        normalized_document.replace("Id: ", "Id:\t").into(),
        normalized_document.replace("1500", "0x5DC").into(),
        normalized_document.replace("1500", "'1500'").into(),
        normalized_document.replace("  ", "\t").into(),
        normalized_document.replace("paths:\n", "paths:\n\t\n").into(),
        utf16_bytes,
        json.replace("  ", "\t").into(),
        format!(
            "// exported\n{}",
            json.replace("\"path\",", "\"path\", /* where */").replace("1500", "1500,")
        )
        .into(),
    ];
    let expected = render_tool_list(&create_project(&normalized_document, ""));
    assert_contains(&expected, r#""maximum":1500"#);
    for variant in variants {
        assert_eq!(
            render_tool_list(&create_project(&variant, "")),
            expected,
            "{}",
            String::from_utf8_lossy(&variant)
        );
    }
}

#[test]
fn json_scalars_keep_their_values() {
    let document = r#"{"openapi": "3.1.0", "paths": {"/a": {"get": {"parameters": [
        {"n\u0061me": "id", "in": "query", "required": true, "schema": {
            "type": "integer", "minimum": -0, "maximum": 123456789012345678901234567890}},
        {"name": "ratio", "in": "query", "required": false, "schema": {
            "type": "number", "description": null, "default": 1.10}},
        {"name": "mark", "in": "query", "schema": {"type": "string", "default": "\ud83d\ude00\"\/"}}
    ]}}}}"#;
    let tool_list = render_tool_list(&create_project(document, ""));
    for expected in [
        r#""maximum":123456789012345678901234567890"#,
        r#""default":1.10"#,
        r#""default":"😀\"/""#,
        r#""required":["id"]"#,
    ] {
        assert_contains(&tool_list, expected);
    }
}

#[test]
fn non_conforming_yaml_is_parsed_leniently() {
    let document = "swagger: 2.0
x-common: &common {in: query, type: string, required: yes}
paths:
  /a:
    get: {operationId: replaced}
    get:
      operationId: 2024
      summary: {{placeholder}}
      description: \"odd \u{85} \u{2028} \u{7f} \u{9d} characters\"
      parameters:
        - {<<: *common, name: day, default: 2024-05-06}
        - {name: code, enum: [010, 1.10, no, true], <<: [*common], required: false}
        - {name: 404, in: query, type: integer, default: .5}
      responses: {200: {description: !custom OK}}
";
    let server = load_manifest(&create_project(document, ""));
    assert_eq!(list_tool_names(&server), ["2024"]);
    let properties = serde_json::json!({
        "day": {"type": "string", "default": "2024-05-06"},
        "code": {"type": "string", "enum": ["010", "1.10", "no", "true"]},
        "404": {"type": "integer"},
    });
    let schema = server.tools[0].input.to_object();
    assert_eq!(
        (&schema["properties"], &schema["required"]),
        (&properties, &serde_json::json!(["day"]))
    );
}

#[test]
fn references_resolve_across_files_and_by_anchor() {
    let project = create_project(
        "openapi: 3.1.0
paths: {/a: {post: {$ref: 'parts/add a.yaml'}}}
components: {schemas: {Main: {type: boolean}, Anchored: {$anchor: here, type: integer}}}",
        "",
    );
    project.write("parts/add a.yaml", "operationId: add_a\nrequestBody: {content: {application/json: {schema: {$ref: 'models/a.json#/A'}}}}");
    project.write(
        "parts/models/a.json",
        r##"{"A": {"properties": {"own": {"$ref": "#/B"}, "main": {"$ref": "#/components/schemas/Main"},
            "back": {"$ref": "../../api.yaml#here"}, "inner": {"$ref": "#/$defs/C"}}, "$defs": {"C": {"type": "number"}}},
            "B": {"type": "string"}}"##,
    );
    let report = load_spec(&project);
    assert_eq!(format_diagnostics(&report), "");
    assert!(report.files.iter().any(|file| file.ends_with("models/a.json")));
    let properties = report.spec.unwrap().manifest.tools[0].input.properties();
    let types: Vec<_> =
        properties.iter().map(|(_, schema, _)| schema["type"].as_str().unwrap()).collect();
    assert_eq!(types, ["string", "boolean", "integer", "number"]);
}

#[test]
fn reference_outside_root_directory_is_rejected() {
    let project = Project::new("mcpgen: 1\nname: case\nsources: {api: {openapi: docs/api.yaml}}\n");
    for file in ["private.yaml", "docs/.hidden/private.yaml", "docs/private.txt"] {
        project.write(file, "{type: string, description: walnut}");
    }
    let absolute_path = project.resolve_path("private.yaml").display().to_string();
    let mut cases = vec![
        ("../private.yaml", "outside the root directory"),
        (&absolute_path, "outside the root directory"),
        (".hidden/private.yaml", "is hidden"),
        ("private.txt", "is not a .json"),
        ("https://example.invalid/private.yaml", "never fetched"),
    ];
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink(&absolute_path, project.resolve_path("docs/link.yaml")).unwrap();
        cases.push(("link.yaml", "outside the root directory"));
    }
    let validate_reference = |reference_target: &str| {
        let operation = format!(
            "{{parameters: [{{name: q, in: query, schema: {{$ref: '{reference_target}'}}}}]}}"
        );
        project
            .write("docs/api.yaml", format!("openapi: 3.0.3\npaths: {{/a: {{get: {operation}}}}}"));
    };
    for (reference_target, reason) in cases {
        validate_reference(reference_target);
        assert_contains(&format_diagnostics(&load_spec(&project)), reason);
        assert_eq!(render_tool_list(&project), "");
    }
    validate_reference("../private.yaml");
    project.write(
        "mcpgen.yaml",
        "mcpgen: 1\nname: case\nsources: {api: {openapi: docs/api.yaml, root: .}}\n",
    );
    assert_contains(&render_tool_list(&project), "walnut");
}

#[test]
fn invalid_operation_is_skipped_with_its_location() {
    let document = "openapi: 3.0.3
paths:
  /sound: {get: {}}
  /lost:
    post:
      operationId: lost
      requestBody: {$ref: '#/components/requestBodies/Gone'}
  /round: {get: {parameters: [{$ref: '#/paths/~1round/get/parameters/0'}]}}
  /where: {get: {parameters: [{name: a, in: elsewhere}]}}
  /open/{id: {get: {}}
  /text: {get: words}
";
    let report = load_spec(&create_project(document, ""));
    let output = format_diagnostics(&report);
    assert_contains(
        &output,
        "api.yaml:7: skipped POST /lost (lost): `#/components/requestBodies/Gone` cannot be resolved",
    );
    assert_contains(&output, "api.yaml:8: skipped GET /round: the `$ref` chain is circular");
    assert_contains(&output, "api.yaml:9: skipped GET /where: a parameter's `in`");
    assert_contains(&output, "api.yaml:10: skipped GET /open/{id: the path has an unclosed `{`");
    assert_contains(&output, "api.yaml:11: skipped GET /text");
    assert_eq!(list_tool_names(&report.spec.unwrap().manifest), ["get_sound"]);
    assert_eq!(
        format_diagnostics(&load_spec(&create_project(document, "    include: {paths: /sound}\n"))),
        ""
    );
}

#[test]
fn non_openapi_file_produces_one_error() {
    let cases = [
        ("", "is not an OpenAPI document"),
        ("<!DOCTYPE html>\n<html></html>", "the content is an HTML or XML page"),
        ("<!DOCTYPE html>\n<style>\na: b; c: d\n</style>", "the content is an HTML or XML page"),
        ("asyncapi: 3.0.0", "the file is AsyncAPI"),
        ("[1, 2]", "is not an OpenAPI document"),
        ("openapi: 4.0.0", "unsupported OpenAPI version 4.0.0"),
        ("{\n\"openapi\": \"3.0.0\",\n\"paths\": {]}", "api.yaml:3: "),
        ("openapi: 3.0.0\npaths:\n  a: [\n", "as JSON or YAML"),
    ];
    for (text, expected_text) in cases {
        let report = load_spec(&create_project(text, ""));
        assert_contains(&format_diagnostics(&report), expected_text);
        assert!(report.spec.is_none() && report.diagnostics.len() == 1, "{text}");
    }
}
