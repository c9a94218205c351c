//! Runs the steps in docs/recipes.md, with each remote service on loopback.

use std::io::{Write, read_to_string};
use std::net::TcpStream;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::page_runner::{PageRunner, read_page, split_sections};
use crate::support::{MockResponse, MockUpstream, assert_contains, assert_contains_all};

const CURATION_RECIPE_TITLE: &str = "Curate a large API";
const DATABASE_RECIPE_TITLE: &str = "Expose a database";
const JOIN_RECIPE_TITLE: &str = "Join systems";
const COMPANY_RECIPE_TITLE: &str = "Run a server for a company";
const REGENERATION_RECIPE_TITLE: &str = "Regenerate in CI";
const DOCUMENT_ORIGIN: &str = "https://raw.githubusercontent.com";

fn read_recipe(heading: &str) -> String {
    let page = read_page("docs/recipes.md");
    split_sections(&page).into_iter().find(|text| text.starts_with(heading)).unwrap().to_owned()
}

/// Builds a document with the recipe's GitHub operation, and enough operations to enable search.
fn build_github_document() -> Value {
    let build_parameter = |name, location| {
        let is_required = location == "path";
        json!({"name": name, "in": location, "required": is_required, "schema": {"type": "string"}})
    };
    let parameters = [("owner", "path"), ("repo", "path"), ("state", "query")]
        .map(|(name, location)| build_parameter(name, location));
    let mut paths = json!({"/repos/{owner}/{repo}/issues": {"get": {
        "operationId": "issues/list-for-repo",
        "summary": "List repository issues",
        "tags": ["issues"],
        "parameters": parameters,
    }}});
    for index in 0..100 {
        let tag = if index == 0 { "pulls" } else { "admin" };
        let operation = json!({"operationId": format!("get-item-{index}"), "tags": [tag]});
        paths[format!("/items/{index}")] = json!({"get": operation});
    }
    let servers = json!([{"url": "https://api.github.com"}]);
    json!({"openapi": "3.0.3", "info": {"title": "API"}, "servers": servers, "paths": paths})
}

/// Returns the document that the recipe fetched, which a test can change before a refresh.
fn run_curation_recipe(runner: &mut PageRunner) -> Arc<Mutex<Value>> {
    let document = Arc::new(Mutex::new(build_github_document()));
    let served_document = document.clone();
    let host = MockUpstream::new(move |_| MockResponse::json(200, served_document.lock().unwrap()));
    let recipe = read_recipe(CURATION_RECIPE_TITLE);
    assert_contains(&recipe, DOCUMENT_ORIGIN);
    runner.run_blocks(&recipe.replace(DOCUMENT_ORIGIN, &host.url));
    document
}

#[test]
fn every_recipe_has_a_test() {
    let page = read_page("docs/recipes.md");
    let headings = split_sections(&page).into_iter().filter_map(|text| text.lines().next());
    assert_eq!(
        Vec::from_iter(headings),
        [
            CURATION_RECIPE_TITLE,
            DATABASE_RECIPE_TITLE,
            JOIN_RECIPE_TITLE,
            COMPANY_RECIPE_TITLE,
            REGENERATION_RECIPE_TITLE
        ]
    );
}

#[test]
fn curated_server_searches_only_the_included_operations() {
    let mut runner = PageRunner::new(&[]);
    run_curation_recipe(&mut runner);
    let output = runner.run_command("mcpgen call search_tools query=item").assert_exit_code(0);
    assert_contains(&output.stdout, "get_item_0");
    assert!(!output.stdout.contains("get_item_1"), "{}", output.stdout);
}

#[test]
fn exposed_database_is_joined_with_an_api() {
    let mut runner = PageRunner::new(&[]);
    runner.run_blocks(&read_recipe(DATABASE_RECIPE_TITLE));
    runner.run_blocks(&read_recipe(JOIN_RECIPE_TITLE));
    let carrier_api = MockUpstream::new(|request| {
        MockResponse::json(200, json!({"id": request.path()[9..], "status": "moving"}))
    });
    let call = format!("CARRIER_URL={} mcpgen call track_orders customer=ada", carrier_api.url);
    assert_contains(
        &runner.run_command(&call).assert_exit_code(0).stdout,
        r#"[{"parcel":"P3","status":"moving"},{"parcel":"P7","status":"moving"}]"#,
    );
}

#[test]
#[ignore = "requires openssl"]
fn company_server_lists_tools_by_caller() {
    let mut runner = PageRunner::new(&["openssl"]);
    runner.run_blocks(&read_recipe(COMPANY_RECIPE_TITLE));
    let address = runner.server.as_ref().unwrap().wait_for_http_address();
    let env_file = runner.environment.0.read("home/deploy-status/.env");
    let list_tools = |variable: &str| {
        let token = env_file.lines().find_map(|line| line.strip_prefix(variable)).unwrap_or("x");
        let body = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list"}).to_string();
        let request = format!(
            "POST /mcp HTTP/1.1\r\nhost: mcp.example.com\r\nauthorization: Bearer {token}\r\n\
             accept: application/json, text/event-stream\r\ncontent-type: application/json\r\n\
             connection: close\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        );
        let mut socket = TcpStream::connect(&address).unwrap();
        socket.write_all(request.as_bytes()).unwrap();
        read_to_string(socket).unwrap()
    };
    assert_contains_all(&list_tools("ADA_TOKEN="), &["get_deploy_status", "roll_back_deploy"]);
    let response = list_tools("BOB_TOKEN=");
    assert!(response.contains("get_deploy_status") && !response.contains("roll_back_deploy"));
    assert_contains(&list_tools("UNKNOWN_TOKEN="), "HTTP/1.1 401");
}

#[test]
#[ignore = "requires git"]
fn refresh_reports_a_breaking_change_in_the_document() {
    let mut runner = PageRunner::new(&["git"]);
    runner.environment.0.write("home/.gitconfig", "[user]\nname = Tests\nemail = t@example.com\n");
    let document = run_curation_recipe(&mut runner);
    runner.run_blocks(&read_recipe(REGENERATION_RECIPE_TITLE));
    document.lock().unwrap()["paths"]["/items/0"]["get"]["parameters"] =
        json!([{"name": "page", "in": "query", "required": true, "schema": {"type": "string"}}]);
    runner.run_command("mcpgen generate --refresh").assert_exit_code(0);
    let report = runner.run_command("mcpgen diff --against HEAD").assert_exit_code(1).stdout;
    assert_contains_all(&report, &["Breaking:", "`get_item_0`", "`page`"]);
}
