//! Tests upstream errors, timeouts and malformed responses.

use std::io::Write;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::channel;
use std::{thread::sleep, time::Duration};

use serde_json::json;

use crate::support::{MockResponse, MockUpstream, Project, ServerMode, assert_contains_all};
use crate::{build_api_spec, build_get_thing_tool, serve_tools};

const POST_TOOL: &str = "add_thing: {description: Adds a thing., http: {method: POST, path: /thing}, limits: {timeout: 1s}}";

#[test]
fn errors_maps_statuses_to_messages_and_falls_back_to_the_body() {
    let api = MockUpstream::new(|request| {
        MockResponse::json(request.path()[1..].parse().unwrap(), json!({"why": "locked"}))
    });
    let tool = r#"
get_status:
  description: Gets a status.
  input: { code: { type: integer } }
  http: { path: "/{{ input.code }}" }
  errors: { 404: "No {{ input.code }} here.", 4xx: "Because {{ result.why }}.", 409: "{{ result.absent }}" }"#;
    let mut client = serve_tools(tool, &api);
    let cases = [
        (404, "No 404 here."),
        (423, "Because locked."),
        (409, "The API returned HTTP 409 Conflict.\n{\"why\":\"locked\"}"),
    ];
    for (status_code, message) in cases {
        assert_eq!(client.call_tool_err("get_status", json!({"code": status_code})), message);
    }
}

#[test]
fn only_idempotent_requests_are_retried() {
    let request_count = AtomicUsize::new(0);
    let api = MockUpstream::new(move |_| match request_count.fetch_add(1, Ordering::SeqCst) {
        0 => MockResponse::raw(|_| Ok(())),
        2 => MockResponse::json(200, json!({})),
        _ => MockResponse::new(503, "busy").header("retry-after", "0"),
    });
    let mut client = serve_tools(&format!("{}\n{POST_TOOL}", build_get_thing_tool("")), &api);
    client.call_tool_ok("get_thing", json!({}));
    assert_contains_all(&client.call_tool_err("add_thing", json!({})), &["503", "busy"]);
    assert_eq!(
        api.get_requests().iter().map(|request| &*request.method).collect::<Vec<_>>(),
        ["GET", "GET", "GET", "POST"]
    );
}

#[test]
fn a_retry_after_exceeding_the_timeout_fails_immediately() {
    let api =
        MockUpstream::new(|_| MockResponse::new(429, "slow down").header("retry-after", "3600"));
    assert_contains_all(
        &serve_tools(&build_get_thing_tool(""), &api).call_tool_err("get_thing", json!({})),
        &["429", "Retry-After: 3600", "slow down"],
    );
    assert_eq!(api.get_requests().len(), 1);
}

#[test]
fn a_write_with_no_response_is_reported_as_indeterminate() {
    for api in [
        MockUpstream::new(|_| MockResponse::no_response()),
        MockUpstream::new(|_| MockResponse::raw(|_| Ok(()))),
    ] {
        assert_contains_all(
            &serve_tools(POST_TOOL, &api).call_tool_err("add_thing", json!({})),
            &["may have happened"],
        );
        assert_eq!(api.get_requests().len(), 1);
    }
}

fn create_infinite_response(chunk: &'static [u8], interval: Duration) -> MockResponse {
    MockResponse::raw(move |socket| {
        socket.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        loop {
            socket.write_all(chunk)?;
            sleep(interval);
        }
    })
}

fn create_gzip_bomb() -> MockResponse {
    let mut gzip_encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip_encoder.write_all(&vec![b' '; 2_000_000]).unwrap();
    MockResponse::new(200, gzip_encoder.finish().unwrap()).header("content-encoding", "gzip")
}

#[test]
fn a_malformed_or_stalled_response_does_not_affect_other_calls() {
    let api = MockUpstream::new(|request| match request.path() {
        "/hang" => MockResponse::no_response(),
        "/slow" => create_infinite_response(b"x", Duration::from_millis(20)),
        "/endless" => create_infinite_response(&[b'x'; 8192], Duration::ZERO),
        "/bomb" => create_gzip_bomb(),
        "/loop" => MockResponse::new(302, "").header("location", "/loop"),
        "/short" => MockResponse::raw(|socket| {
            socket.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\n{")
        }),
        "/garbage" => MockResponse::raw(|socket| socket.write_all(b"\x00\x01 hello\r\n\r\n")),
        _ => MockResponse::json(200, json!({"fine": true})),
    });
    let tool = "get_response: {description: Gets it., input: {scenario: {type: string}}, http: {path: '/{{ input.scenario }}'}, limits: {timeout: 3s, read_bytes: 100000}}";
    let mut client = serve_tools(tool, &api);
    let cases = [
        ("hang", "Timed out after 3 s"),
        ("slow", "Timed out after 3 s"),
        ("endless", "exceeds the limit of 100000 bytes"),
        ("bomb", "exceeds the limit of 100000 bytes"),
        ("loop", "in a redirect loop"),
        ("short", "body is incomplete"),
        ("garbage", "No response from"),
    ];
    let request_ids = cases.map(|(scenario, _)| {
        client.start_request(
            "tools/call",
            json!({"name": "get_response", "arguments": {"scenario": scenario}}),
        )
    });
    client.call_tool_ok("get_response", json!({"scenario": "fine"}));
    assert!(
        client.pending_messages.iter().all(|message| message["id"] != request_ids[0]),
        "the successful call waited for the stalled call"
    );
    for (id, (scenario, message)) in request_ids.into_iter().zip(cases) {
        let result = client.wait_for_response(id)["result"].take();
        assert_eq!(result["isError"], true, "{scenario}: {result}");
        assert_contains_all(&result.to_string(), &[message]);
    }
}

#[test]
fn a_tls_error_is_not_retried() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    let (sender, connection_receiver) = channel();
    std::thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            sender.send(socket.try_clone().unwrap()).unwrap();
            socket.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n").unwrap();
        }
    });
    let project = Project::new(&build_api_spec(&format!("tools:\n  {}", build_get_thing_tool(""))));
    let mut client =
        project.connect(ServerMode::Served, &[("API_URL", &url), ("API_TOKEN", "token")]);
    assert_contains_all(
        &client.call_tool_err("get_thing", json!({})),
        &["TLS", "Nothing was sent"],
    );
    assert_eq!(connection_receiver.try_iter().count(), 1);
}

#[test]
fn cancelling_a_call_closes_its_connection() {
    let (sender, event_receiver) = channel();
    let api = MockUpstream::new(move |_| {
        let sender = sender.clone();
        sender.send("received").unwrap();
        MockResponse::raw(move |socket| {
            std::io::copy(socket, &mut std::io::sink()).map(|_| sender.send("closed").unwrap())
        })
    });
    let mut client = serve_tools(&build_get_thing_tool("limits: {timeout: 10m}"), &api);
    let id = client.start_request("tools/call", json!({"name": "get_thing"}));
    assert_eq!(event_receiver.recv().unwrap(), "received");
    client.send(&json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}}));
    assert_eq!(event_receiver.recv_timeout(Duration::from_secs(60)).unwrap(), "closed");
    assert_contains_all(&client.close(), &[r#""outcome":"cancelled""#]);
}

#[test]
fn concurrency_is_bounded() {
    static RUNNING_COUNT: AtomicUsize = AtomicUsize::new(0);
    let api = MockUpstream::new(|_| {
        let running_count = RUNNING_COUNT.fetch_add(1, Ordering::SeqCst) + 1;
        sleep(Duration::from_millis(30));
        RUNNING_COUNT.fetch_sub(1, Ordering::SeqCst);
        MockResponse::json(200, json!({"running": running_count}))
    });
    let mut client = serve_tools(&build_get_thing_tool("limits: {concurrency: 2}"), &api);
    for id in [(); 8].map(|()| client.start_request("tools/call", json!({"name": "get_thing"}))) {
        assert!(
            client.wait_for_response(id)["result"]["structuredContent"]["running"]
                .as_u64()
                .unwrap()
                <= 2
        );
    }
}

#[test]
fn a_call_that_requires_an_unset_variable_reports_its_name() {
    let api = MockUpstream::json(json!({}));
    let project = Project::new(&build_api_spec(&format!("tools:\n  {}", build_get_thing_tool(""))));
    for unset_value in ["", "${API_TOKEN}", "${env:API_TOKEN}", "{env:API_TOKEN}", "$API_TOKEN"] {
        let mut client = project
            .connect(ServerMode::Served, &[("API_URL", &api.url), ("API_TOKEN", unset_value)]);
        assert_eq!(client.list_tools().len(), 1);
        assert_contains_all(
            &client.call_tool_err("get_thing", json!({})),
            &["API_TOKEN is not set"],
        );
    }
    let mut client = project
        .connect(ServerMode::Served, &[("API_URL", "deploy.internal"), ("API_TOKEN", "token")]);
    assert_contains_all(
        &client.call_tool_err("get_thing", json!({})),
        &["not an http:// or https:// URL", "API_URL"],
    );
    assert!(api.get_requests().is_empty());
}
