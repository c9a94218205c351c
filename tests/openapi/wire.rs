//! Runs every wire-format test case, served and compiled.

use std::collections::HashSet;
use std::fmt::Write;

use crate::case::{self, ConformanceCase};
use crate::support::{CommandOutput, Project, ServerMode, create_cargo_command};

fn check_served_cases(directory: &str) {
    let run_case = |case: &ConformanceCase| {
        let project = crate::create_project(case.json["openapi"].to_string(), "");
        case.find_mismatches("CASE", || project.create_server_command(ServerMode::Served))
    };
    let cases = case::load_cases(directory);
    let mismatches: Vec<_> = cases.iter().flat_map(run_case).collect();
    assert!(!cases.is_empty() && mismatches.is_empty(), "{}", mismatches.join("\n"));
}

#[test]
fn each_case_produces_expected_request_and_result() {
    check_served_cases("cases");
}

#[test]
fn parameter_body_and_credential_variants_are_serialized_correctly() {
    check_served_cases("kinds");
}

/// All cases share one server, with a source per case, so a case is skipped if its tool name is
/// already in use.
#[test]
fn a_compiled_server_sends_the_same_requests() {
    let project = Project::empty();
    let mut spec = "mcpgen: 1\nname: wired\nsources:\n".to_owned();
    let (mut cases, mut used_names) = (Vec::new(), HashSet::new());
    for case in case::load_cases("kinds").into_iter().chain(case::load_cases("cases")) {
        let document = case.json["openapi"].to_string();
        let tools: HashSet<_> = crate::load_manifest(&crate::create_project(&document, ""))
            .tools
            .into_iter()
            .map(|tool| tool.name)
            .collect();
        if used_names.is_disjoint(&tools) {
            used_names.extend(tools);
            let source = format!("s{}", cases.len());
            project.write(&format!("{source}.json"), document);
            writeln!(spec, "  {source}: {{ openapi: {source}.json }}").unwrap();
            let prefix = if cases.is_empty() {
                "WIRED".to_owned()
            } else {
                format!("WIRED_S{}", cases.len())
            };
            cases.push((case, prefix));
        }
    }
    spec += "tools:\n  list_cheap_seeds:\n    operation: { id: list_seeds, arguments: { zones: [1] }, rename: { soil: ground } }\n";
    let (wrapped_document, _) =
        cases.iter_mut().find(|(case, _)| case.name == "param-query-array-styles").unwrap();
    wrapped_document.json["calls"] = crate::parse_yaml(
        "[{tool: list_cheap_seeds, with: {ground: [clay]}, sends: {line: 'GET /seeds?soil=clay&zones=1'}}]",
    );
    project.write("mcpgen.yaml", spec);
    let mismatches = cases.iter().flat_map(|(case, prefix)| {
        case.find_mismatches(prefix, || project.create_server_command(ServerMode::Compiled))
    });
    let mismatches: Vec<_> = mismatches.collect();
    assert!(
        cases.len() > 70 && mismatches.is_empty(),
        "{} cases:\n{}",
        cases.len(),
        mismatches.join("\n")
    );
    CommandOutput::from_command(create_cargo_command(project.root()).args(["fmt", "--check"]))
        .assert_exit_code(0);
}
