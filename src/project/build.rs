//! Builds a generated crate with cargo.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use anyhow::{Context, Result, anyhow, ensure};

use crate::runtime::Json;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BuildProfile {
    Debug,
    Release,
}

/// Builds the crate in `root`, with cargo's progress on stderr, and returns the binary's path.
pub fn build_binary(root: &Path, profile: BuildProfile) -> Result<PathBuf> {
    let mut command = create_cargo_command(root);
    command.args(["build", "--message-format", "json-render-diagnostics"]);
    command.args((profile == BuildProfile::Release).then_some("--release"));
    let Output { status, stdout, .. } =
        command.stderr(Stdio::inherit()).output().map_err(describe_spawn_error)?;
    ensure!(
        status.success(),
        "the crate in {} failed to build; see cargo's output above",
        root.display()
    );

    // The user may have added other binary targets.
    let is_server = |message: &Json| {
        message["target"]["src_path"]
            .as_str()
            .is_some_and(|path| Path::new(path).ends_with("src/main.rs"))
    };
    let messages = serde_json::Deserializer::from_slice(&stdout).into_iter::<Json>();
    let mut artifacts = messages.map_while(Result::ok).filter(is_server);
    let binary = artifacts.find_map(|message| message["executable"].as_str().map(PathBuf::from));
    binary.with_context(|| {
        format!("cargo built no executable from src/main.rs in {}", root.display())
    })
}

/// Creates a cargo command in `root`. Stdin is closed, because it may be connected to an MCP
/// client.
pub(super) fn create_cargo_command(root: &Path) -> Command {
    let mut command = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    command.current_dir(root).stdin(Stdio::null());
    command
}

fn describe_spawn_error(error: io::Error) -> anyhow::Error {
    if error.kind() == ErrorKind::NotFound {
        anyhow!(
            "building the server requires cargo, which is not on PATH\nInstall Rust from https://rustup.rs and try again."
        )
    } else {
        anyhow::Error::new(error).context("cannot start cargo")
    }
}
