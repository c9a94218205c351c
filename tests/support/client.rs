//! An MCP client over stdio that shares no code with the server.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::{fs, thread, time::Duration};

use serde_json::{Value, json};

/// The response timeout, which includes the time for `serve` to build a crate with a handler under
/// high CPU load.
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(600);

pub struct Client {
    pub child: Child,
    /// Messages buffered while waiting for a different message.
    pub pending_messages: Vec<Value>,
    stdin: Option<ChildStdin>,
    lines: Receiver<String>,
    stderr: tempfile::NamedTempFile,
    last_id: u64,
}

impl Client {
    pub fn spawn(command: &mut Command) -> Self {
        let stderr = tempfile::NamedTempFile::new().unwrap();
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(stderr.reopen().unwrap())
            .spawn()
            .unwrap();
        let (sender, lines) = channel();
        let output = BufReader::new(child.stdout.take().unwrap());
        thread::spawn(move || {
            output.lines().map_while(Result::ok).try_for_each(|line| sender.send(line).ok())
        });
        Self {
            stdin: child.stdin.take(),
            child,
            pending_messages: Vec::new(),
            lines,
            stderr,
            last_id: 0,
        }
    }

    pub fn initialize(&mut self, capabilities: Value) -> Value {
        let client_info = json!({"name": "tests", "version": "1"});
        let params = json!({"protocolVersion": "2025-11-25", "capabilities": capabilities, "clientInfo": client_info});
        let result = self.request_result("initialize", params);
        self.send(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        result
    }

    pub fn send(&mut self, message: &impl std::fmt::Display) {
        let line = format!("{message}\n");
        let write_result = self.stdin.as_mut().unwrap().write_all(line.as_bytes());
        assert!(write_result.is_ok(), "cannot write to the server's stdin: {}", self.read_stderr());
    }

    /// Returns the next message, regardless of its type.
    #[track_caller]
    pub fn receive_message(&mut self) -> Value {
        let line = self.lines.recv_timeout(RESPONSE_TIMEOUT).unwrap_or_else(|error| {
            panic!("no message received from the server ({error}): {}", self.read_stderr())
        });
        serde_json::from_str(&line).unwrap()
    }

    /// Sends a request without waiting, and returns its id.
    pub fn start_request(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        self.send(
            &json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}),
        );
        self.last_id
    }

    /// Returns the JSON-RPC response to request `id`.
    #[track_caller]
    pub fn wait_for_response(&mut self, id: u64) -> Value {
        self.wait_for_message(|message| message["id"] == id && message.get("method").is_none())
    }

    /// Returns the first pending or future message that satisfies `predicate`.
    #[track_caller]
    pub fn wait_for_message(&mut self, predicate: impl Fn(&Value) -> bool) -> Value {
        loop {
            if let Some(index) = self.pending_messages.iter().position(&predicate) {
                return self.pending_messages.remove(index);
            }
            let message = self.receive_message();
            self.pending_messages.push(message);
        }
    }

    #[track_caller]
    pub fn send_request(&mut self, method: &str, params: Value) -> Value {
        let id = self.start_request(method, params);
        self.wait_for_response(id)
    }

    /// Returns the `result` of a request. Panics on a protocol error.
    #[track_caller]
    pub fn request_result(&mut self, method: &str, params: Value) -> Value {
        let mut response = self.send_request(method, params);
        assert!(response.get("error").is_none(), "{response}");
        response["result"].take()
    }

    #[track_caller]
    pub fn list_tools(&mut self) -> Vec<Value> {
        self.request_result("tools/list", json!({}))["tools"].as_array().unwrap().clone()
    }

    #[track_caller]
    pub fn call_tool(&mut self, tool: &str, arguments: Value) -> Value {
        self.request_result("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    /// Calls `tool`, asserts success, and returns the result text.
    #[track_caller]
    pub fn call_tool_ok(&mut self, tool: &str, arguments: Value) -> String {
        let result = self.call_tool(tool, arguments);
        assert_ne!(result["isError"], true, "{result}");
        get_result_text(&result)
    }

    /// Calls `tool`, asserts failure, and returns the error text.
    #[track_caller]
    pub fn call_tool_err(&mut self, tool: &str, arguments: Value) -> String {
        let result = self.call_tool(tool, arguments);
        assert_eq!(result["isError"], true, "{result}");
        get_result_text(&result)
    }

    /// Waits until stderr contains `text`, and returns all of stderr.
    #[track_caller]
    pub fn wait_for_log(&self, text: &str) -> String {
        let start_time = std::time::Instant::now();
        while !self.read_stderr().contains(text) {
            assert!(
                start_time.elapsed() < RESPONSE_TIMEOUT,
                "`{text}` never appeared in:\n{}",
                self.read_stderr()
            );
            thread::sleep(Duration::from_millis(20));
        }
        self.read_stderr()
    }

    /// Returns the `HOST:PORT` that a server started with `--http` logs as its listen address.
    pub fn wait_for_http_address(&self) -> String {
        let log = self.wait_for_log("/mcp");
        log.split_once("/mcp").unwrap().0.rsplit_once("http://").unwrap().1.to_owned()
    }

    pub fn close_stdin(&mut self) {
        self.stdin = None;
    }

    /// Closes stdin, waits for a successful exit, and returns stderr.
    pub fn close(&mut self) -> String {
        self.close_stdin();
        assert!(self.child.wait().unwrap().success(), "{}", self.read_stderr());
        self.read_stderr()
    }

    pub fn read_stderr(&self) -> String {
        fs::read_to_string(self.stderr.path()).unwrap()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Returns the text blocks of `result`, joined by line breaks.
pub fn get_result_text(result: &Value) -> String {
    let blocks = result["content"].as_array().into_iter().flatten();
    blocks.filter_map(|block| block["text"].as_str()).collect::<Vec<_>>().join("\n")
}
