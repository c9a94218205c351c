//! One file that a plan would create, update or remove.

use std::{borrow::Cow, fs, path::Path, time::Duration};

use anyhow::{Context, Result};

use super::cargo_files::CARGO_TOML;
use super::path_state::PathState;
use crate::files::{self, normalize_line_endings};

pub struct FileChange<'a> {
    pub path: String,
    pub kind: ChangeKind,
    pub conflict: Option<Conflict>,
    pub(super) old_contents: Option<Vec<u8>>,
    pub(super) new_contents: Cow<'a, [u8]>,
    pub(super) is_executable: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangeKind {
    Create,
    Update,
    Remove,
}

/// A reason why applying a change would overwrite the user's data.
pub struct Conflict {
    /// Appended to the file's path in messages, such as "was edited".
    pub reason: String,
    /// Whether `--force` may apply the change after making a backup.
    pub can_be_forced: bool,
}

impl Conflict {
    pub(super) fn forceable(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), can_be_forced: true }
    }
}

impl<'a> FileChange<'a> {
    /// Returns the change that writes `new_contents`, or `None` if the file is up to date. A path
    /// conflict, such as a symlink, takes precedence over the content conflict in `conflict`.
    pub(super) fn plan_write(
        path: &str,
        path_state: PathState,
        new_contents: Cow<'a, [u8]>,
        conflict: Option<Conflict>,
    ) -> Option<Self> {
        if path_state.contents.as_ref().is_some_and(|contents| {
            normalize_line_endings(contents) == normalize_line_endings(&new_contents)
        }) {
            return None;
        }
        let path_conflict = match &path_state {
            PathState { invalid_ancestor: Some(directory), .. } => Some(Conflict {
                reason: format!(
                    "is under {directory}, which is a symlink or a file; replace it with a directory"
                ),
                can_be_forced: false,
            }),
            PathState { is_symlink: true, .. } => {
                Some(Conflict::forceable("is a symlink, which mcpgen does not follow"))
            }
            PathState { exists: true, contents: None, .. } => {
                Some(Conflict::forceable("is not a file"))
            }
            _ => None,
        };
        Some(Self {
            path: path.to_owned(),
            kind: if path_state.exists { ChangeKind::Update } else { ChangeKind::Create },
            old_contents: path_state.contents.filter(|_| path_conflict.is_none()),
            conflict: path_conflict.or(conflict),
            new_contents,
            is_executable: false,
        })
    }

    /// Returns a unified diff from the old to the new contents, if both are text.
    pub fn format_diff(&self) -> Option<String> {
        let (old_text, new_text) = (
            normalize_line_endings(
                self.old_contents.as_deref().filter(|_| self.kind == ChangeKind::Update)?,
            ),
            normalize_line_endings(&self.new_contents),
        );
        let (old_text, new_text) =
            (str::from_utf8(&old_text).ok()?, str::from_utf8(&new_text).ok()?);
        let diff = similar::TextDiff::configure()
            .timeout(Duration::from_secs(2))
            .diff_lines(old_text, new_text);
        Some(
            diff.unified_diff()
                .header(&format!("a/{}", self.path), &format!("b/{}", self.path))
                .to_string(),
        )
    }

    pub(super) fn apply(&self, root: &Path) -> Result<()> {
        let path = root.join(&self.path);
        match self.kind {
            ChangeKind::Remove => {
                fs::remove_file(&path)
                    .with_context(|| format!("cannot remove {}", path.display()))?;
                let mut directories = Path::new(&self.path)
                    .ancestors()
                    .skip(1)
                    .filter(|directory| !directory.is_empty());
                // `remove_dir` fails unless the directory is empty.
                let _ = directories.try_for_each(|directory| fs::remove_dir(root.join(directory)));
                Ok(())
            }
            // Only `Cargo.toml` contains user edits, so no other file is synced to disk.
            ChangeKind::Update if self.path == CARGO_TOML => {
                files::write_atomically(&path, &self.new_contents)
            }
            _ if self.is_executable => {
                files::replace_file(&path, &self.new_contents, files::make_executable)
            }
            _ => files::replace_file(&path, &self.new_contents, |_| Ok(())),
        }
    }
}
