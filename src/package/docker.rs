//! A Dockerfile that copies in the Linux binaries, or builds the server from its project.

use std::path::{self, Path};

use anyhow::{Result, bail};
use serde_json::json;

use super::binary::select_portable_binaries;
use super::target::Cpu;
use super::{Binary, PackageInput, PackageOutput, quote_path};
use crate::codegen::packaging::HttpAccess;
use crate::codegen::{GeneratedFile, GeneratedFiles, render_template};

const BINARY_DIRECTORY: &str = "docker";

pub fn create_package(input: &PackageInput<'_>) -> Result<PackageOutput> {
    let manifest = input.manifest;
    let mut binaries = select_portable_binaries(input.binaries);
    binaries.retain(|binary| binary.is_for_linux());
    if binaries.is_empty() && !input.binaries.is_empty() {
        bail!(
            "a Docker image requires a Linux binary; pass one with --binary, or omit --binary to build in Docker"
        );
    }
    let find_dynamic_binary = |is_musl| {
        binaries.iter().find(|binary| !binary.is_static && binary.target.is_musl == is_musl)
    };
    if let (Some(glibc_binary), Some(musl_binary)) =
        (find_dynamic_binary(false), find_dynamic_binary(true))
    {
        bail!(
            "the {} binary requires glibc and the {} binary requires musl, but a Docker image has only one C library",
            glibc_binary.target,
            musl_binary.target
        );
    }
    let is_prebuilt = !binaries.is_empty();
    // The build context is the output directory with `--binary`, and the project directory
    // otherwise.
    let output_path = find_output_path_in_project(input)
        .filter(|_| binaries.iter().copied().all(Binary::is_runtime));
    let is_project_context = !is_prebuilt || output_path.is_some();
    let serves_http = HttpAccess::from_manifest(manifest).serves_network;
    let context = json!({
        "name": manifest.name,
        "mcp_name": input.format_mcp_name(),
        "prebuilt": is_prebuilt,
        "is_project_context": is_project_context,
        "binary_directory": output_path.unwrap_or_default() + BINARY_DIRECTORY,
        "needs_glibc": find_dynamic_binary(false).is_some(),
        "serves_http": serves_http,
    });
    let mut files = GeneratedFiles::new();
    for (path, name) in [("Dockerfile", "Dockerfile"), ("Dockerfile.dockerignore", "dockerignore")]
    {
        files.insert(
            path.into(),
            GeneratedFile::new(render_template(&format!("package/{name}.j2"), context.clone())?),
        );
    }
    for binary in binaries {
        let architecture = if binary.target.cpu == Cpu::X64 { "amd64" } else { "arm64" };
        files
            .extend(binary.to_files(&format!("{BINARY_DIRECTORY}/{architecture}"), &manifest.name));
    }

    let (name, dockerfile) = (&manifest.name, input.quote_output_path("Dockerfile"));
    let directory =
        quote_path(if is_project_context { input.root } else { input.output_directory });
    let transport_flags = if serves_http { "-p 8080:8080" } else { "-i" };
    let variables: String =
        manifest.variables.iter().map(|item| format!(" -e {}", item.name)).collect();
    let instructions = format!(
        "Build and run the image:\n  docker build -f {dockerfile} -t {name} {directory}\n  docker run --rm {transport_flags}{variables} {name}\n"
    );
    Ok(PackageOutput { files, instructions })
}

/// Returns the output directory relative to the project, such as `dist/`, or `None` if it is
/// outside the project, or has a character that is syntax in a Dockerfile.
fn find_output_path_in_project(input: &PackageInput<'_>) -> Option<String> {
    let to_absolute_path = |directory: &Path| path::absolute(directory).ok();
    let output_directory = to_absolute_path(input.output_directory)?;
    let components = output_directory.strip_prefix(to_absolute_path(input.root)?).ok()?.iter();
    let is_safe_component = |name: &&str| {
        *name != ".."
            && name
                .chars()
                .all(|character| character.is_alphanumeric() || "._-".contains(character))
    };
    components.map(|name| Some(format!("{}/", name.to_str().filter(is_safe_component)?))).collect()
}
