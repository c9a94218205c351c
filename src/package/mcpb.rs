//! An MCP bundle: a zip of the binaries and a manifest that declares the user's settings.

use anyhow::Result;
use serde_json::json;

use super::launch_script::{self, SCRIPT_PATH, get_binary_path};
use super::target::Os;
use super::{PackageInput, PackageOutput, archive, binary, remove_nulls};
use crate::codegen::packaging::{LaunchCommand, npm};
use crate::codegen::text_format::truncate_to_line;
use crate::codegen::{GeneratedFile, GeneratedFiles};
use crate::runtime::{Json, JsonObject, Variable};

pub fn create_package(input: &PackageInput<'_>) -> Result<PackageOutput> {
    let manifest = input.manifest;
    let mut archived_files = launch_script::render_files(input)?;
    archived_files.insert(
        "manifest.json".into(),
        GeneratedFile::new(format!("{:#}\n", build_bundle_manifest(input))),
    );
    let name = format!("{}-{}.mcpb", manifest.name, manifest.version);
    let instructions = format!(
        "The bundle runs on {}. To install it, open the file with Claude Desktop.\n",
        input.format_platforms()
    );
    Ok(PackageOutput {
        files: GeneratedFiles::from([(name, archive::create_zip(&archived_files)?)]),
        instructions,
    })
}

fn build_bundle_manifest(input: &PackageInput<'_>) -> Json {
    let (manifest, package) = (input.manifest, input.package);
    let targets: Vec<_> =
        binary::select_portable_binaries(input.binaries).iter().map(|item| item.target).collect();
    let format_bundle_path = |path: &str| format!("${{__dirname}}/{path}");

    // A bundle manifest cannot select by CPU or restore the execute permission, so the launcher
    // script does both.
    let launch_command = LaunchCommand::new("/bin/sh", [format_bundle_path(SCRIPT_PATH)]);
    let mut config = launch_command
        .to_entry(LaunchCommand::build_env(manifest, |name| format!("${{user_config.{name}}}")));
    // The x64 target sorts first, and Windows on ARM also runs x64 binaries.
    if let Some(&windows_target) = targets.iter().find(|target| target.os == Os::Windows) {
        let command = format_bundle_path(&get_binary_path(windows_target, &manifest.name));
        config["platform_overrides"] = json!({"win32": {"command": command, "args": []}});
    }
    let mut platforms: Vec<_> = targets.iter().map(|target| target.os.as_str()).collect();
    platforms.dedup();

    let listed_tools = manifest.tools.iter().filter(|tool| !tool.unlisted);
    let tools = listed_tools.map(
        |tool| json!({"name": tool.name, "description": truncate_to_line(&tool.description, 200)}),
    );
    let settings = manifest
        .variables
        .iter()
        .map(|variable| (variable.name.to_string(), variable_to_setting(variable)));
    json!({
        "manifest_version": "0.3",
        "name": manifest.name,
        "display_name": manifest.title.as_ref().unwrap_or(&manifest.name),
        "version": manifest.version,
        "description": npm::get_description(manifest),
        "author": {"name": package.npm.as_deref().and_then(npm::parse_scope).unwrap_or(&manifest.name)},
        "server": {
            "type": "binary",
            "entry_point": targets.first().map(|&target| get_binary_path(target, &manifest.name)),
            "mcp_config": config,
        },
        "tools": tools.collect::<Json>(),
        "prompts_generated": !manifest.prompts.is_empty(),
        "user_config": settings.collect::<JsonObject>(),
        "compatibility": {"platforms": platforms},
    })
}

/// Converts `variable` to a `user_config` setting. An empty optional setting is passed as the
/// literal `${user_config.NAME}`, which the server treats as unset.
fn variable_to_setting(variable: &Variable) -> Json {
    remove_nulls(json!({
        "type": "string",
        "title": variable.name,
        "description": variable.description.as_ref().unwrap_or(&variable.name),
        "default": variable.default,
        "required": variable.is_required(),
        "sensitive": variable.secret,
    }))
}
