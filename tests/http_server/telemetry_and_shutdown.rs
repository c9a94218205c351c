//! Tests logging, tracing and graceful shutdown.

use serde_json::{Value, json};

use crate::access::BEARER_AUTH_SETTINGS;
use crate::harness::{
    CONFIRM_TOOL, Server, build_echo_call, build_spec, build_upstream_call, start_blocking_api,
    start_unresponsive_api, wait_for_requests,
};
use crate::support::{MockResponse, MockUpstream, Project, ServerMode, wait_until};
use crate::wire::Request;

const TRACE_ID: &str = "0af7651916cd43dd8448eb211c80319c";
const TRACEPARENT: &str = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
pub const TELEMETRY_SETTINGS: &str =
    "telemetry:\n  url: \"{{ env.URL }}\"\n  headers: { X-Key: \"{{ env.OTHER_SECRET }}\" }\n";

/// Waits until `collector` has received `span_count` spans, and returns them.
pub fn wait_for_spans(collector: &MockUpstream, span_count: usize) -> Vec<Value> {
    wait_until("spans", || {
        let batches = collector.get_requests().into_iter().map(|request| request.parse_json());
        let spans = batches.flat_map(|batch| {
            batch["resourceSpans"][0]["scopeSpans"][0]["spans"].as_array().unwrap().clone()
        });
        Some(spans.collect::<Vec<_>>()).filter(|spans| spans.len() >= span_count)
    })
}

#[test]
fn each_call_logs_one_line_without_arguments_or_secrets() {
    let api = MockUpstream::new(|_| MockResponse::new(404, ""));
    let server = Server::new(
        &build_spec("", BEARER_AUTH_SETTINGS),
        &[("API_URL", &api.url), ("SECRET", "mcp-token")],
    );
    server.send(&build_echo_call().bearer("mcp-token")).expect_success();
    server
        .send(&build_upstream_call().bearer("mcp-token").header("traceparent", TRACEPARENT))
        .expect_failure();
    let mut line = server.wait_for_log("get_path");
    let fields = line.as_object_mut().unwrap();
    assert!(
        fields.remove("time").unwrap().is_string()
            && fields.remove("duration_ms").unwrap().is_number()
    );
    let expected = json!({"level": "info", "method": "tools/call", "name": "get_path", "caller": "bearer", "address": "127.0.0.1", "outcome": "failed", "status": 404, "trace_id": TRACE_ID});
    assert_eq!(line, expected);
    assert_eq!(server.read_log().matches("tools/call").count(), 2);
    assert!(!server.read_log().contains("hello") && !server.read_log().contains("mcp-token"));
}

#[test]
fn a_well_formed_trace_context_is_propagated_upstream() {
    let api = MockUpstream::json(json!({}));
    let server = Server::new(&build_spec("", ""), &[("API_URL", &api.url)]);
    let traced_params = json!({"name": "get_path", "_meta": {"traceparent": TRACEPARENT}});
    let cases = [
        (
            build_upstream_call().header("traceparent", TRACEPARENT).header("tracestate", "a=b"),
            Some(TRACEPARENT),
            Some("a=b"),
        ),
        (Request::stateless("tools/call", traced_params), Some(TRACEPARENT), None),
        (
            build_upstream_call().header("traceparent", "00-short").header("tracestate", "a=b"),
            None,
            None,
        ),
    ];
    for (request, traceparent, tracestate) in cases {
        server.send(&request).expect_success();
        assert_eq!(
            (
                api.get_last_request().header("traceparent"),
                api.get_last_request().header("tracestate")
            ),
            (traceparent, tracestate)
        );
    }
}

#[test]
fn call_span_is_the_parent_of_upstream_requests() {
    let (api, collector) =
        (MockUpstream::new(|_| MockResponse::new(500, "")), MockUpstream::json(json!({})));
    let env = [("API_URL", &*api.url), ("URL", &collector.url), ("OTHER_SECRET", "collector-key")];
    let server = Server::new(&build_spec("", TELEMETRY_SETTINGS), &env);
    server
        .send(&build_echo_call().header("traceparent", &TRACEPARENT.replace("-01", "-00")))
        .expect_success();
    server.send(&build_upstream_call().header("traceparent", TRACEPARENT)).expect_failure();
    server.send(&build_echo_call()).expect_success();

    let [child_span, root] = wait_for_spans(&collector, 2).try_into().unwrap();
    assert_eq!(
        [&child_span["name"], &child_span["traceId"], &child_span["parentSpanId"]],
        ["tools/call get_path", TRACE_ID, "b7ad6b7169203331"]
    );
    assert_eq!(
        api.get_last_request().header("traceparent").unwrap(),
        format!("00-{TRACE_ID}-{}-01", child_span["spanId"].as_str().unwrap())
    );
    assert_eq!([&child_span["status"]["code"], &root["status"]["code"]], [2, 0]);
    assert!(
        child_span["attributes"]
            .as_array()
            .unwrap()
            .contains(&json!({"key": "error.type", "value": {"stringValue": "failed"}}))
    );
    assert_eq!((root["traceId"].as_str().unwrap().len(), &root["parentSpanId"]), (32, &json!("")));
    assert!(!root.to_string().contains("hello"));

    let export_request = collector.get_last_request();
    assert_eq!(
        (export_request.path(), export_request.header("x-key")),
        ("/v1/traces", Some("collector-key"))
    );
    assert_eq!(
        export_request.parse_json()["resourceSpans"][0]["resource"]["attributes"][0]["value"]["stringValue"],
        "remote-probe"
    );
}

#[test]
fn spans_are_sent_in_batches_and_before_a_stdio_server_exits() {
    let collector = MockUpstream::json(json!({}));
    let url = format!("{}/v1/traces", collector.url);
    let mut client = Project::new(&build_spec("", TELEMETRY_SETTINGS))
        .connect(ServerMode::Served, &[("URL", &url)]);
    for _ in 0..50 {
        client.call_tool_ok("echo_text", json!({"text": "hello"}));
    }
    client.close();
    assert_eq!(wait_for_spans(&collector, 50).len(), 50);
    assert!(collector.get_requests().len() < 25);
    assert_eq!(collector.get_last_request().path(), "/v1/traces");
}

#[test]
fn failing_or_unset_collector_does_not_affect_calls() {
    let api = MockUpstream::json(json!({}));
    Server::new(&build_spec("", TELEMETRY_SETTINGS), &[("API_URL", &api.url)])
        .send(&build_upstream_call())
        .expect_success();
    assert_eq!(api.get_last_request().header("traceparent"), None);

    let failing_collector = MockUpstream::new(|_| MockResponse::new(400, ""));
    let server =
        Server::new(&build_spec("", TELEMETRY_SETTINGS), &[("URL", &failing_collector.url)]);
    server.send(&build_echo_call()).expect_success();
    server.wait_for_log("not exported: the collector returned HTTP 400");
}

#[cfg(unix)]
#[test]
fn shutdown_completes_in_flight_calls_and_closes_streams() {
    let ((api, lock), collector) = (start_blocking_api(), MockUpstream::json(json!({})));
    let guard = lock.write().unwrap();
    let spec = build_spec("", &format!("{CONFIRM_TOOL}{TELEMETRY_SETTINGS}"));
    let mut server = Server::new(&spec, &[("API_URL", &api.url), ("URL", &collector.url)]);
    let add_session_headers = crate::sessions::open_session(&server, "unchecked");
    let listen_request = Request::stateless(
        "subscriptions/listen",
        json!({"notifications": {"toolsListChanged": true}}),
    );
    let mut streams = [add_session_headers(Request::new("GET", "/mcp")), listen_request]
        .map(|request| server.start_request(&request));
    assert_eq!(streams.each_mut().map(|stream| stream.read_head().status), [200, 200]);
    let calls = [
        add_session_headers(build_upstream_call()),
        Request::stateless("tools/call", json!({"name": "get_path"})),
    ];
    let calls = calls.map(|request| server.start_request(&request));
    wait_for_requests(&api, 2);
    let mut idle_connection = server.connect();
    assert_eq!(idle_connection.send(&Request::new("GET", "/healthz")).status, 200);

    server.terminate();
    server.wait_for_log("shutting down");
    assert!(std::net::TcpStream::connect(&server.address).is_err());
    let final_message =
        std::iter::repeat_with(|| streams[1].read_message()).find(|message| message["id"] == 1);
    assert_eq!(final_message.unwrap()["result"]["resultType"], "complete");
    for stream in &mut streams {
        while stream.read_event().is_some() {}
    }
    drop(guard);
    for mut call in calls {
        call.read_response().expect_success();
    }
    server.assert_clean_exit();
    assert_eq!(server.read_log().matches(r#""outcome":"ok""#).count(), 2);
    assert_eq!(wait_for_spans(&collector, 2).len(), 2);
}

#[cfg(unix)]
#[test]
fn write_timeout_during_shutdown_is_reported_as_indeterminate() {
    let (api, _) = start_unresponsive_api();
    let tool = "  create: { http: { method: POST, path: /orders }, limits: { timeout: 3s } }";
    let mut server = Server::new(&build_spec("", tool), &[("API_URL", &api.url)]);
    let mut call =
        server.start_request(&Request::stateless("tools/call", json!({"name": "create"})));
    wait_for_requests(&api, 1);
    server.terminate();
    crate::support::assert_contains(&call.read_response().expect_failure(), "may have happened");
    server.assert_clean_exit();
}

#[cfg(unix)]
#[test]
fn second_signal_exits_immediately() {
    let (api, _) = start_unresponsive_api();
    let mut server =
        Server::new(&build_spec("", "limits: { timeout: 10m }"), &[("API_URL", &api.url)]);
    let _call = server.start_request(&build_upstream_call());
    wait_for_requests(&api, 1);
    server.terminate();
    server.wait_for_log("shutting down");
    server.terminate();
    server.assert_clean_exit();
}
