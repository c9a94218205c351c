//! Tests access control: the listen address, `Host`, `Origin` and a static bearer token.

use crate::harness::{Server, build_echo_call, build_spec};
use crate::support::{CommandOutput, Project, ServerMode, assert_contains};
use crate::wire::Request;

pub const BEARER_AUTH_SETTINGS: &str = "serve:\n  auth: { bearer: \"{{ env.SECRET }}\" }\n";

fn assert_header_statuses(server: &Server, header: &str, cases: &[(&str, u16)]) {
    for (value, status) in cases {
        assert_eq!(
            server.send(&build_echo_call().header(header, value)).status,
            *status,
            "{header}: {value}"
        );
    }
}

#[test]
fn defaults_allow_only_loopback_hosts_and_same_origin() {
    let server = Server::new(&build_spec("", ""), &[]);
    let hosts = [
        ("LocalHost:80", 200),
        ("127.0.0.1:9", 200),
        ("[::1]:9", 200),
        ("other.example", 403),
        ("localhost.other.example", 403),
        ("127.0.0.1.other.example", 403),
        ("other.example@localhost", 400),
        ("", 400),
    ];
    assert_header_statuses(&server, "host", &hosts);
    let origins = [
        ("http://localhost", 200),
        ("http://localhost:3000", 403),
        ("https://other.example", 403),
        ("null", 403),
    ];
    assert_header_statuses(&server, "origin", &origins);
    assert_eq!(server.send(&build_echo_call().without_header("host")).status, 400);
    assert_eq!(server.send(&build_echo_call().append_header("host", "other.example")).status, 400);
    assert_eq!(
        server.send(&Request::new("GET", "/healthz").header("host", "other.example")).status,
        200
    );
}

#[test]
fn allowlists_apply_and_preflight_returns_cors_headers() {
    let serve_settings = r#"serve:
  allowed_hosts: ["*.corp.example", "{{ env.NAME }}"]
  allowed_origins: ["https://app.example", "http://localhost:*"]"#;
    let server =
        Server::new(&build_spec("", serve_settings), &[("NAME", "One.example, two.example:8443")]);
    let hosts = [
        ("mcp.corp.example", 200),
        ("notcorp.example", 403),
        ("one.example:81", 200),
        ("two.example:8443", 200),
        ("two.example:9", 403),
    ];
    assert_header_statuses(&server, "host", &hosts);
    let origins = [
        ("https://app.example", 200),
        ("https://app.example:444", 403),
        ("http://app.example", 403),
        ("http://localhost:6274", 200),
        ("http://localhost.other.example", 403),
    ];
    assert_header_statuses(&server, "origin", &origins);

    let request =
        Request::new("OPTIONS", "/mcp").header("access-control-request-headers", "authorization");
    let preflight_response = server.send(&request.header("origin", "https://app.example"));
    assert_eq!(
        preflight_response.header("access-control-allow-origin"),
        Some("https://app.example")
    );
    assert_eq!(preflight_response.header("access-control-allow-headers"), Some("authorization"));
}

#[test]
fn only_the_static_token_is_accepted() {
    let server = Server::new(&build_spec("", BEARER_AUTH_SETTINGS), &[("SECRET", "open-sesame\n")]);
    let cases = [
        ("Bearer open-sesame", 200),
        ("bearer  open-sesame", 200),
        ("Bearer open-sesam", 401),
        ("Bearer open-sesame2", 401),
        ("Basic open-sesame", 401),
        ("open-sesame", 401),
    ];
    assert_header_statuses(&server, "authorization", &cases);
    let response = server.send(&build_echo_call().with_path("/mcp?access_token=open-sesame"));
    assert_eq!((response.status, response.header("www-authenticate")), (401, Some("Bearer")));
    assert_eq!(server.send(&Request::new("GET", "/healthz")).status, 200);
}

#[test]
fn unset_or_empty_token_rejects_every_request() {
    for env in [&[][..], &[("SECRET", "")], &[("SECRET", " ")], &[("SECRET", "${SECRET}")]] {
        let server = Server::new(&build_spec("", BEARER_AUTH_SETTINGS), env);
        assert_header_statuses(
            &server,
            "authorization",
            &[("Bearer", 401), ("Bearer ", 401), ("Bearer ${SECRET}", 401)],
        );
        assert_eq!(server.send(&build_echo_call()).status, 401);
        assert_contains(&server.read_log(), "SECRET is unset or empty");
    }
}

#[test]
fn unusable_listen_address_is_an_error() {
    let running_server = Server::new(&build_spec("", ""), &[]);
    let cases = [
        ("", "0.0.0.0:0", "Set `serve.auth`"),
        ("", "[::]:0", "Set `serve.auth`"),
        ("", "no port", "such as 127.0.0.1:8080"),
        ("", &running_server.address, "cannot listen on"),
        ("serve: { transports: [stdio] }", "127.0.0.1:0", "supports only stdio"),
    ];
    for (serve_settings, address, expected) in cases {
        let output = CommandOutput::from_command(
            Project::new(&build_spec("", serve_settings))
                .create_server_command(ServerMode::Served)
                .args(["--http", address]),
        );
        assert_contains(&output.assert_exit_code(1).stderr, expected);
    }
}
