//! An HTTP server on an ephemeral port, the base spec and mock upstream APIs.

use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, RwLock};
use std::{fs, io};

use serde_json::{Value, json};

use crate::support::{MockResponse, MockUpstream, Project, ServerMode, wait_until};
use crate::wire::{Connection, Request, Response, SLOW_PATH_ACCEPT};

const SPEC: &str = r#"
mcpgen: 1
name: remote-probe
version: 1.0.0
description: A server for the tests of remote transports.
env:
  API_URL: { default: "http://127.0.0.1:1" }
  URL: { optional: true }
  NAME: { optional: true }
  SECRET: { optional: true, secret: true }
  OTHER_SECRET: { optional: true, secret: true }
sources:
  api:
    url: "{{ env.API_URL }}"
    #source
tools:
  echo_text:
    description: Gives the text back.
    input: { text: { type: string, description: Any text. } }
    value: { text: "{{ input.text }}" }
  get_path:
    description: Reads a path of the API.
    input: { path: { type: string, default: thing, description: The path. } }
    http: { method: GET, path: "/{{ input.path }}" }
"#;

/// A tool with `confirm`, which makes the server require sessions.
pub const CONFIRM_TOOL: &str =
    "  drop_table:\n    description: Drops it.\n    confirm: Really?\n    text: dropped\n";

/// Returns the base spec, with `source` added to its source and `suffix` appended after its tools.
pub fn build_spec(source: &str, suffix: &str) -> String {
    SPEC.replace("#source", source) + suffix + "\n"
}

pub struct Server {
    pub address: String,
    child: Child,
    log_file: tempfile::NamedTempFile,
}

impl Server {
    pub fn new(spec: &str, env: &[(&str, &str)]) -> Self {
        Self::start(
            Project::new(spec).create_server_command(ServerMode::Served),
            "127.0.0.1:0",
            env,
        )
    }

    pub fn start(mut command: Command, address: &str, env: &[(&str, &str)]) -> Self {
        let log_file = tempfile::NamedTempFile::new().unwrap();
        for name in ["http_proxy", "https_proxy", "all_proxy", "no_proxy"] {
            command.env_remove(name).env_remove(name.to_uppercase());
        }
        command.args(["--http", address]).envs(env.iter().copied());
        let child =
            command.stdin(Stdio::null()).stderr(log_file.reopen().unwrap()).spawn().unwrap();
        let mut server = Self { address: String::new(), child, log_file };
        server.address = wait_until("the server to listen", || {
            assert!(server.child.try_wait().unwrap().is_none(), "{}", server.read_log());
            Some(
                server
                    .read_log()
                    .split_once("listening on http://")?
                    .1
                    .split_once("/mcp")?
                    .0
                    .to_owned(),
            )
        });
        server
    }

    pub fn connect(&self) -> Connection {
        Connection::open(&self.address)
    }

    #[track_caller]
    pub fn send(&self, request: &Request) -> Response {
        self.connect().send(request)
    }

    /// Sends a request and leaves its response unread.
    pub fn start_request(&self, request: &Request) -> Connection {
        let mut connection = self.connect();
        connection.write(&request.serialize());
        connection
    }

    pub fn read_log(&self) -> String {
        fs::read_to_string(self.log_file.path()).unwrap()
    }

    /// Waits for the first log line that contains `text`, and parses it.
    #[track_caller]
    pub fn wait_for_log(&self, text: &str) -> Value {
        wait_until(text, || {
            serde_json::from_str(self.read_log().lines().find(|line| line.contains(text))?).ok()
        })
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn terminate(&self) {
        terminate_process(&self.child);
    }

    #[track_caller]
    pub fn assert_clean_exit(&mut self) {
        let status = wait_until("the server to exit", || self.child.try_wait().unwrap());
        assert!(
            status.success() && !self.read_log().contains("unanswered"),
            "{status}: {}",
            self.read_log()
        );
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub fn terminate_process(child: &Child) {
    Command::new("sh").args(["-c", &format!("kill -TERM {}", child.id())]).status().unwrap();
}

/// Returns an unused loopback address, for a program that cannot bind port 0.
pub fn find_free_address() -> String {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string()
}

pub fn build_upstream_call() -> Request {
    Request::call("get_path", json!({}))
}

pub fn build_echo_call() -> Request {
    Request::call("echo_text", json!({"text": "hello"}))
}

/// Starts an API that never responds, and counts client disconnects.
pub fn start_unresponsive_api() -> (MockUpstream, Arc<AtomicUsize>) {
    let disconnect_count = Arc::new(AtomicUsize::new(0));
    let disconnect_counter = disconnect_count.clone();
    let api = MockUpstream::new(move |_| {
        let disconnect_counter = disconnect_counter.clone();
        MockResponse::raw(move |socket| {
            let _ = io::copy(socket, &mut io::sink());
            disconnect_counter.fetch_add(1, Ordering::SeqCst);
            Ok(())
        })
    });
    (api, disconnect_count)
}

/// Starts an API that responds only while the returned lock is not held for writing.
pub fn start_blocking_api() -> (MockUpstream, Arc<RwLock<()>>) {
    let lock = Arc::new(RwLock::new(()));
    let shared_lock = lock.clone();
    let api = MockUpstream::new(move |_| {
        drop(shared_lock.read());
        MockResponse::json(200, json!({"done": true}))
    });
    (api, lock)
}

#[track_caller]
pub fn wait_for_requests(api: &MockUpstream, request_count: usize) {
    wait_until("the upstream API to receive a request", || {
        (api.get_requests().len() >= request_count).then_some(())
    });
}

/// Checks that dropping the result of `start_call` cancels the upstream request and is logged.
pub fn assert_disconnect_cancels_call<T>(spec: &str, start_call: impl FnOnce(&Server) -> T) {
    let (api, disconnect_count) = start_unresponsive_api();
    let server = Server::new(spec, &[("API_URL", &api.url)]);
    let client = start_call(&server);
    wait_for_requests(&api, 1);
    drop(client);
    assert_eq!(server.wait_for_log("get_path")["outcome"], "cancelled");
    wait_until("the API's connection to close", || {
        (disconnect_count.load(Ordering::SeqCst) == 1).then_some(())
    });
}

/// Starts a multi-user API: `/NAME` requires the token `key-of-NAME` and returns the name.
pub fn start_multi_user_api() -> MockUpstream {
    MockUpstream::new(|request| {
        let name = &request.path()[1..];
        let owner = name.split('.').next().unwrap();
        let is_owner_credential =
            request.header("authorization") == Some(&format!("Bearer key-of-{owner}"));
        MockResponse::json(if is_owner_credential { 200 } else { 403 }, json!({"name": name}))
    })
}

/// Calls [`start_multi_user_api`] and asserts that the response matches `caller` and `iteration`.
#[track_caller]
pub fn call_as_user(
    connection: &mut Connection,
    caller: usize,
    iteration: usize,
    prepare_request: impl Fn(Request) -> Request,
) {
    let name = format!("user{caller}.{iteration}");
    let mut params = json!({"name": "get_path", "arguments": {"path": name}});
    // `iteration` selects one of the server's code paths for a request.
    let request = match iteration % 4 {
        0 => Request::rpc("tools/call", params),
        1 => Request::stateless("tools/call", params),
        2 => Request::rpc("tools/call", params).header("accept", SLOW_PATH_ACCEPT),
        _ => {
            params["_meta"]["progressToken"] = iteration.into();
            Request::rpc("tools/call", params)
        }
    };
    let request = prepare_request(request.header("x-api-token", &format!("key-of-user{caller}")));
    assert_eq!(connection.send(&request).get_result()["structuredContent"], json!({"name": name}));
}
