//! Tests the `graphql` source and `from-graphql`.

#[path = "../support/mod.rs"]
pub mod support;

mod calls;
mod command;
mod documents;
mod fuzz;
mod interop;
mod root_fields;

use mcpgen::runtime::manifest::{Action, GraphQl, Manifest, Tool};
use mcpgen::spec::{self, LoadOptions, LoadReport, ResponseTypeMode};
use support::Project;

const SCHEMA: &str = include_str!("tracker.graphql");

/// Appends `source_keys` to the source's flow mapping, and `spec_suffix` to the spec.
fn create_project(source_keys: &str, spec_suffix: &str) -> Project {
    let project = Project::new(&format!(
        "mcpgen: 1\nname: tracker\nversion: 1.0.0\n\
         sources:\n  api: {{ graphql: schema.graphql, {source_keys} }}\n{spec_suffix}"
    ));
    project.write("schema.graphql", SCHEMA);
    project
}

fn load_report(project: &Project) -> LoadReport {
    let options = LoadOptions { response_types: ResponseTypeMode::All, ..LoadOptions::default() };
    spec::load_spec_text(
        &project.read("mcpgen.yaml"),
        &project.resolve_path("mcpgen.yaml"),
        &options,
    )
}

#[track_caller]
fn load_manifest(project: &Project) -> Manifest {
    let report = load_report(project);
    let errors = mcpgen::diagnostic::render_diagnostics(&report.diagnostics);
    report.spec.unwrap_or_else(|| panic!("{errors}")).manifest
}

#[track_caller]
fn find_tool<'a>(manifest: &'a Manifest, name: &str) -> &'a Tool {
    manifest.tools.iter().find(|tool| tool.name == name).expect(name)
}

fn list_tool_names(manifest: &Manifest) -> Vec<&str> {
    manifest.tools.iter().map(|tool| &*tool.name).collect()
}

#[track_caller]
fn get_operation(tool: &Tool) -> &GraphQl {
    match tool.pipeline.action.as_deref() {
        Some(Action::GraphQl(operation)) => operation,
        other_action => panic!("expected a GraphQL action, found {other_action:?}"),
    }
}
