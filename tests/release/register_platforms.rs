//! Tests the files and commands of `register` that differ between operating systems.

use std::env::consts::OS;

use crate::support::{CommandOutput, Project, create_mcpgen_command};
use crate::{SPEC, create_npm_spec, parse_json};

fn register_in_project(project: &Project, client: &str) {
    let mut command = create_mcpgen_command();
    command.current_dir(project.root()).args(["register", "--client", client]);
    command.envs(["HOME", "USERPROFILE"].map(|name| (name, project.root())));
    command.envs(["APPDATA", "LOCALAPPDATA"].map(|name| (name, project.resolve_path(name))));
    CommandOutput::from_command(command.env_remove("XDG_CONFIG_HOME")).assert_exit_code(0);
}

#[test]
fn user_files_follow_the_platform_convention() {
    let (application_directory, tool_directory) = match OS {
        "windows" => ("APPDATA", "APPDATA"),
        "macos" => ("Library/Application Support", ".config"),
        _ => (".config", ".config"),
    };
    let project = Project::new(SPEC);
    for (client, file) in [
        ("claude-desktop", format!("{application_directory}/Claude/claude_desktop_config.json")),
        ("devin", format!("{tool_directory}/devin/mcp_config.json")),
    ] {
        register_in_project(&project, client);
        assert_eq!(parse_json(&project.read(&file))["mcpServers"]["ship-demo"]["args"][0], "serve");
    }
}

#[test]
fn npx_runs_through_cmd_on_windows() {
    let project = Project::new(&create_npm_spec());
    register_in_project(&project, "cursor");
    let entry = &parse_json(&project.read(".cursor/mcp.json"))["mcpServers"]["ship-demo"];
    assert_eq!(entry["command"], if cfg!(windows) { "cmd" } else { "npx" });
}
