//! Tests the behavior of valid specs, as observed by a client and by the upstream API.

use serde_json::json;

use crate::support::{MockUpstream, Project, ServerMode};
use crate::{build_input_spec, build_spec, load_valid_spec};

#[test]
fn yaml_scalars_and_merge_keys_are_resolved() {
    let spec = build_spec("version: 1.10
x-shared: &shared { description: Use this to get values., value: overridden }
tools:
  get_values:
    <<: *shared
    value: [no, on, 007, +15550100, 1.50, .5, 123456789012345678901234567890, 12e4567, 2027-01-04, ~, True, !!str 1]
  type: { <<: [{ value: first }, *shared] }
  true: { text: 1.10 }");
    assert_eq!(load_valid_spec(&spec).manifest.version, "1.10.0");
    let project = Project::new(&spec);
    let mut client = project.connect(ServerMode::Served, &[]);
    assert_eq!(
        client.call_tool_ok("get_values", json!({})),
        r#"["no","on","007","+15550100",1.50,0.5,123456789012345678901234567890,"12e4567","2027-01-04",null,true,"1"]"#
    );
    assert_eq!(client.call_tool_ok("type", json!({})), "first");
    assert_eq!(client.call_tool_ok("true", json!({})), "1.10");
    assert_eq!(client.list_tools()[1]["description"], "Use this to get values.");
}

#[test]
fn encodings_and_line_endings_are_equivalent() {
    let spec = build_spec("tools:\n  get_text:\n    text: |\n      你好\n      \"#é\n");
    let encode_utf16_file = |bytes: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{spec}").encode_utf16().flat_map(bytes).collect()
    };
    let encoded_files: [Vec<u8>; 6] = [
        format!("\u{feff}{spec}").into(),
        spec.replace('\n', "\r\n").into(),
        spec.replace('\n', "\r").into(),
        format!("---\n{spec}---\n").into(),
        encode_utf16_file(u16::to_le_bytes),
        encode_utf16_file(u16::to_be_bytes),
    ];
    for bytes in encoded_files {
        let project = Project::empty();
        project.write("mcpgen.yaml", bytes);
        assert_eq!(
            project.connect(ServerMode::Served, &[]).call_tool_ok("get_text", json!({})),
            "你好\n\"#é\n"
        );
    }
}

#[test]
fn inputs_advertise_portable_schema_and_enforce_declared_schema() {
    let project = Project::new(&build_input_spec(
        "type: { const: a }
      maybe: { type: [string, 'null'], optional: true }
      either: { type: [array, integer], items: { type: string }, default: 1 }",
    ));
    let mut client = project.connect(ServerMode::Served, &[]);
    assert_eq!(
        client.list_tools()[0]["inputSchema"],
        json!({"type": "object", "required": ["type"], "properties": {
            "type": {"enum": ["a"]},
            "maybe": {"type": "string"},
            "either": {"default": 1, "anyOf": [{"type": "array", "items": {"type": "string"}}, {"type": "integer"}]},
        }})
    );
    assert_eq!(
        client.call_tool_ok("get_thing", json!({"type": "a", "maybe": null})),
        r#"{"type":"a","maybe":null,"either":1}"#
    );
    assert!(client.call_tool_err("get_thing", json!({"type": "b"})).contains("`type`"));
}

#[test]
fn input_and_output_accept_a_full_schema() {
    let full_schema = "{ type: object, properties: { a: { type: string } }, required: [a] }";
    let fields = "{ a: { type: string } }";
    let [full_schema, fields] = [full_schema, fields].map(|schema| {
        let spec = load_valid_spec(&build_spec(&format!(
            "tools: {{ get_a: {{ input: {schema}, output: {schema}, value: '{{{{ input }}}}' }} }}"
        )));
        let tool = &spec.manifest.tools[0];
        (tool.input.to_object(), tool.output.as_ref().unwrap().to_object())
    });
    assert_eq!(full_schema, fields);
    assert_eq!(full_schema.0["required"], json!(["a"]));
}

#[test]
fn uri_variables_are_inputs_of_their_declared_types() {
    let project = Project::new(&build_spec(
        "resources:\n  a: { uri: 'a://{n}/{+path}{?q}', input: { n: { type: integer } }, value: '{{ input }}' }",
    ));
    let read_result = project
        .connect(ServerMode::Served, &[])
        .request_result("resources/read", json!({"uri": "a://7/x/y"}));
    let input: serde_json::Value =
        serde_json::from_str(read_result["contents"][0]["text"].as_str().unwrap()).unwrap();
    assert_eq!(input, json!({"n": 7, "path": "x/y"}));
}

#[test]
fn each_auth_method_is_sent_upstream() {
    let api = MockUpstream::json(json!({}));
    let project = Project::new(&build_spec(
        "env: { URL: {}, KEY: { secret: true } }
sources:
  api:
    url: '{{ env.URL }}/v1'
    headers: { X-Version: 2.10 }
    auth:
      basic: { username: me, password: '{{ env.KEY }}' }
      header: { name: X-Key, value: '{{ env.KEY }}' }
      query: { appid: '{{ env.KEY }}' }
      cookie: { session: '{{ env.KEY }}' }
tools: { get_a: { http: { path: /a } } }",
    ));
    project
        .connect(ServerMode::Served, &[("URL", &api.url), ("KEY", "sesame")])
        .call_tool_ok("get_a", json!({}));
    let request = api.get_last_request();
    assert_eq!(request.target, "/v1/a?appid=sesame");
    let headers =
        ["authorization", "x-key", "cookie", "x-version"].map(|name| request.header(name).unwrap());
    assert_eq!(headers, ["Basic bWU6c2VzYW1l", "sesame", "session=sesame", "2.10"]);
}

#[test]
fn durations_and_sizes_have_units() {
    for (timeout, size_limit, expected) in [
        ("1.5s", "2 KiB", (1500, 2048)),
        ("2", "3MB", (2000, 3_000_000)),
        ("5m", "9", (300_000, 9)),
    ] {
        let limits = load_valid_spec(&build_spec(&format!(
            "limits: {{ timeout: {timeout}, read_bytes: {size_limit} }}"
        )))
        .manifest
        .limits;
        assert_eq!(limits.timeout_ms.zip(limits.read_bytes), Some(expected));
    }
}
