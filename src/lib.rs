//! mcpgen's internal library, used by its binaries and tests. See ARCHITECTURE.md.

pub mod cli;
pub mod codegen;
pub mod diagnostic;
pub mod diff;
mod files;
pub mod import;
pub mod manifest_file;
mod package;
mod project;
mod register;
pub mod runtime;
pub mod spec;
mod typecheck;
