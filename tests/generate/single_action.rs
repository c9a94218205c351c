//! A crate with a single action has only that action's dependencies, and compiles.

use crate::create_generated_project;
use crate::support::{CommandOutput, Project, create_cargo_command};

/// Test cases: a tool's action, the source that it uses, and the expected drivers.
const ACTIONS: &[(&str, &str, &[&str])] = &[
    ("value: 1", "", &[]),
    ("http: { method: GET, path: /a }", "url: 'http://127.0.0.1'", &["reqwest", "hyper"]),
    ("operation: getA", "openapi: api.yaml", &["reqwest", "hyper"]),
    ("sql: { statement: SELECT 1 }", "sqlite: ~/a.db", &["rusqlite"]),
    ("sql: { statement: SELECT 1 }", "postgres: 'postgres://127.0.0.1/a'", &["postgres-protocol"]),
    ("sql: { statement: SELECT 1 }", "mysql: 'mysql://127.0.0.1/a'", &["mysql_async"]),
    ("operation: getA", "mcp: { command: [a] }", &["process-wrap"]),
    ("operation: getA", "mcp: { url: 'http://127.0.0.1' }", &["reqwest", "hyper"]),
    ("command: [echo, a]", "", &["process-wrap"]),
    ("file: { path: a.txt }", "directory: ~/a", &["cap-std"]),
    ("file: { embed: api.yaml }", "", &["cap-std"]),
    ("steps: [{ name: a, value: 1 }]", "", &[]),
    ("rust: true", "", &["fancy-regex"]),
    ("value: 1\n    output: { id: { type: string, pattern: a } }", "", &["fancy-regex"]),
];

const DRIVERS: [&str; 8] = [
    "reqwest",
    "rusqlite",
    "postgres-protocol",
    "mysql_async",
    "process-wrap",
    "cap-std",
    "hyper",
    "fancy-regex",
];

const API_DOCUMENT: &str =
    "{openapi: 3.1.0, info: {title: A, version: '1'}, servers: [{url: 'http://127.0.0.1'}],
  paths: {/a: {get: {operationId: getA, summary: Get a, responses: {'200': {description: A}}}}}}";

fn create_project(action: &str, source: &str) -> Project {
    let sources = if source.is_empty() {
        String::new()
    } else {
        format!("sources: {{ one: {{ {source} }} }}")
    };
    let project = Project::new(&format!(
        "mcpgen: 1\nname: alone\nversion: 1.0.0\nserve: {{ transports: [stdio] }}\n{sources}\n\
         tools:\n  get_thing:\n    description: Use this for a thing.\n    {action}\n"
    ));
    project.write("api.yaml", API_DOCUMENT);
    project.write("one.mcp.json", r#"{"tools": [{"name": "getA", "inputSchema": {}}]}"#);
    project.run_mcpgen(&["generate"]).assert_exit_code(0);
    project
}

#[track_caller]
fn assert_compiles(project: &Project) {
    let check_output = CommandOutput::from_command(
        create_cargo_command(project.root()).args(["check", "--locked"]),
    )
    .assert_exit_code(0);
    assert!(!check_output.stderr.contains("warning"), "{}", check_output.stderr);
}

#[test]
fn each_action_depends_only_on_its_own_drivers() {
    for &(action, source, drivers) in ACTIONS {
        let lockfile = create_project(action, source).read("Cargo.lock");
        let is_present = |driver: &&str| lockfile.contains(&format!("name = \"{driver}\""));
        assert_eq!(Vec::from_iter(DRIVERS.into_iter().filter(is_present)), drivers, "{action}");
    }
}

#[test]
#[ignore = "slow: checks each combination of dependencies"]
fn each_action_compiles_in_isolation() {
    for (action, source, _) in ACTIONS {
        assert_compiles(&create_project(action, source));
    }
    assert_compiles(&create_generated_project(
        "mcpgen: 1\nname: self\nversion: 1.0.0\nprompts: { greet: { text: Hello } }\n",
    ));
}
