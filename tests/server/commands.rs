//! Tests the `list`, `call`, `test` and `completions` commands.

use serde_json::{Value, json};

use crate::build_api_spec;
use crate::support::{
    CommandOutput, MockUpstream, Project, assert_contains_all, create_mcpgen_command,
};

const SHOP_SPEC: &str = r#"
tools:
  add_order:
    description: Places an order.
    input:
      item: { type: string }
      count: { type: integer, default: 1 }
    http: { method: POST, path: /orders, query: { item: "{{ input.item }}" }, json: { count: "{{ input.count }}" } }
  drop_orders: { description: Drops them all., confirm: Sure?, text: Dropped. }
resources:
  hours: { uri: "shop://hours", description: When it is open., text: Nine to five. }
"#;

#[test]
fn list_prints_signatures_and_json_listings() {
    let project = Project::new(&build_api_spec(SHOP_SPEC));
    assert_contains_all(
        &project.run_mcpgen(&["list"]).assert_exit_code(0).stdout,
        &["Tools (2)\n  add_order(item, count?)  [writes]\n      Places an order.", "shop://hours"],
    );
    let tool_list: Value =
        project.run_mcpgen(&["list", "--json"]).assert_exit_code(0).stdout.parse().unwrap();
    assert_eq!(tool_list["tools"][0]["inputSchema"]["required"], json!(["item"]));
}

#[test]
fn call_parses_raw_json_after_a_colon() {
    let echo_tools = r#"tools:
  echo: { description: Echoes., input: { a: { type: [string, "null"] } }, value: ["{{ input.a }}"] }"#;
    let project = Project::new(&build_api_spec(echo_tools));
    assert_eq!(
        project.run_mcpgen(&["call", "echo", "a=null"]).assert_exit_code(0).stdout,
        "[\"null\"]\n"
    );
    assert_eq!(
        project.run_mcpgen(&["call", "echo", "a:=null"]).assert_exit_code(0).stdout,
        "[null]\n"
    );
    assert_contains_all(
        &project.run_mcpgen(&["call", "echo", "a:=nul"]).assert_exit_code(2).stderr,
        &["must be JSON"],
    );
}

#[test]
fn call_runs_a_tool_and_sets_the_exit_code() {
    let (project, api) =
        (Project::new(&build_api_spec(SHOP_SPEC)), MockUpstream::json(json!({"id": 7})));
    let run_call = |args: &[&str]| {
        CommandOutput::from_command(
            create_mcpgen_command()
                .current_dir(project.root())
                .env("API_URL", &api.url)
                .env("API_TOKEN", "token")
                .arg("call")
                .args(args),
        )
    };
    assert_eq!(
        run_call(&["add_order", "item=007", "count=2"]).assert_exit_code(0).stdout,
        "{\"id\":7}\n"
    );
    assert_eq!(
        (&*api.get_last_request().target, api.get_last_request().parse_json()),
        ("/orders?item=007", json!({"count": 2}))
    );
    assert_contains_all(
        &run_call(&["add_order"]).assert_exit_code(1).stderr,
        &["`item` is required"],
    );
    assert_contains_all(
        &run_call(&["add_ordr"]).assert_exit_code(1).stderr,
        &["Did you mean `add_order`?"],
    );
    assert_contains_all(
        &run_call(&["add_order", "item"]).assert_exit_code(2).stderr,
        &["NAME=VALUE"],
    );
    assert_contains_all(
        &run_call(&["drop_orders"]).assert_exit_code(1).stderr,
        &["Sure?", "--yes"],
    );
    assert_eq!(run_call(&["drop_orders", "--yes"]).assert_exit_code(0).stdout, "Dropped.\n");
    assert_eq!(run_call(&["shop://hours"]).assert_exit_code(0).stdout, "Nine to five.\n");
}

#[test]
fn a_dry_run_prints_the_redacted_request_without_sending_it() {
    let (project, api) = (Project::new(&build_api_spec(SHOP_SPEC)), MockUpstream::json(json!({})));
    project.write(".env", format!("API_URL={}\nAPI_TOKEN=hunter2-hunter2\n", api.url));
    let dry_run_output = project
        .run_mcpgen(&["call", "add_order", "item=a b", "--dry-run", "--env-file", ".env"])
        .assert_exit_code(0)
        .stdout;
    assert_eq!(
        dry_run_output,
        format!(
            "POST {}/orders?item=a%20b\ncontent-type: application/json\nauthorization: Bearer [redacted]\n\n{{\"count\":1}}\n",
            api.url
        )
    );
    assert_contains_all(
        &project.run_mcpgen(&["call", "add_order", "item=a"]).assert_exit_code(1).stderr,
        &["API_URL", "is not set"],
    );
    assert!(api.get_requests().is_empty());
}

#[test]
fn env_files_support_common_encodings_and_syntax() {
    let (project, api) = (Project::new(&build_api_spec(SHOP_SPEC)), MockUpstream::json(json!({})));
    let encode_utf16_file = |text: String| {
        [0xfeff]
            .into_iter()
            .chain(text.encode_utf16())
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<u8>>()
    };
    let url = &api.url;
    let files = [
        format!("API_URL={url}\nAPI_TOKEN=pa$$word#1").into_bytes(),
        format!(
            "\u{feff}# note\r\n\r\nexport API_URL = {url} # local\r\nAPI_TOKEN='pa$$word#1'\r\n"
        )
        .into_bytes(),
        encode_utf16_file(format!("API_URL=\"{url}\"\r\nAPI_TOKEN=\"pa$$word#1\" # it\r\n")),
    ];
    for file in files {
        project.write(".env", file);
        project
            .run_mcpgen(&["call", "add_order", "item=a", "--env-file", ".env"])
            .assert_exit_code(0);
        assert_eq!(api.get_last_request().header("authorization"), Some("Bearer pa$$word#1"));
    }
    project.write(".env", "A=1\nAPI_TOKEN=\"hunter2\n");
    let stderr = project
        .run_mcpgen(&["call", "add_order", "item=a", "--env-file", ".env"])
        .assert_exit_code(1)
        .stderr;
    assert!(
        stderr.contains(".env:2: expected NAME=value") && !stderr.contains("hunter2"),
        "{stderr}"
    );
}

#[test]
fn test_reports_each_failed_expectation() {
    let tests = r#"
tests:
  - name: right
    call: add_order
    input: { item: tea }
    mock: { http: "POST /orders?item=t*", json: { id: 7 }, sent: '"count":1' }
    expect: { json: { id: 7 }, contains: "7", lacks: "8" }
  - { name: rejected, call: add_order, input: { item: tea }, mock: { http: POST /orders, status: 409 }, expect: { error: true } }
  - { name: differs, call: add_order, input: { item: tea }, mock: { http: POST /orders, json: { id: 8 } }, expect: { json: { id: 7 } } }
  - { name: unmocked, call: add_order, input: { item: tea }, expect: { error: true } }
  - { name: unused, read: "shop://hours", mock: { http: GET /hours }, expect: { text: Nine to six. } }
"#;
    let report = Project::new(&build_api_spec(&format!("{SHOP_SPEC}{tests}")))
        .run_mcpgen(&["test"])
        .assert_exit_code(1)
        .stdout;
    assert_contains_all(
        &report,
        &[
            "ok     right\nok     rejected\nFAILED differs",
            "-  \"id\": 7\n       +  \"id\": 8",
            "no mock matches `http: POST /orders?item=tea`",
            "`http: GET /hours` was not used",
            "-Nine to six.",
            "2 passed, 3 failed",
        ],
    );
}

#[test]
fn test_rejects_partial_matches() {
    let spec = r#"
mcpgen: 1
name: partial
sources: { api: { url: 'http://api.invalid' } }
tools:
  get:
    description: Gets.
    input: { id: { type: string } }
    http: { path: "/files/{{ input.id }}", query: { q: "{{ input.id }}" } }
  count: { description: Counts., text: 3 rows were deleted }
  lines: { description: Lists., text: "[1]\n[2]" }
  user:
    description: Gets a user.
    value: { name: Ada, password: hunter }
    output: { name: { type: string }, password: { type: string } }
    text: "{{ result.name }}"
  echo: { description: Echoes., command: [echo, "%41"] }
tests:
  - { name: prefix, call: count, expect: { json: 3 } }
  - { name: first line, call: lines, expect: { json: [1] } }
  - { name: structured, call: user, expect: { text: Ada, lacks: hunter } }
  - { name: decoded, call: echo, mock: { command: echo A } }
  - { name: segment, call: get, input: { id: a/b }, mock: { http: GET /files/a/b } }
  - { name: pair, call: get, input: { id: a&b=c }, mock: { http: "GET /files/*?q=a&b=c" } }
  - { name: readable, call: get, input: { id: a b/c }, mock: { http: "GET /files/a b%2Fc?q=a b/c" } }
"#;
    assert_contains_all(
        &Project::new(spec).run_mcpgen(&["test"]).assert_exit_code(1).stdout,
        &[
            "FAILED prefix\n       the JSON differs",
            "FAILED first line\n       the JSON differs",
            "FAILED structured\n       the structured content contains `hunter`",
            "FAILED decoded\n       no mock matches `command: echo %41`",
            "FAILED segment\n       no mock matches",
            "FAILED pair\n       no mock matches",
            "ok     readable\n1 passed, 6 failed",
        ],
    );
}

#[test]
fn tests_have_isolated_variables_and_are_reported_in_order() {
    let mut spec =
        "mcpgen: 1\nname: hosts\nenv: { URL: {} }\nsources: { api: { url: '{{ env.URL }}' } }\n\
        tools: { get: { description: Use this to get., http: { path: /a } } }\ntests:\n"
            .to_owned();
    for (name, host) in [("a", "two"), ("b", "one"), ("c", "two"), ("d", "one")] {
        let url = format!("http://{host}.invalid");
        spec += &format!(
            "  - {{ name: {name}, call: get, env: {{ URL: '{url}' }}, mock: {{ sent: '{url}/a' }} }}\n"
        );
    }
    assert_eq!(
        Project::new(&spec).run_mcpgen(&["test"]).assert_exit_code(0).stdout,
        "ok     a\nok     b\nok     c\nok     d\n4 passed, 0 failed\n"
    );
}

#[test]
fn completions_include_the_commands() {
    assert_contains_all(
        &Project::empty().run_mcpgen(&["completions", "bash"]).assert_exit_code(0).stdout,
        &["from-openapi", "--dry-run"],
    );
}

#[test]
fn missing_spec_error_suggests_new() {
    assert_contains_all(
        &Project::empty().run_mcpgen(&["list"]).assert_exit_code(1).stderr,
        &["no spec found at mcpgen.yaml", "mcpgen new"],
    );
}
