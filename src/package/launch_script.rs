//! `scripts/run.sh` and the binaries that it selects from, shared by bundles and skills.

use anyhow::Result;
use serde_json::json;

use super::PackageInput;
use super::binary::select_portable_binaries;
use super::target::{Cpu, Os, Target};
use crate::codegen::packaging::{LaunchCommand, quote_shell_word};
use crate::codegen::{GeneratedFile, GeneratedFiles, render_template};

pub const SCRIPT_PATH: &str = "scripts/run.sh";

/// Returns the script and its binaries. If `input.binaries` is empty, the script runs the npm
/// package.
pub fn render_files(input: &PackageInput<'_>) -> Result<GeneratedFiles> {
    let (server, package) = (input.manifest, input.package);
    let (mut files, mut platform_builds) = (GeneratedFiles::new(), Vec::new());
    for binary in select_portable_binaries(input.binaries) {
        let path = get_binary_path(binary.target, &server.name);
        platform_builds.push(json!({"uname": get_uname_pattern(binary.target), "path": path}));
        files.extend(binary.to_files(&get_binary_directory(binary.target), &server.name));
    }
    let command: Vec<_> = LaunchCommand::create_portable(server, package)
        .to_argv()
        .iter()
        .map(|word| quote_shell_word(word))
        .collect();
    let context = json!({
        "name": server.name,
        "builds": platform_builds,
        "platforms": input.format_platforms(),
        "command": command.join(" "),
    });
    files.insert(
        SCRIPT_PATH.into(),
        GeneratedFile::new(render_template("package/run.sh.j2", context)?).executable(),
    );
    Ok(files)
}

fn get_binary_directory(target: Target) -> String {
    format!("bin/{target}")
}

pub fn get_binary_path(target: Target, server: &str) -> String {
    format!("{}/{}", get_binary_directory(target), target.format_file_name(server))
}

/// Returns a `case` pattern for `uname -s`, a space and `uname -m`.
fn get_uname_pattern(target: Target) -> &'static str {
    match (target.os, target.cpu) {
        (Os::Linux, Cpu::X64) => "'Linux x86_64'",
        (Os::Linux, Cpu::Arm64) => "'Linux aarch64' | 'Linux arm64'",
        (Os::Mac, Cpu::X64) => "'Darwin x86_64'",
        (Os::Mac, Cpu::Arm64) => "'Darwin arm64'",
        // `uname -s` contains `_NT-` in Git Bash, MSYS2 and Cygwin.
        (Os::Windows, Cpu::X64) => "*_NT-*' x86_64'",
        (Os::Windows, Cpu::Arm64) => "*_NT-*' aarch64'",
    }
}
