//! `mcpgen diff`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};

use super::load::{ProjectPaths, remove_warnings};
use super::{print_json, print_text, to_exit_code, usage::exit_with_usage_error};
use crate::diff::{self, Changes, Checkout};
use crate::spec::{LoadOptions, LoadReport, ResponseTypeMode, Spec};
use crate::{diagnostic, project};

#[derive(clap::Args)]
#[command(
    override_usage = "mcpgen diff [OPTIONS] <OLD> <NEW>\n       mcpgen diff [OPTIONS] --against <GIT_REV> [DIR]",
    after_help = "Exits with 1 if any change is breaking."
)]
pub struct Args {
    /// The old and new project directories or spec files; with --against, one project [default: .]
    #[arg(value_name = "DIR")]
    projects: Vec<PathBuf>,
    /// Compare with the spec and its documents as they were at this git revision
    #[arg(long, value_name = "GIT_REV")]
    against: Option<String>,
    /// Print JSON
    #[arg(long, conflicts_with = "markdown")]
    json: bool,
    /// Print Markdown, for a pull request
    #[arg(long)]
    markdown: bool,
}

pub fn run_diff(args: Args) -> Result<ExitCode> {
    let (old_spec, new_spec) = match (&args.against, args.projects.as_slice()) {
        (None, [old_project, new_project]) => (
            Some(ProjectPaths::find(old_project)?.load_spec_with_options(create_load_options())?),
            ProjectPaths::find(new_project)?.load_spec_with_options(create_load_options())?,
        ),
        (Some(revision), directories @ ([] | [_])) => {
            let project_paths =
                ProjectPaths::find(directories.first().map_or(Path::new("."), PathBuf::as_path))?;
            load_revisions(&project_paths, revision)?
        }
        _ => exit_with_usage_error(
            "expected two specs, as in `mcpgen diff OLD NEW`, or a revision, as in `mcpgen diff --against main`",
        ),
    };
    let name = &new_spec.manifest.name;
    let changes = old_spec.map_or_else(
        || Changes::for_new_server(name),
        |old_spec| diff::compare_specs(&old_spec, &new_spec),
    );
    match (args.json, args.markdown) {
        (true, _) => print_json(&serde_json::to_value(&changes)?)?,
        (_, true) => print_text(changes.to_markdown(name))?,
        _ => print_text(changes.to_text())?,
    }
    Ok(to_exit_code(changes.breaking.is_empty()))
}

fn create_load_options() -> LoadOptions {
    LoadOptions { response_types: ResponseTypeMode::All, ..LoadOptions::default() }
}

/// Loads the spec at `revision` (`None` if it did not exist) and the current spec.
fn load_revisions(project_paths: &ProjectPaths, revision: &str) -> Result<(Option<Spec>, Spec)> {
    let checkout = Checkout::new(&project_paths.root, revision)?;
    let report = remove_warnings(project_paths.load_report(create_load_options())?);
    let project_files =
        vec![project_paths.spec_file.clone(), project_paths.root.join(project::LOCKFILE_NAME)];
    let candidate_files = [project_files, report.files.clone()].concat();
    let new_spec = project_paths.require_valid_spec(report)?;

    let old_file = checkout.directory.join(project_paths.spec_file.file_name().unwrap_or_default());
    let read_old_report = || {
        old_file
            .is_file()
            .then(|| ProjectPaths::find(&old_file)?.load_report(create_load_options()))
            .transpose()
    };
    let mut old_report =
        if checkout.copy_files(&candidate_files)? { read_old_report()? } else { None };
    if old_report.as_ref().is_none_or(|report| report.spec.is_none()) {
        checkout.copy_all_files()?;
        old_report = read_old_report()?;
    }
    let label = checkout.relabel_paths(&old_file.to_string_lossy());
    if old_report.is_none() {
        eprintln!("warning: {label} does not exist, so the server is reported as new");
    }
    Ok((
        old_report.map(|report| validate_old_spec(report, &label, &checkout)).transpose()?,
        new_spec,
    ))
}

fn validate_old_spec(report: LoadReport, label: &str, checkout: &Checkout) -> Result<Spec> {
    let report = remove_warnings(report);
    if let Some(file) = report.files.iter().find(|file| !checkout.contains(file)) {
        bail!(
            "{label} reads {}, which is not in that git revision\nReference a file in the repository by a relative path, or use `mcpgen diff OLD NEW`.",
            file.display()
        );
    }
    anstream::eprint!(
        "{}",
        checkout.relabel_paths(&diagnostic::render_diagnostics(&report.diagnostics))
    );
    report.spec.with_context(|| format!("{label} has errors, so it cannot be compared"))
}
