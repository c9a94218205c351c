//! Project creation, shared by `new` and the `from-*` commands.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::generate::{print_notes, render_files, start_thread_pool};
use super::load::{ProjectPaths, remove_warnings};
use crate::diagnostic::{self, Diagnostic};
use crate::project::Plan;
use crate::runtime::{Json, Manifest, Tool, manifest::Action, quote_argument};
use crate::spec::{self, Spec};

/// A spec's first line, which declares the schema's location for editors.
pub const SCHEMA_MODELINE: &str = "# yaml-language-server: $schema=mcpgen.schema.json\n";

/// A project being created. Dropping it before `write_files` removes the created files and
/// directories, which would otherwise make a retry fail.
pub struct NewProject {
    pub project_paths: ProjectPaths,
    created_files: Vec<PathBuf>,
    created_directories: Vec<PathBuf>,
}

impl NewProject {
    /// Creates the `root` directory, which must not contain a spec.
    pub fn create(root: &Path) -> Result<Self> {
        let spec_file = root.join(spec::FILE_NAME);
        ensure!(
            spec_file.symlink_metadata().is_err(),
            "{} already exists\nEdit the spec and run `mcpgen generate`, or choose another directory with `--out`.",
            spec_file.display()
        );
        let missing_directories =
            root.ancestors().take_while(|directory| directory.symlink_metadata().is_err());
        let project = Self {
            created_directories: missing_directories.map(Path::to_owned).collect(),
            created_files: Vec::new(),
            project_paths: ProjectPaths { root: root.to_owned(), spec_file },
        };
        fs::create_dir_all(root)
            .with_context(|| format!("cannot create the directory {}", root.display()))?;
        Ok(project)
    }

    /// Tracks `file`, which is about to be created, so that it is removed on failure.
    pub fn track_created_file(&mut self, file: PathBuf) {
        self.created_files.push(file);
    }

    /// Loads `text` as the project's spec, and returns it with its warnings.
    pub fn load_spec(&self, text: &str) -> Result<(Spec, Vec<Diagnostic>)> {
        self.load_spec_with_options(text, &spec::LoadOptions::default())
    }

    pub fn load_spec_with_options(
        &self,
        text: &str,
        options: &spec::LoadOptions,
    ) -> Result<(Spec, Vec<Diagnostic>)> {
        let report = spec::load_spec_text(text, &self.project_paths.spec_file, options);
        match report.spec {
            Some(spec) => Ok((spec, report.diagnostics)),
            None => {
                bail!(
                    "{}\nNothing was created.",
                    diagnostics_to_error(&remove_warnings(report).diagnostics)
                )
            }
        }
    }

    /// Writes the spec, generates the server, and prints the next steps.
    pub fn write_files(mut self, text: &str, spec: &Spec) -> Result<()> {
        let ProjectPaths { root, spec_file } = self.project_paths.clone();
        start_thread_pool()?;
        let files = render_files(&self.project_paths, spec)?;
        let plan = Plan::new(&root, &files, &spec.tool_names)?;
        // The spec file is removed on failure, so the hint cannot suggest `generate --force`.
        let hint = "Choose another directory with `--out`, or move these files and run this command again.";
        plan.check_conflicts(false, hint)?;
        self.track_created_file(spec_file.clone());
        fs::write(&spec_file, text)
            .with_context(|| format!("cannot write {}", spec_file.display()))?;
        print_notes(&plan.apply(false)?.notes);
        self.created_files.clear();
        self.created_directories.clear();
        super::print_text(format_next_steps(&spec.manifest, &root.to_string_lossy()))
    }
}

impl Drop for NewProject {
    fn drop(&mut self) {
        for file in &self.created_files {
            let _ = fs::remove_file(file);
        }
        for directory in &self.created_directories {
            let _ = fs::remove_dir(directory);
        }
    }
}

fn format_next_steps(manifest: &Manifest, root: &str) -> String {
    let is_self_contained = |tool: &&Tool| {
        matches!(tool.pipeline.action.as_deref(), None | Some(Action::Value(_)))
            && tool.input.properties().iter().all(|(.., is_required)| !is_required)
    };
    let call = manifest
        .client_tools()
        .find(is_self_contained)
        .map_or("TOOL name=value", |tool| &tool.name);
    let next_steps = [
        ("mcpgen list", "list tools, resources and prompts"),
        (&format!("mcpgen call {call}"), "call a tool"),
        (
            "mcpgen register --client claude-code",
            "register the server with a client; no build is required",
        ),
        ("mcpgen generate", "after you change mcpgen.yaml"),
        ("cargo build --release --locked", "build the standalone server"),
    ];
    let mut text = match root {
        "." => format!("Created {} in this directory. Next:\n\n", manifest.name),
        _ => format!(
            "Created {} in the directory {root}. Next:\n\n  cd {}\n",
            manifest.name,
            quote_argument(root)
        ),
    };
    text.extend(
        next_steps.map(|(command, description)| format!("  {command:37} # {description}\n")),
    );
    let required_variables = manifest.variables.iter().filter(|variable| variable.is_required());
    let required_variables =
        Vec::from_iter(required_variables.map(|variable| &*variable.name)).join(", ");
    if !required_variables.is_empty() {
        text += &format!(
            "\nCalls require {required_variables} in the environment; see .env.example.\n"
        );
    }
    text
}

/// Formats `text` as a YAML scalar, quoted unless it is a plain word or path.
pub fn quote_yaml_scalar(text: &str) -> String {
    let is_plain_scalar = text
        .chars()
        .all(|character| character.is_ascii_alphanumeric() || "/._-".contains(character))
        && (text.starts_with(char::is_alphabetic) || text.starts_with("../"))
        && !["true", "false", "null", "inf", "nan"].contains(&&*text.to_lowercase());
    if is_plain_scalar { text.to_owned() } else { Json::from(text).to_string() }
}

/// Converts diagnostics to one error, without the `error: ` prefix that `main` adds.
pub fn diagnostics_to_error(diagnostics: &[Diagnostic]) -> anyhow::Error {
    let text =
        anstream::adapter::strip_str(&diagnostic::render_diagnostics(diagnostics)).to_string();
    anyhow!("{}", text.trim_start_matches("error: ").trim_end())
}
