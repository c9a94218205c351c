//! `mcpgen validate`.

use std::{path::PathBuf, process::ExitCode};

use super::{format_count, load::ProjectArg, print_json, print_text, to_exit_code};
use crate::diagnostic::{self, Severity};
use crate::spec::{LoadOptions, ResponseTypeMode};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    project: ProjectArg,
    /// Treat warnings as errors
    #[arg(long)]
    strict: bool,
    /// Also prepare each SQL statement on its database, without running it, and check its columns
    #[arg(long)]
    live: bool,
    /// With --live, read variables that the environment leaves unset from this file
    #[arg(long, value_name = "FILE", requires = "live")]
    env_file: Option<PathBuf>,
    /// Print the diagnostics as JSON
    #[arg(long)]
    json: bool,
}

pub fn run_validate(args: Args) -> anyhow::Result<ExitCode> {
    let project_paths = args.project.find_paths()?;
    let response_types = if args.live {
        ResponseTypeMode::LiveCheck { env_file: args.env_file }
    } else {
        ResponseTypeMode::StaticCheck
    };
    let mut report =
        project_paths.load_report(LoadOptions { response_types, ..LoadOptions::default() })?;
    if args.strict && !report.diagnostics.is_empty() {
        report.spec = None;
        report.diagnostics.iter_mut().for_each(|diagnostic| diagnostic.severity = Severity::Error);
    }
    if args.json {
        let is_valid = report.spec.is_some();
        let diagnostics = diagnostic::diagnostics_to_json(&report.diagnostics);
        print_json(&serde_json::json!({"valid": is_valid, "diagnostics": diagnostics}))?;
        return Ok(to_exit_code(is_valid));
    }
    let warning_count = report.diagnostics.len();
    let manifest = project_paths.require_valid_spec(report)?.manifest;
    let item_counts = [
        (manifest.client_tools().count(), "tool"),
        (manifest.resources.len(), "resource"),
        (manifest.prompts.len(), "prompt"),
        (warning_count, "warning"),
    ];
    let summary: Vec<_> = item_counts
        .into_iter()
        .filter(|&(item_count, noun)| item_count > 0 || noun == "tool")
        .map(|(item_count, noun)| format_count(item_count, noun))
        .collect();
    print_text(format!(
        "{} is valid: {}\n",
        project_paths.spec_file.display(),
        summary.join(", ")
    ))?;
    Ok(ExitCode::SUCCESS)
}
