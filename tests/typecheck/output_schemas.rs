//! Tests `output_schemas` with responses that violate the document's schemas.

use std::process::Command;

use serde_json::{Value, json};

use crate::create_project;
use crate::support::{
    CommandOutput, MockResponse, MockUpstream, Project, ServerMode, get_repository_root,
};

/// The `id` that selects each response of [`start_api`].
const CASES: [&str; 11] = [
    "valid",
    "off_schema",
    "empty",
    "null",
    "array",
    "long_array",
    "long_object",
    "html",
    "malformed",
    "binary",
    "error",
];

fn start_api() -> (MockUpstream, Project) {
    let api = MockUpstream::new(|request| match request.path().trim_start_matches("/issues/") {
        "valid" => MockResponse::json(200, json!({"id": 1, "title": "a"})),
        "off_schema" => MockResponse::json(200, json!({"title": [1], "author": "ada", "new": 1})),
        "empty" => MockResponse::new(204, ""),
        "null" => MockResponse::json(200, "null"),
        "array" => MockResponse::json(200, "[1,2]"),
        "long_array" => MockResponse::json(200, json!(vec![json!({"id": 1}); 500])),
        "long_object" => MockResponse::json(200, json!({"id": 1, "labels": vec!["bug"; 500]})),
        "html" => MockResponse::new(200, "<p>Hi</p>").header("Content-Type", "text/html"),
        "malformed" => MockResponse::json(200, "{\"id\":"),
        "binary" => MockResponse::new(200, [0xff, 0, 1]).header("Content-Type", "application/zip"),
        _ => MockResponse::json(500, json!({"id": "failed"})),
    });
    let keys = format!("url: '{}', output_schemas: true, limits: {{ result_chars: 500 }}", api.url);
    (api, create_project(&keys, ""))
}

#[track_caller]
fn assert_result(case: &str, result: &Value) {
    assert_eq!(result["isError"] == true, case == "error", "{case}: {result}");
    let structured_content = &result["structuredContent"];
    assert_eq!(structured_content.is_object(), case != "error", "{case}: {result}");
    match case {
        "valid" => assert_eq!(*structured_content, json!({"id": 1, "title": "a"})),
        "off_schema" => {
            assert_eq!(*structured_content, json!({"title": [1], "author": "ada", "new": 1}))
        }
        "array" => assert_eq!(*structured_content, json!({"result": [1, 2]})),
        "html" => assert_eq!(*structured_content, json!({"result": "<p>Hi</p>"})),
        "long_array" | "long_object" => {
            assert!(structured_content["_notes"].is_array(), "{result}")
        }
        _ => {}
    }
}

#[test]
fn every_response_satisfies_the_advertised_schema() {
    let (_api, project) = start_api();
    let listing: Value = project.run_mcpgen(&["list", "--json"]).stdout.parse().unwrap();
    let tools = listing["tools"].as_array().unwrap();
    assert!(tools.iter().all(|tool| tool["outputSchema"]["type"] == "object"), "{listing}");
    let get_schema =
        |name: &str| &tools.iter().find(|tool| tool["name"] == name).unwrap()["outputSchema"];
    assert_eq!(get_schema("get_issue")["properties"]["id"], json!({"description": "number"}));
    assert!(
        get_schema("list_events")["properties"]["result"]["items"]["properties"]["kind"]
            .is_object()
    );

    let validator = jsonschema::validator_for(get_schema("get_issue")).unwrap();
    let mut client = project.connect(ServerMode::Served, &[]);
    for case in CASES {
        let result = client.call_tool("get_issue", json!({"id": case}));
        assert_result(case, &result);
        assert!(case == "error" || validator.is_valid(&result["structuredContent"]), "{case}");
    }
}

/// The script prints one line for each client, with the result of each case.
fn run_client_script(program: &str, script: &str, client_count: usize) {
    let (_api, project) = start_api();
    let mut command = Command::new(program);
    command.arg(get_repository_root().join("tests/clients").join(script));
    command.arg(env!("CARGO_BIN_EXE_mcpgen")).arg(project.root()).args(CASES);
    let stdout = CommandOutput::from_command(&mut command).assert_exit_code(0).stdout;
    assert_eq!(stdout.lines().count(), client_count);
    for line in stdout.lines() {
        let results: Value = line.parse().unwrap();
        CASES.iter().for_each(|case| assert_result(case, &results[case]));
    }
}

#[test]
#[ignore = "requires Node and the official TypeScript SDKs"]
fn the_typescript_clients_accept_every_result() {
    run_client_script("node", "output-schemas.ts", 3);
}

#[test]
#[ignore = "requires Python and the official Python SDK"]
fn the_python_client_accepts_every_result() {
    run_client_script("python", "output_schemas.py", 2);
}
