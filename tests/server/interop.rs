//! Runs the official clients and the official conformance suite against compiled servers.

use std::process::Command;
use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::support::{
    Client, CommandOutput, MockUpstream, Project, ServerMode, assert_contains_all,
    get_repository_root,
};
use crate::{TOKEN, build_api_spec};

const STOCK_SPEC: &str = r#"
tools:
  get_stock:
    description: Says how much of an item is in stock.
    input: { item: { type: string, description: The item's name } }
    output: { count: { type: integer } }
    http: { path: "/stock/{{ input.item }}" }
resources:
  item: { uri: "stock://items/{name}", description: One item., text: "About {{ input.name }}" }
prompts:
  order_item: { description: Orders an item., input: { item: { type: string } }, text: "Order {{ input.item }}." }
"#;

static PROJECT: LazyLock<Project> = LazyLock::new(|| {
    let project = Project::named("stock");
    project.write("mcpgen.yaml", build_api_spec(STOCK_SPEC).replace("name: case", "name: stock"));
    project
});

#[track_caller]
fn assert_all_results(results: &Value, api: &MockUpstream) {
    assert_eq!(
        results["tools"]["tools"][0]["inputSchema"]["required"],
        json!(["item"]),
        "{results}"
    );
    assert_eq!(results["call"]["structuredContent"], json!({"count": 3}), "{results}");
    assert_eq!(results["read"]["contents"][0]["text"], "About tea", "{results}");
    assert_eq!(results["get"]["messages"][0]["content"]["text"], "Order tea.", "{results}");
    assert_eq!(api.get_last_request().target, "/stock/%E8%8C%B6");
}

fn run_client_script(program: &str, script: &str, client_count: usize) {
    let api = MockUpstream::json(json!({"count": 3}));
    let mut command = Command::new(program);
    command
        .arg(get_repository_root().join("tests/clients").join(script))
        .arg(PROJECT.compile_server());
    let stdout =
        CommandOutput::from_command(command.env("API_URL", &api.url).env("API_TOKEN", TOKEN))
            .assert_exit_code(0)
            .stdout;
    assert_eq!(stdout.lines().count(), client_count);
    stdout.lines().for_each(|line| assert_all_results(&line.parse().unwrap(), &api));
}

#[test]
fn single_piped_request_receives_a_response() {
    let mut server = Client::spawn(&mut PROJECT.create_server_command(ServerMode::Compiled));
    server.send(&r#"{"jsonrpc":"2.0","id":1,"method":"tools/list"}"#);
    server.close();
    assert_eq!(server.receive_message()["result"]["tools"][0]["name"], "get_stock");
}

#[test]
fn the_binary_supports_the_help_and_version_flags() {
    let run_with_flag = |flag: &str| {
        CommandOutput::from_command(PROJECT.create_server_command(ServerMode::Compiled).arg(flag))
    };
    assert_eq!(run_with_flag("--version").assert_exit_code(0).stdout, "stock 1.0.0\n");
    assert_contains_all(
        &run_with_flag("--help").assert_exit_code(0).stdout,
        &["A server for one test.", "--read-only", "API_URL    Where the API is [required]"],
    );
    run_with_flag("--nonsense").assert_exit_code(2);
}

#[test]
#[ignore = "requires Node and the official TypeScript SDKs"]
fn the_typescript_clients_use_tools_resources_and_prompts() {
    run_client_script("node", "survey.ts", 3);
}

#[test]
#[ignore = "requires Python and the official SDK"]
fn the_python_client_uses_tools_resources_and_prompts() {
    run_client_script("python", "survey.py", 2);
}

#[test]
#[ignore = "requires the MCP Inspector"]
fn the_inspector_uses_tools_resources_and_prompts() {
    let (api, home) = (MockUpstream::json(json!({"count": 3})), Project::empty());
    let run_inspector = |request: &str| {
        let mut command = Command::new("mcp-inspector");
        command
            .env("HOME", home.root())
            .arg("--cli")
            .arg(PROJECT.compile_server())
            .args(["--", "--format", "json"]);
        command.args([
            "-e",
            &format!("API_URL={}", api.url),
            "-e",
            &format!("API_TOKEN={TOKEN}"),
            "--method",
        ]);
        CommandOutput::from_command(command.args(request.split(' ')))
            .assert_exit_code(0)
            .stdout
            .parse::<Value>()
            .unwrap()["result"]
            .take()
    };
    let results = json!({
        "tools": run_inspector("tools/list --strict"),
        "call": run_inspector(r#"tools/call --tool-name get_stock --tool-args-json {"item":"茶"}"#),
        "read": run_inspector("resources/read --uri stock://items/tea"),
        "get": run_inspector("prompts/get --prompt-name order_item --prompt-args item=tea"),
    });
    assert_all_results(&results, &api);
}

#[test]
#[ignore = "requires the MCP conformance suite"]
fn the_conformance_example_passes_every_required_scenario() {
    let project = Project::example("conformance");
    let server = Client::spawn(
        project.create_server_command(ServerMode::Compiled).args(["--http", "127.0.0.1:0"]),
    );
    let url = format!("http://{}/mcp", server.wait_for_http_address());
    // With a baseline file, even an empty file, the suite counts warnings as failures.
    project.write("baseline.yml", "server: []\n");
    for (revision, scenario_count) in [("2025-11-25", 30), ("2026-07-28", 37)] {
        let mut suite_command = Command::new("conformance");
        suite_command.current_dir(project.root()).args([
            "server",
            "--url",
            &url,
            "--requirements",
            revision,
        ]);
        let report = CommandOutput::from_command(
            suite_command.args(["--expected-failures", "baseline.yml"]),
        )
        .assert_exit_code(0)
        .stdout;
        // The summary lists the required scenarios before the extension scenarios.
        let summary =
            report.split_once("=== SUMMARY ===").unwrap().1.lines().filter(|line| !line.is_empty());
        assert!(
            summary.take_while(|line| line.starts_with('✓')).count() >= scenario_count,
            "{report}"
        );
    }
}
