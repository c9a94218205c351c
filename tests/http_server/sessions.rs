//! Tests sessions, which apply to protocol versions before 2026-07-28.

use serde_json::json;

use crate::harness::{
    CONFIRM_TOOL, Server, assert_disconnect_cancels_call, build_echo_call, build_spec,
    build_upstream_call,
};
use crate::oauth::Issuer;
use crate::wire::{Request, build_initialize_message, build_message};

/// Opens a session and returns a function that adds its headers to a request.
pub fn open_session(server: &Server, token: &str) -> impl Fn(Request) -> Request + use<> {
    let response = server.send(&Request::initialize("2025-11-25").bearer(token));
    let (id, token) = (response.header("mcp-session-id").unwrap().to_owned(), token.to_owned());
    let add_session_headers =
        move |request: Request| request.header("mcp-session-id", &id).bearer(&token);
    let notification = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
    assert_eq!(server.send(&add_session_headers(Request::post(notification))).status, 202);
    add_session_headers
}

#[test]
fn elicitation_uses_the_event_stream_of_its_call() {
    let server = Server::new(&build_spec("", CONFIRM_TOOL), &[]);
    let add_session_headers = open_session(&server, "unchecked");
    let mut stream =
        server.start_request(&add_session_headers(Request::call("drop_table", json!({}))));
    assert_eq!(stream.read_head().header("content-type"), Some("text/event-stream"));
    let elicitation = stream.read_message();
    assert_eq!(elicitation["method"], "elicitation/create");
    let accept_response = json!({"jsonrpc": "2.0", "id": elicitation["id"], "result": {"action": "accept", "content": {"confirm": true}}});
    assert_eq!(server.send(&add_session_headers(Request::post(accept_response))).status, 202);
    assert_eq!(stream.read_message()["result"]["content"][0]["text"], "dropped");
    assert_eq!(stream.read_event(), None);
}

#[test]
fn only_legacy_clients_require_a_session_and_delete_closes_it() {
    let server = Server::new(&build_spec("", CONFIRM_TOOL), &[]);
    let stateless_response = server.send(&Request::stateless("tools/list", json!({})));
    assert_eq!(
        (stateless_response.header("mcp-session-id"), stateless_response.header("content-type")),
        (None, Some("application/json"))
    );
    assert_eq!(server.send(&build_echo_call()).status, 400);

    let add_session_headers = open_session(&server, "unchecked");
    server.send(&add_session_headers(build_echo_call())).expect_success();
    let batch_request = Request::post(json!([
        build_message(1, "ping", json!({})),
        build_message(2, "ping", json!({}))
    ]));
    assert_eq!(
        server.send(&add_session_headers(batch_request)).body.matches(r#""result":{}"#).count(),
        2
    );
    assert_eq!(server.send(&add_session_headers(Request::new("DELETE", "/mcp"))).status, 202);
    assert_eq!(server.send(&add_session_headers(build_echo_call())).status, 404);
}

#[test]
fn session_is_bound_to_its_caller_and_not_evicted_by_others() {
    let issuer = Issuer::new();
    let server = issuer.start_server("", CONFIRM_TOOL);
    let (ada_token, bob_token) =
        (issuer.issue_token(json!({"sub": "ada"})), issuer.issue_token(json!({"sub": "bob"})));
    let (add_ada_session_headers, add_bob_session_headers) =
        (open_session(&server, &ada_token), open_session(&server, &bob_token));
    for request in [build_echo_call(), Request::new("GET", "/mcp"), Request::new("DELETE", "/mcp")]
    {
        assert_eq!(server.send(&add_ada_session_headers(request).bearer(&bob_token)).status, 404);
    }
    let renewed_token = issuer.issue_token(json!({"sub": "ada", "jti": "second"}));
    server
        .send(&add_ada_session_headers(build_echo_call()).bearer(&renewed_token))
        .expect_success();

    server.send(&add_bob_session_headers(build_echo_call())).expect_success();
    let mut connection = server.connect();
    for _ in 0..2048 {
        connection.send(&Request::initialize("2025-11-25").bearer(&bob_token)).get_result();
    }
    assert_eq!(server.send(&add_bob_session_headers(build_echo_call())).status, 404);
    server.send(&add_ada_session_headers(build_echo_call())).expect_success();
}

#[test]
fn client_disconnect_cancels_the_call() {
    assert_disconnect_cancels_call(&build_spec("", CONFIRM_TOOL), |server| {
        server.start_request(&open_session(server, "unchecked")(build_upstream_call()))
    });
}

#[test]
fn suspended_sessions_resume_with_their_capabilities() {
    let server = Server::new(&build_spec("", CONFIRM_TOOL), &[]);
    let sessions = Vec::from_iter((0..140).map(|_| open_session(&server, "unchecked")));
    // In this order, each request resumes a session and suspends the session of the next request.
    let mut connection = server.connect();
    for add_session_headers in &sessions {
        connection.send(&add_session_headers(build_echo_call())).expect_success();
    }
    let mut stream = server.start_request(&sessions[0](Request::call("drop_table", json!({}))));
    stream.read_head();
    let elicitation = stream.read_message();
    // A session with a pending request is not suspended.
    for add_session_headers in &sessions[1..] {
        connection.send(&add_session_headers(build_echo_call())).expect_success();
    }
    let accept_response = json!({"jsonrpc": "2.0", "id": elicitation["id"], "result": {"action": "accept", "content": {}}});
    server.send(&sessions[0](Request::post(accept_response)));
    assert_eq!(stream.read_message()["result"]["content"][0]["text"], "dropped");
    assert_eq!(server.send(&sessions[1](Request::new("DELETE", "/mcp"))).status, 202);
    assert_eq!(server.send(&sessions[1](build_echo_call())).status, 404);
}

#[test]
fn an_oversized_initialize_request_is_rejected() {
    let server = Server::new(&build_spec("", CONFIRM_TOOL), &[]);
    let mut message = build_initialize_message("2025-11-25");
    message["params"]["clientInfo"]["name"] = "x".repeat(64 << 10).into();
    assert_eq!(server.send(&Request::post(message)).status, 413);
}

#[test]
fn idle_subscribers_are_evicted_unless_they_have_a_stream() {
    let resources = "resources:\n  guide: { uri: 'docs://guide', text: guide }";
    let server = Server::new(&build_spec("", &format!("{CONFIRM_TOOL}{resources}")), &[]);
    let open_subscriber = || {
        let add_session_headers = open_session(&server, "unchecked");
        let request = Request::rpc("resources/subscribe", json!({"uri": "docs://guide"}));
        server.send(&add_session_headers(request)).get_result();
        add_session_headers
    };
    let add_listener_session_headers = open_subscriber();
    let mut stream =
        server.start_request(&add_listener_session_headers(Request::new("GET", "/mcp")));
    assert_eq!(stream.read_head().status, 200);
    let sessions = Vec::from_iter((0..140).map(|_| open_subscriber()));
    assert_eq!(server.send(&sessions[0](build_echo_call())).status, 404);
    server.send(&sessions[20](build_echo_call())).expect_success();
    server.send(&add_listener_session_headers(build_echo_call())).expect_success();
}
