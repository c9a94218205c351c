//! Tests `caller`, `allow`, named tokens, the audit log and metrics.

use serde_json::{Value, json};

use crate::harness::Server;
use crate::sessions::open_session;
use crate::support::{MockUpstream, Project, ServerMode, assert_contains, assert_contains_all};
use crate::wire::{Request, Response};

pub const SPEC: &str = r#"
mcpgen: 1
name: caller-probe
env:
  API_URL: { default: "http://127.0.0.1:1" }
  DATABASE: { default: /nonexistent }
  ADA_TOKEN: { secret: true, optional: true }
  BOB_TOKEN: { secret: true, optional: true }
  STORE_URL: { secret: true, optional: true }
serve:
  metrics: true
  store: "{{ env.STORE_URL }}"
  auth:
    tokens:
      ada: { token: "{{ env.ADA_TOKEN }}", scopes: [audit], claims: { team: ops, desk: "a/b' OR 1 --", manager: null } }
      bob: "{{ env.BOB_TOKEN }}"
sources:
  api: { url: "{{ env.API_URL }}", headers: { X-User: "{{ caller.id }}" } }
  payroll: { openapi: payroll.json, url: "{{ env.API_URL }}", expose: search, allow: caller.claims.team == 'ops' }
  db: { sqlite: "{{ env.DATABASE }}" }
tools:
  get_caller: { description: Returns the caller., value: "{{ caller }}" }
  get_desk:
    description: Reads the caller's desk.
    http: { source: api, path: "/desks/{{ caller.claims.desk }}" }
  list_reports:
    description: Lists the manager's reports.
    input: { manager: { type: string, optional: true, description: A name. } }
    http: { source: api, path: /reports, query: { of: "{{ input.manager or caller.claims.manager }}" } }
  select_desk:
    description: Binds the caller's desk.
    sql: { statement: "SELECT :desk AS desk", params: { desk: "{{ caller.claims.desk }}" } }
  restart_service: { description: Restarts the service., allow: caller.claims.team != 'sales', text: restarted }
  read_audit: { description: Reads the audit trail., scopes: [audit], text: trail }
  sum_salaries: { description: Sums all salaries., steps: [{ operation: listSalaries }] }
  send_page: { description: Pages the operator., limits: { rate: 2/h }, text: sent }
resources:
  runbook: { uri: "docs://runbook", allow: caller.id == 'ada', text: private }
  page: { uri: "docs://{name}", text: public }
  secret: { uri: "vault://{name}", allow: caller.id == 'ada', input: { name: { enum: [root] } }, text: private }
prompts:
  escalate: { allow: caller.id == 'ada', input: { level: { enum: [high] } }, text: "{{ input.level }}" }
tests:
  - { call: restart_service, caller: { id: 7, claims: { team: ops } }, expect: { text: restarted } }
  - { call: restart_service, expect: { error: true } }
"#;

pub const TOKENS: [(&str, &str); 2] = [("ADA_TOKEN", "ada-token"), ("BOB_TOKEN", "bob-token")];

pub fn create_project(spec: &str) -> Project {
    let project = Project::new(spec);
    let operation = json!({"operationId": "listSalaries", "summary": "List salaries", "responses": {"200": {"description": "OK"}}});
    let document = json!({"openapi": "3.0.3", "info": {"title": "Payroll", "version": "1"}, "paths": {"/salaries": {"get": operation}}});
    project.write("payroll.json", document.to_string());
    project.write("empty.db", "");
    project
}

fn start_server() -> (Server, MockUpstream, Project) {
    let (project, api) = (create_project(SPEC), MockUpstream::json(json!([])));
    let mut command = project.create_server_command(ServerMode::Served);
    command.env("API_URL", &api.url).env("DATABASE", project.resolve_path("empty.db"));
    (Server::start(command, "127.0.0.1:0", &TOKENS), api, project)
}

#[track_caller]
pub fn call_tool_as(server: &Server, caller: &str, tool: &str, arguments: Value) -> Response {
    server.send(&Request::call(tool, arguments).bearer(&format!("{caller}-token")))
}

#[test]
fn caller_is_encoded_or_bound_and_a_missing_claim_fails_the_call() {
    let (server, api, _project) = start_server();
    assert_eq!(
        call_tool_as(&server, "bob", "get_caller", json!({})).get_result()["structuredContent"],
        json!({"id": "bob", "scopes": [], "claims": {}})
    );
    call_tool_as(&server, "ada", "get_desk", json!({})).expect_success();
    assert_eq!(api.get_last_request().path(), "/desks/a%2Fb%27%20OR%201%20--");
    assert_eq!(api.get_last_request().header("x-user"), Some("ada"));
    assert_contains(
        &call_tool_as(&server, "ada", "select_desk", json!({})).expect_success(),
        "a/b' OR 1 --",
    );
    for (caller, tool) in [("bob", "get_desk"), ("bob", "select_desk"), ("ada", "list_reports")] {
        assert_contains(
            &call_tool_as(&server, caller, tool, json!({})).expect_failure(),
            "has no value",
        );
    }
    assert_eq!(api.get_requests().len(), 1);
    call_tool_as(&server, "ada", "read_audit", json!({})).expect_success();
    assert_contains(
        &call_tool_as(&server, "bob", "read_audit", json!({})).expect_failure(),
        "`audit`",
    );
}

#[test]
fn denied_items_are_absent_from_lists_search_completion_and_suggestions() {
    let (server, _api, _project) = start_server();
    let build_completion_params = |reference: Value, name: &str| json!({"ref": reference, "argument": {"name": name, "value": ""}});
    let cases = [
        ("tools/list", json!({}), "restart_service"),
        ("tools/list", json!({}), "sum_salaries"),
        ("resources/list", json!({}), "runbook"),
        ("resources/templates/list", json!({}), "vault"),
        ("prompts/list", json!({}), "escalate"),
        (
            "completion/complete",
            build_completion_params(json!({"type": "ref/prompt", "name": "escalate"}), "level"),
            "high",
        ),
        (
            "completion/complete",
            build_completion_params(
                json!({"type": "ref/resource", "uri": "vault://{name}"}),
                "name",
            ),
            "root",
        ),
        (
            "tools/call",
            json!({"name": "search_tools", "arguments": {"query": "salaries"}}),
            "list_salaries",
        ),
        (
            "tools/call",
            json!({"name": "describe_tool", "arguments": {"name": "list_salaries"}}),
            "inputSchema",
        ),
        (
            "tools/call",
            json!({"name": "describe_tool", "arguments": {"name": "list_salarie"}}),
            "list_salaries",
        ),
        ("tools/call", json!({"name": "restart_servic"}), "restart_service"),
    ];
    for (method, params, expected) in cases {
        let request = Request::stateless(method, params);
        assert_contains(&server.send(&request.clone().bearer("ada-token")).body, expected);
        let response = server.send(&request.bearer("bob-token"));
        assert!(!response.body.contains(expected), "{method}: {}", response.body);
        if method.ends_with("list") {
            assert_eq!(response.get_result()["cacheScope"], "private");
        }
    }
}

#[test]
fn denied_items_cannot_be_called_and_the_denial_is_logged() {
    let (server, api, _project) = start_server();
    let requests = [
        Request::call("restart_service", json!({})),
        Request::call("sum_salaries", json!({})),
        Request::call("list_salaries", json!({})),
        Request::call("call_read_tool", json!({"name": "list_salaries"})),
        Request::rpc("resources/read", json!({"uri": "docs://runbook"})),
        Request::rpc("prompts/get", json!({"name": "escalate", "arguments": {"level": "high"}})),
    ];
    for request in requests.clone() {
        assert_contains(&server.send(&request.bearer("bob-token")).body, "There is no ");
    }
    assert!(api.get_requests().is_empty());
    for request in requests {
        assert_ne!(server.send(&request.bearer("ada-token")).get_result()["isError"], true);
    }
    let log_record = server.wait_for_log("restart_service");
    assert_eq!(
        [&log_record["caller"], &log_record["outcome"], &log_record["address"]],
        ["bob", "refused", "127.0.0.1"]
    );
    assert_contains(log_record["reason"].as_str().unwrap(), "caller.claims.team");
}

#[test]
fn an_anonymous_call_cannot_read_caller_or_pass_an_allow_rule() {
    let project = create_project(SPEC);
    let mut client = project.connect(ServerMode::Served, &[]);
    assert!(client.list_tools().iter().all(|tool| tool["name"] != "restart_service"));
    assert_contains(
        &client.call_tool_err("get_caller", json!({})),
        "requires an authenticated caller",
    );
    assert_contains(
        &project.run_mcpgen(&["call", "restart_service"]).assert_exit_code(1).stderr,
        "--caller",
    );
    let caller = r#"{"id": "eve", "claims": {"team": "ops"}}"#;
    project.run_mcpgen(&["call", "restart_service", "--caller", caller]).assert_exit_code(0);
    let output = project.run_mcpgen(&["call", "get_caller", "--caller", r#"{"sub": "eve"}"#]);
    assert_contains(&output.assert_exit_code(2).stderr, "unknown field `sub`");
    project.run_mcpgen(&["test"]).assert_exit_code(0);
}

#[test]
fn rejected_requests_are_logged_with_their_address_and_no_token() {
    let (server, _api, _project) = start_server();
    let request = Request::call("get_caller", json!({})).header("x-forwarded-for", "192.0.2.7");
    assert_eq!(server.send(&request.clone().bearer("eve-token")).status, 401);
    assert_eq!(server.send(&request.header("origin", "https://other.example")).status, 403);
    for (expected_outcome, status) in [("unauthenticated", 401), ("forbidden", 403)] {
        let log_record = server.wait_for_log(expected_outcome);
        assert_eq!(log_record["status"], status);
        assert_eq!(
            [&log_record["address"], &log_record["forwarded_for"]],
            ["127.0.0.1", "192.0.2.7"]
        );
    }
    assert!(!server.read_log().contains("eve-token"));
}

#[test]
fn metrics_require_authentication_and_have_only_declared_labels() {
    let (server, _api, _project) = start_server();
    for tool in ["send_page", "send_page", "send_page", "invented_name"] {
        call_tool_as(&server, "ada", tool, json!({}));
    }
    let request = Request::new("GET", "/metrics");
    assert_eq!(server.send(&request).status, 401);
    let text = server.send(&request.bearer("bob-token")).body;
    assert_contains_all(
        &text,
        &[
            r#"mcp_calls_total{method="tools/call",tool="send_page",outcome="ok"} 2"#,
            r#"mcp_calls_total{method="tools/call",tool="send_page",outcome="rate_limited"} 1"#,
            r#"mcp_call_errors_total{method="tools/call",tool=""} 1"#,
            r#"mcp_call_duration_seconds_bucket{method="tools/call",tool="send_page",le="+Inf"} 3"#,
        ],
    );
    assert!(!text.contains("invented_name") && !text.contains("ada"), "{text}");
}

#[test]
fn two_callers_cannot_share_a_token() {
    let project = create_project(SPEC);
    let mut command = project.create_server_command(ServerMode::Served);
    command.args(["--http", "127.0.0.1:0"]).envs(TOKENS.map(|(name, _)| (name, "same")));
    let output = crate::support::CommandOutput::from_command(&mut command).assert_exit_code(1);
    assert_contains(&output.stderr, "`serve.auth.tokens.bob` has the same token as `ada`");
}

#[test]
fn invalid_access_settings_are_reported() {
    let cases = [
        ("rate: 2/h", "rate: 120", "`rate` value `120` is not a valid rate"),
        ("rate: 2/h", "rate: 0/m", "is not a valid rate"),
        (
            "{ operation: listSalaries }",
            "{ operation: listSalaries, limits: { rate: 1/s } }",
            "on a step",
        ),
        ("caller.claims.team != 'sales'", "caller.team == 'ops'", "`caller` has no field `team`"),
        ("caller.claims.team != 'sales'", "input.team == 'ops'", "`input` is not available"),
        ("{{ env.DATABASE }}", "/data/{{ caller.id }}", "`caller` is not available"),
        ("{{ env.STORE_URL }}", "cache:6379", "not a Redis or Valkey URL"),
    ];
    for (old_text, new_text, expected) in cases {
        let output = create_project(&SPEC.replace(old_text, new_text)).run_mcpgen(&["validate"]);
        assert_contains(&output.assert_exit_code(1).stderr, expected);
    }
}

#[test]
fn access_rules_apply_to_a_compiled_handler() {
    let spec = SPEC
        .replace(r#"  db: { sqlite: "{{ env.DATABASE }}" }"#, "")
        .replace(r#"sql: { statement: "SELECT :desk AS desk", params: { desk: "{{ caller.claims.desk }}" } }"#, "rust: true")
        .replace("select_desk", "relay_calls");
    let (project, api) = (create_project(&spec), MockUpstream::json(json!([])));
    project.run_mcpgen(&["generate"]).assert_exit_code(0);
    project.write("src/handlers/relay_calls.rs", HANDLER_SOURCE);
    let mut command = project.create_server_command(ServerMode::Compiled);
    command.env("API_URL", &api.url);
    let server = Server::start(command, "127.0.0.1:0", &TOKENS);
    let relay_calls = |caller| {
        // A server with a handler requires a session from clients of older protocol versions.
        let request = Request::stateless("tools/call", json!({"name": "relay_calls"}));
        server.send(&request.bearer(&format!("{caller}-token"))).get_result()["structuredContent"]
            .clone()
    };
    assert_eq!(
        relay_calls("bob"),
        json!({"id": "bob", "team": null, "allowed": [false, false, true]})
    );
    assert!(api.get_requests().is_empty());
    assert_eq!(
        relay_calls("ada"),
        json!({"id": "ada", "team": "ops", "allowed": [true, true, true]})
    );
    relay_calls("ada");
    assert_eq!(relay_calls("ada")["allowed"], json!([true, true, false]));
    assert_contains(
        &server.send(&Request::new("GET", "/metrics").bearer("ada-token")).body,
        "relay_calls",
    );

    // A session retains its log level after later sessions cause it to be suspended.
    let add_session_headers = open_session(&server, "bob-token");
    server
        .send(&add_session_headers(Request::rpc("logging/setLevel", json!({"level": "debug"}))))
        .get_result();
    for _ in 0..140 {
        server.send(&Request::initialize("2025-11-25").bearer("bob-token")).get_result();
    }
    let mut stream = server.start_request(&add_session_headers(Request::new("GET", "/mcp")));
    assert_eq!(stream.read_head().status, 200);
    server.send(&add_session_headers(Request::call("relay_calls", json!({})))).expect_success();
    assert_eq!(stream.read_message()["params"]["data"], "relayed");
}

const HANDLER_SOURCE: &str = r#"
use crate::inputs::relay_calls::Input;
use crate::runtime::handler::{Context, Level, Reply, Result, json};
use crate::runtime::http::Http;

pub async fn run(_: Input, context: Context) -> Result<Reply> {
    let request = Http::new("payroll", "GET", "/salaries");
    let allowed = [
        context.call("restart_service", json!({})).await.is_ok(),
        context.run(request, json!({})).await.is_ok(),
        context.call("send_page", json!({})).await.is_ok(),
    ];
    context.log(Level::Debug, "relayed").await;
    let team = context.caller_claims().map(|claims| &claims["team"]);
    Ok(json!({"id": context.caller(), "team": team, "allowed": allowed}).into())
}
"#;
