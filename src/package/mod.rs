//! Packages a server for distribution: npm tarballs, a bundle, a skill or a Dockerfile.
//!
//! The output is reproducible for the same spec and binaries.

mod archive;
mod binary;
mod distribution;
mod docker;
mod launch_script;
mod mcpb;
mod npm;
mod output;
mod runtimes;
mod skill;
mod target;

use std::path::{MAIN_SEPARATOR, Path, PathBuf};

use anyhow::Result;

pub use self::binary::{Binary, sort_by_unique_target};
pub use self::distribution::package_mcpgen;
pub use self::output::write_package_files;
pub use self::runtimes::{RUNTIME_NAME, read_runtimes};
pub use self::target::Target;
use crate::codegen::GeneratedFiles;
use crate::codegen::packaging::npm::parse_scope;
use crate::runtime::{Json, Manifest, quote_argument};
use crate::spec::Package;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum PackageFormat {
    /// Tarballs to publish, for `npx`, and server.json for the MCP registry
    Npm,
    /// A bundle for Claude Desktop
    Mcpb,
    /// A skill directory for OpenCode and Claude Code
    Skill,
    /// A Dockerfile for a small image that does not run as root
    Docker,
}

/// The inputs to packaging.
pub struct PackageInput<'a> {
    pub manifest: &'a Manifest,
    pub package: &'a Package,
    /// The executables to package, sorted by target.
    pub binaries: &'a [Binary],
    /// The project and output directories, for a Dockerfile and the printed instructions.
    pub root: &'a Path,
    pub output_directory: &'a Path,
}

pub struct PackageOutput {
    pub files: GeneratedFiles,
    /// Instructions for publishing or installing the files.
    pub instructions: String,
}

impl PackageFormat {
    pub fn create_package(self, input: &PackageInput<'_>) -> Result<PackageOutput> {
        match self {
            Self::Npm => npm::create_package(input),
            Self::Mcpb => mcpb::create_package(input),
            Self::Skill => skill::create_package(input),
            Self::Docker => docker::create_package(input),
        }
    }
}

impl PackageInput<'_> {
    /// Returns the MCP registry name: `package.mcp_name`, or a default derived from the npm scope.
    fn format_mcp_name(&self) -> String {
        let Self { manifest, package, .. } = self;
        package.mcp_name.clone().unwrap_or_else(|| {
            match package.npm.as_deref().and_then(parse_scope) {
                Some(scope) => format!("io.github.{}/{}", scope.replace('_', "-"), manifest.name),
                None => format!("com.example/{}", manifest.name),
            }
        })
    }

    /// Returns the shell-quoted path of an output file.
    fn quote_output_path(&self, file: &str) -> String {
        // Without `./`, npm interprets `dist/x.tgz` as a GitHub repository.
        let path: PathBuf =
            Path::new(".").join(self.output_directory).join(file).components().collect();
        quote_path(&path)
    }

    fn format_platforms(&self) -> String {
        let names = self.binaries.iter().map(|binary| binary.target.to_string());
        names.collect::<Vec<_>>().join(", ")
    }
}

/// Removes null fields, which the package manifest formats reject.
fn remove_nulls(mut object: Json) -> Json {
    if let Json::Object(fields) = &mut object {
        fields.retain(|_, value| !value.is_null());
    }
    object
}

/// Formats `path` for a printed command. `/` is a separator in every Windows shell, Git Bash
/// included.
fn quote_path(path: &Path) -> String {
    quote_argument(&path.to_string_lossy().replace(MAIN_SEPARATOR, "/"))
}
