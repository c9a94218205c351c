//! Tests `register`, `diff`, `package`, the tutorial and the recipes.

#[path = "../support/mod.rs"]
pub mod support;

mod diff;
mod diff_access;
mod diff_revision;
mod diff_schemas;
mod fuzz;
mod package;
#[cfg(unix)]
mod page_runner;
#[cfg(unix)] // Uses `sh`, symlinks and signals.
mod published;
#[cfg(unix)]
mod recipes;
// These tests expect Linux configuration paths. `register_platforms` covers the other systems.
#[cfg(target_os = "linux")]
mod register;
#[cfg(target_os = "linux")]
mod register_files;
mod register_platforms;
#[cfg(target_os = "linux")]
mod register_variables;
mod runtimes;
#[cfg(unix)]
mod tutorial;
mod workflows;

use serde_json::Value;

const SPEC: &str = r#"
mcpgen: 1
name: ship-demo
version: 1.2.0
description: What is running where.
env:
  API_URL: { description: Base URL of the API }
  API_TOKEN: { secret: true }
  REGION: { default: eu }
sources:
  api:
    url: "{{ env.API_URL }}"
    auth: { bearer: "{{ env.API_TOKEN }}" }
tools:
  say_hello:
    description: Use this when you want to greet someone.
    input:
      name: { type: string, description: Who to greet, default: world }
    text: Hello, {{ input.name }}, from {{ env.REGION }}!
  get_status:
    description: Use this when you need to know what is running.
    http: { method: GET, path: /status }
"#;

fn create_npm_spec() -> String {
    format!("{SPEC}package:\n  npm: '@corp/ship-demo-mcp'\n")
}

#[track_caller]
fn parse_json(json: &str) -> Value {
    serde_json::from_str(json).unwrap_or_else(|error| panic!("{error} in {json}"))
}

#[track_caller]
fn find_executable(program: &str) -> std::path::PathBuf {
    let path = std::env::var_os("PATH").unwrap();
    let executable_path = std::env::split_paths(&path)
        .map(|directory| directory.join(program))
        .find(|file| file.is_file());
    executable_path.unwrap_or_else(|| panic!("{program} is not on PATH"))
}
