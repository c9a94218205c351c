//! Tests the HTTP+SSE transport of protocol version 2024-11-05.

use serde_json::json;

use crate::harness::{
    Server, assert_disconnect_cancels_call, build_echo_call, build_spec, build_upstream_call,
    start_blocking_api, wait_for_requests,
};
use crate::oauth::Issuer;
use crate::support::wait_until;
use crate::wire::{Connection, Request, build_message};

pub const SSE_SETTINGS: &str = "serve:\n  transports: [stdio, http, sse]\n";

/// Initializes a session and returns its event stream and POST endpoint.
pub fn open_session(server: &Server, token: &str) -> (Connection, String) {
    let mut stream = server.start_request(&Request::new("GET", "/sse").bearer(token));
    assert_eq!(stream.read_head().header("content-type"), Some("text/event-stream"));
    let endpoint = stream.read_event().unwrap();
    assert_eq!(
        server.send(&Request::initialize("2024-11-05").with_path(&endpoint).bearer(token)).status,
        202
    );
    assert_eq!(stream.read_message()["result"]["protocolVersion"], "2024-11-05");
    (stream, endpoint)
}

#[test]
fn responses_use_the_stream_and_closing_it_ends_the_session() {
    let server = Server::new(&build_spec("", SSE_SETTINGS), &[]);
    let (mut stream, endpoint) = open_session(&server, "unchecked");
    assert_eq!(server.send(&Request::post("{").with_path(&endpoint)).status, 400);
    assert_eq!(
        server.send(&build_echo_call().with_path("/messages?sessionId=unknown")).status,
        404
    );
    assert_eq!(server.send(&build_echo_call().with_path("/sse")).status, 405);
    assert_eq!(server.send(&build_echo_call().with_path(&endpoint)).status, 202);
    assert_eq!(stream.read_message()["result"]["structuredContent"]["text"], "hello");
    drop(stream);
    wait_until("the session to end", || {
        (server.send(&build_echo_call().with_path(&endpoint)).status == 404).then_some(())
    });
}

#[test]
fn sse_session_is_authenticated_and_bound_to_its_caller() {
    let issuer = Issuer::new();
    let server = issuer.start_server(
        "",
        "  read_secret:\n    description: Reads it.\n    scopes: [admin]\n    text: read\n",
    );
    let (ada_token, bob_token) =
        (issuer.issue_token(json!({"sub": "ada"})), issuer.issue_token(json!({"sub": "bob"})));
    assert_eq!(server.send(&Request::new("GET", "/sse")).status, 401);
    let (_stream, endpoint) = open_session(&server, &ada_token);
    let cases = [
        (build_echo_call(), 401),
        (build_echo_call().bearer(&bob_token), 404),
        (build_echo_call().bearer(&ada_token).header("origin", "https://other.example"), 403),
        (Request::call("read_secret", json!({})).bearer(&ada_token), 403),
        (build_echo_call().bearer(&ada_token), 202),
    ];
    for (request, status) in cases {
        assert_eq!(server.send(&request.with_path(&endpoint)).status, status);
    }
}

#[cfg(unix)]
#[test]
fn pending_requests_are_bounded_and_complete_at_shutdown() {
    let (api, lock) = start_blocking_api();
    let guard = lock.write().unwrap();
    let mut server = Server::new(&build_spec("", SSE_SETTINGS), &[("API_URL", &api.url)]);
    let (mut stream, endpoint) = open_session(&server, "unchecked");
    let mut post_connection = server.connect();
    for id in 1..=257 {
        let call = Request::post(build_message(id, "tools/call", json!({"name": "get_path"})));
        assert_eq!(
            post_connection.send(&call.with_path(&endpoint)).status,
            if id <= 256 { 202 } else { 503 }
        );
    }
    wait_for_requests(&api, 1);
    server.terminate();
    server.wait_for_log("shutting down");
    drop(guard);
    assert_eq!(
        std::iter::from_fn(|| stream.read_event())
            .filter(|response| response.contains("done"))
            .count(),
        256
    );
    server.assert_clean_exit();
}

#[test]
fn client_disconnect_cancels_the_call() {
    assert_disconnect_cancels_call(&build_spec("", SSE_SETTINGS), |server| {
        let (stream, endpoint) = open_session(server, "unchecked");
        server.send(&build_upstream_call().with_path(&endpoint));
        stream
    });
}
