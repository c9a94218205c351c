//! Finds the prebuilt `mcpgen-runtime` executables that a package can contain.

use std::env::consts::EXE_SUFFIX;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, anyhow, ensure};

use super::{Binary, Target};

pub const RUNTIME_NAME: &str = "mcpgen-runtime";
/// The directory adjacent to a prebuilt `mcpgen` that contains the other platforms' runtimes.
pub(super) const BUNDLED_DIRECTORY: &str = "runtimes";

/// Reads the runtime adjacent to `mcpgen`, and the runtimes in `directory` or else in
/// `BUNDLED_DIRECTORY`. For the same target, the runtime in the directory takes precedence. The
/// result may be empty.
pub fn read_runtimes(directory: Option<&Path>) -> Result<Vec<Binary>> {
    let executable = env::current_exe().and_then(fs::canonicalize);
    let executable = executable.context("cannot determine the path of the mcpgen executable")?;
    let bundled_directory = executable.with_file_name(BUNDLED_DIRECTORY);
    let mut runtimes = match directory {
        Some(directory) => require_executables(directory, RUNTIME_NAME)?,
        None if bundled_directory.is_dir() => read_executables(&bundled_directory, RUNTIME_NAME)?,
        None => Vec::new(),
    };
    let installed_path = executable.with_file_name(format!("{RUNTIME_NAME}{EXE_SUFFIX}"));
    if installed_path.is_file() {
        let installed_binary = Binary::read(&installed_path, None)?;
        if runtimes.iter().all(|runtime| runtime.target != installed_binary.target) {
            runtimes.push(installed_binary);
        }
    }
    runtimes.iter().try_for_each(Binary::check_runtime_version)?;
    Ok(runtimes)
}

/// Calls [`read_executables`], and fails if `directory` contains no matching executable.
pub(super) fn require_executables(directory: &Path, program: &str) -> Result<Vec<Binary>> {
    let binaries = read_executables(directory, program)?;
    ensure!(
        !binaries.is_empty(),
        "{} contains no file named {program}-TARGET[.exe], such as {program}-aarch64-apple-darwin",
        directory.display()
    );
    Ok(binaries)
}

/// Reads each `PROGRAM-TARGET[.exe]` in `directory`, sorted by target.
fn read_executables(directory: &Path, program: &str) -> Result<Vec<Binary>> {
    let paths: Vec<PathBuf> = fs::read_dir(directory)
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect())
        .with_context(|| format!("cannot read the directory {}", directory.display()))?;
    let mut binaries = Vec::new();
    for path in paths.iter().filter(|path| !path.is_dir()) {
        let Some(target_name) = extract_target_name(path, program) else { continue };
        let target: Target =
            target_name.parse().map_err(|reason| anyhow!("{}: {reason}", path.display()))?;
        binaries.push(Binary::read(path, Some(target))?);
    }
    super::binary::sort_by_unique_target(&mut binaries)?;
    Ok(binaries)
}

/// Extracts `TARGET` from `PROGRAM-TARGET[.exe]`. Returns `None` for another program or another
/// extension, such as a checksum file's.
fn extract_target_name<'a>(path: &'a Path, program: &str) -> Option<&'a str> {
    let name = path.file_name()?.to_str()?;
    let target_name = name.trim_suffix(".exe").strip_prefix(program)?.strip_prefix('-')?;
    let is_other_program = program != RUNTIME_NAME && name.starts_with(RUNTIME_NAME);
    (!is_other_program && !target_name.contains('.')).then_some(target_name)
}
