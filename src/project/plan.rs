//! Computes the changes that update a project, and the conflicts that block them.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use rayon::prelude::*;
use semver::Version;

use super::lockfile::{self, Lockfile};
use super::path_state::{PathState, find_invalid_ancestor, has_same_directory};
use super::{ChangeKind, Conflict, FileChange};
use crate::codegen::{FileOwner, GeneratedFile, GeneratedFiles};
use crate::files::hash_contents;

pub struct Plan<'a> {
    pub changes: Vec<FileChange<'a>>,
    /// Informational messages for the user.
    pub notes: Vec<String>,
    pub(super) root: PathBuf,
    pub(super) old_lockfile: Lockfile,
    pub(super) new_lockfile: Lockfile,
    pub(super) needs_cargo: bool,
    /// Blocks concurrent mcpgen processes, on platforms that support directory locks.
    _directory_lock: Option<fs::File>,
}

/// The planned change and lockfile entry for one file.
#[derive(Default)]
struct FilePlan<'a> {
    /// The file's entry in `mcpgen.lock`, if mcpgen manages the file.
    lockfile_entry: Option<(String, Vec<String>)>,
    change: Option<FileChange<'a>>,
    note: Option<String>,
}

impl<'a> Plan<'a> {
    /// Plans the changes for `files`. `tools` maps each imported operation to its tool name.
    pub fn new(
        root: &Path,
        files: &'a GeneratedFiles,
        tools: &BTreeMap<String, String>,
    ) -> Result<Self> {
        let _directory_lock =
            fs::File::open(root).ok().filter(|directory| directory.lock().is_ok());
        let generator_version = Some(Version::parse(env!("CARGO_PKG_VERSION"))?);
        let mut plan = Self {
            changes: Vec::new(),
            notes: Vec::new(),
            root: root.to_owned(),
            old_lockfile: Lockfile::read(root)?,
            new_lockfile: Lockfile {
                generator_version,
                tools: tools.clone(),
                ..Lockfile::default()
            },
            needs_cargo: false,
            _directory_lock,
        };
        plan.plan_removals(files)?;
        plan.plan_files(files)?;
        plan.plan_cargo_files(files)?;
        plan.plan_lockfile()?;
        Ok(plan)
    }

    pub fn iter_conflicts(&self) -> impl Iterator<Item = (&str, &Conflict)> {
        self.changes.iter().filter_map(|change| Some((&*change.path, change.conflict.as_ref()?)))
    }

    /// Plans every file that is not merged, with one parallel task for each directory.
    fn plan_files(&mut self, files: &'a GeneratedFiles) -> Result<()> {
        let files =
            Vec::from_iter(files.iter().filter(|(_, file)| file.owner != FileOwner::Shared));
        let plan_directory = |directory_files: &[(&String, &'a GeneratedFile)]| {
            let invalid_ancestor = find_invalid_ancestor(&self.root, directory_files[0].0)?;
            let file_plans = directory_files.iter().map(|&(path, file)| {
                let path_state = PathState::read_entry(&self.root, path, invalid_ancestor.clone())?;
                Ok(self.plan_file(path, file, path_state))
            });
            file_plans.collect::<Result<Vec<_>>>()
        };
        let directory_plans: Vec<_> = files
            .par_chunk_by(|(left, _), (right, _)| has_same_directory(left, right))
            .map(plan_directory)
            .collect();
        for file_plans in directory_plans {
            for FilePlan { lockfile_entry, change, note } in file_plans? {
                self.new_lockfile.files.extend(lockfile_entry);
                self.changes.extend(change);
                self.notes.extend(note);
            }
        }
        Ok(())
    }

    fn plan_file(
        &self,
        path: &str,
        file: &'a GeneratedFile,
        path_state: PathState,
    ) -> FilePlan<'a> {
        if file.owner == FileOwner::User && path_state.exists {
            let is_first_generation = self.old_lockfile.generator_version.is_none();
            let note = (path == ".gitignore" && is_first_generation)
                .then(|| check_gitignore(&path_state.contents.unwrap_or_default(), &file.contents));
            return FilePlan { note: note.flatten(), ..FilePlan::default() };
        }
        // An empty file, which a power failure can leave, is safe to overwrite.
        let is_generated = |existing_bytes: &[u8]| {
            existing_bytes.is_empty()
                || existing_bytes == &*file.contents
                || self.old_lockfile.has_hash(path, &hash_contents(existing_bytes))
        };
        let conflict = path_state
            .get_regular_file_contents()
            .filter(|existing_bytes| !is_generated(existing_bytes))
            .map(|_| {
                Conflict::forceable(if self.old_lockfile.files.contains_key(path) {
                    "was edited"
                } else {
                    "was not written by mcpgen"
                })
            });
        let change =
            FileChange::plan_write(path, path_state, Cow::Borrowed(&file.contents), conflict);
        FilePlan {
            lockfile_entry: (file.owner == FileOwner::Mcpgen)
                .then(|| (path.to_owned(), vec![hash_contents(&file.contents)])),
            change: change.map(|change| FileChange { is_executable: file.is_executable, ..change }),
            note: None,
        }
    }

    /// Plans the removal of previously generated files that are no longer rendered.
    fn plan_removals(&mut self, files: &GeneratedFiles) -> Result<()> {
        for path in self
            .old_lockfile
            .files
            .keys()
            .filter(|path| !files.contains_key(*path) && is_removable(path))
        {
            let path_state = PathState::read(&self.root, path)?;
            let Some(old_contents) = path_state.get_regular_file_contents() else { continue };
            let is_edited = !self.old_lockfile.has_hash(path, &hash_contents(old_contents));
            // rustc rejects a module that has both `name.rs` and `name/mod.rs`.
            let alternate_path = path.strip_suffix("/mod.rs").map(|module| format!("{module}.rs"));
            let alternate_path =
                alternate_path.or_else(|| Some(format!("{}/mod.rs", path.strip_suffix(".rs")?)));
            if is_edited
                && !alternate_path.is_some_and(|alternate_path| files.contains_key(&alternate_path))
            {
                self.notes.push(format!(
                    "{path} is no longer generated. It was edited, so it is kept and is no longer managed by mcpgen."
                ));
                continue;
            }
            if let Some(name) = path.strip_prefix("src/inputs/").filter(|name| *name != "mod.rs")
                && self.root.join("src/handlers").join(name).exists()
            {
                self.notes.push(format!(
                    "src/handlers/{name} is no longer used. If you renamed its tool, replace the new stub with this file."
                ));
            }
            self.changes.push(FileChange {
                path: path.clone(),
                kind: ChangeKind::Remove,
                conflict: is_edited.then(|| Conflict::forceable("was edited")),
                old_contents: path_state.contents,
                new_contents: Cow::default(),
                is_executable: false,
            });
        }
        Ok(())
    }

    fn plan_lockfile(&mut self) -> Result<()> {
        if self.old_lockfile == self.new_lockfile {
            return Ok(());
        }
        let version_pair = self
            .old_lockfile
            .generator_version
            .clone()
            .zip(self.new_lockfile.generator_version.clone());
        let mut conflict = None;
        match version_pair {
            Some((existing_version, generated_version)) if existing_version > generated_version => {
                conflict = Some(Conflict::forceable(format!(
                    "was written by mcpgen {existing_version}, which is newer than this version, {generated_version}; update mcpgen"
                )));
            }
            Some((existing_version, generated_version)) if existing_version < generated_version => {
                self.notes.push(format!(
                    "The project was generated by mcpgen {existing_version}; the current version is {generated_version}."
                ));
            }
            _ => {}
        }
        let (path_state, new_contents) =
            (PathState::read(&self.root, lockfile::FILE_NAME)?, self.new_lockfile.to_string());
        let new_contents = new_contents.into_bytes().into();
        self.changes.extend(FileChange::plan_write(
            lockfile::FILE_NAME,
            path_state,
            new_contents,
            conflict,
        ));
        Ok(())
    }
}

/// Lists the entries missing from the user's `.gitignore`, because `.env` will contain secrets.
fn check_gitignore(existing_text: &[u8], generated_text: &[u8]) -> Option<String> {
    let (existing_text, generated_text) =
        (String::from_utf8_lossy(existing_text), String::from_utf8_lossy(generated_text));
    let is_ignored = |name: &str| {
        existing_text.lines().any(|line| line.trim().trim_matches('/') == name.trim_matches('/'))
    };
    let missing_names = Vec::from_iter(generated_text.lines().filter(|name| !is_ignored(name)));
    (!missing_names.is_empty())
        .then(|| format!("Add these patterns to your .gitignore: {}", missing_names.join(" ")))
}

/// Whether mcpgen may delete `path`. `mcpgen.lock` is untrusted input from version control, so
/// deletion is restricted to the generated directories.
fn is_removable(path: &str) -> bool {
    let is_handler =
        path.to_lowercase().starts_with("src/handlers/") && path != "src/handlers/mod.rs";
    let removable_prefixes = ["src/", "npm/", ".github/workflows/"];
    !is_handler && removable_prefixes.iter().any(|prefix| path.starts_with(prefix))
}
