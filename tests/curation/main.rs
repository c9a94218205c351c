//! Tests the curation features: filters, `format`, `require`, `--trace` and `--record`.

#[path = "../support/mod.rs"]
pub mod support;

mod csv;
mod filters;
// Gitea cannot run as root, so the test changes the child process's user id.
#[cfg(unix)]
mod gitea;
mod operations;
mod record;

use support::{CommandOutput, Project, create_mcpgen_command};

const TOKEN: &str = "s3cr3t+tok/en=42";
const SPEC_HEADER: &str = r#"mcpgen: 1
name: curation
env:
  API_URL: { description: The API's base URL }
  API_TOKEN: { secret: true }
sources:
  api: { url: "{{ env.API_URL }}", auth: { bearer: "{{ env.API_TOKEN }}" } }
"#;

fn create_project(suffix: &str) -> Project {
    Project::new(&format!("{SPEC_HEADER}{suffix}"))
}

fn run_call(project: &Project, api_url: &str, arguments: &[&str]) -> CommandOutput {
    let mut command = create_mcpgen_command();
    command.current_dir(project.root()).env("API_URL", api_url).env("API_TOKEN", TOKEN);
    CommandOutput::from_command(command.arg("call").args(arguments))
}
