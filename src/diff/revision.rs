//! Copies a git revision to a temporary directory, so that the old spec reads its old documents.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};
use regex::Regex;
use tempfile::TempDir;

use crate::runtime::read_text;

pub struct Checkout {
    temp_directory: TempDir,
    /// The root of the user's work tree.
    repository: PathBuf,
    /// The root of the copy.
    work_tree: PathBuf,
    revision: String,
    commit: String,
    /// The copy of the requested directory, which may not exist in the revision.
    pub directory: PathBuf,
}

impl Checkout {
    /// Prepares an empty checkout, without modifying the repository's index or work tree.
    pub fn new(directory: &Path, revision: &str) -> Result<Self> {
        let run_rev_parse =
            |flag| run_command(create_git_command(directory).args(["rev-parse", flag]));
        let repository_root = run_rev_parse("--show-toplevel").with_context(|| {
            format!("--against requires {} to be in a git repository", directory.display())
        })?;
        let verify_arguments = ["rev-parse", "--verify", "--quiet", "--end-of-options"];
        let Ok(commit) = run_command(
            create_git_command(directory)
                .args(verify_arguments)
                .arg(format!("{revision}^{{commit}}")),
        ) else {
            bail!(
                "unknown git revision `{revision}`\nIn a shallow clone, as is common in CI, fetch the revision first."
            );
        };
        let temp_directory = tempfile::tempdir()?;
        let work_tree = temp_directory.path().join("tree");
        let (repository, directory) =
            (fs::canonicalize(repository_root)?, work_tree.join(run_rev_parse("--show-prefix")?));
        Ok(Self {
            temp_directory,
            repository,
            work_tree,
            revision: revision.to_owned(),
            commit,
            directory,
        })
    }

    /// Copies only `files` from the revision, which is faster in a large repository.
    /// Returns false if they reference other files through a symlink or `$ref`.
    pub fn copy_files(&self, files: &[PathBuf]) -> Result<bool> {
        // A directory may contain different files in the revision, so a partial copy is
        // insufficient.
        if files.iter().any(|file| file.is_dir()) {
            return Ok(false);
        }
        let to_repository_path = |file: &PathBuf| {
            let directory = std::path::absolute(file).ok()?.parent()?.canonicalize().ok()?;
            Some(directory.strip_prefix(&self.repository).ok()?.join(file.file_name()?))
        };
        let paths: Vec<_> = files.iter().filter_map(to_repository_path).collect();
        let external_reference_pattern = Regex::new(r#"\$ref["']?\s*:\s*["']?[^#"'\s]"#)?;
        let references_other_files = |copied_path: PathBuf| {
            copied_path.is_symlink()
                || read_text(&copied_path)
                    .is_ok_and(|text| external_reference_pattern.is_match(&text))
        };
        let index = self.create_index(&self.repository, &self.commit)?;
        // Git fails if a path is missing from the revision, but copies the remaining paths.
        let _ = run_command(index.create_checkout_command(&self.work_tree).arg("--").args(&paths));
        Ok(!paths.iter().map(|path| self.work_tree.join(path)).any(references_other_files))
    }

    pub fn copy_all_files(&self) -> Result<()> {
        self.export_commit(&self.repository, &self.commit, &self.work_tree)
    }

    /// Returns whether `file`, which the old spec read, is inside the checkout.
    pub fn contains(&self, file: &Path) -> bool {
        match (file.canonicalize(), self.work_tree.canonicalize()) {
            (Ok(file), Ok(work_tree)) => file.starts_with(work_tree),
            _ => true,
        }
    }

    /// Replaces each temporary path in `text` with git's `REVISION:PATH` notation.
    pub fn relabel_paths(&self, text: &str) -> String {
        let work_tree_prefix = format!("{}{}", self.work_tree.display(), std::path::MAIN_SEPARATOR);
        text.replace(&work_tree_prefix, &format!("{}:", self.revision))
    }

    fn export_commit(&self, repository: &Path, commit: &str, destination: &Path) -> Result<()> {
        const SUBMODULE_MODE: &str = "160000 ";
        let index = self.create_index(repository, commit)?;
        run_command(index.create_checkout_command(destination).arg("--all"))?;
        for entry in
            run_command(index.create_command().args(["ls-files", "--stage", "-z"]))?.split('\0')
        {
            let submodule =
                entry.strip_prefix(SUBMODULE_MODE).and_then(|suffix| suffix.split_once(" 0\t"));
            let Some((commit, path)) = submodule else { continue };
            // A failed export is reported later, if the spec reads a file from the submodule.
            if repository.join(path).join(".git").exists() {
                self.export_commit(&repository.join(path), commit, &destination.join(path)).ok();
            }
        }
        Ok(())
    }

    fn create_index<'a>(&self, repository: &'a Path, commit: &str) -> Result<GitIndex<'a>> {
        let index = GitIndex {
            repository,
            file: self.temp_directory.path().join(format!("index-{commit}")),
        };
        if !index.file.exists() {
            run_command(index.create_command().args(["read-tree", commit]))?;
        }
        Ok(index)
    }
}

/// A temporary git index that contains one commit.
struct GitIndex<'a> {
    repository: &'a Path,
    file: PathBuf,
}

impl GitIndex<'_> {
    fn create_command(&self) -> Command {
        let mut command = create_git_command(self.repository);
        // Git LFS files remain pointers, to avoid downloads.
        command.env("GIT_INDEX_FILE", &self.file).env("GIT_LFS_SKIP_SMUDGE", "1");
        command.args(["-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false"]);
        command
    }

    fn create_checkout_command(&self, destination: &Path) -> Command {
        let mut command = self.create_command();
        command.args([
            "checkout-index",
            "--force",
            &format!("--prefix={}/", destination.display()),
        ]);
        command
    }
}

fn create_git_command(directory: &Path) -> Command {
    let mut command = Command::new("git");
    // Git hooks set `GIT_DIR` and `GIT_WORK_TREE` relative to a different working directory.
    command.current_dir(directory).env_remove("GIT_DIR").env_remove("GIT_WORK_TREE");
    command
}

fn run_command(command: &mut Command) -> Result<String> {
    let output =
        command.output().context("cannot run git; check that git is installed and on PATH")?;
    if !output.status.success() {
        bail!("{}", String::from_utf8_lossy(&output.stderr).trim());
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim_end_matches(['\r', '\n']).to_owned())
}
