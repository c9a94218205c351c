//! Tests OpenAPI import, and the requests that imported tools send.

#[path = "../support/mod.rs"]
pub mod support;

mod case;
mod command;
mod curation;
mod fastapi;
mod fuzz;
mod limits;
mod listing;
mod parsing;
mod round_trip;
mod wire;

use mcpgen::runtime::Manifest;
use mcpgen::spec::{self, LoadReport};
use serde_json::Value;
use support::Project;

const SPEC: &str = "mcpgen: 1\nname: case\nsources:\n  api:\n    openapi: api.yaml\n";

/// Creates a project that imports `document`, with `extra_yaml` appended after the source's keys.
fn create_project(document: impl AsRef<[u8]>, extra_yaml: &str) -> Project {
    let project = Project::new(&format!("{SPEC}{extra_yaml}"));
    project.write("api.yaml", document);
    project
}

fn load_spec(project: &Project) -> LoadReport {
    spec::load_spec(&project.resolve_path("mcpgen.yaml"), &spec::LoadOptions::default())
}

#[track_caller]
fn load_manifest(project: &Project) -> Manifest {
    let report = load_spec(project);
    let diagnostics = format_diagnostics(&report);
    report.spec.unwrap_or_else(|| panic!("{diagnostics}")).manifest
}

/// Formats each diagnostic as `FILE:LINE: MESSAGE (HINT)`.
fn format_diagnostics(report: &LoadReport) -> String {
    let format_line = |diagnostic: &mcpgen::diagnostic::Diagnostic| {
        let location = diagnostic.location.as_ref().map(|location| {
            let line = location.text[..location.span.start].matches('\n').count() + 1;
            format!("{}:{line}: ", location.file.file_name().unwrap().display())
        });
        let hint = diagnostic.hint.as_deref().unwrap_or_default();
        format!("{}{} ({hint})\n", location.unwrap_or_default(), diagnostic.message)
    };
    report.diagnostics.iter().map(format_line).collect()
}

fn list_tool_names(manifest: &Manifest) -> Vec<&str> {
    manifest.tools.iter().map(|tool| &*tool.name).collect()
}

fn parse_yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap()
}
