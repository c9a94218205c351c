//! Tests upstream authentication with a fetched token or the caller's credential.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::{sync::Arc, thread, time::Duration};

use serde_json::{Value, json};

use crate::access::BEARER_AUTH_SETTINGS;
use crate::harness::{Server, build_spec, build_upstream_call, wait_for_requests};
use crate::support::{
    CommandOutput, MockResponse, MockUpstream, Project, RecordedRequest, ServerMode,
    assert_contains,
};

const CLIENT_CREDENTIALS_SETTINGS: &str =
    r#"token_url: /token, client_id: "the client", client_secret: "{{ env.SECRET }}""#;
const REFRESH_TOKEN_SETTINGS: &str =
    r#"token_url: /token, client_id: public, refresh_token: "{{ env.OTHER_SECRET }}""#;

/// An API with a token endpoint. The API accepts and echoes only the newest token.
pub struct TokenApi {
    pub upstream: MockUpstream,
    token_count: Arc<AtomicUsize>,
}

impl TokenApi {
    pub fn new(
        expires_in: Value,
        intercept_request: fn(&RecordedRequest) -> Option<MockResponse>,
    ) -> Self {
        let token_count = Arc::new(AtomicUsize::new(0));
        let token_counter = token_count.clone();
        let upstream = MockUpstream::new(move |request| {
            intercept_request(request).unwrap_or_else(|| {
                if request.path() == "/token" {
                    thread::sleep(Duration::from_millis(200));
                    let token_number = token_counter.fetch_add(1, SeqCst) + 1;
                    let (access_token, refresh_token) = (format!("access-{token_number}"), format!("refresh-{token_number}"));
                    return MockResponse::json(200, json!({"access_token": access_token, "refresh_token": refresh_token, "expires_in": expires_in}));
                }
                let authorization = request.header("authorization").unwrap_or_default();
                let is_latest_token = authorization == format!("Bearer access-{}", token_counter.load(SeqCst));
                MockResponse::json(if is_latest_token { 200 } else { 401 }, json!({"received": authorization}))
            })
        });
        Self { upstream, token_count }
    }

    fn start_server(&self, oauth2_settings: &str) -> Server {
        let env = [
            ("API_URL", &*self.upstream.url),
            ("SECRET", "p@ss:word"),
            ("OTHER_SECRET", "refresh-0"),
        ];
        Server::new(&build_spec(&format!("auth: {{ oauth2: {{ {oauth2_settings} }} }}"), ""), &env)
    }

    fn get_token_requests(&self) -> Vec<RecordedRequest> {
        self.upstream
            .get_requests()
            .into_iter()
            .filter(|request| request.path() == "/token")
            .collect()
    }
}

fn get_body_text(request: &RecordedRequest) -> &str {
    str::from_utf8(&request.body).unwrap()
}

/// Makes 16 concurrent calls, and asserts that each succeeds without exposing the token.
fn call_concurrently(server: &Server) {
    let calls: Vec<_> = (0..16).map(|_| server.start_request(&build_upstream_call())).collect();
    for mut call in calls {
        assert_contains(
            &call.read_response().expect_success(),
            r#"{"received":"Bearer [redacted]"}"#,
        );
    }
}

#[test]
fn concurrent_calls_share_one_token_and_renew_it_once() {
    let api = TokenApi::new(json!(3600), |_| None);
    let server = api.start_server(&format!(
        r#"{CLIENT_CREDENTIALS_SETTINGS}, scopes: [read, write], params: {{ audience: "api://a" }}"#
    ));
    call_concurrently(&server);
    call_concurrently(&server);
    let token_requests = api.get_token_requests();
    assert_eq!(token_requests.len(), 1);
    assert_eq!(
        get_body_text(&token_requests[0]),
        "grant_type=client_credentials&scope=read%20write&audience=api%3A%2F%2Fa"
    );
    // The Base64 encoding of `the%20client:p%40ss%3Aword`: RFC 6749 form-encodes the client ID and
    // secret first.
    assert_eq!(
        token_requests[0].header("authorization"),
        Some("Basic dGhlJTIwY2xpZW50OnAlNDBzcyUzQXdvcmQ=")
    );

    api.token_count.fetch_add(1, SeqCst);
    call_concurrently(&server);
    assert_eq!(api.get_token_requests().len(), 2);
}

#[test]
fn an_api_that_rejects_every_token_is_called_twice() {
    let api = TokenApi::new(Value::Null, |request| {
        (request.path() == "/thing").then(|| MockResponse::new(401, "no"))
    });
    assert_contains(
        &api.start_server(CLIENT_CREDENTIALS_SETTINGS)
            .send(&build_upstream_call())
            .expect_failure(),
        "401",
    );
    assert_eq!((api.get_token_requests().len(), api.upstream.get_requests().len()), (2, 4));
}

#[test]
fn a_refresh_token_is_rotated_even_if_the_call_is_cancelled() {
    let api = TokenApi::new(json!("0.001"), |_| None);
    let server = api.start_server(REFRESH_TOKEN_SETTINGS);
    let cancelled_request = server.start_request(&build_upstream_call());
    wait_for_requests(&api.upstream, 1);
    drop(cancelled_request);
    while api.get_token_requests().len() < 3 {
        server.send(&build_upstream_call()).expect_success();
    }
    for (token_number, token_request) in api.get_token_requests().iter().enumerate() {
        assert_eq!(
            get_body_text(token_request),
            format!(
                "grant_type=refresh_token&refresh_token=refresh-{token_number}&client_id=public"
            )
        );
    }
    let sent_requests = api.upstream.get_requests();
    assert!(
        sent_requests
            .windows(2)
            .all(|pair| pair[1].path() == "/token" || pair[0].path() == "/token"),
        "an expired token was sent"
    );
}

/// Runs `mcpgen` with a refresh token, and with `state` in the project as the state directory.
fn run_with_store(
    api: &TokenApi,
    project: &Project,
    token: &str,
    arguments: &[&str],
) -> CommandOutput {
    let mut command = crate::support::create_mcpgen_command();
    command
        .current_dir(project.root())
        .args(arguments)
        .env("MCP_STATE_DIR", project.resolve_path("state"));
    CommandOutput::from_command(
        command.env("API_URL", &api.upstream.url).env("OTHER_SECRET", token),
    )
}

fn create_refresh_token_project() -> Project {
    Project::new(&build_spec(&format!("auth: {{ oauth2: {{ {REFRESH_TOKEN_SETTINGS} }} }}"), ""))
}

#[test]
fn processes_share_a_rotated_refresh_token_until_the_variable_changes() {
    let api = TokenApi::new(Value::Null, |request| {
        (request.path() != "/token").then(|| MockResponse::json(200, json!({})))
    });
    let project = create_refresh_token_project();
    let run_command = |token, arguments| run_with_store(&api, &project, token, arguments);
    run_command("refresh-0", &["call", "get_path", "--dry-run"]).assert_exit_code(0);
    assert!(!project.resolve_path("state").exists());

    let call = ["call", "get_path"].as_slice();
    thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| run_command("refresh-0", call).assert_exit_code(0));
        }
    });
    run_command("replacement", call).assert_exit_code(0);
    let requests = api.get_token_requests();
    let tokens: Vec<_> = requests.iter().map(|request| request.parse_form().remove(1).1).collect();
    assert_eq!(tokens, ["refresh-0", "refresh-1", "refresh-2", "replacement"]);

    for entry in std::fs::read_dir(project.resolve_path("state/tokens")).unwrap() {
        let path = entry.unwrap().path();
        #[cfg(unix)]
        assert_eq!(std::os::unix::fs::MetadataExt::mode(&path.metadata().unwrap()) & 0o777, 0o600);
        std::fs::write(path, r#"{"version": 2, "refresh_token": "newer"}"#).unwrap();
    }
    let output = run_command("refresh-0", call).assert_exit_code(1);
    assert_contains(&(output.stdout + &output.stderr), "`version` 1");
    assert_eq!(api.get_token_requests().len(), 4);
}

#[test]
fn an_unwritable_state_directory_logs_a_warning() {
    let (api, project) = (TokenApi::new(Value::Null, |_| None), create_refresh_token_project());
    project.write("state", "a file, not a directory");
    let output = run_with_store(&api, &project, "refresh-0", &["call", "get_path"]);
    assert_contains(&output.assert_exit_code(0).stderr, "cannot store the rotated refresh token");
}

#[test]
fn the_client_uses_the_authentication_method_that_the_endpoint_accepts() {
    let reject_basic_auth = |request: &RecordedRequest| {
        let is_basic = request.header("authorization")?.starts_with("Basic");
        is_basic.then(|| MockResponse::json(401, json!({"error": "invalid_client"})))
    };
    for (setting, request_count) in [("", 3), (", client_auth: body", 2)] {
        let api = TokenApi::new(json!(0.001), reject_basic_auth);
        let server = api.start_server(&format!("{CLIENT_CREDENTIALS_SETTINGS}{setting}"));
        server.send(&build_upstream_call()).expect_success();
        thread::sleep(Duration::from_millis(5));
        server.send(&build_upstream_call()).expect_success();
        assert_eq!(api.get_token_requests().len(), request_count);
        assert_eq!(
            get_body_text(&api.get_token_requests()[1]),
            "grant_type=client_credentials&client_id=the%20client&client_secret=p%40ss%3Aword"
        );
    }
    let api = TokenApi::new(Value::Null, reject_basic_auth);
    assert_contains(
        &api.start_server(&format!("{CLIENT_CREDENTIALS_SETTINGS}, client_auth: basic"))
            .send(&build_upstream_call())
            .expect_failure(),
        "invalid_client",
    );
}

#[test]
fn a_failed_token_request_reports_the_cause_and_no_secret() {
    type Interceptor = fn(&RecordedRequest) -> Option<MockResponse>;
    let cases: [(Interceptor, &str); 3] = [
        (
            |request| {
                Some(MockResponse::json(
                    400,
                    json!({"error": "invalid_grant", "error_description": get_body_text(request)}),
                ))
            },
            "HTTP 400: invalid_grant: grant_type=refresh_token&refresh_token=[redacted]&client_id=public. Ask the user for a new refresh token",
        ),
        (
            |_| Some(MockResponse::json(200, json!({"id_token": "refresh-private"}))),
            "returned no access token",
        ),
        (|_| Some(MockResponse::new(500, "refresh-private")), "returned HTTP 500"),
    ];
    for (intercept_request, expected) in cases {
        let api = TokenApi::new(Value::Null, intercept_request);
        let server = api.start_server(REFRESH_TOKEN_SETTINGS);
        for attempt in 1..=2 {
            let error_text = server.send(&build_upstream_call()).expect_failure();
            assert_contains(&error_text, expected);
            assert!(!error_text.contains("refresh-"), "{error_text}");
            assert_eq!(api.upstream.get_requests().len(), attempt);
        }
    }
}

#[cfg(unix)]
#[test]
fn a_command_is_run_once_for_many_calls_and_again_after_a_401_or_its_ttl() {
    let project = Project::empty();
    project.write(
        "print-token.sh",
        "echo \"$WHO\" >> \"$0.runs\"\nsleep 0.2\necho \"access-$(grep -c ada \"$0.runs\")\"\n",
    );
    let script_path = project.resolve_path("print-token.sh");
    let api = TokenApi::new(Value::Null, |_| None);
    let start_server = |ttl: &str| {
        let auth_settings = format!(
            r#"auth: {{ bearer: {{ command: [sh, "{{{{ env.NAME }}}}"], env: {{ WHO: ada }}, ttl: {ttl} }} }}"#
        );
        Server::new(
            &build_spec(&auth_settings, ""),
            &[("API_URL", &api.upstream.url), ("NAME", script_path.to_str().unwrap())],
        )
    };
    let long_ttl_server = start_server("10m");
    for run_count in 1..=2 {
        api.token_count.store(run_count, SeqCst);
        call_concurrently(&long_ttl_server);
        assert_eq!(project.read("print-token.sh.runs").lines().count(), run_count);
    }
    let (short_ttl_server, request_count) =
        (start_server("1ms"), api.upstream.get_requests().len());
    for run_count in 3..=4 {
        thread::sleep(Duration::from_millis(5));
        api.token_count.store(run_count, SeqCst);
        short_ttl_server.send(&build_upstream_call()).expect_success();
    }
    assert_eq!(api.upstream.get_requests().len(), request_count + 2);
}

#[cfg(unix)]
#[test]
fn a_command_that_prints_no_token_fails_without_leaking_stdout() {
    let cases = [
        ("echo private; echo run sso login >&2; exit 1", "run sso login"),
        ("echo Your token is; echo private", "must print a token and nothing else"),
        ("true", "must print a token"),
    ];
    for (script, expected) in cases {
        let auth_settings = format!(r#"auth: {{ bearer: {{ command: [sh, -c, "{script}"] }} }}"#);
        let error_text = Server::new(&build_spec(&auth_settings, ""), &[])
            .send(&build_upstream_call())
            .expect_failure();
        assert_contains(&error_text, expected);
        assert!(!error_text.contains("private"), "{error_text}");
    }
}

#[test]
fn a_dry_run_fetches_no_token() {
    let api = TokenApi::new(Value::Null, |_| None);
    let cases = [
        (format!("oauth2: {{ {CLIENT_CREDENTIALS_SETTINGS} }}"), "Bearer [fetched token]"),
        ("bearer: { command: [no-such-program] }".to_owned(), "Bearer [fetched token]"),
        ("caller: X-Api-Token".to_owned(), "Bearer [X-Api-Token]"),
    ];
    for (auth_settings, expected) in cases {
        let project = Project::new(&build_spec(&format!("auth: {{ {auth_settings} }}"), ""));
        let mut command = crate::support::create_mcpgen_command();
        command.current_dir(project.root()).args(["call", "get_path", "--dry-run"]);
        assert_contains(
            &CommandOutput::from_command(
                command.env("API_URL", &api.upstream.url).env("SECRET", "p@ss:word"),
            )
            .assert_exit_code(0)
            .stdout,
            expected,
        );
    }
    assert!(api.upstream.get_requests().is_empty());
}

fn start_echo_api() -> MockUpstream {
    MockUpstream::new(|request| MockResponse::json(200, json!({"received": request.headers})))
}

#[test]
fn only_the_callers_credential_is_sent_upstream() {
    let api = start_echo_api();
    let auth_settings =
        r#"auth: { caller: { from: X-Api-Token, local: "{{ env.OTHER_SECRET }}" } }"#;
    let env = [("API_URL", &*api.url), ("SECRET", "mcp-token"), ("OTHER_SECRET", "operators-own")];
    let server = Server::new(&build_spec(auth_settings, BEARER_AUTH_SETTINGS), &env);
    let (mut connection, call) = (server.connect(), build_upstream_call().bearer("mcp-token"));
    for (provided_token, expected_header) in
        [("adas-own", "Bearer adas-own"), ("Basic adas-own", "Basic adas-own")]
    {
        let text = connection
            .send(&call.clone().header("x-api-token", provided_token).header("cookie", "a=b"))
            .expect_success();
        assert_eq!(
            (
                api.get_last_request().header("authorization"),
                api.get_last_request().header("cookie")
            ),
            (Some(expected_header), None)
        );
        assert!(!text.contains("adas-own"), "{text}");
    }
    for provided_token in
        [&[][..], &[""], &["mcp-token"], &["Bearer mcp-token"], &["adas-own", "bobs-own"]]
    {
        let request = provided_token
            .iter()
            .fold(call.clone(), |request, value| request.append_header("x-api-token", value));
        assert_contains(&connection.send(&request).expect_failure(), "`X-Api-Token`");
    }
    assert_eq!(api.get_requests().len(), 2);

    Project::new(&build_spec(auth_settings, BEARER_AUTH_SETTINGS))
        .connect(ServerMode::Served, &env)
        .call_tool_ok("get_path", json!({}));
    assert_eq!(api.get_last_request().header("authorization"), Some("Bearer operators-own"));
}

#[test]
fn a_callers_credential_may_use_another_header_and_changes_within_a_session() {
    let api = start_echo_api();
    let auth_settings = "auth: { caller: { from: X-Api-Token, header: X-Key } }";
    let server = Server::new(
        &build_spec(auth_settings, crate::harness::CONFIRM_TOOL),
        &[("API_URL", &api.url)],
    );
    let add_session_headers = crate::sessions::open_session(&server, "unchecked");
    for key in ["first-key", "second-key"] {
        server
            .send(&add_session_headers(build_upstream_call()).header("x-api-token", key))
            .expect_success();
        assert_eq!(
            (
                api.get_last_request().header("x-key"),
                api.get_last_request().header("authorization")
            ),
            (Some(key), None)
        );
    }
    server.send(&add_session_headers(build_upstream_call())).expect_failure();
}
