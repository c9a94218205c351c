//! mcpgen's own npm packages. Each platform's package contains every platform's runtime.

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::json;

use super::runtimes::{BUNDLED_DIRECTORY, RUNTIME_NAME, require_executables};
use super::{Binary, PackageInput, PackageOutput, npm};
use crate::codegen::{GeneratedFile, GeneratedFiles};
use crate::runtime::Manifest;
use crate::spec::Package;

const PROGRAM_NAME: &str = env!("CARGO_PKG_NAME");
const DESCRIPTION: &str = env!("CARGO_PKG_DESCRIPTION");

/// Builds mcpgen's npm packages from the `mcpgen-TARGET[.exe]` and `mcpgen-runtime-TARGET[.exe]`
/// files in `binary_directory`.
pub fn package_mcpgen(
    package: &Package,
    binary_directory: &Path,
    output_directory: &Path,
) -> Result<PackageOutput> {
    let compilers = require_executables(binary_directory, PROGRAM_NAME)?;
    let runtimes = require_executables(binary_directory, RUNTIME_NAME)?;
    runtimes.iter().try_for_each(Binary::check_runtime_version)?;
    let collect_files = |compiler: &Binary| {
        let native_runtime = runtimes.iter().find(|runtime| runtime.target == compiler.target);
        let native_runtime = native_runtime.with_context(|| {
            format!("{} has no {RUNTIME_NAME} for {}", binary_directory.display(), compiler.target)
        })?;
        let mut files = compiler.to_files("bin", PROGRAM_NAME);
        files.extend(native_runtime.to_files("bin", RUNTIME_NAME));
        for runtime in runtimes.iter().filter(|runtime| runtime.target != compiler.target) {
            let name = format!("{RUNTIME_NAME}-{}", runtime.target);
            files.extend(runtime.to_files(&format!("bin/{BUNDLED_DIRECTORY}"), &name));
        }
        Ok(files)
    };
    let platform_files = compilers.iter().map(collect_files).collect::<Result<_>>()?;

    let manifest = Manifest::new(PROGRAM_NAME, env!("CARGO_PKG_VERSION")).description(DESCRIPTION);
    let input = PackageInput {
        manifest: &manifest,
        package,
        binaries: &compilers,
        root: Path::new("."),
        output_directory,
    };
    let fields = json!({"keywords": ["mcp", "openapi"], "license": env!("CARGO_PKG_LICENSE")});
    let readme = GeneratedFile::new(format!(
        "# {PROGRAM_NAME}\n\n{DESCRIPTION}. Start with `mcpgen --help`.\n"
    ));
    let launcher_files = GeneratedFiles::from([("README.md".into(), readme)]);
    npm::create_tarballs(&input, platform_files, fields, launcher_files)
}
