//! Atomic file replacement and content hashing, shared by every command that writes files.

use std::borrow::Cow;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

/// Reads the metadata of `path` without following a symlink. Returns `None` if it does not exist.
pub fn read_metadata(path: &Path) -> io::Result<Option<fs::Metadata>> {
    match fs::symlink_metadata(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        result => result.map(Some),
    }
}

/// Converts CRLF to LF in text, so that a checkout on Windows does not count as an edit.
pub fn normalize_line_endings(bytes: &[u8]) -> Cow<'_, [u8]> {
    match memchr::memchr(b'\r', bytes).and_then(|_| str::from_utf8(bytes).ok()) {
        Some(text) => text.replace("\r\n", "\n").into_bytes().into(),
        None => bytes.into(),
    }
}

/// Returns the SHA-256 digest of `bytes` in hexadecimal, after normalizing line endings.
pub fn hash_contents(bytes: &[u8]) -> String {
    let digest = Sha256::digest(normalize_line_endings(bytes));
    digest
        .as_chunks()
        .0
        .iter()
        .map(|digest_half| format!("{:032x}", u128::from_be_bytes(*digest_half)))
        .collect()
}

/// Replaces a file atomically, syncs it to disk, and preserves its permissions.
/// A symlink at `path` is replaced, not followed.
pub fn write_atomically(path: &Path, contents: &[u8]) -> Result<()> {
    replace_file(path, contents, File::sync_all)
}

/// Writes a temporary file, calls `before_rename` on it, and renames it to `path`.
pub fn replace_file(
    path: &Path,
    contents: &[u8],
    before_rename: impl FnOnce(&File) -> io::Result<()>,
) -> Result<()> {
    let temporary_path = get_temporary_path(path);
    let write_file = || {
        let mut file = File::create_new(&temporary_path).or_else(|error| {
            match (error.kind(), path.parent()) {
                (ErrorKind::AlreadyExists, _) => fs::remove_file(&temporary_path)?,
                (ErrorKind::NotFound, Some(directory)) => fs::create_dir_all(directory)?,
                _ => return Err(error),
            }
            File::create_new(&temporary_path)
        })?;
        if let Some(old_metadata) = read_metadata(path)?.filter(fs::Metadata::is_file) {
            file.set_permissions(old_metadata.permissions())?;
        }
        file.write_all(contents)?;
        before_rename(&file)?;
        drop(file);
        fs::rename(&temporary_path, path)
    };
    write_file()
        .inspect_err(|_| drop(fs::remove_file(&temporary_path)))
        .with_context(|| format!("cannot write {}", path.display()))
}

/// Returns a deterministic temporary path for `path`, so that a later run can remove an interrupted
/// run's file.
pub fn get_temporary_path(path: &Path) -> PathBuf {
    path.with_file_name(format!(".{}.mcpgen-draft", path.file_name().unwrap_or_default().display()))
}

#[cfg(unix)]
pub fn make_executable(file: &File) -> io::Result<()> {
    use std::os::unix::fs::PermissionsExt;
    let mode = file.metadata()?.permissions().mode();
    file.set_permissions(fs::Permissions::from_mode(mode | (mode & 0o444) >> 2))
}

#[cfg(not(unix))]
pub fn make_executable(_: &File) -> io::Result<()> {
    Ok(())
}
