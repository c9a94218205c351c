//! Tests an MCP child process on Windows, where a job object contains the process and its
//! descendants.

use std::{fs, net::TcpStream};

use serde_json::json;

use crate::support::{Client, Project, ServerMode, wait_until};

const SPEC: &str = "mcpgen: 1\nname: outer\nsources: { upstream: { mcp: { command: [launch] } } }";
const UPSTREAM_SPEC: &str = "mcpgen: 1\nname: upstream\ntools: { ping: { text: pong } }";

/// The child is a batch file that also starts an HTTP server, which ignores EOF on stdin.
fn create_project() -> Project {
    let project = Project::new(SPEC);
    project.write("upstream.yaml", UPSTREAM_SPEC);
    let tool = json!({"name": "ping", "inputSchema": {"type": "object"}});
    project.write("upstream.mcp.json", json!({"tools": [tool]}).to_string());
    let serve_command = format!(r#""{}" serve upstream.yaml"#, env!("CARGO_BIN_EXE_mcpgen"));
    project.write(
        "listen.cmd",
        format!("@{serve_command} --http 127.0.0.1:0 <nul >nul 2>http.log\r\n"),
    );
    project
        .write("launch.cmd", format!("@start /b %COMSPEC% /c listen.cmd\r\n@{serve_command}\r\n"));
    project
}

#[test]
fn descendants_of_a_child_do_not_outlive_a_closed_or_killed_server() {
    for should_kill in [false, true] {
        let project = create_project();
        let mut command = project.create_server_command(ServerMode::Served);
        command.current_dir(project.root()).env("PATH", project.root());
        let mut client = Client::spawn(&mut command);
        assert_eq!(client.call_tool_ok("ping", json!({})), "pong");
        let address = wait_until("the descendant's listen address", || {
            let log = fs::read_to_string(project.resolve_path("http.log")).ok()?;
            Some(log.split_once("/mcp")?.0.rsplit_once("http://")?.1.to_owned())
        });
        TcpStream::connect(&address).unwrap();
        if should_kill {
            client.child.kill().unwrap();
        } else {
            client.close();
        }
        wait_until("the descendant's exit", || TcpStream::connect(&address).err());
    }
}
