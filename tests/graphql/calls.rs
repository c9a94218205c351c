//! Tests requests, responses, retries, dry runs and mocks against a scripted endpoint.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::create_project;
use crate::support::{
    Client, MockResponse, MockUpstream, Project, ServerMode, assert_contains, assert_contains_all,
};

const INDETERMINATE_WRITE_MESSAGE: &str = "may have happened";

fn connect_client(api: &MockUpstream, spec_suffix: &str) -> (Project, Client) {
    let project = create_project(&format!("url: '{}/graphql'", api.url), spec_suffix);
    let client = project.connect(ServerMode::Served, &[]);
    (project, client)
}

#[test]
fn arguments_are_sent_as_variables_and_data_is_the_result() {
    let api = MockUpstream::new(|_| {
        MockResponse::json(200, r#"{"data": {"createIssue": {"id": 12345678901234567890}}}"#)
    });
    let (_project, mut client) = connect_client(&api, "");
    let variables =
        json!({"input": {"title": "\") { id } deleteIssue(id: 1) #", "assignee": null}});
    let result = client.call_tool_ok("create_issue", variables.clone());
    assert_eq!(result, r#"{"createIssue":{"id":12345678901234567890}}"#);
    let (request, body) = (api.get_last_request(), api.get_last_request().parse_json());
    assert_eq!((&*request.method, &*request.target), ("POST", "/graphql"));
    assert_eq!(request.header("content-type"), Some("application/json"));
    assert_eq!((&body["operationName"], &body["variables"]), (&json!("createIssue"), &variables));
    assert!(!body["query"].as_str().unwrap().contains("deleteIssue"));
}

#[test]
fn invalid_arguments_are_rejected_at_any_depth() {
    let api = MockUpstream::json(json!({"data": {}}));
    let (_project, mut client) = connect_client(&api, "");
    let cases = [
        (
            "all_issues",
            json!({"filter": {"and": [{"and": [{"state": "open"}]}]}}),
            "filter.and.0.and.0.state",
        ),
        ("all_issues", json!({"filter": {"status": "OPEN"}}), "status"),
        ("user", json!({"by": {"id": "1", "login": "ada"}}), "at most 1"),
        ("user", json!({"by": {}}), "at least 1"),
        ("create_issue", json!({"input": null}), "input"),
    ];
    for (tool, arguments, expected) in cases {
        assert_contains(&client.call_tool_err(tool, arguments), expected);
    }
    assert!(api.get_requests().is_empty());
}

#[test]
fn defaults_and_nulls_are_sent_as_the_schema_requires() {
    let api = MockUpstream::json(json!({"data": {}}));
    let (_project, mut client) = connect_client(&api, "");
    let cases = [
        ("all_issues", json!({}), json!({"first": 20})),
        ("all_issues", json!({"last": 2}), json!({"last": 2})),
        ("all_issues", json!({"before": "a"}), json!({"before": "a", "last": 20})),
        ("search", json!({"text": "a", "limit": null}), json!({"text": "a"})),
        ("user", json!({"by": {"id": null, "login": "ada"}}), json!({"by": {"login": "ada"}})),
        ("issue", json!({"id": 7}), json!({"id": 7})),
    ];
    for (tool, arguments, expected) in cases {
        client.call_tool_ok(tool, arguments);
        assert_eq!(api.get_last_request().parse_json()["variables"], expected);
    }
}

#[test]
fn errors_without_data_fail_the_call_and_errors_with_data_add_a_notice() {
    // The endpoint returns the `id` argument as the response body.
    let api = MockUpstream::new(|request| {
        MockResponse::json(200, request.parse_json()["variables"]["id"].as_str().unwrap())
    });
    let (_project, mut client) = connect_client(&api, "");
    let build_arguments = |body: Value| json!({"id": body.to_string()});
    let errors = json!([{"message": "Denied", "path": ["issue", "author"], "extensions": {"code": "FORBIDDEN"}}]);
    for response_data in [json!(null), json!({"issue": null})] {
        let arguments = build_arguments(json!({"data": response_data, "errors": errors}));
        let message = client.call_tool_err("issue", arguments.clone());
        assert_contains_all(&message, &["Denied (at issue.author)", "FORBIDDEN"]);
        assert!(!message.contains(INDETERMINATE_WRITE_MESSAGE), "{message}");
        assert_contains(
            &client.call_tool_err("delete_issue", arguments),
            INDETERMINATE_WRITE_MESSAGE,
        );
    }
    let rejection_message = client.call_tool_err(
        "delete_issue",
        build_arguments(json!({"errors": [{"message": "Invalid"}]})),
    );
    assert!(
        rejection_message.contains("Invalid")
            && !rejection_message.contains(INDETERMINATE_WRITE_MESSAGE),
        "{rejection_message}"
    );
    let partial_response_arguments =
        build_arguments(json!({"data": {"issue": {"title": "Crash"}}, "errors": errors}));
    assert_contains_all(
        &client.call_tool_ok("issue", partial_response_arguments),
        &["Crash", "Incomplete", "Denied"],
    );
    let null_issue_arguments = build_arguments(json!({"data": {"issue": null}, "errors": []}));
    assert_eq!(client.call_tool_ok("issue", null_issue_arguments), r#"{"issue":null}"#);
    for body in ["<html>Sign in</html>", "{}", "[1]", r#"{"data": null}"#, r#"{"data": {"#] {
        assert_contains(
            &client.call_tool_err("issue", json!({"id": body})),
            "not a GraphQL response",
        );
    }
}

#[test]
fn a_query_is_retried_and_a_mutation_is_sent_once() {
    let request_count = AtomicUsize::new(0);
    let api = MockUpstream::new(move |_| match request_count.fetch_add(1, Ordering::Relaxed) {
        1 => MockResponse::json(200, r#"{"data": {"apiVersion": "1"}}"#),
        _ => MockResponse::new(502, "Bad gateway"),
    });
    let (_project, mut client) = connect_client(&api, "");
    assert_eq!(client.call_tool_ok("api_version", json!({})), r#"{"apiVersion":"1"}"#);
    assert!(!client.call_tool_err("api_version", json!({})).contains(INDETERMINATE_WRITE_MESSAGE));
    assert_eq!(api.get_requests().len(), 5);
    assert_contains(
        &client.call_tool_err("delete_issue", json!({"id": "1"})),
        INDETERMINATE_WRITE_MESSAGE,
    );
    assert_eq!(api.get_requests().len(), 6);
}

#[test]
fn a_credential_is_sent_and_redacted_from_errors() {
    let api = MockUpstream::new(|request| {
        let errors = [json!({"message": request.header("authorization")})];
        MockResponse::json(200, json!({"data": {"apiVersion": "1"}, "errors": errors}))
    });
    let project = create_project(
        &format!("url: '{}', auth: {{ bearer: '{{{{ env.TOKEN }}}}' }}", api.url),
        "env: { TOKEN: { secret: true } }",
    );
    let mut client = project.connect(ServerMode::Served, &[("TOKEN", "token-0123456789")]);
    assert_contains(&client.call_tool_ok("api_version", json!({})), "Bearer [redacted]");
    assert_eq!(api.get_last_request().header("authorization"), Some("Bearer token-0123456789"));
}

#[test]
fn the_operation_action_pins_and_renames_variables() {
    let api = MockUpstream::json(json!({"data": {"search": [{"title": "Crash"}]}}));
    let tools = "tools:\n  find_titles:\n    description: Use this to find titles.\n    \
        operation: { id: search, arguments: { limit: 3 }, rename: { text: words } }\n    \
        select: search[].title\n";
    let (_project, mut client) = connect_client(&api, tools);
    assert_eq!(client.call_tool_ok("find_titles", json!({"words": "a"})), r#"["Crash"]"#);
    assert_eq!(api.get_last_request().parse_json()["variables"], json!({"text": "a", "limit": 3}));
    assert!(client.list_tools().iter().all(|tool| tool["name"] != "search"));
}

#[test]
fn search_finds_and_calls_operations() {
    let api = MockUpstream::json(json!({"data": {"issue": {"title": "Crash"}}}));
    let project = create_project(&format!("url: '{}', expose: search", api.url), "");
    let mut client = project.connect(ServerMode::Served, &[]);
    let search_result = client.call_tool("search_tools", json!({"query": "remove an issue"}));
    assert_eq!(search_result["structuredContent"]["tools"][0]["name"], "delete_issue");
    let build_call =
        |name| json!({"name": name, "arguments": {"id": "1"}, "select": "issue.title"});
    assert_contains(&client.call_tool_ok("call_read_tool", build_call("issue")), "Crash");
    client.call_tool_err("call_read_tool", build_call("delete_issue"));
    assert_eq!(api.get_requests().len(), 1);
}

#[test]
fn dry_runs_and_mocks_send_no_request() {
    let api = MockUpstream::json(json!({}));
    let tests = r#"
tests:
  - call: issue
    input: { id: "7" }
    mock: { json: { data: { issue: null } }, sent: '"id":"7"' }
    expect: { json: { issue: null } }
  - call: delete_issue
    input: { id: "7" }
    mock: { http: "POST /graphql?operationName=deleteIssue", json: { errors: [{ message: Denied }] } }
    expect: { error: true, contains: Denied }
  - call: api_version
    mock: { http: POST /graphql, json: { data: { apiVersion: "1" } } }
"#;
    let project = create_project(&format!("url: '{}/graphql'", api.url), tests);
    project.run_mcpgen(&["test"]).assert_exit_code(0);
    let output =
        project.run_mcpgen(&["call", "delete_issue", "id=a7", "--dry-run"]).assert_exit_code(0);
    assert_contains_all(
        &output.stdout,
        &["POST http://127.0.0.1", "mutation deleteIssue", r#""id":"a7""#],
    );
    assert!(api.get_requests().is_empty());
}

#[test]
fn a_compiled_server_calls_the_api_without_a_graphql_parser() {
    let api = MockUpstream::json(json!({"data": {"allIssues": {"totalCount": 2}}}));
    let project = create_project(
        &format!("url: '{}'", api.url),
        "serve: { transports: [stdio] }\ntools:\n  count_issues:\n    description: Use this to count issues.\n    \
         operation: { id: allIssues, arguments: { filter: { state: OPEN } } }\n    select: allIssues.totalCount\n",
    );
    let mut client = project.connect(ServerMode::Compiled, &[]);
    assert_eq!(client.call_tool_ok("count_issues", json!({})), "2");
    assert_eq!(
        api.get_last_request().parse_json()["variables"],
        json!({"filter": {"state": "OPEN"}, "first": 20})
    );
    assert_eq!(client.list_tools(), project.connect(ServerMode::Served, &[]).list_tools());
    assert!(!project.read("Cargo.lock").contains("apollo"));
}
