//! `mcpgen generate`, and the generation steps that other commands reuse.

use std::{fmt::Write, num::NonZero, process::ExitCode, thread};

use anyhow::{Context, Result};
use serde_json::json;

use super::load::{ProjectArg, ProjectPaths};
use super::{format_count, print_json, print_text, to_exit_code};
use crate::codegen;
use crate::project::{AppliedPlan, ChangeKind, FileChange, Plan};
use crate::runtime::Json;
use crate::spec::Spec;
use crate::spec::{LoadOptions, ResponseTypeMode};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    project: ProjectArg,
    /// Report outdated files without writing, and exit with 1 if there are any
    #[arg(long, conflicts_with_all = ["force", "refresh"])]
    check: bool,
    /// Overwrite edited or unmanaged files, saving backups in .mcpgen/backup
    #[arg(long)]
    force: bool,
    /// Download remote OpenAPI documents and GraphQL schemas again
    #[arg(long)]
    refresh: bool,
    /// Print the changes as JSON
    #[arg(long)]
    json: bool,
}

/// If there are more changes than this limit, only the change count and new handler stubs are
/// printed.
const MAX_LISTED_CHANGES: usize = 20;

pub fn run_generate(args: Args) -> Result<ExitCode> {
    let project_paths = args.project.find_paths()?;
    start_thread_pool()?;
    let response_types = ResponseTypeMode::StaticCheck;
    let options =
        LoadOptions { should_refresh: args.refresh, response_types, ..LoadOptions::default() };
    let spec = project_paths.require_valid_spec(project_paths.load_report(options)?)?;
    let files = render_files(&project_paths, &spec)?;
    let plan = Plan::new(&project_paths.root, &files, &spec.tool_names)?;
    if args.check {
        return report_outdated_files(&plan, args.json);
    }
    let applied_changes = plan.apply(args.force)?;
    print_notes(&applied_changes.notes);
    if args.json {
        print_json(&applied_plan_to_json(&applied_changes))?;
    } else {
        print_text(format_applied_plan(&applied_changes, &spec.manifest.name)?)?;
    }
    Ok(ExitCode::SUCCESS)
}

fn applied_plan_to_json(
    AppliedPlan { changed_paths, backup_directory, notes }: &AppliedPlan,
) -> Json {
    let changes = changed_paths
        .iter()
        .map(|(kind, path)| json!({"path": path, "change": get_change_verb(*kind)}));
    let backup_directory =
        backup_directory.as_ref().map(|directory| directory.display().to_string());
    json!({"changes": changes.collect::<Json>(), "backup": backup_directory, "notes": notes})
}

fn format_applied_plan(
    AppliedPlan { changed_paths: changed, backup_directory: backup, .. }: &AppliedPlan,
    server: &str,
) -> Result<String> {
    let mut text = String::new();
    let is_stub = |path: &str| path.starts_with("src/handlers/") && !path.ends_with("/mod.rs");
    for (kind, path) in changed {
        if changed.len() <= MAX_LISTED_CHANGES || is_stub(path) {
            writeln!(text, "{}d {path}", get_change_verb(*kind))?;
        }
    }
    if let Some(backup) = backup {
        writeln!(text, "The replaced files are backed up in {}.", backup.display())?;
    }
    match changed.len() {
        0 => writeln!(text, "{server} is up to date.")?,
        change_count => {
            writeln!(text, "Generated {server}: {} changed.", format_count(change_count, "file"))?
        }
    }
    Ok(text)
}

fn report_outdated_files(plan: &Plan<'_>, as_json: bool) -> Result<ExitCode> {
    print_notes(&plan.notes);
    let is_up_to_date = plan.changes.is_empty();
    if as_json {
        let changes: Json = plan.changes.iter().map(change_to_json).collect();
        print_json(&json!({"up_to_date": is_up_to_date, "changes": changes, "notes": plan.notes}))?;
    } else if is_up_to_date {
        print_text("Everything is up to date.\n")?;
    } else {
        print_text(plan.changes.iter().map(format_change).collect::<String>())?;
    }
    if !is_up_to_date {
        let hint = match plan.iter_conflicts().next() {
            Some((path, conflict)) => {
                format!("`mcpgen generate` would fail, because {path} {}.", conflict.reason)
            }
            None => "Run `mcpgen generate`.".to_owned(),
        };
        eprintln!("{} would change. {hint}", format_count(plan.changes.len(), "file"));
    }
    Ok(to_exit_code(is_up_to_date))
}

fn change_to_json(change: &FileChange<'_>) -> Json {
    json!({
        "path": change.path,
        "change": get_change_verb(change.kind),
        "conflict": change.conflict.as_ref().map(|conflict| &conflict.reason),
        "diff": change.format_diff(),
    })
}

fn format_change(change: &FileChange<'_>) -> String {
    let state = match (&change.conflict, change.kind) {
        (Some(conflict), _) => &conflict.reason,
        (None, ChangeKind::Create) => "is missing",
        (None, ChangeKind::Update) => "is out of date",
        (None, ChangeKind::Remove) => "is no longer generated",
    };
    // Lockfile diffs consist of hashes, so they are omitted.
    let diff = if change.path.ends_with(".lock") { None } else { change.format_diff() };
    format!("{} {state}\n{}", change.path, diff.unwrap_or_default())
}

fn get_change_verb(kind: ChangeKind) -> &'static str {
    match kind {
        ChangeKind::Create => "create",
        ChangeKind::Update => "update",
        ChangeKind::Remove => "remove",
    }
}

pub fn print_notes(notes: &[String]) {
    notes.iter().for_each(|note| eprintln!("note: {note}"));
}

/// Starts the threads that render and write files. The main thread is one of them, so that it does
/// not idle and its heap is reused. Call this only from a command's main thread, before rendering.
pub fn start_thread_pool() -> Result<()> {
    /// The number of output directories limits the useful parallelism.
    const MAX_THREADS: usize = 4;
    let thread_count = thread::available_parallelism().map_or(1, NonZero::get).min(MAX_THREADS);
    let builder = rayon::ThreadPoolBuilder::new().num_threads(thread_count).use_current_thread();
    builder.build_global().context("cannot start the worker threads")
}

pub fn render_files(project_paths: &ProjectPaths, spec: &Spec) -> Result<codegen::GeneratedFiles> {
    with_codegen_input(project_paths, spec, codegen::render_project)
}

/// Calls `callback` with the project's inputs to code generation.
pub fn with_codegen_input<T>(
    project_paths: &ProjectPaths,
    spec: &Spec,
    callback: impl FnOnce(codegen::CodegenInput<'_>) -> T,
) -> T {
    callback(codegen::CodegenInput {
        manifest: &spec.manifest,
        package: &spec.package,
        spec_file: &project_paths.spec_file.file_name().unwrap_or_default().to_string_lossy(),
    })
}

/// Regenerates the project from a loaded spec. Prints only to stderr.
pub fn generate_project(project_paths: &ProjectPaths, spec: &Spec) -> Result<()> {
    let files = render_files(project_paths, spec)?;
    print_notes(&Plan::new(&project_paths.root, &files, &spec.tool_names)?.apply(false)?.notes);
    Ok(())
}
