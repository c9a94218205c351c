//! Tests response types in `validate`, `diff`, `describe` and `output_schemas`.

#[path = "../support/mod.rs"]
pub mod support;

mod corpus;
mod describe;
mod diff;
mod live;
mod output_schemas;
mod validate;

use support::Project;

const DOCUMENT: &str = include_str!("api.yaml");

/// `source_keys` is added to the source's flow mapping, and `body` follows `sources`.
fn create_project(source_keys: &str, body: &str) -> Project {
    let source = format!("{{ openapi: api.yaml, {source_keys} }}");
    let project =
        Project::new(&format!("mcpgen: 1\nname: case\nsources:\n  api: {source}\n{body}"));
    project.write("api.yaml", DOCUMENT);
    project
}
