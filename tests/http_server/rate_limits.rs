//! Tests `limits.rate` in one process, and the state that replicas share through `serve.store`.

use std::process::{Child, Command, Stdio};
use std::{net::TcpStream, thread};

use serde_json::{Value, json};

use crate::callers::TOKENS;
use crate::harness::{Server, find_free_address};
use crate::support::{MockUpstream, Project, assert_contains, wait_until};
use crate::wire::{Request, Response};

const SPEC: &str = r#"
mcpgen: 1
name: rate-probe
env:
  API_URL: {}
  ADA_TOKEN: { secret: true }
  BOB_TOKEN: { secret: true }
  STORE_URL: { secret: true, optional: true }
serve:
  store: "{{ env.STORE_URL }}"
  auth: { tokens: { ada: "{{ env.ADA_TOKEN }}", bob: "{{ env.BOB_TOKEN }}" } }
#limits
sources:
  api: { url: "{{ env.API_URL }}", limits: { rate: 3/d } }
  unlimited: { url: "{{ env.API_URL }}" }
tools:
  read_once: { description: Reads one thing., limits: { rate: 1/h }, http: { source: api, path: /a } }
  read_twice:
    description: Reads two things.
    steps: [{ name: a, http: { source: api, path: /a } }, { name: b, http: { source: api, path: /b } }]
  get_text: { description: Returns constant text., text: hello }
  get_limited: { description: Returns constant text., limits: { rate: 10/d }, text: hello }
  get_frequent: { description: Returns constant text., limits: { rate: 1/200ms }, text: hello }
  drop_table: { description: Drops the table., confirm: Really?, http: { source: unlimited, method: POST, path: /drop } }
  drop_once: { description: Drops the table., confirm: Really?, limits: { rate: 1/d }, text: dropped }
"#;

fn start_server(spec: &str, api: &MockUpstream, store_url: &str) -> Server {
    let state_key = "k".repeat(32);
    let env = [("API_URL", &*api.url), ("STORE_URL", store_url), ("MCP_STATE_KEY", &state_key)];
    Server::new(spec, &[&env[..], &TOKENS].concat())
}

/// Builds a stateless request, since with `confirm` older protocol versions require a session.
fn build_call(caller: &str, params: Value) -> Request {
    Request::stateless("tools/call", params).bearer(&format!("{caller}-token"))
}

fn call_tool(server: &Server, caller: &str, tool: &str) -> Response {
    server.send(&build_call(caller, json!({"name": tool})))
}

/// Runs the first round of `tool` on `server`, and returns the confirmation request.
fn build_confirmation_request(server: &Server, tool: &str) -> Request {
    let mut params = json!({"name": tool, "_meta": {"io.modelcontextprotocol/clientCapabilities": {"elicitation": {}}}});
    params["requestState"] =
        server.send(&build_call("ada", params.clone())).get_result()["requestState"].clone();
    params["inputResponses"] = json!({"mcpgen.confirm": {"action": "accept", "content": {}}});
    build_call("ada", params)
}

/// Checks the rate semantics that the in-memory limiter and the store have in common.
fn assert_rate_limit_semantics(store_url: &str) {
    let api = MockUpstream::json(json!({}));
    let server = start_server(&SPEC.replace("#limits", "limits: { rate: 6/d }"), &api, store_url);
    call_tool(&server, "ada", "read_once").expect_success();
    // Rejected calls do not count toward the source's or the server's rate limit.
    for _ in 0..10 {
        let message = call_tool(&server, "ada", "read_once").expect_failure();
        assert_contains(&message, "the tool `read_once` (1/h) is exceeded. Retry in 3");
    }
    for _ in 0..2 {
        call_tool(&server, "ada", "read_twice").expect_success();
    }
    assert_contains(
        &call_tool(&server, "ada", "read_twice").expect_failure(),
        "the source `api` (3/d)",
    );
    assert_eq!(api.get_requests().len(), 5);
    server.send(&build_confirmation_request(&server, "drop_once")).expect_success();
    for _ in 0..2 {
        call_tool(&server, "ada", "get_text").expect_success();
    }
    assert_contains(
        &call_tool(&server, "ada", "get_text").expect_failure(),
        "the server `rate-probe`",
    );
    let log_record = server.wait_for_log("rate_limited");
    assert_eq!([&log_record["caller"], &log_record["address"]], ["ada", "127.0.0.1"]);

    call_tool(&server, "bob", "read_once").expect_success();
    call_tool(&server, "bob", "get_frequent").expect_success();
    wait_until("the rate limit quota to be replenished", || {
        (call_tool(&server, "bob", "get_frequent").get_result()["isError"] == false).then_some(())
    });
}

#[test]
fn rate_limits_apply_together_and_per_caller() {
    assert_rate_limit_semantics("");
}

struct Valkey {
    process: Child,
    _directory: Project,
}

impl Valkey {
    fn start(address: &str) -> Self {
        let (directory, (host, port)) = (Project::empty(), address.split_once(':').unwrap());
        let mut command = Command::new("valkey-server");
        command.args([
            "--bind",
            host,
            "--port",
            port,
            "--save",
            "",
            "--requirepass",
            "store-password",
        ]);
        let process = command.current_dir(directory.root()).stdout(Stdio::null()).spawn().unwrap();
        wait_until("Valkey to listen", || TcpStream::connect(address).ok());
        Self { process, _directory: directory }
    }
}

impl Drop for Valkey {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

#[test]
#[ignore = "requires valkey-server"]
fn store_has_the_same_rate_limit_semantics() {
    let address = find_free_address();
    let _store = Valkey::start(&address);
    assert_rate_limit_semantics(&format!("redis://:store-password@{address}"));
}

#[test]
#[ignore = "requires valkey-server"]
fn replicas_share_rate_limits_and_confirmations_and_recover_from_a_store_outage() {
    let (address, api) = (find_free_address(), MockUpstream::json(json!({})));
    let store = Valkey::start(&address);
    let url = format!("redis://:store-password@{address}");
    let replicas = [(); 3].map(|()| start_server(SPEC, &api, &url));
    // Sends `request` to each replica 8 times concurrently, and counts the successes.
    let count_successes = |request: &Request| {
        thread::scope(|scope| {
            let target_replicas = replicas.iter().cycle().take(24);
            let threads = Vec::from_iter(
                target_replicas.map(|replica| scope.spawn(|| replica.send(request))),
            );
            let responses = threads.into_iter().map(|thread| thread.join().unwrap().parse_json());
            responses.filter(|response| response["result"]["isError"] == false).count()
        })
    };
    assert_eq!(count_successes(&build_call("ada", json!({"name": "get_limited"}))), 10);
    assert_eq!(count_successes(&build_confirmation_request(&replicas[0], "drop_table")), 1);
    assert_eq!(api.get_requests().len(), 1);

    drop(store);
    let confirmation_request = build_confirmation_request(&replicas[0], "drop_table");
    // The third replica is idle during the outage, so it retains a stale connection.
    for replica in &replicas[..2] {
        assert_contains(
            &call_tool(replica, "bob", "get_limited").expect_failure(),
            "store is unavailable",
        );
        assert_contains(
            &replica.send(&confirmation_request).expect_failure(),
            "store is unavailable",
        );
        call_tool(replica, "bob", "get_text").expect_success();
    }
    assert_eq!(api.get_requests().len(), 1);

    let _store = Valkey::start(&address);
    assert_eq!(count_successes(&build_call("bob", json!({"name": "get_limited"}))), 10);
    assert_eq!(count_successes(&confirmation_request), 1);
    assert_eq!(api.get_requests().len(), 2);
    replicas[0].wait_for_log("available again");
    assert!(!replicas[0].read_log().contains("store-password"));
}
