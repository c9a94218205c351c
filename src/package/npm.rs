//! Builds the npm launcher, one package for each platform's binary, and `server.json` for the MCP
//! registry.

use anyhow::Result;
use serde_json::json;

use super::target::Os;
use super::{Binary, PackageInput, PackageOutput, archive};
use crate::codegen::packaging::{LaunchCommand, npm};
use crate::codegen::text_format::truncate_to_line;
use crate::codegen::{GeneratedFile, GeneratedFiles, render_template};
use crate::runtime::{Json, Variable};

const REGISTRY_SCHEMA: &str =
    "https://static.modelcontextprotocol.io/schemas/2025-12-11/server.schema.json";
/// The MCP registry's length limit for a title or description.
const MAX_TEXT_LENGTH: usize = 100;

pub fn create_package(input: &PackageInput<'_>) -> Result<PackageOutput> {
    let PackageInput { manifest, package, .. } = input;
    let name = npm::get_package_name(manifest, package);
    let platform_files = input.binaries.iter().map(|binary| binary.to_files("bin", &manifest.name));
    let launcher_files = GeneratedFiles::from([("README.md".into(), render_readme(input, &name)?)]);
    let fields = json!({"mcpName": input.format_mcp_name()});
    let PackageOutput { mut files, mut instructions } =
        create_tarballs(input, platform_files.collect(), fields, launcher_files)?;
    files.insert("server.json".into(), render_server_json(input, &name));
    instructions += &format!(
        "Clients then start the server with `{}`.\n",
        LaunchCommand::from_npm_package(&name, package).to_argv().join(" ")
    );
    if package.npm.is_none() {
        instructions += "Set `package.npm` in the spec to a package name that you own, so that mcp.json uses the same name.\n";
    }
    if package.mcp_name.is_none() && package.registry.is_none() {
        instructions += &format!(
            "For the MCP registry, set `package.mcp_name` unless you own the name {}.\n",
            input.format_mcp_name()
        );
    }
    Ok(PackageOutput { files, instructions })
}

/// Creates a tarball for each of `input.binaries` from its `platform_files`, and one for the
/// launcher.
pub fn create_tarballs(
    input: &PackageInput<'_>,
    platform_files: Vec<GeneratedFiles>,
    mut launcher_fields: Json,
    mut launcher_files: GeneratedFiles,
) -> Result<PackageOutput> {
    let PackageInput { manifest, package, binaries, .. } = input;
    let launcher_name = npm::get_package_name(manifest, package);
    let mut packages = Vec::new();
    for (binary, mut files) in binaries.iter().zip(platform_files) {
        let name = format!("{launcher_name}-{}", binary.target);
        let fields = [build_platform_fields(binary, binaries)];
        files.insert(
            "package.json".into(),
            npm::render_package_json(&name, manifest, package, &fields),
        );
        launcher_fields["optionalDependencies"][&name] = json!(manifest.version);
        packages.push((name, files));
    }
    launcher_files.extend(npm::render_launcher(manifest, package, launcher_fields));
    packages.push((launcher_name, launcher_files));

    let mut files = GeneratedFiles::new();
    let mut instructions =
        format!("The package runs on {}. Publish in this order:\n", input.format_platforms());
    // npm requires an explicit tag to publish a prerelease.
    let tag_flag = if manifest.version.contains('-') { " --tag next" } else { "" };
    let archives =
        archive::create_npm_tarballs(packages.iter().map(|(_, package_files)| package_files))?;
    for ((name, _), archive) in packages.iter().zip(archives) {
        let tarball = npm::get_tarball_name(name, &manifest.version);
        instructions += &format!("  npm publish {}{tag_flag}\n", input.quote_output_path(&tarball));
        files.insert(tarball, archive);
    }
    Ok(PackageOutput { files, instructions })
}

/// Renders the launcher's README. Only the published launcher has a README, because an unpublished
/// package name may belong to a third party.
fn render_readme(input: &PackageInput<'_>, name: &str) -> Result<GeneratedFile> {
    let PackageInput { manifest, package, .. } = input;
    let context = json!({
        "name": manifest.name,
        "package": name,
        "description": npm::get_description(manifest),
        "config": LaunchCommand::from_npm_package(name, package).render_config(manifest),
    });
    render_template("npm/README.md.j2", context).map(GeneratedFile::new)
}

/// Builds the `package.json` fields that restrict installation to the binary's platform.
fn build_platform_fields(binary: &Binary, all_binaries: &[Binary]) -> Json {
    let target = binary.target;
    // Without `preferUnplugged`, Yarn would store the binary inside a zip file.
    let mut fields =
        json!({"os": [target.os.as_str()], "cpu": [target.cpu.as_str()], "preferUnplugged": true});
    let is_only_binary = all_binaries
        .iter()
        .filter(|other_binary| other_binary.target.has_same_os_and_cpu(target))
        .count()
        == 1;
    if target.os == Os::Linux && !(binary.is_static && is_only_binary) {
        fields["libc"] = json!([if target.is_musl { "musl" } else { "glibc" }]);
    }
    fields
}

fn render_server_json(input: &PackageInput<'_>, name: &str) -> GeneratedFile {
    let PackageInput { manifest, package, .. } = input;
    let mut npm_package = json!({
        "registryType": "npm",
        "identifier": name,
        "version": manifest.version,
        "transport": {"type": "stdio"},
        "environmentVariables": manifest.variables.iter().map(variable_to_json).collect::<Json>(),
    });
    if let Some(url) = &package.registry {
        npm_package["registryBaseUrl"] = url.as_str().into();
    }
    let title = manifest.title.as_deref().filter(|title| !title.trim().is_empty());
    let json = json!({
        "$schema": REGISTRY_SCHEMA,
        "name": input.format_mcp_name(),
        "title": truncate_to_line(title.unwrap_or(&manifest.name), MAX_TEXT_LENGTH),
        "description": truncate_to_line(&npm::get_description(manifest), MAX_TEXT_LENGTH),
        "version": manifest.version,
        "packages": [npm_package],
    });
    GeneratedFile::new(format!("{json:#}\n"))
}

fn variable_to_json(variable: &Variable) -> Json {
    super::remove_nulls(json!({
        "name": variable.name,
        "description": variable.description,
        "default": variable.default,
        "isRequired": variable.is_required(),
        "isSecret": variable.secret,
    }))
}
