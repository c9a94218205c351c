//! Tests an MCP server as a source. The upstream is a second `mcpgen serve`.

use std::{fs, process::Command};

use serde_json::{Value, json};

use crate::support::{
    Client, CommandOutput, MockResponse, MockUpstream, Project, ServerMode, assert_contains,
    assert_contains_all, create_mcpgen_command, get_result_text,
};
use crate::{LOGO, SERVER_MODES, cancel_call, start_call, wait_until};

const TOKEN: &str = "s3cret-upstream-token";
const INDETERMINATE_WRITE_MESSAGE: &str = "the change may have happened";

const DECLARED_TOOLS: &str = "
tools:
  get_german_locale:
    description: Use this when you need an item's locale.
    operation: { id: get_item, rename: { id: item_id }, arguments: { locale: de } }
    select: locale
";

fn create_upstream(extra_keys: &str) -> Project {
    let upstream = Project::new(&(include_str!("mcp_upstream.yaml").to_owned() + extra_keys));
    upstream.write("logo.png", LOGO);
    upstream
}

fn format_spec(source: &str, extra_keys: &str) -> String {
    format!(
        "mcpgen: 1\nname: outer\nserve: {{ transports: [stdio] }}\n\
         env: {{ TOKEN: {{ description: The token, secret: true, optional: true }} }}\n\
         sources:\n  upstream: {{ {source} }}\n{extra_keys}"
    )
}

fn run_refresh(project: &Project) -> CommandOutput {
    let mut command = create_mcpgen_command();
    CommandOutput::from_command(
        command.args(["generate", "--refresh"]).arg(project.root()).env("TOKEN", TOKEN),
    )
}

pub fn create_refreshed_project(source: &str, extra_keys: &str) -> Project {
    let project = Project::new(&format_spec(source, extra_keys));
    run_refresh(&project).assert_exit_code(0);
    project
}

fn format_child_source(upstream: &Project) -> String {
    let command = json!([env!("CARGO_BIN_EXE_mcpgen"), "serve", upstream.root()]);
    format!("mcp: {{ command: {command}, env: {{ TOKEN: '{{{{ env.TOKEN }}}}' }} }}")
}

/// Writes a saved tool list that contains `tools`, for a server that is never started.
fn create_offline_project(tools: Value, extra_keys: &str) -> Project {
    let project = Project::new(&format_spec("mcp: { command: [absent-program] }", extra_keys));
    project.write("upstream.mcp.json", json!({"tools": tools}).to_string());
    project
}

pub fn kill_process(id: &str) {
    CommandOutput::from_command(Command::new("kill").args(["-KILL", id.trim()]))
        .assert_exit_code(0);
}

/// Returns whether the process `id` is running. False for a zombie process, which has exited but is
/// listed until it is reaped.
fn is_running(id: &str) -> bool {
    let status =
        CommandOutput::from_command(Command::new("ps").args(["-o", "stat=", "-p", id.trim()]));
    !status.stdout.trim().is_empty() && !status.stdout.trim().starts_with('Z')
}

/// Starts a write, and returns the request id and the id of the sleeping process.
fn start_slow_write(client: &mut Client, project: &Project, file: &str) -> (u64, String) {
    let path = project.resolve_path(file);
    let id = start_call(client, "append_line", json!({"path": path, "seconds": 600}));
    wait_until("the write request to arrive", || {
        fs::read_to_string(&path).is_ok_and(|text| text.ends_with('\n'))
    });
    (id, project.read(file))
}

#[test]
fn a_child_is_reused_receives_only_its_variables_and_passes_results_through() {
    let upstream = create_upstream("");
    let project = create_refreshed_project(&format_child_source(&upstream), DECLARED_TOOLS);
    for mode in SERVER_MODES {
        let mut client = project.connect(mode, &[("TOKEN", TOKEN), ("UNRELATED", "visible")]);
        let tools = client.list_tools();
        let find_tool = |name: &str| tools.iter().find(|tool| tool["name"] == name);
        assert_eq!(find_tool("get_item"), None);
        assert_eq!(find_tool("get_logo").unwrap()["annotations"]["readOnlyHint"], true);
        assert_ne!(find_tool("append_line").unwrap()["annotations"]["readOnlyHint"], true);

        assert_eq!(client.call_tool_ok("get_german_locale", json!({"item_id": 7})), "de");
        assert_contains(
            &client.call_tool_err("get_german_locale", json!({"item_id": "x"})),
            "item_id",
        );
        assert_contains(
            &client.call_tool_ok("get_variables", json!({})),
            "token=[redacted] unrelated=unset",
        );
        assert_eq!(client.call_tool("get_logo", json!({}))["content"][0]["mimeType"], "image/png");
        assert_eq!(client.call_tool_err("get_missing_item", json!({})), "The item is archived.");

        let process_id = client.call_tool_ok("get_process_id", json!({}));
        assert_eq!(client.call_tool_ok("get_process_id", json!({})), process_id);
        client.close();
        assert!(!is_running(&process_id));
    }
}

#[test]
fn a_terminated_child_is_restarted_and_its_write_is_not_repeated() {
    let upstream = create_upstream("");
    let project = create_refreshed_project(&format_child_source(&upstream), "");
    let mut client = project.connect(ServerMode::Served, &[]);
    let process_id = client.call_tool_ok("get_process_id", json!({}));
    let (id, sleep_process_id) = start_slow_write(&mut client, &project, "lines");
    kill_process(&process_id);
    let result = client.wait_for_response(id)["result"].take();
    kill_process(&sleep_process_id);
    assert_eq!(result["isError"], true);
    assert_contains_all(&get_result_text(&result), &["SIGKILL", INDETERMINATE_WRITE_MESSAGE]);
    assert_eq!(project.read("lines"), sleep_process_id);

    let idle_process_id = client.call_tool_ok("get_process_id", json!({}));
    assert_ne!(idle_process_id, process_id);
    kill_process(&idle_process_id);
    wait_until("the idle child process to exit", || !is_running(&idle_process_id));
    assert_eq!(
        client.call_tool_ok("get_item", json!({"id": 1})),
        r#"{"id":1,"locale":"en","serial":12345678901234567890}"#
    );
}

#[test]
fn cancellation_propagates_to_the_child_process() {
    let upstream = create_upstream("");
    let project = create_refreshed_project(&format_child_source(&upstream), "");
    let mut client = project.connect(ServerMode::Served, &[]);
    let process_id = client.call_tool_ok("get_process_id", json!({}));
    let (id, sleep_process_id) = start_slow_write(&mut client, &project, "lines");
    cancel_call(&mut client, id);
    wait_until("the upstream server to kill its command", || !is_running(&sleep_process_id));
    assert_eq!(client.call_tool_ok("get_process_id", json!({})), process_id);
}

#[test]
fn a_child_that_ignores_its_closed_stdin_does_not_outlive_a_killed_server() {
    let upstream = create_upstream("");
    let project = create_refreshed_project(&format_child_source(&upstream), "");
    let script = r#"echo $$ > "$1/shell_id"; "$0" serve "$1"; sleep 600"#;
    let command = json!(["sh", "-c", script, env!("CARGO_BIN_EXE_mcpgen"), upstream.root()]);
    project.write("mcpgen.yaml", format_spec(&format!("mcp: {{ command: {command} }}"), ""));
    for should_kill in [false, true] {
        let mut client = project.connect(ServerMode::Served, &[]);
        client.call_tool_ok("get_item", json!({"id": 1}));
        let shell_process_id = upstream.read("shell_id");
        assert!(is_running(&shell_process_id));
        if should_kill {
            client.child.kill().unwrap();
        } else {
            client.close();
        }
        wait_until("the child process to exit", || !is_running(&shell_process_id));
    }
}

#[test]
fn an_http_server_receives_the_credentials_and_may_restart() {
    let upstream = create_upstream("serve: { auth: { bearer: '{{ env.KEY }}' } }\n");
    let spec = upstream
        .read("mcpgen.yaml")
        .replace("env:\n", "env:\n  KEY: { description: The key, secret: true }\n");
    upstream.write("mcpgen.yaml", spec);
    let start_server = |address: &str| {
        Client::spawn(
            upstream
                .create_server_command(ServerMode::Served)
                .args(["--http", address])
                .env("KEY", TOKEN),
        )
    };
    let server = start_server("127.0.0.1:0");
    let address = server.wait_for_http_address();
    let source = format!(
        "mcp: {{ url: 'http://{address}/mcp' }}, auth: {{ bearer: '{{{{ env.TOKEN }}}}' }}"
    );
    let project = create_refreshed_project(&source, DECLARED_TOOLS);

    let mut unauthorized_client =
        project.connect(ServerMode::Served, &[("TOKEN", "another-token")]);
    let error =
        unauthorized_client.call_tool_err("append_line", json!({"path": "a", "seconds": 0}));
    assert!(error.contains("HTTP 401") && !error.contains(INDETERMINATE_WRITE_MESSAGE), "{error}");

    let mut client = project.connect(ServerMode::Served, &[("TOKEN", TOKEN)]);
    let (id, sleep_process_id) = start_slow_write(&mut client, &project, "lines");
    drop(server);
    assert_contains(
        &get_result_text(&client.wait_for_response(id)["result"]),
        INDETERMINATE_WRITE_MESSAGE,
    );
    kill_process(&sleep_process_id);
    let error = client.call_tool_err("append_line", json!({"path": "a", "seconds": 0}));
    assert!(
        error.contains("No response from") && !error.contains(INDETERMINATE_WRITE_MESSAGE),
        "{error}"
    );

    let server = start_server(&address);
    server.wait_for_http_address();
    assert_eq!(client.call_tool_ok("get_german_locale", json!({"item_id": 7})), "de");
    assert_eq!(project.read("lines"), sleep_process_id);
}

#[test]
fn text_and_structured_content_are_both_delivered_and_redacted() {
    let upstream = MockUpstream::new(|request| {
        let message = if request.method == "POST" {
            request.parse_json()
        } else {
            return MockResponse::new(405, "");
        };
        let result = match message["method"].as_str().unwrap() {
            "initialize" => {
                json!({"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": {"name": "a", "version": "1"}})
            }
            "tools/call" => message["params"]["arguments"].clone(),
            _ => return MockResponse::new(202, ""),
        };
        MockResponse::json(200, json!({"jsonrpc": "2.0", "id": message["id"], "result": result}))
    });
    let echo_tool = json!({"name": "echo", "inputSchema": {"type": "object"}});
    let tools = "tools:\n  count: { description: Use this for a count., steps: [{ operation: { id: echo, \
        arguments: { content: [{ type: text, text: Found 2. }], structuredContent: { count: 2, page: 1 } } } }], select: count }\n";
    let project = create_offline_project(json!([echo_tool]), "");
    project
        .write("mcpgen.yaml", format_spec(&format!("mcp: {{ url: '{}' }}", upstream.url), tools));
    let mut client = project.connect(ServerMode::Served, &[("TOKEN", TOKEN)]);
    assert_eq!(client.call_tool_ok("count", json!({})), "2");

    let create_result = |text: &str, structured_content: Value| json!({"content": [{"type": "text", "text": text}], "structuredContent": structured_content});
    for (text, structured_content, expected) in [
        ("{ \"a\": 1 }", json!({"a": 1}), r#"{"a":1}"#),
        ("first\nsecond", json!({"content": "first\nsecond"}), "first\nsecond"),
        ("Found 2.", json!({"count": 2}), "Found 2.\n{\"count\":2}"),
    ] {
        assert_eq!(client.call_tool_ok("echo", create_result(text, structured_content)), expected);
    }
    let link = json!({"type": "resource_link", "uri": format!("a://{TOKEN}"), "name": "a", "_meta": {"key": TOKEN}});
    for result in [create_result(TOKEN, json!({"count": 2})), json!({"content": [link]})] {
        let result = client.call_tool("echo", result).to_string();
        assert!(result.contains("[redacted]") && !result.contains(TOKEN), "{result}");
    }
}

#[test]
fn descriptions_change_only_with_a_refresh_and_names_are_preserved() {
    let upstream = create_upstream("");
    let project = create_refreshed_project(&format_child_source(&upstream), "");
    let changed_spec = upstream.read("mcpgen.yaml").replace("need the logo", "need anything");
    upstream
        .write("mcpgen.yaml", changed_spec.replace("    annotations: { read_only: true }\n", ""));
    let list_tools =
        || Value::from(project.connect(ServerMode::Served, &[]).list_tools()).to_string();
    assert_contains(&list_tools(), "need the logo");
    run_refresh(&project).assert_exit_code(0);
    assert_contains_all(&list_tools(), &["need anything", r#""name":"get_process_id""#]);
}

#[test]
fn input_schemas_are_inlined_and_enforced() {
    let tree_schema = json!({"type": "object", "properties": {"children": {"type": "array", "items": {"$ref": "#/definitions/tree"}}}});
    let schema = json!({
        "type": "object",
        "definitions": {"tree": tree_schema},
        "properties": {
            "tree": {"$ref": "#/definitions/tree"},
            "point": {"type": "array", "items": [{"type": "number"}], "additionalItems": false},
        },
        "oneOf": [{"required": ["tree"]}, {"required": ["id"], "properties": {"id": {"type": "integer"}}}],
    });
    let dangling_schema =
        json!({"type": "object", "properties": {"a": {"$ref": "#/$defs/absent"}}});
    let tools = json!([{"name": "store.Tree", "inputSchema": schema}, {"name": "broken", "inputSchema": dangling_schema}]);
    let project = create_offline_project(tools, "");
    assert_contains(
        &project.run_mcpgen(&["validate"]).assert_exit_code(0).stderr,
        "`broken` of `upstream` is skipped",
    );
    let mut client = project.connect(ServerMode::Served, &[]);
    let tools = client.list_tools();
    assert_eq!(tools.len(), 1);
    let advertised_schema = tools[0]["inputSchema"].to_string();
    assert!(
        !advertised_schema.contains("$ref") && !advertised_schema.contains("oneOf"),
        "{advertised_schema}"
    );
    for (arguments, expected) in [
        (json!({"tree": {"children": [{"children": []}]}}), "`absent-program` was not found"),
        (json!({"id": 1, "point": [1]}), "`absent-program` was not found"),
        (json!({"tree": {"children": [1]}}), "children"),
        (json!({"id": 1, "point": [1, 2]}), "point"),
    ] {
        assert_contains(&client.call_tool_err("store_Tree", arguments), expected);
    }
}

#[test]
fn a_dry_run_and_a_mock_start_no_process() {
    let tests = "tests:\n\
        - { call: search, input: { query: tea }, mock: { json: { count: 2 }, sent: tea }, expect: { json: { count: 2 } } }\n\
        - { call: search, mock: { mcp: search, status: 1, text: No index. }, expect: { error: true, text: No index. } }\n";
    let schema = json!({"type": "object", "properties": {"query": {"type": "string"}}});
    let project = create_offline_project(json!([{"name": "search", "inputSchema": schema}]), tests);
    project.run_mcpgen(&["test"]).assert_exit_code(0);
    let dry_run_output =
        project.run_mcpgen(&["call", "search", "query=tea", "--dry-run"]).assert_exit_code(0);
    assert_contains_all(&dry_run_output.stdout, &["tools/call search", r#"{"query":"tea"}"#]);
}

#[test]
fn a_recorded_call_passes_without_the_server() {
    let upstream = create_upstream("");
    let project = create_refreshed_project(&format_child_source(&upstream), DECLARED_TOOLS);
    project.run_mcpgen(&["call", "get_german_locale", "item_id=7", "--record"]).assert_exit_code(0);
    assert_contains(&project.read("mcpgen.yaml"), "mcp: get_item");
    drop(upstream);
    assert_contains(&project.run_mcpgen(&["test"]).assert_exit_code(0).stdout, "1 passed");
}

#[test]
fn invalid_sources_are_reported() {
    for (source, expected) in [
        ("mcp: { command: [a] }", "run `mcpgen generate --refresh`"),
        ("mcp: {}", "expected one of `command`"),
        ("mcp: { command: [a], url: 'http://127.0.0.1' }", "cannot be used together"),
        ("mcp: { command: [a] }, headers: { a: b }", "`headers` cannot be used with `command`"),
        ("mcp: { url: 'http://127.0.0.1', env: { A: b } }", "`env` cannot be used with `url`"),
        ("mcp: { command: [a, '{{ env.TOKEN }}'] }", "secret"),
    ] {
        let output =
            Project::new(&format_spec(source, "")).run_mcpgen(&["validate"]).assert_exit_code(1);
        assert_contains(&output.stderr, expected);
    }
    let source = "mcp: { command: [sh, -c, 'echo bad key $TOKEN >&2; exit 3'], env: { TOKEN: '{{ env.TOKEN }}' } }";
    let output = run_refresh(&Project::new(&format_spec(source, ""))).assert_exit_code(1);
    assert_contains_all(&output.stderr, &["exit status: 3", "bad key [redacted]"]);
}
