//! Locates and loads the spec that a command's `DIR` argument names.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use crate::diagnostic::{self, Severity};
use crate::runtime::set_login_command;
use crate::{project, spec};

/// The `DIR` argument that most commands share.
#[derive(clap::Args)]
pub struct ProjectArg {
    /// The project directory, or its spec file
    #[arg(default_value = ".")]
    dir: PathBuf,
}

impl ProjectArg {
    pub fn find_paths(&self) -> Result<ProjectPaths> {
        ProjectPaths::find(&self.dir)
    }
}

/// The paths of a project's root directory and spec file.
#[derive(Clone)]
pub struct ProjectPaths {
    pub root: PathBuf,
    pub spec_file: PathBuf,
}

impl ProjectPaths {
    /// Locates the project at `directory`, which is a project directory or a spec file.
    pub fn find(directory: &Path) -> Result<Self> {
        let spec_file =
            if directory.is_dir() { directory.join(spec::FILE_NAME) } else { directory.to_owned() };
        let spec_file = spec_file.strip_prefix(".").unwrap_or(&spec_file).to_owned();
        if !spec_file.is_file() {
            bail!(
                "no spec found at {}\n{}",
                spec_file.display(),
                suggest_spec_location(&spec_file)
            );
        }
        let root = spec_file.parent().filter(|parent| !parent.is_empty()).unwrap_or(Path::new("."));
        Ok(Self { root: root.to_owned(), spec_file })
    }

    /// Loads the spec and its diagnostics without printing them. The lockfile supplies tool names.
    pub fn load_report(&self, options: spec::LoadOptions) -> Result<spec::LoadReport> {
        self.register_login_command()?;
        let tool_names = project::read_tool_names(&self.root)?;
        Ok(spec::load_spec(&self.spec_file, &spec::LoadOptions { tool_names, ..options }))
    }

    /// Calls [`Self::load_spec`], with the operations of `expose: none` sources as internal tools.
    pub fn load_with_internal_tools(&self) -> Result<spec::Spec> {
        self.load_spec_with_options(spec::LoadOptions {
            includes_internal_tools: true,
            ..Default::default()
        })
    }

    /// Registers `mcpgen login` for this project as the command that login errors suggest.
    fn register_login_command(&self) -> Result<()> {
        let has_default_name = self.spec_file.ends_with(spec::FILE_NAME);
        let path =
            std::path::absolute(if has_default_name { &self.root } else { &self.spec_file })?;
        set_login_command(vec!["mcpgen".into(), "login".into(), path.into()]);
        Ok(())
    }

    /// Loads the spec and prints only errors. `validate` and `generate` print the warnings.
    pub fn load_spec(&self) -> Result<spec::Spec> {
        self.load_spec_with_options(spec::LoadOptions::default())
    }

    pub fn load_spec_with_options(&self, options: spec::LoadOptions) -> Result<spec::Spec> {
        self.require_valid_spec(remove_warnings(self.load_report(options)?))
    }

    /// Prints the report's diagnostics, and fails if any is an error.
    pub fn require_valid_spec(&self, report: spec::LoadReport) -> Result<spec::Spec> {
        anstream::eprint!("{}", diagnostic::render_diagnostics(&report.diagnostics));
        let errors =
            report.diagnostics.iter().filter(|diagnostic| diagnostic.severity == Severity::Error);
        match (report.spec, errors.count()) {
            (Some(spec), _) => Ok(spec),
            (None, 1) => bail!("{} has 1 error", self.spec_file.display()),
            (None, errors) => bail!("{} has {errors} errors", self.spec_file.display()),
        }
    }
}

pub fn remove_warnings(mut report: spec::LoadReport) -> spec::LoadReport {
    report.diagnostics.retain(|diagnostic| diagnostic.severity == Severity::Error);
    report
}

/// Suggests a `.yml` file to rename, or a nearby directory that contains a spec.
fn suggest_spec_location(missing_path: &Path) -> String {
    let misnamed_path = missing_path.with_extension("yml");
    if missing_path.ends_with(spec::FILE_NAME) && misnamed_path.is_file() {
        return format!("Rename {} to {}.", misnamed_path.display(), spec::FILE_NAME);
    }
    let children = fs::read_dir(".").into_iter().flatten().flatten();
    let children = children.map(|entry| PathBuf::from(entry.file_name()));
    let mut candidate_directories: Vec<_> = children
        .chain([".", "..", "../.."].map(PathBuf::from))
        .filter(|directory| directory.join(spec::FILE_NAME).is_file())
        .map(|directory| format!("`{}`", directory.display()))
        .collect();
    candidate_directories.sort();
    candidate_directories.truncate(5);
    if candidate_directories.is_empty() {
        "Pass a project directory, or create a project with `mcpgen new NAME`.".to_owned()
    } else {
        format!("Pass a project directory. Found a spec in {}.", candidate_directories.join(", "))
    }
}
