//! Tests Streamable HTTP without sessions, in every protocol version.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use serde_json::{Value, json};

use crate::harness::{
    Server, assert_disconnect_cancels_call, build_echo_call, build_spec, build_upstream_call,
};
use crate::support::{MockResponse, MockUpstream, assert_contains};
use crate::wire::{Request, SLOW_PATH_ACCEPT, STATELESS_VERSION, build_message};

const LEGACY_VERSIONS: [&str; 4] = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"];

fn start_server() -> Server {
    Server::new(&build_spec("", ""), &[])
}

fn build_echo_params() -> Value {
    json!({"name": "echo_text", "arguments": {"text": "hello"}})
}

#[test]
fn legacy_versions_receive_json_responses_and_no_session() {
    let server = start_server();
    let mut connection = server.connect();
    for version in LEGACY_VERSIONS {
        let initialize_response = connection.send(&Request::initialize(version));
        assert_eq!(initialize_response.get_result()["protocolVersion"], version);
        assert_eq!(initialize_response.header("mcp-session-id"), None);
        let notification = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
        assert_eq!(connection.send(&Request::post(notification).version(version)).status, 202);

        let list_response =
            connection.send(&Request::rpc("tools/list", json!({})).version(version));
        assert_eq!(list_response.get_result()["tools"][0]["name"], "echo_text");
        let call_response = connection.send(&build_echo_call().version(version));
        assert_eq!(call_response.header("content-type"), Some("application/json"));
        assert_eq!(call_response.expect_success(), r#"{"text":"hello"}"#);
        assert_eq!(call_response.get_result().get("resultType"), None);
    }
}

#[test]
fn the_latest_version_requires_no_handshake() {
    let server = start_server();
    let discovery_result =
        server.send(&Request::stateless("server/discover", json!({}))).get_result();
    assert_eq!(
        discovery_result["supportedVersions"].as_array().unwrap().len(),
        LEGACY_VERSIONS.len() + 1
    );
    let call_result =
        server.send(&Request::stateless("tools/call", build_echo_params())).get_result();
    assert_eq!(call_result["resultType"], "complete");
    assert_eq!(call_result["structuredContent"], json!({"text": "hello"}));
}

#[test]
fn fast_path_matches_rmcp_responses() {
    let api = MockUpstream::new(|_| {
        MockResponse::json(200, r#"{"id":123456789012345678901234567890,"name":"早"}"#)
    });
    let server = Server::new(&build_spec("", ""), &[("API_URL", &api.url)]);
    let cases = [
        ("tools/list", json!({})),
        ("tools/list", json!({"cursor": "none was given"})),
        ("tools/call", build_echo_params()),
        ("tools/call", json!({"name": "get_path", "_meta": {"progressToken": "never used"}})),
        ("tools/call", json!({"name": "get_path"})),
        ("tools/call", json!({"name": "echo_text", "arguments": {"text": 1.5}})),
        ("tools/call", json!({"name": "echo_text", "arguments": null})),
        ("tools/call", json!({"name": "echo_txt"})),
        ("tools/call", json!({})),
    ];
    for (method, params) in cases {
        let legacy_requests =
            LEGACY_VERSIONS.map(|version| Request::rpc(method, params.clone()).version(version));
        for request in
            legacy_requests.into_iter().chain([Request::stateless(method, params.clone())])
        {
            let fast_path_response = server.send(&request);
            let slow_path_response =
                server.send(&request.clone().header("accept", SLOW_PATH_ACCEPT));
            assert_eq!(
                (fast_path_response.status, fast_path_response.parse_json()),
                (slow_path_response.status, slow_path_response.parse_json()),
                "{request:?}"
            );
        }
    }
}

#[test]
fn invalid_requests_are_rejected() {
    let build_stateless_request = || Request::stateless("tools/call", build_echo_params());
    let mut future_version_params = build_echo_params();
    future_version_params["_meta"] = json!({"io.modelcontextprotocol/protocolVersion": "2099-01-01", "io.modelcontextprotocol/clientCapabilities": {}});
    let future_version_request = Request::rpc("tools/call", future_version_params)
        .version("2099-01-01")
        .header("mcp-method", "tools/call")
        .header("mcp-name", "echo_text");
    let cases = [
        (Request::post("{not json"), 400, Some(-32700)),
        (Request::post(""), 400, Some(-32700)),
        (Request::post("[]"), 400, Some(-32600)),
        (Request::post("[".repeat(100_000)), 400, Some(-32700)),
        (
            Request::post(json!({"jsonrpc": "1.0", "id": 1, "method": "tools/list"})),
            400,
            Some(-32600),
        ),
        (
            Request::post(json!({"jsonrpc": "2.0", "id": {}, "method": "tools/list"})),
            400,
            Some(-32600),
        ),
        (
            Request::post(
                json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list", "result": null}),
            ),
            400,
            Some(-32600),
        ),
        (build_echo_call().header("content-type", "text/plain"), 415, None),
        (build_echo_call().header("accept", "text/html"), 406, None),
        (build_echo_call().version("1999-01-01"), 400, None),
        (build_echo_call().version(STATELESS_VERSION), 400, None),
        (build_stateless_request().header("mcp-name", "get_path"), 400, Some(-32020)),
        (build_stateless_request().append_header("mcp-name", "echo_text"), 400, Some(-32020)),
        (build_stateless_request().without_header("mcp-method"), 400, Some(-32020)),
        (build_stateless_request().without_header("mcp-protocol-version"), 400, Some(-32020)),
        (future_version_request, 400, Some(-32022)),
        (Request::stateless("tools/dance", json!({})), 404, Some(-32601)),
        (Request::new("GET", "/mcp"), 405, None),
        (Request::new("GET", "/sse"), 404, None),
        (Request::new("POST", "/healthz"), 405, None),
    ];
    let server = start_server();
    for (request, status, error_code) in cases {
        let response = server.send(&request);
        assert_eq!(response.status, status, "{:.300}\n{response:?}", request.serialize());
        assert!(
            error_code.is_none_or(|code| response.parse_json()["error"]["code"] == code),
            "{response:?}"
        );
    }
    server.send(&build_echo_call()).expect_success();
}

#[test]
fn common_header_and_body_variants_are_accepted() {
    let server = start_server();
    let requests = [
        build_echo_call().header("accept", "*/*"),
        build_echo_call().without_header("accept"),
        build_echo_call().header("content-type", "Application/JSON; charset=utf-8"),
        build_echo_call().with_path("/mcp/?from=test"),
        Request::post(format!(
            "\u{feff}{:#}\r\n",
            build_message(1, "tools/call", build_echo_params())
        )),
    ];
    for request in requests {
        assert_contains(&server.send(&request).expect_success(), "hello");
    }
}

#[test]
fn batches_are_accepted_only_up_to_2025_03_26() {
    let server = start_server();
    let notification = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
    let batch_request = Request::post(json!([
        build_message(1, "tools/call", build_echo_params()),
        notification,
        build_message(2, "ping", json!({})),
        7
    ]));
    let responses = server.send(&batch_request.clone().version("2025-03-26")).parse_json();
    assert_eq!(responses[0]["result"]["structuredContent"]["text"], "hello");
    assert_eq!(responses[1], json!({"jsonrpc": "2.0", "id": 2, "result": {}}));
    assert_eq!(responses[2]["error"]["code"], -32600);
    assert_eq!(responses.as_array().unwrap().len(), 3);

    assert_eq!(server.send(&Request::post(json!([notification]))).status, 202);
    assert_eq!(server.send(&batch_request.version("2025-06-18")).status, 400);
    assert_eq!(server.send(&Request::post(json!(vec![notification; 101]))).status, 400);
}

#[test]
fn response_is_a_stream_when_progress_is_reported() {
    let tool = r#"  await_job:
    description: Waits for the job.
    steps:
      - { name: job, http: { path: /job }, repeat: { until: "{{ result.polls == 3 }}", every: 10ms, max: 9 } }
    select: "{ polled: `true` }"
"#;
    let poll_count = AtomicUsize::new(0);
    let api = MockUpstream::new(move |_| {
        MockResponse::json(200, json!({"polls": poll_count.fetch_add(1, SeqCst) % 3 + 1}))
    });
    let server = Server::new(&build_spec("", tool), &[("API_URL", &api.url)]);
    let params = json!({"name": "await_job", "_meta": {"progressToken": "job"}});
    let batch = Request::post(json!([build_message(1, "tools/call", params.clone())]));
    for request in [
        Request::rpc("tools/call", params.clone()),
        Request::stateless("tools/call", params),
        batch,
    ] {
        let response = server.send(&request);
        assert_eq!(response.header("content-type"), Some("text/event-stream"));
        assert!(response.body.matches(r#""progressToken":"job""#).count() >= 2, "{response:?}");
        assert_eq!(response.get_result()["structuredContent"], json!({"polled": true}));
    }
    let response_without_progress = server.send(&Request::call("await_job", json!({})));
    assert_eq!(response_without_progress.header("content-type"), Some("application/json"));
}

#[test]
fn client_disconnect_cancels_the_call() {
    assert_disconnect_cancels_call(&build_spec("", ""), |server| {
        server.start_request(&build_upstream_call())
    });
    let progress_request = Request::stateless(
        "tools/call",
        json!({"name": "get_path", "_meta": {"progressToken": 1}}),
    );
    assert_disconnect_cancels_call(&build_spec("", ""), |server| {
        server.start_request(&progress_request)
    });
    assert_disconnect_cancels_call(&build_spec("", ""), |server| {
        server.start_request(&build_upstream_call().header("accept", SLOW_PATH_ACCEPT))
    });
}

#[test]
fn parameter_headers_must_match_their_arguments() {
    let tool = "  get_region:\n    description: Returns the region.\n    input: { region: { type: string, description: A region., x-mcp-header: Region } }\n    text: '{{ input.region }}'\n";
    let server = Server::new(&build_spec("", tool), &[]);
    let request = Request::stateless(
        "tools/call",
        json!({"name": "get_region", "arguments": {"region": "eu"}}),
    );
    assert_eq!(
        server.send(&request.clone().header("mcp-param-region", "eu")).expect_success(),
        "eu"
    );
    for request in [request.clone().header("mcp-param-region", "us"), request] {
        let response = server.send(&request);
        assert_eq!(
            (response.status, &response.parse_json()["error"]["code"]),
            (400, &json!(-32020))
        );
    }
}
