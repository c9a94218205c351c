//! Compares rendered files with the project on disk, and writes them without losing user edits.
//!
//! A [`Plan`] is made without writing anything, and serves both `generate` and `--check`.

mod apply;
mod build;
mod cargo_files;
mod cargo_lock;
mod cargo_toml;
mod change;
mod lockfile;
mod path_state;
mod plan;
mod workspace;

use std::{collections::BTreeMap, path::Path};

pub use apply::AppliedPlan;
pub use build::{BuildProfile, build_binary};
use change::Conflict;
pub use change::{ChangeKind, FileChange};
pub use lockfile::FILE_NAME as LOCKFILE_NAME;
pub use plan::Plan;

/// Reads the tool names from `mcpgen.lock` in `root`. A missing file yields an empty map.
pub fn read_tool_names(root: &Path) -> anyhow::Result<BTreeMap<String, String>> {
    Ok(lockfile::Lockfile::read(root)?.tools)
}
