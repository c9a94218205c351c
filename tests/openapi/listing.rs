//! Tests the names, annotations, schemas and variables of imported operations.

use mcpgen::runtime::{SchemaContext, SchemaValidator};
use serde_json::{Value, json};

use crate::support::{MockResponse, MockUpstream, ServerMode, assert_contains};
use crate::{create_project, list_tool_names, load_manifest};

fn build_post_document(schema: &Value, schemas: &Value) -> String {
    let body = json!({"required": true, "content": {"application/json": {"schema": schema}}});
    json!({"openapi": "3.1.0", "paths": {"/a": {"post": {"requestBody": body}}}, "components": {"schemas": schemas}}).to_string()
}

#[test]
fn long_names_are_abbreviated_and_remain_unique() {
    let ids = [
        "listTheSelectedRepositoriesForAnOrganizationSecretOfAnEnterprise",
        "deleteAdmissionregistrationV1beta1ValidatingAdmissionPolicyBinding",
        "deleteAdmissionregistrationV1beta1ValidatingAdmissionPolicyBinding",
        "获取用户",
    ];
    let paths: Value = (0..)
        .zip(ids)
        .map(|(index, id)| (format!("/p{index}"), json!({"get": {"operationId": id}})))
        .collect();
    let manifest =
        load_manifest(&create_project(json!({"openapi": "3.0.0", "paths": paths}).to_string(), ""));
    let expected = [
        "list_selected_repos_organization_secret_enterprise",
        "delete_admis_v1beta1_valid_admission_policy_binding",
        "delete_admis_v1beta1_valid_admission_policy_binding_2",
        "get_p3",
    ];
    assert_eq!(list_tool_names(&manifest), expected);
}

#[test]
fn method_sets_annotations_and_summary_starts_description() {
    let document = "openapi: 3.0.0
paths:
  /a:
    get: {summary: Read it, description: '<p>Gives <code>a</code> for <id>.</p>', tags: [letters]}
    post: {deprecated: true}
    put: {}
    delete: {}";
    let tools = load_manifest(&create_project(document, "")).tools;
    let annotations: Vec<_> =
        tools.iter().map(|tool| (tool.is_read_only(), tool.idempotent, tool.destructive)).collect();
    assert_eq!(
        annotations,
        [
            (true, None, None),
            (false, None, None),
            (false, Some(true), None),
            (false, Some(true), Some(true))
        ]
    );
    assert_eq!(
        (&*tools[0].description, tools[0].group.as_deref()),
        ("Read it\n\nGives `a` for <id>.", Some("letters"))
    );
    assert_eq!(tools[1].description, "Deprecated. POST /a");
}

#[test]
fn advertised_schemas_omit_unsupported_keywords() {
    let schema = json!({"properties": {
        "list": {"type": "array"}, "fixed": {"const": "a"}, "any": true, "shared": {"$ref": "#/components/schemas/Name"},
        "either": {"type": ["string", "integer"]}, "maybe": {"anyOf": [{"type": "string"}, {"type": "null"}]},
        "$odd": {"type": "string", "description": "Odd"},
    }});
    let manifest = load_manifest(&create_project(
        build_post_document(&schema, &json!({"Name": {"type": "string"}})),
        "",
    ));
    let expected = json!({
        "list": {"type": "array", "items": {"description": "Any value."}},
        "fixed": {"type": "string", "enum": ["a"]},
        "any": {"description": "Any value."},
        "shared": {"type": "string"},
        "either": {"anyOf": [{"type": "string"}, {"type": "integer"}]},
        "maybe": {"type": "string", "description": "May be null."},
        "odd": {"type": "string", "description": "Odd. The API calls it `$odd`."},
    });
    assert_eq!(manifest.tools[0].input.to_object()["properties"], expected);
}

#[test]
fn exponential_schema_is_advertised_truncated_and_fully_enforced() {
    let build_reference = |level: usize| json!({"$ref": format!("#/components/schemas/L{level}")});
    let build_level = |index: usize| json!({"properties": (0..10).map(|field| (format!("f{field}"), build_reference(index + 1))).collect::<Value>()});
    let mut schemas: Value =
        (0..30).map(|index| (format!("L{index}"), build_level(index))).collect();
    (schemas["L30"], schemas["Unused"]) = (json!({"type": "integer"}), build_level(0));
    let manifest =
        load_manifest(&create_project(build_post_document(&build_reference(0), &schemas), ""));
    let input = &manifest.tools[0].input;
    assert!(input.advertised.len() <= 12_000 && !input.advertised.contains("$ref"));
    assert_eq!((input.properties().len(), manifest.definitions.len()), (10, 29));
    let check_leaf = |leaf: Value| {
        let nested_value = (0..30).fold(leaf, |nested_object, _| json!({"f3": nested_object}));
        SchemaValidator::new(input).check_arguments(
            nested_value.as_object().unwrap().clone(),
            SchemaContext { definitions: &manifest.definitions, matcher: None },
        )
    };
    assert!(check_leaf(json!(1)).is_ok());
    assert_contains(&check_leaf(json!("one")).unwrap_err().message, "f3.f3");
}

#[test]
fn default_base_url_is_derived_from_servers() {
    let cases = [
        (
            "openapi: 3.0.0\nservers: [{url: '{s}://h.test:{p}/v1/', variables: {s: {enum: [http]}, p: {default: 81}}}]",
            Some("http://h.test:81/v1"),
        ),
        (
            "openapi: 3.0.0\nservers: [{url: /v1}, {url: 'http://h.test'}, {url: 'https://h.test'}]",
            Some("https://h.test"),
        ),
        ("openapi: 3.0.0\nservers: [{url: //h.test/v1}]", Some("https://h.test/v1")),
        ("openapi: 3.0.0\nservers: [{url: h.test/v1}]", Some("https://h.test/v1")),
        ("openapi: 3.0.0\nservers: [{url: /v1}, {url: 'https://{tenant}.h.test'}]", None),
        ("swagger: '2.0'\nhost: h.test\nbasePath: /v2\nschemes: [http]", Some("http://h.test/v2")),
        ("swagger: '2.0'\nbasePath: /v2", None),
    ];
    for (document_prefix, expected) in cases {
        let manifest = load_manifest(&create_project(
            format!("{document_prefix}\npaths: {{/a: {{get: {{}}}}}}"),
            "",
        ));
        assert_eq!(
            manifest.sources[0].1.as_http().unwrap().default_url.as_deref(),
            expected,
            "{document_prefix}"
        );
        assert_eq!(
            (&*manifest.variables[0].name, manifest.variables[0].optional),
            ("CASE_BASE_URL", expected.is_some())
        );
    }
}

#[test]
fn swagger_operation_can_upgrade_to_https_but_not_downgrade() {
    for (default_scheme, operation_scheme) in [("http", "https"), ("https", "http")] {
        let document = format!(
            "swagger: '2.0'\nhost: h.test\nschemes: [{default_scheme}]\npaths: {{/a: {{get: {{schemes: [{operation_scheme}]}}}}}}"
        );
        let output = create_project(document, "")
            .run_mcpgen(&["call", "get_a", "--dry-run"])
            .assert_exit_code(0);
        assert_contains(&output.stdout, "GET https://h.test/a");
    }
}

#[test]
fn empty_enum_value_is_accepted_but_not_advertised() {
    let properties = json!({
        "size": {"type": "string", "enum": ["", "S"]},
        "fit": {"anyOf": [{"type": "string", "enum": ["slim"]}, {"const": ""}]},
    });
    let input = json!({"type": "object", "properties": properties});
    let tool =
        json!({"echo_size": {"description": "Echoes.", "input": input, "text": "{{ input }}"}});
    let project =
        create_project(build_post_document(&input, &json!({})), &format!("tools: {tool}\n"));
    let manifest = load_manifest(&project);
    let expected = json!({
        "size": {"type": "string", "enum": ["S"], "description": "May also be an empty string."},
        "fit": {"anyOf": [{"type": "string", "enum": ["slim"]}, {"type": "string", "maxLength": 0}]},
    });
    assert_eq!(manifest.tools.len(), 2);
    for tool in &manifest.tools {
        assert_eq!(tool.input.to_object()["properties"], expected);
        let validate_arguments = |arguments: Value| {
            SchemaValidator::new(&tool.input).check_arguments(
                arguments.as_object().unwrap().clone(),
                SchemaContext { definitions: &manifest.definitions, matcher: None },
            )
        };
        assert!(validate_arguments(json!({"size": "", "fit": ""})).is_ok());
        assert!(validate_arguments(json!({"size": "M"})).is_err());
    }
}

#[test]
fn required_fields_of_unmarked_post_or_put_body_are_advertised() {
    let document = "openapi: 3.0.0
paths:
  /a:
    post: {requestBody: {content: &content {application/json: {schema: {required: [title], properties: {title: {}}}}}}}
    put: {requestBody: {content: *content}}
    delete: {requestBody: {content: *content}}
  /b:
    post: {requestBody: {required: false, content: *content}}
    put: {parameters: [{name: title, in: query}], requestBody: {content: *content}}";
    let tools = load_manifest(&create_project(document, "")).tools;
    let required_names: Value =
        tools.iter().map(|tool| json!(tool.input.to_object().get("required"))).collect();
    assert_eq!(required_names, json!([["title"], ["title"], null, null, ["body"]]));
    // A tool may still exclude the body fields and send no body.
    load_manifest(&create_project(
        document,
        "tools: {post_nothing: {operation: {id: post_a, hide: title}}}\n",
    ));
}

#[test]
fn xml_body_description_shows_elements_attributes_and_namespaces() {
    let document = "openapi: 3.0.0
paths: {/a: {post: {requestBody: {content: {application/xml: {schema: {$ref: '#/components/schemas/Crate'}}}}}}}
components:
  schemas:
    Crate:
      xml: {name: crate, namespace: 'urn:cargo', prefix: c}
      required: [serial, fruits]
      properties:
        serial: {type: integer, xml: {attribute: true}}
        fruits: {type: array, xml: {wrapped: true}, items: {xml: {name: fruit}, properties: {size: {enum: [S, M]}}}}
        label: {type: array, xml: {name: ignored}, items: {type: string}}
        inner: {xml: {name: box}, allOf: [{$ref: '#/components/schemas/Crate'}]}";
    let schema = load_manifest(&create_project(document, "")).tools[0].input.to_object();
    assert_contains(
        schema["properties"]["body"]["description"].as_str().unwrap(),
        concat!(
            r#"<c:crate xmlns:c="urn:cargo" serial="{integer, required}">"#,
            "<fruits><fruit><size>{one of S, M}</size></fruit><!-- repeatable --></fruits><!-- required -->",
            "<label>{string}</label><!-- repeatable -->",
            r#"<box serial="{integer, required}"><!-- same content as <c:crate> --></box></c:crate>"#,
        ),
    );
}

#[test]
fn declared_success_response_headers_are_included_in_the_result() {
    let document = "openapi: 3.0.0
paths:
  /a:
    get:
      responses:
        '200': {$ref: '#/components/responses/Page'}
        '404': {headers: {X-Error-Code: {}}}
components: {responses: {Page: {headers: {X-Cursor: {}}}}}";
    let api = MockUpstream::new(|_| {
        MockResponse::json(200, "[]")
            .header("x-cursor", "cursor-7")
            .header("x-error-code", "code-8")
    });
    let project = create_project(document, "");
    let mut client = project.connect(ServerMode::Served, &[("CASE_BASE_URL", &api.url)]);
    let result = client.call_tool("get_a", json!({})).to_string();
    assert!(result.contains("cursor-7") && !result.contains("code-8"), "{result}");
}
