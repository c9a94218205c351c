//! Tests `call --trace` and `call --record`.

use std::fs;

use serde_json::json;

use crate::support::{MockResponse, MockUpstream, Project, assert_contains, assert_contains_all};
use crate::{SPEC_HEADER, TOKEN, create_project, run_call};

const TOOLS: &str = r#"  db: { sqlite: "{{ env.API_URL }}" }
tools:
  # Comments stay.
  get_path:
    input: { path: { type: string } }
    http: { path: "/{{ input.path }}" }
  log_in:
    steps:
      - name: session
        http: { method: POST, path: /login, json: { id: "{{ uuid() }}", at: "{{ now() }}" } }
      - http: { path: /me, query: { session: "{{ steps.session.access_token }}" } }
        text: "{{ response.headers['x-total'] }} at {{ now() }}"
  poll_job:
    steps:
      - name: job
        http: { path: /job }
        repeat: { until: "{{ previous.round is defined }}", every: 1ms }
  get_row: { sql: "SELECT 1 AS one" }
  get_absent_row: { sql: "SELECT * FROM absent" }
  run_script:
    command: [sh, -c, "echo out; echo err >&2; exit 3"]
"#;

fn start_api() -> MockUpstream {
    MockUpstream::new(|request| {
        match request.path() {
        "/login" => MockResponse::json(200, json!({"access_token": "issued-token-1"}))
            .header("set-cookie", "id=issued-cookie"),
        "/form" => MockResponse::new(200, "access_token=issued%2Ftoken&scope=read")
            .header("content-type", "application/x-www-form-urlencoded"),
        "/nested" => MockResponse::json(
            200,
            json!({"text": r#"{"apiKey":"issued-key"}"#, "echo": "issued-header", "next_token": "cursor-1"}),
        )
        .header("x-auth-token", "issued-header"),
        "/bare" => MockResponse::new(200, "issued/bare+token=0123\n").header("content-type", "text/plain"),
        "/bare-json" => MockResponse::json(200, json!("issued/bare+token=0123")),
        "/large" => MockResponse::json(200, json!({"echo": TOKEN, "items": vec!["item: #1"; 400]})),
        "/image" => {
            MockResponse::new(200, b"\x89PNG\r\n\x1a\n\0\xff").header("content-type", "image/png")
        }
        "/text" => MockResponse::new(200, "a: b\r\n\t'c' \u{85}\u{2028}")
            .header("content-type", "text/plain"),
        "/huge" => MockResponse::json(200, "[1e400]"),
        "/missing" => MockResponse::json(404, json!({"message": "No such thing"})),
        _ => MockResponse::json(200, r#"{"price":1.10,"no":"no"}"#)
            .header("x-total", "7")
            .header("x-other", "1"),
    }
    })
}

fn read_spec_and_fixtures(project: &Project) -> String {
    let fixtures = fs::read_dir(project.resolve_path("fixtures")).into_iter().flatten();
    let contents = fixtures.map(|entry| {
        String::from_utf8_lossy(&fs::read(entry.unwrap().path()).unwrap()).into_owned()
    });
    project.read("mcpgen.yaml") + &contents.collect::<String>()
}

#[test]
fn trace_prints_steps_requests_and_responses_without_secrets() {
    let (project, api) = (create_project(TOOLS), start_api());
    let output = run_call(&project, &api.url, &["log_in", "--trace"]).assert_exit_code(0);
    let expected = [
        "step `session` starts",
        "POST http://",
        "Bearer [redacted]",
        "response 2 after",
        "x-total: 7",
        "finished in",
    ];
    assert_contains_all(&output.stderr, &expected);
    assert!(
        !output.stderr.contains(TOKEN) && !output.stderr.contains("issued"),
        "{}",
        output.stderr
    );
    assert!(output.stdout.starts_with("7 at "));
}

#[test]
fn trace_redacts_issued_credentials_and_does_not_change_the_result() {
    let (project, api) = (create_project(TOOLS), start_api());
    for (path, expected) in
        [("path=login", "access_token"), ("path=form", "scope=read"), ("path=nested", "cursor-1")]
    {
        let output = run_call(&project, &api.url, &["get_path", path, "--trace"]);
        assert!(
            output.stderr.contains(expected) && !output.stderr.contains("issued"),
            "{}",
            output.stderr
        );
        assert_eq!(output.stdout, run_call(&project, &api.url, &["get_path", path]).stdout);
    }
}

#[test]
fn a_token_that_is_a_whole_response_body_is_neither_traced_nor_recorded() {
    let api = start_api();
    let token = "{{ steps.session | trim }}";
    for (login_action, token_field) in [
        ("http: { path: /bare }", format!("headers: {{ x-auth-token: 'Token {token}' }}")),
        ("http: { path: /bare-json }", format!("query: {{ access_token: '{token}' }}")),
        ("http: { path: /bare }", format!("method: POST, json: {{ token: '{token}' }}")),
        (
            "command: [sh, -c, 'printf %s ISSUEDTOKEN0123456789 | tr A-Z a-z']",
            format!("headers: {{ cookie: 'id={token}' }}"),
        ),
    ] {
        let project = create_project(&format!(
            "tools:\n  log_in:\n    steps:\n      - {{ name: session, {login_action} }}\n      - http: {{ path: /me, {token_field} }}\n"
        ));
        let output = run_call(&project, &api.url, &["log_in", "--trace", "--record"]);
        let stderr = output.assert_exit_code(0).stderr;
        assert_contains_all(&stderr, &["response 2 after", "Recorded"]);
        let written_text = stderr + &read_spec_and_fixtures(&project);
        assert!(!written_text.contains("issued"), "{written_text}");
        assert_contains(&project.run_mcpgen(&["test"]).assert_exit_code(0).stdout, "1 passed");
    }
}

#[test]
fn a_one_word_response_body_that_is_not_sent_as_a_credential_is_recorded() {
    let (project, api) = (create_project(TOOLS), start_api());
    run_call(&project, &api.url, &["get_path", "path=bare", "--record"]).assert_exit_code(0);
    assert_contains(&read_spec_and_fixtures(&project), "issued/bare+token=0123");
}

#[test]
fn trace_numbers_the_iterations_of_a_step() {
    let (project, api) = (create_project(TOOLS), start_api());
    let output = run_call(&project, &api.url, &["poll_job", "--trace"]).assert_exit_code(0);
    assert_contains_all(
        &output.stderr,
        &["iteration 1 of step `job` starts", "iteration 2 of step `job` finished"],
    );
}

#[test]
fn http_recordings_pass_and_contain_no_secret() {
    let (project, api) = (create_project(TOOLS), start_api());
    for (path, exit_code) in
        [("small", 0), ("large", 0), ("image", 0), ("text", 0), ("huge", 0), ("missing", 1)]
    {
        let output =
            run_call(&project, &api.url, &["get_path", &format!("path={path}"), "--record"]);
        assert_contains(&output.assert_exit_code(exit_code).stderr, "Recorded");
    }
    run_call(&project, &api.url, &["log_in", "--record"]).assert_exit_code(0);
    assert_contains(&project.run_mcpgen(&["test"]).assert_exit_code(0).stdout, "7 passed");
    let recorded_files = read_spec_and_fixtures(&project);
    assert!(recorded_files.starts_with(&format!("{SPEC_HEADER}{TOOLS}")));
    assert_contains_all(
        &recorded_files,
        &["file: fixtures/get_path-", ".png", "price: 1.10", "uuids: [", "status: 404"],
    );
    for text in [TOKEN, "issued-token", "issued-cookie", "x-other", &api.url] {
        assert!(!recorded_files.contains(text), "`{text}` is in:\n{recorded_files}");
    }
    project.write("mcpgen.yaml", project.read("mcpgen.yaml").replace("}} at {{", "}} on {{"));
    assert_contains(
        &project.run_mcpgen(&["test"]).assert_exit_code(1).stdout,
        "6 passed, 1 failed",
    );
}

#[test]
#[cfg(unix)]
fn statements_commands_and_their_failures_are_recorded() {
    let project = create_project(TOOLS);
    project.write("empty.db", "");
    let database_path = project.resolve_path("empty.db").display().to_string();
    for (arguments, exit_code) in [
        (&["get_row", "--record"][..], 0),
        (&["get_absent_row", "--record"], 1),
        (&["run_script", "--record"], 1),
    ] {
        let stderr =
            run_call(&project, &database_path, arguments).assert_exit_code(exit_code).stderr;
        assert!(stderr.contains("Recorded") && !stderr.contains("note:"), "{stderr}");
    }
    assert_contains_all(
        &project.read("mcpgen.yaml"),
        &["json: [{ one: 1 }]", "no such table", "stderr: err"],
    );
    assert_contains(&project.run_mcpgen(&["test"]).assert_exit_code(0).stdout, "3 passed");
}

#[test]
fn recording_preserves_the_layout_of_the_tests_key() {
    let (spec_header, tools) =
        ("mcpgen: 1\nname: curation\n", "# Tools.\ntools: { ping: { text: pong } }\n");
    for (spec, passed_count) in [
        (format!("{spec_header}tests: [] # None yet.\n\n{tools}"), 1),
        (format!("{spec_header}tests:\n- call: ping # First.\n\n{tools}"), 2),
        (format!("{spec_header}tests: [{{ call: ping }}]\n{tools}"), 2),
        (format!("\u{feff}{spec_header}{tools}tests:\n    - call: ping").replace('\n', "\r\n"), 2),
        (r#"{"mcpgen": 1, "name": "curation", "tools": {"ping": {"text": "pong"}}}"#.to_owned(), 1),
    ] {
        let project = Project::new(&spec);
        project.run_mcpgen(&["call", "ping", "--record"]).assert_exit_code(0);
        assert_contains(
            &project.run_mcpgen(&["test"]).assert_exit_code(0).stdout,
            &format!("{passed_count} passed"),
        );
        let edited_spec = project.read("mcpgen.yaml");
        let mut characters = edited_spec.chars();
        assert!(
            spec.replace(" []", "")
                .chars()
                .all(|expected| characters.any(|actual| actual == expected)),
            "{edited_spec}"
        );
        assert_eq!(
            edited_spec.contains("\r\n"),
            !edited_spec.replace("\r\n", "").contains('\n') && spec.contains('\n'),
            "{edited_spec}"
        );
    }
}
