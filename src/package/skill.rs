//! A skill directory: instructions for the model, `mcp.json`, and a script that runs the server.

use anyhow::Result;
use serde_json::json;

use super::launch_script::{self, SCRIPT_PATH};
use super::{PackageInput, PackageOutput};
use crate::codegen::packaging::{LaunchCommand, npm};
use crate::codegen::text_format::{format_argument_list, truncate_to_line};
use crate::codegen::{GeneratedFile, render_template};
use crate::runtime::{Json, Manifest, Tool, Variable};

/// The maximum tool count in SKILL.md, because the whole file is loaded into the model's context.
const MAX_LISTED_TOOLS: usize = 50;
/// The directories that clients search for skills, in a project and in the home directory.
const SKILL_DIRECTORIES: &str =
    r#".opencode .claude .agents "$HOME/.config/opencode" "$HOME/.claude" "$HOME/.agents""#;

pub fn create_package(input: &PackageInput<'_>) -> Result<PackageOutput> {
    let (manifest, package) = (input.manifest, input.package);
    let words = manifest.name.split(['-', '_']).filter(|word| !word.is_empty());
    let skill_name = words.collect::<Vec<_>>().join("-");
    let launch_command = match input.binaries {
        [] => LaunchCommand::create_portable(manifest, package),
        _ => build_search_command(&skill_name),
    };
    let mut files = launch_script::render_files(input)?;
    files.insert("mcp.json".into(), GeneratedFile::new(launch_command.render_config(manifest)));
    files
        .insert("SKILL.md".into(), GeneratedFile::new(render_instructions(manifest, &skill_name)?));
    let instructions = format!(
        "Copy {} into .claude/skills or .opencode/skills in a project, or into ~/.claude/skills.\n",
        input.quote_output_path(&skill_name)
    );
    let files = files.into_iter().map(|(path, file)| (format!("{skill_name}/{path}"), file));
    Ok(PackageOutput { files: files.collect(), instructions })
}

/// Builds a command that searches for the directory of `skill_name`, because `mcp.json` cannot
/// reference its own directory.
fn build_search_command(skill_name: &str) -> LaunchCommand {
    let script = [
        format!(r#"grep -qsx "name: {skill_name}" SKILL.md && exec sh {SCRIPT_PATH}"#),
        format!(
            r#"for root in {SKILL_DIRECTORIES}; do run="$root/skills/{skill_name}/{SCRIPT_PATH}""#
        ),
        r#"[ -f "$run" ] && exec sh "$run"; done"#.to_owned(),
        format!(r#"echo "{skill_name} is not in a skills directory" >&2; exit 1"#),
    ];
    LaunchCommand::new("sh", ["-c".to_owned(), script.join("; ")])
}

fn render_instructions(manifest: &Manifest, skill_name: &str) -> Result<String> {
    let listed_tools: Vec<_> = manifest.tools.iter().filter(|tool| !tool.unlisted).collect();
    let names: Vec<_> = listed_tools.iter().map(|tool| &*tool.name).collect();
    // Clients select a skill only by its description, so the description lists the tools.
    let mut summary = npm::get_description(manifest);
    if !names.is_empty() {
        summary += &format!(" Use it to: {}.", names.join(", ").replace('_', " "));
    }
    let context = json!({
        "name": manifest.name,
        "skill": skill_name,
        "title": manifest.title.as_ref().unwrap_or(&manifest.name),
        "summary": truncate_to_line(&summary, 1024),
        "instructions": manifest.instructions.as_deref().map(str::trim),
        "tools": listed_tools.iter().take(MAX_LISTED_TOOLS).map(|item| tool_to_json(item)).collect::<Json>(),
        "more_tools": listed_tools.len().saturating_sub(MAX_LISTED_TOOLS),
        "variables": manifest.variables.iter().map(variable_to_json).collect::<Json>(),
    });
    render_template("package/SKILL.md.j2", context)
}

fn tool_to_json(tool: &Tool) -> Json {
    json!({
        "name": tool.name,
        "arguments": truncate_to_line(&format_argument_list(&tool.input), 200),
        "writes": !tool.is_read_only(),
        "description": truncate_to_line(&tool.description, 300),
    })
}

fn variable_to_json(variable: &Variable) -> Json {
    let requirement = if variable.is_required() { "required" } else { "optional" };
    json!({
        "name": variable.name,
        "requirement": format!("{requirement}{}", if variable.secret { ", secret" } else { "" }),
        "description": truncate_to_line(variable.description.as_deref().unwrap_or_default(), 300),
    })
}
