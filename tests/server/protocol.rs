//! Tests MCP over stdio: the connection lifecycle, resources, prompts and notifications.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::{thread::sleep, time::Duration};

use serde_json::{Value, json};

use crate::support::{
    Client, MockResponse, MockUpstream, Project, ServerMode, assert_contains_all,
};
use crate::{build_api_spec, build_get_thing_tool, serve_tools};

const LIBRARY_SPEC: &str = r#"
instructions: Ask before adding.
tools:
  add_book: {description: Adds a book., http: {method: POST, path: /books}}
  count_books: {description: Counts the books., value: 3}
resources:
  shelf: {uri: "books://shelf", description: The shelf., mime_type: text/markdown, text: "Two rows"}
  page:
    uri: "books://{+title}/page/{number}"
    description: One page.
    input: { number: { type: integer } }
    value: { title: "{{ input.title }}", next: "{{ input.number + 1 }}" }
  loans: {uri: "books://loans", description: The loans., watch: 100ms, http: {path: /loans}}
prompts:
  review:
    description: Reviews a book.
    input:
      tone: { type: string, enum: [kind, keen, harsh] }
      brief: { type: boolean, optional: true }
    messages:
      - { role: user, text: "Be {{ input.tone }}{% if input.brief %} and brief{% endif %}." }
      - { role: assistant, text: Gladly. }
"#;

fn serve_library() -> (Project, Client) {
    let request_count = AtomicUsize::new(0);
    let api = MockUpstream::new(move |_| {
        MockResponse::json(200, request_count.fetch_add(1, Ordering::SeqCst))
    });
    let project = Project::new(&build_api_spec(LIBRARY_SPEC));
    let client =
        project.connect(ServerMode::Served, &[("API_URL", &api.url), ("API_TOKEN", "token")]);
    (project, client)
}

#[test]
fn every_protocol_version_is_supported() {
    let project = Project::new(&build_api_spec(LIBRARY_SPEC));
    for version in ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"] {
        let params = json!({"protocolVersion": version, "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}});
        let initialize_result =
            Client::spawn(&mut project.create_server_command(ServerMode::Served))
                .request_result("initialize", params);
        assert_eq!(
            [
                &initialize_result["protocolVersion"],
                &initialize_result["serverInfo"]["name"],
                &initialize_result["instructions"]
            ],
            [version, "case", "Ask before adding."]
        );
    }
    let meta = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}});
    let list_response = Client::spawn(&mut project.create_server_command(ServerMode::Served))
        .request_result("tools/list", json!({"_meta": meta}));
    assert_eq!(
        (&list_response["resultType"], list_response["tools"].as_array().unwrap().len()),
        (&json!("complete"), 2)
    );
}

#[test]
fn calls_require_no_handshake_and_complete_after_stdin_eof() {
    let api = MockUpstream::new(|_| {
        // Sleep for longer than the 5 s shutdown timeout of rmcp's stdio transport.
        sleep(Duration::from_millis(5500));
        MockResponse::json(200, json!({"late": true}))
    });
    let project = Project::new(&build_api_spec(&format!("tools:\n  {}", build_get_thing_tool(""))));
    let mut client = Client::spawn(
        project
            .create_server_command(ServerMode::Served)
            .env("API_URL", &api.url)
            .env("API_TOKEN", "token"),
    );
    let id = client.start_request("tools/call", json!({"name": "get_thing"}));
    client.close();
    assert_eq!(client.wait_for_response(id)["result"]["structuredContent"], json!({"late": true}));
}

#[test]
fn malformed_lines_return_errors_without_stopping_the_server() {
    let (_project, mut client) = serve_library();
    for (line, error_code) in [
        ("{oops", -32700),
        (r#"{"id":7}"#, -32600),
        ("[]", -32600),
        (r#"{"jsonrpc":"2.0","id":8,"method":"nope"}"#, -32601),
    ] {
        client.send(&line);
        assert_eq!(client.receive_message()["error"]["code"], error_code, "{line}");
    }
    let error = client.send_request("tools/call", json!({"name": "count_book"}))["error"].take();
    assert_eq!(
        error,
        json!({"code": -32602, "message": "There is no tool `count_book`. Did you mean `count_books`?"})
    );
}

#[test]
fn request_with_a_result_field_is_rejected() {
    let (_project, mut client) = serve_library();
    let params = json!({"name": "count_books"});
    client.send(
        &json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params, "result": {}}),
    );
    assert_eq!(client.receive_message()["error"]["code"], -32600);
}

#[test]
fn oversized_message_stops_the_server() {
    use std::{io::Write, process::Stdio};
    let project = Project::new(&build_api_spec(LIBRARY_SPEC));
    let mut server = project.create_server_command(ServerMode::Served);
    let mut server = server.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut input = server.stdin.take().unwrap();
    let written_megabytes =
        (0..100).take_while(|_| input.write_all(&vec![b'x'; 1_000_000]).is_ok());
    assert_eq!(written_megabytes.count(), 64);
    let log = server.wait_with_output().unwrap().stderr;
    assert_contains_all(&String::from_utf8_lossy(&log), &["exceeds the limit of 64000000 bytes"]);
}

#[test]
fn batch_returns_one_array() {
    let (_project, mut client) = serve_library();
    client.send(&json!([{"jsonrpc": "2.0", "id": "a", "method": "ping"}, {"jsonrpc": "2.0", "id": "b", "method": "tools/list"}]));
    let mut ids: Vec<String> = client
        .receive_message()
        .as_array()
        .unwrap()
        .iter()
        .map(|response| response["id"].to_string())
        .collect();
    ids.sort();
    assert_eq!(ids, ["\"a\"", "\"b\""]);
}

#[cfg(unix)]
#[test]
fn a_signal_shuts_down_the_server_cleanly_with_a_call_in_flight() {
    use rustix::process::{Pid, Signal, kill_process};
    for signal in [Signal::INT, Signal::TERM] {
        let mut client = serve_tools(
            &build_get_thing_tool(""),
            &MockUpstream::new(|_| MockResponse::no_response()),
        );
        client.start_request("tools/call", json!({"name": "get_thing"}));
        client.list_tools();
        kill_process(Pid::from_child(&client.child), signal).unwrap();
        assert_eq!(client.child.wait().unwrap().code(), Some(0));
    }
}

#[test]
fn closed_stdout_stops_the_server() {
    use std::{io::Write, process::Stdio};
    let project = Project::new(&build_api_spec(LIBRARY_SPEC));
    let mut server = project
        .create_server_command(ServerMode::Served)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut input = server.stdin.take().unwrap();
    (0..600).for_each(|id| {
        writeln!(input, "{}", json!({"jsonrpc": "2.0", "id": id, "method": "tools/list"})).unwrap()
    });
    drop(server.stdout.take());
    assert!(server.wait().unwrap().success());
}

#[test]
fn read_only_hides_and_rejects_writes() {
    let project = Project::new(&build_api_spec(LIBRARY_SPEC));
    let mut client =
        Client::spawn(project.create_server_command(ServerMode::Served).arg("--read-only"));
    assert_eq!(
        client.list_tools().iter().map(|tool| &tool["name"]).collect::<Vec<_>>(),
        ["count_books"]
    );
    assert_contains_all(&client.call_tool_err("add_book", json!({})), &["read-only"]);
}

#[test]
fn resources_are_listed_and_read_with_typed_variables() {
    let (_project, mut client) = serve_library();
    let collect_uris = |list_result: Value, key: &str, field: &str| {
        list_result[key]
            .as_array()
            .unwrap()
            .iter()
            .map(|entry| entry[field].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(
        collect_uris(client.request_result("resources/list", json!({})), "resources", "uri"),
        ["books://shelf", "books://loans"]
    );
    assert_eq!(
        collect_uris(
            client.request_result("resources/templates/list", json!({})),
            "resourceTemplates",
            "uriTemplate"
        ),
        ["books://{+title}/page/{number}"]
    );
    let mut read_resource = |uri: &str| client.send_request("resources/read", json!({"uri": uri}));
    assert_eq!(
        read_resource("books://shelf")["result"]["contents"],
        json!([{"uri": "books://shelf", "mimeType": "text/markdown", "text": "Two rows"}])
    );
    assert_eq!(
        read_resource("books://a/b%20c/page/4")["result"]["contents"][0]["text"],
        r#"{"title":"a/b c","next":5}"#
    );
    assert_eq!(read_resource("books://a/page/four")["error"]["code"], -32602);
    assert_eq!(read_resource("books://attic")["error"]["code"], -32002);
}

#[test]
fn prompt_arguments_are_converted_and_completed() {
    let (_project, mut client) = serve_library();
    let mut get_prompt = |arguments: Value| {
        client.request_result("prompts/get", json!({"name": "review", "arguments": arguments}))["messages"]
            .take()
    };
    assert_eq!(
        get_prompt(json!({"tone": "kind", "brief": "true"}))[0]["content"]["text"],
        "Be kind and brief."
    );
    assert_eq!(
        get_prompt(json!({"tone": "kind", "brief": "false"}))[0]["content"]["text"],
        "Be kind."
    );
    assert_eq!(
        get_prompt(json!({"tone": "kind", "brief": ""}))[1],
        json!({"role": "assistant", "content": {"type": "text", "text": "Gladly."}})
    );
    let params = json!({"ref": {"type": "ref/prompt", "name": "review"}, "argument": {"name": "tone", "value": "K"}});
    assert_eq!(
        client.request_result("completion/complete", params)["completion"]["values"],
        json!(["kind", "keen"])
    );
}

#[test]
fn both_subscription_methods_notify_of_resource_updates() {
    let meta = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}});
    let listen_params =
        json!({"notifications": {"resourceSubscriptions": ["books://loans"]}, "_meta": meta});
    for (method, params) in [
        ("resources/subscribe", json!({"uri": "books://loans"})),
        ("subscriptions/listen", listen_params),
    ] {
        let (_project, mut client) = serve_library();
        client.start_request(method, params);
        assert_eq!(
            client
                .wait_for_message(|message| message["method"] == "notifications/resources/updated")
                ["params"]["uri"],
            "books://loans"
        );
        client.close();
    }
}

#[test]
fn thousands_of_pipelined_calls_all_complete() {
    let api = MockUpstream::new(|request| MockResponse::json(200, json!({"path": request.target})));
    let tool = "get_item: {description: Gets it., input: {n: {type: integer}}, http: {path: '/{{ input.n }}'}, limits: {timeout: 5m}}";
    let mut client = serve_tools(tool, &api);
    let ids: Vec<u64> = (0..3000)
        .map(|index| {
            client
                .start_request("tools/call", json!({"name": "get_item", "arguments": {"n": index}}))
        })
        .collect();
    for (index, id) in ids.into_iter().enumerate() {
        assert_eq!(
            client.wait_for_response(id)["result"]["structuredContent"]["path"],
            format!("/{index}")
        );
    }
}

#[test]
fn duplicate_request_id_is_rejected() {
    let mut client =
        serve_tools(&build_get_thing_tool(""), &MockUpstream::new(|_| MockResponse::no_response()));
    let id = client.start_request("tools/call", json!({"name": "get_thing"}));
    client.send(&json!({"jsonrpc": "2.0", "id": id, "method": "tools/list"}));
    assert_eq!(client.receive_message()["error"]["code"], -32600);
}

#[test]
fn closing_stdin_fails_a_pending_elicitation() {
    let mut client =
        serve_tools(&build_get_thing_tool("confirm: Sure?"), &MockUpstream::json(json!({})));
    client.initialize(json!({"elicitation": {}}));
    let id = client.start_request("tools/call", json!({"name": "get_thing"}));
    assert_eq!(client.receive_message()["method"], "elicitation/create");
    client.close();
    assert_contains_all(
        &client.wait_for_response(id).to_string(),
        &["Nothing was done", "closed stdin"],
    );
}

#[test]
fn resource_list_includes_only_files_valid_for_the_input_schema() {
    let project = Project::empty();
    ["public-a", "private-b"]
        .into_iter()
        .for_each(|name| project.write(&format!("pages/{name}"), name));
    let resource = "{uri: 'pages://{name}', input: {name: {type: string, pattern: '^public-'}}, file: {path: '{{ input.name }}'}}";
    let sources = json!({"pages": {"directory": project.resolve_path("pages")}});
    project.write(
        "mcpgen.yaml",
        format!("mcpgen: 1\nname: pages\nsources: {sources}\nresources: {{page: {resource}}}"),
    );
    let listed_resources = project
        .connect(ServerMode::Served, &[])
        .request_result("resources/list", json!({}))["resources"]
        .take();
    assert_eq!(listed_resources, json!([{"uri": "pages://public-a", "name": "public-a"}]));
}

#[test]
fn read_only_applies_to_resources_and_prompts() {
    let api = MockUpstream::json(json!({}));
    let write_declarations = "resources: {wipe: {uri: 'db://wipe', http: {method: DELETE, path: /}}}\nprompts: {wipe: {messages: [{http: {method: DELETE, path: /}}]}}";
    let project = Project::new(&build_api_spec(write_declarations));
    let mut client = Client::spawn(
        project
            .create_server_command(ServerMode::Served)
            .arg("--read-only")
            .env("API_URL", &api.url)
            .env("API_TOKEN", "token"),
    );
    for (list_key, method, params) in [
        ("resources", "resources/read", json!({"uri": "db://wipe"})),
        ("prompts", "prompts/get", json!({"name": "wipe"})),
    ] {
        assert_eq!(
            client.request_result(&format!("{list_key}/list"), json!({}))[list_key],
            json!([])
        );
        assert_contains_all(
            &client.send_request(method, params)["error"].to_string(),
            &["read-only"],
        );
    }
    assert!(api.get_requests().is_empty());
}

#[test]
fn a_cancelled_call_has_no_response_and_its_id_can_be_reused() {
    let api = MockUpstream::new(|_| MockResponse::no_response());
    let mut client = serve_tools(&build_get_thing_tool(""), &api);
    let call = json!({"jsonrpc": "2.0", "id": "a", "method": "tools/call", "params": {"name": "get_thing"}});
    let cancel_notification = json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": "a"}});
    let list_request = json!({"jsonrpc": "2.0", "id": "a", "method": "tools/list"});
    client.send(&format!("{call}\n{cancel_notification}\n{list_request}"));
    assert_eq!(client.receive_message()["result"]["tools"][0]["name"], "get_thing");
    client.request_result("ping", json!({}));
    assert_eq!(client.pending_messages, [] as [Value; 0]);
}

/// Node.js uses sockets for a child process's stdin and stdout.
#[cfg(unix)]
#[test]
fn stdin_and_stdout_may_be_sockets() {
    use std::io::{Read, Write};
    use std::os::{fd::OwnedFd, unix::net::UnixStream};

    let project = Project::new(
        "mcpgen: 1\nname: case\nlimits: {result_chars: 1000000}\ntools: {fill: {description: Fills., value: \"{{ 'x' * 900000 }}\"}}",
    );
    let [(mut input, stdin), (mut output, stdout)] = [(); 2].map(|()| UnixStream::pair().unwrap());
    let mut server = project
        .create_server_command(ServerMode::Served)
        .stdin(OwnedFd::from(stdin))
        .stdout(OwnedFd::from(stdout))
        .spawn()
        .unwrap();
    let call =
        json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "fill"}});
    writeln!(input, "{call}").unwrap();
    drop(input);
    let mut line = String::new();
    output.read_to_string(&mut line).unwrap();
    let response: Value = serde_json::from_str(&line).unwrap();
    assert_eq!(response["result"]["content"][0]["text"].as_str().map(str::len), Some(900_000));
    assert!(server.wait().unwrap().success());
}
