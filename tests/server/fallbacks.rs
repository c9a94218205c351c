//! Undecodable input and incomplete lists are reported, not ignored.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use mcpgen::runtime::{Change, Env, Manifest, ReloadableServer, launch, protocol::Session};
use rmcp::{service::serve_directly, transport::OneshotTransport};
use serde_json::{Value, json};

use crate::support::{Client, Project, ServerMode, assert_contains};

const SPEC: &str = r#"
mcpgen: 1
name: fallbacks
env:
  ROOT: { optional: true }
  STAGE: { default: production }
sources:
  files: { directory: "{{ env.ROOT }}", limits: { rows: 2 } }
tools:
  list_files: { description: Lists the files., file: { list: true } }
  read_file: { description: Reads a file., input: { path: { type: string } }, file: { path: "{{ input.path }}" } }
  drop_table: { description: Drops the table., confirm: Really?, text: dropped }
resources:
  page: { uri: "pages://{name}", file: { path: "{{ input.name }}.md" } }
  query: { uri: "query://{name}{?tag}", value: "{{ input }}" }
"#;

fn serve_files(files: &[(&str, &[u8])]) -> (Project, Client) {
    let project = Project::new(SPEC);
    files.iter().for_each(|(name, bytes)| project.write(&format!("root/{name}"), bytes));
    let client = project
        .connect(ServerMode::Served, &[("ROOT", project.resolve_path("root").to_str().unwrap())]);
    (project, client)
}

fn build_stateless_meta() -> Value {
    json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {"elicitation": {}},
    })
}

#[cfg(unix)]
#[test]
fn non_utf8_variable_does_not_select_its_default() {
    use std::{ffi::OsStr, os::unix::ffi::OsStrExt};
    let project = Project::new(SPEC);
    let mut server = project.create_server_command(ServerMode::Served);
    let output = crate::support::CommandOutput::from_command(
        server.env("STAGE", OsStr::from_bytes(b"t\xe9st")),
    );
    assert_contains(&output.assert_exit_code(1).stderr, "STAGE is not valid UTF-8");
}

#[cfg(target_os = "linux")]
#[test]
fn listings_count_non_utf8_names() {
    use std::{ffi::OsStr, os::unix::ffi::OsStrExt};
    let (project, mut client) = serve_files(&[("a.md", b"a")]);
    assert_eq!(client.request_result("resources/list", json!({})).get("_meta"), None);
    std::fs::write(project.resolve_path("root").join(OsStr::from_bytes(b"caf\xe9.md")), "")
        .unwrap();
    assert_contains(&client.call_tool_ok("list_files", json!({})), "not valid UTF-8: 1.");
    let resource_list = client.request_result("resources/list", json!({}));
    assert_contains(&resource_list["_meta"]["mcpgen/warnings"].to_string(), "not valid UTF-8: 1.");
}

#[test]
fn resource_list_warns_only_above_the_row_limit() {
    let (project, mut client) = serve_files(&[("a.md", b""), ("b.md", b""), ("c.txt", b"")]);
    assert_eq!(client.request_result("resources/list", json!({})).get("_meta"), None);
    project.write("root/d.md", "");
    let listed_resources = client.request_result("resources/list", json!({}));
    assert_eq!(listed_resources["resources"].as_array().unwrap().len(), 2);
    assert_contains(
        &listed_resources["_meta"]["mcpgen/warnings"].to_string(),
        "exceeds the limit of 2",
    );
}

#[test]
fn failed_resource_list_is_not_an_empty_list() {
    let (_project, mut client) = serve_files(&[]);
    let response = client.send_request("resources/list", json!({}));
    assert_contains(&response["error"].to_string(), "Cannot open the directory");
}

#[test]
fn undecodable_text_file_has_a_notice() {
    let (_project, mut client) = serve_files(&[("latin1.txt", b"caf\xe9")]);
    assert_contains(&client.call_tool_ok("read_file", json!({"path": "latin1.txt"})), "not UTF-8");
}

#[test]
fn resource_uri_variables_are_never_altered_or_dropped() {
    let (_project, mut client) = serve_files(&[]);
    let mut read_resource = |uri: &str| client.send_request("resources/read", json!({"uri": uri}));
    for uri in ["query://caf%E9", "query://a?tag=%E9", "query://a?tag=1&tag=2"] {
        assert_eq!(read_resource(uri)["error"]["code"], -32002, "{uri}");
    }
    assert_contains(
        read_resource("query://a?tag")["result"]["contents"][0]["text"].as_str().unwrap(),
        r#""tag":"""#,
    );
}

#[test]
fn completion_of_an_unknown_argument_is_an_error() {
    let (_project, mut client) = serve_files(&[]);
    let mut complete_argument = |name: &str| {
        let reference = json!({"type": "ref/resource", "uri": "pages://{name}"});
        client.send_request(
            "completion/complete",
            json!({"ref": reference, "argument": {"name": name, "value": ""}}),
        )
    };
    assert_eq!(complete_argument("name")["result"]["completion"]["values"], json!([]));
    assert_contains(&complete_argument("nmae")["error"].to_string(), "`nmae`");
}

#[test]
fn short_state_key_is_an_error() {
    let project = Project::new(SPEC);
    let mut client = Client::spawn(
        project.create_server_command(ServerMode::Served).env("MCP_STATE_KEY", "short"),
    );
    let result = client.request_result(
        "tools/call",
        json!({"name": "drop_table", "_meta": build_stateless_meta()}),
    );
    assert_contains(&result.to_string(), "MCP_STATE_KEY must have at least 32");
}

#[test]
fn dropped_log_lines_are_counted() {
    const CALL_COUNT: usize = 8;
    let project = Project::new(SPEC);
    let mut command = project.create_server_command(ServerMode::Served);
    command.env("MCP_LOG", "arguments").stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut server = command.stderr(Stdio::piped()).spawn().unwrap();
    let mut stdin = server.stdin.take().unwrap();
    let mut responses = BufReader::new(server.stdout.take().unwrap()).lines();
    // Each log line fills the log buffer, and stderr is not being read yet.
    let params = json!({"name": "list_files", "arguments": {"padding": "x".repeat(1 << 20)}});
    for id in 0..CALL_COUNT {
        let request = json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params});
        stdin.write_all(format!("{request}\n").as_bytes()).unwrap();
        responses.next().unwrap().unwrap();
    }
    drop(stdin);
    let log = String::from_utf8(server.wait_with_output().unwrap().stderr).unwrap();
    let dropped_count = CALL_COUNT - log.matches("tools/call").count();
    assert!(log.contains(&format!("\"{dropped_count} log lines were dropped")));
}

#[test]
fn subscriptions_over_the_limit_are_not_acknowledged() {
    let (_project, mut client) = serve_files(&[]);
    let uris = Vec::from_iter((0..1001).map(|index| format!("query://{index}")));
    let params =
        json!({"notifications": {"resourceSubscriptions": uris}, "_meta": build_stateless_meta()});
    client.start_request("subscriptions/listen", params);
    let accepted_subscriptions =
        &client.receive_message()["params"]["notifications"]["resourceSubscriptions"];
    assert_eq!(accepted_subscriptions, &json!(uris[..1000]));
}

#[tokio::test]
async fn change_lost_to_a_channel_overflow_is_still_notified() {
    let state = launch::create_state(
        Manifest::new("changing", "1.0.0"),
        launch::NO_HANDLERS,
        Env::default(),
    )
    .unwrap();
    let reloadable_server = Arc::new(ReloadableServer::with_reload(state));
    let params =
        json!({"notifications": {"toolsListChanged": true}, "_meta": build_stateless_meta()});
    let request =
        json!({"jsonrpc": "2.0", "id": 1, "method": "subscriptions/listen", "params": params});
    let (transport, mut messages) = OneshotTransport::new(serde_json::from_value(request).unwrap());
    let _service = serve_directly(Session::new(reloadable_server.clone()), transport, None);
    messages.recv().await.expect("the acknowledgement");
    // The subscription starts after its acknowledgement, so the announcements repeat until the
    // subscription is active.
    let overflow_channel = async {
        loop {
            reloadable_server.broadcast_change(Change::Tools);
            (0..100).for_each(|_| {
                reloadable_server.broadcast_change(Change::Resource("other://".to_owned()))
            });
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    let message = tokio::select! {
        message = tokio::time::timeout(Duration::from_secs(30), messages.recv()) => message.unwrap(),
        () = overflow_channel => unreachable!(),
    };
    assert_eq!(json!(message)["method"], "notifications/tools/list_changed");
}
