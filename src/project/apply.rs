//! Applies a plan in an order that lets the next run complete an interrupted run.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;

use super::cargo_files::{CARGO_LOCK, CARGO_TOML};
use super::path_state::{find_invalid_ancestor, has_same_directory};
use super::{ChangeKind, FileChange, Plan, cargo_lock, lockfile};
use crate::files;

const BACKUP_DIRECTORY: &str = ".mcpgen/backup";

pub struct AppliedPlan {
    pub changed_paths: Vec<(ChangeKind, String)>,
    /// The directory with backups of the files that `--force` replaced.
    pub backup_directory: Option<PathBuf>,
    pub notes: Vec<String>,
}

impl Plan<'_> {
    /// Applies the plan. Writes nothing if there is a conflict, unless `force` is set.
    pub fn apply(mut self, force: bool) -> Result<AppliedPlan> {
        let hint = format!(
            "`mcpgen generate --check` shows the differences. To keep an edit, move it into the spec or a handler.\n\
             Then run `mcpgen generate --force`, which saves copies in {BACKUP_DIRECTORY}."
        );
        self.check_conflicts(force, &hint)?;
        let backup_directory = self.create_backup()?;
        self.remove_temporary_files()?;
        let (lockfile_changes, changes): (Vec<_>, Vec<_>) =
            self.changes.iter().partition(|change| change.path == lockfile::FILE_NAME);
        if !lockfile_changes.is_empty() && !changes.is_empty() {
            let transitional_lockfile =
                self.old_lockfile.merge_for_transition(&self.new_lockfile).to_string();
            files::replace_file(
                &self.root.join(lockfile::FILE_NAME),
                transitional_lockfile.as_bytes(),
                |_| Ok(()),
            )?;
        }
        self.apply_changes(changes)?;
        if self.needs_cargo && !cargo_lock::update_offline(&self.root) {
            self.notes.push(
                "Cargo could not update Cargo.lock offline. Run `cargo update --workspace` before you build with `--locked`."
                    .to_owned(),
            );
        }
        lockfile_changes.iter().try_for_each(|change| change.apply(&self.root))?;
        let changed_paths =
            self.changes.iter().map(|change| (change.kind, change.path.clone())).collect();
        Ok(AppliedPlan { changed_paths, backup_directory, notes: self.notes })
    }

    /// Applies the removals first, because a removal also deletes its empty parent directories.
    /// Then writes the directories in parallel.
    fn apply_changes(&self, changes: Vec<&FileChange<'_>>) -> Result<()> {
        let apply_changes_in_order = |changes: &[&FileChange<'_>]| {
            changes.iter().try_for_each(|change| change.apply(&self.root))
        };
        let (removals, writes): (Vec<_>, Vec<_>) =
            changes.into_iter().partition(|change| change.kind == ChangeKind::Remove);
        apply_changes_in_order(&removals)?;
        let first_error = writes
            .par_chunk_by(|left, right| has_same_directory(&left.path, &right.path))
            .find_map_first(|directory_changes| apply_changes_in_order(directory_changes).err());
        first_error.map_or(Ok(()), Err)
    }

    /// Fails if a conflict blocks the plan. `hint` is appended if `--force` can override every
    /// conflict.
    pub fn check_conflicts(&self, force: bool, hint: &str) -> Result<()> {
        const MAX_LISTED_CONFLICTS: usize = 20;
        let blocking_conflicts: Vec<_> = self
            .iter_conflicts()
            .filter(|(_, conflict)| !(force && conflict.can_be_forced))
            .collect();
        if blocking_conflicts.is_empty() {
            return Ok(());
        }
        let listed_conflicts = blocking_conflicts.iter().take(MAX_LISTED_CONFLICTS);
        let mut lines: Vec<_> = listed_conflicts
            .map(|(path, conflict)| format!("  {path} {}", conflict.reason))
            .collect();
        if blocking_conflicts.len() > MAX_LISTED_CONFLICTS {
            lines.push(format!("  and {} more", blocking_conflicts.len() - MAX_LISTED_CONFLICTS));
        }
        if blocking_conflicts.iter().all(|(_, conflict)| conflict.can_be_forced) {
            lines.push(hint.to_owned());
        }
        bail!("nothing was generated, because:\n{}", lines.join("\n"))
    }

    /// Backs up the conflicting files to a new numbered directory.
    fn create_backup(&self) -> Result<Option<PathBuf>> {
        if self.iter_conflicts().next().is_none() {
            return Ok(None);
        }
        let invalid_ancestor = find_invalid_ancestor(&self.root, &format!("{BACKUP_DIRECTORY}/1"))?;
        ensure!(
            invalid_ancestor.is_none(),
            "{BACKUP_DIRECTORY} must be a directory, not a symlink or file"
        );
        let mut numbered_directories =
            (1..).map(|number: u32| self.root.join(BACKUP_DIRECTORY).join(number.to_string()));
        let directory = numbered_directories
            .find(|directory| directory.symlink_metadata().is_err())
            .with_context(|| format!("no unused backup number in {BACKUP_DIRECTORY}"))?;
        for change in self.changes.iter().filter(|change| change.conflict.is_some()) {
            let (original_path, backup_path) =
                (self.root.join(&change.path), directory.join(&change.path));
            match &change.old_contents {
                Some(contents) => files::write_atomically(&backup_path, contents)?,
                None => fs::create_dir_all(backup_path.parent().unwrap_or(&directory))
                    .and_then(|()| fs::rename(&original_path, &backup_path))
                    .with_context(|| {
                        format!(
                            "cannot move {} to {}",
                            original_path.display(),
                            backup_path.display()
                        )
                    })?,
            }
        }
        Ok(Some(directory))
    }

    /// Removes the temporary files that an interrupted run may have left.
    fn remove_temporary_files(&self) -> Result<()> {
        if self.old_lockfile == self.new_lockfile {
            return Ok(());
        }
        let generated_paths = self.old_lockfile.files.keys().map(String::as_str);
        for path in generated_paths.chain([CARGO_TOML, CARGO_LOCK]) {
            let temporary_path = files::get_temporary_path(&self.root.join(path));
            if temporary_path.exists() && find_invalid_ancestor(&self.root, path)?.is_none() {
                let _ = fs::remove_file(temporary_path);
            }
        }
        Ok(())
    }
}
