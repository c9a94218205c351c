//! Tests `mcpgen from-openapi` and `generate --refresh`.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::support::{
    Client, CommandOutput, MockResponse, MockUpstream, Project, ServerMode, assert_contains,
    create_mcpgen_command,
};

fn build_document(operation_count: usize) -> Value {
    let build_path_item = |index: usize| json!({"get": {"tags": [(["even", "odd"][index % 2])]}, "delete": {"tags": ["odd"]}});
    let paths: Value = (0..operation_count / 2)
        .map(|index| (format!("/p{index}"), build_path_item(index)))
        .collect();
    json!({"openapi": "3.0.3", "info": {"title": "Swagger Pet Store REST API v3"}, "paths": paths})
}

fn import_document(operation_count: usize, flags: &[&str]) -> (Project, String) {
    let project = Project::empty();
    project.write("my api.json", build_document(operation_count).to_string());
    let output =
        project.run_mcpgen(&[&["from-openapi", "my api.json"], flags].concat()).assert_exit_code(0);
    (project, output.stderr)
}

#[test]
fn writes_spec_that_references_the_document() {
    let (project, _) = import_document(4, &[]);
    let expected = "mcpgen: 1\nname: pet-store\nversion: 0.1.0\nsources:\n  api:\n    openapi: \"../my api.json\"\n";
    assert_eq!(project.read("pet-store/mcpgen.yaml").split_once('\n').unwrap().1, expected);
    assert_contains(&project.read("pet-store/mcp.json"), "PET_STORE_BASE_URL");
    project.run_mcpgen(&["validate", "--strict", "pet-store"]).assert_exit_code(0);
    assert_contains(
        &project.run_mcpgen(&["from-openapi", "my api.json"]).assert_exit_code(1).stderr,
        "already exists",
    );
}

#[test]
fn flags_select_operations_base_url_and_credential() {
    let api = MockUpstream::json(json!({}));
    let cases = [
        ("bearer", "CASE_TOKEN", "authorization", "Bearer test-value"),
        ("basic", "CASE_USERNAME", "authorization", "Basic dGVzdC12YWx1ZTo="),
        ("header:X-Key", "CASE_API_KEY", "x-key", "test-value"),
    ];
    for (auth_flag, variable, header, value) in cases {
        let flags = [
            "--name",
            "case",
            "--out",
            ".",
            "--tag",
            "odd",
            "--read-only",
            "--base-url",
            &api.url,
            "--auth",
            auth_flag,
        ];
        let (project, _) = import_document(4, &flags);
        project.run_mcpgen(&["validate", "--strict"]).assert_exit_code(0);
        let mut client = project.connect(ServerMode::Served, &[(variable, "test-value")]);
        assert_eq!(client.list_tools().len(), 1);
        client.call_tool_ok("get_p1", json!({}));
        assert_eq!(api.get_last_request().header(header), Some(value));
    }
}

#[test]
fn exposes_search_above_100_operations() {
    for (operation_count, flags, expected_listing) in
        [(100, &[][..], 100), (102, &[], 4), (102, &["--expose", "all"], 102)]
    {
        let (project, output) =
            import_document(operation_count, &[&["--out", "."], flags].concat());
        assert_eq!(output.contains("expose: search"), expected_listing == 4);
        assert_eq!(project.connect(ServerMode::Served, &[]).list_tools().len(), expected_listing);
        project.run_mcpgen(&["generate", "--check"]).assert_exit_code(0);
    }
}

#[test]
fn failed_import_creates_no_files() {
    let project = Project::empty();
    project.write("api.json", build_document(2).to_string());
    project.write("empty.json", build_document(0).to_string());
    project.write("other.json", "{}");
    let cases: [(&[&str], &str); 4] = [
        (&["api.json", "--tag", "evn"], "did you mean `even`?"),
        (&["empty.json"], "has no operation"),
        (&["other.json"], "error: other.json is not an OpenAPI document"),
        (&["missing.json"], "cannot read missing.json"),
    ];
    for (args, expected_text) in cases {
        let output = project
            .run_mcpgen(&[&["from-openapi", "--name", "case", "--out", "new/case"], args].concat())
            .assert_exit_code(1);
        assert_contains(&output.stderr, expected_text);
        assert_eq!(output.stderr.matches("error:").count(), 1, "{}", output.stderr);
        assert!(!project.resolve_path("new").exists());
    }
    project.run_mcpgen(&["from-openapi", "api.json", "--auth", "digest"]).assert_exit_code(2);
}

#[test]
fn a_url_is_saved_and_fetched_again_only_by_refresh() {
    let mut initial_document = build_document(2);
    initial_document["servers"] = json!([{"url": "/v1"}]);
    let current_document = Arc::new(Mutex::new(initial_document.to_string()));
    let served_document = current_document.clone();
    let api = MockUpstream::new(move |request| match request.path() {
        "/docs" => MockResponse::new(302, "").header("location", "/docs/api"),
        "/docs/api" => MockResponse::new(200, served_document.lock().unwrap().clone()),
        "/gone" => MockResponse::new(404, ""),
        _ => MockResponse::json(200, "{}"),
    });
    let project = Project::empty();
    assert_contains(
        &project
            .run_mcpgen(&["from-openapi", &format!("{}/gone", api.url)])
            .assert_exit_code(1)
            .stderr,
        "HTTP 404",
    );
    project
        .run_mcpgen(&["from-openapi", &format!("{}/docs", api.url), "--out", "."])
        .assert_exit_code(0);
    assert_eq!(project.read("api.openapi.json"), format!("{initial_document:#}\n"));

    *current_document.lock().unwrap() = "openapi: 3.0.0\npaths: {/new: {get: {}}}\n".to_owned();
    project.run_mcpgen(&["generate", "--check"]).assert_exit_code(0);
    project.connect(ServerMode::Served, &[]).call_tool_ok("get_p0", json!({}));
    assert_eq!((api.get_requests().len(), api.get_last_request().path()), (4, "/v1/p0"));
    project.run_mcpgen(&["generate", "--refresh"]).assert_exit_code(0);
    assert_contains(&project.read("src/tools.rs"), "get_new");
    assert!(!project.resolve_path("api.openapi.json").exists());

    *current_document.lock().unwrap() = "<html>Sign in</html>".to_owned();
    assert_contains(
        &project.run_mcpgen(&["generate", "--refresh"]).assert_exit_code(1).stderr,
        "HTML or XML page",
    );
    assert_contains(&project.read("api.openapi.yaml"), "/new");
}

#[test]
fn operation_server_is_used_unless_base_url_is_set() {
    let [document_api, operation_api, configured_api] =
        [(); 3].map(|()| MockUpstream::json(json!({})));
    let paths = json!({"/a": {"get": {}, "put": {"servers": [{"url": format!("{}/up", operation_api.url)}]}}});
    let project = crate::create_project(
        json!({"openapi": "3.0.0", "servers": [{"url": document_api.url}], "paths": paths})
            .to_string(),
        "",
    );
    for base_url in ["", &configured_api.url] {
        let mut client = Client::spawn(
            create_mcpgen_command().arg("serve").arg(project.root()).env("CASE_BASE_URL", base_url),
        );
        client.call_tool_ok("get_a", json!({}));
        client.call_tool_ok("put_a", json!({}));
    }
    let paths = [document_api, operation_api, configured_api].map(|api| {
        api.get_requests().into_iter().map(|request| request.target).collect::<Vec<_>>()
    });
    assert_eq!(paths, [&["/a"][..], &["/up/a"], &["/a", "/a"]]);
}

#[test]
fn imported_oauth2_scheme_fetches_a_token() {
    let api = MockUpstream::json(json!({"access_token": "test-fetched"}));
    let document = "swagger: '2.0'
securityDefinitions: {app: {type: oauth2, flow: application, tokenUrl: /token}}
paths: {/a: {get: {security: [{app: [read]}]}}}";
    let env = [
        ("CASE_BASE_URL", &*api.url),
        ("CASE_APP_CLIENT_ID", "test-id"),
        ("CASE_APP_CLIENT_SECRET", "test-secret"),
    ];
    let project = crate::create_project(document, "");
    project.connect(ServerMode::Served, &env).call_tool_ok("get_a", json!({}));
    assert_eq!(api.get_requests()[0].body, b"grant_type=client_credentials&scope=read");
    assert_eq!(api.get_last_request().header("authorization"), Some("Bearer test-fetched"));
}

#[test]
fn document_credential_is_sent_only_to_the_api_origin() {
    const TOKEN: &str = "test-document-token";
    let mirror = MockUpstream::json(build_document(2));
    let mirror_url = mirror.url.clone();
    let api =
        MockUpstream::new(move |request| match (request.header("authorization"), request.path()) {
            (None, _) => MockResponse::new(401, ""),
            (Some(_), "/moved") => MockResponse::new(302, "").header("location", &mirror_url),
            (Some(_), _) => MockResponse::json(200, build_document(2).to_string()),
        });
    let run_with_token = |project: &Project, arguments: &[&str], base_url: &str| {
        let mut command = create_mcpgen_command();
        command.current_dir(project.root()).args(arguments);
        CommandOutput::from_command(command.env("CASE_TOKEN", TOKEN).env("CASE_BASE_URL", base_url))
    };
    let import_url = |path: &str, flags: &[&str], exit_code| {
        let (project, url) = (Project::empty(), format!("{}{path}", api.url));
        let arguments = ["from-openapi", &url, "--name", "case", "--auth", "bearer", "--out", "."];
        run_with_token(&project, &[&arguments, flags].concat(), "").assert_exit_code(exit_code);
        project
    };
    let count_authenticated_requests = |server: &MockUpstream| {
        let expected = format!("Bearer {TOKEN}");
        let requests = server.get_requests();
        requests.iter().filter(|request| request.header("authorization") == Some(&expected)).count()
    };

    import_url("/docs", &["--base-url", &mirror.url], 1);
    assert_eq!(count_authenticated_requests(&api), 0);
    let project = import_url("/docs", &[], 0);
    assert_eq!((api.get_requests().len(), count_authenticated_requests(&api)), (3, 1));
    run_with_token(&project, &["generate", "--refresh"], "").assert_exit_code(0);
    assert_eq!(count_authenticated_requests(&api), 2);
    run_with_token(&project, &["generate", "--refresh"], &mirror.url).assert_exit_code(1);
    assert_eq!(count_authenticated_requests(&api), 2);
    assert_contains(
        &project.run_mcpgen(&["generate", "--refresh"]).assert_exit_code(1).stderr,
        "CASE_TOKEN",
    );
    import_url("/moved", &[], 0);
    assert_eq!((mirror.get_requests().len(), count_authenticated_requests(&mirror)), (1, 0));
}
