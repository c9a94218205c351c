//! Every `serve` setting works when compiled, and a crate contains only the modules that it uses.

use std::sync::LazyLock;

use serde_json::json;

use crate::harness::{Server, build_echo_call, build_spec, build_upstream_call};
use crate::oauth::Issuer;
use crate::support::{
    CommandOutput, MockResponse, MockUpstream, Project, ServerMode, assert_contains,
};
use crate::telemetry_and_shutdown::{TELEMETRY_SETTINGS, wait_for_spans};
use crate::token_exchange::{build_oauth_spec, format_exchange_settings};
use crate::wire::Request;

/// Returns the spec of a multi-user server, where each caller sends its own upstream credential.
pub fn build_multi_user_spec() -> String {
    let serve_settings = r#"serve:
  transports: [stdio, http, sse]
  auth: { bearer: "{{ env.SECRET }}" }
  allowed_hosts: mcp.example.com
  allowed_origins: https://app.example"#;
    build_spec(
        r#"auth: { caller: { from: X-Api-Token, local: "{{ env.OTHER_SECRET }}" } }"#,
        serve_settings,
    )
}

/// Returns a command for the binary of [`build_multi_user_spec`], which is built once.
pub fn create_multi_user_server_command() -> std::process::Command {
    static BINARY_PATH: LazyLock<std::path::PathBuf> = LazyLock::new(|| {
        let binary_path = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("remote-probe");
        let project = Project::new(&build_multi_user_spec());
        std::fs::rename(project.compile_server(), &binary_path)
            .or_else(|_| std::fs::copy(project.compile_server(), &binary_path).map(drop))
            .unwrap();
        binary_path
    });
    std::process::Command::new(&*BINARY_PATH)
}

#[test]
fn multi_user_server_authenticates_callers_and_forwards_their_credentials() {
    let api = MockUpstream::json(json!({}));
    let server = Server::start(
        create_multi_user_server_command(),
        "127.0.0.1:0",
        &[("API_URL", &api.url), ("SECRET", "mcp-token")],
    );
    let call = build_upstream_call()
        .header("host", "mcp.example.com")
        .header("origin", "https://app.example");
    assert_eq!(server.send(&call).status, 401);
    server.send(&call.bearer("mcp-token").header("x-api-token", "adas-own")).expect_success();
    assert_eq!(api.get_last_request().header("authorization"), Some("Bearer adas-own"));
    crate::sse::open_session(&server, "mcp-token");
}

#[cfg(unix)]
#[test]
fn compiled_server_supports_oauth_fetched_tokens_and_telemetry() {
    let sources = r#"auth:
      oauth2: { token_url: /token, client_id: me, client_secret: "{{ env.SECRET }}", scopes: [read], params: { audience: api }, client_auth: body }
  helped:
    url: "{{ env.API_URL }}"
    auth: { bearer: { command: [sh, -c, "echo by-$WHO"], env: { WHO: helper }, ttl: 1m } }"#;
    let tool = "  get_helped:\n    description: Reads it.\n    scopes: [admin]\n    http: { source: helped, method: GET, path: /helped }\n";
    let spec = Issuer::build_spec("audience: probe, scopes: [use], algorithms: [EdDSA]", tool)
        .replace("{ method: GET", "{ source: api, method: GET")
        .replace("\ntools:", &format!("{sources}\ntools:"))
        + &TELEMETRY_SETTINGS.replace("env.URL", "env.NAME");
    let (issuer, collector) = (Issuer::new(), MockUpstream::json(json!({})));
    let api = MockUpstream::new(|_| MockResponse::json(200, json!({"access_token": "fetched"})));
    let env = [
        ("API_URL", &*api.url),
        ("URL", &issuer.url),
        ("NAME", &collector.url),
        ("SECRET", "client-secret"),
    ];
    let project = Project::new(&spec);
    let server =
        Server::start(project.create_server_command(ServerMode::Compiled), "127.0.0.1:0", &env);
    let issue_scoped_token =
        |scope: &str| issuer.issue_token(json!({"aud": "probe", "scope": scope}));
    let command_token_call = Request::call("get_helped", json!({}));

    assert_eq!(server.send(&build_echo_call().bearer(&issue_scoped_token("admin"))).status, 403);
    assert_eq!(
        server.send(&command_token_call.clone().bearer(&issue_scoped_token("use"))).status,
        403
    );
    server.send(&build_upstream_call().bearer(&issue_scoped_token("use"))).expect_success();
    let grant_body = "grant_type=client_credentials&scope=read&audience=api&client_id=me&client_secret=client-secret";
    assert_eq!(api.get_requests()[0].body, grant_body.as_bytes());
    assert_eq!(api.get_last_request().header("authorization"), Some("Bearer fetched"));
    server.send(&command_token_call.bearer(&issue_scoped_token("use admin"))).expect_success();
    assert_eq!(api.get_last_request().header("authorization"), Some("Bearer by-helper"));
    assert_contains(&wait_for_spans(&collector, 2)[0].to_string(), "ada");
}

#[test]
fn crate_contains_only_the_modules_that_its_spec_uses() {
    let cases = [
        (build_spec("", "serve: { transports: [stdio] }"), &[][..]),
        (build_spec("", ""), &["transport/http_server"]),
        (build_spec("", "serve: { auth: none }"), &["transport/http_server"]),
        (build_multi_user_spec(), &["transport/http_server", "transport/sse", "auth/token"]),
    ];
    for (spec, expected) in cases {
        let project = Project::new(&spec);
        project.run_mcpgen(&["generate"]).assert_exit_code(0);
        let optional_modules = [
            "transport/http_server",
            "transport/sse",
            "auth/token",
            "auth/token_command",
            "auth/token_exchange",
            "auth/login",
            "auth/cookies",
            "command",
            "auth/oauth",
            "otel",
        ];
        let present_modules = optional_modules
            .into_iter()
            .filter(|module| project.resolve_path(&format!("src/runtime/{module}")).exists());
        assert_eq!(present_modules.collect::<Vec<_>>(), expected);
        assert!(!project.read("Cargo.lock").contains("jsonwebtoken"));
    }
}

#[test]
fn compiled_server_supports_login_token_exchange_and_cookies() {
    let source = format!(
        "cookies: true\n    {}\n  own:\n    url: \"{{{{ env.API_URL }}}}\"\n    {}",
        format_exchange_settings("flow: on_behalf_of, scopes: [read]"),
        crate::login::DEVICE_LOGIN_SETTINGS
    );
    let tool = "  get_own:\n    description: Reads it.\n    http: { source: own, path: /own }\n";
    let spec =
        build_oauth_spec(&source, tool).replace("{ method: GET", "{ source: api, method: GET");
    let (issuer, project) = (Issuer::new(), Project::new(&spec));
    let api = MockUpstream::new(|request| {
        let token = if request.body.ends_with(b"cli") { "logged-in" } else { "exchanged" };
        let response = json!({"access_token": token, "device_code": "code", "user_code": "ABCD", "verification_uri": "https://sso.example", "interval": 0.01});
        MockResponse::json(200, response).header("set-cookie", "a=b")
    });
    let state_path = project.resolve_path("state");
    let env = [
        ("API_URL", &*api.url),
        ("URL", &issuer.url),
        ("SECRET", "client-secret"),
        ("MCP_STATE_DIR", state_path.to_str().unwrap()),
    ];

    let mut client = project.connect(ServerMode::Compiled, &env);
    assert_contains(&client.call_tool_err("get_own", json!({})), "remote-probe --login`");
    CommandOutput::from_command(
        project.create_server_command(ServerMode::Compiled).envs(env).arg("--login"),
    )
    .assert_exit_code(0);
    client.call_tool_ok("get_own", json!({}));
    assert_eq!(api.get_last_request().header("authorization"), Some("Bearer logged-in"));

    let server =
        Server::start(project.create_server_command(ServerMode::Compiled), "127.0.0.1:0", &env);
    for expected_cookie in [None, Some("a=b")] {
        server.send(&build_upstream_call().bearer(&issuer.issue_token(json!({})))).expect_success();
        assert_eq!(api.get_last_request().header("authorization"), Some("Bearer exchanged"));
        assert_eq!(api.get_last_request().header("cookie"), expected_cookie);
    }
}
