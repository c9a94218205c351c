//! Writes a package's files. Only unmodified output of an earlier run is overwritten.

use std::collections::BTreeMap;
use std::{fs, path::Path};

use anyhow::{Context, Result, ensure};

use crate::codegen::GeneratedFiles;
use crate::files::{hash_contents, make_executable, replace_file, write_atomically};

/// Stores the hash of each file written to the output directory.
const HASHES_FILE: &str = ".mcpgen-package.json";

pub fn write_package_files(output_directory: &Path, files: &GeneratedFiles) -> Result<()> {
    let stored_json = fs::read(output_directory.join(HASHES_FILE)).unwrap_or_default();
    let mut written_hashes: BTreeMap<String, String> =
        serde_json::from_slice(&stored_json).unwrap_or_default();
    for (name, file) in files {
        let (path, new_hash) = (output_directory.join(name), hash_contents(&file.contents));
        let previous_hash = written_hashes.insert(name.clone(), new_hash.clone());
        let Ok(existing_hash) = fs::read(&path).map(|bytes| hash_contents(&bytes)) else {
            continue;
        };
        ensure!(
            existing_hash == new_hash || previous_hash == Some(existing_hash),
            "{} was edited, or was not created by `mcpgen package`, so nothing was written\nDelete the file, or choose another directory with --out.",
            path.display()
        );
    }
    for (name, file) in files {
        let set_permissions = |temporary_file: &_| {
            if file.is_executable { make_executable(temporary_file) } else { Ok(()) }
        };
        replace_file(&output_directory.join(name), &file.contents, set_permissions)?;
    }
    for (name, hash) in written_hashes.extract_if(.., |name, _| is_obsolete(name, files)) {
        let path = output_directory.join(name);
        if fs::read(&path).is_ok_and(|bytes| hash_contents(&bytes) == hash) {
            fs::remove_file(&path).with_context(|| format!("cannot remove {}", path.display()))?;
        }
    }
    write_atomically(
        &output_directory.join(HASHES_FILE),
        &serde_json::to_vec_pretty(&written_hashes)?,
    )
}

/// Returns whether an earlier run wrote `name` into a directory that `files` replaces. A Docker
/// image would otherwise include an outdated binary for another architecture.
fn is_obsolete(name: &str, files: &GeneratedFiles) -> bool {
    let Some((directory, _)) = name.split_once('/') else { return false };
    !files.contains_key(name)
        && !name.contains("..")
        && files.keys().any(|file_path| Path::new(file_path).starts_with(directory))
}
