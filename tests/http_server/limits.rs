//! Tests size limits, timeouts and overload.

use serde_json::json;

use crate::harness::{Server, build_echo_call, build_spec, start_blocking_api, wait_for_requests};
use crate::support::{MockUpstream, wait_until};
use crate::wire::{Request, build_message};

const MAX_BODY_BYTES: usize = 4 << 20;

#[test]
fn oversized_and_malformed_requests_are_rejected() {
    let server = Server::new(&build_spec("", ""), &[]);
    let build_padded_request = |body_size: usize| {
        let ping_message = build_message(1, "ping", json!({})).to_string();
        Request::post(" ".repeat(body_size - ping_message.len()) + &ping_message)
    };
    assert_eq!(server.send(&build_padded_request(MAX_BODY_BYTES)).status, 200);
    assert_eq!(server.send(&build_padded_request(MAX_BODY_BYTES + 1)).status, 413);
    // The request is rejected on `Content-Length` alone: the body is never sent.
    assert_eq!(server.send(&Request::post("").header("content-length", "99999999999")).status, 413);
    assert_eq!(
        server.send(&build_echo_call().header("x-padding", &"x".repeat(200_000))).status,
        431
    );

    let mut chunked_request = server.start_request(
        &Request::post("").without_header("content-length").header("transfer-encoding", "chunked"),
    );
    chunked_request.write(&format!("10000\r\n{}\r\n", " ".repeat(0x10000)).repeat(65));
    assert_eq!(chunked_request.read_response().status, 413);

    let mut malformed_connection = server.connect();
    malformed_connection.write("this is not HTTP\r\n\r\n");
    assert_eq!(malformed_connection.read_response().status, 400);
    server.send(&build_echo_call()).expect_success();
}

#[test]
fn stalled_connections_time_out_and_idle_connections_stay_open() {
    let body_size = 12_000_000;
    let api = MockUpstream::json("x".repeat(body_size).into());
    let server = Server::new(
        &build_spec("", "limits: { result_chars: 20000000 }"),
        &[("API_URL", &api.url)],
    );
    let mut stalled_reader = server.start_request(&Request::call("get_path", json!({})));
    assert_eq!(stalled_reader.read_head().status, 200);
    let mut idle_connection = server.connect();
    idle_connection.send(&build_echo_call()).expect_success();

    std::thread::sleep(std::time::Duration::from_secs(2));
    let mut slow_header_connection = server.connect();
    slow_header_connection.write("POST /mcp HTTP/1.1\r\nhost: localhost\r\n");
    let mut slow_body_connection =
        server.start_request(&Request::post("{").header("content-length", "100"));
    server.send(&build_echo_call()).expect_success();
    assert_eq!(slow_header_connection.read_response().status, 408);
    assert_eq!(slow_body_connection.read_response().status, 408);
    assert!(stalled_reader.read_to_end() < body_size);
    idle_connection.send(&build_echo_call()).expect_success();
}

#[test]
fn full_queue_returns_503_and_recovers() {
    let (api, lock) = start_blocking_api();
    let guard = lock.write().unwrap();
    let server = Server::new(&build_spec("", ""), &[("API_URL", &api.url)]);
    // Each request acquires 64 of the queue's 4,096 permits.
    let call = Request::post(
        build_message(1, "tools/call", json!({"name": "get_path"})).to_string()
            + &" ".repeat(63 << 16),
    );
    let pending_requests: Vec<_> = (0..64).map(|_| server.start_request(&call)).collect();
    wait_for_requests(&api, 64);
    let rejection = server.send(&build_echo_call());
    assert_eq!((rejection.status, rejection.header("retry-after")), (503, Some("1")));
    assert_eq!(server.send(&Request::new("GET", "/healthz")).status, 200);
    drop(pending_requests);
    wait_until("queue capacity", || (server.send(&build_echo_call()).status == 200).then_some(()));
    drop(guard);
}
