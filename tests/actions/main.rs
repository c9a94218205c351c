//! Tests the `sql`, `command` and `file` actions, served and compiled, against real databases,
//! programs and files.

#[path = "../support/mod.rs"]
pub mod support;

#[cfg(windows)]
mod batch_files;
mod checks;
#[cfg(unix)] // Sets Unix file modes and user ids.
mod cluster;
#[cfg(unix)] // Uses `sh` and signals.
mod command;
#[cfg(unix)] // Creates symlinks and a FIFO.
mod file;
mod from_database;
#[cfg(windows)]
mod job_objects;
#[cfg(unix)] // Uses `sh`, `ps` and signals.
mod mcp;
#[cfg(unix)] // Uses `mcp`.
mod mcp_official;
#[cfg(unix)]
mod mysql;
#[cfg(unix)]
mod mysql_server;
mod parameters;
#[cfg(unix)] // Uses `cluster`.
mod postgres;
mod sqlite;
mod statements;
mod variables;

use std::sync::LazyLock;

use serde_json::{Value, json};
use support::{Client, Project, ServerMode, get_repository_root};

const SERVER_MODES: [ServerMode; 2] = [ServerMode::Served, ServerMode::Compiled];
const LOGO: &[u8] = b"\x89PNG\r\n\x1a\n\0\xff";
const GUIDE_MARKDOWN: &str = "# 指南 \"#\n{{ not a template }}\n";

static ALL_ACTIONS_PROJECT: LazyLock<Project> = LazyLock::new(|| {
    let project = Project::named("data-actions");
    project.write("mcpgen.yaml", include_str!("everything.yaml"));
    project.write("assets/logo.png", LOGO);
    project.write("assets/guide.md", GUIDE_MARKDOWN);
    project
});

/// Runs `check_client` once for each server mode: served, then compiled.
fn for_each_mode(env: &[(&str, &str)], mut check_client: impl FnMut(&mut Client)) {
    SERVER_MODES
        .into_iter()
        .for_each(|mode| check_client(&mut ALL_ACTIONS_PROJECT.connect(mode, env)));
}

fn connect_starter(name: &str, env: &[(&str, &str)]) -> Client {
    let spec =
        std::fs::read_to_string(get_repository_root().join(format!("specs/{name}.yaml"))).unwrap();
    Project::new(&spec).connect(ServerMode::Served, env)
}

fn build_sql_input(statement: &str) -> Value {
    json!({"sql": statement})
}

fn parse_json(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_else(|error| panic!("{error}: {text}"))
}

#[track_caller]
fn assert_division_uses_declared_type(client: &mut Client, tool: &str) {
    for dividend in [json!(5), json!(5.0)] {
        let rows = parse_json(&client.call_tool_ok(tool, json!({"a": dividend, "i": dividend})));
        assert_eq!(["a", "i", "p"].map(|name| rows[0][name].as_f64()), [2.5, 2.0, 2.5].map(Some));
    }
}

#[track_caller]
fn wait_until(description: &str, mut condition: impl FnMut() -> bool) {
    support::wait_until(description, || condition().then_some(()));
}

fn cancel_call(client: &mut Client, id: u64) {
    let params = json!({"requestId": id});
    client.send(&json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": params}));
}

fn start_call(client: &mut Client, tool: &str, arguments: Value) -> u64 {
    client.start_request("tools/call", json!({"name": tool, "arguments": arguments}))
}
