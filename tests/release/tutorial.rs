//! Runs the steps in docs/tutorial.md and the README's quick start.

use serde_json::json;

use crate::page_runner::{PageRunner, read_page, split_sections};
use crate::published::{Registry, get_binary_directory};
use crate::support::MockUpstream;

/// Calls a deploy API on loopback through the server that `config_path` configures.
fn assert_client_calls_api(runner: &PageRunner, config_path: &str) {
    let api = MockUpstream::json(json!({"version": "2.4.1", "commit": "9f3c2ab"}));
    let variables = [("INTERNAL_API_URL", &*api.url), ("INTERNAL_API_TOKEN", "t0ken-value")];
    let mut client = runner.start_client(&runner.resolve_path(config_path), &variables);
    assert_eq!(client.call_tool_ok("compare_deploys", json!({})), "Both run commit 9f3c2ab.");
    assert_eq!(api.get_last_request().header("authorization"), Some("Bearer t0ken-value"));
}

#[test]
fn readme_quick_start_has_the_documented_output() {
    let page = read_page("README.md");
    let quick_start = &page[page.find("```console").unwrap()..];
    PageRunner::new(&[]).run_blocks(quick_start.split_once("\n## ").unwrap().0);
}

#[test]
fn tutorial_configures_a_second_users_client_with_only_mcpgen() {
    let (page, mut runner) = (read_page("docs/tutorial.md"), PageRunner::new(&[]));
    let sections = split_sections(&page);
    let (_npm_section, sections) = sections.split_last().unwrap();
    sections.iter().for_each(|section| runner.run_blocks(section));
    assert_client_calls_api(&runner, ".claude.json");
    std::fs::remove_dir_all(runner.resolve_path("deploy-status")).unwrap();
    assert_client_calls_api(&runner, "team-repository/.mcp.json");
}

#[test]
#[ignore = "requires Node and verdaccio"]
fn tutorial_publishes_a_package_that_a_second_users_client_runs() {
    let (registry, page) = (Registry::start(), read_page("docs/tutorial.md"));
    let npmrc = format!("registry=http://{0}/\n//{0}/:_authToken=any\n", registry.address);
    let [mut publisher, consumer] = [(); 2].map(|()| {
        let runner = PageRunner::new(&["node", "npm", "npx"]);
        runner.environment.0.write("home/.npmrc", &npmrc);
        runner
    });
    let runtime_directory = get_binary_directory().display();
    publisher.run_command(&format!("export MCPGEN_RUNTIME_DIR='{runtime_directory}'"));
    publisher.run_blocks(&page);
    let config = publisher.environment.0.read("home/deploy-status/mcp.json");
    consumer.environment.0.write("home/.mcp.json", config);
    assert_client_calls_api(&consumer, ".mcp.json");
}
