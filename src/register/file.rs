//! Atomically replaces a user's file, preserving its encoding, permissions, owner and symlinks.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};

use super::Scope;
use crate::{files, runtime::read_text};

const MAX_ATTEMPTS: usize = 5;
const MAX_SYMLINK_DEPTH: usize = 40;

/// Edits the file at `path`. `transform_text` receives its text (empty if the file is missing), and
/// returns the new text, if any.
pub fn edit_file<T>(
    path: &Path,
    scope: Scope,
    transform_text: impl Fn(&str) -> Result<(Option<String>, T)>,
) -> Result<T> {
    let path = resolve_symlinks(&std::path::absolute(path)?);
    let directory = path.parent().unwrap_or(&path);
    for _ in 0..MAX_ATTEMPTS {
        let directory_existed = directory.exists();
        // Blocks concurrent mcpgen processes, on platforms that support directory locks.
        let _lock =
            File::open(directory).and_then(|directory| directory.lock().map(|()| directory));
        let original_bytes = read_optional_file(&path)?;
        let text = if original_bytes.is_some() { read_text(&path)? } else { String::new() };
        let (text, result) = transform_text(&text)?;
        let Some(text) = text else { return Ok(result) };
        if !directory_existed {
            // Retry, so that the new directory is locked.
            fs::create_dir_all(directory)?;
            continue;
        }
        let old_metadata = fs::metadata(&path).ok();
        if old_metadata.as_ref().is_some_and(|old_metadata| old_metadata.permissions().readonly()) {
            bail!("the file is read-only; make it writable, or copy the entry from --print");
        }
        let mut was_modified = false;
        let bytes =
            encode_with_original_encoding(&text, original_bytes.as_deref().unwrap_or_default());
        let write_result = files::replace_file(&path, &bytes, |temporary_file| {
            set_ownership(temporary_file, old_metadata.as_ref(), scope)?;
            temporary_file.sync_all()?;
            // Clients do not lock the file, so check for a concurrent write before the rename.
            was_modified = read_optional_file(&path)? != original_bytes;
            if was_modified { Err(ErrorKind::Interrupted.into()) } else { Ok(()) }
        });
        if !was_modified {
            return write_result.map(|()| result);
        }
    }
    bail!(
        "another process modified the file during each of {MAX_ATTEMPTS} attempts; close the client and try again"
    )
}

/// Saves `text` to a new owner-only file in the directory of `path`.
pub fn write_backup(path: &Path, server: &str, text: &str) -> Result<PathBuf> {
    let prefix = format!("{server}-");
    let directory = std::path::absolute(path)?.with_file_name("");
    let mut backup_file =
        tempfile::Builder::new().prefix(&prefix).suffix(".bak").tempfile_in(directory)?;
    backup_file.write_all(text.as_bytes())?;
    Ok(backup_file.keep()?.1)
}

/// Resolves the symlinks at `path`. Unlike `canonicalize`, the target does not have to exist.
fn resolve_symlinks(path: &Path) -> PathBuf {
    let read_link_target = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    std::iter::successors(Some(path.to_owned()), read_link_target)
        .take(MAX_SYMLINK_DEPTH)
        .last()
        .unwrap_or_default()
}

fn read_optional_file(path: &Path) -> io::Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        bytes => bytes.map(Some),
    }
}

fn encode_with_original_encoding(text: &str, original_contents: &[u8]) -> Vec<u8> {
    let Some((encoding, bom_length)) = Encoding::for_bom(original_contents) else {
        return text.into();
    };
    let body = match encoding {
        _ if encoding == UTF_16LE => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        _ if encoding == UTF_16BE => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        _ => Vec::from(text),
    };
    [&original_contents[..bom_length], &body].concat()
}

/// Preserves an existing file's owner. A new per-user file is owner-only, because it may contain
/// secrets.
#[cfg(unix)]
fn set_ownership(
    temporary_file: &File,
    existing_metadata: Option<&Metadata>,
    scope: Scope,
) -> io::Result<()> {
    use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
    match existing_metadata {
        // Only root can change the owner, and the owner differs only under sudo, so errors are
        // ignored.
        Some(existing_metadata) => {
            fchown(temporary_file, Some(existing_metadata.uid()), Some(existing_metadata.gid()))
                .or(Ok(()))
        }
        None if scope.is_shared() => Ok(()),
        None => temporary_file.set_permissions(fs::Permissions::from_mode(0o600)),
    }
}

#[cfg(not(unix))]
fn set_ownership(_: &File, _: Option<&Metadata>, _: Scope) -> io::Result<()> {
    Ok(())
}
