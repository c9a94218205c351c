//! Tests the official `filesystem` and `everything` servers as sources.

use std::net::{TcpListener, TcpStream};
use std::process::Command;

use serde_json::{Value, json};

use crate::mcp::{create_refreshed_project, kill_process};
use crate::support::{
    Client, CommandOutput, Project, ServerMode, assert_contains, get_result_text,
};
use crate::{start_call, wait_until};

/// Returns a source that writes its process id to the file `process_id` in `directory`.
fn format_source(directory: &Project, argv: Value) -> String {
    let mut command =
        json!(["sh", "-c", r#"echo $$ > "$0"; exec "$@""#, directory.resolve_path("process_id")]);
    command.as_array_mut().unwrap().extend(argv.as_array().unwrap().clone());
    format!("mcp: {{ command: {command} }}")
}

/// Starts a call that lasts `step_count` seconds, and waits for its first progress notification.
fn start_long_call(client: &mut Client, step_count: u32) -> u64 {
    let arguments = json!({"duration": step_count, "steps": step_count});
    let params = json!({"name": "trigger-long-running-operation", "arguments": arguments, "_meta": {"progressToken": "a"}});
    client.pending_messages.clear();
    let id = client.start_request("tools/call", params);
    let progress_notification =
        client.wait_for_message(|message| message["method"] == "notifications/progress");
    assert_eq!(progress_notification["params"]["progressToken"], "a");
    assert_eq!(progress_notification["params"]["total"].as_f64(), Some(step_count.into()));
    id
}

fn assert_everything_server_is_proxied(client: &mut Client) {
    assert_contains(&client.call_tool_ok("get-sum", json!({"a": 2, "b": 3})), "5");
    let list_content_types = |result: Value| {
        Value::from_iter(
            result["content"].as_array().unwrap().iter().map(|block| block["type"].clone()),
        )
    };
    assert_eq!(
        list_content_types(client.call_tool("get-tiny-image", json!({}))),
        json!(["text", "image", "text"])
    );
    assert_eq!(
        list_content_types(client.call_tool("get-resource-links", json!({"count": 1}))),
        json!(["text", "resource_link"])
    );
    let weather_result = client.call_tool("get-structured-content", json!({"location": "Chicago"}));
    assert!(weather_result["structuredContent"]["temperature"].is_number(), "{weather_result}");
    let id = start_long_call(client, 2);
    assert_contains(&get_result_text(&client.wait_for_response(id)["result"]), "completed");
}

#[test]
#[ignore = "requires @modelcontextprotocol/server-everything from npm"]
fn the_everything_server_is_proxied_over_stdio_and_respawned_after_a_kill() {
    let directory = Project::empty();
    let project =
        create_refreshed_project(&format_source(&directory, json!(["mcp-server-everything"])), "");
    let mut client = project.connect(ServerMode::Served, &[("UNRELATED", "visible")]);
    assert_everything_server_is_proxied(&mut client);
    assert!(!client.call_tool_ok("get-env", json!({})).contains("UNRELATED"));
    let id = start_long_call(&mut client, 600);
    kill_process(&directory.read("process_id"));
    assert_contains(
        &get_result_text(&client.wait_for_response(id)["result"]),
        "closed before a response was received",
    );
    assert_contains(&client.call_tool_ok("echo", json!({"message": "again"})), "again");
}

#[test]
#[ignore = "requires @modelcontextprotocol/server-everything from npm"]
fn the_everything_server_is_proxied_over_http_and_reconnected_after_a_restart() {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let start_server = || {
        let mut command = Command::new("mcp-server-everything");
        let server = Client::spawn(command.arg("streamableHttp").env("PORT", port.to_string()));
        wait_until("the server to listen", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        server
    };
    let server = start_server();
    let project =
        create_refreshed_project(&format!("mcp: {{ url: 'http://127.0.0.1:{port}/mcp' }}"), "");
    let mut client = project.connect(ServerMode::Served, &[]);
    assert_everything_server_is_proxied(&mut client);
    let id = start_long_call(&mut client, 600);
    drop(server);
    assert_contains(
        &get_result_text(&client.wait_for_response(id)["result"]),
        "closed before a response was received",
    );
    let server = start_server();
    assert_contains(&client.call_tool_ok("echo", json!({"message": "again"})), "again");

    // The restarted server does not recognize the idle connection's session.
    drop(server);
    let _server = start_server();
    assert_contains(&client.call_tool_ok("echo", json!({"message": "once more"})), "once more");
}

#[test]
#[ignore = "requires @modelcontextprotocol/server-filesystem from npm"]
fn the_filesystem_server_is_filtered_and_respawned_after_a_kill() {
    let directory = Project::empty();
    let root = directory.root().canonicalize().unwrap();
    let source = format_source(&directory, json!(["mcp-server-filesystem", root]));
    let tools = format!(
        "tools:\n  save_note:\n    description: Use this to save the note.\n    \
         operation: {{ id: write_file, arguments: {{ path: {} }} }}\n",
        json!(root.join("note.txt"))
    );
    let project =
        create_refreshed_project(&format!("{source}, include: {{ methods: read }}"), &tools);
    let mut client = project.connect(ServerMode::Served, &[]);
    let mut write_tools = client.list_tools();
    write_tools.retain(|tool| tool["annotations"]["readOnlyHint"] != true);
    assert_eq!(Vec::from_iter(write_tools.iter().map(|tool| &tool["name"])), ["save_note"]);

    client.call_tool_ok("save_note", json!({"content": "première\nsecond"}));
    let note_input = json!({"path": root.join("note.txt")});
    assert_eq!(client.call_tool_ok("read_text_file", note_input.clone()), "première\nsecond");
    assert_contains(
        &client.call_tool_err("read_text_file", json!({"path": root.join("absent")})),
        "ENOENT",
    );

    // Reading a FIFO blocks until its writer closes it.
    CommandOutput::from_command(Command::new("mkfifo").arg(root.join("fifo"))).assert_exit_code(0);
    let id = start_call(&mut client, "read_text_file", json!({"path": root.join("fifo")}));
    let _writer = std::fs::File::options().write(true).open(root.join("fifo")).unwrap();
    kill_process(&directory.read("process_id"));
    assert_eq!(client.wait_for_response(id)["result"]["isError"], true);
    assert_eq!(client.call_tool_ok("read_text_file", note_input), "première\nsecond");
}
