//! Inspects a path in the project, detecting symlinks that may point outside it.

use std::{fs, io, path::Path};

use anyhow::{Context, Result};

use crate::files::read_metadata;

/// The state of a path in the project.
#[derive(Default)]
pub struct PathState {
    pub exists: bool,
    /// The contents of the file or, for a symlink, of its target.
    pub contents: Option<Vec<u8>>,
    pub is_symlink: bool,
    /// The first ancestor that is a symlink or file instead of a directory.
    pub invalid_ancestor: Option<String>,
}

impl PathState {
    pub fn read(root: &Path, path: &str) -> Result<Self> {
        Self::read_entry(root, path, find_invalid_ancestor(root, path)?)
    }

    /// Like [`Self::read`], but does not inspect the ancestors of `path` again.
    pub fn read_entry(root: &Path, path: &str, invalid_ancestor: Option<String>) -> Result<Self> {
        let inspect_path = || {
            let mut state = Self { invalid_ancestor, ..Self::default() };
            let file = root.join(path);
            if let Some(entry) = read_metadata(&file)? {
                (state.exists, state.is_symlink) = (true, entry.is_symlink());
                let is_file = entry.is_file() || entry.is_symlink() && file.is_file();
                state.contents = is_file.then(|| fs::read(&file)).transpose()?;
            }
            io::Result::Ok(state)
        };
        inspect_path().with_context(|| format!("cannot read {}", root.join(path).display()))
    }

    /// Returns the contents, unless the path or one of its ancestors is a symlink.
    pub fn get_regular_file_contents(&self) -> Option<&[u8]> {
        self.contents.as_deref().filter(|_| !self.is_symlink && self.invalid_ancestor.is_none())
    }
}

/// Returns the first ancestor of `path` that is a symlink or file instead of a directory.
pub fn find_invalid_ancestor(root: &Path, path: &str) -> Result<Option<String>> {
    for ancestor in path.match_indices('/').map(|(end_index, _)| &path[..end_index]) {
        let directory = root.join(ancestor);
        let metadata = read_metadata(&directory)
            .with_context(|| format!("cannot read {}", directory.display()))?;
        if metadata.is_some_and(|metadata| !metadata.is_dir()) {
            return Ok(Some(ancestor.to_owned()));
        }
    }
    Ok(None)
}

pub fn has_same_directory(left_path: &str, right_path: &str) -> bool {
    let [left_directory, right_directory] =
        [left_path, right_path].map(|path| path.rsplit_once('/').map(|(directory, _)| directory));
    left_directory == right_directory
}
