//! A caller cannot distinguish an item that `allow` hides from a nonexistent item.

use serde_json::{Value, json};

use crate::callers::TOKENS;
use crate::harness::{CONFIRM_TOOL, Server};
use crate::sessions::open_session;
use crate::support::{Project, ServerMode, assert_contains};
use crate::wire::{Request, Response, SLOW_PATH_ACCEPT};

/// Each line that ends with `# hidden` declares an item that only `ada` may access.
const SPEC: &str = r#"
mcpgen: 1
name: hidden-probe
env:
  ADA_TOKEN: { secret: true }
  BOB_TOKEN: { secret: true }
serve:
  metrics: true
  auth:
    tokens:
      ada: "{{ env.ADA_TOKEN }}"
      bob: "{{ env.BOB_TOKEN }}"
      scraper: { token: "{{ env.BOB_TOKEN }}-scraper", scopes: [metrics] }
sources:
  staff: { openapi: staff.json, url: "http://127.0.0.1:1", expose: search }
  payroll: { openapi: payroll.json, url: "http://127.0.0.1:1", expose: search, allow: caller.id == 'ada' } # hidden
resources:
  guide: { uri: "docs://guide", text: public }
  runbook: { uri: "docs://runbook", allow: caller.id == 'ada', text: private } # hidden
  secret: { uri: "vault://{region}", allow: caller.id == 'ada', input: { region: { enum: [eu] } }, text: private } # hidden
prompts:
  greet: { text: Hello }
  escalate: { allow: caller.id == 'ada', input: { region: { enum: [eu] } }, text: "{{ input.region }}" } # hidden
tools:
  get_status: { description: Returns the status., text: up }
  restart_region: { description: Restarts it., allow: caller.id == 'ada', limits: { rate: 1/h }, input: { region: { type: string, x-mcp-header: Region } }, text: "{{ input.region }}" } # hidden
  read_audit: { description: Reads it., allow: caller.id == 'ada', scopes: [audit], text: trail } # hidden
"#;

fn build_api_document(path: &str, operation_id: &str, parameters: Value) -> String {
    let operation = json!({"operationId": operation_id, "parameters": parameters, "responses": {"200": {"description": "OK"}}});
    json!({"openapi": "3.0.3", "info": {"title": "API", "version": "1"}, "paths": {path: {"get": operation}}}).to_string()
}

fn start_server(spec: &str) -> (Server, Project) {
    let project = Project::new(spec);
    let employee_id_parameters = json!([{"name": "employee_id", "in": "path", "required": true, "schema": {"type": "string"}}]);
    project.write("staff.json", build_api_document("/employees", "listEmployees", json!([])));
    project.write(
        "payroll.json",
        build_api_document("/employees/{employee_id}/salary", "getSalary", employee_id_parameters),
    );
    (
        Server::start(project.create_server_command(ServerMode::Served), "127.0.0.1:0", &TOKENS),
        project,
    )
}

/// Returns the method and parameters of each request that names or lists a hidden item.
fn list_messages() -> Vec<(&'static str, Value)> {
    let list_methods = ["tools/list", "resources/list", "resources/templates/list", "prompts/list"];
    let mut messages = Vec::from(list_methods.map(|method| (method, json!({}))));
    for name in [
        "restart_region",
        "restart_regio",
        "read_audit",
        "get_salary",
        "salary",
        "escalate",
        "escalat",
    ] {
        for arguments in [json!({"region": "eu"}), json!({"region": 1}), json!({})] {
            let params = json!({"name": name, "arguments": arguments});
            messages.extend(["tools/call", "prompts/get"].map(|method| (method, params.clone())));
        }
        for (tool, key) in
            [("describe_tool", "name"), ("call_read_tool", "name"), ("search_tools", "query")]
        {
            messages.push(("tools/call", json!({"name": tool, "arguments": {key: name}})));
        }
    }
    for uri in ["docs://runbook", "docs://runboo", "vault://eu", "vault://us"] {
        let methods = ["resources/read", "resources/subscribe", "resources/unsubscribe"];
        messages.extend(methods.map(|method| (method, json!({"uri": uri}))));
    }
    for reference in [
        json!({"type": "ref/prompt", "name": "escalate"}),
        json!({"type": "ref/resource", "uri": "vault://{region}"}),
    ] {
        let params = json!({"ref": reference, "argument": {"name": "region", "value": ""}});
        messages.push(("completion/complete", params));
    }
    messages
}

/// Sends every message as `bob` in each request format, and returns the responses and the metrics.
fn collect_responses(spec: &str) -> Vec<String> {
    let (server, _project) = start_server(spec);
    let add_session_headers =
        spec.contains(CONFIRM_TOOL).then(|| open_session(&server, "bob-token"));
    let mut requests = Vec::new();
    for (method, params) in list_messages() {
        let mut stateless_request = Request::stateless(method, params.clone());
        if let Some(uri) = params["uri"].as_str() {
            stateless_request = stateless_request.header("mcp-name", uri);
        }
        let legacy_request = add_session_headers
            .iter()
            .fold(Request::rpc(method, params), |request, add_session_headers| {
                add_session_headers(request)
            });
        let request_with_header = stateless_request.clone().header("mcp-param-region", "us");
        requests.extend([
            request_with_header,
            stateless_request.clone().header("accept", SLOW_PATH_ACCEPT),
            stateless_request,
            legacy_request,
        ]);
    }
    let mut connection = server.connect();
    let mut responses = Vec::from_iter(requests.into_iter().map(|request| {
        let response = connection.send(&request.clone().bearer("bob-token"));
        let content_type = response.header("content-type");
        format!("{} {content_type:?} {}", response.status, response.parse_json())
    }));
    let metrics = read_metrics(&server, "bob-token").body;
    responses.extend(metrics.lines().filter(|line| !line.contains("_seconds")).map(str::to_owned));
    responses
}

fn read_metrics(server: &Server, token: &str) -> Response {
    server.send(&Request::new("GET", "/metrics").bearer(token))
}

#[test]
fn responses_equal_those_of_a_server_without_the_hidden_items() {
    for spec in [SPEC.to_owned(), format!("{SPEC}{CONFIRM_TOOL}")] {
        let public_spec = String::from_iter(
            spec.split_inclusive('\n').filter(|line| !line.ends_with("# hidden\n")),
        );
        let (actual, expected) = (collect_responses(&spec), collect_responses(&public_spec));
        let differences = Vec::from_iter(
            actual.iter().zip(&expected).filter(|(actual, expected)| actual != expected),
        );
        assert!(differences.is_empty(), "{differences:#?}");
        assert_eq!(actual.len(), expected.len());
    }
}

#[test]
fn an_allowed_caller_has_headers_validated_and_metrics_include_the_tool() {
    let (server, _project) = start_server(SPEC);
    let params = json!({"name": "restart_region", "arguments": {"region": "eu"}});
    let request = Request::stateless("tools/call", params).bearer("ada-token");
    assert_eq!(server.send(&request.clone().header("mcp-param-region", "us")).status, 400);
    assert_eq!(server.send(&request.header("mcp-param-region", "eu")).expect_success(), "eu");
    for (token, name) in [
        ("ada-token", "restart_region"),
        ("bob-token-scraper", "restart_region"),
        ("bob-token", ""),
    ] {
        let metrics = read_metrics(&server, token).body;
        assert_contains(&metrics, &format!(r#"tool="{name}",outcome="ok"}} 1"#));
        assert_eq!(metrics.contains("restart_region"), !name.is_empty());
    }
}
