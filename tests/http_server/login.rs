//! Tests user login and the password grant against a mock authorization server.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read};
use std::process::{Child, ChildStderr, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::{fs, net::TcpStream, path::PathBuf};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use ring::digest::{SHA256, digest};
use serde_json::{Value, json};
use url::Url;

use crate::harness::{Server, build_spec, build_upstream_call};
use crate::support::{
    CommandOutput, MockResponse, MockUpstream, Project, RecordedRequest, assert_contains,
    assert_contains_all, create_mcpgen_command,
};
use crate::wire::{Connection, Request};

const BROWSER_LOGIN_SETTINGS: &str = "auth: { oauth2: { authorization_url: /authorize, token_url: /token, client_id: cli, scopes: [offline_access] } }";
pub const DEVICE_LOGIN_SETTINGS: &str =
    "auth: { oauth2: { device_url: /device, token_url: /token, client_id: cli } }";

/// A running login command that has printed its URL.
pub struct PendingLogin {
    pub url: Url,
    child: Child,
    stderr: BufReader<ChildStderr>,
}

impl PendingLogin {
    #[expect(clippy::zombie_processes, reason = "`Drop` waits for the child")]
    pub fn start(command: &mut Command) -> Self {
        let mut child = command.env_remove("BROWSER").stderr(Stdio::piped()).spawn().unwrap();
        let (mut stderr, mut text) = (BufReader::new(child.stderr.take().unwrap()), String::new());
        loop {
            assert_ne!(stderr.read_line(&mut text).unwrap(), 0, "no URL was printed: {text}");
            if let Some(url) = text.lines().last().and_then(|line| line.strip_prefix("  ")) {
                return Self { url: url.parse().unwrap(), child, stderr };
            }
        }
    }

    fn get_parameter(&self, name: &str) -> String {
        self.url.query_pairs().find(|(key, _)| key == name).unwrap().1.into_owned()
    }

    /// Requests the redirect URL with `query`, and returns the status.
    fn send_redirect(&self, query: &str) -> u16 {
        let url: Url = self.get_parameter("redirect_uri").parse().unwrap();
        let _unused_connection = TcpStream::connect(url.authority()).unwrap();
        let request = Request::new("GET", &format!("{}?{query}", url.path()));
        Connection::open(url.authority()).send(&request).status
    }

    fn approve_login(self) {
        let query = format!("code=the-code&state={}", self.get_parameter("state"));
        assert_eq!(self.send_redirect(&query), 200);
        self.wait_for_exit(0);
    }

    /// Asserts that the process exits with `expected_code`, and returns the remaining stderr.
    #[track_caller]
    pub fn wait_for_exit(mut self, expected_code: i32) -> String {
        let mut text = String::new();
        self.stderr.read_to_string(&mut text).unwrap();
        assert_eq!(self.child.wait().unwrap().code(), Some(expected_code), "{text}");
        text
    }
}

impl Drop for PendingLogin {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Builds an `mcpgen` command in `project`, with the subdirectory `state` as the state directory.
pub fn build_command(project: &Project, api_url: &str, arguments: &[&str]) -> Command {
    let mut command = create_mcpgen_command();
    command.current_dir(project.root()).args(arguments);
    command.env("MCP_STATE_DIR", project.resolve_path("state")).env("API_URL", api_url);
    command
}

fn find_token_file(project: &Project) -> Option<PathBuf> {
    let entries = fs::read_dir(project.resolve_path("state/tokens")).unwrap();
    let mut paths = entries.map(|entry| entry.unwrap().path());
    paths.find(|path| path.extension().unwrap() == "json")
}

/// Marks the stored access token as expired, and returns the stored refresh token.
pub fn expire_stored_token(project: &Project) -> Value {
    let path = find_token_file(project).unwrap();
    let mut tokens: Value = fs::read_to_string(&path).unwrap().parse().unwrap();
    tokens["expires_at"] = 1.into();
    fs::write(path, tokens.to_string()).unwrap();
    tokens["refresh_token"].take()
}

/// Starts an API and its authorization server. `intercept_request` receives the index of each
/// token request, and may replace the response.
fn start_provider(intercept_request: fn(usize) -> Option<MockResponse>) -> MockUpstream {
    let request_count = AtomicUsize::new(0);
    MockUpstream::new(move |request| match request.path() {
        "/device" => MockResponse::json(
            200,
            json!({"device_code": "the-device", "user_code": "ABCD", "verification_uri": "https://sso.example/device", "interval": 0.01, "expires_in": 600}),
        ),
        "/token" => {
            let index = request_count.fetch_add(1, SeqCst);
            let tokens = json!({"access_token": format!("access-{index}"), "refresh_token": format!("refresh-{index}"), "expires_in": 3600});
            intercept_request(index).unwrap_or_else(|| MockResponse::json(200, tokens))
        }
        _ => MockResponse::json(200, json!({"received": request.header("authorization")})),
    })
}

fn list_token_requests(provider: &MockUpstream) -> Vec<HashMap<String, String>> {
    let requests = provider.get_requests().into_iter().filter(|request| request.path() == "/token");
    requests.map(|request: RecordedRequest| request.parse_form().into_iter().collect()).collect()
}

fn call_api(project: &Project, provider: &MockUpstream) -> CommandOutput {
    CommandOutput::from_command(&mut build_command(project, &provider.url, &["call", "get_path"]))
}

#[test]
fn a_browser_login_checks_state_uses_pkce_and_persists_across_restarts_and_rotation() {
    let (provider, project) =
        (start_provider(|_| None), Project::new(&build_spec(BROWSER_LOGIN_SETTINGS, "")));
    let error_output = call_api(&project, &provider).assert_exit_code(1).stderr;
    assert_contains_all(&error_output, &["No user is logged in", "run `mcpgen login "]);
    assert!(provider.get_requests().is_empty());

    let login = PendingLogin::start(&mut build_command(&project, &provider.url, &["login"]));
    assert_eq!(login.send_redirect("code=other-code&state=other-state"), 400);
    assert_eq!(login.send_redirect("code=other-code"), 400);
    let [code_challenge, redirect_url, prompt] =
        ["code_challenge", "redirect_uri", "prompt"].map(|name| login.get_parameter(name));
    login.approve_login();
    let grant_parameters = list_token_requests(&provider).remove(0);
    let verifier_hash = digest(&SHA256, grant_parameters["code_verifier"].as_bytes());
    assert_eq!(BASE64_URL_SAFE_NO_PAD.encode(verifier_hash), code_challenge);
    assert_eq!(
        [&grant_parameters["code"], &grant_parameters["redirect_uri"], &prompt],
        ["the-code", &redirect_url, "consent"]
    );

    for index in 0..3 {
        assert_contains(
            &call_api(&project, &provider).assert_exit_code(0).stdout,
            "Bearer [redacted]",
        );
        assert_eq!(
            provider.get_last_request().header("authorization").unwrap(),
            format!("Bearer access-{index}")
        );
        assert_eq!(expire_stored_token(&project), format!("refresh-{index}"));
    }
    let refresh_requests = &list_token_requests(&provider)[1..];
    assert_eq!(
        Vec::from_iter(refresh_requests.iter().map(|form| &form["refresh_token"])),
        ["refresh-0", "refresh-1"]
    );
}

#[test]
fn a_denied_login_reports_the_reason_and_stores_nothing() {
    let (provider, project) =
        (start_provider(|_| None), Project::new(&build_spec(BROWSER_LOGIN_SETTINGS, "")));
    let login = PendingLogin::start(&mut build_command(&project, &provider.url, &["login"]));
    login.send_redirect(&format!("error=access_denied&state={}", login.get_parameter("state")));
    assert_contains(&login.wait_for_exit(1), "access_denied");
    assert_eq!(find_token_file(&project), None);

    for (arguments, expected) in [
        (&["login", "--source", "other"][..], "expected one of `api`"),
        (&["login", "--device"], "requires `device_url`"),
    ] {
        let output =
            CommandOutput::from_command(&mut build_command(&project, &provider.url, arguments));
        assert_contains(&output.assert_exit_code(1).stderr, expected);
    }
}

#[test]
fn a_device_login_polls_until_it_is_approved_and_is_requested_again_when_revoked() {
    let provider = start_provider(|index| match index {
        0 => Some(MockResponse::json(400, json!({"error": "authorization_pending"}))),
        1 => Some(MockResponse::json(200, json!({"error": "authorization_pending"}))),
        2 => None,
        _ => Some(MockResponse::json(400, json!({"error": "invalid_grant"}))),
    });
    let project = Project::new(&build_spec(DEVICE_LOGIN_SETTINGS, ""));
    let output =
        CommandOutput::from_command(&mut build_command(&project, &provider.url, &["login"]));
    assert_contains_all(
        &output.assert_exit_code(0).stderr,
        &["ABCD", "https://sso.example/device"],
    );
    assert_eq!(list_token_requests(&provider)[2]["device_code"], "the-device");
    call_api(&project, &provider).assert_exit_code(0);
    assert_eq!(provider.get_last_request().header("authorization"), Some("Bearer access-2"));

    expire_stored_token(&project);
    let error_output = call_api(&project, &provider).assert_exit_code(1).stderr;
    assert_contains_all(&error_output, &["invalid_grant", "run `mcpgen login "]);
}

#[test]
fn a_stored_login_is_not_used_for_a_caller_over_http() {
    let (provider, project) =
        (start_provider(|_| None), Project::new(&build_spec(DEVICE_LOGIN_SETTINGS, "")));
    CommandOutput::from_command(&mut build_command(&project, &provider.url, &["login"]))
        .assert_exit_code(0);
    let request_count = provider.get_requests().len();
    let server =
        Server::start(build_command(&project, &provider.url, &["serve"]), "127.0.0.1:0", &[]);
    let params = json!({"name": "get_path", "arguments": {}});
    let slow_path_call = build_upstream_call().header("accept", crate::wire::SLOW_PATH_ACCEPT);
    for call in [build_upstream_call(), slow_path_call, Request::stateless("tools/call", params)] {
        assert_contains(&server.send(&call).expect_failure(), "never used for a caller over HTTP");
    }
    assert_eq!(provider.get_requests().len(), request_count);
}

#[test]
fn a_packaged_server_suggests_and_runs_its_login_command() {
    let (provider, project) =
        (start_provider(|_| None), Project::new(&build_spec(DEVICE_LOGIN_SETTINGS, "")));
    project.write("server.manifest", project.run_mcpgen(&["serve", "--print-manifest"]).stdout);
    let build_runtime_command = || {
        let mut command = Command::new(env!("CARGO_BIN_EXE_mcpgen-runtime"));
        command.arg(project.resolve_path("server.manifest")).env("API_URL", &provider.url);
        command.env("MCP_STATE_DIR", project.resolve_path("state"));
        command
    };
    let mut client = crate::support::Client::spawn(&mut build_runtime_command());
    client.initialize(json!({}));
    assert_contains(&client.call_tool_err("get_path", json!({})), "server.manifest --login`");
    CommandOutput::from_command(build_runtime_command().arg("--login")).assert_exit_code(0);
    client.call_tool_ok("get_path", json!({}));
}

#[test]
fn the_password_grant_requires_no_client_id() {
    let provider = start_provider(|_| None);
    let auth_settings =
        r#"auth: { oauth2: { token_url: /token, username: ada, password: "{{ env.SECRET }}" } }"#;
    let project = Project::new(&build_spec(auth_settings, ""));
    assert_contains(&call_api(&project, &provider).assert_exit_code(1).stderr, "SECRET is not set");
    let mut command = build_command(&project, &provider.url, &["call", "get_path"]);
    CommandOutput::from_command(command.env("SECRET", "p&ss")).assert_exit_code(0);
    assert_eq!(
        provider.get_requests()[0].body,
        b"grant_type=password&username=ada&password=p%26ss"
    );
    assert_eq!(provider.get_last_request().header("authorization"), Some("Bearer access-0"));
}

/// Creates a project whose only operation, `get_path`, accepts any of `schemes`.
fn import_schemes(api_url: &str, schemes: Value) -> Project {
    let security =
        Vec::from_iter(schemes.as_object().unwrap().keys().map(|name| json!({name: ["read"]})));
    let operation = json!({"operationId": "getPath", "responses": {}, "security": security});
    let document = json!({
        "openapi": "3.1.0",
        "info": {"title": "Pets", "version": "1"},
        "servers": [{"url": api_url}],
        "paths": {"/thing": {"get": operation}},
        "components": {"securitySchemes": schemes},
    });
    let project = Project::new("mcpgen: 1\nname: pets\nsources: { api: { openapi: api.json } }\n");
    project.write("api.json", document.to_string());
    project
}

#[test]
fn an_imported_scheme_supports_its_password_and_authorization_code_flows() {
    let provider = start_provider(|_| None);
    let flows = json!({
        "password": {"tokenUrl": "/token", "scopes": {}},
        "authorizationCode": {"authorizationUrl": "/authorize", "tokenUrl": "/token", "scopes": {}},
    });
    let project = import_schemes(&provider.url, json!({"sso": {"type": "oauth2", "flows": flows}}));
    let build_call_command = || build_command(&project, &provider.url, &["call", "get_path"]);
    CommandOutput::from_command(
        build_call_command().env("PETS_SSO_USERNAME", "ada").env("PETS_SSO_PASSWORD", "pw"),
    )
    .assert_exit_code(0);
    assert_eq!(
        provider.get_requests()[0].body,
        b"grant_type=password&username=ada&password=pw&scope=read"
    );

    let mut login = build_command(&project, &provider.url, &["login"]);
    PendingLogin::start(login.env("PETS_SSO_CLIENT_ID", "cli")).approve_login();
    CommandOutput::from_command(build_call_command().env("PETS_SSO_CLIENT_ID", "cli"))
        .assert_exit_code(0);
    assert_eq!(provider.get_last_request().header("authorization"), Some("Bearer access-1"));
}

#[test]
fn an_authentication_error_lists_credentials_by_priority() {
    let provider = start_provider(|_| None);
    let build_api_key_scheme =
        |location: &str, name: &str| json!({"type": "apiKey", "in": location, "name": name});
    let schemes = json!({
        "sudo": build_api_key_scheme("header", "Sudo"),
        "basic": {"type": "http", "scheme": "basic"},
        "query": build_api_key_scheme("query", "token"),
        "header": build_api_key_scheme("header", "Authorization"),
        "sso": {"type": "oauth2", "flows": {"clientCredentials": {"tokenUrl": "/token", "scopes": {}}}},
    });
    let project = import_schemes(&provider.url, schemes);
    for (client_id, expected) in [("", "PETS_HEADER"), ("robot", "PETS_SSO_CLIENT_SECRET")] {
        let mut command = build_command(&project, &provider.url, &["call", "get_path"]);
        let error_output =
            CommandOutput::from_command(command.env("PETS_SSO_CLIENT_ID", client_id)).stderr;
        assert_contains(error_output.lines().nth(1).unwrap(), expected);
        assert_contains(&error_output, "3 more");
        assert!(!error_output.contains("PETS_SUDO"), "{error_output}");
    }
}
