//! Serves a manifest file with every runtime module, and without the compiler.
//!
//! In a package, the binary serves the adjacent `mcpgen.manifest` and takes a compiled server's
//! flags. Elsewhere the usage is `mcpgen-runtime MANIFEST [FLAGS]`.

use std::ffi::OsString;
use std::{env, fs, hint, path::PathBuf, process::ExitCode};

use anyhow::{Context, Result};
use mcpgen::manifest_file::{self, FILE_NAME};
use mcpgen::runtime::{Manifest, launch};

/// `mcpgen package` reads the version by searching the executable for this string, since it cannot
/// run a binary for another platform.
const VERSION_STAMP: &str = concat!("mcpgen-runtime-version:", env!("CARGO_PKG_VERSION"), ";");

fn main() -> ExitCode {
    hint::black_box(VERSION_STAMP);
    let mut arguments: Vec<_> = env::args_os().collect();
    match load_manifest(&mut arguments) {
        Ok(manifest) => launch::run_with_arguments(manifest, launch::NO_HANDLERS, arguments),
        Err(error) => launch::report_error(error.as_ref()),
    }
}

/// Outside a package, removes the manifest's path from `arguments`.
fn load_manifest(arguments: &mut Vec<OsString>) -> Result<Manifest> {
    // On macOS `current_exe` may be a symlink in another directory.
    let executable =
        env::current_exe().context("cannot determine the path of the current executable")?;
    let mut path = fs::canonicalize(&executable).unwrap_or(executable).with_file_name(FILE_NAME);
    if !path.exists() {
        let has_path = arguments
            .get(1)
            .is_some_and(|first_argument| !first_argument.as_encoded_bytes().starts_with(b"-"));
        anyhow::ensure!(
            has_path,
            "the manifest {} does not exist\nPut the manifest in the executable's directory, or pass its path as the first argument.",
            path.display()
        );
        path = PathBuf::from(arguments.remove(1));
    }
    manifest_file::read_manifest(&path)
        .with_context(|| format!("cannot load the manifest {}", path.display()))
}
