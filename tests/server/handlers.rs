//! Tests Rust handlers and input requests to the client, in one compiled crate.

use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::redaction::{DECLARATIONS, check_redaction_rules};
use crate::support::{
    Client, MockUpstream, Project, ServerMode, assert_contains_all, get_result_text,
};
use crate::{TOKEN, build_api_spec};

const TOOLS: &str = r#"
tools:
  place_order:
    description: Reserves an item, asks how many, and pays.
    input: { item: { type: string } }
    limits: { timeout: 1s }
    rust: true
  add_payment: { description: Pays., input: { count: { type: integer } }, http: { method: POST, path: /pay, json: "{{ input }}" } }
  drop_orders: { description: Drops them., input: { why: { type: string } }, confirm: "Drop for {{ input.why }}?", http: { method: DELETE, path: /orders } }
  report_work: { description: Reports as it goes., input: { panic: { type: boolean } }, rust: true }
  write_later: { description: Is still a stub., rust: true }
  count_pages: { description: Counts partial data., input: { mode: { type: string } }, rust: true }
  list_pages: { steps: [{ http: { path: /pages, query: { page: "{{ previous.round }}" } }, repeat: { until: false, max: 2 } }] }
"#;

const PLACE_ORDER_HANDLER: &str = r#"
use crate::inputs::place_order::Input;
use crate::runtime::handler::{Context, Reply, Result, UserAnswer, json};
use crate::runtime::http::Http;

pub async fn run(input: Input, context: Context) -> Result<Reply> {
    let reserve = Http::new("api", "POST", "/reserve/{{ input.item }}");
    let hold = context.run(reserve, json!({"item": input.item})).await?;
    let form = json!({"type": "object", "properties": {"count": {"type": "integer"}}, "required": ["count"]});
    let UserAnswer::Accepted(answer) = context.ask_user("count", "How many?", form).await? else {
        return Err("No order, then.".into());
    };
    context.call("add_payment", answer).await?;
    let thanks = context.ask_model("thanks", "Say thanks.", 10).await?;
    Ok(format!("{thanks} {}", hold["id"]).into())
}
"#;

const REPORT_WORK_HANDLER: &str = r#"
use crate::inputs::report_work::Input;
use crate::runtime::handler::{Context, Level, Reply, Result};

pub async fn run(input: Input, context: Context) -> Result<Reply> {
    assert!(!input.panic, "out of cheese");
    context.log(Level::Debug, "too quiet").await;
    context.log(Level::Warning, context.env("API_TOKEN")?).await;
    context.progress(1.0, Some(2.0), "half").await;
    Ok("first build".into())
}
"#;

const COUNT_PAGES_HANDLER: &str = r#"
use crate::inputs::count_pages::Input;
use crate::runtime::handler::{Context, Reply, Result, json};

pub async fn run(input: Input, context: Context) -> Result<Reply> {
    let pages = context.call("list_pages", json!({})).await?;
    match input.mode.as_str() {
        "error" => Err("Not found.".into()),
        "secret" => Ok(Reply::text("File:").and(Reply::bytes("application/zip", context.env("API_TOKEN")?))),
        _ => Ok(Reply::from(pages).and(Reply::bytes("image/png", *b"GIF89a"))),
    }
}
"#;

static PROJECT: LazyLock<Project> = LazyLock::new(|| create_project("handlers"));

fn create_project(name: &str) -> Project {
    let project = Project::named(name);
    project.write(
        "mcpgen.yaml",
        build_api_spec(&format!("{TOOLS}{DECLARATIONS}"))
            .replace("name: case", &format!("name: {name}")),
    );
    project.write("src/handlers/place_order.rs", PLACE_ORDER_HANDLER);
    project.write("src/handlers/report_work.rs", REPORT_WORK_HANDLER);
    project.write("src/handlers/count_pages.rs", COUNT_PAGES_HANDLER);
    project
}

fn start_server() -> (Client, MockUpstream) {
    let api = MockUpstream::json(json!({"id": 7}));
    (
        Client::spawn(
            PROJECT
                .create_server_command(ServerMode::Compiled)
                .env("API_URL", &api.url)
                .env("API_TOKEN", TOKEN),
        ),
        api,
    )
}

fn get_request_targets(api: &MockUpstream) -> Vec<String> {
    api.get_requests().into_iter().map(|request| request.target).collect()
}

fn create_count_response(count_value: Value) -> Value {
    json!({"action": "accept", "content": {"count": count_value}})
}

fn create_sampling_response() -> Value {
    json!({"role": "assistant", "model": "m", "content": {"type": "text", "text": "Thanks!"}})
}

fn respond_to_request(client: &mut Client, method: &str, result: Value) -> Value {
    let input_request = client.wait_for_message(|message| message["method"] == method);
    client.send(&json!({"jsonrpc": "2.0", "id": input_request["id"], "result": result}));
    input_request["params"].clone()
}

/// Runs one round trip of a call under protocol version 2026-07-28, with responses to the previous
/// round trip's input requests.
fn send_call_round(
    client: &mut Client,
    tool: &str,
    arguments: &Value,
    previous_response: &Value,
    input_responses: Value,
) -> Value {
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {"elicitation": {}, "sampling": {}},
    });
    let mut params = json!({"name": tool, "arguments": arguments, "_meta": meta, "inputResponses": input_responses, "requestState": previous_response["result"]["requestState"]});
    params.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    client.send_request("tools/call", params)
}

#[test]
fn waiting_for_a_legacy_client_is_excluded_from_the_timeout() {
    let (mut client, api) = start_server();
    client.initialize(json!({"elicitation": {}, "sampling": {}}));
    let id = client
        .start_request("tools/call", json!({"name": "place_order", "arguments": {"item": "a/b"}}));
    std::thread::sleep(std::time::Duration::from_millis(1500));
    assert_eq!(
        respond_to_request(&mut client, "elicitation/create", create_count_response(json!(2)))["message"],
        "How many?"
    );
    respond_to_request(&mut client, "sampling/createMessage", create_sampling_response());
    assert_eq!(get_result_text(&client.wait_for_response(id)["result"]), "Thanks! 7");
    assert_eq!(
        (get_request_targets(&api), api.get_last_request().parse_json()),
        (vec!["/reserve/a%2Fb".into(), "/pay".into()], json!({"count": 2}))
    );
}

#[test]
fn a_replayed_handler_does_not_repeat_writes() {
    let (mut client, api) = start_server();
    let mut call_next_round = |previous_response: &Value, input_responses: Value| {
        send_call_round(
            &mut client,
            "place_order",
            &json!({"item": "tea"}),
            previous_response,
            input_responses,
        )
    };
    let first_result = call_next_round(&Value::Null, Value::Null);
    assert_eq!(first_result["result"]["inputRequests"]["count"]["method"], "elicitation/create");
    let repeated_request =
        call_next_round(&first_result, json!({"count": create_count_response(json!("many"))}));
    assert!(repeated_request["result"]["inputRequests"]["count"].is_object());
    let second_result =
        call_next_round(&repeated_request, json!({"count": create_count_response(json!(2))}));
    assert_eq!(
        get_result_text(
            &call_next_round(&second_result, json!({"thanks": create_sampling_response()}))["result"]
        ),
        "Thanks! 7"
    );

    let replay_response =
        call_next_round(&repeated_request, json!({"count": create_count_response(json!(2))}));
    assert_contains_all(&replay_response["error"].to_string(), &["already used for a write"]);
    let stateless_result =
        call_next_round(&Value::Null, json!({"count": create_count_response(json!(2))}));
    assert_contains_all(&stateless_result["error"].to_string(), &["without the `requestState`"]);
    assert_eq!(get_request_targets(&api), ["/reserve/tea", "/pay"]);
}

#[test]
fn confirmation_is_valid_only_for_the_call_that_requested_it() {
    let (mut client, api) = start_server();
    let (reason_arguments, accept_response) =
        (json!({"why": "tests"}), json!({"mcpgen.confirm": {"action": "accept"}}));
    let first_response =
        send_call_round(&mut client, "drop_orders", &reason_arguments, &Value::Null, Value::Null);
    assert_eq!(
        first_response["result"]["inputRequests"]["mcpgen.confirm"]["params"]["message"],
        "Drop for tests?"
    );
    let mut altered_response = first_response.clone();
    altered_response["result"]["requestState"] =
        format!("AAAA{}", first_response["result"]["requestState"].as_str().unwrap()).into();
    for (arguments, previous_response) in [
        (&json!({"why": "fun"}), &first_response),
        (&reason_arguments, &altered_response),
        (&reason_arguments, &Value::Null),
    ] {
        assert_eq!(
            send_call_round(
                &mut client,
                "drop_orders",
                arguments,
                previous_response,
                accept_response.clone()
            )["error"]["code"],
            -32602
        );
    }
    assert!(api.get_requests().is_empty());
    assert_eq!(
        send_call_round(
            &mut client,
            "drop_orders",
            &reason_arguments,
            &first_response,
            accept_response
        )["result"]["isError"],
        false
    );
    assert_eq!(get_request_targets(&api), ["/orders"]);
}

#[test]
fn no_action_runs_when_confirmation_is_declined_or_unsupported() {
    let (mut client, api) = start_server();
    client.initialize(json!({}));
    assert_contains_all(
        &client.call_tool_err("drop_orders", json!({"why": "x"})),
        &["Nothing was done", "elicitation"],
    );
    client.initialize(json!({"elicitation": {}}));
    let id = client
        .start_request("tools/call", json!({"name": "drop_orders", "arguments": {"why": "x"}}));
    respond_to_request(&mut client, "elicitation/create", json!({"action": "decline"}));
    assert_contains_all(
        &get_result_text(&client.wait_for_response(id)["result"]),
        &["did not confirm"],
    );
    assert!(api.get_requests().is_empty());
}

#[test]
fn stub_or_panic_is_an_error_and_the_server_keeps_running() {
    let (mut client, _api) = start_server();
    assert_contains_all(
        &client.call_tool_err("write_later", json!({})),
        &["not implemented", "write_later.rs"],
    );
    assert_contains_all(
        &client.call_tool_err("report_work", json!({"panic": true})),
        &["panicked: out of cheese"],
    );
    client.request_result("tools/call", json!({"name": "report_work", "arguments": {"panic": false}, "_meta": {"progressToken": "p"}}));
    let pending_messages: Vec<&Value> =
        client.pending_messages.iter().map(|notification| &notification["params"]).collect();
    assert_eq!(
        pending_messages,
        [
            &json!({"level": "warning", "data": "[redacted]"}),
            &json!({"progressToken": "p", "progress": 1.0, "total": 2.0, "message": "half"})
        ]
    );
}

#[test]
fn call_test_and_watch_build_the_crate() {
    let project = create_project("rebuilt");
    let tests = "tests:\n  - { call: report_work, input: { panic: false }, expect: { text: first build } }\n";
    project.write("mcpgen.yaml", project.read("mcpgen.yaml") + tests);
    assert_contains_all(&project.run_mcpgen(&["test"]).assert_exit_code(0).stdout, &["1 passed"]);
    assert_eq!(
        project
            .run_mcpgen(&["call", "place_order", "item=tea", "--dry-run"])
            .assert_exit_code(0)
            .stdout,
        "A Rust handler would run.\n"
    );

    let mut client = Client::spawn(
        project.create_server_command(ServerMode::Served).arg("--watch").env("API_TOKEN", TOKEN),
    );
    client.initialize(json!({}));
    project.write("src/handlers/report_work.rs", "not Rust");
    client.wait_for_log("Still serving the last valid version");
    assert_eq!(client.call_tool_ok("report_work", json!({"panic": false})), "first build");
    project.write("src/handlers/report_work.rs", REPORT_WORK_HANDLER.replace("first", "second"));
    client.wait_for_message(|message| message["method"] == "notifications/tools/list_changed");
    assert_eq!(client.call_tool_ok("report_work", json!({"panic": false})), "second build");
    assert!(
        client.pending_messages.iter().all(|message| message.get("id").is_none()),
        "{:?}",
        client.pending_messages
    );
    client.close();
}

#[test]
fn compiled_server_follows_the_redaction_rules() {
    check_redaction_rules(&PROJECT, ServerMode::Compiled);
}

#[test]
fn handler_result_preserves_notices_and_its_bytes_are_scanned_for_secrets() {
    let (mut client, _api) = start_server();
    let result = client.call_tool("count_pages", json!({"mode": "image"}));
    assert_eq!(result["content"][1]["mimeType"], "image/gif");
    assert_contains_all(&result.to_string(), &["Incomplete"]);
    let error = client.call_tool_err("count_pages", json!({"mode": "error"}));
    assert_contains_all(&error, &["Not found.", "Incomplete"]);
    assert_contains_all(
        &client.call_tool_err("count_pages", json!({"mode": "secret"})),
        &["withheld"],
    );
}
